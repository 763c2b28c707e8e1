//! The earlier job that a dry run goes by. It must have run in the same way, since a stop, a cap, a mode or a judge
//! can change a run's cost many times over.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use pickrate_core::harness::Agent;
use pickrate_core::job::{Baseline, JobId, RunId};
use pickrate_core::scoring::score::{Case, Score};
use pickrate_core::stats::{self, ALPHA, Amount};
use pickrate_core::suite::ArmIndex;
use pickrate_core::suite::{JudgeBy, Suite, Variant};
use pickrate_core::tally::{Column, Group, RunRecord, Tallies};
use pickrate_core::task::check::Check;
use pickrate_core::task::prompt::Class;
use pickrate_core::transcript::{Cap, Ending};
use pickrate_worker::provider::Prices;

use crate::error::Result;
use crate::store::{Store, StoredJob};

/// The most earlier jobs that are searched for a pilot.
const JOBS_SEARCHED: usize = 50;
const TRANSCRIPTS_READ: usize = 200;
/// Two variants are alike in size if the smaller has at least this share of the larger's tools.
const ALIKE_IN_SIZE: f64 = 0.8;

pub(super) struct Pilot {
    stored: StoredJob,
    counterparts: Counterparts,
}

/// What stands in an earlier suite for the parts of the new one. The numbers are indexes in the earlier suite.
struct Counterparts {
    agent: usize,
    /// One for each of the new variants.
    variants: Vec<usize>,
    /// The prompts that the new suite also has.
    prompts: BTreeSet<usize>,
}

impl Pilot {
    /// Finds the latest job that ran `agent` as `suite` would, and prefers the jobs of this suite.
    pub(super) async fn find(store: &Store, suite: &Suite, agent: &Agent) -> Result<Option<Self>> {
        let mut jobs = store.list_jobs().await?;
        jobs.retain(|job| job.done > job.errors);
        jobs.sort_by_key(|job| job.suite != suite.name);
        for job in jobs.iter().take(JOBS_SEARCHED) {
            let old = store.inputs(&job.id).await?.suite;
            let Some(counterparts) = Counterparts::find(&old, suite, agent) else { continue };
            let pilot = Self { stored: store.load(&job.id).await?, counterparts };
            if pilot.mean(suite, |_| Some(0.0)).is_some() {
                return Ok(Some(pilot));
            }
        }
        Ok(None)
    }

    pub(super) fn id(&self) -> &JobId {
        &self.stored.state.id
    }

    pub(super) async fn seconds_a_run(&self, store: &Store) -> Result<Option<f64>> {
        Ok(store.attempt_seconds(self.id(), self.counterparts.agent).await?)
    }

    /// The mean cost of one run, with its share of the judge and the simulated user. Tokens are priced anew where
    /// `suite` has a new price for the model that gave them. If the new job `shares` replies, and has the very
    /// same variants, twins are taken to save as much again.
    pub(super) fn cost_a_run(&self, suite: &Suite, shares: bool) -> Option<f64> {
        let StoredJob { job, state, .. } = &self.stored;
        let prices = Prices::new(&suite.prices);
        let asked = &job.suite.agents[self.counterparts.agent].model;
        let saves_as_much = shares && job.suite.variants == suite.variants;
        let own = self.mean(suite, |score| {
            let model = prices.billed_model(asked, score.model.as_deref().unwrap_or_default());
            let key = model.to_string();
            match suite.prices.get(&key) == job.suite.prices.get(&key) {
                true => {
                    let saved =
                        score.sharing.and_then(|own| own.saved_usd).filter(|_| saves_as_much);
                    Some(score.cost_usd? - saved.unwrap_or(0.0))
                }
                false => {
                    Some(prices.of_usage(&model, score.usage)?.usd * self.agent().price_factor())
                }
            }
        })?;
        let judge = match suite.judge.as_ref().map(|judge| &judge.by) {
            Some(JudgeBy::Model(judge)) => state.judge.cost_usd.or_else(|| {
                let anew = prices.of_usage(judge, state.judge.tokens)?;
                suite.prices.contains_key(&judge.to_string()).then_some(anew.usd)
            })?,
            _ => 0.0,
        };
        // The user's requests are in the agents' spend, and in no run's own cost.
        let user = match suite.user {
            Some(_) => {
                let paid = |score: &Score| {
                    Some(score.cost_usd? - score.sharing.map_or(Some(0.0), |own| own.saved_usd)?)
                };
                let runs = self.scored().map(|(_, score)| paid(score)).sum::<Option<f64>>()?;
                (state.agents.cost_usd? - runs).max(0.0)
            }
            None => 0.0,
        };
        Some(own + (judge + user) / self.scored().count() as f64)
    }

