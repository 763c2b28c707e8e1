//! A suite, as jobs and baselines hold it.

use std::collections::BTreeMap;
use std::time::Duration;

use indexmap::IndexMap;

use super::Stored;
use crate::folder::Folder;
use crate::harness::{Agent, Discovery, Harness, Manifest, ServiceTier, Setup, Stop};
use crate::input::matcher::Fields;
use crate::input::{Globs, Pattern};
use crate::server::catalog::{Catalog, Server};
use crate::server::live::{Address, Live};
use crate::server::replies::Replies;
use crate::stats::Amount;
use crate::subject::{Inside, Part, Plugin, Section, Subject};
use crate::suite::{
    AmountThreshold, Decoys, Filter, Judge, JudgeBy, LeftOut, LeftOutTask, Suite, Threshold,
    Variant,
};
use crate::task::check::{Calls, Check, Metric, Text, ToolPattern, Want};
use crate::task::checkout::Checkout;
use crate::task::harbor::{Apart, Artifact, Environment, Rewarding};
use crate::task::prompt::{Class, Prompt};
use crate::task::verifier::{Solution, Task, Verifier};
use crate::task::workspace::Workspace;
use crate::wire::model::{Api, Auth, Model, Price, Provider};

as_written!(Catalog, Manifest, Replies, Price, Pattern, Globs);
as_written!(Amount, Api, Auth, Class, Discovery, ServiceTier, Stop, Want);

structs! {
    Suite {
        name: String,
        server_name: String,
        live: Option<Live>,
        #[serde(default)]
        inside: Option<Inside>,
        decoys: Vec<Server>,
        decoy_replies: BTreeMap<String, Replies>,
        #[serde(default)]
        decoy_skills: BTreeMap<String, Folder>,
        #[serde(default)]
        user: Option<Model>,
        workspace: Workspace,
        agents: Vec<Agent>,
        #[serde(default)]
        checkouts: BTreeMap<String, Checkout>,
        #[serde(default)]
        builds: BTreeMap<String, Folder>,
        variants: Vec<Variant>,
        prompts: Vec<Prompt>,
        metrics: Vec<Metric>,
        judge: Option<Judge>,
        thresholds: Vec<Threshold>,
        #[serde(default)]
        amount_thresholds: Vec<AmountThreshold>,
        prices: BTreeMap<String, Price>,
        repeats: u32,
        max_turns: u32,
        timeout: Duration,
        seed: u64,
        #[serde(default)]
        left_out: LeftOut,
    }

    #[derive(Default)]
    LeftOut {
        agents: Vec<String>,
        classes: Vec<Class>,
        filters: Vec<Filter>,
        #[serde(default)]
        tasks: Vec<LeftOutTask>,
    }
    LeftOutTask {
        id: String,
        reason: String,
    }
    Checkout {
        after: Option<String>,
        removed: Vec<String>,
        files: Folder,
    }
    Task {
        verifier: Option<Verifier>,
        solution: Option<Solution>,
        max_turns: Option<u32>,
        timeout: Option<Duration>,
        makes_its_program: bool,
    }
    Verifier {
        files: Folder,
        remove: Vec<String>,
        run: String,
        timeout: Duration,
        #[serde(default)]
        tests: Globs,
        keep: Globs,
        rewarding: Option<Box<Rewarding>>,
    }
    Rewarding {
        user: Option<String>,
        variables: BTreeMap<String, String>,
        apart: Option<Apart>,
    }
    Apart {
        workspace: Workspace,
        artifacts: Vec<Artifact>,
    }
    Artifact {
        source: String,
        exclude: Vec<String>,
    }
    Environment {
        user: Option<String>,
        folder: Option<String>,
        variables: BTreeMap<String, String>,
        memory_mb: Option<u64>,
    }
    Section {
        title: String,
        tokens: u64,
    }
    AmountThreshold {
        amount: Amount,
        class: Option<Class>,
        variant: Option<String>,
        floor: Option<f64>,
        ceiling: Option<f64>,
        rise: Option<f64>,
    }

    Server {
        name: String,
        catalog: Catalog,
    }

    Live {
        address: Address,
        reads: Vec<String>,
        writes: Vec<String>,
        concurrency: Option<u32>,
        reset: Option<Vec<String>>,
        timeout: Duration,
        #[serde(default)]
        recorded: Option<Catalog>,
    }

    Workspace {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        checkout: Option<String>,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        is_a_commit: bool,
        files: Folder,
        setup: Vec<String>,
        image: Option<String>,
        network: Option<bool>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        environment: Option<Environment>,
    }

    Agent {
        name: String,
        harness: Harness,
        model: Model,
        api: Api,
        setup: Setup,
        shuffle: bool,
        stop: Option<Stop>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        tier: Option<ServiceTier>,
        #[serde(skip)]
        without_builtins: bool,
    }

    Harness {
        manifest: Manifest,
        version: Option<String>,
    }

    Provider {
        name: String,
        apis: Vec<Api>,
        base_url: Option<String>,
        #[serde(default)]
        exact: bool,
        #[serde(default)]
        auth: Option<Auth>,
        #[serde(default)]
        headers: IndexMap<String, String>,
    }

    Variant {
        name: String,
        #[serde(default = "a_server")]
        subject: Subject,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        without: bool,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        lacks: Option<Section>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        decoys: Option<Decoys>,
        server: Server,
        renamed_from: BTreeMap<String, String>,
        replies: Replies,
        setup: Setup,
    }

    Decoys {
        servers: Vec<Server>,
        replies: BTreeMap<String, Replies>,
        skills: BTreeMap<String, Folder>,
    }

    Prompt {
        id: String,
        class: Class,
        text: String,
        tags: Vec<String>,
        expect: Vec<Check>,
        holdout: bool,
        workspace: Workspace,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        then: Vec<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        goal: Option<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        task: Option<Task>,
    }

    Metric {
        name: String,
        check: Check,
        want: Want,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        is_for_held_out_only: bool,
    }

    Calls {
        tools: Vec<ToolPattern>,
        with: Fields,
        failed: Option<bool>,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        first: bool,
        min: usize,
        max: Option<usize>,
    }

    Judge {
        by: JudgeBy,
        threshold: f64,
        #[serde(default)]
        reasoning: bool,
    }

    Plugin {
        files: Folder,
        parts: BTreeMap<String, Part>,
        servers: Vec<(String, Option<String>)>,
    }

    Inside {
        command: Vec<String>,
        env: IndexMap<String, String>,
        files: Folder,
        timeout: Duration,
        #[serde(skip)]
        recorded: Option<Catalog>,
    }

    Threshold {
        class: Class,
        metric: String,
        variant: Option<String>,
        floor: Option<f64>,
        ceiling: Option<f64>,
    }
}

