//! A suite: read from the files that users write, checked, and resolved into one self-contained value.
//!
//! [`Suite`] refers to no file and no bundled name, so a job that stores it depends on nothing else.

mod agents;
mod caps;
mod checks;
mod copies;
mod decoys;
mod files;
mod format;
mod harbor;
mod judge;
mod live;
mod load;
mod marketplace;
mod metrics;
mod models;
mod names;
mod nulls;
mod pages;
mod plugins;
mod prompts;
mod replies;
mod rescoring;
mod selection;
mod servers;
mod setup;
mod subjects;
mod table;
mod tasks;
mod thresholds;
mod tools;
mod triggers;
mod under_test;
mod user;
mod validate;
mod variants;
mod workspace;

pub use agents::{harness_named, harness_or_listed};
pub use caps::Caps;
pub use decoys::{Bundle, Decoys, Rivals};
pub use files::{Commit, Files, Selection};
pub use format::{replies_schema, suite_schema};
pub use load::{load, load_variants, parse_manifest, providers};
pub use marketplace::PluginManifest;
pub(crate) use metrics::no_such_metric;
pub use models::model_named;
pub use names::check_server_name;
pub use plugins::{NO_CATALOG, plugin_subject};
pub use rescoring::Scoring;
pub use selection::{Filter, LeftOut, LeftOutTask, Overrides};
pub use setup::skill;
pub use subjects::{agents_md_subject, skill_subject};
pub use thresholds::{AmountThreshold, Threshold};
pub(crate) use tools::no_such_tool;

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;

use crate::folder::{Content, Folder};
use crate::harness::{Agent, Installation, Setup};
use crate::input::Problem;
use crate::server::catalog::Server;
use crate::server::live::Live;
use crate::server::replies::Replies;
use crate::subject::{INSTRUCTION_FILES, Inside, SKILL_FILE, Section, Subject};
use crate::task::check::{Check, Metric};
use crate::task::checkout::Checkouts;
use crate::task::prompt::{Class, Prompt};
use crate::task::workspace::{Inspection, Workspace};
use crate::text::count;
use crate::wire::model::{Model, Price, Provider};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Suite {
    pub name: String,
    /// The subject's name where no variant changes it.
    pub server_name: String,
    pub live: Option<Live>,
    pub inside: Option<Inside>,
    pub decoys: Vec<Server>,
    /// Each decoy's replies, keyed by its name. Decoys with no replies are absent.
    pub decoy_replies: BTreeMap<String, Replies>,
    /// The rival skills, keyed by name.
    pub decoy_skills: BTreeMap<String, Folder>,
    /// The model that plays the user. Present only if some prompt has a goal.
    pub user: Option<Model>,
    pub workspace: Workspace,
    pub checkouts: Checkouts,
    /// The folders, each with its Dockerfile, from which Harbor tasks' images are built. Keyed by the image's name.
    pub builds: BTreeMap<String, Folder>,
    pub agents: Vec<Agent>,
    /// The wordings of the server. The first is the control.
    pub variants: Vec<Variant>,
    pub prompts: Vec<Prompt>,
    /// The questions asked of each run. The first is the headline.
    pub metrics: Vec<Metric>,
    /// Present only if some check asks the judge a question.
    pub judge: Option<Judge>,
    /// Floors and ceilings on rates, which the gate checks.
    pub thresholds: Vec<Threshold>,
    pub amount_thresholds: Vec<AmountThreshold>,
    /// Prices keyed by `provider/model`.
    pub prices: BTreeMap<String, Price>,
    pub repeats: u32,
    pub max_turns: u32,
    pub timeout: Duration,
    pub seed: u64,
    pub left_out: LeftOut,
}

/// One agent with one variant, as indexes into a suite's `agents` and `variants`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ArmIndex {
    pub agent: usize,
    pub variant: usize,
}

impl Suite {
    pub fn arms(&self) -> impl Iterator<Item = ArmIndex> + use<> {
        let variants = self.variants.len();
        (0..self.agents.len())
            .flat_map(move |agent| (0..variants).map(move |variant| ArmIndex { agent, variant }))
    }

    /// Maps the index of each prompt that repeats an earlier one, ignoring case and white space, to the earlier index.
    pub fn copies(&self) -> std::collections::HashMap<usize, usize> {
        let mut alike: std::collections::HashMap<String, Vec<usize>> = Default::default();
        let first_of = |(place, prompt): (usize, &Prompt)| {
            let earlier = alike.entry(prompt.plain_text()).or_default();
            // In another workspace the same words are another task.
            let same = |other: &usize| {
                let other = &self.prompts[*other];
                (&other.workspace, &other.then, &other.goal, other.verifier())
                    == (&prompt.workspace, &prompt.then, &prompt.goal, prompt.verifier())
            };
            let first = earlier.iter().copied().find(same);
            earlier.extend(first.is_none().then_some(place));
            Some((place, first?))
        };
        self.prompts.iter().enumerate().filter_map(first_of).collect()
    }

