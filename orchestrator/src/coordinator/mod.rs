//! Takes a job from its inputs to its last score.
//!
//! The coordinator keeps nothing that is not in the store, so a new job and a resumed one go the same
//! way: [`AgentSetup`] checks and builds all that runs need, and [`Rounds::run`] opens its rounds to the workers.

mod agent_setup;
mod events;
mod proposer;
mod rounds;
mod tuning;

pub(crate) use agent_setup::AgentSetup;
pub(crate) use events::{Awaited, Event, Reporter};

use std::sync::Arc;
use std::time::{Duration, Instant};

use pickrate_core::job::{self, Job, JobId, Purpose, SandboxKind};
use pickrate_core::suite::Suite;
use pickrate_core::tally::Status;
use pickrate_worker::{Sandbox, Timing};

use crate::dispatch::{SandboxRunner, WorkerResources};
use crate::error::{Error, Result};
use crate::setup::{
    AgentImages, Models, check_budget, check_host, check_results, check_secrets, sweep,
};
use crate::signals::Signals;
use crate::store::{self, Lease, NewJob, Store, StoredJob};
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
        } = plan;
        let (id, began) = (JobId(store::new_id()), Instant::now());
        check_results(&suite)?;
        if let Purpose::Tune(tune) = &purpose {
            proposer::connect(&suite, tune, self.timing, budget_usd)?;
        }
        let (models, sandbox) = self.connect(&suite, &folder, (kind, true), budget_usd).await?;
        self.leased(&id, &sandbox, async |lease| {
            let prepared = self.agent_setup(&id, lease, &sandbox, &suite).prepare(None).await?;
            let (recipes, discovery, pickrate) =
                (prepared.recipes, prepared.discovery, env!("CARGO_PKG_VERSION").to_owned());
            let suite = suite.clone();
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
                unshown: prepared.unshown,
            };
            for warning in job.unshown.iter().chain(&job.cautions()) {
                self.reporter.report(Event::Warning(warning));
            }
            self.store
                .create_job(NewJob { id: &id, job: &job, source: &source, budget_usd })
                .await?;
            let runs =
                job.tune().map_or(job.suite.planned_runs(), |tune| tune.outlook(&job.suite).runs());
            let slots = self.own_slots();
            self.reporter.report(Event::Started { id: &id, runs, slots });
            self.lead((&id, lease), job, (models, &sandbox, prepared.images), began).await
        })
        .await?;
        Ok(id)
    }

    /// Goes on from the job's frozen inputs, and tries again the runs that ended in an error.
    pub(crate) async fn resume(&self, id: &JobId, retry_writes: bool) -> Result<()> {
        self.wait_until_free(id).await?;
        let (StoredJob { job, state, runs, .. }, began) =
            (self.store.load(id).await?, Instant::now());
        // The job's set-up has been checked, so with no runs to make here there is no need of an engine.
        let kind = if self.works { job.sandbox } else { SandboxKind::Process };
        let (models, sandbox) =
            self.connect(&job.suite, &job.folder, (kind, self.works), state.budget_usd).await?;
        self.leased(id, &sandbox, async |lease| {
            let images = match self.works {
                true => {
                    self.agent_setup(id, lease, &sandbox, &job.suite)
                        .prepare(Some(&job))
                        .await?
                        .images
                }
                false => Vec::new(),
            };
            // An early stop rests on exactly the runs that the stop rule saw, so those are not tried again.
            let early = state.stopped.as_ref().filter(|stopped| stopped.round < job.suite.repeats);
            let looked_at = early.and(job.stop_rule()).and_then(|rule| rule.subject(&job.suite));
            self.store.set_stopped(id, early).await?;
            if retry_writes {
                self.store.forgive_writes(id).await?;
            }
            // Once a tune's final has begun, no run on an open prompt can change anything.
            let open =
                (0..job.suite.prompts.len()).filter(|prompt| !job.suite.prompts[*prompt].holdout);
            let raced = job
                .tune()
                .and_then(|tune| tune.finalist(&job.suite, &runs))
                .map(|_| open.collect());
            self.store
                .requeue_failed(
                    id,
                    &looked_at.map(|(group, _)| group.prompts).or(raced).unwrap_or_default(),
                )
                .await?;
            self.store.set_status(id, Status::Running, None).await?;
            self.reporter.report(
                match job.tune().is_none() && self.store.remaining(id, u32::MAX).await?.is_done() {
                    true => Event::NothingLeft(id),
                    false => Event::Resumed { id, slots: self.own_slots() },
                },
            );
            self.lead((id, lease), job.clone(), (models, &sandbox, images), began).await
        })
        .await
    }

    /// Waits for another coordinator's lease on the job to run out, in case it has died. Fails if the lease is renewed.
    pub(crate) async fn wait_until_free(&self, id: &JobId) -> Result<()> {
        let Some(first) = self.store.last_renewal(id).await? else { return Ok(()) };
        self.reporter.report(Event::HeldElsewhere(id));
        let waiting = async {
            while let Some(until) = self.store.last_renewal(id).await? {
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
        (kind, starts_any): (SandboxKind, bool),
        budget_usd: Option<f64>,
    ) -> Result<(Option<Models>, Sandbox)> {
        if starts_any {
            check_host(suite, Some(kind), self.allow_host)?;
        }
        check_budget(suite, budget_usd)?;
        check_secrets(suite)?;
        let models = self.works.then(|| Models::new(suite, folder, self.timing)).transpose()?;
        let opening = async {
            if let Some((connector, live)) =
                models.as_ref().and_then(|models| models.live.as_ref()).zip(suite.live.as_ref())
            {
                connector.check(live).await?;
            }
            Ok(Sandbox::open(kind).await?)
        };
        let sandbox = self.signals.unless_interrupted(opening).await?;
        Ok((models, sandbox))
    }

    fn resources(&self, sandbox: &Sandbox, lease: &Lease) -> WorkerResources {
        let Self { store, signals, timing, allow_host, slots, .. } = self.clone();
        let (sandbox, label) = (sandbox.clone(), lease.label());
        WorkerResources { store, sandbox, signals, timing, allow_host, slots, label }
    }

    /// Takes a job through its rounds, and anew each time that a tune has added variants, which its runner must know.
    async fn lead(
        &self,
        (id, lease): (&JobId, &Lease),
        mut job: Job,
        (mut models, sandbox, images): (Option<Models>, &Sandbox, Vec<AgentImages>),
        mut began: Instant,
    ) -> Result<()> {
        while self
            .rounds((id, lease), job, (models, sandbox, images.clone()))
            .run(lease, began)
            .await?
            == Pause::HasNewVariants
        {
            (job, began) = (self.store.inputs(id).await?, Instant::now());
            models = self
                .works
                .then(|| Models::new(&job.suite, &job.folder, self.timing))
                .transpose()?;
        }
        Ok(())
    }

    fn rounds<'a>(
        &'a self,
        (id, lease): (&'a JobId, &Lease),
        job: Job,
        (models, sandbox, images): (Option<Models>, &Sandbox, Vec<AgentImages>),
    ) -> Rounds<'a> {
        let (job, resources) = (Arc::new(job), self.resources(sandbox, lease));
        let images = images.into_iter().enumerate().collect();
        let runner = models.map(|models| {
            Arc::new(SandboxRunner::new(resources, id, job.clone(), models, images)) as _
        });
        Rounds {
            coordinator: self,
            id,
            job,
            runner,
            worker_ended: Default::default(),
            has_new_variants: Default::default(),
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
