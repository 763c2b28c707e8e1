//! A Harbor task's `task.toml`. As in Harbor, keys that are not known here are passed over.

use std::time::Duration;

use serde::Deserialize;
use toml::Value;

use crate::input::{File, Problem};
use crate::suite::caps::LONGEST_TIMEOUT;
use crate::task::harbor::Variables;

const NEWEST_SCHEMA: [u32; 2] = [1, 4];

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Config {
    schema_version: Option<String>,
    /// The former name of that.
    version: Option<String>,
    steps: Vec<Value>,
    pub artifacts: Vec<Value>,
    pub agent: Phase,
    pub verifier: Phase,
    pub solution: Phase,
    pub environment: Container,
}

/// The table of the agent, the verifier or the solution.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Phase {
    timeout_sec: Option<f64>,
    user: Option<Value>,
    pub env: Variables,
    pub network_mode: Option<Network>,
    environment_mode: Option<Mode>,
    pub environment: Option<Container>,
    collect: Vec<Value>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Mode {
    Shared,
    Separate,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Network {
    Public,
    #[serde(rename = "no-network")]
    Closed,
    Allowlist,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Container {
    pub docker_image: Option<String>,
    pub workdir: Option<String>,
    pub env: Variables,
    pub healthcheck: Option<Healthcheck>,
    network_mode: Option<Network>,
    allow_internet: Option<bool>,
    memory_mb: Option<f64>,
    /// As in `4G`.
    memory: Option<String>,
    os: Option<String>,
    gpus: u64,
    tpu: Option<Value>,
    mcp_servers: Vec<Value>,
    skills_dir: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Healthcheck {
    command: String,
    interval_sec: Option<f64>,
    start_period_sec: Option<f64>,
    retries: Option<u32>,
}

impl Config {
    pub(super) fn parse(file: &File) -> Result<Self, Problem> {
        toml::from_str(&file.text).map_err(|error| {
            file.problem(error.span().map(|span| file.line_at(span.start)), error.message())
        })
    }

    /// The first thing that the task needs and pickrate lacks.
    pub(super) fn lack(&self) -> Option<&'static str> {
        let any = |needs: fn(&Container) -> bool| {
            needs(&self.environment) || self.verifier.environment.as_ref().is_some_and(needs)
        };
        let schema = self.schema_version.as_ref().or(self.version.as_ref());
        let is_newer = |written: &String| {
            written
                .split('.')
                .take(2)
                .map(|part| part.parse().unwrap_or(u32::MAX))
                .gt(NEWEST_SCHEMA)
        };
        [
            (schema.is_some_and(is_newer), "a newer schema than 1.4"),
            (!self.steps.is_empty(), "several steps"),
            (any(|own| own.gpus > 0), "a GPU"),
            (any(|own| own.tpu.is_some()), "a TPU"),
            (
                any(|own| own.os.as_ref().is_some_and(|os| !os.eq_ignore_ascii_case("linux"))),
                "another system than Linux",
            ),
            (!self.environment.mcp_servers.is_empty(), "MCP servers of its own"),
            (self.environment.skills_dir.is_some(), "skills of its own"),
            (!self.verifier.collect.is_empty(), "`collect` commands"),
        ]
        .into_iter()
        .find_map(|(is_needed, what)| is_needed.then_some(what))
    }

    pub(super) fn verifies_apart(&self) -> bool {
        let Phase { environment_mode, environment, .. } = &self.verifier;
        environment_mode.map_or(environment.is_some(), |mode| mode == Mode::Separate)
    }
}

impl Phase {
    pub(super) fn timeout(&self) -> Option<Duration> {
        let time = Duration::try_from_secs_f64(self.timeout_sec?.ceil()).ok()?;
        Some(time.min(LONGEST_TIMEOUT)).filter(|time| !time.is_zero())
    }

    pub(super) fn user(&self) -> Option<String> {
        self.user.as_ref().map(|user| user.as_str().map_or(user.to_string(), str::to_owned))
    }
}

impl Container {
    pub(super) fn network(&self) -> Network {
        let allowed =
            if self.allow_internet == Some(false) { Network::Closed } else { Network::Public };
        self.network_mode.unwrap_or(allowed)
    }

    pub(super) fn memory_mb(&self) -> Option<u64> {
        let written = || {
            let size = self.memory.as_ref()?.trim().to_uppercase();
            let in_units = |unit| size.strip_suffix(unit)?.parse::<f64>().ok();
            in_units('G').map(|gigabytes| gigabytes * 1024.0).or(in_units('M'))
        };
        self.memory_mb.or_else(written).map(|size| size as u64)
    }
}

impl Healthcheck {
    /// A line for the shell that waits until the check passes.
    pub(super) fn wait(&self) -> String {
        let pause = self.interval_sec.unwrap_or(5.0).ceil().max(1.0);
        let tries = self
            .retries
            .unwrap_or(3)
            .saturating_add((self.start_period_sec.unwrap_or(0.0) / pause).ceil() as u32);
        let command = self.command.replace('\'', r"'\''");
        format!(
            "n=1; until bash -c '{command}'; do [ $n -lt {tries} ] || exit; n=$((n + 1)); sleep {pause}; done"
        )
    }
}
