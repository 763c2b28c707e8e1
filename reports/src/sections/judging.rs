//! How far labels bear the judge out.

use pickrate_core::results::{JudgeRow, Results};
use pickrate_core::stats::{Count, Interval};
use pickrate_core::text::count;

use crate::document::{Block, Table};
use crate::figures::{percent, span};

/// Says how well the judge agrees with the labels, for each question that has any.
pub fn agreement(results: &Results) -> Vec<Block> {
    results.judge.iter().filter(|row| row.labels().runs() > 0).flat_map(question).collect()
}

pub(crate) fn question(row: &JudgeRow) -> Vec<Block> {
    let labels = row.labels();
    let agreement = row.agreement;
    let judged = percent(f64::from(row.yes) / f64::from(row.judged));
    let said = format!(
        "“{}” The judge said yes for {} of {} ({judged}).",
        row.question,
        row.yes,
        count(row.judged, "run")
    );
    if labels.runs() == 0 {
        return vec![Block::Text(format!(
            "{said} No run is labelled, so nothing shows whether it is right."
        ))];
    }
    let corrected = match agreement.corrected {
        Some(rate) => {
            format!("that rate is {} ({})", percent(rate), span(agreement.corrected_interval))
        }
        None => format!(
            "that rate lies in {}; label both verdicts for an estimate",
            span(agreement.corrected_interval)
        ),
    };
    let text = format!(
        "{said} It agrees with {} of {}. Over all its verdicts, its agreement lies in {}. Corrected for its mistakes, {corrected}. Labelled by {}.",
        labels.successes(),
        count(labels.runs(), "label"),
        span(agreement.agreement),
        row.labelled_by.join(", ")
    );
    let mut table = Table::new(
        "",
        &["judge said", ">runs", ">labelled yes", ">labelled no", ">judge is right"],
    );
    let mut push = |said: &str, runs: u32, labels: Count, right: Interval| {
        let mut split = [labels.successes(), labels.failures()];
        if said == "no" {
            split.reverse();
        }
        table.push([
            said.into(),
            runs.to_string(),
            split[0].to_string(),
            split[1].to_string(),
            span(right),
        ]);
    };
    push("yes", row.yes, row.labels_on_yes, agreement.yes_right);
    push("no", row.judged - row.yes, row.labels_on_no, agreement.no_right);
    [Block::Text(text)].into_iter().chain(table.block()).collect()
}