    /// Whether some prompt runs on its agent's base, and not in an image of its own.
    pub fn uses_the_base(&self) -> bool {
        self.prompts.iter().any(|prompt| prompt.workspace.image.is_none())
    }

    pub fn planned_runs(&self) -> usize {
        self.runs_a_repeat().saturating_mul(self.repeats as usize)
    }

    pub fn runs_a_repeat(&self) -> usize {
        self.agents.len().saturating_mul(self.variants.len()).saturating_mul(self.prompts.len())
    }

    /// The server under test and then the decoys, as a run of `variant` has them.
    pub fn servers<'a>(&'a self, variant: &'a Variant) -> impl Iterator<Item = &'a Server> {
        [&variant.server].into_iter().chain(self.rivals(variant).servers)
    }

    pub fn rivals<'a>(&'a self, variant: &'a Variant) -> Rivals<'a> {
        match &variant.decoys {
            Some(Decoys { servers, replies, skills }) => Rivals { servers, replies, skills },
            None => Rivals {
                servers: &self.decoys,
                replies: &self.decoy_replies,
                skills: &self.decoy_skills,
            },
        }
    }

    /// The names of a variant's rivals: servers, and then skills.
    pub fn rival_names<'a>(&'a self, variant: &'a Variant) -> Vec<&'a str> {
        let Rivals { servers, skills, .. } = self.rivals(variant);
        servers.iter().map(|own| &own.name).chain(skills.keys()).map(String::as_str).collect()
    }

    /// What a run of `agent` with `variant` has. It can fail only for a suite that has not been validated.
    pub fn installation(&self, agent: &Agent, variant: &Variant) -> Result<Installation, Problem> {
        let manifest = &agent.harness.manifest;
        let subject = if variant.without { &Subject::Nothing } else { &variant.subject };
        let mut installation =
            Installation::new(manifest, subject, &variant.server, &variant.renamed_from)?;
        if self.variants.iter().any(|variant| variant.subject == Subject::AgentsMd) {
            installation.removed = INSTRUCTION_FILES.map(str::to_owned).into();
        }
        let rivals = self.rivals(variant);
        installation.among(manifest, rivals.servers, rivals.skills)
    }

    /// What a run of `variant` on `prompt` finds in its folder, or with no prompt what all its runs do.
    pub fn workspace_of(&self, variant: &Variant, prompt: Option<&Prompt>) -> Workspace {
        let nothing = Workspace::default();
        let own = prompt.map_or(&nothing, |prompt| &prompt.workspace);
        let mut workspace = self.workspace.with(own, &self.checkouts);
        let is_a_task = prompt.is_some_and(|prompt| prompt.task.is_some());
        if variant.without || is_a_task || variant.subject == Subject::AgentsMd {
            let copies = self.variants.iter().flat_map(|any| any.copies_in(&workspace.files));
            Vec::from_iter(copies).iter().for_each(|path| workspace.files.remove(path));
        }
        workspace
    }

    pub fn caps(&self, prompt: Option<&Prompt>) -> Caps {
        let task = prompt.and_then(|prompt| prompt.task.as_ref());
        Caps {
            turns: task.and_then(|task| task.max_turns).unwrap_or(self.max_turns),
            time: task.and_then(|task| task.timeout).unwrap_or(self.timeout),
        }
    }

    pub fn has_tasks(&self) -> bool {
        self.prompts.iter().any(|prompt| prompt.task.is_some())
    }

    /// The place of the metric that `class` goes by.
    pub fn headline(&self, class: Class) -> usize {
        metrics::headline(&self.metrics, class)
    }

    /// The class in which a variant is meant to gain: tasks, unless indirect prompts can show whether a tool is picked.
    pub fn main_class(&self) -> Class {
        let has =
            |class| self.prompts.iter().any(|prompt| prompt.class == class && !prompt.holdout);
        let shows_picks = has(Class::Indirect) && self.variants.iter().all(Variant::can_be_used);
        if has(Class::Task) && !shows_picks { Class::Task } else { Class::Indirect }
    }

    /// Whether `metric` asks of `class` what an arm without the subject cannot do.
    pub fn needs_the_subject(&self, metric: &Metric, class: Class) -> bool {
        let expects_it = |prompt: &Prompt| {
            prompt.class == class
                && prompt.expect.iter().any(Check::needs_the_subject)
                && metric.check.contains(&|check| prompt.is_expected_by(check))
        };
        metric.check.needs_the_subject() || self.prompts.iter().any(expects_it)
    }

