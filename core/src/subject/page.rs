//! A Markdown file with YAML front matter, as skills, commands, agents and eval cases are written.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value};

use crate::folder::Content;
use crate::input::{File, Problem, yaml};

/// The shortest piece of a body by which the body can be recognised.
const PASSAGE_BYTES: usize = 24;

#[derive(Clone, Debug, Default)]
pub struct Page {
    /// Empty if the file has no front matter.
    pub fields: Map<String, Value>,
    pub body: String,
    /// Why the front matter is not valid YAML. Its `KEY: VALUE` lines are then read as they stand, as lenient harnesses do.
    pub flaw: Option<Problem>,
}

impl Page {
    pub fn read(file: &File) -> Self {
        let mut lines = file.text.split_inclusive('\n');
        let is_a_fence = |line: &str| line.trim_end() == "---";
        if !lines.next().is_some_and(is_a_fence) || !lines.clone().any(is_a_fence) {
            return Self { body: file.text.clone(), ..Self::default() };
        }
        let front = String::from_iter(lines.by_ref().take_while(|line| !is_a_fence(line)));
        let body = String::from_iter(lines);
        // The first fence stays, so that a problem's line is the file's.
        match yaml::parse::<Option<Map<String, Value>>>(&File::new(
            &file.name,
            format!("---\n{front}"),
        )) {
            Ok(fields) => Self { fields: fields.unwrap_or_default(), body, flaw: None },
            Err(flaw) => {
                let pairs = front
                    .lines()
                    .filter(|line| !line.starts_with([' ', '#']))
                    .filter_map(|line| line.split_once(':'));
                let fields =
                    pairs.map(|(key, value)| (key.to_owned(), value.trim().into())).collect();
                Self { fields, body, flaw: Some(flaw) }
            }
        }
    }

    /// Reads a page that has been read before, and so is known to be text. Without its bytes, it is empty.
    pub fn of(content: &Content) -> Self {
        let file = content.bytes().and_then(|bytes| File::decode("", bytes).ok());
        file.map(|file| Self::read(&file)).unwrap_or_default()
    }

    pub fn field(&self, key: &str) -> &str {
        self.fields.get(key).and_then(Value::as_str).unwrap_or_default().trim()
    }

    /// The page's text with this name and description, or `None` if it has them already. A page with no name gets none.
    pub fn reworded(&self, name: &str, description: &str) -> Option<String> {
        let is_renamed = !["", name].contains(&self.field("name"));
        let mut fields = self.fields.clone();
        fields.extend(is_renamed.then(|| ("name".to_owned(), name.into())));
        fields.insert("description".into(), description.into());
        let front = serde_yaml::to_string(&fields).ok()?;
        (is_renamed || self.field("description") != description.trim())
            .then(|| format!("---\n{front}---\n{}", self.body))
    }

    /// Pieces of the body that reach the model unchanged, and that no list of skills shows. The longest come first.
    pub fn passages(&self) -> Vec<&str> {
        // Harnesses fill in variables, and may escape quotes and angle brackets.
        static CHANGING: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"\$\{?\w*\}?(?:\[\d+\])?|!`[^`]*`|["\\<>]"#).expect("a valid pattern")
        });
        let is_listed = |piece: &str| {
            self.fields.values().filter_map(Value::as_str).any(|field| field.contains(piece))
        };
        let pieces =
            self.body.lines().take(50).flat_map(|line| CHANGING.split(line)).map(str::trim);
        let mut passages = Vec::from_iter(
            pieces.filter(|piece| piece.len() >= PASSAGE_BYTES && !is_listed(piece)),
        );
        passages.sort_by_key(|passage| std::cmp::Reverse(passage.len()));
        passages
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn front_matter_is_read_as_people_write_it_and_reworded_with_the_rest_kept() {
        let read = |text: &str| Page::read(&File::new("SKILL.md", text));
        let folded =
            read("---\nname: a\ndescription: >\n  Use it\n  now.\nlicense: MIT\n---\nBody\n---\n");
        assert_eq!((folded.field("description"), &*folded.body), ("Use it now.", "Body\n---\n"));
        assert_eq!(folded.reworded("a", "Use it now."), None);
        let reworded = read(&folded.reworded("b", "Use: \"it\"\n---\n# now").unwrap());
        assert_eq!(
            ["name", "description", "license"].map(|key| reworded.field(key)),
            ["b", "Use: \"it\"\n---\n# now", "MIT"]
        );
        assert_eq!(reworded.body, folded.body);

        let unquoted = read("---\nname: a\ndescription: Use when: asked\n---\n");
        assert_eq!(
            (unquoted.field("description"), unquoted.flaw.as_ref().unwrap().line),
            ("Use when: asked", Some(3))
        );
        assert!(read("# Title\n---\nname: a\n---\n").fields.is_empty());
    }
}
