//! `rescore`: new scores from stored transcripts. No agent is run and no engine is needed.

use std::collections::BTreeSet;

use futures_util::{StreamExt, stream};
use pickrate_core::experiment::ab::Next;
use pickrate_core::experiment::tune::Stage;
use pickrate_core::job::{Job, RunId};
use pickrate_core::scoring::score::{Case, Judgements};
use pickrate_core::suite::{JudgeBy, Overrides, Scoring, Suite};
use pickrate_core::tally::Status;
use pickrate_core::task::check::Check;
use pickrate_core::text::{count, first_few};
use pickrate_core::transcript::Action;
use pickrate_core::wire::model::Model;
use pickrate_worker::Sandbox;

use super::{Context, output};
use crate::cli::RescoreArgs;
use crate::coordinator::Coordinator;
use crate::error::{Error, Exit, Result};
use crate::judge::{Judge, Judging};
use crate::store::{Leader, Lease, Store, StoredJob};
use crate::{setup, suites};

pub(super) async fn rescore(context: &Context, args: RescoreArgs) -> Result<Exit> {
    let (store, id) = context.find_job(args.job.job.as_deref()).await?;
    let coordinator =
        super::coordinator(store, args.execution.slots.jobs, args.execution.allow_host)?;
    coordinator.wait_until_free(&id).await?;
    if args.execution.no_worker {
        return Err(Error::Usage(
            "`rescore` asks the judge itself; `resume --no-worker` leaves unjudged runs to workers"
                .into(),
        ));
    }
    let stored = store.load(&id).await?;
    let job = new_scoring(&stored.job, &args)?;
    let budget = args.budget.map_or(stored.state.budget_usd, |budget| budget.0);
    let judged_only = Suite { agents: Vec::new(), ..job.suite.clone() };
    setup::check_host(&judged_only, None, coordinator.allow_host)?;
    setup::check_budget(&judged_only, budget)?;
    let judge = setup::Models::new(&judged_only, &job.folder, coordinator.timing)?.judge;

    let work = async |lease: &Lease| {
        let leader = store.take_the_lead(&id, lease).await?;
        // Workers carry on with a job whose coordinator was killed, and would score by the old metrics.
        leader.interrupt().await?;
        if leader.remaining(0).await?.in_hand {
            return Err(Error::Usage(format!(
                "workers are still finishing runs of job {id}; try again when they have"
            )));
        }
        leader.set_budget(budget).await?;
        if args.suite.is_some() || args.judge.is_some() {
            apply(store, &leader, &stored.job.suite, &job).await?;
        }
        let stop = judge_all(&coordinator, &leader, &job.suite, judge.as_ref()).await;
        leader.revise().await?;
        let stop = stop?;
        if stop.is_none() && stored.state.stopped.is_some() {
            look_again(store, &leader, &job).await?;
        }
        settle_status(store, &leader, &job).await.map(|()| stop)
    };
    let stop = coordinator.leased(&id, &Sandbox::Process, work).await?;
    let exit = context.conclude(&id, &args.execution.outputs).await?;
    // The job's own status says nothing of how this command ended.
    Ok(match stop {
        Some(exit) => exit,
        None if exit == Exit::Interrupted => Exit::Incomplete,
        None => exit,
    })
}

/// Applies the stop rule again to the new scores. An early stop is kept only if they would have made it too.
async fn look_again(store: &Store, leader: &Leader, job: &Job) -> Result<()> {
    let runs = store.runs(leader.job()).await?;
    if let Some(Next::Stop(stopped)) = job.stop_rule().map(|rule| rule.next(&job.suite, &runs)) {
        return Ok(leader.set_stopped(Some(&stopped)).await?);
    }
    leader.set_stopped(None).await?;
    let reason = "with the new scores, the A/B has no verdict yet";
    Ok(leader.set_status(Status::Stopped, Some(reason)).await?)
}

/// Gives a job with nothing left to run the status that its new scores earn.
async fn settle_status(store: &Store, leader: &Leader, job: &Job) -> Result<()> {
    let StoredJob { state, runs, .. } = store.load(leader.job()).await?;
    let ended = runs.iter().filter(|record| record.score.is_some());
    let last_round = state.stopped.as_ref().and(ended.map(|record| record.run.repeat).max());
    // An A/B with no verdict, and a tune between two stages, have more to do than is queued.
    let undecided = (job.stop_rule().is_some() && state.stopped.is_none())
        || job.tune().is_some_and(|tune| tune.next(&job.suite, &runs, None) != Stage::Done);
    if !undecided && !leader.remaining(last_round.unwrap_or(u32::MAX)).await?.queued {
        leader.set_status(Status::at_the_end(&job.suite, &runs), None).await?;
    }
    Ok(())
}

