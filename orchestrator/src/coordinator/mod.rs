//! Takes a job from its inputs to its last score.
//!
//! The coordinator keeps nothing that is not in the store, so a new job and a resumed one go the same
//! way: [`AgentSetup`] checks and builds all that runs need, and [`Rounds::run`] opens its rounds to the workers.

mod agent_setup;
mod bisecting;
mod events;
mod gating;
mod proposer;
mod rounds;
mod try_outs;
mod tuning;

pub(crate) use agent_setup::AgentSetup;
pub(crate) use events::{Awaited, Event, Reporter};

use std::sync::Arc;
use std::time::{Duration, Instant};

use pickrate_core::job::{self, Job, JobId, Purpose, SandboxKind};
use pickrate_core::suite::Suite;
use pickrate_core::tally::Status;
use pickrate_worker::{Sandbox, Timing};

use crate::dispatch::{JobRunner, SandboxRunner, WorkerResources};
use crate::error::{Error, Result};
use crate::setup::{
    AgentImages, Models, check_budget, check_host, check_live, check_results, check_secrets,
    images, sweep,
};
use crate::signals::Signals;
use crate::store::{self, Leader, Lease, NewJob, Store, StoreError, StoredJob};
use rounds::{Pause, Rounds};

/// What this process brings to any job it works on.
#[derive(Clone)]
pub(crate) struct Coordinator {
    pub store: Store,
    pub signals: Signals,
    pub timing: Timing,
    /// How many runs this process makes at once, and also how many it has judged at once.
    pub slots: usize,
    pub allow_host: bool,
    /// Whether this process makes runs itself, beside any other workers.
    pub works: bool,
    pub reporter: Arc<dyn Reporter>,
}

/// A job that has not been frozen yet.
pub(crate) struct Plan {
    pub suite: Suite,
    pub source: String,
    pub folder: String,
    pub filtered: bool,
    pub has_every_prompt: bool,
    pub purpose: Purpose,
    pub sandbox: SandboxKind,
    pub budget_usd: Option<f64>,
    /// Whether twins share their replies.
    pub shares: bool,
}

/// What `resume` may change about a job.
#[derive(Clone, Copy, Default)]
pub(crate) struct Resumption {
    /// A new budget, which may be none at all.
    pub budget_usd: Option<Option<f64>>,
    /// Whether runs that failed after a write to the live server are tried again.
    pub retry_writes: bool,
}

/// What this process holds while it leads a job.
struct Means<'a> {
    leader: Leader,
    lease: &'a Lease,
    sandbox: &'a Sandbox,
    /// One entry for each agent, if this process makes runs.
    images: Vec<AgentImages>,
}

impl Coordinator {
    pub(crate) fn new(
        store: &Store,
        slots: u16,
        allow_host: bool,
        reporter: Arc<dyn Reporter>,
    ) -> Result<Self> {
        let timing = Timing::from_env()?;
        Ok(Self {
            store: store.clone(),
            signals: Signals::listen()?,
            timing,
            slots: slots.into(),
            allow_host,
            works: false,
            reporter,
        })
    }

    /// Creates a job and runs it. The job is stored only after everything that its runs need has been checked.
    pub(crate) async fn start(&self, plan: Plan) -> Result<JobId> {
        let Plan {
            suite,
            source,
            folder,
            filtered,
            has_every_prompt,
            purpose,
            sandbox: kind,
            budget_usd,
            shares,
        } = plan;
        let id = JobId(store::new_id());
        let began = Instant::now();
        check_results(&suite)?;
        if let Purpose::Tune(tune) = &purpose {
            proposer::connect(&suite, tune, self.timing, budget_usd)?;
        }
        let (models, sandbox) = self.connect(&suite, &folder, kind, true, budget_usd).await?;
        let outdated = self.check_live(models.as_ref(), &suite, &purpose).await?;
        self.leased(&id, &sandbox, async |lease| {
            let setup = self.agent_setup(&id, lease, &sandbox, &suite);
            let prepared = setup.prepare(None).await?;
            let prepared =
                prepared.check_builtins(&suite, filtered)?.check_the_server(&suite, &purpose)?;
            let suite = setup.try_the_tasks(&prepared.images).await?;
            let recipes = prepared.images.iter().map(|own| own.recipe.clone()).collect();
            let discovery = prepared.discovery;
            let pickrate = env!("CARGO_PKG_VERSION").to_owned();
            let job = Job {
                format: job::FORMAT,
                pickrate,
                suite,
                folder,
                filtered,
                has_every_prompt,
                sandbox: kind,
                recipes,
                discovery,
                purpose,
                shares,
                first_requests: prepared.first_requests,
                unshown: outdated.into_iter().chain(prepared.unshown).collect(),
            };
            for warning in job.unshown.iter().chain(&job.cautions()) {
                self.reporter.report(Event::Warning(warning));
            }
            let new = NewJob { id: &id, job: &job, source: &source, budget_usd };
            let leader = self.store.create_job(new, lease).await?;
            let runs =
                job.tune().map_or(job.suite.planned_runs(), |tune| tune.outlook(&job.suite).runs());
            let slots = self.own_slots();
            self.reporter.report(Event::Started { id: &id, runs, slots });
            let means = Means { leader, lease, sandbox: &sandbox, images: prepared.images };
            self.lead(job, models, means, began).await
        })
        .await?;
        Ok(id)
    }