    /// The first variant that has the subject, or else the first.
    pub fn first_with_the_subject(&self) -> &Variant {
        self.variants.iter().find(|variant| !variant.without).unwrap_or(&self.variants[0])
    }

    pub fn has_thresholds(&self) -> bool {
        !(self.thresholds.is_empty() && self.amount_thresholds.is_empty())
    }

    pub fn drop_thresholds(&mut self) {
        self.thresholds.clear();
        self.amount_thresholds.clear();
    }

    pub fn has_conversations(&self) -> bool {
        self.prompts.iter().any(Prompt::is_a_conversation)
    }

    /// The subject, as in "the skill proofs".
    pub fn subject(&self) -> String {
        format!("{} {}", self.variants[0].subject.noun(), self.subject_name())
    }

    /// The subject's name, or with no subject the suite's.
    pub fn subject_name(&self) -> &str {
        if self.variants[0].subject == Subject::Nothing { &self.name } else { &self.server_name }
    }

    /// The models of the agents, the judge and the simulated user.
    pub fn models(&self) -> impl Iterator<Item = &Model> {
        let judge = self.judge.iter().filter_map(|judge| match &judge.by {
            JudgeBy::Model(model) => Some(model),
            JudgeBy::Command(_) => None,
        });
        self.agents.iter().map(|agent| &agent.model).chain(judge).chain(&self.user)
    }

    /// The built-in providers, and those that the suite's models use.
    pub fn providers(&self) -> Vec<Provider> {
        let used = self.models().filter_map(|model| match model {
            Model::Hosted { provider, .. } => Some(provider.clone()),
            Model::Sim { .. } => None,
        });
        Provider::built_in().chain(used).collect()
    }

    pub fn has_simulated_judge(&self) -> bool {
        matches!(self.judge, Some(Judge { by: JudgeBy::Model(Model::Sim { .. }), .. }))
    }

    /// The suite's own workspace, what each prompt adds to it, and those of verifiers that run apart.
    pub fn workspaces(&self) -> impl Iterator<Item = &Workspace> {
        [&self.workspace].into_iter().chain(self.prompts.iter().flat_map(Prompt::workspaces))
    }

    /// The images that prompts have of their own, each with whether a harness runs in it.
    pub fn own_images(&self) -> BTreeMap<&String, bool> {
        let of_verifiers = self
            .prompts
            .iter()
            .filter_map(|prompt| prompt.verifier()?.apart()?.workspace.image.as_ref());
        let of_agents = self.prompts.iter().filter_map(|prompt| prompt.workspace.image.as_ref());
        of_verifiers
            .map(|image| (image, false))
            .chain(of_agents.map(|image| (image, true)))
            .collect()
    }

    /// Every folder that any of its runs gets.
    pub fn folders(&self) -> impl Iterator<Item = &Folder> {
        let of_agents =
            self.agents.iter().flat_map(|agent| [&agent.setup.files, &agent.setup.skills]);
        (self.variants.iter().flat_map(Variant::folders))
            .chain(of_agents)
            .chain(self.decoy_skills.values())
            .chain(
                self.variants
                    .iter()
                    .flat_map(|variant| &variant.decoys)
                    .flat_map(|own| own.skills.values()),
            )
            .chain(self.inside.iter().map(|inside| &inside.files))
            .chain(self.workspaces().map(|workspace| &workspace.files))
            .chain(self.checkouts.values().map(|checkout| &checkout.files))
            .chain(self.builds.values())
            .chain(self.prompts.iter().filter_map(|prompt| Some(&prompt.verifier()?.files)))
            .chain(
                self.prompts
                    .iter()
                    .filter_map(|prompt| prompt.task.as_ref()?.solution.as_ref()?.files()),
            )
    }

    /// The files of those folders, each with its path there.
    pub fn files(&self) -> impl Iterator<Item = (&String, &Content)> {
        self.folders().flat_map(Folder::files)
    }

    /// Whether the suite runs shell commands in a sandbox, for a task, a workspace's `setup`, a `command` check or a server.
    pub fn needs_a_shell(&self) -> bool {
        self.inside.is_some()
            || self.has_tasks()
            || self.workspaces().any(|workspace| !workspace.setup.is_empty())
            || self
                .checks()
                .any(|check| check.contains(&|check| matches!(check, Check::Command(..))))
    }

