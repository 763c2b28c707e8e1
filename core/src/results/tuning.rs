//! A tune's candidates, race and verdict.

use serde::Serialize;

use super::{ComparisonRow, Results};
use crate::experiment::ab::{self, Change};
use crate::experiment::adoption::Ruling;
use crate::experiment::tune::{Patch, Standing, wording_tokens};
use crate::job::{Job, Tune};
use crate::tally::{RunRecord, Status};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct TuneReport {
    /// `None` until the tune has ended.
    pub verdict: Option<TuneVerdict>,
    /// The candidate that won the race, whatever the verdict.
    pub winner: Option<String>,
    /// The second in the race's last round, and whether its score equalled the winner's.
    pub runner_up: Option<String>,
    pub tie: bool,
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
    /// How its wording differs from the control's. That of a dropped one is not kept.
    pub changes: Vec<Change>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Sealed {
    pub prompts: Vec<String>,
    /// Which final on these prompts this is, from 1.
    pub number: u32,
    /// The error level of each agent's test of the gain.
    pub level: f64,
    /// The winner against the control in the first metric, for each agent and class.
    pub comparisons: Vec<ComparisonRow>,
}

impl TuneReport {
    /// `results` are those of the final.
    pub(super) fn new(job: &Job, tune: &Tune, runs: &[RunRecord], results: &Results) -> Self {
        let suite = &job.suite;
        let control = &suite.variants[0];
        let winner = tune.finalist(suite, runs).map(|place| &suite.variants[place]);
        let has_ended = results.job.status == Status::Complete;
        let is_adopted = results.decisions.iter().any(|row| row.ruling() == Ruling::Adopt);
        let patch = winner.filter(|_| is_adopted).map(|winner| Patch::new(control, winner));
        let standings = tune.standings(suite, runs);
        let raced = suite.variants.iter().enumerate().skip(1).map(|(place, variant)| Candidate {
            name: variant.name.clone(),
            dropped: None,
            changes: ab::changes(control, variant),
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
            changes: Vec::new(),
        });
        let best_two =
            standings.last().and_then(|last| last.first_chunk::<2>()).filter(|_| winner.is_some());
        let is_headline =
            |row: &&ComparisonRow| row.tag.is_none() && row.metric == suite.metrics[0].name;
        Self {
            verdict: has_ended.then_some(if patch.is_some() {
                TuneVerdict::Adopt
            } else {
                TuneVerdict::Keep
            }),
            winner: winner.map(|winner| winner.name.clone()),
            runner_up: best_two.map(|[_, second]| suite.variants[second.variant].name.clone()),
            tie: best_two.is_some_and(|[first, second]| first.score == second.score),
            candidates: raced.chain(dropped).collect(),
            sealed: Sealed {
                prompts: suite
                    .prompts
                    .iter()
                    .filter(|prompt| prompt.holdout)
                    .map(|prompt| prompt.id.clone())
                    .collect(),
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
