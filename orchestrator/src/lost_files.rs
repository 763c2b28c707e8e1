//! Finds the bytes of a baseline's files, which the baseline knows only by their digests.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::Path;

use indexmap::IndexSet;
use pickrate_core::folder::Content;
use pickrate_core::suite::Suite;
use pickrate_core::text::{brief, count};

use crate::error::{Error, Result};
use crate::store::Store;
use crate::{folders, git};

/// Looks in the store, then among the files of `project`, and then in its git history. The error names what is still missing.
pub(crate) async fn recover(suite: &Suite, store: &Store, project: &Path) -> Result<()> {
    store.fill(suite.files().map(|(_, content)| content).collect()).await?;
    let missing = || suite.files().filter(|(_, content)| content.bytes().is_none());
    let sizes = || HashSet::from_iter(missing().map(|(_, content)| content.size() as u64));
    let mut by_digest: HashMap<&str, Vec<&Content>> = HashMap::new();
    missing().for_each(|(_, content)| by_digest.entry(content.digest()).or_default().push(content));
    let offer = |bytes: Vec<u8>| {
        let found = Content::new(bytes);
        for content in by_digest.get(found.digest()).into_iter().flatten() {
            found.bytes().cloned().into_iter().for_each(|bytes| content.fill(bytes));
        }
    };
    let sought: HashSet<u64> = sizes();
    if sought.is_empty() {
        return Ok(());
    }
    tokio::task::block_in_place(|| {
        let alike = folders::walk(project).build().flatten().filter(|entry| {
            entry.metadata().is_ok_and(|about| about.is_file() && sought.contains(&about.len()))
        });
        alike.filter_map(|entry| fs::read(entry.path()).ok()).for_each(offer);
        git::files_of_sizes(project, &sizes()).for_each(offer);
    });
    let paths = Vec::from_iter(IndexSet::<&str>::from_iter(missing().map(|(path, _)| &**path)));
    if paths.is_empty() {
        return Ok(());
    }
    Err(Error::Machine(format!(
        "{} of the baseline cannot be found in the database, the project or its git history: {}",
        count(paths.len(), "file"),
        brief(&paths.join(", "), 400)
    )))
}
