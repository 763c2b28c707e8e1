//! The copies of a subject that a workspace may hold, such as a skill in the project's own `.claude/skills`.

use std::collections::HashSet;

use super::Variant;
use crate::folder::{Content, Folder};
use crate::input::File;
use crate::subject::{INSTRUCTION_FILES, SKILL_FILE, Subject};

/// The files in which harnesses find a project's own MCP servers.
const SERVER_CONFIGS: [&str; 7] = [
    ".mcp.json",
    ".codex/config.toml",
    ".gemini/settings.json",
    ".pi/mcp.json",
    ".vibe/config.toml",
    "opencode.json",
    "opencode.jsonc",
];
const PROSE: [&str; 3] = [".md", ".mdc", ".txt"];

impl Variant {
    /// The paths in `workspace` at which an agent would find this variant's subject.
    pub(super) fn copies_in(&self, workspace: &Folder) -> Vec<String> {
        let own = self.subject.files().into_iter().flat_map(Folder::files);
        let pages = own.filter(|(path, _)| path.ends_with(".md"));
        let pages = HashSet::<&str>::from_iter(pages.map(|(_, content)| content.digest()));
        let copy = |(path, content): (&String, &Content)| {
            let is_a_page = content.size() > 0 && pages.contains(content.digest());
            match path.strip_suffix(SKILL_FILE).and_then(|folder| folder.strip_suffix('/')) {
                Some(folder) if is_a_page || self.is_its_skill(folder) => Some(folder.to_owned()),
                _ => (is_a_page
                    || self.is_its_text(path, content)
                    || self.is_its_config(path, content))
                .then(|| path.clone()),
            }
        };
        let usual = INSTRUCTION_FILES.iter().filter(|_| self.subject == Subject::AgentsMd);
        workspace.files().filter_map(copy).chain(usual.map(|path| (*path).to_owned())).collect()
    }

    fn is_its_skill(&self, folder: &str) -> bool {
        let name = folder.rsplit('/').next().unwrap_or(folder);
        self.subject.files().is_some() && self.serves(self.control_name(name))
    }

    /// Whether the file holds its instructions and nothing else, however its lines end.
    fn is_its_text(&self, path: &str, content: &Content) -> bool {
        let Some(own) = &self.server.catalog.instructions else { return false };
        let could_be = PROSE.iter().any(|ending| path.ends_with(ending))
            && (own.trim().len()..=3 * own.len()).contains(&content.size());
        could_be
            && text(content).is_some_and(|text| text.split_whitespace().eq(own.split_whitespace()))
    }

    fn is_its_config(&self, path: &str, content: &Content) -> bool {
        self.subject == Subject::Server
            && SERVER_CONFIGS.contains(&path)
            && text(content).is_some_and(|text| text.contains(&self.server.name))
    }
}

fn text(content: &Content) -> Option<String> {
    Some(File::decode("", content.bytes()?).ok()?.text)
}
