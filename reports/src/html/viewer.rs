//! The viewer's list of jobs, and the page that asks for its token.

use std::borrow::Cow;

use pickrate_core::job::{JobId, Kind};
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
    /// Words and quoted phrases that must all stand in the job's id, suite, name, marks, status or date.
    find: String,
    show: Show,
    sort: Sort,
    /// The jobs that were last picked to compare.
    before: Option<JobId>,
    after: Option<JobId>,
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
    fn terms(&self) -> impl Iterator<Item = &str> {
        // Every second part stands between quotes.
        self.find.split(['"', '“', '”']).enumerate().flat_map(|(place, part)| match place % 2 {
            0 => part.split_whitespace().collect(),
            _ => vec![part],
        })
    }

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
            self.terms().all(|term| text.contains(&term.to_lowercase()))
        };
        jobs.iter().filter(is_shown).filter(is_found).collect()
    }

    fn sorted<'a>(&self, mut shown: Vec<&'a JobLine>) -> Vec<&'a JobLine> {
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

/// The latest job that has an earlier one like it, as `[before, after]`. `jobs` has the latest first.
fn likeliest_pair<'a>(jobs: &[&'a JobLine]) -> Option<[&'a JobId; 2]> {
    let is_whole = |job: &&&JobLine| job.control_for.is_none() && job.status == Status::Complete;
    let jobs = Vec::from_iter(jobs.iter().filter(is_whole));
    jobs.iter().enumerate().find_map(|(place, after)| {
        let mut earlier = jobs[place + 1..].iter();
        let before =
            earlier.find(|job| job.suite == after.suite && job.simulated == after.simulated)?;
        Some([&before.id, &after.id])
    })
}

pub fn jobs(
    jobs: &[JobLine],
    workers: &[WorkerLine],
    filter: &JobFilter,
) -> Result<String, RenderError> {
    let line = |job: &JobLine| json!({"job": job, "started": job.started(), "marks": job.marks(), "cost": dollars(job.cost_usd)});
    let found = filter.apply(jobs);
    let mut comparable = found.clone();
    comparable.retain(|job| !matches!(job.kind, Some(Kind::Tune | Kind::Bisect)));
    let picked = filter.before.as_ref().zip(filter.after.as_ref()).map(Into::into);
    let page = json!({
        "title": "Jobs",
        "pair": picked.or_else(|| likeliest_pair(&comparable)),
        "lines": Vec::from_iter(filter.sorted(found).into_iter().map(line)),
        "comparable": Vec::from_iter(comparable.iter().copied().map(line)),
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
