//! `--save-replies`.

use std::path::Path;

use pickrate_core::job::{JobId, RunId};
use pickrate_core::results::Recording;
use pickrate_core::suite::Suite;
use pickrate_core::text::count;

use super::output;
use crate::error::{Error, Result};
use crate::store::Store;

/// Checks, before any run is paid for, that the suite has a live server and that `path` does not exist.
pub(super) fn check(suite: &Suite, path: &Path) -> Result<()> {
    match (&suite.live, path.exists()) {
        (None, _) => {
            Err(Error::Usage("--save-replies needs a suite whose server is `live`".into()))
        }
        (_, true) => Err(Error::Usage(format!(
            "{} exists; remove it, or choose another name",
            path.display()
        ))),
        _ => Ok(()),
    }
}

pub(super) async fn save(store: &Store, job: &JobId, path: &Path) -> Result<()> {
    let stored = store.load(job).await?;
    let suite = &stored.job.suite;
    let mut recording = Recording::default();
    check(suite, path)?;
    for record in stored
        .runs
        .iter()
        .filter(|record| record.score.as_ref().is_some_and(|score| score.funnel.called))
        .filter(|record| !suite.prompts[record.run.prompt].holdout)
    {
        let transcript =
            store.transcript(&RunId { job: job.clone(), number: record.number }).await?;
        recording.add(suite, &suite.variants[record.run.variant], &transcript);
    }
    let file = recording.to_file().map_err(|error| Error::Machine(error.to_string()))?;
    output::write(path, file.as_bytes())?;
    output::note(format!(
        "Wrote the replies to {} to {}.",
        count(recording.calls(), "distinct call"),
        path.display()
    ));
    Ok(())
}
