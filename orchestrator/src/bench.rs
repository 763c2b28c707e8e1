//! The real store and the real worker's loop, with runs that only wait. It exists for the benchmarks alone.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use futures_util::future::try_join_all;
use pickrate_core::job::JobId;
use pickrate_core::job::plan::Run;
use pickrate_core::suite::Suite;
use pickrate_core::tally::{RunRecord, Status};
use pickrate_core::transcript::Transcript;
use pickrate_worker::Halt;
use tokio_util::sync::CancellationToken;

use crate::dispatch::{Dispatcher, JobRunner, Jobs, Metrics};
use crate::error::Result;
use crate::reading;
use crate::signals::Signals;
use crate::store::{self, Claim, Location, NewJob, Store};

/// A copy of the latest job in `from`, with other repeats, whose runs wait and then end as the original's did.
pub struct Replay<'a> {
    pub from: &'a Path,
    pub into: &'a Path,
    pub repeats: u32,
    pub workers: usize,
    pub slots: usize,
    pub wait: Duration,
}

pub struct Replayed {
    pub runs: usize,
    pub planning: Duration,
    pub running: Duration,
}

impl Replay<'_> {
    pub fn run(&self) -> Result<Replayed, String> {
        let runtime = tokio::runtime::Runtime::new().map_err(|error| error.to_string())?;
        runtime.block_on(self.replay()).map_err(|error| error.to_string())
    }

    async fn replay(&self) -> Result<Replayed> {
        let source = Store::open(&Location::parse(self.from)?).await?;
        let stored = source.load(&source.latest_job(None, None).await?).await?;
        let mut transcripts = std::collections::HashMap::new();
        for record in stored.runs.iter().filter(|record| record.run.repeat == 1) {
            let transcript =
                reading::conversation(&source, &stored.job.suite, &stored.state.id, record)
                    .await?
                    .transcript;
            transcripts.extend(transcript.map(|transcript| {
                ((record.run.agent, record.run.variant, record.run.prompt), transcript)
            }));
        }
        let mut job = stored.job;
        job.suite.repeats = self.repeats;
        let location = Location::parse(self.into)?;
        let id = JobId(store::new_id());
        let runs = job.suite.planned_runs();
        let store = Store::open(&location).await?;
        let began = Instant::now();
        let lease = store.lease(None, 0, Duration::from_secs(20)).await?;
        let new = NewJob { id: &id, job: &job, source: "bench", budget_usd: None };
        let leader = store.create_job(new, &lease).await?;
        let planning = began.elapsed();

        let runner = Arc::new(Waiter { suite: job.suite, transcripts, wait: self.wait });
        let signals = Signals::listen()?;
        let done = CancellationToken::new();
        let mut workers = Vec::new();
        for _ in 0..self.workers {
            let store = Store::open(&location).await?;
            let signals = signals.clone();
            let slots = self.slots;
            let jobs = Jobs::Own(id.clone(), runner.clone(), done.clone());
            workers.push(tokio::spawn(async move {
                let lease = store.lease(None, slots, Duration::from_secs(20)).await?;
                Dispatcher {
                    store: &store,
                    lease: &lease,
                    signals: &signals,
                    slots,
                    jobs,
                    metrics: Metrics::default(),
                }
                .run()
                .await?;
                store.resign(lease).await?;
                store.close().await;
                Result::<()>::Ok(())
            }));
        }
        let began = Instant::now();
        leader.open_rounds(u32::MAX).await?;
        while {
            let left = store.remaining(&id, u32::MAX).await?;
            left.queued || left.in_hand
        } {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        let running = began.elapsed();
        done.cancel();
        let ended = try_join_all(workers)
            .await
            .map_err(|error| crate::error::Error::Machine(error.to_string()))?;
        ended.into_iter().collect::<Result<()>>()?;
        leader.set_status(Status::Complete, None).await?;
        store.close().await;
        Ok(Replayed { runs, planning, running })
    }
}

struct Waiter {
    suite: Suite,
    transcripts: std::collections::HashMap<(usize, usize, usize), Transcript>,
    wait: Duration,
}

#[async_trait]
impl JobRunner for Waiter {
    fn suite(&self) -> &Suite {
        &self.suite
    }

    fn agents(&self) -> Vec<usize> {
        (0..self.suite.agents.len()).collect()
    }

    fn judges(&self) -> bool {
        false
    }

    fn image_id(&self, _: Run) -> String {
        "none".into()
    }

    async fn attempt(
        &self,
        Claim { run, .. }: &Claim,
        _: &CancellationToken,
    ) -> Result<Transcript, Halt> {
        tokio::time::sleep(self.wait).await;
        Ok(self.transcripts[&(run.agent, run.variant, run.prompt)].clone())
    }

    async fn recover(&self) -> Result<(), Halt> {
        Ok(())
    }

    async fn judge(&self, _: &RunRecord, _: &str, _: &CancellationToken) -> Result<Option<Halt>> {
        Ok(None)
    }
}
