//! Takes a job from its inputs to its last score.
//!
//! The coordinator keeps nothing that is not in the store, so a new job and a resumed one go the same
//! way: [`prepare`] checks and builds all that runs need, and [`Sitting::conduct`] works through the queue.

mod dispatch;
mod guards;
mod prepare;
mod streak;

pub(crate) use guards::{Models, check_budget, check_host, special_prompts};
pub(crate) use prepare::{Bench, own_executable, sweep};

use std::sync::Arc;
use std::time::{Duration, Instant};

use pickrate_core::gate::{Gate, Trial};
use pickrate_core::job::{self, Job, JobId, Purpose, SandboxKind};
use pickrate_core::results::Status;
use pickrate_core::suite::Suite;
use pickrate_core::text::count;
use pickrate_worker::{Sandbox, Timing};

use crate::error::{Error, Result};
use crate::output;
use crate::progress::Progress;
use crate::signals::Signals;
use crate::store::{self, Lease, NewJob, Store, StoredJob};
use dispatch::Stop;

/// What this process brings to any job it works on.
#[derive(Clone)]
pub(crate) struct Coordinator {
    pub store: Store,
    pub signals: Signals,
    pub timing: Timing,
    /// Runs at once, and as many questions to the judge.
    pub slots: usize,
    pub allow_host: bool,
}

/// A job that has not been frozen yet.
pub(crate) struct Plan {
    pub suite: Suite,
    pub source: String,
    pub folder: String,
    pub filtered: bool,
    pub purpose: Purpose,
    pub sandbox: SandboxKind,
    pub budget_usd: Option<f64>,
}

/// One process's work on one job.
struct Sitting {
    coordinator: Coordinator,
    id: JobId,
    job: Job,
    models: Models,
    sandbox: Sandbox,
    /// By agent.
    images: Vec<prepare::AgentImages>,
}

impl Coordinator {
    pub(crate) fn new(store: &Store, slots: u16, allow_host: bool) -> Result<Self> {
        let timing = Timing::from_env().map_err(Error::Usage)?;
        Ok(Self {
            store: store.clone(),
            signals: Signals::listen()?,
            timing,
            slots: slots.into(),
            allow_host,
        })
    }

    /// No job is stored unless everything that its runs need has been checked.
    pub(crate) async fn start(&self, plan: Plan) -> Result<JobId> {
        let Plan { suite, source, folder, filtered, purpose, sandbox: kind, budget_usd } = plan;
        let (id, began) = (JobId(store::new_id()), Instant::now());
        let (models, sandbox) = self.equip(&suite, &folder, kind, budget_usd).await?;
        self.leased(&id, &sandbox, async |lease| {
            let prepared = self.bench(&id, lease, &sandbox, &suite).prepare(None).await?;
            let (recipes, discovery, pickrate) =
                (prepared.recipes, prepared.discovery, env!("CARGO_PKG_VERSION").to_owned());
            let suite = suite.clone();
            let job = Job {
                format: job::FORMAT,
                pickrate,
                suite,
                folder,
                filtered,
                sandbox: kind,
                recipes,
                discovery,
                purpose,
            };
            self.store
                .create_job(NewJob { id: &id, job: &job, source: &source, budget_usd })
                .await?;
            output::note(format!(
                "Job {id}: {}, {} at a time.",
                count(job.suite.planned_runs(), "run"),
                self.slots
            ));
            let sitting = Sitting {
                coordinator: self.clone(),
                id: id.clone(),
                job,
                models,
                sandbox: sandbox.clone(),
                images: prepared.images,
            };
            Arc::new(sitting).conduct(lease, began).await
        })
        .await?;
        Ok(id)
    }

