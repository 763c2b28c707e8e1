//! `baseline set`, and reading the file that it writes.

use std::path::{Path, PathBuf};

use pickrate_core::input::File;
use pickrate_core::job::{Baseline, Purpose};
use pickrate_core::limits;
use pickrate_core::results::SCHEMA;
use pickrate_core::stats::GateStatus;
use pickrate_core::tally::Status;
use serde_json::json;

use super::{Context, output};
use crate::cli::JobArg;
use crate::error::{Error, Exit, Result};
use crate::{files, reading, redact};

pub(super) async fn set(
    context: &Context,
    job: JobArg,
    file: Option<PathBuf>,
    force: bool,
) -> Result<Exit> {
    let (store, id) = context.find_job(job.job.as_deref()).await?;
    let stored = store.load(&id).await?;
    reading::not_a_tune(&stored)?;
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
        let is_ours = |old: File| old.text.is_empty() || old.text.contains("pickrate_baseline");
        if path.is_file() && !files::read_within(limits::BASELINE_BYTES, path).is_ok_and(is_ours) {
            return Err(Error::Usage(format!(
                "{} exists and is not a baseline; choose another name",
                path.display()
            )));
        }
        output::write(path, stored.baseline().to_file().as_bytes())?;
    }
    let suite = &stored.job.suite.name;
    let replaced = store.baseline_of(suite, &stored.source).await?.filter(|old| *old != id);
    store.pin_baseline(&id).await?;
    if store.results(&stored).await?.gate.is_some_and(|gate| gate.status == GateStatus::Regressed) {
        output::warn(format!(
            "job {id} regressed, and later gates will take its rates as the norm"
        ));
    }
    let file = file.as_ref().map(|path| path.to_string_lossy());
    let json =
        json!({"schema": SCHEMA, "job": id, "suite": suite, "file": file, "replaced": replaced});
    output::answer(&context.global, &json, || {
        let written = file.as_ref().map(|path| format!(", and is written to {path}"));
        let written = written.unwrap_or_default();
        let instead = replaced.map(|old| format!(" in place of job {old}")).unwrap_or_default();
        redact::safe(format!("Job {id} is now the baseline of {suite}{instead}{written}.\n"))
    })?;
    Ok(Exit::Done)
}

pub(super) fn read(path: &Path) -> Result<Baseline> {
    let file = files::read_within(limits::BASELINE_BYTES, path)?;
    Ok(Baseline::from_file(&file.text).map_err(|cause| file.problem(None, cause))?)
}
