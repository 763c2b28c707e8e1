//! A row a run, for spreadsheets and for programs.

use pickrate_core::job::JobId;
use pickrate_core::suite::Suite;
use pickrate_core::tally::RunRecord;
use pickrate_core::text;
use serde_json::{Map, Value, json};

use crate::document::printable;
use crate::{RenderError, Report};

fn rows(report: Report<'_>) -> impl Iterator<Item = Value> {
    let suite = &report.job.suite;
    let job = &report.results.job.id;
    report.runs.iter().filter_map(move |record| row(suite, job, record))
}

/// One run's row. `None` for a run that has not ended, and for a gate's rerun.
pub fn row(suite: &Suite, job: &JobId, record: &RunRecord) -> Option<Value> {
    record.score.as_ref().filter(|_| !record.is_rerun(suite)).map(|score| {
        let run = record.run;
        let prompt = &suite.prompts[record.run.prompt];
        let funnel = &score.funnel;
        let metrics: Map<String, Value> = suite
            .metrics
            .iter()
            .map(|m| (m.name.clone(), json!(score.outcomes.get(&m.name))))
            .collect();
        json!({
            "run": format!("{job}-{}", record.number),
            "agent": suite.agents[run.agent].name,
            "model": suite.agents[run.agent].model.to_string(),
            "variant": suite.variants[run.variant].name,
            "class": prompt.class,
            "prompt_id": prompt.id,
            "tags": prompt.tags,
            "holdout": prompt.holdout,
            "repeat": run.repeat,
            "seed": run.seed(suite),
            "ending": score.ending.name(),
            "cause": score.ending.cause(),
            "retries": record.retries,
            "metrics": metrics,
            "searched": funnel.searched,
            "surfaced": funnel.surfaced,
            "called": funnel.called,
            "correct": funnel.correct,
            "miss": funnel.miss.as_ref().map(|miss| miss.cause),
            "miss_detail": funnel.miss.as_ref().map(|miss| &miss.detail),
            "first_call": funnel.first_call,
            "queries": funnel.queries.iter().map(|query| &query.text).collect::<Vec<_>>(),
            "rivals": funnel.rivals,
            "turns": score.turns,
            "tool_calls": score.tool_calls,
            "tokens": score.usage,
            "cost_usd": score.cost_usd,
            "seconds": (score.seconds * 1000.0).round() / 1000.0,
            "prompt": prompt.text,
                "reward": score.reward,
        })
    })
}

pub(crate) fn json_lines(report: Report<'_>) -> String {
    rows(report).map(|row| format!("{row}\n")).collect()
}

/// The rows as CSV. Nested keys become columns such as `metrics.used`.
pub(crate) fn csv(report: Report<'_>) -> Result<Vec<u8>, RenderError> {
    spreadsheet(rows(report))
}

pub(crate) fn spreadsheet(rows: impl Iterator<Item = Value>) -> Result<Vec<u8>, RenderError> {
    let mut file = Vec::new();
    let mut writer = csv::Writer::from_writer(&mut file);
    for (place, row) in rows.enumerate() {
        let mut cells = Vec::new();
        for (key, value) in row.as_object().into_iter().flatten() {
            match value {
                Value::Object(nested) => cells.extend(
                    nested.iter().map(|(inner, value)| (format!("{key}.{inner}"), cell(value))),
                ),
                value => cells.push((key.clone(), cell(value))),
            }
        }
        if place == 0 {
            writer.write_record(cells.iter().map(|(heading, _)| heading))?;
        }
        writer.write_record(cells.iter().map(|(_, cell)| cell))?;
    }
    writer.flush()?;
    drop(writer);
    Ok(file)
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text::guarded(&printable(text)),
        Value::Array(items) => items.iter().map(cell).collect::<Vec<_>>().join(", "),
        other => other.to_string(),
    }
}
