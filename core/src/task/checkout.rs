//! Workspaces that many tasks share, or that differ little from one to the next, as a repository's commits do.
//!
//! Each is kept as its difference from another, so a suite grows only with its distinct files.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::folder::Folder;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Checkout {
    /// The id of the checkout that this one changes. `None` if `files` are all that it has.
    pub after: Option<String>,
    pub removed: Vec<String>,
    pub files: Folder,
}

/// Keyed by an id that depends on the content alone: that of a commit's tree, or a folder's digest.
pub type Checkouts = BTreeMap<String, Checkout>;

/// All the files of the checkout `id`.
pub fn unpack(checkouts: &Checkouts, id: &str) -> Folder {
    let chain =
        std::iter::successors(checkouts.get(id), |later| checkouts.get(later.after.as_ref()?));
    let mut folder = Folder::default();
    for checkout in Vec::from_iter(chain.take(checkouts.len())).into_iter().rev() {
        checkout.removed.iter().for_each(|path| folder.remove(path));
        folder.add(".", &checkout.files);
    }
    folder
}
