//! What makes a prompt a task: the hidden tests that say whether it is solved, and a solution that proves them.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::harbor::{Apart, Rewarding, Variables};
use super::test_files;
use super::workspace::Ran;
use crate::folder::Folder;
use crate::input::Globs;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Task {
    /// With none, the task is solved when its prompt's `expect` items pass.
    pub verifier: Option<Verifier>,
    pub solution: Option<Solution>,
    /// Its own caps, in place of the suite's.
    pub max_turns: Option<u32>,
    pub timeout: Option<Duration>,
    /// Whether its try-out showed that the verifier starts a program which the solution makes. A run that leaves that
    /// program missing has then failed.
    pub makes_its_program: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verifier {
    /// The hidden tests, which are laid over the workspace once the agent has ended.
    pub files: Folder,
    /// Paths that are removed before that.
    pub remove: Vec<String>,
    /// A line for the shell, which exits with 0 if the task is solved.
    pub run: String,
    pub timeout: Duration,
    /// Files that are tests, beside those with the usual names.
    pub tests: Globs,
    /// The tests that are the task's own work, and so stay as the agent left them.
    pub keep: Globs,
    /// Present for a Harbor task, whose files go beside the workspace and whose exit status says nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rewarding: Option<Box<Rewarding>>,
}

impl Verifier {
    pub fn apart(&self) -> Option<&Apart> {
        self.rewarding.as_ref()?.apart.as_ref()
    }

    /// A function that says whether the agent's change to a file is undone before the verifier runs.
    pub fn puts_back(&self) -> impl Fn(&str) -> bool {
        let is_named = self.tests.matcher();
        let is_kept = self.keep.matcher();
        move |path| {
            (is_named(path)
                || test_files::is_a_test(path)
                || test_files::is_a_test_in(&self.run, path))
                && !is_kept(path)
                && self.rewarding.is_none()
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub enum Solution {
    /// A folder whose one file is [`Self::PATCH`].
    Patch(Folder),
    /// A line for the shell.
    Run(String),
    /// A Harbor task's folder, with `solve.sh` in it.
    Script(Folder, Variables),
}

impl Solution {
    pub const PATCH: &str = ".solution.patch";

    pub fn files(&self) -> Option<&Folder> {
        if let Self::Patch(folder) | Self::Script(folder, _) = self { Some(folder) } else { None }
    }
}

/// What a verifier found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verification {
    pub ran: Ran,
    /// 1 is solved. `None` if the verifier could not run.
    pub reward: Option<f64>,
    /// The tests whose changes by the agent were undone first.
    pub put_back: Vec<String>,
}

impl Verification {
    pub fn is_a_pass(&self) -> bool {
        self.reward >= Some(1.0)
    }
}
