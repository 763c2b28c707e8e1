//! Puts one harness through the conformance test.

use futures_util::{StreamExt, stream};
use pickrate_core::harness::{Agent, Discovery, Harness, Setup};
use pickrate_core::suite::Suite;
use pickrate_core::wire::model::Model;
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
}

impl Launcher {
    pub(crate) async fn conform(
        &self,
        harness: &Harness,
        modes: &[Discovery],
    ) -> Result<Vec<Checked>> {
        let name = harness.manifest.name.clone();
        let model = Model::Sim { alias: None };
        let agent = Agent::new(name, harness.clone(), model, Setup::default())?;
        let ready =
            self.prepare(Suite { agents: vec![agent], ..conformance::suite(modes) }).await?;
        (self.observer)(&format!("Checking {harness}"), None);
        let checks = (0..modes.len()).flat_map(|variant| {
            Check::all(&harness.manifest, variant == 0)
                .into_iter()
                .map(move |check| (check, variant))
        });
        let one = async |(check, variant): (Check, usize)| {
            let cause = ready.probe(0).conform(check, variant).await?.err();
            let (check, asks) = check.describe();
            Ok(Checked { check, discovery: modes[variant], asks, passed: cause.is_none(), cause })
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
