//! `jobs name`, `jobs delete` and `jobs prune`.

use std::fs;

use indexmap::IndexSet;
use pickrate_core::job::JobId;
use pickrate_core::results::SCHEMA;
use pickrate_core::text::{brief, count};
use serde_json::json;

use super::{Context, output};
use crate::cli::JobsCommand;
use crate::error::{Error, Exit, Result};
use crate::redact;
use crate::store::Store;

const ID_CHARACTERS: usize = 4;
const NAME_CHARACTERS: usize = 200;

pub(super) async fn change(context: &Context, command: JobsCommand) -> Result<Exit> {
    match command {
        JobsCommand::Name { job, text } => name(context, &job, &text).await,
        JobsCommand::Delete { jobs } => {
            let mut ids = IndexSet::new();
            for job in &jobs {
                let (store, id) = named_job(context, job).await?;
                if let Some(protection) = store.protection(&id).await? {
                    return Err(Error::Usage(format!(
                        "job {id} {protection}, so nothing was deleted"
                    )));
                }
                ids.insert(id);
            }
            delete(context, ids, false).await
        }
        JobsCommand::Prune { older_than, dry_run } => {
            let old = match context.existing_store().await? {
                Some(store) => store.jobs_older_than(older_than).await?,
                None => Vec::new(),
            };
            delete(context, old, dry_run).await
        }
    }
}

/// A slip must not pick a job here: neither a letter or two, nor the empty word of a variable that is not set.
async fn named_job<'a>(context: &'a Context, job: &str) -> Result<(&'a Store, JobId)> {
    if job.len() < ID_CHARACTERS {
        return Err(Error::Usage(format!(
            "give at least {ID_CHARACTERS} characters of the job's id; see `pickrate jobs`"
        )));
    }
    context.find_job(Some(job)).await
}

async fn name(context: &Context, job: &str, text: &str) -> Result<Exit> {
    if text.chars().count() > NAME_CHARACTERS {
        return Err(Error::Usage(format!("a job's name has at most {NAME_CHARACTERS} characters")));
    }
    let (store, id) = named_job(context, job).await?;
    let name = Some(brief(text, NAME_CHARACTERS)).filter(|name| !name.is_empty());
    store.name_job(&id, name.as_deref()).await?;
    output::answer(&context.global, &json!({"schema": SCHEMA, "job": id, "name": name}), || {
        match &name {
            Some(name) => redact::safe(format!("Job {id} is now called “{name}”.\n")),
            None => format!("Job {id} now has no name.\n"),
        }
    })?;
    Ok(Exit::Done)
}

async fn delete(
    context: &Context,
    ids: impl IntoIterator<Item = JobId>,
    dry_run: bool,
) -> Result<Exit> {
    let mut deleted = Vec::new();
    let mut kept = Vec::new();
    for id in ids {
        let store = context.store().await?;
        match if dry_run { store.protection(&id).await? } else { store.delete_job(&id).await? } {
            Some(protection) => kept.push((id, protection)),
            None if dry_run => deleted.push(id),
            None => {
                // Only a job that was given no `-o FILE.html` has a report here.
                drop(fs::remove_file(context.location.reports().join(format!("{id}.html"))));
                deleted.push(id);
            }
        }
    }
    let reasons = Vec::from_iter(kept.iter().map(|(id, why)| json!({"job": id, "reason": why})));
    let json = json!({"schema": SCHEMA, "dry_run": dry_run, "deleted": deleted, "kept": reasons});
    output::answer(&context.global, &json, || {
        let ids = String::from_iter(
            deleted
                .iter()
                .enumerate()
                .map(|(place, id)| format!("{} {id}", if place == 0 { ":" } else { "," })),
        );
        let did = format!(
            "{} {}{ids}.\n",
            if dry_run { "Would delete" } else { "Deleted" },
            count(deleted.len(), "job")
        );
        did + &String::from_iter(
            kept.iter().map(|(id, why)| format!("Job {id} {why}, and is kept.\n")),
        )
    })?;
    Ok(Exit::Done)
}
