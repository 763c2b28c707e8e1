//! The one loop that claims runs and sees every event in order. Its tasks only make an attempt or
//! judge a run, and write the result.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use pickrate_core::results::{RunRecord, Status};
use pickrate_core::score::{Case, Judgements, Score};

use pickrate_core::plan::Run;
use pickrate_core::text::count;
use pickrate_core::transcript::{Ending, Fault, FaultKind, Transcript};
use pickrate_worker::images::Image;
use pickrate_worker::live::Session;
use pickrate_worker::sandbox::Labels;
use pickrate_worker::{Attempt, Halt};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::streak::Streaks;
use super::{Coordinator, Sitting};
use crate::error::{Error, Result};
use crate::judge::Judging;
use crate::progress::Progress;
use crate::store::{Claim, ClaimJournal, JobLedger, Lease, Recorded};

/// How often the store is asked whether the job was cancelled, or another worker has died.
const POLL: Duration = Duration::from_secs(1);

/// Why a job is left unfinished.
#[derive(Clone, Debug)]
pub(crate) enum Stop {
    Interrupted,
    Cancelled,
    Halted(Halt),
}

impl Stop {
    pub(crate) fn status(&self) -> (Status, Option<String>) {
        match self {
            Self::Interrupted => (Status::Interrupted, None),
            Self::Cancelled => (Status::Cancelled, None),
            Self::Halted(halt) => (Status::Stopped, Some(crate::output::safe(halt))),
        }
    }
}

enum Event {
    Attempted {
        claim: Claim,
        score: Score,
        recorded: Recorded,
        halt: Option<Halt>,
    },
    /// The run is back in the queue.
    Halted(Halt),
    Judged {
        record: Box<RunRecord>,
        score: Score,
        halt: Option<Halt>,
    },
}

/// The state of one call of [`Sitting::dispatch`].
struct Dispatcher<'a> {
    sitting: &'a Arc<Sitting>,
    lease: &'a Lease,
    last_round: u32,
    progress: &'a mut Progress,
    attempts: JoinSet<Result<Event>>,
    judgings: JoinSet<Result<Event>>,
    /// Runs that wait for the judge.
    backlog: VecDeque<RunRecord>,
    /// The run last claimed must have no other beside it.
    alone: bool,
    judge_halted: bool,
    streaks: Streaks,
    /// Once set, no run is started.
    stop: Option<Stop>,
    /// Ends the tasks that are under way.
    abort: CancellationToken,
}

impl Sitting {
    /// Runs and judges rounds 1 to `last_round`, and judges those of `earlier` that still need it.
    pub(super) async fn dispatch(
        self: &Arc<Self>,
        lease: &Lease,
        last_round: u32,
        earlier: &[RunRecord],
        progress: &mut Progress,
    ) -> Result<Option<Stop>> {
        let mut dispatcher = Dispatcher {
            sitting: self,
            lease,
            last_round,
            progress,
            attempts: JoinSet::new(),
            judgings: JoinSet::new(),
            backlog: earlier.iter().filter(|record| record.is_unjudged()).cloned().collect(),
            streaks: Streaks::new(&self.coordinator.store.runs(&self.id).await?),
            alone: false,
            judge_halted: false,
            stop: None,
            abort: self.coordinator.signals.abort.child_token(),
        };
        let ran = dispatcher.run().await;
        // After an error there are tasks left, and each must destroy its sandbox.
        dispatcher.abort.cancel();
        while dispatcher
            .attempts
            .join_next()
            .await
            .or(dispatcher.judgings.join_next().await)
            .is_some()
        {}
        ran
    }

    fn image(&self, run: Run) -> &Image {
        &self.images[run.agent][&self.job.suite.prompts[run.prompt].workspace.image]
    }

    async fn attempt(self: Arc<Self>, claim: Claim, abort: CancellationToken) -> Result<Event> {
        let Coordinator { store, timing, .. } = &self.coordinator;
        let (suite, run) = (&self.job.suite, claim.run);
        let prompt = &suite.prompts[run.prompt];
        let live = self.models.live.as_ref().zip(suite.live.as_ref());
        let session = live.map(|(connector, live)| {
            let journal = Arc::new(ClaimJournal { store: store.clone(), claim: claim.clone() });
            Arc::new(Session::new(connector.clone(), live, &suite.variants[run.variant], journal))
        });
        let attempt = Attempt {
            suite,
            agent: &suite.agents[run.agent],
            variant: &suite.variants[run.variant],
            prompt: &prompt.text,
            seed: run.seed(suite),
            discovery: Some(self.job.discovery[run.agent][run.variant]),
            upstream: self.models.agents[run.agent].clone(),
            workspace: suite.workspace.with(&prompt.workspace),
            inspection: suite.inspection(prompt),
            responder: session.clone().map(|session| session as _),
            ledger: Arc::new(JobLedger {
                store: store.clone(),
                job: self.id.clone(),
                run: Some(claim.id.number),
            }),
            sandbox: &self.sandbox,
            image: self.image(run),
            labels: Labels {
                store: store.id().to_owned(),
                job: self.id.to_string(),
                attempt: claim.label(),
            },
            timing: *timing,
            abort: abort.clone(),
        };
        let reset = match live {
            Some((connector, live)) => {
                abort.run_until_cancelled(connector.reset(live)).await.unwrap_or(Ok(()))
            }
            None => Ok(()),
        };
        let ran = match reset {
            Ok(()) => attempt.run().await,
            Err(cause) => Ok(Transcript::failed(FaultKind::Server.because(cause))),
        };
        if let Some(session) = session {
            session.close().await;
        }
        let transcript = match ran {
            Ok(transcript) => transcript,
            Err(halt) => {
                return Ok(store.release(&claim, &halt.0).await.map(|()| Event::Halted(halt))?);
            }
        };
        // The run is held until the engine is back, so that its attempts are not all spent on one restart.
        let mut halt = None;
        if let Ending::Error(Fault { kind: FaultKind::Engine | FaultKind::Tunnel, .. }) =
            transcript.ending
        {
            let waited = self.coordinator.signals.drain.run_until_cancelled(
                abort.run_until_cancelled(self.sandbox.wait_until_up(timing.startup)),
            );
            halt =
                waited.await.flatten().and_then(Result::err).map(|error| Halt(error.to_string()));
        }
        // Scored at once by its code checks, so that the run is safe before the judge is asked.
        let score = Case::new(suite, run, &transcript).score(Judgements::new());
        let recorded = store.record(&claim, &transcript, &score).await?;
        Ok(Event::Attempted { claim, score, recorded, halt })
    }

