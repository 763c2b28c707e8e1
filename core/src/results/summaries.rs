//! What was run, and how its runs ended: for the job, each agent and each arm.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::harness::{Discovery, Stop};
use crate::job::{Job, JobId, Recipe, SandboxKind};
use crate::suite::ArmIndex;
use crate::tally::{JobState, RunRecord, Spend, Status};
use crate::task::workspace::Workspace;
use crate::transcript::Ending;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct JobSummary {
    pub id: JobId,
    pub name: Option<String>,
    pub status: Status,
    pub reason: Option<String>,
    pub planned: usize,
    /// Runs that have ended, errors included.
    pub done: usize,
    pub errors: usize,
    pub unjudged: usize,
    pub capped: usize,
    pub cost_usd: Option<f64>,
    pub budget_usd: Option<f64>,
    /// The requests that were answered with a twin's reply, and what they would have cost. `cost_usd` has none of that.
    pub shared_requests: u32,
    pub saved_usd: Option<f64>,
    /// The share of the agents' input tokens that providers read from their caches. `None` if they counted none.
    pub cached_share: Option<f64>,
    pub agent_spend: Spend,
    pub judge_spend: Spend,
    pub suite: String,
    pub created: String,
    pub seconds: f64,
    pub seed: u64,
    pub repeats: u32,
    /// The runs that one more repeat would add: in a tune to its final, and in a bisection to its ends.
    #[serde(skip)]
    pub runs_a_repeat: usize,
    pub max_turns: u32,
    pub sandbox: SandboxKind,
    pub judge: Option<String>,
    /// Whether any agent or the judge uses the simulated model.
    pub simulated: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct AgentSummary {
    pub name: String,
    pub harness: String,
    pub model: String,
    /// The names that the provider's replies gave the agent's model.
    pub served_models: BTreeSet<String>,
    pub recipe: Recipe,
    /// How its runs differ from the harness as its users have it.
    pub departures: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ArmSummary {
    pub agent: String,
    pub variant: String,
    pub discovery: Discovery,
    pub retries: u32,
    /// How many runs hit each cap, keyed by the cap's name.
    pub capped: BTreeMap<&'static str, usize>,
    /// How many runs were lost to each kind of fault, keyed by its name.
    pub errors: BTreeMap<&'static str, usize>,
}

pub(super) fn job(job: &Job, state: &JobState, runs: &[RunRecord]) -> JobSummary {
    let suite = &job.suite;
    let scores = || runs.iter().filter_map(|run| run.score.as_ref());
    let sharing = || scores().filter_map(|score| score.sharing);
    let tokens = state.agents.tokens;
    JobSummary {
        id: state.id.clone(),
        name: state.name.clone(),
        status: state.status,
        reason: state.reason.clone(),
        planned: suite.planned_runs(),
        runs_a_repeat: suite.runs_a_repeat(),
        done: scores().count(),
        errors: scores().filter(|score| matches!(score.ending, Ending::Error(_))).count(),
        unjudged: scores().filter(|score| score.is_unjudged()).count(),
        capped: scores().filter(|score| matches!(score.ending, Ending::Capped { .. })).count(),
        cost_usd: state
            .agents
            .cost_usd
            .zip(state.judge.cost_usd)
            .map(|(agents, judge)| agents + judge),
        budget_usd: state.budget_usd,
        shared_requests: sharing().map(|own| own.requests).sum(),
        saved_usd: sharing().try_fold(0.0, |sum, own| Some(sum + own.saved_usd?)),
        cached_share: (tokens.prompt() > 0)
            .then(|| tokens.cache_read as f64 / tokens.prompt() as f64),
        agent_spend: state.agents.clone(),
        judge_spend: state.judge.clone(),
        suite: suite.name.clone(),
        created: state.created.clone(),
        seconds: state.seconds,
        seed: suite.seed,
        repeats: suite.repeats,
        max_turns: suite.max_turns,
        sandbox: job.sandbox,
        judge: suite.judge.as_ref().map(|judge| judge.by.to_string()),
        simulated: job.is_simulated(),
    }
}

pub(super) fn agent(job: &Job, place: usize, runs: &[RunRecord]) -> AgentSummary {
    let agent = &job.suite.agents[place];

    let has = |part: fn(&Workspace) -> bool| job.suite.workspaces().any(part);
    let network = if has(Workspace::has_network) {
        "a network where the suite asked for one"
    } else {
        "no network"
    };
    let workspace = match has(|workspace| !workspace.is_empty()) {
        true if job.suite.workspace.is_empty() => "its prompt's own workspace",
        true => "the suite's workspace",
        false => "an empty workspace",
    };
    let sandbox = match job.sandbox {
        SandboxKind::Docker => format!("The container had {network}, and {workspace}."),
        SandboxKind::Kubernetes => format!(
            "The Pod had {workspace} and, if the cluster enforces pickrate's NetworkPolicy, {network}."
        ),
        SandboxKind::Process => {
            format!("It ran as a process on the host, in {workspace}, with no container.")
        }
    };
    let setup = &agent.setup;
    let own = [
        ("env", setup.env.len()),
        ("args", setup.args.len()),
        ("settings", setup.settings.len()),
        ("files", setup.files.entries().count()),
        ("skills", setup.skills.entries().count()),
    ];
    let own = own
        .into_iter()
        .filter(|(_, count)| *count > 0)
        .map(|(key, _)| format!("The suite gave it `{key}`."));
    AgentSummary {
        name: agent.name.clone(),
        harness: agent.harness.to_string(),
        model: agent.model.to_string(),
        served_models: RunRecord::served_models(runs, place),
        recipe: job.recipes[place].clone(),
        departures: [sandbox]
            .into_iter()
            .chain(agent.harness.manifest.departures.clone())
            .chain(own)
            .chain(
                agent
                    .shuffle
                    .then(|| "Each run listed the tools in a seeded order of its own.".to_owned()),
            )
            .chain(agent.stop.map(|stop| match stop {
                Stop::FirstCall => "Each run was ended at its first tool call.".to_owned(),
                Stop::Settled => "Each run was ended once its metrics were settled.".to_owned(),
            }))
            .chain(agent.tier.map(|_| "Its requests asked for the flex tier.".to_owned()))
            .collect(),
    }
}

pub(super) fn arm(job: &Job, arm: ArmIndex, runs: &[RunRecord]) -> ArmSummary {
    let ArmIndex { agent, variant } = arm;
    let mut summary = ArmSummary {
        agent: job.suite.agents[agent].name.clone(),
        variant: job.suite.variants[variant].name.clone(),
        discovery: job.discovery[agent][variant],
        retries: 0,
        capped: BTreeMap::new(),
        errors: BTreeMap::new(),
    };
    for run in runs.iter().filter(|run| run.run.arm() == arm) {
        summary.retries += run.retries;
        match run.score.as_ref().map(|score| &score.ending) {
            Some(Ending::Capped { cap }) => *summary.capped.entry(cap.name()).or_default() += 1,
            Some(Ending::Error(fault)) => {
                *summary.errors.entry(fault.kind.name()).or_default() += 1
            }
            Some(Ending::Finished) | None => {}
        }
    }
    summary
}
