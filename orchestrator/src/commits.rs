//! Reads a repository's commits as workspaces, each as its difference from another. Nothing is checked out.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use pickrate_core::folder::{Content, Entry, Mode, stays_inside};
use pickrate_core::input::Problem;
use pickrate_core::limits;
use pickrate_core::suite::{Commit, Selection};
use pickrate_core::task::checkout::Checkout;

use crate::git::{self, Blobs, GitError};
use crate::{files, folders};

/// A path that differs between two trees.
pub(crate) struct Difference {
    pub path: String,
    /// What the second tree has there.
    pub kind: Kind,
    pub id: String,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Nothing,
    File(Mode),
    Link,
    Submodule,
}

/// From the tree or commit `from`, or from nothing, to `to`.
pub(crate) fn differences(
    root: &Path,
    from: Option<&str>,
    to: &str,
) -> Result<Vec<Difference>, GitError> {
    let nothing = || git::output(root, &["hash-object", "-t", "tree", "/dev/null"]);
    let from = from.map_or_else(nothing, |id| Ok(id.into()))?;
    let from = String::from_utf8_lossy(&from);
    let listed = git::output(
        root,
        &["diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", from.trim(), to],
    )?;
    let listed = String::from_utf8(listed).map_err(|_| GitError::Misnamed)?;
    let fields = Vec::from_iter(listed.split('\0'));
    let difference = |[about, path]: &[&str; 2]| {
        let [_, mode, _, id, _] = <[&str; 5]>::try_from(Vec::from_iter(about.split(' '))).ok()?;
        let kind = match mode {
            "000000" => Kind::Nothing,
            "120000" => Kind::Link,
            "160000" => Kind::Submodule,
            "100755" => Kind::File(Mode(0o755)),
            _ => Kind::File(Mode::USUAL),
        };
        Some(Difference { path: (*path).to_owned(), kind, id: id.to_owned() })
    };
    Ok(fields.as_chunks().0.iter().filter_map(difference).collect())
}

#[derive(Default)]
pub(crate) struct CommitReader {
    /// The files that have been read, by git's id, and their size in all.
    contents: HashMap<String, Content>,
    bytes: usize,
}

impl CommitReader {
    /// `withheld` are real paths, which are left out of every commit.
    pub(crate) fn read(
        &mut self,
        root: &Path,
        commit: &str,
        after: Option<&str>,
        withheld: &BTreeSet<PathBuf>,
    ) -> Result<Commit, Problem> {
        let failed = |error: GitError| Problem::new(format!("`{commit}` cannot be read: {error}"));
        let tree = git::id_of(root, commit, "tree").map_err(failed)?;
        let mut differences = differences(root, after, &tree).map_err(failed)?;
        let withheld = folders::with_own_files(withheld);
        differences.retain(|own| !folders::is_withheld(&root.join(&own.path), root, &withheld));
        if differences.iter().filter(|own| own.kind != Kind::Nothing).count()
            > limits::FILES_A_FOLDER
        {
            return Err(Problem::new(format!(
                "`{commit}` holds over {} files",
                limits::FILES_A_FOLDER
            )));
        }
        let mut blobs = Blobs::of(root).map_err(|error| failed(error.into()))?;
        let mut checkout = Checkout { after: after.map(str::to_owned), ..Checkout::default() };
        for difference in differences {
            match self.entry(&difference, &mut blobs).map_err(failed)? {
                Some(entry) => checkout.files.insert(&difference.path, entry),
                None => checkout.removed.push(difference.path),
            }
            let checked = Selection::Workspace.check_size(self.bytes);
            checked.map_err(|excess| Problem::new(format!("the suite's commits are {excess}")))?;
        }
        Ok(Commit { tree, checkout })
    }

    /// `None` if a run is to get nothing at the path.
    fn entry(
        &mut self,
        difference: &Difference,
        blobs: &mut Blobs,
    ) -> Result<Option<Entry>, GitError> {
        let Difference { path, kind, id } = difference;
        let passed_over = |why: &str| files::warn(Problem::new(format!("`{path}` is {why}")));
        Ok(match *kind {
            Kind::Nothing => None,
            Kind::Submodule => {
                passed_over(
                    "a submodule, so runs get an empty folder in its place; put what they need of it in the workspace's `image` or `files`",
                );
                Some(Entry::EmptyFolder)
            }
            Kind::Link => {
                let target =
                    String::from_utf8_lossy(&blobs.read(id, limits::FILE_BYTES)?).into_owned();
                let link = stays_inside(path, &target).then_some(Entry::Link(target));
                if link.is_none() {
                    passed_over("a link out of its repository, so runs do not get it");
                }
                link
            }
            Kind::File(mode) => {
                if !self.contents.contains_key(id) {
                    let content =
                        Content::new(blobs.read(id, limits::WORKSPACE_BYTES - self.bytes)?);
                    self.bytes += content.size();
                    self.contents.insert(id.clone(), content);
                }
                let content = self.contents[id].clone();
                (!folders::holds_the_checks(&content)).then_some(Entry::File { content, mode })
            }
        })
    }
}
