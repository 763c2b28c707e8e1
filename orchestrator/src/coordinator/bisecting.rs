//! Takes a bisection through its steps. Each release that it tries is built and checked only then.

use std::sync::atomic::Ordering;

use pickrate_core::experiment::bisect::{Search, Step};
use pickrate_core::harness::{Agent, Harness};
use pickrate_core::job::{Bisect, Job, PassedOver, Purpose};
use pickrate_core::suite::Suite;
use pickrate_core::tally::Status;
use pickrate_worker::PreflightError;
use pickrate_worker::images::{ImageError, all_versions};

use super::Event;
use super::rounds::{Rounds, Stop};
use crate::error::{Error, Exit, Result};
use crate::redact;

impl Rounds<'_> {
    /// Returns `None` when the bisection is done, or its job has changed.
    pub(super) async fn bisect(&self, bisect: &Bisect) -> Result<Option<Stop>> {
        let store = &self.coordinator.store;
        let suite = &self.job.suite;
        loop {
            self.leader.close_plan().await?;
            if let Some(stop) = self.await_all(store.runs(self.id).await?).await? {
                return Ok(Some(stop));
            }
            let runs = &store.runs(self.id).await?;
            if Status::at_the_end(suite, runs) != Status::Complete {
                return Ok(None);
            }
            let step = Search { bisect, suite, runs }.next();
            self.report(Event::Bisecting { step: &step, suite });
            match step {
                Step::Search(next) | Step::Confirm(next) => {
                    self.leader.enqueue(runs.len(), &next).await?
                }
                Step::Add(version) => return self.add_release(bisect, version).await,
                Step::Done => return Ok(None),
            }
        }
    }

    /// Gives the job an agent for `version`, or notes why that cannot be.
    async fn add_release(&self, bisect: &Bisect, version: String) -> Result<Option<Stop>> {
        let mut job = Job::clone(&self.job);
        let major = version.split('.').next().and_then(|major| major.parse().ok());
        let [good, bad] = [0, 1].map(|end| &self.job.suite.agents[end]);
        let model =
            if major.is_some() && good.harness.manifest.major == major { good } else { bad };
        let harness = Harness { version: Some(version.clone()), ..model.harness.clone() };
        let agent = Agent { name: harness.to_string(), harness, ..model.clone() };
        let alone = Suite { agents: vec![agent.clone()], ..job.suite.clone() };
        let setup = self.coordinator.agent_setup(self.id, self.lease, self.sandbox, &alone);
        match setup.prepare(None).await {
            Ok(prepared) => {
                job.suite.agents.push(agent);
                job.recipes.extend(prepared.images.into_iter().map(|own| own.recipe));
                job.discovery.extend(prepared.discovery);
                job.first_requests.extend(prepared.first_requests);
            }
            Err(error) if error.exit() == Exit::Interrupted => {
                return Ok(Some((Status::Interrupted, None)));
            }
            Err(error) if is_the_releases(&error) => {
                // An engine or a registry that has gone away would fail every release.
                self.sandbox.wait_until_up(self.coordinator.timing.startup).await?;
                if matches!(error, Error::Image(_)) {
                    all_versions(&agent.harness).await?;
                }
                let cause = redact::safe(error).replace(", so nothing was run", "");
                self.report(Event::Warning(&format!("{version} is passed over: {cause}")));
                let mut bisect = bisect.clone();
                bisect.passed_over.push(PassedOver { version, cause });
                job.purpose = Purpose::Bisect(bisect.into());
            }
            Err(error) => return Err(error),
        }
        self.leader.set_inputs(&job, &[]).await?;
        self.has_new_arms.store(true, Ordering::Relaxed);
        Ok(None)
    }
}

fn is_the_releases(error: &Error) -> bool {
    match error {
        Error::Image(error) => matches!(
            error,
            ImageError::Download { .. }
                | ImageError::Checksum { .. }
                | ImageError::Both(..)
                | ImageError::Build { .. }
        ),
        Error::Preflight(error) => !matches!(error, PreflightError::Halted(_)),
        _ => false,
    }
}