    /// Goes on from the job's frozen inputs, and tries again the runs that ended in an error.
    pub(crate) async fn resume(&self, id: &JobId, resumption: Resumption) -> Result<()> {
        self.wait_until_free(id).await?;
        let began = Instant::now();
        let StoredJob { job, state, .. } = self.store.load(id).await?;
        // The job's set-up has been checked, so with no runs to make here there is no need of an engine.
        // A bisection has more releases to check.
        let kind =
            if self.works || job.bisect().is_some() { job.sandbox } else { SandboxKind::Process };
        let budget_usd = resumption.budget_usd.unwrap_or(state.budget_usd);
        let (models, sandbox) =
            self.connect(&job.suite, &job.folder, kind, self.works, budget_usd).await?;
        self.check_live(models.as_ref(), &job.suite, &job.purpose).await?;
        self.leased(id, &sandbox, async |lease| {
            let leader = self.store.take_the_lead(id, lease).await?;
            // Another process may have led the job since it was read above.
            let stored = self.store.load(id).await?;
            let job = &stored.job;
            self.store.fill_for_runs(&job.suite).await?;
            let setup = self.agent_setup(id, lease, &sandbox, &job.suite);
            let images =
                if self.works { setup.prepare(Some(job)).await?.images } else { Vec::new() };
            self.reopen(&leader, &stored, resumption).await?;
            let models = self.models(job)?;
            self.lead(stored.job, models, Means { leader, lease, sandbox: &sandbox, images }, began)
                .await
        })
        .await
    }

    /// Queues the job's failed runs again, and marks it as running.
    async fn reopen(
        &self,
        leader: &Leader,
        stored: &StoredJob,
        resumption: Resumption,
    ) -> Result<()> {
        let StoredJob { job, state, runs, .. } = stored;
        if let Some(budget_usd) = resumption.budget_usd {
            leader.set_budget(budget_usd).await?;
        }
        if resumption.retry_writes {
            leader.forgive_writes().await?;
        }
        // An early stop rests on exactly the runs that the stop rule saw, so those are not tried again.
        let early = state.stopped.as_ref().filter(|stopped| stopped.round < job.suite.repeats);
        let looked_at = early.and(job.stop_rule()).and_then(|rule| rule.subject(&job.suite));
        leader.set_stopped(early).await?;
        // Once a tune's final has begun, no run on an open prompt can change anything.
        let open =
            (0..job.suite.prompts.len()).filter(|prompt| !job.suite.prompts[*prompt].holdout);
        let raced =
            job.tune().and_then(|tune| tune.finalist(&job.suite, runs)).map(|_| open.collect());
        let settled = looked_at.map(|(group, _)| group.prompts).or(raced).unwrap_or_default();
        leader.requeue_failed(&settled).await?;
        leader.set_status(Status::Running, None).await?;

        let may_queue_more = job.tune().is_some()
            || job.bisect().is_some()
            || job.gate().is_some_and(|gate| gate.stops_early)
            || (job.stop_rule().is_some() && state.stopped.is_none());
        let id = leader.job();
        self.reporter.report(
            match may_queue_more || !leader.remaining(u32::MAX).await?.is_done() {
                true => Event::Resumed { id, slots: self.own_slots() },
                false => Event::NothingLeft(id),
            },
        );
        Ok(())
    }

