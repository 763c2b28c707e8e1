//! Finds the harness release at which a rate fell.
//!
//! With R repeats, rounds 1 to R measure the two ends. Each step of the search then has a round of its own, and the
//! rounds after the last possible step compare the two neighbours afresh. So the runs alone say where a job stands.

mod belief;

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use serde::Serialize;

use super::ab::{self, Change};
use crate::job::plan::{self, Run};
use crate::job::{Bisect, Job, PassedOver};
use crate::stats::{ALPHA, Count, Interval, Verdict};
use crate::suite::{ArmIndex, Suite};
use crate::tally::{Column, Group, RunRecord, Tallies};
use crate::task::prompt::Class;
use crate::transcript::Ending;
use belief::Belief;

const MOST_STEPS: u32 = 60;
const SURE: f64 = 0.99;

#[derive(Debug, PartialEq)]
pub enum Step {
    /// The job needs an agent for this version.
    Add(String),
    Search(Vec<Run>),
    Confirm(Vec<Run>),
    Done,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct BisectReport {
    /// Both are `None` where no fall is shown, and until the search has ended.
    pub last_good: Option<String>,
    pub first_bad: Option<String>,
    /// Whether fresh runs of those two showed the fall.
    pub confirmed: bool,
    pub class: Class,
    pub metric: String,
    pub ends: Contrast,
    pub neighbours: Option<Contrast>,
    /// The releases between those two, none of which could be run.
    pub untested: Vec<String>,
    pub passed_over: Vec<PassedOver>,
    /// Each round of the search.
    pub steps: Vec<Measured>,
    pub wire_changes: Vec<Change>,
    /// Whether the first requests of both neighbours were kept.
    #[serde(skip)]
    pub has_their_requests: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Measured {
    pub version: String,
    pub count: Count,
}

/// One release against another.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Contrast {
    pub good: Measured,
    pub bad: Measured,
    pub these_prompts: Interval,
    /// Whether the second is shown to be worse, however any open and lost runs might have gone.
    pub is_worse: bool,
    /// Whether it is worse in the scored runs alone.
    #[serde(skip)]
    pub looks_worse: bool,
}

/// A bisection's job as far as it has run.
pub struct Search<'a> {
    pub bisect: &'a Bisect,
    pub suite: &'a Suite,
    pub runs: &'a [RunRecord],
}