    /// What the checks on `prompt` need to see of its workspace.
    pub fn inspection(&self, prompt: &Prompt) -> Inspection {
        let metrics = self.metrics.iter().filter(|metric| metric.applies_to(prompt));
        let is_of_a_task = prompt.task.is_some();
        let mut inspection =
            Inspection { changes: is_of_a_task, is_of_a_task, ..Inspection::default() };
        for check in
            metrics.map(|metric| &metric.check).chain(&prompt.expect).flat_map(Check::all_within)
        {
            // A command could pass because the agent rewrote it.
            inspection.changes |= matches!(check, Check::Changed(_) | Check::Command(..));
            match check {
                Check::Changed(paths) => {
                    inspection.watched.extend(paths.starts());
                    true
                }
                Check::File(path, _) => inspection.files.insert(path.clone()),
                Check::Command(line, _) => inspection.commands.insert(line.clone()),
                _ => false,
            };
        }
        inspection
    }

    /// The checks of the metrics and those that the prompts expect.
    pub fn checks(&self) -> impl Iterator<Item = &Check> {
        self.metrics
            .iter()
            .map(|metric| &metric.check)
            .chain(self.prompts.iter().flat_map(|prompt| &prompt.expect))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Variant {
    pub name: String,
    pub subject: Subject,
    /// Whether the subject is left out of its runs. The other fields then say what they lack.
    pub without: bool,
    /// The section of the control's wording that `ab --sections` left out of it.
    pub lacks: Option<Section>,
    /// Its own rivals, in place of the suite's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decoys: Option<Decoys>,
    /// The subject's name and wording, whatever its kind.
    pub server: Server,
    /// Maps a tool's name in this variant to the name that checks use for it, where the two differ.
    pub renamed_from: BTreeMap<String, String>,
    pub replies: Replies,
    pub setup: Setup,
}

impl Variant {
    /// The one variant of a suite that lists none.
    pub fn of(subject: Subject, server: Server) -> Self {
        let (renamed_from, replies, setup) = Default::default();
        Self {
            name: "default".into(),
            subject,
            without: false,
            lacks: None,
            decoys: None,
            server,
            renamed_from,
            replies,
            setup,
        }
    }

    /// Whether a threshold for the variant `only` applies to it. One for no variant applies to all that have the subject.
    pub fn is_held_to(&self, only: Option<&String>) -> bool {
        only.map_or(!self.without, |only| *only == self.name)
    }

    /// Whether its runs have a tool that they can choose to use.
    pub fn can_be_used(&self) -> bool {
        !self.without && self.subject.is_a_tool()
    }

    /// Whether its runs have the suite's own server, which may be a real one.
    pub fn has_the_server(&self) -> bool {
        !self.without && self.subject == Subject::Server
    }

    /// How large its subject is, as in "12 tools".
    pub fn size(&self) -> String {
        let tools = self.server.catalog.tools.len();
        match &self.subject {
            Subject::Server => count(tools, "tool"),
            Subject::Skill(files) => count(files.files().count(), "file"),
            Subject::Plugin(_) => count(tools, "part"),
            // Two of its tools are `help` and the program itself.
            Subject::Cli => count(tools.saturating_sub(2), "listed command"),
            Subject::AgentsMd | Subject::Nothing => count(
                self.server.catalog.instructions.iter().flat_map(|text| text.lines()).count(),
                "line",
            ),
        }
    }

    /// The files that are part of its wording, and that a report shows the changes to.
    pub fn folders(&self) -> impl Iterator<Item = &Folder> {
        self.subject.files().into_iter().chain([&self.setup.files, &self.setup.skills])
    }

    fn has_skill(&self, name: &str) -> bool {
        let is_its_own = self.subject.files().is_some() && self.server.catalog.tool(name).is_some();
        is_its_own || self.setup.skills.file(&format!("{name}/{SKILL_FILE}")).is_some()
    }

    /// The name by which checks know this variant's `tool`.
    pub fn control_name<'a>(&'a self, tool: &'a str) -> &'a str {
        self.renamed_from.get(tool).map_or(tool, String::as_str)
    }

    /// Whether this variant has the tool that checks know as `control_name`.
    pub fn serves(&self, control_name: &str) -> bool {
        self.server.catalog.names().any(|tool| self.control_name(tool) == control_name)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Judge {
    pub by: JudgeBy,
    /// A probability of at least this is a yes.
    pub threshold: f64,
    /// Whether the judge is shown the model's reasoning.
    pub reasoning: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum JudgeBy {
    Model(Model),
    /// A program and its arguments, run on the host in the suite's folder.
    Command(Vec<String>),
}

impl std::fmt::Display for JudgeBy {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Model(model) => model.fmt(f),
            Self::Command(words) => write!(f, "command `{}`", words.join(" ")),
        }
    }
}
