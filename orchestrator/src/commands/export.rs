//! `export`: a job's runs as ATIF, a file each.

use std::path::Path;

use pickrate_core::job::RunId;
use pickrate_core::results::SCHEMA;
use pickrate_core::text::count;
use pickrate_reports::Trajectory;
use pickrate_worker::provider::Secrets;
use serde_json::json;

use super::{Context, output};
use crate::error::{Exit, Result};
use crate::redact;

pub(super) async fn export(context: &Context, job: Option<&str>, folder: &Path) -> Result<Exit> {
    let (store, job) = context.find_job(job).await?;
    let stored = store.load(&job).await?;
    let suite = &stored.job.suite;
    let mut files = 0;
    for record in &stored.runs {
        let Some(about) = pickrate_reports::row(suite, &job, record) else { continue };
        let id = RunId { job: job.clone(), number: record.number };
        let trajectory = Trajectory {
            id: &id.to_string(),
            agent: &suite.agents[record.run.agent],
            prompt: &suite.prompts[record.run.prompt].text,
            transcript: &store.transcript(&id).await?,
            about,
        };
        write(&trajectory, folder)?;
        files += 1;
    }
    let json =
        json!({"schema": SCHEMA, "job": job, "folder": folder.to_string_lossy(), "files": files});
    output::answer(&context.global, &json, || {
        redact::safe(format!(
            "Wrote {} of job {job} to {}.\n",
            count(files, "run"),
            folder.display()
        ))
    })?;
    Ok(Exit::Done)
}

pub(super) fn write(trajectory: &Trajectory<'_>, folder: &Path) -> Result<()> {
    let text = Secrets::from_env().scrub_text(&format!("{:#}\n", trajectory.to_json()));
    output::write(&folder.join(format!("{}.json", trajectory.id)), text.as_bytes())
}
