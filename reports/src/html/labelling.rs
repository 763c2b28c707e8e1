//! The viewer's form for labels, and the list of those that were given.

use pickrate_core::digest;
use pickrate_core::job::JobId;
use pickrate_core::results::Results;
use pickrate_core::scoring::judge::Question;
use pickrate_core::tally::Label;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Place, render};
use crate::{RenderError, labels, sections};

/// The query of the form's address. With no `run`, it stands for the next run that needs a label.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct LabelAddress {
    pub run: Option<u32>,
    /// The start of the question's hash.
    pub question: String,

    /// How many runs the labeller has skipped so far.
    pub skipped: usize,
}

impl LabelAddress {
    pub fn of(run: u32, question: &str) -> Self {
        Self {
            run: Some(run),
            question: digest::hex(&[question.as_bytes()])[..8].to_owned(),
            ..Self::default()
        }
    }

    pub fn names(&self, run: u32, question: &str) -> bool {
        self.run == Some(run) && Self::of(run, question).question.starts_with(&self.question)
    }

    pub fn within(&self, job: &JobId) -> String {
        let settings = [
            ("run", self.run.map(|run| run.to_string()).unwrap_or_default()),
            ("question", self.question.clone()),
            ("skipped", if self.skipped > 0 { self.skipped.to_string() } else { String::new() }),
        ];
        let mut query = url::form_urlencoded::Serializer::new(String::new());
        format!(
            "/jobs/{job}/label?{}",
            query.extend_pairs(settings.iter().filter(|(_, value)| !value.is_empty())).finish()
        )
    }
}

/// A label, with the address at which it is changed.
#[derive(Serialize)]
pub(super) struct Given<'a> {
    #[serde(flatten)]
    label: &'a Label,
    /// The question as a form must send it: a browser changes the line ends within a value, but not their escapes.
    key: String,
    address: String,
}

impl<'a> Given<'a> {
    pub(super) fn new(job: &JobId, label: &'a Label) -> Self {
        let address = LabelAddress::of(label.run, &label.question).within(job);
        Self { label, key: json!(label.question).to_string(), address }
    }
}

pub struct Labelling<'a> {
    pub results: &'a Results,
    /// A run's number and its question. `None` when none is left.
    pub shown: Option<(u32, Question)>,
    /// The oldest first.
    pub given: &'a [Label],
    /// The verdicts that have no label, skipped or not.
    pub left: usize,
    /// Who is labelling. No address holds the name, since links pass from one person to another.
    pub by: String,
    pub skipped: usize,
}

/// Renders the form for labels. The judge's agreement stays hidden while there is a run to label, since its changes
/// would give verdicts away.
pub fn labelling(
    Labelling { results, shown, given, left, by, skipped }: Labelling<'_>,
) -> Result<String, RenderError> {
    let job = &results.job.id;

    let own = || given.iter().rev().filter(|label| label.by == by);
    let this = shown.as_ref().and_then(|(run, asked)| {
        own().find(|label| (label.run, &label.question) == (*run, &asked.question))
    });

    let page = json!({
        "title": format!("{}: label runs", results.job.suite),
        "job_id": job,
        "shown": shown.as_ref().map(|(run, question)| json!({
            "run": run,
            "question": question.question,
            "key": json!(question.question).to_string(),
            "blocks": labels::blind(question),
            "address": LabelAddress { skipped, ..LabelAddress::of(*run, &question.question) }.within(job),
        })),
        "is_labelled": this.is_some(),
        "undoable": this.or_else(|| own().next()).map(|label| Given::new(job, label)),
        "labelled": results.judge.iter().map(|row| row.labels().runs()).sum::<u32>(),
        "agreement": sections::judging::agreement(results),
        "left": left,
        "judged": !results.judge.is_empty(),
        "by": by,
        "skipped": skipped.min(left),
        "start": LabelAddress::default().within(job),
    });
    render("label.html", &page, Place::Viewer)
}
