//! A winning wording, in the forms in which its author can take it over.

use serde::Serialize;
use serde_json::{Map, json};

use crate::folder::Folder;
use crate::server::catalog::Tool;
use crate::subject::{Page, SKILL_FILE, Subject};
use crate::suite::Variant;
use crate::text::sentences;
use crate::wire::estimated_tokens;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Patch {
    /// A variant to paste into the suite.
    pub variant: String,
    /// The sentences that the new wording adds.
    pub claims: Vec<String>,
    /// Each text that it replaces, after what that is, such as `instructions`.
    pub replaced: Vec<(String, String)>,
    /// The whole new wording, as a file's name and text.
    #[serde(skip)]
    pub file: (String, String),
}

impl Patch {
    pub fn new(control: &Variant, winner: &Variant) -> Self {
        let old = &control.server.catalog;
        let new = &winner.server.catalog;
        let mut changes = Map::new();
        let mut tools = Map::new();
        let mut replaced = Vec::new();
        if old.instructions != new.instructions {
            changes.insert(
                if winner.subject == Subject::Cli { "note" } else { "instructions" }.into(),
                json!(new.instructions),
            );
            replaced.extend(old.instructions.clone().map(|text| ("instructions".to_owned(), text)));
        }
        for tool in &new.tools {
            let known = winner.control_name(tool.name());
            let Some(before) =
                old.tools.iter().find(|before| control.control_name(before.name()) == known)
            else {
                continue;
            };
            let changed = ["name", "title", "description"]
                .into_iter()
                .filter(|field| before.json()[field] != tool.json()[field]);
            replaced.extend(changed.clone().filter_map(|field| {
                Some((
                    format!("{}: {field}", before.name()),
                    before.json()[field].as_str()?.to_owned(),
                ))
            }));
            let fields =
                Map::from_iter(changed.map(|field| (field.to_owned(), tool.json()[field].clone())));
            tools.extend((!fields.is_empty()).then(|| (known.to_owned(), fields.into())));
        }
        changes.extend((!tools.is_empty()).then(|| ("tools".to_owned(), tools.into())));
        let variant =
            serde_yaml::to_string(&json!({"variants": {"tuned": changes}})).unwrap_or_default();
        let before = Vec::from_iter(texts(control)).join("\n");
        let claims =
            texts(winner).flat_map(sentences).filter(|sentence| !before.contains(sentence));
        Self {
            variant: format!(
                "# This holds only what differs from the variant `{}`. If that has keys of its own, merge these into a copy of it.\n{variant}",
                control.name
            ),
            claims: indexmap::IndexSet::<&str>::from_iter(claims)
                .into_iter()
                .map(str::to_owned)
                .collect(),
            replaced,
            file: file(winner),
        }
    }
}

fn file(Variant { subject, server, .. }: &Variant) -> (String, String) {
    let page = |files: &Folder| {
        let (content, skill) = files.file(SKILL_FILE).zip(server.catalog.tools.first())?;
        let as_it_is = || Some(String::from_utf8_lossy(content.bytes()?).into_owned());
        Page::of(content).reworded(skill.name(), skill.description()).or_else(as_it_is)
    };
    match subject {
        Subject::Skill(files) if let Some(text) = page(files) => (SKILL_FILE.to_owned(), text),
        _ => ("catalog.json".to_owned(), server.catalog.listing().to_file()),
    }
}

pub(crate) fn texts(variant: &Variant) -> impl Iterator<Item = &str> {
    let catalog = &variant.server.catalog;
    catalog.instructions.as_deref().into_iter().chain(catalog.tools.iter().map(Tool::description))
}

/// The estimated tokens of a wording's instructions, names and descriptions.
pub fn wording_tokens(variant: &Variant) -> u64 {
    estimated_tokens(texts(variant).chain(variant.server.catalog.names()).map(str::len).sum())
}
