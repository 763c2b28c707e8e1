//! The folder that an agent works in: how a run finds it, and what checks then see of it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::changes::Changes;
use super::checkout::{self, Checkouts};
use super::harbor::{Artifact, Environment};
use super::verifier::Verification;
use crate::folder::Folder;

/// The time limit for each command that a check runs.
pub const COMMAND_TIME: Duration = Duration::from_secs(300);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Workspace {
    /// The id of the suite's [`Checkout`](super::checkout::Checkout) that lies below `files`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checkout: Option<String>,
    /// Whether it is a commit, and so is made a repository whose history is that one commit.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_a_commit: bool,
    pub files: Folder,
    /// Lines for the shell, run in turn before the harness starts.
    pub setup: Vec<String>,
    /// A container image to use in place of pickrate's base image.
    pub image: Option<String>,
    pub network: Option<bool>,
    /// Present for a Harbor task.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub environment: Option<Environment>,
}

impl Workspace {
    /// This workspace, with a prompt's `own` laid on top and the checkouts of both unpacked. A prompt's own commit takes the
    /// place of this one's, and a Harbor task gets nothing of this one.
    pub fn with(&self, own: &Self, checkouts: &Checkouts) -> Self {
        if own.environment.is_some() {
            return own.clone();
        }
        let unpack = |id: &String| checkout::unpack(checkouts, id);
        let below = self.checkout.as_ref().filter(|_| !own.is_a_commit);
        let mut files = below.map(unpack).unwrap_or_default();
        let above = own.checkout.as_ref().map(unpack).unwrap_or_default();
        [&self.files, &above, &own.files].into_iter().for_each(|layer| files.add(".", layer));
        Self {
            checkout: None,
            is_a_commit: self.is_a_commit || own.is_a_commit,
            files,
            setup: [&self.setup[..], &own.setup].concat(),
            image: own.image.as_ref().or(self.image.as_ref()).cloned(),
            network: own.network.or(self.network),
            environment: None,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.checkout.is_none() && self.files.is_empty() && self.setup.is_empty()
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
    /// Whether the workspace is compared with how the agent found it.
    pub changes: bool,
    /// The paths that checks name, which are compared even if git ignores them.
    pub watched: BTreeSet<String>,
    /// Whether the run is of a task, whose agent's processes are all ended first, and whose verifier is then asked for.
    pub is_of_a_task: bool,
    /// What is sent to the worker, for a verifier in another container.
    pub artifacts: Vec<Artifact>,
}

impl Inspection {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// What an [`Inspection`] found.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Findings {
    /// Each file's text, keyed by its path. It is `None` if there is no such file.
    pub files: BTreeMap<String, Option<String>>,
    pub commands: BTreeMap<String, Ran>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changes: Option<Changes>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verification: Option<Verification>,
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
