//! Opens a job's rounds, waits for them, and decides what follows.

use std::collections::HashSet;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use pickrate_core::experiment::ab::Next;

use pickrate_core::job::{Job, JobId, Purpose, StopRule};
use pickrate_core::results::FirstRound;

use pickrate_core::tally::{RunRecord, Status};
use pickrate_worker::Sandbox;
use tokio_util::sync::CancellationToken;

use super::{Awaited, Coordinator, Event, Reporter};
use crate::dispatch::{Dispatcher, JobRunner, Jobs, Metrics};
use crate::error::{Error, Result};
use crate::redact;
use crate::store::{Leader, Lease, Seen, StoreError};

/// How often the store is asked what other processes have done.
const POLL: Duration = Duration::from_millis(250);
/// When no process has worked on the job for this long, the user is told what it waits for.
const IDLE: Duration = Duration::from_secs(30);

pub(super) struct Rounds<'a> {
    pub coordinator: &'a Coordinator,
    pub id: &'a JobId,
    pub leader: &'a Leader,
    pub lease: &'a Lease,
    pub sandbox: &'a Sandbox,
    pub job: Arc<Job>,
    /// Present if this process makes runs too.
    pub runner: Option<Arc<dyn JobRunner>>,
    pub worker_ended: CancellationToken,
    pub has_new_arms: AtomicBool,
}

/// Why [`Rounds::run`] has returned.
#[derive(PartialEq)]
pub(super) enum Pause {
    /// The job has ended or stopped, and its status says which.
    IsOver,
    HasNewArms,
}

/// Why a job is left unfinished.
pub(super) type Stop = (Status, Option<String>);

/// One wait for runs. It reports its start, and its end when it is dropped.
pub(super) struct Wait<'a> {
    reporter: &'a dyn Reporter,
    /// The runs that have been reported as scored.
    seen: Seen,
    first_round: FirstRound,
}

impl<'a> Wait<'a> {
    pub(super) fn begin(reporter: &'a dyn Reporter, job: &Job, runs: &[RunRecord]) -> Self {
        let mut seen = Seen::default();
        runs.iter().filter(|run| run.is_scored()).for_each(|run| seen.add(run.number));
        let suite = &job.suite;
        // Once a gate's rerun is queued, the progress is that of the rerun.
        let rerun = job.gate().and_then(|_| runs.iter().position(|run| run.is_rerun(suite)));
        let runs = &runs[rerun.unwrap_or(0)..];
        let may_grow = job.stop_rule().is_some() || (job.gate().is_some() && rerun.is_none());
        let total = if may_grow { suite.planned_runs() } else { runs.len() };
        reporter.report(Event::WaitBegan { suite, runs, total });
        Self { reporter, seen, first_round: FirstRound::default() }
    }
}

impl Drop for Wait<'_> {
    fn drop(&mut self) {
        self.reporter.report(Event::WaitEnded);
    }
}

