//! A suite's live server, reached from the worker so that its credentials never enter a sandbox.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use indexmap::IndexMap;
use pickrate_core::input::Problem;
use pickrate_core::server::catalog::{Catalog, Tool};
use pickrate_core::server::endpoint::Endpoint;
use pickrate_core::server::live::{Access, Address, Live, VARIABLES};
use pickrate_core::server::replies::failure;
use pickrate_core::suite::Variant;
use pickrate_core::text;
use pickrate_core::transcript::{Fault, FaultKind};
use pickrate_relay::shell;
use pickrate_stubs::live::{Client, Purpose};
use pickrate_stubs::mcp::{Outcome, Responder};
use serde_json::Value;
use tokio::sync::{Mutex, OnceCell};

use crate::provider::Secrets;

/// The only variables that the live server and its `reset` get, besides the suite's own. No provider's key is among them.
const INHERITED: [&str; 5] = ["PATH", "HOME", "LANG", "TMPDIR", "USER"];

/// A failure of the live server. No message holds a credential.
#[derive(Debug, thiserror::Error)]
pub enum LiveError {
    #[error("{0}")]
    Failed(String),
    #[error("the live server has no tool `{0}`; {RECORD}")]
    ToolGone(String),
    #[error("the live server no longer marks as read-only `{0}`; {RECORD}")]
    NowWrites(String),
    #[error("the live server's `reset` {0}")]
    Reset(String),
}

const RECORD: &str = "bring the catalog up to date with `pickrate record`";

/// How this machine reaches a live server.
pub struct Connector {
    endpoint: Endpoint,
    environment: IndexMap<String, String>,
    /// The suite's folder, if this machine has it.
    folder: Option<String>,
    secrets: Secrets,
    timeout: Duration,
}

impl Connector {
    pub fn new(address: &Address, timeout: Duration, folder: &str) -> Result<Self, Problem> {
        let variables = std::env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        let environment: IndexMap<_, _> = variables
            .filter(|(name, _)| name.starts_with(VARIABLES) || INHERITED.contains(&name.as_str()))
            .collect();
        let folder = Path::new(folder).is_dir().then(|| folder.to_owned());
        let endpoint = address.endpoint(folder.as_deref(), &environment)?;
        let own = environment
            .iter()
            .filter(|(name, _)| name.starts_with(VARIABLES))
            .map(|(_, value)| value.clone());
        let secrets = Secrets::with(own.chain(endpoint.secrets()).collect());
        Ok(Self { endpoint, environment, folder, secrets, timeout })
    }

    pub async fn catalog(&self) -> Result<Catalog, LiveError> {
        let client = self.connect(Purpose::Listing).await?;
        let listed = client.list().await;
        client.close().await;
        let listing = listed.map_err(|cause| self.explain(cause))?;
        Catalog::parse(&self.secrets.scrub_text(&listing.to_file()))
            .map_err(|error| self.explain(error))
    }

    /// Checks that the allowed tools still exist, and that those taken as read-only still are: the catalog may be stale.
    /// Returns the server's own catalog.
    pub async fn check(&self, live: &Live) -> Result<Catalog, LiveError> {
        let catalog = self.catalog().await?;
        for name in live.reads.iter().chain(&live.writes) {
            let tool = catalog.tool(name).ok_or_else(|| LiveError::ToolGone(name.clone()))?;
            if !tool.is_read_only() && live.access(name) == Some(Access::Read) {
                return Err(LiveError::NowWrites(name.clone()));
            }
        }
        Ok(catalog)
    }

    pub async fn reset(&self, live: &Live) -> Result<(), LiveError> {
        let Some((program, args)) = live.reset.as_ref().and_then(|words| words.split_first())
        else {
            return Ok(());
        };
        let mut command = tokio::process::Command::new(program);
        command.args(args).env_clear().envs(&self.environment).stdin(Stdio::null());
        self.folder.iter().for_each(|folder| _ = command.current_dir(folder));
        let ran = shell::run(command, self.timeout).await;
        match shell::flaw(&ran) {
            None => Ok(()),
            Some(flaw) => Err(LiveError::Reset(self.secrets.scrub_text(&flaw))),
        }
    }

    async fn connect(&self, purpose: Purpose) -> Result<Client, LiveError> {
        Client::connect(&self.endpoint, purpose, self.timeout)
            .await
            .map_err(|cause| self.explain(cause))
    }

    fn explain(&self, cause: impl std::fmt::Display) -> LiveError {
        let message = format!("the live server {} failed: {cause}", self.endpoint.title());
        LiveError::Failed(self.secrets.scrub_text(&message))
    }

    fn scrub(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.secrets.scrub_text(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.scrub(item)),
            Value::Object(fields) => {
                fields.values_mut().for_each(|value| self.scrub(value));
                *fields = std::mem::take(fields)
                    .into_iter()
                    .map(|(key, value)| (self.secrets.scrub_text(&key), value))
                    .collect();
            }
            _ => {}
        }
    }
}

/// Records that an attempt is about to change the live server, before the call is sent.
#[async_trait]
pub trait Journal: Send + Sync {
    async fn writing(&self) -> Result<(), String>;
}

/// One attempt's link to the live server. It connects at the first call, so a stdio server starts afresh for each run.
pub struct Session {
    connector: Arc<Connector>,
    live: Live,
    renamed_from: BTreeMap<String, String>,
    journal: Arc<dyn Journal>,
    noted: OnceCell<()>,
    client: Mutex<Option<Client>>,
}

impl Session {
    pub fn new(
        connector: Arc<Connector>,
        live: &Live,
        variant: &Variant,
        journal: Arc<dyn Journal>,
    ) -> Self {
        let live = live.clone();
        let renamed_from = variant.renamed_from.clone();
        Self {
            connector,
            live,
            renamed_from,
            journal,
            noted: OnceCell::new(),
            client: Mutex::new(None),
        }
    }

    pub async fn close(&self) {
        if let Some(client) = self.client.lock().await.take() {
            client.close().await;
        }
    }

    async fn forward(
        &self,
        name: &str,
        access: Access,
        arguments: &Value,
    ) -> Result<Outcome, String> {
        let mut slot = self.client.lock().await;
        let client = match &mut *slot {
            Some(client) => client,
            None => slot.insert(
                self.connector
                    .connect(Purpose::Calling)
                    .await
                    .map_err(|error| error.to_string())?,
            ),
        };
        if access == Access::Write {
            self.noted.get_or_try_init(|| self.journal.writing()).await?;
        }
        let mut outcome = client
            .call(name, arguments)
            .await
            .map_err(|cause| self.connector.explain(cause).to_string())?;
        let (Ok(answer) | Err(answer)) = &mut outcome;
        self.connector.scrub(answer);
        Ok(outcome)
    }
}

#[async_trait]
impl Responder for Session {
    async fn call(&self, tool: &Tool, arguments: &Value) -> Result<Option<Outcome>, Fault> {
        let name = self.renamed_from.get(tool.name()).map_or(tool.name(), String::as_str);
        match self.live.access(name) {
            Some(access) => self
                .forward(name, access, arguments)
                .await
                .map(Some)
                .map_err(|cause| FaultKind::Server.because(cause)),
            None => Ok(Some(Ok(failure(format!(
                "Permission denied: {} is not allowed here, and was not run.",
                text::brief(tool.name(), 200)
            ))))),
        }
    }
}
