//! `demo`, `run`, `resume` and `cancel`.

use futures_util::future::try_join_all;
use indexmap::IndexSet;
use pickrate_core::experiment::ab;
use pickrate_core::experiment::adoption::Shortfall;
use pickrate_core::experiment::gate::Pairing;
use pickrate_core::job::{Gate, JobId, Purpose, SandboxKind};
use pickrate_core::stats::Rerun;
use pickrate_core::suite::{LeftOutTask, Overrides, Suite};
use pickrate_worker::{Sandbox, Timing};
use serde_json::json;

use super::{Context, baseline, cost_range, dry_run, output, recording};
use crate::cli::{DemoArgs, Execution, JobArg, NewJob, ResumeArgs, RunArgs};
use crate::coordinator::{Coordinator, Plan, Resumption};
use crate::error::{Error, Exit, Result};
use crate::setup::{self, Models};
use crate::store::Store;
use crate::suites::{self, Loaded};

pub(super) async fn demo(context: &Context, args: DemoArgs) -> Result<Exit> {
    let sandbox = match args.sandbox {
        Some(chosen) => chosen.into(),
        None => Sandbox::open(SandboxKind::Docker).await.map_or_else(
            |error| {
                output::note(format!(
                    "Using the process sandbox, since Docker cannot be used: {}.",
                    error.cause()
                ));
                SandboxKind::Process
            },
            |docker| docker.kind(),
        ),
    };
    let loaded = suites::demo(&Overrides::default())?;
    output::check(&args.execution.outputs, &[])?;
    let id = execute(context, plan(loaded, Purpose::Run, sandbox), &args.execution).await?;
    context.conclude(&id, &args.execution.outputs).await
}

pub(super) async fn run(context: &Context, args: RunArgs) -> Result<Exit> {
    let mut loaded = suites::load(&args.job.suite, &args.job.overrides(), args.job.trust())?;
    if args.job.ablate {
        add_ablations(&mut loaded.suite)?;
    }
    loaded.inputs.extend(args.baseline.iter().filter_map(|path| path.canonicalize().ok()));
    let purpose =
        match args.gate || args.baseline.is_some() || args.rerun_baseline || args.stop_early {
            true => Purpose::Gate(gate(context, &loaded, &args).await?.into()),
            false => Purpose::Run,
        };
    if purpose == Purpose::Run && loaded.suite.has_thresholds() {
        output::warn("the suite's thresholds are checked only with --gate");
    }
    start(context, loaded, purpose, &args.job).await
}

/// Finds the gate's baseline. A gate that could compare nothing is refused before any run is paid for.
async fn gate(context: &Context, loaded: &Loaded, args: &RunArgs) -> Result<Gate> {
    let suite = &loaded.suite;
    let baseline = match (&args.baseline, context.existing_store().await?) {
        (Some(path), _) => Some(baseline::read(path)?),
        (None, None) => None,
        (None, Some(store)) => match &store.baseline_of(&suite.name, &loaded.source).await?[..] {
            [] => {
                refuse_if_renamed(store, loaded).await?;
                None
            }
            pinned => Some(baseline::pooled(
                &try_join_all(pinned.iter().map(|id| store.load(id))).await?,
            )?),
        },
    };
    match &baseline {
        Some(baseline) => {
            let pairing = Pairing::new(suite, &baseline.suite);
            crate::reading::check_comparable(&pairing, baseline)?;
            let gaps = pairing.gaps(suite, true, baseline);
            gaps.iter().map(pickrate_reports::describe_gap).for_each(output::warn);
        }
        None if pickrate_core::experiment::gate::has_thresholds(suite) => {}
        None => {
            return Err(Error::Usage(format!(
                "the gate has nothing to compare with in {}; pin a job of this suite with `pickrate baseline set`, \
                 pass another `--db` or `--baseline FILE`, or give the suite `thresholds`",
                context.location
            )));
        }
    }
    let first_requests = match baseline.as_ref().zip(context.existing_store().await?) {
        Some((baseline, store)) => store.first_requests(&baseline.job).await?,
        None => Vec::new(),
    };
    Ok(Gate {
        baseline,
        rerun_baseline: args.rerun_baseline,
        rerun: Rerun::Pooled,
        stops_early: args.stop_early,
        first_requests,
    })
}

/// A suite that lost its baseline by a new name or path must not pass on its thresholds alone.
async fn refuse_if_renamed(
    store: &Store,
    Loaded { suite, source, folder, .. }: &Loaded,
) -> Result<()> {
    for id in store.baselines_like(&suite.name, source).await? {
        let pinned = store.load(&id).await?;
        let is_elsewhere =
            pinned.source != *source && suites::project_of(folder).join(&pinned.source).exists();
        if pinned.job.suite.server_name == suite.server_name && !is_elsewhere {
            return Err(Error::Usage(format!(
                "the suite has no baseline under its present name and path, though job {id} is pinned for `{}` at {}; \
                 run it and pin that job with `pickrate baseline set`, or pass `--baseline FILE`",
                pinned.job.suite.name, pinned.source
            )));
        }
    }
    Ok(())
}

