//! A server's calls in one run: checked against their schemas, and answered from its replies.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use pickrate_core::input::matcher::Fields;
use pickrate_core::server::catalog::Tool;
use pickrate_core::server::replies::{Played, Replies, failure};
use pickrate_core::server::schema;
use pickrate_core::transcript::{Fault, FaultKind};
use serde_json::Value;

use crate::mcp::{Outcome, Responder};
use crate::player::GuardedPlayer;

pub struct Replying {
    player: Arc<tokio::sync::Mutex<GuardedPlayer>>,
    changes: Arc<Mutex<Fields>>,
    with_rules: HashSet<String>,
    /// Maps a renamed tool's served name to its original name, which the replies use.
    renamed_from: BTreeMap<String, String>,
    /// Answers calls to tools that have no reply rules. A tool with any rule is never passed to it.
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
        let player = Arc::new(GuardedPlayer::new(replies, seed).into());
        Self { player, changes: Arc::default(), with_rules, renamed_from, behind }
    }

    /// The keys of the state that the run has changed.
    pub fn changes(&self) -> Fields {
        self.changes.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Plays the call in a task of its own, so that the state stays whole even if the harness gives up on the call.
    async fn play(&self, tool: &str, arguments: &Value) -> Result<Played, String> {
        let mut player = self.player.clone().lock_owned().await;
        let tool = tool.to_owned();
        let arguments = arguments.clone();
        let changes = self.changes.clone();
        let playing = tokio::spawn(async move {
            let (played, changed) = player.call(&tool, &arguments).await?;
            *changes.lock().unwrap_or_else(PoisonError::into_inner) = changed;
            Ok(played)
        });
        playing.await.map_err(|error| error.to_string())?
    }
}

#[async_trait]
impl Responder for Replying {
    async fn call(&self, tool: &Tool, arguments: &Value) -> Result<Option<Outcome>, Fault> {
        let known = self.renamed_from.get(tool.name()).map_or(tool.name(), String::as_str);
        if let Some(behind) = self.behind.as_ref().filter(|_| !self.with_rules.contains(known)) {
            return behind.call(tool, arguments).await;
        }
        // MCP makes invalid arguments a failed result and not a protocol error, so that the model can mend its call.
        if let Some(violation) = schema::violation(tool.input_schema(), arguments) {
            return Ok(Some(Ok(failure(format!("Input validation error: {violation}")))));
        }
        if !self.with_rules.contains(known) {
            return Ok(None);
        }
        let played = self.play(known, arguments).await.map_err(|cause| {
            FaultKind::Setup.because(format!("in the replies of `{known}`, {cause}"))
        })?;
        if !played.delay.is_zero() {
            tokio::time::sleep(played.delay).await;
        }
        Ok(played.outcome)
    }
}
