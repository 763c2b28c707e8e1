//! A manifest, filled in for one run.
//!
//! Config files are built as data and then serialised, so no name or text can break out of its place.
//! Placeholders are replaced only in the manifest's own strings, never in what a suite supplies.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Agent, Installation, Manifest, Mode, Setup, Switch, Transport, is_name_character};
use crate::folder::Folder;
use crate::input::Problem;
use crate::task::harbor;
use crate::task::verifier::Solution;

/// The gateway's path that answers once the harness has listed the tools of every server.
pub const LISTED: &str = "/listed";
/// The gateway's path to which a command-line tool's stand-in posts its arguments.
pub const PROGRAM: &str = "/program";
/// The folder of that stand-in, below the home folder.
const PROGRAMS: &str = ".local/bin";
/// The file that holds the prompt for `${prompt_file}`, relative to the home folder.
const PROMPT_FILE: &str = ".prompt";
/// The address for a harness's own service, `${own_host}`. The relay listens on 127.0.0.1 alone, so
/// its port is free at this address even where runs share a host.
const OWN_HOST: &str = "127.0.0.2";

/// What the relay is told to start.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Launch {
    pub command: Vec<String>,
    pub env: IndexMap<String, String>,
    /// The text of the harness's own files, keyed by path as in [`Setup::files`].
    pub files: IndexMap<String, String>,
    pub stdin: String,
    /// The suite's files, and text to add to the end of files. They are keyed as `files` are.
    pub installed: Folder,
    pub appended: IndexMap<String, String>,
    /// Paths in the workspace that are removed before any of those is written.
    pub removed: Vec<String>,
    /// A folder to put first on the path.
    pub programs: Option<String>,
}

/// Which of a run's starts of its harness a launch is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Leg {
    Only,
    /// The first of a conversation.
    First,
    Later,
}

/// A manifest's [`WarmUp`](super::WarmUp), filled in, with the launch that it holds back.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WarmStart {
    pub service: Vec<String>,
    pub poll: Vec<String>,
    /// The address of [`LISTED`].
    pub listed: String,
    pub settle_ms: u64,
    pub command: Vec<String>,
    pub stdin: String,
    pub keep_open: bool,
}

/// Where things are, as seen from inside the sandbox.
#[derive(Clone, Debug)]
pub struct Places {
    /// The origin on which the relay listens.
    pub gateway: String,
    pub home: String,
    /// The folder of the harness's package.
    pub harness: String,
    /// The command that starts the relay's executable.
    pub pickrate: Vec<String>,
}

