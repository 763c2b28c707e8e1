//! What a page's script knows of a job: a short row a run. `templates/scripts/job.js` reads it.

use indexmap::{IndexMap, IndexSet};
use pickrate_core::scoring::score::{Outcome, Score};
use pickrate_core::tally::RunRecord;
use pickrate_core::transcript::Ending;
use serde::Serialize;
use serde_json::{Value, json};

use super::Transcripts;
use super::labelling::Given;
use crate::Report;

/// Number, agent, variant, prompt, repeat, ending, a letter for each metric, steps reached, cause, detail and turns.
type Row = (u32, usize, usize, usize, u32, u8, String, u8, isize, isize, usize);

#[derive(Serialize)]
struct Index<'a> {
    #[serde(flatten)]
    job: Value,
    details: IndexSet<&'a str>,
    runs: Vec<Row>,
}

/// The index as JSON, with `<` escaped so that it cannot close the element that holds it.
pub(super) fn json(report: Report<'_>) -> serde_json::Result<String> {
    let Report { job, results, runs, labels, transcripts } = report;
    let suite = &job.suite;
    let mut causes = IndexMap::new();
    let mut details = IndexSet::new();
    let mut rows = Vec::new();
    for record @ RunRecord { number, run, score, .. } in runs {
        let Some(score) = score.as_ref().filter(|_| !record.is_rerun(suite)) else { continue };
        let miss = score.funnel.miss.as_ref();
        let cause =
            miss.map_or(-1, |miss| causes.insert_full(miss.cause, miss.cause.title()).0 as isize);
        let detail = miss.map_or(-1, |miss| details.insert_full(&*miss.detail).0 as isize);
        let was_stopped = score.stopped_for_other_metrics(&suite.agents[run.agent]);
        let outcomes = suite
            .metrics
            .iter()
            .map(|metric| letter(score.outcomes.get(&metric.name), was_stopped));
        let ending = match score.ending {
            Ending::Finished => 0,
            Ending::Capped { .. } => 1,
            Ending::Error(_) => 2,
        };
        rows.push((
            *number,
            run.agent,
            run.variant,
            run.prompt,
            run.repeat,
            ending,
            outcomes.collect(),
            steps(score),
            cause,
            detail,
            score.turns,
        ));
    }
    let prompts = suite.prompts.iter().map(|p| json!([p.id, p.class, p.text, p.tags, p.holdout]));
    let checks = results.gate.iter().flat_map(|gate| &gate.checks);
    let before = checks.map(|check| {
        let counts = check.before.iter().map(|(prompt, count)| json!([prompt, count.successes(), count.runs()]));
        json!({"agent": check.agent, "variant": check.variant, "metric": check.metric, "counts": Vec::from_iter(counts)})
    });
    let job = json!({
        "id": results.job.id,
        "agents": Vec::from_iter(suite.agents.iter().map(|agent| &agent.name)),
        "variants": Vec::from_iter(suite.variants.iter().map(|variant| &variant.name)),
        "winner": results.tune.as_ref().and_then(|tune| tune.winner.as_ref()),
        "metrics": Vec::from_iter(suite.metrics.iter().map(|m| json!({"name": m.name, "want": m.want}))),
        "causes": Vec::from_iter(causes.iter().map(|(name, title)| json!({"name": name, "title": title}))),
        "prompts": Vec::from_iter(prompts),
        "baseline": Vec::from_iter(before),
        "labels": Vec::from_iter(labels.iter().map(|label| Given::new(&results.job.id, label))),
        "kept": match transcripts {
            Transcripts::Within(archive) => Some(&archive.runs),
            Transcripts::Served => None,
        },
    });
    Ok(serde_json::to_string(&Index { job, details, runs: rows })?.replace('<', "\\u003c"))
}

fn letter(outcome: Option<&Outcome>, was_stopped: bool) -> char {
    match outcome {
        Some(Outcome::Yes) => 'y',
        Some(Outcome::No) => 'n',
        Some(Outcome::Unsettled) if was_stopped => 's',
        Some(Outcome::Unsettled) => 'c',
        Some(Outcome::Unjudged) => 'j',
        Some(Outcome::Unverified) => 'u',
        None => '-',
    }
}

/// One bit for each step of the funnel that the run reached. A run that ended in an error has none.
fn steps(Score { funnel, ending, .. }: &Score) -> u8 {
    let steps =
        [true, funnel.searched, funnel.surfaced, funnel.called, funnel.correct == Some(true)];
    let bits = steps.into_iter().enumerate().map(|(bit, reached)| u8::from(reached) << bit);
    if matches!(ending, Ending::Error(_)) { 0 } else { bits.sum() }
}
