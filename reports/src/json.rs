//! The document that `--json` prints: a job's results, with its decisions in words.

use pickrate_core::experiment::adoption::Ruling;
use pickrate_core::results::{Results, TuneReport};
use serde::Serialize;

use crate::decisions::{TuneWording, Wording};

#[derive(Serialize)]
struct Document<'a> {
    #[serde(flatten)]
    results: &'a Results,
    decisions: Vec<Decision<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tune: Option<Tune<'a>>,
}

#[derive(Serialize)]
struct Decision<'a> {
    agent: &'a str,
    control: &'a str,
    variant: &'a str,
    verdict: Ruling,
    reason: String,
    next_step: String,
}

#[derive(Serialize)]
struct Tune<'a> {
    #[serde(flatten)]
    report: &'a TuneReport,
    reason: String,
}

pub fn json(results: &Results) -> impl Serialize {
    let decisions = results.decisions.iter().map(|assessment| {
        let wording = Wording::of(results, assessment);
        Decision {
            agent: &assessment.agent,
            control: &assessment.control,
            variant: &assessment.variant,
            verdict: assessment.ruling(),
            reason: wording.sentence(),
            next_step: wording.next_step,
        }
    });
    let tune = results.tune.as_ref().map(|report| {
        let TuneWording { lead, reason, .. } = TuneWording::of(results, report);
        Tune { report, reason: format!("{lead} {reason}").trim_end().to_owned() }
    });
    Document { results, decisions: decisions.collect(), tune }
}