/// Each placeholder's name and its words. A placeholder that is a whole list item becomes one item for each word.
type Variables = [(&'static str, Vec<String>)];

/// What the user says in one start of a harness.
#[derive(Clone, Copy, Debug)]
pub struct Message<'a> {
    pub text: &'a str,
    /// The run's seed.
    pub seed: u64,
    pub leg: Leg,
}

impl<'a> Message<'a> {
    /// The prompt of a run that has no follow-up.
    pub fn only(text: &'a str, seed: u64) -> Self {
        Self { text, seed, leg: Leg::Only }
    }
}

impl Launch {
    /// Fills in the manifest for one start of a run's harness, with all that the run has installed.
    pub fn of_a_run(
        agent: &Agent,
        variant: &Setup,
        installation: &Installation,
        places: &Places,
        message: Message<'_>,
    ) -> Result<Self, Problem> {
        let leg = message.leg;
        let mut agent = agent.clone();
        let mut variant = variant.clone();
        let manifest = &mut agent.harness.manifest;
        if let Some((plugins, folder)) = manifest.plugins.as_ref().zip(installation.plugin.as_ref())
        {
            let folder = [("folder", vec![format!("{}/{folder}", places.home)])];
            variant.args.extend(plugins.args.iter().map(|word| fill(word, &folder)));
        }
        variant
            .args
            .extend(manifest.task_args.iter().filter(|_| installation.is_for_a_task).cloned());
        if let Some(follow_up) = manifest.follow_up.as_ref().filter(|_| leg != Leg::Only) {
            manifest.command.retain(|word| !follow_up.without.contains(word));
            variant.args.extend(follow_up.args.iter().filter(|_| leg == Leg::Later).cloned());
        }
        let servers =
            Vec::from_iter(installation.servers.iter().map(|server| server.name.as_str()));
        let mut launch = Self::new(&agent, &variant, &servers, places, message)?;
        launch.programs =
            installation.program.as_ref().map(|_| format!("{}/{PROGRAMS}", places.home));
        if leg == Leg::Later {
            // The agent may have changed the other files since they were written.
            launch.files.retain(|path, _| *path == format!("~/{PROMPT_FILE}"));
            return Ok(Self { installed: Folder::default(), ..launch });
        }
        launch.installed.add(".", &installation.files);
        launch.appended = installation.notes.clone();
        launch.removed = installation.removed.clone();
        Ok(installation
            .program
            .iter()
            .fold(launch, |launch, program| launch.with_stand_in(&program.name, places)))
    }

    /// Adds a script called `name` that passes its arguments to the gateway.
    fn with_stand_in(mut self, name: &str, places: &Places) -> Self {
        let start = ["internal".into(), "program".into(), format!("{}{PROGRAM}", places.gateway)];
        let quoted = places
            .pickrate
            .iter()
            .chain(&start)
            .map(|word| format!("'{}'", word.replace('\'', r"'\''")));
        self.files.insert(
            format!("~/{PROGRAMS}/{name}"),
            format!("#!/bin/sh\nexec {} \"$@\"\n", Vec::from_iter(quoted).join(" ")),
        );
        // A login shell sets its path anew.
        self.appended
            .insert("~/.profile".into(), format!("export PATH=\"$HOME/{PROGRAMS}:$PATH\""));
        self
    }

    /// Fills in the manifest for one run. `servers` are in the order of their stubs, each served at `/mcp/NUMBER`.
    pub fn new(
        agent: &Agent,
        variant: &Setup,
        servers: &[&str],
        places: &Places,
        message: Message<'_>,
    ) -> Result<Self, Problem> {
        let manifest = &agent.harness.manifest;
        let setups = [&agent.setup, variant];
        let mode = agent
            .mode(variant)
            .ok_or_else(|| Problem::new("the harness lacks the discovery mode"))?;
        let switches = [
            (agent.shuffle, &manifest.shuffle),
            (agent.without_builtins, &manifest.without_builtins),
        ];
        let switches: Vec<&Switch> = switches
            .into_iter()
            .filter_map(|(on, switch)| switch.as_ref().filter(|_| on))
            .collect();
        let args =
            switches.iter().map(|switch| &switch.args).chain(setups.map(|setup| &setup.args));
        let variables =
            variables(agent, variant, places, message, args.flatten().cloned().collect());

        let env = manifest
            .env
            .iter()
            .chain(&mode.env)
            .map(|(name, value)| (name.clone(), fill(value, &variables)));
        let env = env.chain(setups.iter().flat_map(|setup| setup.env.clone())).collect();

        let mut config: IndexMap<&String, Value> = manifest
            .config
            .iter()
            .map(|(path, data)| (path, fill_value(&data.clone().into(), &variables)))
            .collect();
        if let Some(mcp) = &manifest.mcp {
            let transport = variant.transport.or(agent.setup.transport);
            let entries = server_entries(manifest, transport, mode, servers, places, &variables)
                .map_err(Problem::new)?;
            config.entry(&mcp.file).or_insert_with(|| Map::new().into())[&mcp.key] = entries;
        }
        if let Some(first) = config.values_mut().next() {
            for switch in switches {
                json_patch::merge(first, &fill_value(&switch.settings.clone().into(), &variables));
            }
            for settings in [&mode.settings, &agent.setup.settings, &variant.settings] {
                json_patch::merge(first, &settings.clone().into());
            }
        }
        let installed = files_of(setups, manifest).map_err(Problem::new)?;
        let files = config_files(config, &installed).map_err(Problem::new)?;
        Self { env, files, installed, ..Self::default() }
            .with_prompt(manifest, message.text, places, &variables)
            .map_err(Problem::new)
    }

    /// Adds the command, and the prompt by the route that the manifest names.
    fn with_prompt(
        mut self,
        manifest: &Manifest,
        prompt: &str,
        places: &Places,
        variables: &Variables,
    ) -> Result<Self, String> {
        let words =
            |words: &[String]| words.iter().flat_map(|word| fill_word(word, variables)).collect();
        self.command = words(&manifest.command);
        manifest.check_prompt(prompt)?;
        if manifest.command.iter().any(|word| word.contains("${prompt_file}")) {
            self.files.insert(format!("~/{PROMPT_FILE}"), prompt.to_owned());
        } else if manifest.longest_prompt().is_none() {
            self.stdin = prompt.to_owned();
        }
        let Some(warm_up) = &manifest.warm_up else { return Ok(self) };
        let line =
            warm_up.message.as_ref().map(|json| format!("{}\n", fill_value(json, variables)));
        let start = WarmStart {
            service: words(&warm_up.service),
            poll: words(&warm_up.poll),
            listed: format!("{}{LISTED}", places.gateway),
            settle_ms: warm_up.settle_ms,
            command: self.command,
            keep_open: line.is_some(),
            stdin: line.unwrap_or(self.stdin),
        };
        Ok(Self {
            command: [&places.pickrate[..], &["internal".into(), "warm-up".into()]].concat(),
            stdin: serde_json::to_string(&start).map_err(|error| error.to_string())?,
            ..self
        })
    }

    /// Carries out a task's solution in the agent's place. With none, it does nothing.
    pub fn of_a_solution(solution: Option<&Solution>, places: &Places) -> Self {
        let shell = |line: &str| ["sh", "-c", line].map(str::to_owned).into();
        match solution {
            None => Self { command: shell(":"), ..Self::default() },
            Some(Solution::Run(line)) => Self { command: shell(line), ..Self::default() },
            Some(Solution::Script(files, variables)) => {
                let mut installed = Folder::default();
                installed.add(harbor::SOLUTION, files);
                // As in Harbor, only the reward says whether it worked.
                let command = shell(&format!(
                    "({}) || :",
                    harbor::line_to_run(&format!("{}/solve.sh", harbor::SOLUTION))
                ));
                Self {
                    command,
                    installed,
                    env: variables.clone().into_iter().collect(),
                    ..Self::default()
                }
            }
            Some(Solution::Patch(files)) => {
                let patch = format!("{}/{}", places.home, Solution::PATCH);
                let command =
                    [&places.pickrate[..], &["internal".into(), "apply".into(), patch]].concat();
                let mut installed = Folder::default();
                installed.add("~", files);
                Self { command, installed, ..Self::default() }
            }
        }
    }

    /// Asks the harness for its version.
    pub fn version(manifest: &Manifest, places: &Places) -> Self {
        let variables = [("harness", vec![places.harness.clone()])];
        let program = manifest.command.iter().take(1);
        Self {
            command: program
                .chain(&manifest.version_args)
                .map(|word| fill(word, &variables))
                .collect(),
            // Variables that only a run can fill in, such as the gateway's address, are left out.
            env: (manifest.env.iter())
                .map(|(name, value)| (name.clone(), fill(value, &variables)))
                .filter(|(_, value)| !value.contains("${"))
                .collect(),
            ..Self::default()
        }
    }
}

fn variables(
    agent: &Agent,
    variant: &Setup,
    places: &Places,
    message: Message<'_>,
    args: Vec<String>,
) -> Vec<(&'static str, Vec<String>)> {
    let port = places.gateway.rsplit(':').next().unwrap_or_default();
    vec![
        ("gateway", vec![places.gateway.clone()]),
        ("home", vec![places.home.clone()]),
        ("harness", vec![places.harness.clone()]),
        ("pickrate", places.pickrate.clone()),
        ("model", vec![agent.model_name(variant)]),
        ("api", vec![agent.api.name().to_owned()]),
        ("seed", vec![message.seed.to_string()]),
        ("own_host", vec![OWN_HOST.to_owned()]),
        ("own_port", vec![port.to_owned()]),
        ("prompt", vec![message.text.to_owned()]),
        ("prompt_file", vec![format!("{}/{PROMPT_FILE}", places.home)]),
        ("args", args),
    ]
}

/// The files and skills that the agent and the variant add.
fn files_of(setups: [&Setup; 2], manifest: &Manifest) -> Result<Folder, String> {
    let mut files = Folder::default();
    setups.iter().for_each(|setup| files.add(".", &setup.files));
    for setup in setups.iter().filter(|setup| !setup.skills.is_empty()) {
        let folder =
            manifest.skills.as_ref().ok_or_else(|| format!("{} has no skills", manifest.name))?;
        files.add(&format!("~/{folder}"), &setup.skills);
    }
    Ok(files)
}

fn config_files(
    config: IndexMap<&String, Value>,
    installed: &Folder,
) -> Result<IndexMap<String, String>, String> {
    let file = |(path, data): (&String, Value)| match installed.entry(&format!("~/{path}")) {
        None => Ok((format!("~/{path}"), serialise(path, &data)?)),
        Some(_) => Err(format!(
            "`~/{path}` is the harness's own config; change it with `settings`, not `files`"
        )),
    };
    config.into_iter().map(file).collect()
}

fn server_entries(
    manifest: &Manifest,
    transport: Option<Transport>,
    mode: &Mode,
    servers: &[&str],
    places: &Places,
    variables: &Variables,
) -> Result<Value, String> {
    let template = manifest.mcp.as_ref().and_then(|mcp| match transport {
        Some(Transport::Http) => mcp.http.as_ref(),
        Some(Transport::Stdio) => mcp.stdio.as_ref(),
        None => mcp.http.as_ref().or(mcp.stdio.as_ref()),
    });
    let template = template
        .ok_or_else(|| format!("{} cannot reach a server over that transport", manifest.name))?;
    let entry = |(number, name): (usize, &&str)| {
        let name = match manifest.mcp.as_ref().is_some_and(|mcp| mcp.plain_names) {
            true => name.replace(|c| !is_name_character(c), "_"),
            false => (*name).to_owned(),
        };
        let url = format!("{}/mcp/{number}", places.gateway);
        let mut bridge = places.pickrate.clone();
        bridge.extend(["internal".into(), "bridge".into(), url.clone()]);
        let arguments = bridge.split_off(1);
        let mut variables = variables.to_vec();
        variables.extend([
            ("name", vec![name.clone()]),
            ("url", vec![url]),
            ("command", bridge),
            ("command_args", arguments),
        ]);
        let mut entry = fill_value(template, &variables);
        if !mode.server.is_empty() {
            json_patch::merge(&mut entry, &mode.server.clone().into());
        }
        (name, entry)
    };
    let entries = servers.iter().enumerate().map(entry);
    Ok(match manifest.mcp.as_ref().is_some_and(|mcp| mcp.list) {
        true => entries.map(|(_, entry)| entry).collect(),
        false => entries.collect(),
    })
}

fn serialise(path: &str, data: &Value) -> Result<String, String> {
    if path.ends_with(".toml") {
        toml::to_string(data)
            .map_err(|error| format!("the settings cannot be written as TOML: {error}"))
    } else {
        Ok(data.to_string())
    }
}

/// A copy of `template` with the placeholders in its keys and strings replaced.
pub fn fill_value(template: &Value, variables: &Variables) -> Value {
    match template {
        Value::String(text) => fill(text, variables).into(),
        Value::Object(map) => map
            .iter()
            .map(|(key, value)| (fill(key, variables), fill_value(value, variables)))
            .collect(),
        Value::Array(items) => items
            .iter()
            .flat_map(|item| match item {
                Value::String(word) => {
                    fill_word(word, variables).into_iter().map(Value::from).collect()
                }
                other => vec![fill_value(other, variables)],
            })
            .collect(),
        other => other.clone(),
    }
}

fn fill_word(word: &str, variables: &Variables) -> Vec<String> {
    let alone = word.strip_prefix("${").and_then(|rest| rest.strip_suffix('}'));
    match variables.iter().find(|(name, _)| Some(*name) == alone) {
        Some((_, words)) => words.clone(),
        None => vec![fill(word, variables)],
    }
}

/// Replaces the placeholders in one pass, so that a value which looks like a placeholder stays as it is.
pub fn fill(template: &str, variables: &Variables) -> String {
    let mut pieces = template.split("${");
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let known = piece.split_once('}').and_then(|(name, rest)| {
            variables
                .iter()
                .find(|(known, _)| *known == name)
                .map(|(_, words)| words.join(" ") + rest)
        });
        text += &known.unwrap_or_else(|| format!("${{{piece}"));
    }
    text
}
