//! Checks, before any run is paid for, that a harness is the version it should be and can reach the stubs.

use std::sync::{Arc, Mutex};

use pickrate_core::discovery::see::Sight;
use pickrate_core::harness::{Agent, Dialect, Discovery, Lane, Launch};
use pickrate_core::server::catalog::Tool;
use pickrate_core::suite::{Suite, Variant};
use pickrate_core::text;
use pickrate_core::transcript::{Ending, FaultKind, Transcript};
use pickrate_core::wire::model::Usage;
use pickrate_core::wire::{Reply, Request};
use pickrate_stubs::Move;
use pickrate_stubs::scripted::Script;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use crate::provider::{Halt, Receipts, Upstream};
use crate::sandbox::{Image, Labels, Sandbox};
use crate::{Attempt, Timing, lock};

const TRIES: u32 = 3;
/// The most tools that the set-up check loads, to compare them with what the model is offered.
const LOADED: usize = 500;

/// What the set-up check saw.
pub struct SetupReport {
    pub discovery: Discovery,
    /// What the harness kept from the model of the catalog and skills. Each is a phrase to follow the harness's name.
    pub unshown: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum PreflightError {
    #[error(transparent)]
    Halted(#[from] Halt),
    #[error(
        "the package for {harness} does not hold that version: asked for its version, it {how} and printed: {printed}"
    )]
    Version { harness: String, how: String, printed: String },
    #[error(
        "the set-up check of agent `{agent}` with variant `{variant}` failed, so nothing was run: {cause}"
    )]
    Failed { agent: String, variant: String, cause: String },
    #[error(
        "agent `{agent}` is to use {wanted} discovery, but with {model} its harness uses {seen}; \
         choose another model, or leave out `discovery`"
    )]
    Mode { agent: String, model: String, wanted: Discovery, seen: Discovery },
}

/// Starts one agent with a scripted model: for the set-up check, the probes and the conformance test.
#[derive(Clone, Copy)]
pub struct Preflight<'a> {
    pub suite: &'a Suite,
    pub agent: usize,
    pub sandbox: &'a Sandbox,
    pub image: &'a Image,
    pub labels: &'a Labels,
    pub timing: Timing,
    pub abort: &'a CancellationToken,
}

impl Preflight<'_> {
    pub async fn check_version(&self) -> Result<(), PreflightError> {
        let harness = &self.suite.agents[self.agent].harness;
        let Some(version) =
            harness.version.as_ref().filter(|_| !harness.manifest.version_args.is_empty())
        else {
            return Ok(());
        };
        let manifest = harness.manifest.clone();
        let launch = move |places: &_| Ok(Launch::version(&manifest, places));
        let (transcript, exit) =
            Attempt { workspace: Default::default(), ..self.attempt(self.suite, 0) }
                .supervise(launch)
                .await?;
        let Some(exit) = exit else { return Err(self.failed(0, transcript.ending.to_string())) };
        let is_it =
            |word: &str| word.trim_start_matches('v').trim_end_matches(['.', ',']) == version;
        if exit.output.split_whitespace().any(is_it) {
            return Ok(());
        }
        Err(PreflightError::Version {
            harness: harness.to_string(),
            how: exit.how,
            printed: text::brief(&exit.output, 300),
        })
    }

    /// Has the scripted model search and call the server.
    pub async fn check_setup(&self, variant: usize) -> Result<SetupReport, PreflightError> {
        // The job's own limits and replies may not let the script through.
        let suite = Suite {
            agents: self
                .suite
                .agents
                .iter()
                .map(|agent| Agent { stop: None, ..agent.clone() })
                .collect(),
            variants: self
                .suite
                .variants
                .iter()
                .map(|variant| Variant { replies: Default::default(), ..variant.clone() })
                .collect(),
            max_turns: 5,
            timeout: self.timing.startup,
            prompts: Vec::new(),
            ..self.suite.clone()
        };
        let attempt = self.attempt(&suite, variant);
        let requests = Arc::new(Mutex::new(Vec::new()));
        let attempt = Attempt { upstream: checking_model(&attempt, requests.clone()), ..attempt };
        let transcript = run_when_connected(&attempt).await?;
        let seen = verdict(&transcript, &attempt.variant.server.name)
            .map_err(|cause| self.failed(variant, cause))?;
        let agent = attempt.agent;
        match attempt.variant.setup.discovery.or(agent.setup.discovery) {
            Some(wanted) if wanted != seen => Err(PreflightError::Mode {
                agent: agent.name.clone(),
                model: agent.model.to_string(),
                wanted,
                seen,
            }),
            _ => {
                let requests = lock(&requests);
                let sight =
                    |(first, later)| Sight::read(&suite, agent, attempt.variant, first, later);
                let unshown =
                    requests.split_first().map(|requests| sight(requests).unshown(LOADED));
                Ok(SetupReport { discovery: seen, unshown: unshown.unwrap_or_default() })
            }
        }
    }

    pub(crate) fn attempt<'a>(&'a self, suite: &'a Suite, variant: usize) -> Attempt<'a> {
        let (agent, variant) = (&suite.agents[self.agent], &suite.variants[variant]);
        let dialect = agent.harness.manifest.dialect.clone();
        let script = Script::probe(&variant.server, &dialect.names);
        Attempt {
            suite,
            agent,
            variant,
            prompt: "Check the set-up.",
            seed: 0,
            discovery: None,
            upstream: Upstream::playing(script, dialect),
            workspace: suite.workspace.clone(),
            inspection: Default::default(),
            responder: None,
            ledger: Arc::new(Receipts::default()),
            sandbox: self.sandbox,
            spares: None,
            followed: false,
            image: self.image,
            labels: self.labels.clone(),
            timing: self.timing,
            abort: self.abort.clone(),
        }
    }

    fn failed(&self, variant: usize, cause: String) -> PreflightError {
        let (agent, variant) = (&self.suite.agents[self.agent], &self.suite.variants[variant]);
        PreflightError::Failed { agent: agent.name.clone(), variant: variant.name.clone(), cause }
    }
}

