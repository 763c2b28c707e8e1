//! One suite's rates from job to job, with what changed between them.

use std::collections::HashMap;
use std::sync::Arc;

use crate::experiment::ab::Change;
use crate::experiment::gate::{GateReport, Pairing};
use crate::job::{Baseline, Job, JobId};
use crate::results::{AmountRow, RateRow, Results};
use crate::stats::GateStatus;
use crate::suite::ArmIndex;
use crate::suite::Suite;
use crate::tally::{JobState, RunRecord, Status};

#[derive(Debug)]
pub struct Trend {
    pub suite: String,
    /// One entry for each job, the oldest first.
    pub nights: Vec<Night>,
    /// The latest job of each line.
    latest: HashMap<Line, Arc<Earlier>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Line {
    agent: String,
    /// A simulated agent is another agent than its namesake.
    simulated: bool,
    variant: String,
}

#[derive(Debug)]
struct Earlier {
    place: usize,
    filtered: bool,
    baseline: Baseline,
}

#[derive(Debug)]
pub struct Night {
    pub job: JobId,
    pub created: String,
    pub status: Status,
    /// The rates of whole classes.
    pub points: Vec<Point>,
    /// The mean amounts of all its prompts.
    pub amounts: Vec<AmountPoint>,
    /// The latest earlier job that the gate would pair it with.
    pub before: Option<JobId>,
    /// How its inputs differ from that job's.
    pub changes: Vec<String>,
    pub rewordings: Vec<Change>,
}

#[derive(Debug)]
pub struct Point {
    pub rate: RateRow,
    pub simulated: bool,
    /// Whether the gate would pair it with the previous point of its agent and variant.
    pub is_joined: bool,
    /// Whether the job's gate found it worse than the baseline, or past a threshold.
    pub regressed: bool,
}

#[derive(Debug)]
pub struct AmountPoint {
    pub row: AmountRow,
    pub simulated: bool,
    pub is_joined: bool,
    /// Whether the job's gate found it worse than the baseline, or past a threshold.
    pub regressed: bool,
}

impl Trend {
    pub fn new(suite: String) -> Self {
        Self { suite, nights: Vec::new(), latest: HashMap::new() }
    }

    pub fn push(&mut self, job: &Job, state: &JobState, runs: &[RunRecord]) {
        let suite = &job.suite;
        let key = |ArmIndex { agent, variant }| Line {
            agent: suite.agents[agent].name.clone(),
            simulated: suite.agents[agent].model.is_simulated(),
            variant: suite.variants[variant].name.clone(),
        };
        let renamed = self.follow_a_new_name(job);
        let paired = HashMap::<_, _>::from_iter(suite.arms().filter_map(|arm| {
            let earlier = self.latest.get(&key(arm))?;
            let pairing = Pairing::new(suite, &earlier.baseline.suite);
            (!pairing.is_empty()).then_some((arm, (earlier, pairing)))
        }));
        let Results { rates, amounts, gate, .. } = Results::new(job, state, runs, None);
        let amounts = amounts.into_iter().filter(|row| row.class.is_none()).filter_map(|row| {
            let arm = arm_named(suite, &row.agent, &row.variant)?;
            let regressed = gate.as_ref().is_some_and(|gate| amount_regressed(gate, &row));
            Some(AmountPoint {
                row,
                simulated: key(arm).simulated,
                is_joined: paired.contains_key(&arm),
                regressed,
            })
        });
        let rates = rates.into_iter().filter(|rate| rate.tag.is_none());
        let points = rates.filter_map(|rate| {
            let arm = arm_named(suite, &rate.agent, &rate.variant)?;
            let metric = suite.metrics.iter().position(|metric| metric.name == rate.metric)?;
            let is_joined = paired.get(&arm).is_some_and(|(_, pairing)| pairing.has_metric(metric));
            let regressed = gate.as_ref().is_some_and(|gate| rate_regressed(gate, &rate));
            Some(Point { rate, simulated: key(arm).simulated, is_joined, regressed })
        });
        let mut night = Night {
            job: state.id.clone(),
            created: state.created.clone(),
            status: state.status,
            points: points.collect(),
            amounts: amounts.collect(),
            before: None,
            changes: Vec::new(),
            rewordings: Vec::new(),
        };
        if let Some((earlier, pairing)) = paired.values().max_by_key(|(earlier, _)| earlier.place) {
            // What `--agent` or `--variant` left out of either job is no change to the suite.
            let left_out = pairing.left_out.iter().filter(|_| !job.filtered && !earlier.filtered);
            night.before = Some(earlier.baseline.job.clone());
            night.changes = pairing.differences(job, runs, &earlier.baseline);
            night
                .changes
                .extend(left_out.map(|line| line.replace("the baseline", "the job before")));
            night.changes.extend(renamed);
            night.rewordings = pairing.rewordings(suite, &earlier.baseline.suite);
        }
        let baseline = Baseline::new(job, state, runs);
        let this = Arc::new(Earlier { place: self.nights.len(), filtered: job.filtered, baseline });
        self.latest.extend(suite.arms().map(|arm| (key(arm), this.clone())));
        self.nights.push(night);
    }

    /// The gate pairs two jobs' only variants whatever they are called. So this gives the earlier nights of the only
    /// variant the name that it has in `job`, and returns that change.
    fn follow_a_new_name(&mut self, job: &Job) -> Option<String> {
        let last = self.latest.values().max_by_key(|earlier| earlier.place)?.clone();
        let ([old], [new]) = (&last.baseline.suite.variants[..], &job.suite.variants[..]) else {
            return None;
        };
        let is_known = self.latest.keys().any(|line| line.variant == new.name);
        if is_known || job.filtered || last.filtered || old.without != new.without {
            return None;
        }
        let rename = |name: &mut String| {
            if *name == old.name {
                name.clone_from(&new.name);
            }
        };
        for night in &mut self.nights {
            night.points.iter_mut().for_each(|point| rename(&mut point.rate.variant));
            night.amounts.iter_mut().for_each(|point| rename(&mut point.row.variant));
        }
        for (mut line, earlier) in std::mem::take(&mut self.latest) {
            rename(&mut line.variant);
            self.latest.insert(line, earlier);
        }
        Some(format!("the variant's name: {} → {}", old.name, new.name))
    }
}

fn rate_regressed(gate: &GateReport, rate: &RateRow) -> bool {
    let checks = gate
        .checks
        .iter()
        .map(|own| (&own.agent, &own.variant, own.class, &own.metric, own.status));
    let thresholds = gate
        .thresholds
        .iter()
        .map(|own| (&own.agent, &own.variant, own.class, &own.metric, own.status));
    let sought = (&rate.agent, &rate.variant, rate.class, &rate.metric, GateStatus::Regressed);
    checks.chain(thresholds).any(|own| own == sought)
}

fn amount_regressed(gate: &GateReport, row: &AmountRow) -> bool {
    let sought = (&row.agent, &row.variant, row.amount, GateStatus::Regressed);
    gate.amount_thresholds
        .iter()
        .any(|own| (&own.agent, &own.variant, own.amount, own.status) == sought)
}

fn arm_named(suite: &Suite, agent: &str, variant: &str) -> Option<ArmIndex> {
    Some(ArmIndex {
        agent: suite.agents.iter().position(|own| own.name == agent)?,
        variant: suite.variants.iter().position(|own| own.name == variant)?,
    })
}
