//! Stored runs and jobs, put together as the commands and the viewer show them.

use pickrate_core::experiment::ab;
use pickrate_core::experiment::gate::{GatedJob, Pairing};
use pickrate_core::job::{Baseline, JobId, Kind, RunId};
use pickrate_core::results::Results;
use pickrate_core::scoring::judge::Question;
use pickrate_core::scoring::score::Case;
use pickrate_core::suite::Suite;
use pickrate_core::tally::RunRecord;
use pickrate_reports::Conversation;
use pickrate_reports::html::{Archive, Packer};

use crate::error::{Error, Result};
use crate::store::{Store, StoredJob};

pub(crate) async fn conversation<'a>(
    store: &Store,
    suite: &'a Suite,
    job: &JobId,
    record: &'a RunRecord,
) -> Result<Conversation<'a>> {
    let id = RunId { job: job.clone(), number: record.number };
    let mut attempts = store.attempts(&id).await?;
    let (transcript, last) = match record.score {
        Some(_) => (Some(store.transcript(&id).await?), attempts.pop()),
        None => (None, None),
    };
    Ok(Conversation {
        image: last.map(|attempt| attempt.image),
        earlier_attempts: attempts.into_iter().filter_map(|attempt| attempt.outcome).collect(),
        ..Conversation::new(suite, &id, record, transcript)
    })
}

/// The transcripts for a job's HTML file.
pub(crate) async fn archive(store: &Store, stored: &StoredJob) -> Result<Archive> {
    let suite = &stored.job.suite;
    let mut packer = Packer::default();
    for record in Packer::order(suite, &stored.runs) {
        if packer.is_full() {
            break;
        }
        packer.add(record.number, &conversation(store, suite, &stored.state.id, record).await?)?;
    }
    Ok(packer.finish()?)
}

/// What the judge was shown of a run.
pub(crate) async fn question(
    store: &Store,
    stored: &StoredJob,
    number: u32,
    question: &str,
) -> Result<Question> {
    let id = RunId { job: stored.state.id.clone(), number };
    let record = store.run(&id).await?;
    let transcript = store.transcript(&id).await?;
    Ok(Question::new(&Case::new(&stored.job.suite, record.run, &transcript), question))
}

pub(crate) fn check_comparable(pairing: &Pairing, baseline: &Baseline) -> Result<()> {
    if !pairing.is_empty() {
        return Ok(());
    }
    let left_out: String = pairing.left_out.iter().map(|line| format!("\n  {line}")).collect();
    Err(Error::Usage(format!(
        "nothing can be compared with job {}: that needs an agent and a variant of the same name, a model that is \
         simulated in both or in neither, an unchanged prompt, and an unchanged metric whose `want` is not `none`{left_out}",
        baseline.job
    )))
}

/// The runs of a tune or a bisection are spread unevenly over its arms, so they make no rates to compare.
pub(crate) fn with_even_runs(stored: &StoredJob) -> Result<&StoredJob> {
    let (what, advice) = match stored.job.kind() {
        Kind::Tune => ("tune", "with the new wording"),
        Kind::Bisect => ("bisection", "on one release"),
        _ => return Ok(stored),
    };
    Err(Error::Usage(format!(
        "job {} is a {what}, which cannot be compared or be a baseline; run the suite {advice}",
        stored.state.id
    )))
}

/// Like [`compare`], for two stored jobs.
pub(crate) fn compare_jobs(before: &StoredJob, after: &StoredJob) -> Result<Results> {
    let mut results = compare(after, &with_even_runs(before)?.baseline())?;
    if before.job.gate().is_some_and(|gate| gate.stops_early) {
        results.warnings.push(format!(
            "Job {} ran with --stop-early, which ends a class while it looks good. A fall from it may be chance.",
            before.state.id
        ));
    }
    Ok(results)
}

/// The results of `stored`, with a gate that checks it against `baseline`.
pub(crate) fn compare(stored: &StoredJob, baseline: &Baseline) -> Result<Results> {
    let mut job = with_even_runs(stored)?.job.clone();
    let state = &stored.state;
    check_comparable(&Pairing::new(&job.suite, &baseline.suite), baseline)?;
    let results = Results::new(&job, state, &stored.runs, None);
    // Rounds that an A/B skipped by stopping early are not lost runs, and a gate's reruns were for another baseline.
    if state.stopped.is_some() {
        job.suite.repeats = ab::whole_rounds(&job.suite, &stored.runs);
    }
    job.suite.drop_thresholds();
    let runs = &Vec::from_iter(stored.runs.iter().filter(|run| !run.is_rerun(&job.suite)).cloned());
    let gated =
        GatedJob { job: &job, status: state.status, runs, baseline: Some(baseline), control: None };
    Ok(Results { gate: Some(gated.report_without_rerun()), ..results })
}
