//! The folder that an agent works in: how a run finds it, and what checks then see of it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::folder::Folder;

/// The time limit for each command that a check runs.
pub const COMMAND_TIME: Duration = Duration::from_secs(300);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Workspace {
    pub files: Folder,
    /// Lines for the shell, run in turn before the harness starts.
    pub setup: Vec<String>,
    /// A container image to use in place of pickrate's base image.
    pub image: Option<String>,
    pub network: Option<bool>,
}

impl Workspace {
    /// This workspace, with a prompt's `own` laid on top.
    pub fn with(&self, own: &Self) -> Self {
        let mut files = self.files.clone();
        files.add(".", &own.files);
        Self {
            files,
            setup: [&self.setup[..], &own.setup].concat(),
            image: own.image.as_ref().or(self.image.as_ref()).cloned(),
            network: own.network.or(self.network),
        }
    }

    pub fn has_network(&self) -> bool {
        self.network == Some(true)
    }
}

/// What is to be looked at once the agent has ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Inspection {
    pub files: BTreeSet<String>,
    pub commands: BTreeSet<String>,
}

impl Inspection {
    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && self.commands.is_empty()
    }
}

/// What an [`Inspection`] found.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Findings {
    /// Each file's text, keyed by its path. It is `None` if there is no such file.
    pub files: BTreeMap<String, Option<String>>,
    pub commands: BTreeMap<String, Ran>,
}

impl Findings {
    /// Whether only the start of the file was read.
    pub fn is_cut(&self, path: &str) -> bool {
        let content = self.files.get(path).and_then(Option::as_ref);
        content.is_some_and(|content| content.len() >= crate::limits::CHECKED_FILE_BYTES)
    }

    /// Whether the command was killed, or never started.
    pub fn gave_no_answer(&self, line: &str) -> bool {
        self.commands.get(line).is_some_and(|ran| ran.status.is_none() || ran.did_not_start())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ran {
    /// The exit status, or `None` if the command was killed, such as for taking too long.
    pub status: Option<i32>,
    /// What the command printed, with the middle of a long output cut.
    pub output: String,
}

impl Ran {
    /// Whether the status is 126 or 127, which a shell gives for a program that it cannot start or find.
    pub fn did_not_start(&self) -> bool {
        matches!(self.status, Some(126 | 127))
    }
}
