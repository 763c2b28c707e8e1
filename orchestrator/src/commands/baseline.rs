//! `baseline set` and `compare`.

use std::path::{Path, PathBuf};

use pickrate_core::gate::{Baseline, Pairing, Trial};
use pickrate_core::job::Purpose;
use pickrate_core::results::{Results, Status};
use pickrate_core::stats::GateStatus;
use pickrate_reports::Report;
use serde_json::json;

use super::Context;
use crate::cli::{CompareArgs, JobArg};
use crate::error::{Error, Exit, Result};
use crate::store::StoredJob;
use crate::{output, suites};

pub(super) async fn set(
    context: &Context,
    job: JobArg,
    file: Option<PathBuf>,
    force: bool,
) -> Result<Exit> {
    let (store, id) = context.find_job(job.job.as_deref()).await?;
    let stored = store.load(&id).await?;
    let flaw = match (&stored.job.purpose, stored.job.filtered, stored.state.status) {
        (Purpose::Ab(_), ..) => Some("is an A/B".to_owned()),
        (_, true, _) => Some("left out part of its suite".to_owned()),
        (.., Status::Complete) => None,
        (.., status) => Some(format!("is {}", status.name())),
    };
    if let Some(flaw) = flaw.filter(|_| !force) {
        return Err(Error::Usage(format!(
            "job {id} {flaw}, and would make a poor baseline; pass --force to pin it all the same"
        )));
    }
    if let Some(path) = &file {
        if path.exists()
            && suites::read(path)
                .is_ok_and(|old| !old.text.is_empty() && !old.text.contains("pickrate_baseline"))
        {
            return Err(Error::Usage(format!(
                "{} exists and is not a baseline; choose another name",
                path.display()
            )));
        }
        output::write(path, stored.baseline().to_file().as_bytes())?;
    }
    store.pin_baseline(&id).await?;
    let suite = &stored.job.suite.name;
    output::answer(
        &context.global,
        &json!({"schema": pickrate_core::results::SCHEMA, "job": id, "suite": suite, "file": file.as_ref().map(|f| f.to_string_lossy())}),
        || {
            let written = file
                .iter()
                .map(|path| format!(", and is written to {}", path.display()))
                .collect::<String>();
            output::safe(format!("Job {id} is now the baseline of {suite}{written}.\n"))
        },
    )?;
    Ok(Exit::Done)
}

pub(super) fn read(path: &Path) -> Result<Baseline> {
    let file = suites::read(path)?;
    Ok(Baseline::from_file(&file.text).map_err(|cause| file.problem(None, cause))?)
}

pub(super) fn check_comparable(pairing: &Pairing, baseline: &Baseline) -> Result<()> {
    if !pairing.is_empty() {
        return Ok(());
    }
    let left_out: String = pairing.left_out.iter().map(|line| format!("\n  {line}")).collect();
    Err(Error::Usage(format!(
        "nothing can be compared with job {}: that needs an agent and a variant of the same name, an unchanged prompt, \
         and an unchanged metric whose `want` is not `none`{left_out}",
        baseline.job
    )))
}

pub(super) async fn compare(
    context: &Context,
    CompareArgs { before, after, outputs }: CompareArgs,
) -> Result<Exit> {
    let (store, id) = context.find_job(Some(&after)).await?;
    output::check(&outputs, &Vec::from_iter(Path::new(&before).canonicalize()))?;
    let baseline = match Path::new(&before).is_file() {
        true => read(before.as_ref())?,
        false => store.load(&context.find_job(Some(&before)).await?.1).await?.baseline(),
    };
    let StoredJob { mut job, state, mut runs, .. } = store.load(&id).await?;
    check_comparable(&Pairing::new(&job.suite, &baseline.suite), &baseline)?;
    let mut results = Results::new(&job, &state, &runs, None);
    // The rounds that an A/B saved are not lost runs, and a gate's reruns were for another baseline.
    job.suite.repeats = state.stopped.map_or(job.suite.repeats, |stopped| stopped.round);
    runs.retain(|record| !record.is_rerun(&job.suite));
    job.suite.thresholds.clear();
    let gate = Trial {
        job: &job,
        status: state.status,
        runs: &runs,
        baseline: Some(&baseline),
        control: None,
    }
    .report_without_rerun();
    let exit = match gate.status {
        GateStatus::Pass => Exit::Done,
        GateStatus::Regressed => Exit::CheckFailed,
        _ => Exit::Incomplete,
    };
    results.gate = Some(gate);
    let report = Report { job: &job, results: &results, runs: &runs };
    output::deliver(
        &context.global,
        report,
        &pickrate_reports::comparison(&results),
        &outputs.files,
    )?;
    Ok(exit)
}