    /// The control's counts for a class in the earlier job. `None` unless that job had this suite and this metric.
    pub(super) fn column(&self, suite: &Suite, class: Class, metric: usize) -> Option<Column> {
        let old = &self.stored.job.suite;
        let metric = old
            .metrics
            .iter()
            .position(|old| old.check == suite.metrics[metric].check)
            .filter(|_| old.name == suite.name)?;
        let group = Group::of_class(old, class)?;
        let control =
            ArmIndex { agent: self.counterparts.agent, variant: self.counterparts.variants[0] };
        Tallies::new(old, &self.stored.runs).column(old, control, &group, metric)
    }

    /// What `stop: settled` would have left of the runs' cost, going by some of them.
    pub(super) async fn share_until_settled(&self, store: &Store) -> Result<Option<f64>> {
        let suite = &self.stored.job.suite;
        let runs = self.scored().filter(|(record, _)| record.run.agent == self.counterparts.agent);
        let mut until_settled = Some(0.0);
        let mut whole = Some(0.0);
        for (record, _) in runs.take(TRANSCRIPTS_READ) {
            let mut transcript =
                store.transcript(&RunId { job: self.id().clone(), number: record.number }).await?;
            transcript.ending = Ending::Capped { cap: Cap::Turns };
            transcript.reply = None;
            let mut is_settled = false;
            for turn in std::mem::take(&mut transcript.turns) {
                let add = |sum: Option<f64>| Some(sum? + turn.receipt?.cost_usd?);
                whole = add(whole);
                until_settled = if is_settled { until_settled } else { add(until_settled) };
                transcript.turns.push(turn);
                is_settled |= Case::new(suite, record.run, &transcript).is_settled();
            }
        }
        Ok(until_settled.zip(whole.filter(|whole| *whole > 0.0)).map(|(part, whole)| part / whole))
    }

    fn agent(&self) -> &Agent {
        &self.stored.job.suite.agents[self.counterparts.agent]
    }

    fn scored(&self) -> impl Iterator<Item = (&RunRecord, &Score)> {
        let scored = self.stored.runs.iter().filter_map(|run| Some((run, run.score.as_ref()?)));
        scored.filter(|(_, score)| !matches!(score.ending, Ending::Error(_)))
    }

    /// The mean of `amount` over the runs that `suite` plans, each taken as the earlier runs of its variant and class.
    /// `None` if there were no such runs, or one of them has no amount.
    fn mean(&self, suite: &Suite, amount: impl Fn(&Score) -> Option<f64>) -> Option<f64> {
        let Counterparts { agent, variants, prompts } = &self.counterparts;
        let mut sum = 0.0;
        for (class, planned) in class_sizes(suite) {
            for variant in variants {
                let alike = self.scored().filter(|(RunRecord { run, .. }, _)| {
                    run.agent == *agent
                        && run.variant == *variant
                        && prompts.contains(&run.prompt)
                        && self.stored.job.suite.prompts[run.prompt].class == class
                });
                let amounts: Vec<f64> =
                    alike.map(|(_, score)| amount(score)).collect::<Option<_>>()?;
                if amounts.is_empty() {
                    return None;
                }
                sum += planned as f64 * amounts.iter().sum::<f64>() / amounts.len() as f64;
            }
        }
        Some(sum / (suite.prompts.len() * variants.len()) as f64)
    }
}

