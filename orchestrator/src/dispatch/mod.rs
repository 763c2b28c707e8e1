//! A worker's one loop, which claims runs and sees every event in order. Its tasks only make an attempt
//! or judge a run, and write the result.
//!
//! It takes its runs only from the store, so it is the same beside one and on another machine.

mod metrics;
mod open_jobs;
mod runner;
mod streak;

pub(crate) use metrics::Metrics;
pub(crate) use runner::{JobRunner, RunnerFactory, SandboxRunner, WorkerResources};

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use pickrate_core::job::{JobId, RunId};
use pickrate_core::scoring::score::{Case, Judgements};
use pickrate_core::tally::Status;
use pickrate_core::transcript::Ending;
use pickrate_worker::Halt;
use tokio::task::{JoinError, JoinSet};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::error::{Error, Result};
use crate::redact;
use crate::signals::Signals;
use crate::store::{Claim, Claimed, Lease, Recorded, Store, Wanted};
use open_jobs::{OpenJobs, PreparedJob};

/// How often the store is polled for changes that no notification has announced.
const POLL: Duration = Duration::from_secs(1);
/// A worker whose own engine fails takes no run for this long, and leaves the job to the others.
const REST: Duration = Duration::from_secs(60);

pub(crate) enum Jobs {
    /// Only the job that this process coordinates. The loop ends once the job has stopped, or the token is cancelled.
    Own(JobId, Arc<dyn JobRunner>, CancellationToken),
    /// Any open job, as in `pickrate worker`. The loop ends at a signal, and carries on when the store fails.
    Any(Arc<dyn RunnerFactory>),
}

pub(crate) struct Dispatcher<'a> {
    pub store: &'a Store,
    pub lease: &'a Lease,
    pub signals: &'a Signals,
    /// How many runs this worker makes at once, and also how many it has judged at once.
    pub slots: usize,
    pub jobs: Jobs,
    pub metrics: Metrics,
}

enum Event {
    Attempted(Claim, Result<Attempted>),
    Judged(JobId, Result<Option<Halt>>),
}

enum Attempted {
    Recorded {
        ending: Ending,
        engine_down: Option<Halt>,
    },
    /// The attempt met a reason to stop the job, and its run was released.
    Halted(Halt),
    /// The attempt was aborted, or the run had been taken from this worker.
    Void,
}

#[derive(Default)]
struct State {
    jobs: OpenJobs,
    tasks: JoinSet<Event>,
    /// The attempts under way, keyed by run and attempt number, each with the token that aborts it.
    held: HashMap<(RunId, u32), CancellationToken>,
    /// Twins that are held, and have no slot yet.
    waiting: VecDeque<Claim>,
    judging: usize,
    /// The run under way must be made alone, since workers have died on it.
    alone: bool,
    /// The next run must be made alone, so no run is claimed while it waits for this worker to be idle.
    making_room: bool,
    resting_until: Option<Instant>,
    /// The job that this process coordinates has stopped, so it will give no more runs.
    stopped: bool,
    /// Ends all the tasks.
    abort: CancellationToken,
}

impl State {
    fn running(&self) -> usize {
        self.held.len() - self.waiting.len()
    }
}

