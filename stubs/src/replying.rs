//! A server's calls in one run: checked against their schemas, and answered from its replies.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use pickrate_core::catalog::Tool;
use pickrate_core::matcher::Fields;
use pickrate_core::replies::{Player, Replies, failure};
use pickrate_core::schema;
use pickrate_core::transcript::{Fault, FaultKind};
use serde_json::Value;

use crate::mcp::{Outcome, Responder};

pub struct Replying {
    player: Mutex<Player>,
    with_rules: HashSet<String>,
    /// The names that replies know, for tools that are served under others.
    renamed_from: BTreeMap<String, String>,
    /// Takes the calls of tools that have no rules. One that has any never reaches it.
    behind: Option<Arc<dyn Responder>>,
}

impl Replying {
    pub fn new(
        replies: Replies,
        seed: u64,
        renamed_from: BTreeMap<String, String>,
        behind: Option<Arc<dyn Responder>>,
    ) -> Self {
        let with_rules = replies.tools.keys().cloned().collect();
        Self { player: Mutex::new(Player::new(replies, seed)), with_rules, renamed_from, behind }
    }

    /// The keys of the state that the run has changed.
    pub fn changes(&self) -> Fields {
        self.player().changes()
    }

    fn player(&self) -> MutexGuard<'_, Player> {
        self.player.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[async_trait]
impl Responder for Replying {
    async fn call(&self, tool: &Tool, arguments: &Value) -> Result<Option<Outcome>, Fault> {
        let known = self.renamed_from.get(tool.name()).map_or(tool.name(), String::as_str);
        if let Some(behind) = self.behind.as_ref().filter(|_| !self.with_rules.contains(known)) {
            return behind.call(tool, arguments).await;
        }
        // MCP has this be a result and not a protocol error, so that the model can mend its call.
        if let Some(violation) = schema::violation(tool.input_schema(), arguments) {
            return Ok(Some(Ok(failure(format!("Input validation error: {violation}")))));
        }
        let played = self.player().call(known, arguments);
        let played = played.map_err(|cause| {
            FaultKind::Setup.because(format!("in the replies of `{known}`, {cause}"))
        })?;
        if !played.delay.is_zero() {
            tokio::time::sleep(played.delay).await;
        }
        Ok(played.outcome)
    }
}
