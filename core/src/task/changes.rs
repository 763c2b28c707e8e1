//! What an agent changed in its workspace, leaving out what git ignores there.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::input::Globs;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Changes {
    /// Keyed by path.
    pub files: BTreeMap<String, Edit>,
    /// Whether more files changed than are listed.
    pub is_cut: bool,
    /// A patch that `git apply` takes.
    pub diff: String,
    /// The changed files that the diff lacks, since they are not text or did not fit.
    pub not_in_the_diff: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Edit {
    Added,
    Modified,
    Deleted,
}

impl Changes {
    pub fn touch(&self, paths: &Globs) -> bool {
        let matches = paths.matcher();
        self.files.keys().any(|path| matches(path))
    }

    /// Whether the agent rewrote a test that the command `line` names.
    pub fn rewrite_a_test_in(&self, line: &str) -> bool {
        let mut rewritten = self.files.iter().filter(|(_, edit)| **edit == Edit::Modified);
        rewritten.any(|(path, _)| super::test_files::is_a_test_in(line, path))
    }
}
