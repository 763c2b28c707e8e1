//! One execution of a suite: everything its runs depend on, frozen before the first of them.
//!
//! [`stored`](crate::stored) has the form in which jobs are kept. A change that an older reader would misread needs a new [`FORMAT`].

pub mod plan;

mod baseline;
mod first_request;
mod settings;

pub use baseline::Baseline;
pub use first_request::FirstRequest;
pub use settings::{Bisect, Gate, PassedOver, StopRule, Stopped, Tune};

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::harness::{Discovery, Package};
use crate::suite::Suite;

pub const FORMAT: u32 = 3;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Job {
    pub format: u32,
    /// The version of pickrate that planned the job.
    pub pickrate: String,
    pub suite: Suite,
    /// The suite's folder, in which a judge command is run.
    pub folder: String,
    /// Whether flags left out any of the suite.
    pub filtered: bool,
    /// Whether the job is known to have all the suite's prompts, even if it is `filtered`.
    pub has_every_prompt: bool,
    pub sandbox: SandboxKind,
    /// One image recipe for each agent, in the suite's order.
    pub recipes: Vec<Recipe>,
    /// Indexed as `[agent][variant]`: the mode that the set-up check saw, and that every turn must be in.
    pub discovery: Vec<Vec<Discovery>>,
    pub purpose: Purpose,
    /// Warnings of wording that runs were not shown: what a harness drops or cuts, or a live server has changed.
    pub unshown: Vec<String>,
    /// Whether twins share their replies.
    pub shares: bool,
    /// Indexed as `[agent][variant]`: the system text and the tools of the first request in the set-up check.
    #[serde(skip)]
    pub first_requests: Vec<Vec<FirstRequest>>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    Run,
    /// An A/B. With no stop rule, every round is run.
    Ab(Option<StopRule>),
    Gate(Box<Gate>),
    /// A baseline's configuration, run again for the gated job with this id.
    Control(JobId),
    Tune(Box<Tune>),
    Bisect(Box<Bisect>),
}

/// A job's [`Purpose`], by name alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::IntoStaticStr, strum::EnumString)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Kind {
    Run,
    Ab,
    Gate,
    Control,
    Tune,
    Bisect,
}

impl Job {
    pub fn kind(&self) -> Kind {
        match self.purpose {
            Purpose::Run => Kind::Run,
            Purpose::Ab(_) => Kind::Ab,
            Purpose::Gate(_) => Kind::Gate,
            Purpose::Control(_) => Kind::Control,
            Purpose::Tune(_) => Kind::Tune,
            Purpose::Bisect(_) => Kind::Bisect,
        }
    }

    /// Whether any agent, the judge or the user is the simulated model.
    pub fn is_simulated(&self) -> bool {
        self.suite.models().any(|model| model.is_simulated())
    }

    /// Whether the job has a place in its suite's trend.
    pub fn is_in_the_trend(&self) -> bool {
        matches!(self.kind(), Kind::Run | Kind::Gate) && (!self.filtered || self.has_every_prompt)
    }

    /// A warning for each agent whose harness and model are known not to work together.
    pub fn cautions(&self) -> Vec<String> {
        let agents = self.suite.agents.iter().zip(&self.discovery);
        agents
            .filter_map(|(agent, modes)| modes.iter().find_map(|mode| agent.caution(Some(*mode))))
            .collect()
    }

    /// Its own suite, and that of a gate's baseline.
    pub fn suites(&self) -> impl Iterator<Item = &Suite> {
        let baseline = self.gate().and_then(|gate| gate.baseline.as_ref());
        [&self.suite].into_iter().chain(baseline.map(|baseline| &baseline.suite))
    }

    pub fn stop_rule(&self) -> Option<&StopRule> {
        if let Purpose::Ab(rule) = &self.purpose { rule.as_ref() } else { None }
    }

    pub fn tune(&self) -> Option<&Tune> {
        if let Purpose::Tune(tune) = &self.purpose { Some(tune) } else { None }
    }

    pub fn bisect(&self) -> Option<&Bisect> {
        if let Purpose::Bisect(bisect) = &self.purpose { Some(bisect) } else { None }
    }

    pub fn gate(&self) -> Option<&Gate> {
        if let Purpose::Gate(gate) = &self.purpose { Some(gate) } else { None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum SandboxKind {
    Docker,
    Kubernetes,
    Process,
}

/// What an agent's image is made of, apart from the relay of whichever worker builds it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Recipe {
    pub architecture: String,
    pub base: Base,
    pub package: Option<Package>,
    /// The version of the protocol between relay and worker when the job was planned. Each worker brings its own relay.
    pub tunnel: u32,
}

impl Recipe {
    /// This recipe, with a workspace's own image as its base. A verifier's needs no harness.
    pub fn on(&self, image: &str, has_a_harness: bool) -> Self {
        let package = self.package.clone().filter(|_| has_a_harness);
        Self { base: Base::Own { image: image.to_owned() }, package, ..self.clone() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum Base {
    /// No base: `builtin` needs none, and the process sandbox has none.
    None,
    /// A slim Debian with common tools.
    Debian { image: String },
    /// The host's own shell, core utilities and libraries.
    Host,
    /// A workspace's own image, as it is.
    Own { image: String },
}

impl fmt::Display for Base {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::None => f.write_str("none"),
            Self::Debian { image } | Self::Own { image } => f.write_str(image),
            Self::Host => f.write_str("the host's shell and core utilities"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct JobId(pub String);

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// A run's job and its place in the queue, from 1: `JOB-NUMBER`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RunId {
    pub job: JobId,
    pub number: u32,
}

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.job, self.number)
    }
}

/// Parses `JOB-NUMBER`. A number alone gives an empty job id, which stands for the latest job.
impl FromStr for RunId {
    type Err = &'static str;

    fn from_str(written: &str) -> Result<Self, Self::Err> {
        let (job, number) = written.rsplit_once('-').unwrap_or(("", written));
        let number = number.parse().map_err(|_| {
            "expected a job and a run's number, as in 3f9a01c2-7, or only the number for the \
             latest job"
        })?;
        Ok(Self { job: JobId(job.to_owned()), number })
    }
}
