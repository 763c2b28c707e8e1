//! One small run with the real model, to learn for a cent whether a job would work.

use std::sync::Arc;

use pickrate_core::harness::{Agent, Discovery, Stop};
use pickrate_core::server::catalog::{Catalog, Listing, Server};
use pickrate_core::subject::Subject;
use pickrate_core::suite::Suite;
use pickrate_core::task::check::{Check, Metric, Want};
use pickrate_core::task::prompt::{Class, Prompt};
use pickrate_core::transcript::Transcript;

use crate::provider::{Halt, Ledger, Upstream};
use crate::{Attempt, Preflight, conformance};

/// The most tools that the trial's server has.
const TOOLS: usize = 3;
/// Enough for a search, a description and the call. The run ends at the call.
const TURNS: u32 = 3;

/// A suite of one direct prompt for `agent`, with a few of the server's tools as stubs, and no rivals.
/// A suite that tests no server gets a made-up one.
pub fn trial_suite(suite: &Suite, agent: &Agent) -> Suite {
    let served = suite.variants.iter().find(|variant| variant.subject == Subject::Server);
    let Server { name, catalog } = served
        .map_or_else(|| conformance::suite(&[]).decoys.remove(0), |variant| variant.server.clone());
    let tools = catalog.tools.iter().take(TOOLS).map(|tool| serde_json::json!(tool)).collect();
    let listing =
        Listing { instructions: catalog.instructions.clone(), tools, other: Default::default() };
    let server = Server {
        name: name.clone(),
        catalog: Catalog::new(listing).unwrap_or_else(|_| catalog.clone()),
    };
    let text = format!(
        "This is a connection test. Call the tool `{}` of the MCP server `{name}` once, with made-up arguments. \
         If that tool is not loaded, find it with your tool search first. Use no other tool, and ask nothing.",
        catalog.names().next().unwrap_or_default()
    );
    Suite {
        agents: vec![Agent { stop: Some(Stop::FirstCall), ..agent.clone() }],
        prompts: vec![Prompt::plain("trial", Class::Direct, text)],
        metrics: vec![Metric::new("picked", Check::picked_first(), Want::Use)],
        max_turns: TURNS,
        timeout: suite.timeout,
        prices: suite.prices.clone(),
        ..Suite::around(server, Vec::new())
    }
}

impl Preflight<'_> {
    /// Makes the one run of a [`trial_suite`], which `upstream` answers in the mode `discovery`.
    pub async fn trial(
        &self,
        upstream: Upstream,
        discovery: Discovery,
        ledger: Arc<dyn Ledger>,
    ) -> Result<Transcript, Halt> {
        let prompt = &*self.suite.prompts[0].text;
        let discovery = Some(discovery);
        let attempt =
            Attempt { prompt, discovery, upstream, ledger, ..self.attempt(self.suite, 0) };
        crate::preflight::run_when_connected(&attempt).await
    }
}
