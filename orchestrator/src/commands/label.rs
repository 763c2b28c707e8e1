//! `label`: in the terminal, or through a CSV file.

use std::io::{self, Write};
use std::path::Path;

use pickrate_core::results::SCHEMA;
use pickrate_core::results::labels::{self, Import};
use pickrate_core::tally::Label;
use pickrate_core::text::count;
use pickrate_reports::labels::{Entry, blind, csv};
use pickrate_reports::{Block, Document, terminal};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader, Lines, Stdin};

use super::{Context, output};
use crate::cli::LabelArgs;
use crate::error::{Error, Exit, Result};
use crate::store::{Store, StoredJob};
use crate::{files, reading};

const SAMPLE: usize = 20;

pub(super) async fn label(context: &Context, args: LabelArgs) -> Result<Exit> {
    let (store, id) = context.find_job(args.job.job.as_deref()).await?;
    let mut stored = store.load(&id).await?;
    let verdicts: Vec<_> = labels::verdicts(&stored.job.suite, &stored.runs).collect();
    if verdicts.is_empty() {
        return Err(Error::Usage(format!(
            "the judge gave no verdict in job {id}, so there is nothing to check"
        )));
    }
    let done = match (&args.export, &args.import) {
        (Some(path), _) => export(store, &stored, path, args.count).await?,
        (_, Some(path)) => {
            let labels =
                Import { job: &id, verdicts, by: args.by.as_deref() }.read(&files::read(path)?)?;
            store.add_labels(&id, &labels).await?;
            format!("Imported {}.", count(labels.len(), "label"))
        }
        _ => ask(store, &stored, args.by, args.count.unwrap_or(SAMPLE)).await?,
    };
    stored.state.labels = store.labels(&id).await?;
    let results = store.results(&stored).await?;
    let json =
        json!({"schema": SCHEMA, "job": id, "labels": stored.state.labels, "judge": results.judge});
    output::answer(&context.global, &json, || {
        let blocks = [Block::Text(done)].into_iter().chain(pickrate_reports::agreement(&results));
        terminal::render(&Document { title: String::new(), blocks: blocks.collect() })
    })?;
    Ok(Exit::Done)
}

async fn export(
    store: &Store,
    stored: &StoredJob,
    path: &Path,
    blanks: Option<usize>,
) -> Result<String> {
    let given = &stored.state.labels;
    // Never overwrite the file: it may hold answers that were never imported.
    if path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0) {
        return Err(Error::Usage(format!(
            "{} exists; remove it, or choose another name",
            path.display()
        )));
    }
    let blanks = blanks.unwrap_or(if given.is_empty() { SAMPLE } else { 0 });
    let sample = labels::sample(&stored.job.suite, &stored.runs, given);
    let labelled = given.iter().map(|label| (label.run, &*label.question, Some(label)));
    let mut entries = Vec::new();
    for (run, question, label) in
        labelled.chain(sample.iter().take(blanks).map(|v| (v.run, v.question, None)))
    {
        entries.push(Entry {
            run,
            question: reading::question(store, stored, run, question).await?,
            label,
        });
    }
    output::write(path, &csv(&stored.state.id, &entries)?)?;
    let blanks = count(entries.len() - given.len(), "run");
    Ok(format!(
        "Wrote {} and {blanks} to label to {}.",
        count(given.len(), "label"),
        path.display()
    ))
}

/// Asks for labels in the terminal. Each is stored as it is given, so leaving at any point loses none.
async fn ask(
    store: &Store,
    stored: &StoredJob,
    by: Option<String>,
    wanted: usize,
) -> Result<String> {
    let mut input = BufReader::new(tokio::io::stdin()).lines();
    let by = match by {
        Some(by) => by,
        None => {
            let name =
                reply(&mut input, "Who or what gives these labels?").await?.unwrap_or_default();
            labels::labeller(&name).map_err(|cause| Error::Usage(format!("{cause}, with --by")))?
        }
    };
    let sample = labels::sample(&stored.job.suite, &stored.runs, &stored.state.labels);
    let total = wanted.min(sample.len());
    let mut given = 0;
    'runs: for verdict in sample {
        if given == total {
            break;
        }
        let question = reading::question(store, stored, verdict.run, verdict.question).await?;
        let mut blocks = blind(&question);
        blocks.push(Block::Heading(question.question.clone()));
        let title =
            format!("Label {} of {total}: run {}-{}", given + 1, stored.state.id, verdict.run);
        drop(write!(io::stderr(), "\n{}", terminal::render(&Document { title, blocks })));
        let yes = loop {
            match reply(&mut input, "[y]es, [n]o, [s]kip or [q]uit:")
                .await?
                .as_deref()
                .map(str::trim)
            {
                None | Some("q" | "quit") => break 'runs,
                Some("s" | "skip") => continue 'runs,
                Some(answer) => {
                    if let Some(yes) = labels::answer(answer) {
                        break yes;
                    }
                }
            }
        };
        let label = Label { run: verdict.run, question: question.question, yes, by: by.clone() };
        store.add_labels(&stored.state.id, &[label]).await?;
        given += 1;
    }
    output::note("");
    Ok(format!("Stored {}.", count(given, "label")))
}

/// Prints `prompt` and reads one line. Returns `None` at the end of the input.
async fn reply(input: &mut Lines<BufReader<Stdin>>, prompt: &str) -> Result<Option<String>> {
    drop(write!(io::stderr(), "{prompt} "));
    input
        .next_line()
        .await
        .map_err(|error| Error::Usage(format!("the answer cannot be read: {error}")))
}