/// Adds an arm for each kind of change, for every variant that makes more than one kind.
pub(super) fn add_ablations(suite: &mut Suite) -> Result<()> {
    let control = &suite.variants[0];
    let others = &suite.variants[1..];
    let parts: Vec<_> =
        others.iter().map(|variant| ab::ablate(control, variant)).collect::<Result<_, _>>()?;
    let arms: Vec<_> = parts.into_iter().filter(|arms| arms.len() > 1).flatten().collect();
    if arms.is_empty() {
        return Err(Error::Usage(
            "--ablate has nothing to split: no variant changes more than one kind of thing".into(),
        ));
    }
    suite.variants.extend(arms);
    Ok(suite.validate()?)
}

/// What `run` and `ab` do once their suite is settled.
pub(super) async fn start(
    context: &Context,
    loaded: Loaded,
    purpose: Purpose,
    args: &NewJob,
) -> Result<Exit> {
    setup::special_prompts(&loaded.suite).into_iter().for_each(output::warn);
    let left_out = &loaded.suite.left_out;
    if matches!(purpose, Purpose::Ab(_) | Purpose::Tune(_)) && left_out.could_hide_harm() {
        output::warn(pickrate_reports::too_much_left_out(left_out));
    }
    if args.dry_run {
        for LeftOutTask { id, reason } in &left_out.tasks {
            output::warn(format!("left out the task `{id}`: {reason}"));
        }
        setup::check_budget(&loaded.suite, args.budget)?;
        setup::check_results(&loaded.suite)?;
        loaded.suite.agents.iter().filter_map(|agent| agent.caution(None)).for_each(output::warn);
        if !args.execution.no_worker {
            warn_of_missing_keys(&loaded)?;
        }
        return dry_run::dry_run(context, &loaded.suite, &purpose, args).await;
    }
    if matches!(purpose, Purpose::Ab(_) | Purpose::Tune(_)) {
        let suite = &loaded.suite;
        let runs = match &purpose {
            Purpose::Tune(tune) => tune.runs_a_repeat(suite),
            _ => suite.runs_a_repeat(),
        };
        for shortfall in Shortfall::of_a_job(suite, &purpose) {
            output::warn(pickrate_reports::shortfall(shortfall, cost_range::repeat(suite, runs)));
        }
    }
    output::check(&args.execution.outputs, &loaded.inputs)?;
    let filtered = args.overrides().is_filtered();
    let budget_usd = args.budget;
    args.save_replies.iter().try_for_each(|path| recording::check(&loaded.suite, path))?;
    let plan = Plan {
        filtered,
        has_every_prompt: args.filters.is_empty(),
        budget_usd,
        shares: !args.no_sharing,
        ..plan(loaded, purpose, args.sandbox.into())
    };
    let id = execute(context, plan, &args.execution).await?;
    let exit = context.conclude(&id, &args.execution.outputs).await;
    if let Some(path) = &args.save_replies {
        recording::save(context.store().await?, &id, path).await?;
    }
    exit
}

fn warn_of_missing_keys(Loaded { suite, folder, .. }: &Loaded) -> Result<()> {
    let timing = Timing::from_env()?;
    let available = Models::available(suite, &folder.to_string_lossy(), timing);
    let lacks = available.map_or_else(|error| vec![error], |(_, lacks)| lacks);
    IndexSet::<String>::from_iter(lacks.iter().map(Error::to_string)).iter().for_each(output::warn);
    Ok(())
}

fn plan(
    Loaded { suite, source, folder, .. }: Loaded,
    purpose: Purpose,
    sandbox: SandboxKind,
) -> Plan {
    Plan {
        suite,
        source,
        folder: folder.display().to_string(),
        filtered: false,
        has_every_prompt: true,
        purpose,
        sandbox,
        budget_usd: None,
        shares: true,
    }
}

fn coordinator(store: &Store, execution: &Execution) -> Result<Coordinator> {
    let coordinator = super::coordinator(store, execution.slots.jobs, execution.allow_host)?;
    Ok(Coordinator { works: !execution.no_worker, ..coordinator })
}

async fn execute(context: &Context, plan: Plan, execution: &Execution) -> Result<JobId> {
    coordinator(context.store().await?, execution)?.start(plan).await
}

pub(super) async fn resume(
    context: &Context,
    ResumeArgs { job, budget, retry_writes, execution }: ResumeArgs,
) -> Result<Exit> {
    let (store, id) = context.find_job(job.job.as_deref()).await?;
    output::check(&execution.outputs, &[])?;
    let resumption = Resumption { budget_usd: budget.map(|budget| budget.0), retry_writes };
    coordinator(store, &execution)?.resume(&id, resumption).await?;
    context.conclude(&id, &execution.outputs).await
}

pub(super) async fn cancel(context: &Context, JobArg { job }: JobArg) -> Result<Exit> {
    let (store, id) = context.find_job(job.as_deref()).await?;
    let cancelled = store.cancel(&id).await?;
    output::answer(
        &context.global,
        &json!({"schema": pickrate_core::results::SCHEMA, "job": id, "cancelled": cancelled}),
        || match cancelled {
            true => format!(
                "Cancelled job {id}. Its finished runs are kept, and `pickrate resume {id}` goes on with it.\n"
            ),
            false => format!("Job {id} is not running, so there is nothing to cancel.\n"),
        },
    )?;
    Ok(Exit::Done)
}