/// The set-up check's scripted model. Beside its first search it loads each tool, and it saves the
/// main loop's requests in `requests`.
fn checking_model(attempt: &Attempt<'_>, requests: Arc<Mutex<Vec<Request>>>) -> Upstream {
    let (dialect, server) =
        (attempt.agent.harness.manifest.dialect.clone(), attempt.variant.server.clone());
    // `builtin` shows every tool unchanged, and would build a new index for each search, so no tools are loaded.
    let loaded = if attempt.agent.harness.is_builtin() { 0 } else { LOADED };
    Upstream::scripted(move |request, lane| {
        let mut script = Script(Vec::new());
        if lane == Lane::Main {
            lock(&requests).push(request.clone());
            script = Script::probe(&server, &dialect.names);
            let tools = server.catalog.tools.iter().take(loaded);
            script.0[0]
                .extend(tools.filter_map(|tool| loading(&dialect, request, &server.name, tool)));
        }
        // Report no token usage, so that the harness does not compact the conversation.
        Reply { usage: Some(Usage::default()), ..script.reply(request, &dialect) }
    })
}

/// Runs the attempt, and tries again if the harness asked the model before its servers had connected, as a job would.
/// Grok Build waits only 2 s for them, too little on a busy machine. Such a try never reaches the model.
pub(crate) async fn run_when_connected(attempt: &Attempt<'_>) -> Result<Transcript, Halt> {
    for _ in 1..TRIES {
        let transcript = attempt.run().await?;
        let is_setup =
            matches!(&transcript.ending, Ending::Error(fault) if fault.kind == FaultKind::Setup);
        let asked_too_early =
            is_setup && transcript.discovery.is_some() && transcript.main_turns().next().is_none();
        if !asked_too_early {
            return Ok(transcript);
        }
    }
    attempt.run().await
}

fn verdict(transcript: &Transcript, server: &str) -> Result<Discovery, String> {
    if transcript.ending != Ending::Finished {
        return Err(format!("it ended as {}", transcript.ending));
    }
    if transcript.searches().any(|search| search.results.is_none()) {
        return Err("the harness never answered a search".to_owned());
    }
    if !transcript.calls().any(|call| call.tool.is_of(server) && call.result.is_some()) {
        let told = transcript.calls().find_map(|call| call.seen.as_deref()).unwrap_or("nothing");
        return Err(format!(
            "no call reached `{server}`; the model was told: {}",
            text::brief(told, 300)
        ));
    }
    transcript.discovery.ok_or_else(|| "the harness made no main-loop request".to_owned())
}

/// The move that makes a harness show `tool` to the model, unless `request` defines it up front.
pub(crate) fn loading(
    dialect: &Dialect,
    request: &Request,
    server: &str,
    tool: &Tool,
) -> Option<Move> {
    let name = dialect.names.wire_name(server, tool.name());
    match dialect.discovery(request) {
        Discovery::Eager => None,
        _ if dialect.describe_with.is_some() => Some(Move::Describe(name)),
        mode if mode == Discovery::Search || dialect.ranks_in_scripts() => {
            Some(Move::Search(tool.name().to_owned()))
        }
        Discovery::Search | Discovery::Code => Some(Move::Script(format!(
            "for (const t of ALL_TOOLS) if (t.name === {}) text(t.name + '\\n' + t.description);",
            json!(name.flat())
        ))),
    }
}
