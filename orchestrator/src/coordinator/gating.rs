//! Takes a gated job through its looks and its reruns.

use std::path::Path;

use pickrate_core::experiment::gate::GatedJob;
use pickrate_core::job::{Gate, Purpose};
use pickrate_core::suite::Suite;
use pickrate_core::tally::{RunRecord, Status};

use super::rounds::{Rounds, Stop, Wait};
use super::{Event, Plan, Resumption};
use crate::error::{Error, Result};
use crate::{lost_files, suites};

impl Rounds<'_> {
    pub(super) async fn gate(&self, gate: &Gate, runs: Vec<RunRecord>) -> Result<Option<Stop>> {
        let job = &*self.job;
        let mut wait = Wait::begin(&*self.coordinator.reporter, job, &runs);
        loop {
            if let Some(stop) = self.await_rounds(u32::MAX, &mut wait).await? {
                return Ok(Some(stop));
            }
            let runs = &self.coordinator.store.runs(self.id).await?;
            let gated = GatedJob {
                job,
                status: Status::Running,
                runs,
                baseline: gate.baseline.as_ref(),
                control: None,
            };
            // A look that is taken after a rerun has begun would put the night's runs behind it.
            let next = gated.runs_to_the_next_look();
            if next.is_empty() || runs.iter().any(|run| run.is_rerun(&job.suite)) {
                break;
            }
            self.leader.enqueue(runs.len(), &next).await?;
        }
        drop(wait);
        self.confirm(gate).await
    }

    /// Reruns each suspect class once, and then, if asked, the baseline's own configuration.
    async fn confirm(&self, gate: &Gate) -> Result<Option<Stop>> {
        let store = &self.coordinator.store;
        let job = &*self.job;
        let mut runs = store.runs(self.id).await?;
        let status = Status::at_the_end(&job.suite, &runs);
        if status != Status::Complete {
            return Ok(None);
        }
        let reruns =
            GatedJob { job, status, runs: &runs, baseline: gate.baseline.as_ref(), control: None }
                .reruns_needed();
        if !reruns.is_empty() {
            self.report(Event::Confirming(reruns.len()));
            if !runs.iter().any(|run| run.is_rerun(&job.suite)) {
                // Else the list of jobs would count the rerun in place of the runs that an early stop spared.
                self.leader.close_plan().await?;
            }
            self.leader.enqueue(runs.len(), &reruns).await?;
            if let Some(stop) = self.await_all(store.runs(self.id).await?).await? {
                return Ok(Some(stop));
            }
            runs = store.runs(self.id).await?;
        }
        let gated =
            GatedJob { job, status, runs: &runs, baseline: gate.baseline.as_ref(), control: None };
        if let Some(suite) = gated.control_suite().filter(|_| gate.rerun_baseline) {
            self.report(Event::RerunningBaseline);
            // The regression stands even if this rerun fails.
            if let Err(error) = Box::pin(self.rerun_baseline(suite)).await {
                self.report(Event::BaselineNotRerun(&error));
            }
        }
        Ok(None)
    }

    async fn rerun_baseline(&self, suite: Suite) -> Result<()> {
        let coordinator = self.coordinator;
        let id = self.id;
        let job = &self.job;
        let control = match coordinator.store.control_of(id).await? {
            Some(control) => {
                coordinator.resume(&control, Resumption::default()).await.map(|()| control)?
            }
            None => {
                let project = suites::project_of(Path::new(&job.folder));
                lost_files::recover(&suite, &coordinator.store, project).await?;
                let source = coordinator.store.load(id).await?.source;
                let folder = job.folder.clone();
                let purpose = Purpose::Control(id.clone());
                coordinator
                    .start(Plan {
                        suite,
                        source,
                        folder,
                        filtered: true,
                        has_every_prompt: false,
                        purpose,
                        sandbox: job.sandbox,
                        budget_usd: None,
                        shares: job.shares,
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