impl Search<'_> {
    pub fn next(&self) -> Step {
        if !self.ends().is_worse {
            return Step::Done;
        }
        let step = self.steps().len() as u32 + 1;
        let belief = self.belief();
        let usable = self.usable();
        let neighbours = self.neighbours(&belief);
        let off_centre = |release: &usize| (belief.between(0, *release) - 0.5).abs();
        let inner = usable[1..usable.len() - 1].iter().copied();
        let middle = inner.min_by(|a, b| off_centre(a).total_cmp(&off_centre(b)));
        let is_open = step <= MOST_STEPS && belief.between(neighbours[0], neighbours[1]) < SURE;
        match middle {
            // With nothing between the ends, their own comparison is that of the neighbours.
            None => Step::Done,
            _ if self.has_runs_in(self.confirming()) => Step::Done,
            Some(middle) if is_open => {
                let round = self.suite.repeats + step;
                self.runs_of(&[middle], round..=round).map_or_else(Step::Add, Step::Search)
            }
            Some(_) => {
                self.runs_of(&neighbours, self.confirming()).map_or_else(Step::Add, Step::Confirm)
            }
        }
    }

    /// `job` gives the first requests.
    pub fn report(&self, job: &Job) -> BisectReport {
        let ends = self.ends();
        let is_over = self.next() == Step::Done && self.runs.iter().all(|run| run.score.is_some());
        let found = (ends.is_worse && is_over).then(|| self.neighbours(&self.belief()));
        let agents =
            found.and_then(|[good, bad]| Some([self.agent_of(good)?, self.agent_of(bad)?]));
        let neighbours = agents.map(|agents| match self.has_runs_in(self.confirming()) {
            true => self.contrast(agents, self.confirming()),
            false => ends.clone(),
        });
        let requests = agents.and_then(|agents| {
            let [good, bad] = agents.map(|agent| job.first_requests.get(agent)?.first());
            good.zip(bad)
        });
        let releases = &self.bisect.releases;
        BisectReport {
            last_good: found.map(|[good, _]| releases[good].clone()),
            first_bad: found.map(|[_, bad]| releases[bad].clone()),
            confirmed: neighbours.as_ref().is_some_and(|own| own.is_worse),
            class: self.bisect.class,
            metric: self.bisect.metric.clone(),
            ends,
            neighbours,
            untested: found.map(|[good, bad]| releases[good + 1..bad].to_vec()).unwrap_or_default(),
            passed_over: self.passed_over(),
            steps: self
                .steps()
                .into_iter()
                .map(|(round, agent)| self.measured(agent, &self.column(agent, round..=round)))
                .collect(),
            has_their_requests: requests.is_some(),
            wire_changes: requests
                .map(|(good, bad)| ab::wire_changes(good, bad))
                .unwrap_or_default(),
        }
    }

    fn ends(&self) -> Contrast {
        self.contrast([0, 1], 1..=self.suite.repeats)
    }

    fn confirming(&self) -> RangeInclusive<u32> {
        let before = self.suite.repeats + MOST_STEPS;
        before + 1..=before + self.suite.repeats
    }

    fn has_runs_in(&self, rounds: RangeInclusive<u32>) -> bool {
        self.runs.iter().any(|record| rounds.contains(&record.run.repeat))
    }

    /// The round and the agent of each step so far.
    fn steps(&self) -> BTreeSet<(u32, usize)> {
        let rounds = self.suite.repeats + 1..*self.confirming().start();
        let runs =
            self.runs.iter().map(|record| record.run).filter(|run| rounds.contains(&run.repeat));
        runs.map(|run| (run.repeat, run.agent)).collect()
    }

    fn belief(&self) -> Belief {
        let [good, bad] = [0, 1].map(|agent| self.column(agent, 1..=self.suite.repeats).scored());
        let mut belief = Belief::new(&good, &bad, self.bisect.releases.len());
        for (round, agent) in self.steps() {
            let release = self.bisect.releases.iter().position(|own| own == self.version(agent));
            belief.update(release.unwrap_or_default(), &self.column(agent, round..=round).scored());
        }
        belief
    }

    /// The releases that could not be set up, and those between the ends whose steps lost every run.
    fn passed_over(&self) -> Vec<PassedOver> {
        let failed = |agent: usize| {
            let is_of_a_step = |own: &&RunRecord| {
                own.run.agent == agent && !self.confirming().contains(&own.run.repeat)
            };
            let errors = self.runs.iter().filter(is_of_a_step).map(|own| {
                Some(&own.score.as_ref()?.ending).filter(|end| matches!(end, Ending::Error(_)))
            });
            let cause =
                format!("every run ended as {}", errors.collect::<Option<Vec<_>>>()?.first()?);
            Some(PassedOver { version: self.version(agent).to_owned(), cause })
        };
        let failed = (2..self.suite.agents.len()).filter_map(failed);
        self.bisect.passed_over.iter().cloned().chain(failed).collect()
    }

    /// The places of the releases that have not been passed over. The ends never are.
    fn usable(&self) -> Vec<usize> {
        let releases = &self.bisect.releases;
        let passed_over = self.passed_over();
        let is_usable =
            |place: &usize| passed_over.iter().all(|own| own.version != releases[*place]);
        (0..releases.len()).filter(is_usable).collect()
    }

    /// The two usable releases, one next to the other, between which the fall most likely lies.
    fn neighbours(&self, belief: &Belief) -> [usize; 2] {
        let chance = |[earlier, later]: &[usize; 2]| belief.between(*earlier, *later);
        let usable = self.usable();
        let pairs = usable.windows(2).map(|pair| [pair[0], pair[1]]);
        pairs.max_by(|a, b| chance(a).total_cmp(&chance(b))).expect("the two ends are usable")
    }

    /// Fails with a version that has no agent yet.
    fn runs_of(&self, releases: &[usize], rounds: RangeInclusive<u32>) -> Result<Vec<Run>, String> {
        let agent = |release: &usize| {
            self.agent_of(*release).ok_or_else(|| self.bisect.releases[*release].clone())
        };
        let agents: Vec<usize> = releases.iter().map(agent).collect::<Result<_, _>>()?;
        Ok(plan::rounds(self.suite, rounds)
            .into_iter()
            .filter(|run| agents.contains(&run.agent))
            .collect())
    }

    fn agent_of(&self, release: usize) -> Option<usize> {
        (0..self.suite.agents.len())
            .find(|agent| self.version(*agent) == self.bisect.releases[release])
    }

    fn version(&self, agent: usize) -> &str {
        self.suite.agents[agent].harness.version.as_deref().unwrap_or_default()
    }

    fn metric(&self) -> usize {
        self.suite.metrics.iter().position(|own| own.name == self.bisect.metric).unwrap_or_default()
    }

    fn column(&self, agent: usize, rounds: RangeInclusive<u32>) -> Column {
        let runs = self
            .runs
            .iter()
            .filter(|own| own.run.agent == agent && rounds.contains(&own.run.repeat));
        let column = |group| {
            Tallies::new(self.suite, runs).column(
                self.suite,
                ArmIndex { agent, variant: 0 },
                &group,
                self.metric(),
            )
        };
        Group::of_class(self.suite, self.bisect.class).and_then(column).unwrap_or_default()
    }

    fn measured(&self, agent: usize, column: &Column) -> Measured {
        Measured { version: self.version(agent).to_owned(), count: column.total() }
    }

    fn contrast(&self, agents: [usize; 2], rounds: RangeInclusive<u32>) -> Contrast {
        let [good, bad] = agents.map(|agent| self.column(agent, rounds.clone()));
        let is_lower_better =
            self.suite.metrics[self.metric()].want.higher_is_better(self.bisect.class)
                == Some(false);
        let worse = if is_lower_better { Verdict::Higher } else { Verdict::Lower };
        let difference = good.compare(&bad, ALPHA);
        // A release that runs into the cap on turns has got worse. One that met a failing provider has not.
        let [at_worst, at_best] =
            [(&good, is_lower_better), (&bad, !is_lower_better)].map(|(column, yes)| {
                Vec::from_iter(column.tallies().map(|tally| tally.with_faults_as(yes)))
            });
        let holds = crate::stats::compare(&at_worst, &at_best, ALPHA).verdict == worse;
        Contrast {
            good: self.measured(agents[0], &good),
            bad: self.measured(agents[1], &bad),
            these_prompts: difference.these_prompts,
            is_worse: difference.verdict == worse && holds,
            looks_worse: difference.verdict == worse,
        }
    }
}
