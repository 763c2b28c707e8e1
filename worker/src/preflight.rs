//! Checks, before any run is paid for, that a harness is the version it should be and can reach the stubs.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, OnceLock};

use pickrate_core::discovery::see::{Lines, Sight};
use pickrate_core::harness::{
    Agent, Dialect, Discovery, Installation, Lane, Launch, OwnTools, ToolIndex,
};
use pickrate_core::job::FirstRequest;
use pickrate_core::server::catalog::{Listing, Tool};
use pickrate_core::subject::Subject;
use pickrate_core::suite::{Suite, Variant};
use pickrate_core::task::check::Check;
use pickrate_core::text;
use pickrate_core::transcript::{Call, Ending, FaultKind, Transcript};
use pickrate_core::wire::model::Usage;
use pickrate_core::wire::{Item, Reply, Request, ToolName};
use pickrate_stubs::Move;
use pickrate_stubs::scripted::Script;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use crate::attempt::{Ended, Work};
use crate::provider::{Halt, Receipts, Upstream};
use crate::sandbox::{Image, Labels, Sandbox};
use crate::{Attempt, Timing, User, lock};

const TRIES: u32 = 3;
pub(crate) const FOLLOW_UP: &str = "Go on, as you proposed.";
/// The most tools that the set-up check loads, to compare them with what the model is offered.
const LOADED: usize = 500;

/// What the set-up check saw.
pub struct SetupReport {
    pub discovery: Discovery,
    pub first_request: FirstRequest,
    /// What the harness kept from the model of the catalog and skills. Each is a phrase to follow the harness's name.
    pub unshown: Vec<String>,
    /// The harness's own tools. Of those behind its search, only the ones that the suite's checks name were looked for.
    pub own_tools: OwnTools,
    /// What a server inside the sandbox listed.
    pub listing: Option<Listing>,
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
    #[error("the task `{task}` could not be tried out, so nothing was run: {cause}")]
    TryOut { task: String, cause: String },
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
        let launch = move |places: &_, _: Option<&str>| Ok(Launch::version(&manifest, places));
        let Ended { transcript, exit, .. } =
            Attempt { workspace: Default::default(), ..self.attempt(self.suite, 0) }
                .supervise(Arc::default(), Box::new(launch), Work::OfACommand)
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

    /// Has the scripted model find and use the subject, and answer a follow-up if the suite has any.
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
        let failed = |cause: String| self.failed(variant, cause);
        let installation = suite
            .installation(attempt.agent, attempt.variant)
            .map_err(|problem| failed(problem.to_string()))?;
        let user = User::Scripted(Vec::from_iter(
            self.suite.has_conversations().then(|| FOLLOW_UP.to_owned()),
        ));
        let sought = self.suite.checks().flat_map(Check::builtins).map(str::to_owned).collect();
        let upstream =
            checking_model(attempt.agent, installation.clone(), sought, requests.clone());
        let listing = Arc::new(OnceLock::new());
        let attempt = Attempt { upstream, user, listing: Some(listing.clone()), ..attempt };
        let transcript = run_when_connected(&attempt).await?;
        let seen = verdict(&transcript, &installation).map_err(failed)?;
        if self.suite.has_conversations() {
            check_follow_up(&lock(&requests), attempt.prompt).map_err(failed)?;
        }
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
                let sight = |(first, later)| {
                    Sight::read(&installation, agent, attempt.variant, first, later)
                };
                let unshown = requests
                    .split_first()
                    .map(|requests| sight(requests).unshown(&attempt.variant.subject, LOADED));
                let mut unshown = unshown.unwrap_or_default();
                if let Some(first) = requests.first() {
                    unshown.extend(check_the_file(attempt.variant, first).map_err(failed)?);
                }
                let dialect = &agent.harness.manifest.dialect;
                let index = ToolIndex::new(&dialect.names, &installation.servers);
                Ok(SetupReport {
                    discovery: seen,
                    first_request: requests.first().map(FirstRequest::of).unwrap_or_default(),
                    unshown,
                    own_tools: OwnTools::offered_in(&requests, dialect, &index),
                    listing: listing.get().cloned(),
                })
            }
        }
    }

    pub(crate) fn attempt<'a>(&'a self, suite: &'a Suite, variant: usize) -> Attempt<'a> {
        let agent = &suite.agents[self.agent];
        let variant = &suite.variants[variant];
        let dialect = agent.harness.manifest.dialect.clone();
        Attempt {
            suite,
            agent,
            variant,
            prompt: "Check the set-up.",
            user: User::SILENT,
            seed: 0,
            discovery: None,
            upstream: Upstream::playing(Script(Vec::new()), dialect),
            workspace: suite.workspace_of(variant, None),
            inspection: Default::default(),
            verifier: None,
            verifier_image: None,
            caps: suite.caps(None),
            twins: None,
            is_settled: None,
            responder: None,
            listing: None,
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
        let agent = &self.suite.agents[self.agent];
        let variant = &self.suite.variants[variant];
        PreflightError::Failed { agent: agent.name.clone(), variant: variant.name.clone(), cause }
    }
}

