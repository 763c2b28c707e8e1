//! Images made from this machine's packages, in place of those that a registry would give.

use std::process::Command;

use super::cluster::{REPOSITORY, succeed};
use super::engine::docker;
use super::project::EXECUTABLE;

/// It is removed when this is dropped.
pub(crate) struct StandIn {
    pub name: String,
}

impl StandIn {
    /// `what` is `pickrate` or `postgres`.
    pub(crate) fn of(what: &str) -> Self {
        let name = format!("localhost/stand-in/{what}:{:08x}", rand::random::<u32>());
        let mut script = Command::new(format!("{REPOSITORY}/scripts/stand-in-image"));
        succeed(script.args([what, &name]).args((what == "pickrate").then_some(EXECUTABLE)));
        Self { name }
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        docker(&["rmi", &self.name]);
    }
}
