//! The `workspace` key of a suite or of a prompt.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, HashSet};

use super::format::{self, TextOr};
use super::names::check_name;
use super::{Commit, Files, Selection};
use crate::folder::{Entry, Folder, check_relative};
use crate::input::{At, Problem};
use crate::task::checkout::{Checkout, Checkouts};
use crate::task::workspace::Workspace;

/// Reads all of one suite's workspaces, which share a limit.
pub(super) struct Reader<'a> {
    files: &'a dyn Files,
    taken: RefCell<Taken>,
}

/// The distinct files so far.
#[derive(Default)]
struct Taken {
    digests: HashSet<String>,
    bytes: usize,
    checkouts: Checkouts,
    builds: BTreeMap<String, Folder>,
    /// The checkout that was last read from each repository, and that of each folder, keyed by the path as it is written.
    last_commits: HashMap<String, String>,
    folders: HashMap<String, String>,
}

impl<'a> Reader<'a> {
    pub(super) fn new(files: &'a dyn Files) -> Self {
        Self { files, taken: RefCell::default() }
    }

    pub(super) fn builds(&self) -> BTreeMap<String, Folder> {
        self.taken.borrow().builds.clone()
    }

    /// Keeps a folder that has a Dockerfile, and returns a name for its image that no registry can have.
    pub(super) fn build(&self, context: Folder) -> String {
        let name = format!("Dockerfile {}", &context.digest()[..16]);
        self.taken.borrow_mut().builds.insert(name.clone(), context);
        name
    }

    pub(super) fn are_too_large(&self) -> bool {
        Selection::Workspace.check_size(self.taken.borrow().bytes).is_err()
    }

    pub(super) fn checkouts(self) -> Checkouts {
        self.taken.into_inner().checkouts
    }

    /// A task's folder becomes a checkout, since many tasks may name one.
    pub(super) fn resolve(
        &self,
        raw: Option<&TextOr<format::Workspace>>,
        is_a_tasks: bool,
        at: &At<'_>,
    ) -> Result<Workspace, Problem> {
        let raw = match raw {
            None => return Ok(Workspace::default()),
            Some(TextOr::Text(folder)) => {
                &format::Workspace { folder: Some(folder.clone()), ..Default::default() }
            }
            Some(TextOr::Other(raw)) => raw,
        };
        raw.image
            .iter()
            .try_for_each(|image| check_image(image))
            .map_err(|message| at.key("image").problem(message))?;
        let mut workspace = Workspace {
            setup: raw.setup.0.clone(),
            image: raw.image.clone(),
            network: raw.network,
            ..Workspace::default()
        };
        match (&raw.folder, &raw.git) {
            (Some(_), Some(_)) => {
                return Err(at.key("git").problem("a workspace has either a `folder` or `git`"));
            }
            (_, None) if raw.commit.is_some() => {
                return Err(at
                    .key("commit")
                    .problem("`commit` needs its repository, as in `git: .`"));
            }
            (None, None) => {}
            (Some(folder), None) if self.files.is_withheld(folder) => {
                let message = "this folder is a task's hidden tests, which the agent would then read; put them in another";
                return Err(at.key("folder").problem(message));
            }
            (Some(folder), None) if is_a_tasks => {
                workspace.checkout = Some(self.shared_folder(folder, &at.key("folder"))?)
            }
            (Some(folder), None) => workspace.files = self.folder(folder, &at.key("folder"))?,
            (None, Some(repository)) => {
                let commit = raw.commit.as_deref().unwrap_or("HEAD");
                workspace.checkout = Some(self.commit(repository, commit, &at.key("commit"))?);
                workspace.is_a_commit = true;
            }
        }
        for (path, content) in &raw.files {
            let at = at.key("files").key(path);
            check_relative(path).map_err(|message| at.problem(message))?;
            let entry = match content {
                TextOr::Text(text) => Entry::text(text),
                TextOr::Other(from) => {
                    self.files.file(&from.file).map_err(|problem| at.adopt(problem))?
                }
            };
            self.count([&entry], &at)?;
            workspace.files.insert(path, entry);
        }
        Ok(workspace)
    }

    pub(super) fn folder(&self, path: &str, at: &At<'_>) -> Result<Folder, Problem> {
        self.selected(path, &Selection::Workspace, at)
    }

    pub(super) fn selected(
        &self,
        path: &str,
        selection: &Selection,
        at: &At<'_>,
    ) -> Result<Folder, Problem> {
        let files = self.files.folder(path, selection).map_err(|problem| at.adopt(problem))?;
        self.count(files.entries().map(|(_, entry)| entry), at)?;
        Ok(files)
    }

    fn shared_folder(&self, path: &str, at: &At<'_>) -> Result<String, Problem> {
        if let Some(id) = self.taken.borrow().folders.get(path) {
            return Ok(id.clone());
        }
        let files = self.folder(path, at)?;
        let id = files.digest();
        let mut taken = self.taken.borrow_mut();
        taken.checkouts.insert(id.clone(), Checkout { files, ..Checkout::default() });
        taken.folders.insert(path.to_owned(), id.clone());
        Ok(id)
    }

    fn commit(&self, repository: &str, commit: &str, at: &At<'_>) -> Result<String, Problem> {
        let after = self.taken.borrow().last_commits.get(repository).cloned();
        let read = self.files.commit(repository, commit, after.as_deref());
        let Commit { tree, checkout } = read.map_err(|problem| at.adopt(problem))?;
        self.count(checkout.files.entries().map(|(_, entry)| entry), at)?;
        let mut taken = self.taken.borrow_mut();
        taken.checkouts.entry(tree.clone()).or_insert(checkout);
        taken.last_commits.insert(repository.to_owned(), tree.clone());
        Ok(tree)
    }

    fn count<'e>(
        &self,
        entries: impl IntoIterator<Item = &'e Entry>,
        at: &At<'_>,
    ) -> Result<(), Problem> {
        let mut taken = self.taken.borrow_mut();
        for content in entries.into_iter().filter_map(Entry::content) {
            if taken.digests.insert(content.digest().to_owned()) {
                taken.bytes += content.size();
            }
        }
        let checked = Selection::Workspace.check_size(taken.bytes);
        checked.map_err(|excess| at.problem(format!("the suite's workspaces are {excess}")))
    }
}

/// Each part is checked alone, since an image with a registry and a digest is longer than a name may be.
pub(super) fn check_image(image: &str) -> Result<(), String> {
    image.split(['/', '@']).try_for_each(|part| check_name("container image", part, "-_.:"))
}