fn new_scoring(job: &Job, args: &RescoreArgs) -> Result<Job> {
    if job.tune().is_some() && (args.suite.is_some() || args.judge.is_some()) {
        return Err(Error::Usage(
            "a tune chose its winner by its own metric and judge, so it takes no others; start a \
             new one"
                .into(),
        ));
    }
    // A job that was run with `--model sim` keeps its simulated judge.
    let simulated = job.suite.models().all(Model::is_simulated)
        && job.suite.judge.as_ref().is_some_and(|judge| matches!(judge.by, JudgeBy::Model(_)));
    let overrides = Overrides {
        judge: args.judge.clone(),
        models: Vec::from_iter(simulated.then(|| "sim".into())),
        ..Overrides::default()
    };
    let loaded = args
        .suite
        .as_ref()
        .map(|path| {
            suites::load(
                path,
                &overrides,
                suites::Trust { outside: args.allow_outside, host: args.execution.allow_host },
            )
        })
        .transpose()?;
    output::check(&args.execution.outputs, loaded.as_ref().map_or(&[], |loaded| &loaded.inputs))?;
    let scoring = Scoring {
        suite: loaded.as_ref().map(|loaded| &loaded.suite),
        judge: args.judge.as_deref(),
    };
    let stale = scoring.suite.map_or(0, |new| job.suite.stale_expectations(new));
    if stale > 0 {
        let prompts = count(stale, "prompt");
        output::warn(format!(
            "the old `expect` stays for {prompts} that the suite has since changed or dropped"
        ));
    }
    let stale = scoring.suite.map(|new| job.suite.stale_verifiers(new)).unwrap_or_default();
    if !stale.is_empty() {
        return Err(Error::Usage(format!(
            "the verifier of {} has changed, and the runs' workspaces are gone; run the suite anew",
            first_few(stale.iter().map(|id| format!("`{id}`")), 3, ", ")
        )));
    }
    let folder = loaded
        .as_ref()
        .map_or_else(|| job.folder.clone(), |loaded| loaded.folder.display().to_string());
    Ok(Job { suite: job.suite.rescored(scoring)?, folder, ..job.clone() })
}

/// Stores the new metrics and all the new scores at once. Judgements are cleared; the same judge's
/// answers come back from the cache.
async fn apply(store: &Store, leader: &Leader, old: &Suite, job: &Job) -> Result<()> {
    let id = leader.job();
    // The set-up check looked only for the names in the old checks, so a new one must show in some run.
    let checked = BTreeSet::from_iter(old.checks().flat_map(Check::builtins));
    let mut unseen = &BTreeSet::from_iter(job.suite.checks().flat_map(Check::builtins)) - &checked;
    let mut scores = Vec::new();
    for record in store.runs(id).await?.iter().filter(|record| record.score.is_some()) {
        let transcript =
            store.transcript(&RunId { job: id.clone(), number: record.number }).await?;
        for tool in transcript.actions().map(Action::tool).filter(|tool| tool.server.is_none()) {
            unseen.retain(|name| !name.eq_ignore_ascii_case(&tool.name));
        }
        scores.push((
            record.number,
            Case::new(&job.suite, record.run, &transcript).score(Judgements::new()),
        ));
    }
    if let Some(name) = unseen.first() {
        return Err(Error::Usage(format!(
            "a new check names `builtin/{name}`, which no run of this job called and its harnesses may not have \
             offered; check the spelling, or run the suite anew"
        )));
    }
    Ok(leader.set_inputs(job, &scores).await?)
}

/// Has the judge answer for every unjudged run. Returns an exit code only if that was cut short.
async fn judge_all(
    coordinator: &Coordinator,
    leader: &Leader,
    suite: &Suite,
    judge: Option<&Judge>,
) -> Result<Option<Exit>> {
    let Coordinator { store, signals, slots, .. } = coordinator;
    let id = leader.job();
    let mut runs = store.runs(id).await?;
    runs.retain(|record| record.is_unjudged());
    output::note(format!("Scoring job {id}: {} for the judge.", count(runs.len(), "run")));
    let judging = Judging { store, id, suite, judge, scorer: leader.as_a_scorer() };
    let stop = signals.drain.child_token();
    let waiting = stream::iter(&runs).take_until(stop.cancelled());
    let mut judged = std::pin::pin!(
        waiting.map(|record| judging.run(record, &signals.abort)).buffer_unordered(*slots)
    );
    while let Some(outcome) = judged.next().await {
        if let Some(halt) = outcome?.filter(|_| !stop.is_cancelled()) {
            output::error(halt);
            stop.cancel();
        }
    }
    Ok(stop
        .is_cancelled()
        .then(|| if signals.drain.is_cancelled() { Exit::Interrupted } else { Exit::Incomplete }))
}
