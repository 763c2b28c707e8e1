//! A job's page. Its summary and tables are written here; its script draws the grid, the runs and the transcripts.

use std::collections::{BTreeSet, HashMap};

use indexmap::IndexSet;
use pickrate_core::experiment::gate::GateReport;
use pickrate_core::results::labels::verdicts;
use pickrate_core::results::{JobSummary, Near};
use pickrate_core::subject::Subject;
use pickrate_core::text::count;
use serde::Serialize;

use super::cards::{self, Card};
use super::labelling::Given;
use super::panels::{self, Panel};
use super::race::{self, Race};
use super::tasks::{self, Tasks};
use super::{Place, Transcripts, index, render};
use crate::document::Block;
use crate::sections::{self, CommonCause, Tabs};
use crate::{RenderError, Report};

/// The most causes that the summary opens with.
const CAUSES: usize = 3;

#[derive(Serialize)]
struct Page<'a> {
    title: &'a str,
    job: &'a JobSummary,
    job_id: &'a str,
    overview: String,
    tested: String,
    headline: String,
    agents: Vec<Agent<'a>>,
    tabs: Tabs,
    /// Present if the subject is a tool.
    noun: Option<&'a str>,
    tasks: Option<Tasks<'a>>,
    race: Option<Race<'a>>,
    has_a_patch: bool,
    causes: Vec<CommonCause<'a>>,
    gate: Option<&'a GateReport>,
    is_before_its_baseline: bool,
    labels: Vec<Checked<'a>>,
    questions: Vec<Question<'a>>,
    /// A note for the reader, present if the file holds only some of the transcripts.
    sample: Option<String>,
    index: String,
    archive: &'a str,
}

#[derive(Serialize)]
struct Agent<'a> {
    name: &'a str,
    what: String,
    cards: Vec<Card>,
    panels: Vec<Panel<'a>>,
}

#[derive(Serialize)]
struct Checked<'a> {
    #[serde(flatten)]
    label: Given<'a>,
    /// `None` if the judge's verdict is gone, as after a rescore that failed.
    judge_agrees: Option<bool>,
}

#[derive(Serialize)]
struct Question<'a> {
    blocks: Vec<Block>,
    near_threshold: usize,
    nearest: &'a [Near],
}

pub fn job(report: Report<'_>) -> Result<String, RenderError> {
    let Report { job, results, transcripts, .. } = report;
    let suite = &job.suite;
    let summary = &results.job;
    let (place, archive) = match transcripts {
        Transcripts::Within(archive) => (Place::File, Some(archive)),
        Transcripts::Served => (Place::Viewer, None),
    };
    let agents = results.agents.iter().enumerate().map(|(place, agent)| Agent {
        name: &agent.name,
        what: format!("{} with {}", agent.harness, agent.model),
        cards: cards::of(report, &agent.name),
        panels: panels::of(report, place),
    });
    let questions = results.judge.iter().map(|row| Question {
        blocks: sections::judging::question(row),
        near_threshold: row.near_threshold,
        nearest: &row.nearest,
    });
    let sample = archive.filter(|archive| archive.runs.len() < summary.done).map(|archive| {
        format!(
            "This file holds the transcripts of {} of the {} runs, taken in turn from each agent, variant, class and cause. \
             `pickrate view` has them all.",
            archive.runs.len(),
            summary.done
        )
    });
    let classes = BTreeSet::from_iter(suite.prompts.iter().map(|prompt| prompt.class));
    let headlines = IndexSet::<&str>::from_iter(
        classes.into_iter().map(|class| &*suite.metrics[suite.headline(class)].name),
    );
    let page = Page {
        title: &suite.name,
        job: summary,
        job_id: &summary.id.0,
        overview: sections::describe_job(results),
        tested: tested(report),
        headline: Vec::from_iter(headlines).join(", and for tasks "),
        agents: agents.collect(),
        tabs: sections::tabs(report),
        noun: Some(&suite.variants[0].subject).filter(|own| own.is_a_tool()).map(Subject::noun),
        tasks: tasks::of(report),
        race: results.tune.as_ref().and_then(race::of),
        has_a_patch: results.tune.as_ref().is_some_and(|tune| tune.patch.is_some()),
        causes: sections::commonest_causes(results).into_iter().take(CAUSES).collect(),
        gate: results.gate.as_ref(),
        is_before_its_baseline: results
            .gate
            .as_ref()
            .is_some_and(|gate| gate.baseline_created.as_ref() > Some(&summary.created)),
        labels: checked_labels(report),
        questions: questions.collect(),
        sample,
        index: index::json(report)?,
        archive: archive.map_or("", |archive| &archive.packed),
    };
    render("job.html", &page, place)
}

/// The latest first.
fn checked_labels(Report { job, results, runs, labels, .. }: Report<'_>) -> Vec<Checked<'_>> {
    let verdicts = verdicts(&job.suite, runs).map(|own| ((own.run, own.question), own.yes));
    let verdicts = HashMap::<_, _>::from_iter(verdicts);
    let checked = labels.iter().rev().map(|label| Checked {
        label: Given::new(&results.job.id, label),
        judge_agrees: verdicts.get(&(label.run, &*label.question)).map(|yes| *yes == label.yes),
    });
    checked.collect()
}

fn tested(Report { job, results, .. }: Report<'_>) -> String {
    let suite = &job.suite;
    let first = &suite.variants[0];
    let what = match first.subject {
        Subject::Nothing => count(suite.agents.len(), "agent"),
        _ => format!(
            "The {} ({}, in {})",
            suite.subject(),
            first.size(),
            count(suite.variants.len(), "wording")
        ),
    };
    let sizes = suite.variants.iter().map(|variant| suite.rival_names(variant).len());
    let most = sizes.clone().max().unwrap_or(0);
    let decoys = match sizes.min().unwrap_or(0) {
        _ if !first.subject.is_a_tool() => String::new(),
        least if least == most => format!(" against {}", count(most, "decoy")),
        least => format!(" against {least} to {most} decoys"),
    };
    let noun =
        if suite.prompts.iter().all(|prompt| prompt.task.is_some()) { "task" } else { "prompt" };
    let prompts =
        results.tune.as_ref().map_or(suite.prompts.len(), |tune| tune.sealed.prompts.len());
    let stage = if job.tune().is_some() { " in the final" } else { "" };
    format!(
        "{what}{decoys}, on {} × {}{stage}.",
        count(prompts, noun),
        count(results.job.repeats, "repeat")
    )
}