    /// Waits for another coordinator's lease on the job to run out, in case it has died. Fails if the lease is renewed.
    pub(crate) async fn wait_until_free(&self, id: &JobId) -> Result<()> {
        let Some(first) = self.store.last_renewal(id).await? else { return Ok(()) };
        self.reporter.report(Event::HeldElsewhere(id));
        let waiting = async {
            while let Some(until) = self.store.last_renewal(id).await? {
                if until > first {
                    return Err(StoreError::StillRunning(id.clone()).into());
                }
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
            Ok(())
        };
        self.signals.unless_interrupted(waiting).await
    }

    fn own_slots(&self) -> Option<usize> {
        self.works.then_some(self.slots)
    }

    /// Makes the free checks, in the order in which users would mend what they find, and opens the
    /// models and sandbox. `starts_any` says that this process will start sandboxes, if only to
    /// check the set-up. The models are `None` if it makes no runs.
    async fn connect(
        &self,
        suite: &Suite,
        folder: &str,
        kind: SandboxKind,
        starts_any: bool,
        budget_usd: Option<f64>,
    ) -> Result<(Option<Models>, Sandbox)> {
        if starts_any {
            check_host(suite, Some(kind), self.allow_host)?;
        }
        check_budget(suite, budget_usd)?;
        check_secrets(suite)?;
        let models = self.works.then(|| Models::new(suite, folder, self.timing)).transpose()?;
        let sandbox =
            self.signals.unless_interrupted(async { Ok(Sandbox::open(kind).await?) }).await?;
        Ok((models, sandbox))
    }

    /// Returns a warning if the live server has left its catalog behind.
    async fn check_live(
        &self,
        models: Option<&Models>,
        suite: &Suite,
        purpose: &Purpose,
    ) -> Result<Option<String>> {
        let Some(models) = models else { return Ok(None) };
        self.signals.unless_interrupted(check_live(models, suite, purpose)).await
    }

    fn resources(&self, sandbox: &Sandbox, lease: &Lease) -> WorkerResources {
        let Self { store, signals, timing, allow_host, slots, .. } = self.clone();
        let sandbox = sandbox.clone();
        let label = lease.label();
        WorkerResources { store, sandbox, signals, timing, allow_host, slots, label }
    }

    /// Takes a job through its rounds, and anew each time that it has gained variants or agents, which its runner must know.
    async fn lead(
        &self,
        mut job: Job,
        mut models: Option<Models>,
        mut means: Means<'_>,
        mut began: Instant,
    ) -> Result<()> {
        loop {
            match Box::pin(self.rounds(job, models, &means).run(began)).await {
                Ok(Pause::HasNewArms) => {}
                Ok(Pause::IsOver) => return Ok(()),
                Err(Error::Store(error @ StoreError::TakenOver(_))) => {
                    self.reporter.report(Event::Warning(&error.to_string()));
                    return Ok(());
                }
                Err(error) => return Err(error),
            }
            began = Instant::now();
            job = self.store.inputs(means.leader.job()).await?;
            self.store.fill_for_runs(&job.suite).await?;
            models = self.models(&job)?;
            while self.works
                && let Some(recipe) = job.recipes.get(means.images.len())
            {
                let observer = self.reporter.preparation();
                means.images.push(
                    images(means.sandbox, &job.suite, means.images.len(), Some(recipe), &observer)
                        .await?,
                );
            }
        }
    }

    /// `None` if this process makes no runs.
    fn models(&self, job: &Job) -> Result<Option<Models>> {
        self.works.then(|| Models::new(&job.suite, &job.folder, self.timing)).transpose()
    }

    fn rounds<'a>(&'a self, job: Job, models: Option<Models>, means: &'a Means<'_>) -> Rounds<'a> {
        let Means { leader, lease, sandbox, images } = means;
        let job = Arc::new(job);
        let runner = models.map(|models| -> Arc<dyn JobRunner> {
            let resources = self.resources(sandbox, lease);
            let images = images.iter().cloned().enumerate().collect();
            Arc::new(SandboxRunner::new(resources, leader.job(), job.clone(), models, images))
        });
        Rounds {
            coordinator: self,
            id: leader.job(),
            leader,
            lease,
            sandbox,
            job,
            runner,
            worker_ended: Default::default(),
            has_new_arms: Default::default(),
        }
    }

    fn agent_setup<'a>(
        &'a self,
        id: &'a JobId,
        lease: &'a Lease,
        sandbox: &'a Sandbox,
        suite: &'a Suite,
    ) -> AgentSetup<'a> {
        AgentSetup { coordinator: self, id, lease, sandbox, suite }
    }

    /// Holds a lease while `work` runs, and leaves no container behind however it ends.
    pub(crate) async fn leased<T>(
        &self,
        id: &JobId,
        sandbox: &Sandbox,
        work: impl AsyncFnOnce(&Lease) -> Result<T>,
    ) -> Result<T> {
        let lease =
            self.store.lease(Some(id), self.own_slots().unwrap_or(0), self.timing.lease).await?;
        let worked = async {
            self.store.reclaim(&lease).await?;
            sweep(&self.store, sandbox).await?;
            work(&lease).await
        };
        let worked = worked.await;
        sandbox.settle().await;
        let resigned = self.store.resign(lease).await;
        if let Err(error) = sweep(&self.store, sandbox).await
            && worked.is_ok()
        {
            self.reporter.report(Event::ContainersLeft(&error));
        }
        worked.and_then(|result| Ok(resigned.map(|()| result)?))
    }
}
