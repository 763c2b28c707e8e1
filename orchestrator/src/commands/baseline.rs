//! `baseline set`, and reading the file that it writes.

use std::path::Path;

use futures_util::future::try_join_all;
use pickrate_core::experiment::gate;
use pickrate_core::text::count;

use pickrate_core::input::File;
use pickrate_core::job::{Baseline, JobId, Purpose};
use pickrate_core::limits;
use pickrate_core::results::SCHEMA;
use pickrate_core::stats::GateStatus;
use pickrate_core::tally::Status;
use serde_json::json;

use super::{Context, output};
use crate::cli::BaselineArgs;
use crate::error::{Error, Exit, Result};
use crate::store::{Store, StoredJob};
use crate::{files, reading, redact};

pub(super) async fn set(context: &Context, args: BaselineArgs) -> Result<Exit> {
    let BaselineArgs { jobs, last, output: file, force } = args;
    let (store, first) = context.find_job(jobs.first().map(String::as_str)).await?;
    let chosen = match last {
        Some(last) => last_fit(store, &first, last.into()).await?,
        None => named(store, first, jobs.get(1..).unwrap_or_default()).await?,
    };
    for stored in &chosen {
        if let Some(flaw) = flaw(reading::with_even_runs(stored)?).filter(|_| !force) {
            return Err(Error::Usage(format!(
                "job {} {flaw}, and would make a poor baseline; pass --force to pin it all the same",
                stored.state.id
            )));
        }
    }
    let baseline = pooled(&chosen)?;
    if let Some(path) = &file {
        let is_ours = |old: File| old.text.is_empty() || old.text.contains("pickrate_baseline");
        if path.is_file() && !files::read_within(limits::BASELINE_BYTES, path).is_ok_and(is_ours) {
            return Err(Error::Usage(format!(
                "{} exists and is not a baseline; choose another name",
                path.display()
            )));
        }
        output::write(path, baseline.to_file().as_bytes())?;
    }
    let suite = &baseline.suite.name;
    let ids = Vec::from_iter(chosen.iter().map(|stored| stored.state.id.clone()));
    let replaced = store
        .baseline_of(suite, &chosen[0].source)
        .await?
        .into_iter()
        .find(|old| !ids.contains(old));
    store.pin_baseline(&ids).await?;
    for stored in &chosen {
        if store
            .results(stored)
            .await?
            .gate
            .is_some_and(|gate| gate.status == GateStatus::Regressed)
        {
            output::warn(format!(
                "job {} regressed, and later gates will take its rates as the norm",
                stored.state.id
            ));
        }
    }
    let file = file.as_ref().map(|path| path.to_string_lossy());
    let json = json!({"schema": SCHEMA, "job": baseline.job, "pooled": baseline.pooled, "suite": suite, "file": file, "replaced": replaced});
    output::answer(&context.global, &json, || {
        let (jobs, are) = if ids.len() > 1 { ("Jobs", "are") } else { ("Job", "is") };
        let ids = Vec::from_iter(ids.iter().map(ToString::to_string)).join(", ");
        let written = file.as_ref().map(|path| format!(", and {are} written to {path}"));
        let written = written.unwrap_or_default();
        let instead =
            replaced.as_ref().map(|old| format!(" in place of job {old}")).unwrap_or_default();
        redact::safe(format!("{jobs} {ids} {are} now the baseline of {suite}{instead}{written}.\n"))
    })?;
    Ok(Exit::Done)
}

/// The jobs, the latest first. All must be of the suite of `first`.
async fn named(store: &Store, first: JobId, others: &[String]) -> Result<Vec<StoredJob>> {
    let mut ids = store.jobs_of_its_suite(&first).await?;
    let mut wanted = vec![first];
    for other in others {
        let id = store.find_job(other).await?;
        if !ids.contains(&id) {
            return Err(Error::Usage(format!("jobs {} and {id} are not of one suite", wanted[0])));
        }
        wanted.push(id);
    }
    ids.retain(|id| wanted.contains(id));
    try_join_all(ids.iter().map(|id| store.load(id))).await.map_err(Error::from)
}

/// The latest `wanted` jobs of the suite of `latest` that are fit to be a baseline.
async fn last_fit(store: &Store, latest: &JobId, wanted: usize) -> Result<Vec<StoredJob>> {
    let mut fit = Vec::new();
    for id in store.jobs_of_its_suite(latest).await? {
        let stored = store.load(&id).await?;
        fit.extend(
            Some(stored).filter(|own| reading::with_even_runs(own).is_ok() && flaw(own).is_none()),
        );
        if fit.len() == wanted {
            return Ok(fit);
        }
    }
    Err(Error::Usage(format!(
        "--last {wanted}: the suite has {} that ran all of it in full; run it again, without --stop-early",
        count(fit.len(), "complete job")
    )))
}

fn flaw(StoredJob { job, state, .. }: &StoredJob) -> Option<String> {
    match (&job.purpose, job.filtered, state.status) {
        (Purpose::Ab(_), ..) => Some("is an A/B".to_owned()),
        // Its classes went on only where they looked bad, so its counts are no fair sample.
        (Purpose::Gate(gate), ..) if gate.stops_early => Some("ran with --stop-early".to_owned()),
        (_, true, _) => Some("left out part of its suite".to_owned()),
        (.., Status::Complete) => None,
        (.., status) => Some(format!("is {}", status.name())),
    }
}

/// The baseline of `jobs`, of which there is at least one, the latest first.
pub(super) fn pooled(jobs: &[StoredJob]) -> Result<Baseline> {
    let all = Vec::from_iter(jobs.iter().map(StoredJob::baseline));
    gate::pool(&all[0], &all[1..]).map_err(|error| Error::Usage(error.to_string()))
}

pub(super) fn read(path: &Path) -> Result<Baseline> {
    let file = files::read_within(limits::BASELINE_BYTES, path)?;
    Ok(Baseline::from_file(&file.text).map_err(|cause| file.problem(None, cause))?)
}
