//! `builtin`'s skills: each is listed with its whole description, and one tool gives its text.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

use pickrate_core::folder::Content;
use pickrate_core::subject::{Page, SKILL_FILE};
use pickrate_core::wire::{Request, ToolName, ToolSpec};
use serde_json::{Value, json};

pub(super) const TOOL: &str = "use_skill";

#[derive(Default)]
pub(super) struct Skills(BTreeMap<String, Page>);

impl Skills {
    pub(super) fn read(folder: &Path) -> io::Result<Self> {
        let skill = |entry: io::Result<fs::DirEntry>| {
            let entry = entry?;
            let page = Page::of(&Content::new(fs::read(entry.path().join(SKILL_FILE))?));
            Ok((entry.file_name().to_string_lossy().into_owned(), page))
        };
        // A run with no skills has no folder for them.
        fs::read_dir(folder).into_iter().flatten().map(skill).collect::<io::Result<_>>().map(Self)
    }

    pub(super) fn offer(&self, request: &mut Request) {
        if self.0.is_empty() {
            return;
        }
        let listed = self.0.iter().filter(|(_, page)| !page.is_hidden());
        let lines = listed.map(|(name, page)| format!("\n- {name}: {}", page.description()));
        request.system.push(format!(
            "The following skills can be loaded with {TOOL}:{}",
            String::from_iter(lines)
        ));
        request.tools.push(ToolSpec {
            name: ToolName::plain(TOOL),
            description: "Loads a skill's instructions. Call it first when a skill fits the request.".into(),
            schema: json!({"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]}),
            ..ToolSpec::default()
        });
    }

    /// The body of the skill that a call's `arguments` name.
    pub(super) fn text(&self, arguments: &Value) -> Option<String> {
        Some(self.0.get(arguments["name"].as_str()?)?.body.clone())
    }
}
