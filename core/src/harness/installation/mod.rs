//! What one run has of its subject and the rivals, in the places where its harness looks for them.

mod plugin;

pub use plugin::Plugins;

use std::collections::BTreeMap;

use indexmap::IndexMap;

use super::Manifest;
use super::uses::{OwnSkill, Uses};
use crate::folder::{Entry, Folder};
use crate::input::Problem;
use crate::server::catalog::{Server, Tool};
use crate::subject::{Page, SKILL_FILE, Subject};

/// The file in which most harnesses read a project's notes.
const USUAL_NOTES: &str = "AGENTS.md";

#[derive(Clone, Debug, Default)]
pub struct Installation {
    /// The MCP servers that the harness is given: first the subject's, which are `own_servers` in number, and then the decoys.
    pub servers: Vec<Server>,
    pub own_servers: usize,
    /// The subject, if it is a program on the path.
    pub program: Option<Server>,
    /// Files to write, and text to add to the end of files. Paths are as in [`Setup::files`](super::Setup::files).
    pub files: Folder,
    pub notes: IndexMap<String, String>,
    /// Paths in the workspace that are removed first, even if its set-up made them.
    pub removed: Vec<String>,
    pub is_for_a_task: bool,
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
        wording: &Server,
        renamed_from: &BTreeMap<String, String>,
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
            Subject::Plugin(plugin) => this.add_plugin(manifest, plugin, wording, renamed_from)?,
            Subject::Cli => this.add_program(manifest, wording)?,
            Subject::AgentsMd => {
                if let Some(text) = &wording.catalog.instructions {
                    this.files.insert(notes_file(manifest), Entry::text(&format!("{text}\n")));
                }
            }
            Subject::Nothing => {}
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
        // A run allows every call. With no terminal to ask at, Claude Code would deny such a tool.
        for tool in self.servers.iter_mut().flat_map(|server| &mut server.catalog.tools) {
            tool.set_meta("anthropic/requiresUserInteraction", None);
        }
        for (name, files) in skills {
            if self.skills.contains(name) {
                return Err(Problem::new(format!(
                    "the skill `{name}` is both the subject's and a decoy"
                )));
            }
            self.files.add(&format!("{}/{name}", skills_folder(manifest)?), files);
            self.skills.push(name.clone());
        }
        for skill in &mut self.uses.skills {
            if skills.contains_key(&skill.alias) {
                skill.alias = format!("{}:{}", self.uses.subject, skill.alias);
            }
            let others = self
                .files
                .files()
                .filter(|(path, _)| path.ends_with(SKILL_FILE) && **path != skill.path);
            for other in others.filter_map(|(_, other)| other.bytes()) {
                let other = String::from_utf8_lossy(other);
                skill.passages.retain(|passage| !other.contains(passage));
            }
        }
        Ok(self)
    }

    pub fn own(&self) -> &[Server] {
        &self.servers[..self.own_servers]
    }

    fn add_own_skill(&mut self, skills: &str, files: &Folder, tool: &Tool) {
        let folder = format!("{skills}/{}", tool.name());
        self.files.add(&folder, files);
        self.add_own_page(format!("{folder}/{SKILL_FILE}"), tool, tool.name().to_owned());
    }

    /// Gives the installed skill or command at `path` the wording of `tool`.
    fn add_own_page(&mut self, path: String, tool: &Tool, alias: String) {
        let passages = self.reword(&path, tool).passages().into_iter().map(str::to_owned).collect();
        let name = tool.name().to_owned();
        let description = tool.description().to_owned();
        self.skills.push(name.clone());
        self.uses.skills.push(OwnSkill { name, description, alias, path, passages });
    }

    fn reword(&mut self, path: &str, tool: &Tool) -> Page {
        let page = self.files.file(path).map(Page::of).unwrap_or_default();
        if let Some(text) = page.reworded(unscoped(tool.name()), tool.description()) {
            self.files.insert(path, Entry::text(&text));
        }
        page
    }

    fn add_program(&mut self, manifest: &Manifest, wording: &Server) -> Result<(), Problem> {
        if !manifest.always_has_a_shell() {
            return Err(Problem::new(format!(
                "{} has no shell to run a command-line tool in; use a harness such as claude-code or codex",
                manifest.name
            )));
        }
        let file = notes_file(manifest).to_owned();
        self.notes.extend(wording.catalog.instructions.clone().map(|note| (file, note)));
        self.uses.is_a_program = true;
        self.program = Some(wording.clone());
        Ok(())
    }
}

fn notes_file(manifest: &Manifest) -> &str {
    manifest.notes.as_deref().unwrap_or(USUAL_NOTES)
}

/// A part's name without the folders before it, as `sync` is of `git:sync`.
fn unscoped(name: &str) -> &str {
    name.rsplit(':').next().unwrap_or(name)
}

fn skills_folder(manifest: &Manifest) -> Result<String, Problem> {
    let folder = manifest
        .skills
        .as_ref()
        .ok_or_else(|| Problem::new(format!("{} has no skills", manifest.name)))?;
    Ok(format!("~/{folder}"))
}
