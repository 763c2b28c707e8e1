//! `jobs`, `report` and `show`, which change nothing.

use pickrate_core::job::RunId;
use pickrate_core::results::SCHEMA;
use pickrate_reports::figures::dollars;
use pickrate_reports::{Block, Document, Table, terminal};
use serde_json::json;

use super::{Context, output};
use crate::cli::ReportArgs;
use crate::error::{Exit, Result};
use crate::reading;

pub(super) async fn jobs(context: &Context) -> Result<Exit> {
    let (jobs, workers) = match context.existing_store().await? {
        Some(store) => (store.list_jobs().await?, store.list_workers().await?),
        None => Default::default(),
    };
    output::answer(
        &context.global,
        &json!({"schema": SCHEMA, "jobs": jobs, "workers": workers}),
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
                blocks: [block].into_iter().chain(pickrate_reports::workers(&workers)).collect(),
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

pub(super) async fn show(context: &Context, wanted: RunId) -> Result<Exit> {
    let (store, job) = context.find_job(Some(&wanted.job.0)).await?;
    let id = RunId { job, ..wanted };
    let suite = store.inputs(&id.job).await?.suite;
    let record = store.run(&id).await?;
    let conversation = reading::conversation(store, &suite, &id.job, &record).await?;
    output::answer(&context.global, &conversation, || conversation.render())?;
    Ok(Exit::Done)
}