/// The mean cost of one of `agent`'s runs in a baseline, for a machine that has its file and none of its jobs. A baseline
/// does not have what a judge or a simulated user cost.
pub(super) fn cost_a_run_in(
    baseline: &Baseline,
    suite: &Suite,
    agent: &Agent,
    shares: bool,
) -> Option<f64> {
    let old = &baseline.suite;
    let is_whole = suite.judge.is_none() && suite.user.is_none() && suite.prices == old.prices;
    let place = old.agents.iter().position(|other| run_alike(other, agent)).filter(|_| is_whole)?;
    let samples =
        baseline.amounts.get(place)?.iter().filter_map(|arm| arm.get(Amount::Cost as usize));
    let own = stats::mean_amount(&Vec::from_iter(samples.flatten().copied()), ALPHA)?.estimate;
    let saved = baseline.saved_usd.get(place).filter(|_| shares && old.variants == suite.variants);
    Some(own - saved.unwrap_or(&0.0))
}

impl Counterparts {
    /// `None` unless `old` ran `agent` as `new` would, on at least half of the prompts of each class.
    fn find(old: &Suite, new: &Suite, agent: &Agent) -> Option<Self> {
        if !have_the_same_rules(old, new) {
            return None;
        }
        let agent = old.agents.iter().position(|other| run_alike(other, agent))?;
        let variant = |variant: &Variant| {
            let alike = (0..old.variants.len())
                .filter(|old_one| are_alike(&old.variants[*old_one], variant));
            alike.min_by_key(|old_one| old.variants[*old_one].server != variant.server)
        };
        let variants = new.variants.iter().map(variant).collect::<Option<_>>()?;

        let by_id: HashMap<&str, usize> =
            old.prompts.iter().enumerate().map(|(place, prompt)| (&*prompt.id, place)).collect();
        let shared = new.prompts.iter().filter_map(|prompt| {
            let place = *by_id.get(&*prompt.id)?;
            let was = &old.prompts[place];
            (was.class == prompt.class
                && was.words() == prompt.words()
                && was.workspace == prompt.workspace)
                .then_some(place)
        });
        let prompts = BTreeSet::from_iter(shared);
        let is_covered = |(class, size): (Class, usize)| {
            2 * prompts.iter().filter(|place| old.prompts[**place].class == class).count() >= size
        };
        class_sizes(new).into_iter().all(is_covered).then_some(Self { agent, variants, prompts })
    }
}

fn class_sizes(suite: &Suite) -> BTreeMap<Class, usize> {
    let mut sizes = BTreeMap::new();
    suite.prompts.iter().for_each(|prompt| *sizes.entry(prompt.class).or_default() += 1);
    sizes
}

fn have_the_same_rules(old: &Suite, new: &Suite) -> bool {
    fn questions(suite: &Suite) -> BTreeSet<&str> {
        suite.checks().flat_map(Check::questions).collect()
    }
    let judge =
        |suite: &Suite| suite.judge.as_ref().map(|judge| (judge.by.to_string(), judge.reasoning));
    let user = |suite: &Suite| suite.user.as_ref().map(ToString::to_string);
    old.max_turns == new.max_turns
        && old.timeout == new.timeout
        && judge(old) == judge(new)
        && questions(old) == questions(new)
        && user(old) == user(new)
        && old.workspace == new.workspace
        && old.decoys == new.decoys
        && old.decoy_skills.keys().eq(new.decoy_skills.keys())
        && old.live.is_some() == new.live.is_some()
        && old.inside.is_some() == new.inside.is_some()
}

/// Models go by their names, since the address of a provider changes nothing in a run.
fn run_alike(old: &Agent, new: &Agent) -> bool {
    old.harness.to_string() == new.harness.to_string()
        && old.model.to_string() == new.model.to_string()
        && old.api == new.api
        && old.setup == new.setup
        && old.shuffle == new.shuffle
        && old.stop == new.stop
        && old.tier == new.tier
}

/// The wording may differ, since a new one is what most jobs are for.
fn are_alike(old: &Variant, new: &Variant) -> bool {
    let [before, now] = [old, new].map(|variant| variant.server.catalog.tools.len() as f64);
    old.subject.noun() == new.subject.noun()
        && old.without == new.without
        && old.decoys == new.decoys
        && old.setup == new.setup
        && old.replies == new.replies
        && before.min(now) >= ALIKE_IN_SIZE * before.max(now)
}
