//! What one run has of its subject and the rivals, in the places where its harness looks for them.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::uses::{OwnSkill, Uses};
use super::{Manifest, fill};
use crate::input::Problem;
use crate::server::ToolRef;
use crate::server::catalog::{Catalog, Server, Tool};
use crate::subject::{AGENT_PREFIX, Folder, Page, Part, Plugin, SKILL_FILE, Subject};
use crate::task::workspace::Content;

/// Where a plugin is put, below the home folder.
const PLUGINS: &str = ".plugins";
/// The file in which most harnesses read a project's notes.
const USUAL_NOTES: &str = "AGENTS.md";

/// How a harness loads a plugin as one. A harness without this gets a plugin's skills and servers alone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Plugins {
    /// The arguments that load the plugin in `${folder}`.
    pub args: Vec<String>,
    /// What the harness calls the `${server}` of a `${plugin}`.
    pub server: String,
}

#[derive(Clone, Debug, Default)]
pub struct Installation {
    /// The MCP servers that the harness is given: first the subject's, which are `own_servers` in number, and then the decoys.
    pub servers: Vec<Server>,
    pub own_servers: usize,
    /// The subject, if it is a program on the path.
    pub program: Option<Server>,
    /// Files to write, and text to add to the end of files. Paths are as in [`Setup::files`](super::Setup::files).
    pub files: IndexMap<String, Content>,
    pub notes: IndexMap<String, String>,
    /// The plugin's folder below the home folder, if the harness loads it as a plugin.
    pub plugin: Option<String>,
    /// The name of every skill that is installed, the rivals too.
    pub skills: Vec<String>,
    pub uses: Uses,
}

impl Installation {
    /// Installs `subject` with `wording`. `renamed_from` maps the wording's tools to the names that they had.
    pub fn new(
        manifest: &Manifest,
        subject: &Subject,
        (wording, renamed_from): (&Server, &BTreeMap<String, String>),
    ) -> Result<Self, Problem> {
        let mut this = Self { uses: Uses::of(&wording.name), ..Self::default() };
        match subject {
            Subject::Server => this.servers.push(wording.clone()),
            Subject::Skill(files) => match &wording.catalog.tools[..] {
                [skill] => this.add_own_skill(&skills_folder(manifest)?, files, skill),
                _ => {
                    return Err(Problem::new(
                        "a skill's wording has one tool, which is the skill itself",
                    ));
                }
            },
            Subject::Plugin(plugin) => {
                this.add_plugin(manifest, plugin, (wording, renamed_from))?
            }
            Subject::Cli => this.add_program(manifest, wording)?,
        }
        this.own_servers = this.servers.len();
        Ok(this)
    }

    pub fn among(
        mut self,
        manifest: &Manifest,
        decoys: &[Server],
        skills: &BTreeMap<String, Folder>,
    ) -> Result<Self, Problem> {
        self.servers.extend_from_slice(decoys);
        for (name, files) in skills {
            if self.skills.contains(name) {
                return Err(Problem::new(format!(
                    "the skill `{name}` is both the subject's and a decoy"
                )));
            }
            self.add_folder(&format!("{}/{name}", skills_folder(manifest)?), files);
            self.skills.push(name.clone());
        }
        Ok(self)
    }

    pub fn own(&self) -> &[Server] {
        &self.servers[..self.own_servers]
    }

    fn add_folder(&mut self, folder: &str, files: &Folder) {
        self.files.extend(
            files.iter().map(|(path, content)| (format!("{folder}/{path}"), content.clone())),
        );
    }

    fn add_own_skill(&mut self, skills: &str, files: &Folder, tool: &Tool) {
        let folder = format!("{skills}/{}", tool.name());
        self.add_folder(&folder, files);
        self.add_own_page(&format!("{folder}/{SKILL_FILE}"), tool);
    }

    /// Gives the installed skill or command at `path` the wording of `tool`.
    fn add_own_page(&mut self, path: &str, tool: &Tool) {
        let page = self.reword(path, tool.name(), tool.description());
        let (name, description) = (tool.name().to_owned(), tool.description().to_owned());
        self.skills.push(name.clone());
        self.uses.skills.push(OwnSkill {
            name,
            description,
            telling_line: page.telling_line().map(str::to_owned),
        });
    }

    fn reword(&mut self, path: &str, name: &str, description: &str) -> Page {
        let page = self.files.get(path).map(Page::of).unwrap_or_default();
        let reworded = page.reworded(name, description);
        self.files
            .extend(reworded.map(|text| (path.to_owned(), Content(text.into_bytes().into()))));
        page
    }

