//! Checks what no single key decides: the size of the job, and that each agent can run each variant.

use std::collections::HashMap;

use super::ArmIndex;
use super::names::check_name;
use super::{Suite, Variant, agents};
use crate::folder::{Folder, check_relative};
use crate::harness::{Agent, Launch, Message, Package, Places, check_discovery};
use crate::input::Problem;
use crate::limits;
use crate::task::workspace::Inspection;

impl Suite {
    pub fn validate(&self) -> Result<(), Problem> {
        if self.planned_runs() > limits::RUNS_A_JOB {
            let runs = self.planned_runs();
            let limit = limits::RUNS_A_JOB;
            return Err(Problem::new(format!(
                "this makes {runs} runs, and the limit for a job is {limit}; lower `repeats`"
            )));
        }
        self.folders().try_for_each(Folder::check).map_err(Problem::new)?;
        for prompt in &self.prompts {
            let Inspection { files, commands, .. } = self.inspection(prompt);
            if files.len() + commands.len() > limits::INSPECTIONS {
                return Err(Problem::new(format!(
                    "the checks on prompt `{}` look at over {} files and commands, which is the limit",
                    prompt.id,
                    limits::INSPECTIONS
                )));
            }
            for harness in self.agents.iter().map(|agent| &agent.harness) {
                let refuse = |message| Problem::new(format!("prompt `{}`: {message}", prompt.id));
                [&prompt.text]
                    .into_iter()
                    .chain(&prompt.then)
                    .try_for_each(|text| harness.manifest.check_prompt(text))
                    .map_err(refuse)?;
                if prompt.is_a_conversation() && harness.manifest.follow_up.is_none() {
                    return Err(refuse(format!(
                        "{harness} cannot continue a conversation, so it takes no `then` or `goal`"
                    )));
                }
            }
        }
        if let Some(agent) =
            self.agents.iter().find(|agent| agent.stop.is_some() && self.has_tasks())
        {
            return Err(Problem::new(format!(
                "agent `{}` has `stop`, so it could solve no task; remove one of the two",
                agent.name
            )));
        }
        self.arms().try_for_each(|ArmIndex { agent, variant }| {
            let agent = &self.agents[agent];
            let variant = &self.variants[variant];
            self.check_arm(agent, variant).map_err(|message| {
                Problem::new(format!(
                    "agent `{}` with variant `{}`: {message}",
                    agent.name, variant.name
                ))
            })
        })
    }

    fn check_arm(&self, agent: &Agent, variant: &Variant) -> Result<(), Problem> {
        let manifest = &agent.harness.manifest;
        check_discovery(manifest, &variant.setup)?;
        check_name("harness", &manifest.name, "-_").map_err(Problem::new)?;
        agent
            .harness
            .packages(std::env::consts::ARCH)
            .iter()
            .try_for_each(check_package)
            .map_err(Problem::new)?;
        let installation = self.installation(agent, variant)?;
        let paths =
            installation.files.entries().map(|(path, _)| path).chain(installation.notes.keys());
        for path in paths {
            check_relative(path.strip_prefix("~/").unwrap_or(path)).map_err(Problem::new)?;
        }
        let names = Vec::from_iter(installation.servers.iter().map(|server| server.name.as_str()));
        let mut seen = HashMap::new();
        for name in &names {
            let on_the_wire = manifest.dialect.names.wire_name(name, "").flat();
            if let Some(other) = seen.insert(on_the_wire, name) {
                return Err(Problem::new(format!(
                    "the servers `{other}` and `{name}` get the same name; rename one"
                )));
            }
        }
        let places = Places {
            gateway: String::new(),
            home: String::new(),
            harness: String::new(),
            pickrate: Vec::new(),
        };
        Launch::of_a_run(agent, &variant.setup, &installation, &places, Message::only("", 0))
            .map(drop)
    }
}

/// Refuses an odd name or release. Both become arguments of pip and npm, which would also take an
/// option, a path or an address.
fn check_package(package: &Package) -> Result<(), String> {
    let scoped = package.name.strip_prefix('@').and_then(|name| name.split_once('/'));
    let words = scoped.map_or(vec![package.name.as_str()], |(scope, name)| vec![scope, name]);
    words.into_iter().try_for_each(|word| check_name("package", word, "-_."))?;
    agents::check_version(&package.release)
}
