//! `search` and `see`, apart from how they are asked for: the command line and the library both come here.
//!
//! The conformance test and `import --git` start their sandboxes in the same way. None of them calls a model or needs a database.

mod conformance;
mod search;
mod targets;
mod try_outs;

pub(crate) use search::Search;

use std::collections::HashSet;
use std::path::PathBuf;

use futures_util::{StreamExt, stream};
use pickrate_core::discovery::see::{Sight, Sights};
use pickrate_core::harness::Agent;
use pickrate_core::job::SandboxKind;
use pickrate_core::suite::ArmIndex;
use pickrate_core::suite::Suite;
use pickrate_worker::images::{Images, Observer};
use pickrate_worker::sandbox::{Image, Labels};
use pickrate_worker::{Preflight, Sandbox, Timing};
use tokio_util::sync::CancellationToken;

use crate::error::{Error, Result};
use crate::setup::check_host;

/// Harnesses that run at once. Each keeps a core busy.
const AT_ONCE: usize = 4;

/// A server with its variants and rivals, and the harnesses to ask about it.
pub(crate) struct Study {
    /// The suite's agents are used if `harnesses` is empty.
    pub suite: Suite,
    pub harnesses: Vec<String>,
    pub models: Vec<String>,
    pub launcher: Launcher,
}

/// Starts harnesses outside any job.
pub(crate) struct Launcher {
    pub sandbox: SandboxKind,
    pub allow_host: bool,
    /// The `pickrate` executable.
    pub executable: PathBuf,
    pub observer: Observer,
    pub abort: CancellationToken,
}

/// A suite's agents, each ready to start.
struct ReadyAgents<'a> {
    launcher: &'a Launcher,
    suite: Suite,
    sandbox: Sandbox,
    images: Vec<Image>,
    labels: Labels,
    timing: Timing,
}

impl Study {
    pub(crate) async fn see(&self, results: bool) -> Result<Sights> {
        let agents = self.targets(false)?.into_iter().filter_map(|target| target.agent).collect();
        let ready = self.prepare(self.suite.clone(), agents).await?;
        let sight = async |ArmIndex { agent, variant }| -> Result<Sight> {
            let probe = ready.probe(agent);
            let mut sight = probe.see(variant).await?;
            if results {
                sight.results = Some(probe.see_results(variant).await?);
            }
            Ok(sight)
        };
        Ok(Sights::new(&self.suite.variants[0].server.name, ready.each_arm(sight).await?))
    }

    fn check_names(&self) -> Result<()> {
        for variant in &self.suite.variants {
            let mut seen = HashSet::new();
            if let Some(twice) =
                self.suite.servers(variant).find(|server| !seen.insert(&server.name))
            {
                return Err(Error::Usage(format!(
                    "the server name `{}` stands twice; give one another",
                    twice.name
                )));
            }
        }
        Ok(())
    }

    async fn prepare(&self, suite: Suite, agents: Vec<Agent>) -> Result<ReadyAgents<'_>> {
        let ready = self
            .launcher
            .prepare(Suite {
                agents,
                judge: None,
                user: None,
                inside: None,
                prompts: Vec::new(),
                ..suite
            })
            .await?;
        for (place, agent) in ready.suite.agents.iter().enumerate() {
            // A pinned checksum already says which version a package holds.
            if agent
                .harness
                .package(std::env::consts::ARCH)
                .is_some_and(|package| package.sha256.is_none())
            {
                ready.probe(place).check_version().await?;
            }
        }
        Ok(ready)
    }
}

impl Launcher {
    async fn prepare(&self, suite: Suite) -> Result<ReadyAgents<'_>> {
        suite.validate()?;
        check_host(&suite, Some(self.sandbox), self.allow_host)?;
        let needs = if suite.has_tasks() {
            pickrate_worker::images::Needs::of(&suite)
        } else {
            Default::default()
        };
        let building = async {
            let sandbox = Sandbox::open(self.sandbox).await?;
            let maker = Images::new(&sandbox, &self.executable, self.observer.clone())?;
            let mut images = Vec::new();
            for harness in suite.agents.iter().map(|agent| &agent.harness) {
                images.push(maker.image(harness, &maker.recipe(harness, needs).await?).await?);
            }
            Ok::<_, Error>((sandbox, images))
        };
        let (sandbox, images) =
            self.abort.run_until_cancelled(building).await.ok_or(Error::Interrupted)??;
        Ok(ReadyAgents {
            launcher: self,
            suite,
            sandbox,
            images,
            labels: Labels::of_no_job(),
            timing: Timing::from_env()?,
        })
    }
}

impl ReadyAgents<'_> {
    fn probe(&self, agent: usize) -> Preflight<'_> {
        let Self { launcher, suite, sandbox, images, labels, timing } = self;
        Preflight {
            suite,
            agent,
            sandbox,
            image: &images[agent],
            labels,
            timing: *timing,
            abort: &launcher.abort,
        }
    }

    /// Runs `probe` for each arm, and returns the results in order of agent and then variant. Every probe runs to its
    /// end, so that its container is removed.
    async fn each_arm<T>(&self, probe: impl AsyncFn(ArmIndex) -> Result<T>) -> Result<Vec<T>> {
        let names: indexmap::IndexSet<String> =
            self.suite.agents.iter().map(|agent| agent.harness.to_string()).collect();
        (self.launcher.observer)(&format!("Asking {}", Vec::from_iter(names).join(", ")), None);
        let probes = stream::iter(self.suite.arms()).map(|arm| probe(arm)).buffered(AT_ONCE);
        probes.collect::<Vec<_>>().await.into_iter().collect()
    }
}