impl Dispatcher<'_> {
    pub(crate) async fn run(self) -> Result<()> {
        let mut state = State { abort: self.signals.abort.child_token(), ..State::default() };
        if let Jobs::Own(job, runner, _) = &self.jobs {
            state
                .jobs
                .ready
                .insert(job.clone(), PreparedJob::new(self.store, job, runner.clone()).await?);
        }
        let ran = self.work(&mut state).await;
        // After an error there are tasks left, and each must destroy its sandbox.
        state.abort.cancel();
        while state.tasks.join_next().await.is_some() {}
        ran
    }

    async fn work(&self, state: &mut State) -> Result<()> {
        let (mut news, _listening) = self.store.news();
        let mut poll = tokio::time::interval(POLL);
        poll.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        let enough = match &self.jobs {
            Jobs::Own(_, _, done) => done,
            Jobs::Any(_) => &self.signals.drain,
        };
        let mut told = false;
        loop {
            let step = tokio::select! {
                Some(event) = state.tasks.join_next() => self.handle_all(state, event).await,
                Some(prepared) = state.jobs.preparing.join_next() => prepared.map(|(job, prepared)| state.jobs.prepared(job, prepared)).map_err(failed),
                _ = news.changed() => self.look(state).await,
                _ = poll.tick() => async {
                    self.store.reclaim(self.lease).await?;
                    self.look(state).await
                }.await,
                () = enough.cancelled(), if !told => Ok(()),
            };
            let step = if step.is_ok() { self.start_tasks(state).await } else { step };
            match (step, &self.jobs) {
                (Err(error @ Error::Store(_)), Jobs::Any(_)) => {
                    tracing::error!(error = redact::safe(error), "the worker goes on")
                }
                (step, _) => step?,
            }
            if !told && enough.is_cancelled() {
                tracing::info!(running = state.held.len(), "letting the runs under way finish");
                told = true;
            }
            if state.tasks.is_empty() && (told || state.stopped || state.abort.is_cancelled()) {
                return Ok(());
            }
        }
    }

    /// Brings what this worker holds into line with the store.
    async fn look(&self, state: &mut State) -> Result<()> {
        let open = self.store.open_attempts(Some(self.lease)).await?;
        for (held, abort) in &state.held {
            if !open
                .iter()
                .any(|open| (&open.run, open.attempt) == (&held.0, held.1) && !open.cancelled)
            {
                abort.cancel();
            }
        }
        // A claim can go through while its answer is lost.
        for stray in
            open.iter().filter(|open| !state.held.contains_key(&(open.run.clone(), open.attempt)))
        {
            self.store.release(&stray.run, stray.attempt, "the worker lost track of it").await?;
        }
        for (job, _) in state
            .jobs
            .ready
            .iter()
            .filter(|(_, prepared)| state.judging == 0 && prepared.runner.judges())
        {
            self.store.release_judging(job, self.lease).await?;
        }
        match &self.jobs {
            Jobs::Any(factory) => {
                state.jobs.follow(self.store.open_jobs().await?, self.store, factory)
            }
            Jobs::Own(job, ..) => match self.store.remaining(job, 0).await?.status {
                Status::Cancelled => state.abort.cancel(),
                status => state.stopped = status != Status::Running,
            },
        }
        state.jobs.wake(None);
        state.making_room = false;
        self.metrics.polled();
        Ok(())
    }

    async fn start_tasks(&self, state: &mut State) -> Result<()> {
        let is_own = matches!(self.jobs, Jobs::Own(..));
        let draining = self.signals.drain.is_cancelled();
        let resting = state.resting_until.is_some_and(|until| until > Instant::now());
        self.start_waiting(state).await?;
        if state.held.is_empty() {
            state.alone = false;
            state.making_room = false;
        }
        while !(draining
            || resting
            || state.alone
            || state.making_room
            || state.abort.is_cancelled())
            && state.held.len() < self.slots
            && let Some((job, sharing)) =
                state.jobs.next(|job| state.held.keys().filter(|(run, _)| run.job == *job).count())
        {
            let most = if sharing > 1 { 1 } else { self.slots - state.held.len() };
            self.start_runs(state, &job, most).await?;
        }
        self.metrics.running.set(state.running() as i64);
        // The runs of this process's own job are paid for, so they are judged even when no more are started.
        for (job, prepared) in state
            .jobs
            .ready
            .iter_mut()
            .filter(|_| (is_own || !draining) && !state.abort.is_cancelled())
        {
            let room = self.slots - state.judging;
            if room == 0
                || !prepared.runner.judges()
                || prepared.none_to_judge
                || prepared.judge_halted
            {
                continue;
            }
            let variants = prepared.runner.suite().variants.len();
            let records = self.store.claim_for_judging(job, variants, self.lease, room).await?;
            prepared.none_to_judge = records.len() < room;
            for record in records {
                let job = job.clone();
                let runner = prepared.runner.clone();
                let abort = state.abort.clone();
                let worker = self.lease.worker().to_owned();
                state.judging += 1;
                state.tasks.spawn(async move {
                    Event::Judged(job, runner.judge(&record, &worker, &abort).await)
                });
            }
        }
        Ok(())
    }

    async fn start_runs(&self, state: &mut State, job: &JobId, most: usize) -> Result<()> {
        let prepared = &mut state.jobs.ready[job];
        let runner = prepared.runner.clone();
        let agents = &prepared.runner.agents();
        let wanted = Wanted {
            job,
            agents,
            variants: runner.suite().variants.len(),
            most,
            sharing: &runner.sharing_agents(),
            span: runner.suite().arms().count(),
            is_live: runner.suite().live.is_some(),
            idle: state.held.is_empty(),
            image: &|run| runner.image_id(run),
        };
        let claimed = self.store.claim(self.lease, &wanted).await?;
        state.alone = matches!(claimed, Claimed::Alone(_));
        state.making_room = matches!(claimed, Claimed::WhenIdle);
        let claims = match claimed {
            Claimed::Runs(claims) => claims,
            Claimed::Alone(claim) => vec![claim],
            Claimed::WhenIdle => return Ok(()),
        };
        prepared.no_runs = claims.len() < most;
        for claim in claims {
            let has_a_slot = state.running() < self.slots;
            state.held.insert((claim.id.clone(), claim.attempt), state.abort.child_token());
            match has_a_slot {
                true => self.spawn(state, runner.clone(), claim),
                false => state.waiting.push_back(claim),
            }
        }
        Ok(())
    }

    /// Gives free slots to the twins that wait, and hands back those that are no longer to be run.
    async fn start_waiting(&self, state: &mut State) -> Result<()> {
        while let Some(claim) = state.waiting.front().cloned() {
            let key = (claim.id.clone(), claim.attempt);
            let goes_on = !(state.stopped
                || self.signals.drain.is_cancelled()
                || state.held[&key].is_cancelled());
            let runner =
                state.jobs.ready.get(&claim.id.job).map(|prepared| prepared.runner.clone());
            match runner.filter(|_| goes_on) {
                Some(_) if state.running() >= self.slots => break,
                Some(runner) => {
                    self.store.begin_late(&claim).await?;
                    self.spawn(state, runner, claim);
                }
                None => {
                    self.store.release(&claim.id, claim.attempt, "it had not begun").await?;
                    state.held.remove(&key);
                }
            }
            state.waiting.pop_front();
        }
        Ok(())
    }

    fn spawn(&self, state: &mut State, runner: Arc<dyn JobRunner>, claim: Claim) {
        let store = self.store.clone();
        let abort = state.held[&(claim.id.clone(), claim.attempt)].clone();
        state.tasks.spawn(async move {
            let attempted = attempt(&store, &*runner, &claim, &abort).await;
            Event::Attempted(claim, attempted)
        });
    }

    /// Handles `first` and every other event that is ready, so that one claim can fill all the freed slots.
    async fn handle_all(&self, state: &mut State, first: Result<Event, JoinError>) -> Result<()> {
        self.handle(state, first.map_err(failed)?).await?;
        while let Some(event) = state.tasks.try_join_next() {
            self.handle(state, event.map_err(failed)?).await?;
        }
        Ok(())
    }

    async fn handle(&self, state: &mut State, event: Event) -> Result<()> {
        let (job, halt) = match event {
            Event::Attempted(claim, attempted) => {
                state.held.remove(&(claim.id.clone(), claim.attempt));
                let halt = self.note(state, &claim, attempted?);
                (claim.id.job, halt)
            }
            Event::Judged(job, halt) => {
                state.judging -= 1;
                let halt = halt?;
                state
                    .jobs
                    .ready
                    .get_mut(&job)
                    .into_iter()
                    .for_each(|prepared| prepared.judge_halted |= halt.is_some());
                (job, halt)
            }
        };
        state.jobs.wake(Some(&job));
        if let Some(halt) = halt.filter(|_| !state.abort.is_cancelled()).map(redact::safe) {
            tracing::warn!(%job, cause = halt, "stopping a job");
            self.store.stop(&job, Status::Stopped, Some(&halt)).await?;
            let waiting = state.waiting.iter().filter(|claim| claim.id.job == job);
            waiting.for_each(|claim| state.held[&(claim.id.clone(), claim.attempt)].cancel());
        }
        Ok(())
    }

    /// Logs and counts an attempt's end. Returns the reason to stop its job, if there is one.
    fn note(&self, state: &mut State, claim: &Claim, attempted: Attempted) -> Option<Halt> {
        let name = if let Attempted::Recorded { ending, .. } = &attempted {
            ending.name()
        } else {
            "released"
        };
        self.metrics.attempted(name);
        let (ending, engine_down) = match attempted {
            Attempted::Recorded { ending, engine_down } => (ending, engine_down),
            Attempted::Halted(halt) => return Some(halt),
            Attempted::Void => return None,
        };
        tracing::info!(run = %claim.id, attempt = claim.attempt, ending = redact::safe(&ending), "an attempt ended");
        let prepared = state.jobs.ready.get_mut(&claim.id.job)?;
        let halt = engine_down.or(prepared.streaks.note(
            prepared.runner.suite(),
            claim,
            &ending,
            self.slots,
        ))?;
        if matches!(self.jobs, Jobs::Own(..)) || !lost_its_sandbox(&ending) {
            return Some(halt);
        }
        tracing::error!(cause = redact::safe(halt), "this worker takes no run for a minute");
        state.resting_until = Some(Instant::now() + REST);
        None
    }
}

