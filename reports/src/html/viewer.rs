//! The viewer's list of jobs, and the page that asks for its token.

use std::borrow::Cow;

use pickrate_core::job::Kind;
use pickrate_core::tally::Status;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Place, render};
use crate::figures::dollars;
use crate::{JobLine, RenderError, WorkerLine};

/// Which jobs the list shows, and in what order, as its address says.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct JobFilter {
    /// Words that must all stand in the job's id, suite, name, marks, status or date.
    find: String,
    show: Show,
    sort: Sort,
}

#[derive(Clone, Copy, Default, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
enum Show {
    #[default]
    All,
    Real,
    Simulated,
    Ab,
    Tune,
    Gate,
    Baseline,
    Unfinished,
}

#[derive(Clone, Copy, Default, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
enum Sort {
    #[default]
    Latest,
    Oldest,
    Suite,
    Cost,
}

impl JobFilter {
    /// `jobs` has the latest first.
    fn apply<'a>(&self, jobs: &'a [JobLine]) -> Vec<&'a JobLine> {
        let is_shown = |job: &&JobLine| match self.show {
            Show::All => true,
            Show::Real => job.simulated == Some(false),
            Show::Simulated => job.simulated == Some(true),
            Show::Ab => job.kind == Some(Kind::Ab),
            Show::Tune => job.kind == Some(Kind::Tune),
            Show::Gate => job.kind == Some(Kind::Gate),
            Show::Baseline => job.baseline,
            Show::Unfinished => job.status != Status::Complete,
        };
        let is_found = |job: &&JobLine| {
            let text = [&job.id.0, &job.suite, &job.note(), job.status.name(), &job.started()]
                .join(" ")
                .to_lowercase();
            self.find.to_lowercase().split_whitespace().all(|word| text.contains(word))
        };
        let mut shown = Vec::from_iter(jobs.iter().filter(is_shown).filter(is_found));
        let cost = |job: &JobLine| job.cost_usd.unwrap_or(f64::INFINITY);
        match self.sort {
            Sort::Latest => {}
            Sort::Oldest => shown.reverse(),
            Sort::Suite => shown.sort_by_key(|job| &job.suite),
            Sort::Cost => shown.sort_by(|a, b| cost(b).total_cmp(&cost(a))),
        }
        shown
    }
}

pub fn jobs(
    jobs: &[JobLine],
    workers: &[WorkerLine],
    filter: &JobFilter,
) -> Result<String, RenderError> {
    let line = |job: &JobLine| json!({"job": job, "started": job.started(), "marks": job.marks(), "cost": dollars(job.cost_usd)});
    let page = json!({
        "title": "Jobs",
        "lines": Vec::from_iter(filter.apply(jobs).into_iter().map(line)),
        "comparable": Vec::from_iter(filter.apply(jobs).into_iter().filter(|job| !matches!(job.kind, Some(Kind::Tune | Kind::Bisect))).map(line)),
        "all": jobs.len(),
        "filter": filter,
        "shows": [
            ["all", "all jobs"], ["real", "real models"], ["simulated", "simulated"], ["ab", "A/Bs"], ["tune", "tunes"],
            ["gate", "gates"], ["baseline", "baselines"], ["unfinished", "not complete"],
        ],
        "sorts": [["latest", "latest first"], ["oldest", "oldest first"], ["suite", "by suite"], ["cost", "dearest first"]],
        "workers": Vec::from_iter(crate::workers(workers)),
    });
    render("jobs.html", &page, Place::Viewer)
}

/// The form sends the token to the address that was asked for, with the rest of its `query`.
pub fn sign_in(
    query: &[(Cow<'_, str>, Cow<'_, str>)],
    was_wrong: bool,
) -> Result<String, RenderError> {
    render(
        "sign_in.html",
        &json!({"title": "Sign in", "query": query, "was_wrong": was_wrong}),
        Place::Viewer,
    )
}
