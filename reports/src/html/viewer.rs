//! The pages that only the viewer has: the list of jobs, and the form for labels.

use pickrate_core::job::JobId;
use pickrate_core::judge::Question;
use pickrate_core::results::{Results, Status};
use serde::Serialize;
use serde_json::json;

use super::{Place, render};
use crate::figures::dollars;
use crate::{Block, RenderError, labels, sections};

/// A line of `pickrate jobs`.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct JobLine {
    pub id: JobId,
    pub suite: String,
    pub created: String,
    pub status: Status,
    pub planned: u32,
    pub done: u32,
    pub errors: u32,
    pub cost_usd: Option<f64>,
    pub baseline: bool,
    /// The gated job for which this one ran the baseline's configuration again.
    pub control_for: Option<JobId>,
}

impl JobLine {
    /// In UTC, to the minute.
    pub fn started(&self) -> String {
        self.created.chars().take(16).collect::<String>().replace('T', " ")
    }

    pub fn note(&self) -> String {
        let control = self.control_for.as_ref().map(|parent| format!("control for {parent}"));
        control.or(self.baseline.then(|| "baseline".to_owned())).unwrap_or_default()
    }
}

/// `more` stands below the list.
pub fn jobs(jobs: &[JobLine], more: &[Block]) -> Result<String, RenderError> {
    let line = |job: &JobLine| json!({"job": job, "started": job.started(), "note": job.note(), "cost": dollars(job.cost_usd)});
    let page =
        json!({"title": "Jobs", "lines": Vec::from_iter(jobs.iter().map(line)), "more": more});
    render("jobs.html", &page, Place::Viewer)
}

pub struct Labelling<'a> {
    pub results: &'a Results,
    /// A run's number and its question. `None` when none is left.
    pub next: Option<(u32, Question)>,
    pub left: usize,
    pub by: &'a str,
    /// Those passed over so far.
    pub skipped: usize,
}

/// The agreement stays hidden while there is a run to label, since its changes would give verdicts away.
pub fn labelling(
    Labelling { results, next, left, by, skipped }: Labelling<'_>,
) -> Result<String, RenderError> {
    let page = json!({
        "title": format!("{}: label runs", results.job.suite),
        "job_id": results.job.id,
        "next": next.map(|(run, question)| {
            // A browser changes the line ends within a form's values, but not their escapes.
            json!({"run": run, "question": question.question, "key": json!(question.question).to_string(), "blocks": labels::blind(&question)})
        }),
        "labelled": results.judge.iter().map(|row| row.labels().runs()).sum::<u32>(),
        "agreement": sections::judging::agreement(results),
        "left": left,
        "by": by,
        "by_in_address": super::panels::encoded(by),
        "skipped": skipped,
    });
    render("label.html", &page, Place::Viewer)
}
