//! One job as a worker holds it: its inputs, keys and images, with which it makes and judges runs.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use pickrate_core::harness::Stop;
use pickrate_core::job::plan::Run;
use pickrate_core::job::{Job, JobId, SandboxKind};
use pickrate_core::scoring::score::Case;

use pickrate_core::suite::Suite;
use pickrate_core::tally::{RunRecord, Status};
use pickrate_core::transcript::{FaultKind, Transcript};
use pickrate_worker::images::Observer;
use pickrate_worker::live::Session;
use pickrate_worker::sandbox::{Image, Spares};
use pickrate_worker::{Attempt, Halt, Sandbox, Timing, User};
use tokio_util::sync::CancellationToken;

use crate::error::{Error, Result};
use crate::judge::Judging;
use crate::redact;
use crate::setup::{self, AgentImages, Models};
use crate::signals::Signals;
use crate::store::{Claim, ClaimJournal, JobLedger, Scorer, Store};

#[async_trait]
pub(crate) trait JobRunner: Send + Sync {
    fn suite(&self) -> &Suite;
    /// The indices of the agents whose runs this worker can make.
    fn agents(&self) -> Vec<usize>;
    /// The indices of the agents whose twins share their replies.
    fn sharing_agents(&self) -> Vec<usize> {
        Vec::new()
    }
    fn judges(&self) -> bool;
    fn image_id(&self, run: Run) -> String;
    async fn attempt(&self, claim: &Claim, abort: &CancellationToken) -> Result<Transcript, Halt>;
    /// Waits for the engine after an attempt has lost its sandbox. Fails if the engine does not come back.
    async fn recover(&self) -> Result<(), Halt>;
    async fn judge(
        &self,
        record: &RunRecord,
        worker: &str,
        abort: &CancellationToken,
    ) -> Result<Option<Halt>>;
}

/// Makes the runner for a job that a worker has found in the store.
#[async_trait]
pub(crate) trait RunnerFactory: Send + Sync {
    async fn runner(&self, job: &JobId) -> Result<Arc<dyn JobRunner>>;
}

/// The store, sandbox and settings that a worker uses for every job.
#[derive(Clone)]
pub(crate) struct WorkerResources {
    pub store: Store,
    pub sandbox: Sandbox,
    pub signals: Signals,
    pub timing: Timing,
    pub allow_host: bool,
    pub slots: usize,
    /// The label of the worker's lease, which its spare containers carry.
    pub label: String,
}

pub(crate) struct SandboxRunner {
    resources: WorkerResources,
    id: JobId,
    job: Arc<Job>,
    models: Models,
    /// Keyed by the agent's index. Only the agents that this worker can run have an entry.
    images: HashMap<usize, AgentImages>,
    spares: Spares,
}

#[async_trait]
impl RunnerFactory for WorkerResources {
    /// Makes a runner for those of the job's agents, and its judge, that this machine has the keys and architecture for.
    async fn runner(&self, id: &JobId) -> Result<Arc<dyn JobRunner>> {
        let job = self.store.inputs(id).await?;
        let kind = self.sandbox.kind();
        if (job.sandbox == SandboxKind::Process) != (kind == SandboxKind::Process) {
            return Err(Error::Usage("it was made for another kind of sandbox".into()));
        }
        setup::check_host(&job.suite, Some(kind), self.allow_host)?;
        self.store.fill_for_runs(&job.suite).await?;
        let (models, mut lacks) = Models::available(&job.suite, &job.folder, self.timing)?;
        match setup::check_live(&models, &job.suite, &job.purpose).await {
            Ok(warning) => {
                warning.into_iter().for_each(|warning| tracing::warn!(job = %id, warning))
            }
            // No other worker would fare better.
            Err(error @ Error::Outdated(_)) => {
                self.store.stop(id, Status::Stopped, Some(&redact::safe(&error))).await?;
                return Err(error);
            }
            Err(error) => return Err(error),
        }
        let last = std::sync::Mutex::new(String::new());
        let observer: Observer = Arc::new(move |activity, _| {
            if let Some(mut last) = last.lock().ok().filter(|last| **last != activity) {
                tracing::info!("{}", redact::safe(activity));
                activity.clone_into(&mut last);
            }
        });
        let mut images = HashMap::new();
        for agent in models.agents.keys().copied() {
            match setup::images(
                &self.sandbox,
                &job.suite,
                agent,
                Some(&job.recipes[agent]),
                &observer,
            )
            .await
            {
                Ok(built) => drop(images.insert(agent, built)),
                Err(error) => lacks.push(error),
            }
        }
        if images.is_empty() && models.judge.is_none() && !lacks.is_empty() {
            return Err(lacks.remove(0));
        }
        for lack in lacks {
            tracing::warn!(job = %id, cause = redact::safe(lack), "part of a job is left to other workers");
        }
        Ok(Arc::new(SandboxRunner::new(self.clone(), id, job.into(), models, images)))
    }
}

