//! The `workspace` key of a suite or of a prompt.

use std::cell::RefCell;
use std::collections::HashSet;

use super::format::{self, TextOr};
use super::names::check_name;
use super::{Files, Selection};
use crate::folder::{Entry, check_relative};
use crate::input::{At, Problem};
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
}

impl<'a> Reader<'a> {
    pub(super) fn new(files: &'a dyn Files) -> Self {
        Self { files, taken: RefCell::default() }
    }

    pub(super) fn resolve(
        &self,
        raw: Option<&TextOr<format::Workspace>>,
        at: &At<'_>,
    ) -> Result<Workspace, Problem> {
        let raw = match raw {
            None => return Ok(Workspace::default()),
            Some(TextOr::Text(folder)) => {
                &format::Workspace { folder: Some(folder.clone()), ..Default::default() }
            }
            Some(TextOr::Other(raw)) => raw,
        };
        if let Some(image) = &raw.image {
            // Each part is checked alone, since an image with a registry and a digest is longer than a name may be.
            let mut parts = image.split(['/', '@']);
            parts
                .try_for_each(|part| check_name("container image", part, "-_.:"))
                .map_err(|message| at.key("image").problem(message))?;
        }
        let mut workspace = Workspace {
            setup: raw.setup.0.clone(),
            image: raw.image.clone(),
            network: raw.network,
            ..Workspace::default()
        };
        if let Some(folder) = &raw.folder {
            let files = self.files.folder(folder, &Selection::Workspace);
            workspace.files = files.map_err(|problem| at.key("folder").adopt(problem))?;
            self.count(workspace.files.entries().map(|(_, entry)| entry), &at.key("folder"))?;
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
