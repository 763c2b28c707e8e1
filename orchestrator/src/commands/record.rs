//! `record`: a live server's catalog, saved or checked.

use std::path::Path;

use pickrate_core::experiment::ab;
use pickrate_core::results::SCHEMA;
use pickrate_core::server::catalog::Listing;
use pickrate_core::text::count;
use pickrate_reports::{Block, Document, terminal};
use serde_json::json;

use super::{Context, output};
use crate::cli::RecordArgs;
use crate::error::{Error, Exit, Result};
use crate::files;
use crate::signals::Signals;

pub(super) async fn record(
    context: &Context,
    RecordArgs { output: path, check, server }: RecordArgs,
) -> Result<Exit> {
    // Read the old file first, so that a file which is no catalog is never replaced, and costs no connection.
    let exists = |path: &&Path| check || path.metadata().is_ok_and(|about| about.len() > 0);
    let before = path.as_deref().filter(exists).map(recorded).transpose()?;
    let now = Signals::listen()?.unless_interrupted(server.find()).await?.listing;
    let Some(path) = path else { return output::print(&now.to_file()).map(|()| Exit::Done) };

    let changes = before.as_ref().map(|before| ab::drift(before, &now));
    let file = path.display();
    let tools = count(now.tools.len(), "tool");
    let (written, exit, verdict) = match (&changes, check) {
        (Some(changes), _) if changes.is_empty() => {
            (false, Exit::Done, format!("{file} is up to date, with {tools}."))
        }
        (_, true) => (
            false,
            Exit::CheckFailed,
            format!(
                "The server has drifted from {file}. To accept that, record it without --check."
            ),
        ),
        (_, false) => (true, Exit::Done, format!("Wrote {file}, with {tools}.")),
    };
    if written {
        if now.tools.is_empty() && before.is_some() {
            return Err(Error::Usage(format!(
                "the server lists no tools, so {file} is left as it is"
            )));
        }
        let other = before.map_or(now.other, |before| before.other);
        output::write(&path, Listing { other, ..now }.to_file().as_bytes())?;
    }
    let changes = changes.unwrap_or_default();
    let json = json!({"schema": SCHEMA, "file": path.to_string_lossy(), "written": written, "changes": changes});
    output::answer(&context.global, &json, || {
        let blocks =
            changes.iter().cloned().map(Block::Diff).chain([Block::Text(verdict)]).collect();
        terminal::render(&Document { title: String::new(), blocks })
    })?;
    Ok(exit)
}

/// Reads the catalog at `path`. A job's JSON report is refused, although it has `tools` as well.
fn recorded(path: &Path) -> Result<Listing> {
    let file = files::read(path)?;
    let listing = file.listing()?;
    match listing.other.contains_key("schema") && listing.other.contains_key("job") {
        true => Err(file
            .problem(None, "this is a report and not a catalog; choose another name")
            .into()),
        false => Ok(listing),
    }
}
