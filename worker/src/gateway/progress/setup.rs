//! Whether the harness shows the model the servers as the run asks.

use pickrate_core::harness::Discovery;
use pickrate_core::transcript::{Fault, FaultKind};
use pickrate_core::wire::Request;

use super::{Heard, Progress};

/// What the harness has shown of the run's servers.
pub(super) struct Listings {
    servers: Vec<String>,
    unlisted: Vec<String>,
    /// How many tools the first turn offered the model.
    first_offered: Option<usize>,
}

impl Listings {
    pub(super) fn of(servers: Vec<String>) -> Self {
        Self { unlisted: servers.clone(), servers, first_offered: None }
    }

    pub(super) fn expect_again(&mut self) {
        self.unlisted.clone_from(&self.servers);
    }
}

impl Progress {
    /// Notes that the harness has listed `server`'s tools. Returns whether every server has now been listed.
    pub(in crate::gateway) fn listed(&mut self, server: &str) -> bool {
        self.listings.unlisted.retain(|name| name != server);
        self.listings.unlisted.is_empty()
    }

    pub(super) fn setup_fault(&self, mode: Discovery) -> Option<Fault> {
        if !self.listings.unlisted.is_empty() {
            let servers = self.listings.unlisted.join(", ");
            return Some(
                FaultKind::Setup
                    .because(format!("the harness never listed the tools of {servers}")),
            );
        }
        let expected = self.rules.discovery.filter(|expected| *expected != mode)?;
        let cause = match &self.heard {
            Heard::Refusal(failure) => {
                format!(", after the provider refused a request with {failure}")
            }
            _ => String::new(),
        };
        Some(FaultKind::Setup.because(format!(
            "turn {} was in {mode} discovery, not {expected}{cause}",
            self.turns + 1
        )))
    }

    /// The fault of a harness that is trusted to remember the tools, and offers fewer than it began with.
    pub(super) fn forgot_tools(&mut self, request: &Request) -> Option<Fault> {
        let first = *self.listings.first_offered.get_or_insert(request.tools.len());
        let now = request.tools.len();
        (self.rules.remembers_tools && self.heard == Heard::Nothing && now < first).then(|| {
            FaultKind::Setup.because(format!(
                "after the user's follow-up the harness offered {now} of its {first} tools"
            ))
        })
    }
}