    fn add_plugin(
        &mut self,
        manifest: &Manifest,
        plugin: &Plugin,
        (wording, renamed_from): (&Server, &BTreeMap<String, String>),
    ) -> Result<(), Problem> {
        self.plugin = manifest.plugins.as_ref().map(|_| format!("{PLUGINS}/{}", wording.name));
        let root = self.plugin.as_ref().map(|folder| format!("~/{folder}"));
        if let Some(root) = &root {
            let is_a_part = |path: &str| plugin.parts.values().any(|part| part.holds(path));
            let rest = plugin.files.iter().filter(|(path, _)| !is_a_part(path));
            self.add_folder(
                root,
                &rest.map(|(path, content)| (path.clone(), content.clone())).collect(),
            );
        }
        self.add_plugin_servers(manifest, plugin, wording);
        for tool in &wording.catalog.tools {
            let part = plugin
                .parts
                .get(tool.name())
                .or_else(|| plugin.parts.get(renamed_from.get(tool.name())?));
            let part = part.ok_or_else(|| {
                Problem::new(format!("the plugin has no skill, agent or tool `{}`", tool.name()))
            })?;
            match (part, &root) {
                (Part::Skill { folder }, _) => {
                    let skills = root.as_ref().map_or_else(
                        || skills_folder(manifest),
                        |root| Ok(format!("{root}/skills")),
                    )?;
                    let own = plugin.files.iter().filter_map(|(path, content)| {
                        Some((path.strip_prefix(folder)?.to_owned(), content.clone()))
                    });
                    self.add_own_skill(&skills, &own.collect(), tool);
                }
                (Part::Command { file }, Some(root)) => {
                    let path = format!("{root}/commands/{}.md", tool.name());
                    self.files.extend(
                        plugin.files.get(file).map(|content| (path.clone(), content.clone())),
                    );
                    self.add_own_page(&path, tool);
                }
                (Part::Agent { file }, Some(root)) => {
                    let (path, name) =
                        (format!("{root}/{file}"), tool.name().trim_start_matches(AGENT_PREFIX));
                    self.files.extend(
                        plugin.files.get(file).map(|content| (path.clone(), content.clone())),
                    );
                    self.reword(&path, name, tool.description());
                    self.uses.agents.push((name.to_owned(), tool.name().to_owned()));
                }
                (Part::Command { .. } | Part::Agent { .. }, None) => {}
                (Part::Tool { server }, _) => self.add_plugin_tool(plugin, server, tool)?,
            }
        }
        match self.servers.is_empty() && self.uses.skills.is_empty() && self.uses.agents.is_empty()
        {
            true => Err(Problem::new(format!(
                "{} takes a plugin's skills and servers, and this one has neither",
                manifest.name
            ))),
            false => Ok(()),
        }
    }

    fn add_plugin_servers(&mut self, manifest: &Manifest, plugin: &Plugin, wording: &Server) {
        for (place, (name, instructions)) in plugin.servers.iter().enumerate() {
            let names = [("plugin", vec![wording.name.clone()]), ("server", vec![name.clone()])];
            let name = manifest
                .plugins
                .as_ref()
                .map_or(name.clone(), |plugins| fill(&plugins.server, &names));
            let instructions =
                if place == 0 { &wording.catalog.instructions } else { instructions }.clone();
            self.servers.push(Server {
                name,
                catalog: Catalog { instructions, tools: Vec::new(), other: Default::default() },
            });
        }
    }

    fn add_plugin_tool(
        &mut self,
        plugin: &Plugin,
        server: &str,
        tool: &Tool,
    ) -> Result<(), Problem> {
        let place = plugin.servers.iter().position(|(name, _)| name == server);
        let stub = place
            .and_then(|place| self.servers.get_mut(place))
            .ok_or_else(|| Problem::new(format!("the plugin has no server `{server}`")))?;
        let (mut served, name) =
            (tool.json().clone(), tool.name().trim_start_matches(&format!("{server}:")));
        served["name"] = name.into();
        stub.catalog.tools.push(Tool::new(served).map_err(Problem::new)?);
        self.uses.served.insert(ToolRef::mcp(&stub.name, name), tool.name().to_owned());
        Ok(())
    }

    fn add_program(&mut self, manifest: &Manifest, wording: &Server) -> Result<(), Problem> {
        if manifest.dialect.shell_tools.is_empty() {
            return Err(Problem::new(format!(
                "{} has no shell to run a command-line tool in; use a harness such as claude-code or codex",
                manifest.name
            )));
        }
        let file = manifest.notes.as_deref().unwrap_or(USUAL_NOTES).to_owned();
        self.notes.extend(wording.catalog.instructions.clone().map(|note| (file, note)));
        self.uses.is_a_program = true;
        self.program = Some(wording.clone());
        Ok(())
    }
}

impl Part {
    fn holds(&self, path: &str) -> bool {
        match self {
            Self::Skill { folder } => path.starts_with(folder),
            Self::Command { file } | Self::Agent { file } => path == file,
            Self::Tool { .. } => false,
        }
    }
}

fn skills_folder(manifest: &Manifest) -> Result<String, Problem> {
    let folder = manifest
        .skills
        .as_ref()
        .ok_or_else(|| Problem::new(format!("{} has no skills", manifest.name)))?;
    Ok(format!("~/{folder}"))
}
