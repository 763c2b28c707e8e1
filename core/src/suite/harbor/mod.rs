//! Reads a task in Harbor's format. One that needs what pickrate lacks is left out, and never run in some other way.

mod config;

use std::sync::LazyLock;

use regex::Regex;

use super::{Files, Selection, caps, workspace};
use crate::folder::{Entry, Folder, Mode, check_relative};
use crate::input::{At, Globs, Problem};
use crate::task::harbor::{self, Apart, Artifact, Environment, Rewarding, Variables};
use crate::task::verifier::{Solution, Task, Verifier};
use crate::task::workspace::Workspace;
use config::{Config, Container, Network, Phase};

pub(super) const CONFIG_FILE: &str = "task.toml";
const DOCKERFILE: &str = "Dockerfile";

pub(super) struct HarborTask {
    pub text: String,
    pub workspace: Workspace,
    pub task: Task,
}

pub(super) enum Unread {
    /// What the task needs, as in "a GPU".
    Lack(String),
    Problem(Problem),
}

impl From<Problem> for Unread {
    fn from(problem: Problem) -> Self {
        Self::Problem(problem)
    }
}

fn lack<T>(what: impl Into<String>) -> Result<T, Unread> {
    Err(Unread::Lack(what.into()))
}

pub(super) struct TaskFolder<'a> {
    pub path: &'a str,
    pub at: &'a At<'a>,
    pub files: &'a dyn Files,
    pub workspaces: &'a workspace::Reader<'a>,
}

impl TaskFolder<'_> {
    pub(super) fn read(&self) -> Result<HarborTask, Unread> {
        let read =
            |name| self.files.read(&self.within(name)).map_err(|problem| self.at.adopt(problem));
        let config = Config::parse(&read(CONFIG_FILE)?)?;
        config.lack().map_or(Ok(()), lack)?;
        if self.has("trajectory.json") {
            return lack("an earlier conversation");
        }
        if self.has("environment/docker-compose.yaml")
            || (config.verifies_apart() && self.has("tests/docker-compose.yaml"))
        {
            return lack("Docker Compose");
        }
        let image = config.environment.docker_image.as_ref();
        let workspace = self.workspace(&config.environment, &config.agent, image, "environment")?;
        let solution = self.has("solution/solve.sh").then(|| {
            let mut variables = resolved(&config.solution.env)?;
            variables.insert("DEBIAN_FRONTEND".into(), "noninteractive".into());
            Ok::<_, Unread>(Solution::Script(
                self.with_a_script("solution", "solve.sh")?,
                variables,
            ))
        });
        let task = Task {
            verifier: Some(self.verifier(&config, &workspace)?),
            solution: solution.transpose()?,
            timeout: config.agent.timeout(),
            ..Task::default()
        };
        Ok(HarborTask {
            text: without_canaries(&read("instruction.md")?.text).to_owned(),
            workspace,
            task,
        })
    }

    fn verifier(&self, config: &Config, of_the_agent: &Workspace) -> Result<Verifier, Unread> {
        let phase = &config.verifier;
        let own_image = phase.environment.as_ref().and_then(|own| own.docker_image.as_ref());
        let is_in_its_image =
            config.verifies_apart() && (own_image.is_some() || self.has("tests/Dockerfile"));
        let apart = config.verifies_apart().then(|| {
            let container = phase.environment.as_ref().unwrap_or(&config.environment);
            let workspace = match is_in_its_image {
                true => Workspace {
                    files: Folder::default(),
                    ..self.workspace(container, phase, own_image, "tests")?
                },
                false => self.workspace(
                    container,
                    phase,
                    config.environment.docker_image.as_ref(),
                    "environment",
                )?,
            };
            let usual = Artifact { source: harbor::ARTIFACTS.into(), exclude: Vec::new() };
            let declared = config.artifacts.iter().map(artifact);
            Ok::<_, Unread>(Apart {
                workspace,
                artifacts: declared.chain([Ok(usual)]).collect::<Result<_, _>>()?,
            })
        });
        if apart.is_none()
            && has_a_network(&config.environment, phase)? != of_the_agent.has_network()
        {
            return lack("a network that changes between the agent and the verifier");
        }
        let rewarding = Rewarding {
            user: phase.user(),
            variables: resolved(&phase.env)?,
            apart: apart.transpose()?,
        };
        Ok(Verifier {
            files: if is_in_its_image {
                Folder::default()
            } else {
                self.with_a_script("tests", "test.sh")?
            },
            remove: Vec::new(),
            run: harbor::line_to_run(&format!("{}/test.sh", harbor::TESTS)),
            timeout: phase.timeout().unwrap_or(caps::VERIFIER_TIME),
            tests: Globs::default(),
            keep: Globs::default(),
            rewarding: Some(rewarding.into()),
        })
    }

    /// With no `image`, one is built from the folder `name`. Beside one, a folder with no Dockerfile is copied in.
    fn workspace(
        &self,
        container: &Container,
        phase: &Phase,
        image: Option<&String>,
        name: &str,
    ) -> Result<Workspace, Unread> {
        let is_built = self.has(&format!("{name}/{DOCKERFILE}"));
        let mut files = Folder::default();
        let image = match image {
            Some(image) => {
                workspace::check_image(image).map_err(|message| self.problem(&message))?;
                if !is_built && self.files.is_a_folder(&self.within(name)) {
                    files = self.folder(name)?;
                }
                image.clone()
            }
            None if is_built => {
                let dockerfile = self.files.read(&self.within(&format!("{name}/{DOCKERFILE}")))?;
                if has_a_here_document(&dockerfile.text) {
                    return lack("BuildKit, for a here-document in its Dockerfile");
                }
                self.workspaces.build(without_the_ignored(self.folder(name)?))
            }
            None => {
                return Err(self
                    .problem(&format!("there is no {name}/{DOCKERFILE}, and no `docker_image`"))
                    .into());
            }
        };
        Ok(Workspace {
            files,
            setup: Vec::from_iter(container.healthcheck.iter().map(|check| check.wait())),
            image: Some(image),
            network: Some(has_a_network(container, phase)?),
            environment: Some(Environment {
                user: phase.user(),
                folder: container.workdir.clone(),
                variables: resolved(&container.env)?,
                memory_mb: container.memory_mb(),
            }),
            ..Workspace::default()
        })
    }

    /// The folder `name`, with its `script` made executable.
    fn with_a_script(&self, name: &str, script: &str) -> Result<Folder, Problem> {
        let mut folder = self.folder(name)?;
        let content = folder
            .file(script)
            .cloned()
            .ok_or_else(|| self.problem(&format!("there is no {name}/{script}")))?;
        folder.insert(script, Entry::File { content, mode: Mode(0o755) });
        Ok(folder)
    }

    fn folder(&self, name: &str) -> Result<Folder, Problem> {
        self.workspaces.selected(&self.within(name), &Selection::Whole, self.at)
    }

    fn has(&self, name: &str) -> bool {
        self.files.is_a_file(&self.within(name))
    }

    fn within(&self, name: &str) -> String {
        format!("{}/{name}", self.path)
    }

    fn problem(&self, message: &str) -> Problem {
        self.at.problem(format!("in the Harbor task `{}`, {message}", self.path))
    }
}

