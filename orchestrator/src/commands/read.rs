//! `jobs`, `report` and `show`, which change nothing.

use std::io::IsTerminal;

use pickrate_core::job::RunId;
use pickrate_core::results::SCHEMA;
use pickrate_reports::figures::dollars;
use pickrate_reports::{Block, Document, Table, TotalSpend, terminal};
use serde_json::json;

use super::{Context, output};
use crate::cli::ReportArgs;
use crate::error::{Error, Exit, Result};
use crate::reading;

pub(super) async fn jobs(context: &Context) -> Result<Exit> {
    let (jobs, workers) = match context.existing_store().await? {
        Some(store) => (store.list_jobs().await?, store.list_workers().await?),
        None => Default::default(),
    };
    output::answer(
        &context.global,
        &json!({"schema": SCHEMA, "jobs": jobs, "workers": workers, "total": TotalSpend::of(&jobs)}),
        || {
            let mut table = Table::new(
                "",
                &["job", "suite", ">started (UTC)", "status", ">runs", ">errors", ">cost", "~note"],
            );
            for job in &jobs {
                table.push([
                    job.id.to_string(),
                    job.suite.clone(),
                    job.started(),
                    job.status.name().to_owned(),
                    format!("{}/{}", job.done, job.planned),
                    job.errors.to_string(),
                    dollars(job.cost_usd),
                    job.note(),
                ]);
            }
            let block = table.block().unwrap_or_else(|| {
                Block::Text(format!(
                    "There are no jobs in {}. Try `pickrate demo`.",
                    context.location
                ))
            });
            terminal::render(&Document {
                title: String::new(),
                blocks: [block]
                    .into_iter()
                    .chain(TotalSpend::of(&jobs).block())
                    .chain(pickrate_reports::workers(&workers))
                    .collect(),
            })
        },
    )?;
    Ok(Exit::Done)
}

pub(super) async fn report(
    context: &Context,
    ReportArgs { job, save_replies, outputs }: ReportArgs,
) -> Result<Exit> {
    let (store, id) = context.find_job(job.job.as_deref()).await?;
    output::check(&outputs, &[])?;
    if let Some(path) = save_replies {
        super::recording::save(store, &id, &path).await?;
    }
    context.present(&id, outputs.report(), &outputs.files).await.map(|_| Exit::Done)
}

pub(super) async fn show(context: &Context, wanted: RunId, only_the_diff: bool) -> Result<Exit> {
    let (store, job) = context.find_job(Some(&wanted.job.0)).await?;
    let id = RunId { job, ..wanted };
    let suite = store.inputs(&id.job).await?.suite;
    let record = store.run(&id).await?;
    let conversation = reading::conversation(store, &suite, &id.job, &record).await?;
    if !only_the_diff {
        return output::answer(&context.global, &conversation, || conversation.render())
            .map(|()| Exit::Done);
    }
    let changes = conversation.transcript.and_then(|transcript| transcript.workspace.changes);
    let changes = changes.ok_or_else(|| {
        Error::Usage(format!(
            "run {id} has no diff; one is taken at the end of a task, and of a run with a \
             `changed` or `command` check"
        ))
    })?;
    changes.not_in_the_diff.iter().for_each(|path| {
        output::warn(format!("the diff lacks `{path}`, which is not text or too large"))
    });
    // A patch must be exact, and an agent's text must not drive a terminal.
    let text = || {
        if std::io::stdout().is_terminal() {
            terminal::plain(&changes.diff)
        } else {
            changes.diff.clone()
        }
    };
    output::answer(&context.global, &changes, text)?;
    Ok(Exit::Done)
}