    /// Goes on from the job's frozen inputs, and tries again the runs that ended in an error.
    pub(crate) async fn resume(&self, id: &JobId) -> Result<()> {
        self.wait_until_free(id).await?;
        let (StoredJob { job, state, .. }, began) = (self.store.load(id).await?, Instant::now());
        let (models, sandbox) =
            self.equip(&job.suite, &job.folder, job.sandbox, state.budget_usd).await?;
        self.leased(id, &sandbox, async |lease| {
            let images =
                self.bench(id, lease, &sandbox, &job.suite).prepare(Some(&job)).await?.images;
            // An early stop rests on exactly the runs that its look saw, so those stay as they are.
            let early = state.stopped.as_ref().filter(|stopped| stopped.round < job.suite.repeats);
            let looked_at = early.and(job.stop_rule()).and_then(|rule| rule.subject(&job.suite));
            self.store.set_stopped(id, early).await?;
            self.store
                .requeue_failed(id, &looked_at.map(|(group, _)| group.prompts).unwrap_or_default())
                .await?;
            self.store.set_status(id, Status::Running, None).await?;
            output::note(format!("Resuming job {id}, {} at a time.", count(self.slots, "run")));
            let sitting = Sitting {
                coordinator: self.clone(),
                id: id.clone(),
                job: job.clone(),
                models,
                sandbox: sandbox.clone(),
                images,
            };
            Arc::new(sitting).conduct(lease, began).await
        })
        .await
    }

    /// A process that may have died is given until its lease runs out. One that renews it is at work.
    pub(crate) async fn wait_until_free(&self, id: &JobId) -> Result<()> {
        let Some(first) = self.store.leased_until(id).await? else { return Ok(()) };
        output::note(format!(
            "Another process holds job {id}. Waiting to see whether it is alive."
        ));
        let waiting = async {
            while let Some(until) = self.store.leased_until(id).await? {
                if until > first {
                    return Err(Error::Usage(format!(
                        "job {id} is still running; wait for it, or stop it with `pickrate cancel {id}`"
                    )));
                }
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
            Ok(())
        };
        self.signals.unless_interrupted(waiting).await
    }

    /// The checks that cost nothing, in the order in which users would mend what they find.
    async fn equip(
        &self,
        suite: &Suite,
        folder: &str,
        kind: SandboxKind,
        budget_usd: Option<f64>,
    ) -> Result<(Models, Sandbox)> {
        check_host(suite, Some(kind), self.allow_host)?;
        check_budget(suite, budget_usd)?;
        let models = Models::new(suite, folder, self.timing)?;
        if let Some((connector, live)) = models.live.as_ref().zip(suite.live.as_ref()) {
            let checked = async { connector.check(live).await.map_err(Error::Usage) };
            self.signals.unless_interrupted(checked).await?;
        }
        Ok((
            models,
            self.signals.unless_interrupted(async { Ok(Sandbox::open(kind).await?) }).await?,
        ))
    }

    fn bench<'a>(
        &'a self,
        id: &'a JobId,
        lease: &'a Lease,
        sandbox: &'a Sandbox,
        suite: &'a Suite,
    ) -> Bench<'a> {
        Bench { coordinator: self, id, lease, sandbox, suite }
    }

    /// Holds a lease while `work` runs, and leaves no container behind however it ends.
    pub(crate) async fn leased<T>(
        &self,
        id: &JobId,
        sandbox: &Sandbox,
        work: impl AsyncFnOnce(&Lease) -> Result<T>,
    ) -> Result<T> {
        let lease = self.store.lease(id, self.timing.lease).await?;
        let worked = async {
            self.store.reclaim(Some(&lease)).await?;
            sweep(&self.store, sandbox).await?;
            work(&lease).await
        };
        let worked = worked.await;
        let resigned = self.store.resign(lease).await;
        if let Err(error) = sweep(&self.store, sandbox).await
            && worked.is_ok()
        {
            output::warn(format!(
                "containers may be left, which `pickrate clean` removes: {error}"
            ));
        }
        worked.and_then(|result| Ok(resigned.map(|()| result)?))
    }
}

impl Sitting {
    async fn conduct(self: Arc<Self>, lease: &Lease, began: Instant) -> Result<()> {
        let store = &self.coordinator.store;
        let stop = self.stages(lease).await;
        let (status, reason) = match &stop {
            Ok(None) => (Status::at_the_end(&self.job.suite, &store.runs(&self.id).await?), None),
            Ok(Some(stop)) => stop.status(),
            Err(error) => (Status::Stopped, Some(output::safe(error))),
        };
        let noted = store
            .set_status(&self.id, status, reason.as_deref())
            .await
            .and(store.add_time(&self.id, began.elapsed()).await);
        match stop.and(noted.map_err(Error::from)) {
            Err(error) => Err(Error::Machine(format!(
                "{error}. Finish the job with `pickrate resume {}`",
                self.id
            ))),
            Ok(()) => Ok(()),
        }
    }

