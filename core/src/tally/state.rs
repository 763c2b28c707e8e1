//! A job's status, spend and labels.

use serde::Serialize;

use super::RunRecord;
use crate::job::{JobId, Stopped};
use crate::scoring::score::{Judgement, Score};
use crate::stats;
use crate::suite::Suite;
use crate::wire::model::Usage;

/// What the store knows of a job beside its inputs and its runs.
#[derive(Clone, Debug, PartialEq)]
pub struct JobState {
    pub id: JobId,
    /// What the user has called it.
    pub name: Option<String>,
    /// RFC 3339, in UTC.
    pub created: String,
    pub status: Status,
    /// Why the job was stopped, if it was.
    pub reason: Option<String>,
    /// The time that pickrate's commands have spent on the job.
    pub seconds: f64,
    pub agents: Spend,
    pub judge: Spend,
    pub budget_usd: Option<f64>,
    /// The look that ended an A/B.
    pub stopped: Option<Stopped>,
    /// The labels that the job's runs were given, the oldest first.
    pub labels: Vec<Label>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Status {
    Running,
    Complete,
    /// Every run has ended, and over a tenth were lost or the judge never answered.
    Incomplete,
    /// The job was ended by a signal, or its process died.
    Interrupted,
    /// The job was halted by a problem that must be mended before it can go on.
    Stopped,
    Cancelled,
}

impl Status {
    pub const ALL: [Self; 6] = [
        Self::Running,
        Self::Complete,
        Self::Incomplete,
        Self::Interrupted,
        Self::Stopped,
        Self::Cancelled,
    ];

    pub fn name(self) -> &'static str {
        self.into()
    }

    /// The status of a job whose runs have all ended.
    pub fn at_the_end(suite: &Suite, runs: &[RunRecord]) -> Self {
        let own = || runs.iter().filter(|run| !run.is_rerun(suite));
        let lost = own().filter(|run| run.is_lost()).count() as u32;
        let ended = own().filter(|run| run.score.is_some()).count() as u32;
        let answered = |score: &Score| {
            score.judgements.values().any(|answer| matches!(answer, Judgement::Probability(_)))
        };
        let judge_was_down = own().any(RunRecord::is_unjudged)
            && !own().filter_map(|run| run.score.as_ref()).any(answered);
        if judge_was_down || stats::too_many_lost(lost, ended - lost) {
            Self::Incomplete
        } else {
            Self::Complete
        }
    }
}

/// Totals over every request that a provider began to answer, including those of attempts that failed or were killed.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Spend {
    pub requests: u64,
    /// How many replies broke off or were abandoned.
    pub broken: u64,
    /// How many of those had no price to estimate them with.
    #[serde(skip)]
    pub undercounted: u64,
    /// How many requests asked for the flex tier, and got a reply that did not name it.
    pub missed_flex: u64,
    /// The tokens that providers reported. Estimates are not among them.
    pub tokens: Usage,
    /// `None` where a request had no price.
    pub cost_usd: Option<f64>,
    /// How many requests have an estimate in their cost, and the sum of those estimates.
    pub estimated: u64,
    pub estimated_usd: f64,
    /// The date of the built-in list of prices, if any request was priced by it.
    pub price_date: Option<String>,
}

impl Spend {
    pub fn nothing() -> Self {
        Self { cost_usd: Some(0.0), ..Self::default() }
    }
}

/// An answer to one of the judge's questions, from someone or something else.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Label {
    /// The run's number in its job.
    pub run: u32,
    pub question: String,
    pub yes: bool,
    /// Who or what gave the label.
    pub by: String,
}
