//! A Markdown file with YAML front matter, as skills, commands, agents and eval cases are written.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value, json};

use crate::folder::Content;
use crate::input::{File, Problem, yaml};
use crate::text::one_line;

/// The shortest piece of a body by which the body can be recognised.
const PASSAGE_BYTES: usize = 24;
const FIRST_LINE_CHARACTERS: usize = 97;

#[derive(Clone, Debug, Default)]
pub struct Page {
    /// Empty if the file has no front matter.
    pub fields: Map<String, Value>,
    pub body: String,
    /// Why the front matter is not valid YAML. Its values are then read as they stand, as lenient harnesses do.
    pub flaw: Option<Problem>,
    /// Whether its file starts with a byte order mark. Only [`Page::of`] can tell.
    pub has_a_mark: bool,
    /// The front matter as it was written, without its fences.
    front: String,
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
        let parse = |text: &str| {
            let fields = yaml::parse::<Option<Map<String, Value>>>(&File::new(
                &file.name,
                format!("---\n{text}"),
            ));
            fields.map(Option::unwrap_or_default)
        };
        let as_it_stands = |entry: &str| {
            let (key, value) = entry.split_once(':')?;
            Some(Map::from_iter([(key.to_owned(), one_line(value).trim().into())]))
        };
        match parse(&front) {
            Ok(fields) => Self { fields, body, flaw: None, front, has_a_mark: false },
            Err(flaw) => {
                let each = entries(&front)
                    .into_iter()
                    .filter_map(|entry| parse(entry).ok().or_else(|| as_it_stands(entry)));
                Self {
                    fields: each.flatten().collect(),
                    body,
                    flaw: Some(flaw),
                    front,
                    has_a_mark: false,
                }
            }
        }
    }

    /// Reads a page that has been read before, and so is known to be text. Without its bytes, it is empty.
    pub fn of(content: &Content) -> Self {
        let file = content.bytes().and_then(|bytes| File::decode("", bytes).ok());
        let has_a_mark =
            content.bytes().is_some_and(|bytes| bytes.starts_with("\u{feff}".as_bytes()));
        Self { has_a_mark, ..file.map(|file| Self::read(&file)).unwrap_or_default() }
    }

    pub fn field(&self, key: &str) -> &str {
        self.fields.get(key).and_then(Value::as_str).unwrap_or_default().trim()
    }

    /// A skill's description. With none, Claude Code takes the start of the body's first line.
    pub fn description(&self) -> String {
        let first_line = self
            .body
            .lines()
            .map(|line| line.trim_start_matches('#').trim())
            .find(|line| !line.is_empty());
        match self.field("description") {
            "" => first_line.unwrap_or_default().chars().take(FIRST_LINE_CHARACTERS).collect(),
            own => own.to_owned(),
        }
    }

    /// Whether the skill is kept from the model, and runs only when a user types its command.
    pub fn is_hidden(&self) -> bool {
        self.fields
            .get("disable-model-invocation")
            .is_some_and(|flag| *flag == true || flag == "true")
    }

    /// What YAML takes for a comment at the end of an unquoted description.
    pub fn cut_from_the_description(&self) -> Option<&str> {
        let written = entries(&self.front)
            .into_iter()
            .find_map(|entry| entry.strip_prefix("description:"))?;
        let is_plain = !written.trim().starts_with(['"', '\'', '|', '>'])
            && !self.field("description").contains(" #");
        written[written.find(" #").filter(|_| is_plain)?..].lines().next().map(str::trim)
    }

    /// The page's text with this name and description, or `None` if it has them already. A page with no name gets none.
    /// Every other line stays as it was written.
    pub fn reworded(&self, name: &str, description: &str) -> Option<String> {
        let is_renamed = !["", name].contains(&self.field("name"));
        let is_reworded =
            ![self.field("description"), &self.description()].contains(&description.trim());
        let mut entries = Vec::from_iter(entries(&self.front).into_iter().map(str::to_owned));
        let changes = [("name", name, is_renamed), ("description", description, is_reworded)];
        for (key, value, _) in changes.into_iter().filter(|(.., is_changed)| *is_changed) {
            let new = serde_yaml::to_string(&json!({key: value})).ok()?;
            let has_the_key = |entry: &&mut String| {
                entry
                    .split(':')
                    .next()
                    .is_some_and(|own| own.trim_end().trim_matches(['"', '\'']) == key)
            };
            match entries.iter_mut().find(has_the_key) {
                Some(entry) => *entry = new,
                None => entries.push(new),
            }
        }
        (is_renamed || is_reworded).then(|| format!("---\n{}---\n{}", entries.concat(), self.body))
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

/// Each key of a front matter with all the lines of its value, and each comment between them.
fn entries(front: &str) -> Vec<&str> {
    static START: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?m)^(#|["']?\w[\w.-]*["']? *:(\s|$))"#).expect("a valid pattern")
    });
    // People write dialogue in a description's examples, with lines such as `user: …` that are no keys.
    let is_in_an_example = |start: &usize| {
        let (before, after) = front.split_at(*start);
        before.rfind("<example>") > before.rfind("</example>") && after.contains("</example>")
    };
    let starts = Vec::from_iter(
        [0].into_iter()
            .chain(
                START
                    .find_iter(front)
                    .map(|found| found.start())
                    .filter(|start| !is_in_an_example(start)),
            )
            .chain([front.len()]),
    );
    starts
        .windows(2)
        .map(|ends| &front[ends[0]..ends[1]])
        .filter(|entry| !entry.is_empty())
        .collect()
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
