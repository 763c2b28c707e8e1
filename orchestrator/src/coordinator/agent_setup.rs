//! Builds each agent's image and checks its set-up.

use std::sync::Arc;

use futures_util::{StreamExt, stream};
use indexmap::{IndexMap, IndexSet};
use pickrate_core::harness::{Discovery, OwnTools};
use pickrate_core::job::{FirstRequest, Job, JobId, Purpose};
use pickrate_core::server::catalog::Listing;
use pickrate_core::suite::Suite;
use pickrate_core::task::check::Check;
use pickrate_core::transcript::Transcript;
use pickrate_worker::provider::Upstream;
use pickrate_worker::sandbox::{Image, Labels};
use pickrate_worker::{Ledger, Preflight, PreflightError, Sandbox, SetupReport};

use super::Coordinator;
use crate::error::{Error, Result};
use crate::setup::{AgentImages, check_drift, images, is_of_harbor_tasks};
use crate::store::Lease;

/// Makes a suite's agents ready to run.
pub(crate) struct AgentSetup<'a> {
    pub coordinator: &'a Coordinator,
    pub id: &'a JobId,
    pub lease: &'a Lease,
    pub sandbox: &'a Sandbox,
    pub suite: &'a Suite,
}

/// Each list has one entry for each agent, in the suite's order.
#[derive(Default)]
pub(crate) struct Prepared {
    pub images: Vec<AgentImages>,
    pub discovery: Vec<Vec<Discovery>>,
    pub first_requests: Vec<Vec<FirstRequest>>,
    /// Warnings of what the harnesses keep from the model. Unlike the lists above, it is for all agents together.
    pub unshown: Vec<String>,
    /// What any of the harnesses offered of its own.
    own_tools: OwnTools,
    /// What a server inside the sandbox listed.
    listing: Option<Listing>,
}

impl Prepared {
    /// Compares a server inside the sandbox with its saved catalog, as is done for any live server.
    pub(crate) fn check_the_server(mut self, suite: &Suite, purpose: &Purpose) -> Result<Self> {
        let recorded = suite.inside.as_ref().and_then(|inside| inside.recorded.as_ref());
        if let Some((recorded, served)) = recorded.zip(self.listing.take()) {
            self.unshown.extend(check_drift(recorded, served, purpose)?);
        }
        Ok(self)
    }

    /// Refuses a check on a `builtin/NAME` that no harness offered, since no run could call it. A `filtered` job
    /// gets a warning instead: the tool may be that of an agent or a variant that was left out.
    pub(crate) fn check_builtins(mut self, suite: &Suite, filtered: bool) -> Result<Self> {
        let named: IndexSet<&str> = suite.checks().flat_map(Check::builtins).collect();
        for name in named.into_iter().filter(|name| !self.own_tools.has(name)) {
            let message = format!(
                "check names `builtin/{name}`, and no harness of this job offers such a tool; {}",
                self.own_tools.suggest(name)
            );
            if !filtered {
                return Err(Error::Usage(format!("a {message}")));
            }
            self.unshown.push(format!("A {message}"));
        }
        Ok(self)
    }
}

impl AgentSetup<'_> {
    /// Builds each agent's images and checks its set-up. If `frozen` is given, the images follow that job's recipes.
    pub(crate) async fn prepare(&self, frozen: Option<&Job>) -> Result<Prepared> {
        let observer = self.coordinator.reporter.preparation();
        let mut prepared = Prepared::default();
        for agent in 0..self.suite.agents.len() {
            let building = images(
                self.sandbox,
                self.suite,
                agent,
                frozen.map(|job| &job.recipes[agent]),
                &observer,
            );
            let mut images = self.coordinator.signals.unless_interrupted(building).await?;
            observer(&format!("Checking the set-up of {}", self.suite.agents[agent].harness), None);
            let reports = self.check(agent, &images.usual, true).await?;
            reports.iter().for_each(|report| prepared.own_tools.add(&report.own_tools));
            prepared.listing = reports.iter().find_map(|report| report.listing.clone());
            prepared.discovery.push(reports.iter().map(|report| report.discovery).collect());
            prepared
                .first_requests
                .push(reports.iter().map(|report| report.first_request.clone()).collect());
            prepared.unshown.extend(self.unshown(agent, &reports));
            for (name, _) in
                self.suite.own_images().into_iter().filter(|(_, has_a_harness)| *has_a_harness)
            {
                let Some(image) = images.own.get(name) else { continue };
                match self.check(agent, image, false).await {
                    Err(
                        error @ (PreflightError::Failed { .. } | PreflightError::Version { .. }),
                    ) if frozen.is_none() && is_of_harbor_tasks(self.suite, name) => {
                        let cause = error.to_string().replace(", so nothing was run", "");
                        images.unusable.insert(name.clone(), format!("in its image, {cause}"));
                    }
                    reports => {
                        reports?.iter().for_each(|report| prepared.own_tools.add(&report.own_tools))
                    }
                }
            }
            prepared.images.push(images);
        }
        Ok(prepared)
    }

    /// Makes the one run of a trial's suite with its real model.
    pub(crate) async fn trial(
        &self,
        upstream: Upstream,
        ledger: Arc<dyn Ledger>,
    ) -> Result<Transcript> {
        let prepared = self.prepare(None).await?;
        let labels = self.coordinator.store.labels_for(self.id, self.lease.label());
        let preflight = self.preflight(0, &prepared.images[0].usual, &labels);
        let run = preflight.trial(upstream, prepared.discovery[0][0], ledger).await;
        run.map_err(|halt| Error::Machine(halt.0))
    }

    pub(super) fn preflight<'a>(
        &'a self,
        agent: usize,
        image: &'a Image,
        labels: &'a Labels,
    ) -> Preflight<'a> {
        let Self { coordinator, sandbox, suite, .. } = *self;
        Preflight {
            suite,
            agent,
            sandbox,
            image,
            labels,
            timing: coordinator.timing,
            abort: &coordinator.signals.drain,
        }
    }

    /// Warns once of each thing that the harness kept from the model, and names the variants unless it was all of them.
    fn unshown(&self, agent: usize, reports: &[SetupReport]) -> Vec<String> {
        let mut variants: IndexMap<&String, Vec<&str>> = IndexMap::new();
        for (variant, report) in self.suite.variants.iter().zip(reports) {
            report
                .unshown
                .iter()
                .for_each(|did| variants.entry(did).or_default().push(&variant.name));
        }
        let harness = &self.suite.agents[agent].harness;
        let warn = |(did, names): (&String, Vec<&str>)| match names.len() == reports.len() {
            true => format!("{harness} {did}."),
            false => format!("In variant {}, {harness} {did}.", names.join(" and ")),
        };
        variants.into_iter().map(warn).collect()
    }

    /// Checks the set-up of each variant, or of the first alone. Every check runs to its end, so that its container is removed.
    async fn check(
        &self,
        agent: usize,
        image: &Image,
        all_variants: bool,
    ) -> Result<Vec<SetupReport>, PreflightError> {
        let Self { coordinator, id, lease, suite, .. } = *self;
        let labels = coordinator.store.labels_for(id, lease.label());
        let preflight = self.preflight(agent, image, &labels);
        let setups = stream::iter(0..if all_variants { suite.variants.len() } else { 1 })
            .map(|variant| preflight.check_setup(variant))
            .buffered(coordinator.slots);
        let (version, setups) = tokio::join!(preflight.check_version(), setups.collect::<Vec<_>>());
        version.and(setups.into_iter().collect())
    }
}