    async fn judge(self: Arc<Self>, record: RunRecord, abort: CancellationToken) -> Result<Event> {
        let judging = Judging {
            store: &self.coordinator.store,
            id: &self.id,
            suite: &self.job.suite,
            judge: self.models.judge.as_ref(),
        };
        let (score, halt) = judging.run(&record, &abort).await?;
        Ok(Event::Judged { record: record.into(), score, halt })
    }
}

impl Dispatcher<'_> {
    async fn run(&mut self) -> Result<Option<Stop>> {
        let Sitting { coordinator: Coordinator { store, signals, .. }, id, .. } = &**self.sitting;
        let (mut poll, mut told) = (tokio::time::interval(POLL), false);
        poll.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        loop {
            self.start_tasks().await?;
            if self.attempts.is_empty() && self.judgings.is_empty() {
                // With runs unfinished and none of them ours, another process has them.
                match (
                    store.has_unfinished(id, self.last_round).await? || !self.backlog.is_empty(),
                    &self.stop,
                ) {
                    (false, _) => return Ok(None),
                    (true, Some(stop)) => return Ok(Some(stop.clone())),
                    (true, None) => {}
                }
            }
            let finished = tokio::select! {
                Some(finished) = self.attempts.join_next() => finished,
                Some(finished) = self.judgings.join_next() => finished,
                () = signals.drain.cancelled(), if !told => {
                    told = true;
                    self.stop = Some(Stop::Interrupted);
                    let running = count(self.attempts.len(), "running run");
                    self.progress.say(&format!("Interrupted: letting {running} finish. Interrupt again to stop at once."));
                    continue;
                }
                _ = poll.tick() => {
                    store.reclaim(Some(self.lease)).await?;
                    if store.is_cancelled(id).await? {
                        self.stop = Some(Stop::Cancelled);
                        self.abort.cancel();
                    }
                    continue;
                }
            };
            self.handle(
                finished
                    .map_err(|error| Error::Machine(format!("a run's task failed: {error}")))??,
            );
        }
    }

    async fn start_tasks(&mut self) -> Result<()> {
        let Sitting { coordinator: Coordinator { store, signals, slots, .. }, id, .. } =
            &**self.sitting;
        while self.stop.is_none()
            && !signals.drain.is_cancelled()
            && self.attempts.len() < if self.alone { 1 } else { *slots }
            && let Some(claim) = store
                .claim(
                    id,
                    self.last_round,
                    self.lease,
                    |run| &self.sitting.image(run).id,
                    self.attempts.is_empty(),
                )
                .await?
        {
            self.alone = claim.alone;
            self.attempts.spawn(self.sitting.clone().attempt(claim, self.abort.clone()));
        }
        // Runs that have been paid for are judged even when no more are started, unless the judge itself is halted.
        while !self.abort.is_cancelled()
            && !self.judge_halted
            && self.judgings.len() < *slots
            && let Some(record) = self.backlog.pop_front()
        {
            self.judgings.spawn(self.sitting.clone().judge(record, self.abort.clone()));
        }
        Ok(())
    }

    fn handle(&mut self, event: Event) {
        let suite = &self.sitting.job.suite;
        let halt = match event {
            Event::Halted(halt) => Some(halt),
            Event::Attempted { recorded: Recorded::TooLate, halt, .. } => halt,
            Event::Attempted { claim, score, recorded, halt } => {
                let streak =
                    self.streaks.note(suite, &claim, &score.ending, self.sitting.coordinator.slots);
                if recorded == Recorded::Ended {
                    self.progress.scored(suite, claim.run, None, &score);
                    let record = RunRecord {
                        number: claim.id.number,
                        run: claim.run,
                        score: Some(score),
                        retries: 0,
                    };
                    self.backlog.extend(record.is_unjudged().then_some(record));
                }
                halt.or(streak)
            }
            Event::Judged { record, score, halt } => {
                self.progress.scored(suite, record.run, record.score.as_ref(), &score);
                self.judge_halted |= halt.is_some();
                self.backlog.extend(halt.is_some().then_some(*record));
                halt
            }
        };
        if let Some(halt) = halt.filter(|_| self.stop.is_none() && !self.abort.is_cancelled()) {
            self.progress.say(&format!("Stopping: {halt}"));
            self.stop = Some(Stop::Halted(halt));
        }
    }
}
