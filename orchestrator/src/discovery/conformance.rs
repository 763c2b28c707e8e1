//! Puts one harness through the conformance test.

use futures_util::{StreamExt, stream};
use pickrate_core::harness::{Agent, Discovery};
use pickrate_core::suite::Suite;
use pickrate_worker::conformance::{self, Check};
use serde::Serialize;

use super::{AT_ONCE, Launcher};
use crate::error::Result;

#[derive(Debug, Serialize)]
pub(crate) struct Checked {
    pub check: &'static str,
    pub discovery: Discovery,
    pub asks: &'static str,
    pub passed: bool,
    pub cause: Option<String>,
    #[serde(skip)]
    pub run: Option<conformance::Played>,
}

impl Launcher {
    pub(crate) async fn conform(&self, agent: &Agent, modes: &[Discovery]) -> Result<Vec<Checked>> {
        let harness = &agent.harness;
        let ready = self
            .prepare(Suite { agents: vec![agent.clone()], ..conformance::suite(modes) })
            .await?;
        (self.observer)(&format!("Checking {harness}"), None);
        let checks = (0..modes.len()).flat_map(|variant| {
            Check::all(&harness.manifest, variant == 0)
                .into_iter()
                .map(move |check| (check, variant))
        });
        let one = async |(check, variant): (Check, usize)| {
            let conformance::Conformed { failure: cause, run } =
                ready.probe(0).conform(check, variant).await?;
            let (check, asks) = check.describe();
            Ok(Checked {
                check,
                discovery: modes[variant],
                asks,
                passed: cause.is_none(),
                cause,
                run,
            })
        };
        // Every check runs to its end, so that its container is removed.
        stream::iter(checks)
            .map(one)
            .buffered(AT_ONCE)
            .collect::<Vec<_>>()
            .await
            .into_iter()
            .collect()
    }
}