fn a_server() -> <Subject as Stored>::Form {
    Subject::Server.to_form()
}

enums! {
    Filter { Class(class: Class), Tag(tag: String), Id(id: String), }

    Subject { Server, Skill(files: Folder), Plugin(plugin: Plugin), Cli, AgentsMd, Nothing, }
    Solution { Patch(files: Folder), Run(line: String), Script(files: Folder, variables: BTreeMap<String, String>), }

    Part { Skill { folder: String }, Command { file: String }, Agent { file: String }, Tool { server: String }, }

    Address {
        Stdio { command: Vec<String>, env: IndexMap<String, String> },
        Http { url: String, headers: IndexMap<String, String> },
    }

    Model { Sim { alias: Option<String> }, Hosted { provider: Provider, name: String }, }

    Check {
        Called(calls: Calls),
        InOrder(checks: Vec<Check>),
        Searched(query: Option<Text>),
        Shell(line: Text),
        Reply(text: Text),
        File(path: String, text: Option<Text>),
        Command(line: String, status: i32),
        State(fields: Fields),
        Changed(paths: Globs),
        Verified,
        Judge(question: String),
        Expected,
        Not(check: Box<Check>),
        All(checks: Vec<Check>),
        Any(checks: Vec<Check>),
    }

    Text { Contains(text: String), Regex(pattern: Pattern), }

    ToolPattern {
        Own(tool: Option<String>),
        Decoy { server: String, tool: Option<String> },
        Builtin(tool: Option<String>),
    }

    JudgeBy { Model(model: Model), Command(words: Vec<String>), }
}
