//! A job's frozen inputs.

use std::collections::{BTreeMap, BTreeSet};

use super::Stored;
use crate::harness::{Discovery, Package, Registry, Runtime};
use crate::job::{
    Base, Baseline, Bisect, FirstRequest, Gate, Job, JobId, PassedOver, Purpose, Recipe,
    SandboxKind, StopRule, Stopped, Tune,
};
use crate::stats::{Amount, Decision, Rerun, Sample, Tally};
use crate::suite::Suite;
use crate::task::prompt::Class;
use crate::wire::model::Model;

as_written!(JobId, Rerun, Registry, Runtime);

structs! {
    Job {
        format: u32,
        pickrate: String,
        suite: Suite,
        folder: String,
        filtered: bool,
        #[serde(default)]
        has_every_prompt: bool,
        sandbox: SandboxKind,
        recipes: Vec<Recipe>,
        discovery: Vec<Vec<Discovery>>,
        purpose: Purpose,
        #[serde(default)]
        unshown: Vec<String>,
        #[serde(default)]
        shares: bool,
        #[serde(default)]
        first_requests: Vec<Vec<FirstRequest>>,
    }
    FirstRequest {
        system: String,
        tools: BTreeMap<String, String>,
    }
    Bisect {
        releases: Vec<String>,
        class: Class,
        metric: String,
        passed_over: Vec<PassedOver>,
    }
    PassedOver {
        version: String,
        cause: String,
    }

    Recipe {
        architecture: String,
        base: Base,
        package: Option<Package>,
        tunnel: u32,
    }

    Package {
        registry: Registry,
        name: String,
        release: String,
        folder: String,
        sha256: Option<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        runtime: Option<Runtime>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        brotli: Vec<String>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        first_run: Vec<String>,
    }

    StopRule {
        class: Class,
        metric: String,
        margin: f64,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        amount: Option<Amount>,
    }

    Stopped {
        round: u32,
        level: f64,
        decision: Decision,
        agent: String,
    }

    Gate {
        baseline: Option<Baseline>,
        rerun_baseline: bool,
        #[serde(default)]
        rerun: Rerun,
        #[serde(default)]
        stops_early: bool,
        #[serde(default)]
        first_requests: Vec<Vec<FirstRequest>>,
    }

    Tune {
        proposer: Option<Model>,
        rename: bool,
        field: usize,
        race_runs: usize,
        surveys: bool,
        repeats: u32,
        earlier_finals: u32,
        proposals: u32,
        dropped: Vec<(String, String)>,
    }

    Baseline {
        job: JobId,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pooled: Vec<JobId>,
        created: String,
        complete: bool,
        served_models: Vec<BTreeSet<String>>,
        bases: Vec<String>,
        counts: Vec<Vec<Vec<Vec<Tally>>>>,
        #[serde(default)]
        amounts: Vec<Vec<Vec<Vec<Sample>>>>,
        #[serde(default)]
        saved_usd: Vec<f64>,
        suite: Suite,
    }
}

enums! {
    Purpose { Run, Ab(rule: Option<StopRule>), Gate(gate: Box<Gate>), Control(gated: JobId), Tune(tune: Box<Tune>), Bisect(bisect: Box<Bisect>), }

    SandboxKind { Docker, Kubernetes, Process, }

    #[serde(tag = "type")]
    Base { None, Debian { image: String }, Host, Own { image: String }, }

    Decision { Higher, Lower, Equivalent, Inconclusive, Continue, }
}