/// The set-up check's scripted model. Beside its first search it loads each tool, and looks for the harness's own
/// tools in `sought`. It saves the main loop's requests in `requests`.
fn checking_model(
    agent: &Agent,
    installation: Installation,
    sought: BTreeSet<String>,
    requests: Arc<Mutex<Vec<Request>>>,
) -> Upstream {
    let dialect = agent.harness.manifest.dialect.clone();
    // `builtin` shows every tool unchanged, and would build a new index for each search, so no tools are loaded.
    let loaded = if agent.harness.is_builtin() { 0 } else { LOADED };
    Upstream::scripted(move |request, lane| {
        let mut script = Script(Vec::new());
        if lane == Lane::Main {
            lock(&requests).push(request.clone());
            script = Script::probe_all(&installation, &dialect.names, request);
            let tools = installation
                .own()
                .iter()
                .flat_map(|server| server.catalog.tools.iter().map(move |tool| (server, tool)));
            script.0[0].extend(
                tools
                    .take(loaded)
                    .filter_map(|(server, tool)| loading(&dialect, request, &server.name, tool)),
            );
            script.0[0]
                .extend(sought.iter().filter_map(|name| move_to_reveal(&dialect, request, name)));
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

fn verdict(transcript: &Transcript, installation: &Installation) -> Result<Discovery, String> {
    if transcript.ending != Ending::Finished {
        return Err(format!("it ended as {}", transcript.ending));
    }
    if transcript.searches().any(|search| search.results.is_none()) {
        return Err("the harness never answered a search".to_owned());
    }
    let server = &installation.uses.subject;
    let has_a_stub = installation.own_servers > 0 || installation.program.is_some();
    let arrived = |call: &Call| {
        call.tool.is_of(server) && if has_a_stub { call.result.is_some() } else { !call.failed }
    };
    if (has_a_stub || !installation.uses.skills.is_empty()) && !transcript.calls().any(arrived) {
        let told = transcript.calls().find_map(|call| call.seen.as_deref()).unwrap_or("nothing");
        return Err(format!(
            "no call reached `{server}`; the model was told: {}",
            text::brief(told, 300)
        ));
    }
    transcript.discovery.ok_or_else(|| "the harness made no main-loop request".to_owned())
}

/// Checks that the model got the instruction file under test, and that an arm without the subject got none of its text.
/// Returns what the harness dropped of the file.
fn check_the_file(variant: &Variant, first: &Request) -> Result<Option<String>, String> {
    let Some(text) = &variant.server.catalog.instructions else { return Ok(None) };
    let lines = Lines::of(text, first);
    match variant.subject {
        _ if lines.are_all_missing() && lines.are_all_shown() => Ok(None),
        _ if variant.without && lines.are_all_shown() => {
            Err("the variant is without the subject, and yet the model was shown its \
                 instructions; take them out of the workspace, and of the agent's `files`"
                .into())
        }
        _ if variant.without => Ok(None),
        Subject::AgentsMd if lines.are_all_missing() => {
            Err("the harness did not show the model the instruction file".into())
        }
        Subject::AgentsMd => Ok(lines.unshown()),
        _ => Ok(None),
    }
}

/// Checks that the last request has both `prompt` and the [`FOLLOW_UP`], with a reply between them.
pub(crate) fn check_follow_up(requests: &[Request], prompt: &str) -> Result<(), String> {
    let items = requests.last().map_or(&[][..], |request| &request.items);
    let place = |said: &str| {
        items.iter().position(|item| matches!(item, Item::User(text) if text.contains(said)))
    };
    match place(prompt).zip(place(FOLLOW_UP)).and_then(|(first, second)| items.get(first..second)) {
        Some(between) if between.iter().any(|item| matches!(item, Item::Reply(_))) => Ok(()),
        _ => Err("after a follow-up, the model was not shown the conversation so far".to_owned()),
    }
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

/// The move that makes a harness show its own tool `name`, if it has one and `request` does not define it.
fn move_to_reveal(dialect: &Dialect, request: &Request, name: &str) -> Option<Move> {
    let is_defined = request.tools.iter().any(|tool| tool.name.flat().eq_ignore_ascii_case(name));
    match dialect.discovery(request) {
        _ if is_defined => None,
        Discovery::Eager => None,
        _ if dialect.describe_with.is_some() => Some(Move::Describe(ToolName::plain(name))),
        mode if mode == Discovery::Search || dialect.ranks_in_scripts() => {
            // A search does not know a tool by its namespace.
            Some(Move::Search(name.rsplit("__").next().unwrap_or(name).to_owned()))
        }
        Discovery::Search | Discovery::Code => Some(Move::Script(format!(
            "for (const t of ALL_TOOLS) if (t.name.toLowerCase() === {}) text('\\n' + t.name + '\\n');",
            json!(name.to_lowercase())
        ))),
    }
}