fn has_a_network(container: &Container, phase: &Phase) -> Result<bool, Unread> {
    match phase.network_mode.unwrap_or(container.network()) {
        Network::Allowlist => lack("a network with a list of allowed hosts"),
        network => Ok(network == Network::Public),
    }
}

fn artifact(written: &toml::Value) -> Result<Artifact, Unread> {
    let named =
        written.as_str().map(|source| Artifact { source: source.into(), exclude: Vec::new() });
    let is_of_another =
        written.get("service").is_some_and(|service| service.as_str() != Some("main"));
    let is_absolute = |own: &Artifact| {
        own.source.strip_prefix('/').is_some_and(|path| check_relative(path).is_ok())
    };
    let artifact = named
        .or_else(|| written.clone().try_into().ok())
        .filter(|own| is_absolute(own) && !is_of_another);
    artifact.map_or_else(|| lack("an artifact that is no absolute path in its own container"), Ok)
}

/// Harbor fills `${NAME}` from its own environment. No variable of this machine is given to a container.
fn resolved(variables: &Variables) -> Result<Variables, Unread> {
    let resolve = |(name, value): (&String, &String)| {
        let value = match value.strip_prefix("${").and_then(|rest| rest.strip_suffix('}')) {
            None => value,
            Some(wanted) => match wanted.split_once(":-") {
                Some((_, default)) => default,
                None => return lack(format!("the variable {wanted} of this machine")),
            },
        };
        Ok((name.clone(), value.to_owned()))
    };
    variables.iter().map(resolve).collect()
}

/// The engine's own builder may pass over the body of one, and build another image than was meant.
fn has_a_here_document(dockerfile: &str) -> bool {
    static OPENING: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"<<-?["']?(\w+)"#).expect("a valid pattern"));
    let mut ends = OPENING.captures_iter(dockerfile);
    ends.any(|end| dockerfile.lines().any(|line| line.trim() == &end[1]))
}

/// The engine leaves `.dockerignore` to its client. Its patterns are git's, but for starting at the top.
fn without_the_ignored(mut context: Folder) -> Folder {
    let bytes = context.file(".dockerignore").and_then(|content| content.bytes());
    let text = String::from_utf8_lossy(bytes.map_or(&[], |bytes| bytes));
    let lines =
        text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    let at_the_top = |line: &str| {
        let (negation, pattern) = line.split_at(line.starts_with('!').into());
        format!("{negation}/{}", pattern.trim_start_matches("./").trim_matches('/'))
    };
    let is_ignored =
        Globs::new(&Vec::from_iter(lines.map(at_the_top))).unwrap_or_default().matcher();
    let ignored = context
        .entries()
        .map(|(path, _)| path)
        .filter(|path| *path != DOCKERFILE && is_ignored(path));
    Vec::from_iter(ignored.cloned()).iter().for_each(|path| context.remove(path));
    context
}

/// Benchmarks start their files with comments that are to keep them out of training data, and that no agent is shown.
fn without_canaries(text: &str) -> &str {
    static CANARIES: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)\A([ \t]*(<!--.*canary.*-->|#.*canary.*)[ \t\r]*\n)*([ \t\r]*\n)*")
            .expect("a valid pattern")
    });
    &text[CANARIES.find(text).map_or(0, |found| found.end())..]
}