impl SandboxRunner {
    pub(crate) fn new(
        resources: WorkerResources,
        id: &JobId,
        job: Arc<Job>,
        models: Models,
        images: HashMap<usize, AgentImages>,
    ) -> Self {
        let WorkerResources { store, sandbox, slots, label, .. } = &resources;
        let spares = Spares::new(sandbox, store.labels_for(id, label.clone()), *slots);
        Self { resources, id: id.clone(), job, models, images, spares }
    }

    fn image(&self, run: Run) -> &Image {
        self.images[&run.agent].of(&self.job.suite.prompts[run.prompt])
    }
}

#[async_trait]
impl JobRunner for SandboxRunner {
    fn suite(&self) -> &Suite {
        &self.job.suite
    }

    fn agents(&self) -> Vec<usize> {
        (0..self.job.suite.agents.len()).filter(|agent| self.images.contains_key(agent)).collect()
    }

    fn sharing_agents(&self) -> Vec<usize> {
        let Job { suite, shares, .. } = &*self.job;
        let has_twins = *shares && suite.variants.len() > 1;
        (0..suite.agents.len())
            .filter(|agent| has_twins && suite.agents[*agent].harness.manifest.varying.is_some())
            .collect()
    }

    fn judges(&self) -> bool {
        self.models.judge.is_some()
    }

    fn image_id(&self, run: Run) -> String {
        self.image(run).id.clone()
    }

    async fn attempt(&self, claim: &Claim, abort: &CancellationToken) -> Result<Transcript, Halt> {
        let WorkerResources { store, sandbox, timing, slots, .. } = &self.resources;
        let suite = self.suite();
        let run = claim.run;
        let variant = &suite.variants[run.variant];
        let prompt = &suite.prompts[run.prompt];
        let mut session = None;
        if let Some((connector, live)) =
            self.models.live.as_ref().zip(suite.live.as_ref()).filter(|_| variant.has_the_server())
        {
            if let Some(Err(cause)) = abort.run_until_cancelled(connector.reset(live)).await {
                return Ok(Transcript::failed(FaultKind::Server.because(cause)));
            }
            let journal = Arc::new(ClaimJournal { store: store.clone(), claim: claim.clone() });
            session = Some(Arc::new(Session::new(connector.clone(), live, variant, journal)));
        }
        let agent = &suite.agents[run.agent];
        let job = self.job.clone();
        let is_settled = move |so_far: &Transcript| Case::new(&job.suite, run, so_far).is_settled();
        let attempt = Attempt {
            suite,
            agent,
            twins: claim.twins.clone(),
            is_settled: (agent.stop == Some(Stop::Settled)).then(|| Arc::new(is_settled) as _),
            variant,
            prompt: &prompt.text,
            user: User::of(prompt, self.models.user.as_ref()),
            seed: run.seed(suite),
            discovery: Some(self.job.discovery[run.agent][run.variant]),
            upstream: self.models.agents[&run.agent].clone(),
            workspace: suite.workspace_of(variant, Some(prompt)),
            verifier: prompt.verifier(),
            verifier_image: self.images[&run.agent].of_its_verifier(prompt),
            caps: suite.caps(Some(prompt)),
            inspection: suite.inspection(prompt),
            responder: session.clone().map(|session| session as _),
            listing: None,
            ledger: Arc::new(JobLedger {
                store: store.clone(),
                job: self.id.clone(),
                run: Some(claim.id.number),
            }),
            sandbox,
            spares: Some(&self.spares),
            followed: claim.id.number as usize + slots <= suite.planned_runs(),
            image: self.image(run),
            labels: store.labels_for(&self.id, claim.label()),
            timing: *timing,
            abort: abort.clone(),
        };
        let transcript = attempt.run().await;
        if let Some(session) = session {
            session.close().await;
        }
        transcript
    }

    async fn recover(&self) -> Result<(), Halt> {
        let WorkerResources { sandbox, signals, timing, .. } = &self.resources;
        let waited = signals.drain.run_until_cancelled(sandbox.wait_until_up(timing.startup)).await;
        waited.unwrap_or(Ok(())).map_err(|error| Halt(error.to_string()))
    }

    async fn judge(
        &self,
        record: &RunRecord,
        worker: &str,
        abort: &CancellationToken,
    ) -> Result<Option<Halt>> {
        let judging = Judging {
            store: &self.resources.store,
            id: &self.id,
            suite: self.suite(),
            judge: self.models.judge.as_ref(),
            scorer: Scorer::Worker(worker),
        };
        Ok(judging.run(record, abort).await?)
    }
}
