//! How well the judge agrees with labels, question by question.

use std::collections::HashMap;

use indexmap::IndexMap;
use serde::Serialize;

use crate::job::{JobId, RunId};
use crate::results::labels::{self, Verdict};
use crate::stats::{self, ALPHA, Agreement, Count};
use crate::suite::Suite;
use crate::tally::{Label, RunRecord};

/// A probability this close to the threshold could have gone either way.
const NEAR: f64 = 0.15;
const NEAR_LISTED: usize = 20;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct JudgeRow {
    pub question: String,
    /// How many runs the judge answered this question for. `yes` counts those for which it said yes.
    pub judged: u32,
    pub yes: u32,
    /// How many labels agree with the judge, out of all labels on its yes verdicts. `labels_on_no` is the same for no.
    pub labels_on_yes: Count,
    pub labels_on_no: Count,
    #[serde(flatten)]
    pub agreement: Agreement,
    pub labelled_by: Vec<String>,
    /// How many verdicts are near the threshold. `nearest` lists the closest of them.
    pub near_threshold: usize,
    pub nearest: Vec<Near>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Near {
    pub run: String,
    pub number: u32,
    pub probability: f64,
}

impl JudgeRow {
    /// How many labels agree with the judge, out of all the labels on this question.
    pub fn labels(&self) -> Count {
        let yes = self.labels_on_yes;
        let no = self.labels_on_no;
        Count::new(yes.successes() + no.successes(), yes.failures() + no.failures())
    }
}

pub(super) fn rows(
    suite: &Suite,
    job: &JobId,
    runs: &[RunRecord],
    labels: &[Label],
) -> Vec<JudgeRow> {
    let Some(judge) = &suite.judge else { return Vec::new() };
    let latest: HashMap<_, &Label> =
        labels.iter().map(|label| ((label.run, &*label.question), label)).collect();
    let mut by_question: IndexMap<&str, Vec<Verdict<'_>>> = IndexMap::new();
    for verdict in labels::verdicts(suite, runs) {
        by_question.entry(verdict.question).or_default().push(verdict);
    }
    by_question.sort_keys();
    let row = |(question, verdicts): (&str, Vec<Verdict<'_>>)| {
        let labelled =
            || verdicts.iter().filter_map(|v| Some((v.yes, *latest.get(&(v.run, question))?)));
        let on = |said: bool| {
            let with = |yes| {
                labelled().filter(|(verdict, label)| (*verdict, label.yes) == (said, yes)).count()
            };
            Count::new(with(said) as u32, with(!said) as u32)
        };
        let judged = verdicts.len() as u32;
        let yes = verdicts.iter().filter(|v| v.yes).count() as u32;
        let labels_on_yes = on(true);
        let labels_on_no = on(false);
        let mut agreement =
            stats::judge(labels_on_yes, labels_on_no, f64::from(yes) / f64::from(judged), ALPHA);
        // A verdict that the judge never gave needs no labels.
        if yes == judged && labels_on_yes.runs() > 0 {
            agreement.corrected = Some(labels_on_yes.share());
        } else if yes == 0 && labels_on_no.runs() > 0 {
            agreement.corrected = Some(1.0 - labels_on_no.share());
        }
        let labellers: std::collections::BTreeSet<_> =
            labelled().map(|(_, label)| label.by.clone()).collect();
        let distance = |verdict: &Verdict<'_>| (verdict.probability - judge.threshold).abs();
        let mut near: Vec<&Verdict<'_>> =
            verdicts.iter().filter(|v| distance(v) <= NEAR && !v.holdout).collect();
        near.sort_by(|a, b| distance(a).total_cmp(&distance(b)));
        let listed = near.iter().take(NEAR_LISTED).map(|verdict| Near {
            run: RunId { job: job.clone(), number: verdict.run }.to_string(),
            number: verdict.run,
            probability: verdict.probability,
        });
        JudgeRow {
            question: question.to_owned(),
            judged,
            yes,
            labels_on_yes,
            labels_on_no,
            agreement,
            labelled_by: labellers.into_iter().collect(),
            near_threshold: near.len(),
            nearest: listed.collect(),
        }
    };
    by_question.into_iter().map(row).collect()
}