impl Rounds<'_> {
    pub(super) async fn run(self, began: Instant) -> Result<Pause> {
        let Coordinator { store, signals, slots, .. } = self.coordinator;
        let done = CancellationToken::new();
        let working = async {
            let _ended = self.worker_ended.drop_guard_ref();
            let Some(runner) = self.runner.clone() else { return Ok(()) };
            let jobs = Jobs::Own(self.id.clone(), runner, done.clone());
            let worked = Dispatcher {
                store,
                lease: self.lease,
                signals,
                slots: *slots,
                jobs,
                metrics: Metrics::default(),
            }
            .run()
            .await;
            worked.inspect_err(|_| done.cancel())
        };
        let leading = async {
            let _done = done.drop_guard_ref();
            done.run_until_cancelled(Box::pin(self.stages())).await.unwrap_or(Ok(None))
        };
        let (worked, led) = tokio::join!(working, leading);
        let stop = worked.and(led);
        if matches!(stop, Ok(None)) && self.has_new_arms.load(Ordering::Relaxed) {
            self.leader.add_time(began.elapsed()).await?;
            return Ok(Pause::HasNewArms);
        }
        let (status, reason) = match &stop {
            Ok(None) => (Status::at_the_end(&self.job.suite, &store.runs(self.id).await?), None),
            Ok(Some(stop)) => stop.clone(),
            Err(error) => (Status::Stopped, Some(redact::safe(error))),
        };
        let noted = self.leader.set_status(status, reason.as_deref()).await;
        let noted = noted.and(self.leader.add_time(began.elapsed()).await);
        let advise = |error| match error {
            Error::Store(StoreError::TakenOver(_)) => error,
            _ => Error::Machine(format!(
                "{error}. Finish the job with `pickrate resume {}`",
                self.id
            )),
        };
        stop.and(noted.map_err(Error::from)).map(|()| Pause::IsOver).map_err(advise)
    }

    /// Runs the job's rounds, and any reruns of its gate. Returns `None` once all that the job needs has been run.
    async fn stages(&self) -> Result<Option<Stop>> {
        let runs = self.coordinator.store.runs(self.id).await?;
        let unjudged = runs.iter().filter(|run| run.is_unjudged());
        self.leader.queue_for_judging(Vec::from_iter(unjudged.map(|run| run.number))).await?;
        if let Some(tune) = self.job.tune() {
            return self.tune(tune).await;
        }
        if let Some(rule) = self.job.stop_rule() {
            return self.until_decided(rule, runs).await;
        }
        match &self.job.purpose {
            Purpose::Gate(gate) => Box::pin(self.gate(gate, runs)).await,
            Purpose::Bisect(bisect) => Box::pin(self.bisect(bisect)).await,
            _ => self.await_all(runs).await,
        }
    }

    /// Makes an A/B's rounds. Each is queued only after the stop rule has seen the one before, so no run is paid for in vain.
    async fn until_decided(
        &self,
        rule: &StopRule,
        mut runs: Vec<RunRecord>,
    ) -> Result<Option<Stop>> {
        let mut wait = Wait::begin(&*self.coordinator.reporter, &self.job, &runs);
        let ended = runs.iter().filter(|record| record.score.is_some());
        let mut last_round = ended.map(|record| record.run.repeat).max().unwrap_or(1);
        loop {
            if let Some(stop) = self.await_rounds(last_round, &mut wait).await? {
                return Ok(Some(stop));
            }
            runs = self.coordinator.store.runs(self.id).await?;
            let mut next = match rule.next(&self.job.suite, &runs) {
                Next::Round(next) => next,
                Next::Stop(stopped) => {
                    self.leader.set_stopped(Some(&stopped)).await?;
                    return Ok(None);
                }
            };
            last_round = next.iter().map(|run| run.repeat).fold(last_round, u32::max);
            // A job that is resumed may have queued the round already.
            let queued = HashSet::<_>::from_iter(runs.iter().map(|record| record.run));
            next.retain(|run| !queued.contains(run));
            self.leader.set_stopped(None).await?;
            self.leader.enqueue(runs.len(), &next).await?;
        }
    }

    /// Opens every round, and waits for all of `runs`, which are the job's.
    pub(super) async fn await_all(&self, runs: Vec<RunRecord>) -> Result<Option<Stop>> {
        let mut wait = Wait::begin(&*self.coordinator.reporter, &self.job, &runs);
        drop(runs);
        self.await_rounds(u32::MAX, &mut wait).await
    }

    /// Opens rounds 1 to `last`, and waits until they are run and judged, or the job has stopped and no run is in hand.
    pub(super) async fn await_rounds(
        &self,
        last: u32,
        wait: &mut Wait<'_>,
    ) -> Result<Option<Stop>> {
        let Coordinator { store, signals, .. } = self.coordinator;
        let mut endings = store.endings();
        let mut told = false;
        let mut busy = Some(Instant::now());
        self.leader.open_rounds(last).await?;
        loop {
            if signals.drain.is_cancelled() && !told {
                self.leader.interrupt().await?;
            }
            let remaining = self.leader.remaining(last).await?;
            for record in store.newly_scored(self.id, &mut wait.seen).await? {
                self.report(Event::Scored { suite: &self.job.suite, run: &record });
                let warning = self
                    .job
                    .tune()
                    .is_none()
                    .then(|| wait.first_round.add(&self.job, &record))
                    .flatten();
                if let Some(warning) =
                    warning.filter(|_| !remaining.is_done() || last < self.job.suite.repeats)
                {
                    self.report(Event::Warning(&warning));
                }
            }
            if remaining.is_done() {
                return Ok(None);
            }
            if remaining.status != Status::Running {
                if !std::mem::replace(&mut told, true) {
                    self.report_stop(remaining.status, remaining.reason.as_deref()).await?;
                }
                if self.worker_ended.is_cancelled()
                    && (!remaining.in_hand || signals.abort.is_cancelled())
                {
                    return Ok(Some((remaining.status, remaining.reason)));
                }
            }
            busy = if remaining.in_hand { Some(Instant::now()) } else { busy };
            if busy.take_if(|since| since.elapsed() > IDLE).is_some() {
                self.report(Event::Idle(self.awaited(remaining.queued)));
            }
            tokio::select! {
                _ = endings.changed() => {}
                () = signals.drain.cancelled(), if !told => {}
                () = self.worker_ended.cancelled(), if told && !self.worker_ended.is_cancelled() => {}
                // Take back dead workers' runs. While this process has a worker of its own, that worker does so.
                () = tokio::time::sleep(POLL) => if self.worker_ended.is_cancelled() {
                    store.reclaim(self.lease).await?;
                },
            }
        }
    }

    pub(super) fn report(&self, event: Event<'_>) {
        self.coordinator.reporter.report(event);
    }

    fn awaited(&self, has_queued_runs: bool) -> Awaited {
        match (has_queued_runs, &self.job.suite.live, &self.runner) {
            (false, ..) => Awaited::WorkerForJudge,
            (true, None, _) => Awaited::WorkerForAgents,
            (true, Some(_), Some(_)) => Awaited::LiveServer,
            (true, Some(_), None) => Awaited::WorkerOrLiveServer,
        }
    }

    async fn report_stop(&self, status: Status, reason: Option<&str>) -> Result<()> {
        if let Some(reason) = reason {
            self.report(Event::Stopping(reason));
        } else if status == Status::Interrupted {
            let open = self.coordinator.store.open_attempts(None).await?;
            self.report(Event::Interrupted(
                open.iter().filter(|open| open.run.job == *self.id).count(),
            ));
        }
        Ok(())
    }
}