async fn attempt(
    store: &Store,
    runner: &dyn JobRunner,
    claim: &Claim,
    abort: &CancellationToken,
) -> Result<Attempted> {
    let transcript = match runner.attempt(claim, abort).await {
        Ok(transcript) => transcript,
        Err(halt) => {
            let is_news = !abort.is_cancelled();
            let was_ours = store.release(&claim.id, claim.attempt, &halt.0).await?;
            return Ok(if is_news && was_ours { Attempted::Halted(halt) } else { Attempted::Void });
        }
    };
    // The run is held until the engine is back, so that its attempts are not all spent on one restart.
    let mut engine_down = None;
    if lost_its_sandbox(&transcript.ending) {
        engine_down = abort.run_until_cancelled(runner.recover()).await.and_then(Result::err);
    }
    let kept = Case::new(runner.suite(), claim.run, &transcript).kept_despite_its_fault();
    let transcript = kept.unwrap_or(transcript);
    // Score by the code checks at once, so that the run is stored before the judge is asked.
    let score = Case::new(runner.suite(), claim.run, &transcript).score(Judgements::new());
    Ok(match store.record(claim, &transcript, &score).await? {
        Recorded::TooLate => Attempted::Void,
        Recorded::Ended | Recorded::Requeued => {
            Attempted::Recorded { ending: transcript.ending, engine_down }
        }
    })
}

fn lost_its_sandbox(ending: &Ending) -> bool {
    matches!(ending, Ending::Error(fault) if fault.kind.is_of_the_sandbox())
}

fn failed(error: JoinError) -> Error {
    Error::Machine(format!("a run's task failed: {error}"))
}
