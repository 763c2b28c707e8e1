//! What a sandbox may do and take.

use pickrate_core::task::workspace::Workspace;

use super::image::USER;

/// Harnesses peak at a few hundred megabytes, which leaves room for what their shells run.
const MEMORY_BYTES: i64 = 2 << 30;
/// What root needs to install packages, and to start programs as another user.
const OF_ROOT: [&str; 7] =
    ["CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "SETGID", "SETUID"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Rights {
    pub network: bool,
    /// The relay starts as root for a Harbor task. An agent that is not to be root loses its capabilities.
    pub is_root: bool,
    pub memory_bytes: i64,
}

impl Rights {
    pub(crate) fn of(workspace: &Workspace) -> Self {
        let megabytes = workspace.environment.as_ref().and_then(|own| own.memory_mb);
        let wanted =
            i64::try_from(megabytes.unwrap_or(0).saturating_mul(1 << 20)).unwrap_or(i64::MAX);
        Self {
            network: workspace.has_network(),
            is_root: workspace.environment.is_some(),
            memory_bytes: wanted.max(MEMORY_BYTES),
        }
    }

    pub(super) fn user(self) -> u32 {
        if self.is_root { 0 } else { USER }
    }

    pub(super) fn capabilities(self) -> Option<Vec<String>> {
        self.is_root.then(|| OF_ROOT.map(str::to_owned).into())
    }
}
