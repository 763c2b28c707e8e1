//! A tune's candidates, race and verdict.

use serde::Serialize;

use super::{ComparisonRow, DecisionRow, Results, Ruling};
use crate::experiment::ab::{self, Change};
use crate::experiment::tune::{AgentFinal, Final, Patch, Standing, wording_tokens};
use crate::job::plan::Run;
use crate::job::{Job, Purpose, Tune};
use crate::suite::Suite;
use crate::tally::{RunRecord, Status};
use crate::task::prompt::{Class, Prompt};
use crate::text::count;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct TuneReport {
    /// `None` until the tune has ended.
    pub verdict: Option<TuneVerdict>,
    pub reason: String,
    /// The candidate that won the race, whatever the verdict.
    pub winner: Option<String>,
    pub candidates: Vec<Candidate>,
    pub sealed: Sealed,
    /// The winner as a variant to paste. This and the next two are there only if it is adopted.
    pub patch: Option<String>,
    pub claims: Vec<String>,
    /// Where the author's source has each text that the winner replaces. Only `tune` and `resume` look for them.
    pub sources: Vec<String>,
    /// The files to which the wording was written, by the same commands.
    pub files: Vec<String>,
    pub changes: Vec<Change>,
    /// The estimated tokens of the control's wording, and of the winner's.
    pub tokens: Option<[u64; 2]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum TuneVerdict {
    Adopt,
    Keep,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Candidate {
    pub name: String,
    /// Why it was dropped before the race, if it was.
    pub dropped: Option<String>,
    /// Its standing after each round that it ran in. These figures chose the winner, so they flatter it.
    pub rounds: Vec<Standing>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Sealed {
    pub prompts: Vec<String>,
    /// Whether the suite has direct prompts, none of which is sealed and so in the final.
    pub skips_direct: bool,
    /// Which final on these prompts this is, from 1.
    pub number: u32,
    /// The error level of each agent's test of the gain.
    pub level: f64,
    /// The winner against the control in the first metric, for each agent and class.
    pub comparisons: Vec<ComparisonRow>,
}

/// The final as a job of its own, with only the sealed prompts, the control and the winner.
pub(super) fn the_final(job: &Job, tune: &Tune, runs: &[RunRecord]) -> (Job, Vec<RunRecord>) {
    let (suite, mut reduced) = (&job.suite, Job { purpose: Purpose::Run, ..job.clone() });
    let sealed =
        Vec::from_iter((0..suite.prompts.len()).filter(|place| suite.prompts[*place].holdout));
    let winner = tune.finalist(suite, runs);
    reduced.suite.variants =
        [0].into_iter().chain(winner).map(|place| suite.variants[place].clone()).collect();
    reduced.suite.prompts = sealed
        .iter()
        .filter(|_| winner.is_some())
        .map(|place| Prompt { holdout: false, ..suite.prompts[*place].clone() })
        .collect();
    reduced.suite.repeats = tune.repeats;
    let own = runs.iter().filter_map(|record| {
        let run = Run {
            prompt: sealed.binary_search(&record.run.prompt).ok()?,
            variant: record.run.variant.min(1),
            ..record.run
        };
        Some(RunRecord { run, ..record.clone() })
    });
    (reduced, own.collect())
}

impl TuneReport {
    /// `results` are those of the final. Its decisions are replaced by the tune's own.
    pub(super) fn new(job: &Job, tune: &Tune, runs: &[RunRecord], results: &mut Results) -> Self {
        let suite = &job.suite;
        let (control, winner) =
            (&suite.variants[0], tune.finalist(suite, runs).map(|place| &suite.variants[place]));
        let has_ended = results.job.status == Status::Complete;
        let result = tune.result(suite, runs).filter(|_| has_ended);
        let patch = winner
            .filter(|_| result.as_ref().is_some_and(Final::adopts))
            .map(|winner| Patch::new(control, winner));
        let standings = tune.standings(suite, runs);
        let raced = suite.variants.iter().enumerate().skip(1).map(|(place, variant)| Candidate {
            name: variant.name.clone(),
            dropped: None,
            rounds: standings
                .iter()
                .filter_map(|round| round.iter().find(|standing| standing.variant == place))
                .copied()
                .collect(),
        });
        let dropped = tune.dropped.iter().map(|(name, why)| Candidate {
            name: name.clone(),
            dropped: Some(why.clone()),
            rounds: Vec::new(),
        });
        results.decisions = result.iter().flat_map(|result| decisions(job, result)).collect();
        let direct = || suite.prompts.iter().filter(|prompt| prompt.class == Class::Direct);
        let is_headline =
            |row: &&ComparisonRow| row.tag.is_none() && row.metric == suite.metrics[0].name;
        Self {
            verdict: has_ended.then_some(if patch.is_some() {
                TuneVerdict::Adopt
            } else {
                TuneVerdict::Keep
            }),
            reason: match &result {
                _ if !has_ended => "The tune has no verdict yet.".to_owned(),
                None => {
                    let first = tune
                        .dropped
                        .first()
                        .map(|(name, why)| format!(" The first, `{name}`: {why}."));
                    format!(
                        "Keep what you have: no candidate passed the free checks.{}",
                        first.unwrap_or_default()
                    )
                }
                Some(result) => reason(job, result),
            },
            winner: winner.map(|winner| winner.name.clone()),
            candidates: raced.chain(dropped).collect(),
            sealed: Sealed {
                prompts: suite
                    .prompts
                    .iter()
                    .filter(|prompt| prompt.holdout)
                    .map(|prompt| prompt.id.clone())
                    .collect(),
                skips_direct: direct().next().is_some() && !direct().any(|prompt| prompt.holdout),
                number: tune.earlier_finals + 1,
                level: tune.level(suite),
                comparisons: results.comparisons.iter().filter(is_headline).cloned().collect(),
            },
            claims: patch.as_ref().map(|patch| patch.claims.clone()).unwrap_or_default(),
            patch: patch.map(|patch| patch.variant),
            sources: Vec::new(),
            files: Vec::new(),
            changes: winner.map(|winner| ab::changes(control, winner)).unwrap_or_default(),
            tokens: winner.map(|winner| [control, winner].map(wording_tokens)),
        }
    }
}

fn finding(suite: &Suite, outcome: AgentFinal) -> String {
    match outcome {
        AgentFinal::Helped => "wins more of the sealed indirect prompts, and is not shown to do harm".to_owned(),
        AgentFinal::Unproven => "is not shown to win more of the sealed indirect prompts".to_owned(),
        AgentFinal::Outweighed => "wins more of the sealed indirect prompts, but not twice as many as it takes of the negative ones".to_owned(),
        AgentFinal::Unsettled => "wins more of the sealed indirect prompts, but capped or lost negative runs could outweigh that".to_owned(),
        AgentFinal::Hurt(Class::Negative) => "takes more of the sealed negative prompts".to_owned(),
        AgentFinal::Hurt(class) => format!("wins fewer of the sealed {class} prompts"),
        AgentFinal::Spoilt(metric, class) => format!("makes `{}` worse on the sealed {class} prompts", suite.metrics[metric].name),
    }
}

fn reason(job: &Job, result: &Final) -> String {
    let (suite, adopts) = (&job.suite, result.adopts());
    let weight = |outcome: &AgentFinal| match outcome {
        AgentFinal::Hurt(_) | AgentFinal::Spoilt(..) => 0,
        AgentFinal::Outweighed => 1,
        AgentFinal::Helped => 2,
        AgentFinal::Unsettled => 3,
        AgentFinal::Unproven => 4,
    };
    let outcome =
        result.agents.iter().min_by_key(|outcome| weight(outcome)).expect("a suite has an agent");
    let alike = suite.agents.iter().zip(&result.agents).filter(|(_, other)| *other == outcome);
    let alike = Vec::from_iter(alike.map(|(agent, _)| &*agent.name));
    let with = if alike.len() < suite.agents.len() {
        format!("with {}, ", alike.join(" and "))
    } else {
        String::new()
    };
    let (name, field) =
        (&suite.variants[result.winner].name, count(suite.variants.len() - 1, "candidate"));
    match adopts {
        true => {
            format!("Adopt `{name}`, the best of {field}: {with}it {}.", finding(suite, *outcome))
        }
        false => format!(
            "Keep what you have: {with}`{name}`, the best of {field}, {}.",
            finding(suite, *outcome)
        ),
    }
}

fn decisions(job: &Job, result: &Final) -> Vec<DecisionRow> {
    let suite = &job.suite;
    let row = |(agent, outcome): (&crate::harness::Agent, &AgentFinal)| DecisionRow {
        agent: agent.name.clone(),
        control: suite.variants[0].name.clone(),
        variant: suite.variants[result.winner].name.clone(),
        verdict: match outcome {
            AgentFinal::Helped => Ruling::Adopt,
            AgentFinal::Unproven | AgentFinal::Unsettled => Ruling::Undecided,
            AgentFinal::Outweighed | AgentFinal::Hurt(_) | AgentFinal::Spoilt(..) => Ruling::Reject,
        },
        reason: format!("It {}.", finding(suite, *outcome)),
        next_step: String::new(),
    };
    suite.agents.iter().zip(&result.agents).map(row).collect()
}