    /// `None` when all that the job needs has been run.
    async fn stages(self: &Arc<Self>, lease: &Lease) -> Result<Option<Stop>> {
        let (store, suite) = (&self.coordinator.store, &self.job.suite);
        let stored = store.load(&self.id).await?;
        let mut progress = Progress::new(suite, &stored.runs);
        let Some(rule) = self.job.stop_rule() else {
            let stop = self.dispatch(lease, u32::MAX, &stored.runs, &mut progress).await?;
            drop(progress);
            return match (stop, self.job.gate()) {
                (None, Some(gate)) => self.confirm(gate, lease).await,
                (stop, _) => Ok(stop),
            };
        };
        if let Some(stopped) = &stored.state.stopped {
            return self.dispatch(lease, stopped.round, &stored.runs, &mut progress).await;
        }
        // No run of a round starts before the look at the one before, so none is paid for in vain.
        let begun = stored
            .runs
            .iter()
            .filter(|record| record.score.is_some())
            .map(|record| record.run.repeat)
            .max();
        let mut unjudged = &stored.runs[..];
        for round in begun.unwrap_or(1)..=suite.repeats {
            if let Some(stop) =
                self.dispatch(lease, round, std::mem::take(&mut unjudged), &mut progress).await?
            {
                return Ok(Some(stop));
            }
            if let Some(stopped) = rule.look(suite, &store.runs(&self.id).await?, round) {
                store.set_stopped(&self.id, Some(&stopped)).await?;
                break;
            }
        }
        Ok(None)
    }

    /// Reruns each suspect class once, and then, if asked, the baseline's own configuration.
    async fn confirm(self: &Arc<Self>, gate: &Gate, lease: &Lease) -> Result<Option<Stop>> {
        let (store, job) = (&self.coordinator.store, &self.job);
        let mut runs = store.runs(&self.id).await?;
        let status = Status::at_the_end(&job.suite, &runs);
        if status != Status::Complete {
            return Ok(None);
        }
        let reruns =
            Trial { job, status, runs: &runs, baseline: gate.baseline.as_ref(), control: None }
                .reruns_needed();
        if !reruns.is_empty() {
            output::note(format!(
                "A class looks worse than the baseline. Making {} to confirm that.",
                count(reruns.len(), "fresh run")
            ));
            store.enqueue(&self.id, runs.len(), &reruns).await?;
            let mut progress = Progress::new(&job.suite, &store.runs(&self.id).await?);
            if let Some(stop) = self.dispatch(lease, u32::MAX, &[], &mut progress).await? {
                return Ok(Some(stop));
            }
            runs = store.runs(&self.id).await?;
        }
        let trial =
            Trial { job, status, runs: &runs, baseline: gate.baseline.as_ref(), control: None };
        if let Some(suite) = trial.control_suite().filter(|_| gate.rerun_baseline) {
            output::note(
                "The regression is confirmed. Running the baseline's own configuration again.",
            );
            // The regression stands whatever becomes of this.
            if let Err(error) = Box::pin(self.rerun_baseline(suite)).await {
                output::warn(format!(
                    "the baseline's configuration could not be run again: {error}"
                ));
            }
        }
        Ok(None)
    }

    async fn rerun_baseline(&self, suite: Suite) -> Result<()> {
        let Self { coordinator, id, job, .. } = self;
        let control = match coordinator.store.control_of(id).await? {
            Some(control) => coordinator.resume(&control).await.map(|()| control)?,
            None => {
                let (source, folder, purpose) = (
                    coordinator.store.load(id).await?.source,
                    job.folder.clone(),
                    Purpose::Control(id.clone()),
                );
                coordinator
                    .start(Plan {
                        suite,
                        source,
                        folder,
                        filtered: true,
                        purpose,
                        sandbox: job.sandbox,
                        budget_usd: None,
                    })
                    .await?
            }
        };
        match coordinator.store.load(&control).await?.state {
            state if state.status == Status::Complete => Ok(()),
            state => Err(Error::Machine(
                state.reason.unwrap_or_else(|| format!("job {control} is {}", state.status.name())),
            )),
        }
    }
}
