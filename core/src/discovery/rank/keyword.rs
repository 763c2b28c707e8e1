//! Claude Code's search: fixed points for each word of the query that a name or description holds.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use super::fields::Field;
use super::{Addition, Entry, Kind, Ranker};
use crate::harness::Naming;
use crate::server::catalog::{Server, Tool};
use crate::words::plain_words;

const LONGEST_NAME: usize = 128;
pub(super) const LOADED_UP_FRONT: &str =
    "`anthropic/alwaysLoad` loads it up front, so it needs no search";
const IN_DESCRIPTION: u8 = 2;
const IN_HINT: u8 = 4;

pub(super) struct Scorer {
    documents: Vec<Document>,
    /// How many characters at the start of a description are searched.
    cut: usize,
    /// For each word, the tools whose descriptions hold it.
    described: HashMap<String, Vec<usize>>,
    /// A cache of the points that each term gives each tool, filled as terms are searched for.
    points: RefCell<HashMap<String, Rc<[u8]>>>,
}

/// One tool as the search sees it. All its texts but `wire` and `own` are in lower case.
struct Document {
    searched: bool,
    built_in: bool,
    wire: String,
    own: String,
    /// The server's name and the tool's. A built-in tool has its name split into words, and then as written.
    names: [String; 2],
    hint: String,
    description: String,
}

fn wire_name(server: &Server, tool: &Tool) -> String {
    match server.name.as_str() {
        "" => tool.name().to_owned(),
        server => Naming::plain().wire_name(server, tool.name()).flat(),
    }
}

pub(super) fn leaves_out(ranker: &Ranker, server: &Server, tool: &Tool) -> Option<&'static str> {
    if wire_name(server, tool).len() > LONGEST_NAME {
        Some("a name of over 128 characters drops it")
    } else if ranker.is_older_than([2, 1, 358]) && tool.input_schema().get("anyOf").is_some() {
        Some("`anyOf` at the top of its schema drops it")
    } else if tool.refused_parameter().is_some() {
        Some(
            "a parameter's name with a character other than a letter, a digit, `_`, `.` or `-`, or with over 64, drops it",
        )
    } else if tool.json()["_meta"]["anthropic/alwaysLoad"] == true {
        Some(LOADED_UP_FRONT)
    } else {
        None
    }
}

/// The sort key that breaks ties: built-in tools first, and then by wire name, ignoring case, with
/// `_` before `-` before digits before letters.
pub(super) fn tie_order(entry: &Entry<'_>) -> (bool, String) {
    (!entry.is_built_in(), wire_name(entry.server, entry.tool).to_lowercase().replace('_', " "))
}

impl Scorer {
    pub(super) fn new(ranker: &Ranker, entries: &[Entry<'_>]) -> Self {
        let cut = if ranker.is_older_than([2, 1, 295]) { 2_048 } else { 4_096 };
        let document = |entry: &Entry<'_>| Document {
            searched: entry.left_out.is_none(),
            built_in: entry.is_built_in(),
            wire: wire_name(entry.server, entry.tool),
            own: entry.tool.name().to_owned(),
            names: match entry.is_built_in() {
                true => [&plain_words(entry.tool.name()), entry.tool.name()].map(str::to_lowercase),
                false => [&entry.server.name, entry.tool.name()].map(str::to_lowercase),
            },
            hint: Field::SearchHint.text(entry).to_lowercase(),
            description: split_at(entry.tool.description(), cut).0.to_lowercase(),
        };
        let documents: Vec<Document> = entries.iter().map(document).collect();
        let mut described: HashMap<String, Vec<usize>> = HashMap::new();
        for (tool, document) in documents.iter().enumerate() {
            for word in document.description.split(|c| !is_word_character(c)) {
                let tools = described.entry(word.to_owned()).or_default();
                tools.extend((tools.last() != Some(&tool)).then_some(tool));
            }
        }
        Self { documents, cut, described, points: RefCell::default() }
    }

    pub(super) fn past_the_cut<'a>(&self, description: &'a str) -> &'a str {
        split_at(description, self.cut).1
    }

    /// Answers a query that asks for tools by name, such as `select:Read`. `None` means that it must be ranked.
    pub(super) fn select(&self, query: &str) -> Option<Vec<usize>> {
        let query = query.trim();
        let all = || self.documents.iter().enumerate();
        if let Some(names) = query.strip_prefix("select:") {
            let named = |name| {
                all().filter(move |(_, document)| document.wire == name || document.own == name)
            };
            let tools = names.split(',').map(str::trim).flat_map(named).map(|(tool, _)| tool);
            return Some(tools.collect::<indexmap::IndexSet<_>>().into_iter().collect());
        }
        let is_named =
            |document: &Document| document.built_in && document.wire.eq_ignore_ascii_case(query);
        if let Some((tool, _)) = all().find(|(_, document)| is_named(document)) {
            return Some(vec![tool]);
        }
        let query = Some(query.to_lowercase())
            .filter(|query| query.len() > 5 && query.starts_with("mcp__"))?;
        if let Some((tool, _)) =
            all().find(|(_, document)| document.wire.eq_ignore_ascii_case(&query))
        {
            return Some(vec![tool]);
        }
        let longer = all().filter(|(_, document)| {
            document.searched && document.wire.to_lowercase().starts_with(&query)
        });
        Some(longer.map(|(tool, _)| tool).take(Kind::ClaudeCode.limit()).collect())
            .filter(|tools: &Vec<_>| !tools.is_empty())
    }

    pub(super) fn scores(&self, query: &str, addition: Option<Addition<'_>>) -> Vec<f32> {
        let mut scores = vec![0.0; self.documents.len()];
        for written in query.to_lowercase().split_whitespace() {
            let required = written.strip_prefix('+').filter(|term| !term.is_empty());
            let term = required.unwrap_or(written);
            let mut points = self.points(term);
            if let Some(Addition { tool, word }) = addition
                && has_word(&word.to_lowercase(), term)
                && !has_word(&self.documents[tool].description, term)
            {
                Rc::make_mut(&mut points)[tool] += IN_DESCRIPTION;
            }
            let lacking = if required.is_some() { f32::NEG_INFINITY } else { 0.0 };
            for (score, points) in scores.iter_mut().zip(points.iter()) {
                *score += if *points == 0 { lacking } else { f32::from(*points) };
            }
        }
        scores
    }

    pub(super) fn fields(&self, tool: usize, word: &str) -> Vec<Field> {
        let Document { searched, built_in, names, hint, description, .. } = &self.documents[tool];
        let term = word.to_lowercase();
        let places = [
            (Field::ServerName, !built_in && names[0].contains(&term)),
            (Field::Name, names[1].contains(&term)),
            (Field::SearchHint, has_word(hint, &term)),
            (Field::Description, has_word(description, &term)),
        ];
        places
            .into_iter()
            .filter(|(_, holds)| *searched && *holds)
            .map(|(field, _)| field)
            .collect()
    }

    fn points(&self, term: &str) -> Rc<[u8]> {
        if let Some(known) = self.points.borrow().get(term) {
            return known.clone();
        }
        let plain = term
            .chars()
            .all(is_word_character)
            .then(|| self.described.get(term).map_or(&[][..], Vec::as_slice));
        let points = |(tool, document): (usize, &Document)| {
            let described = plain.map_or_else(
                || has_word(&document.description, term),
                |tools| tools.binary_search(&tool).is_ok(),
            );
            let points = document.name_points(term)
                + u8::from(has_word(&document.hint, term)) * IN_HINT
                + u8::from(described) * IN_DESCRIPTION;
            points * u8::from(document.searched)
        };
        let points: Rc<[u8]> = self.documents.iter().enumerate().map(points).collect();
        self.points.borrow_mut().insert(term.to_owned(), points.clone());
        points
    }
}

impl Document {
    fn name_points(&self, term: &str) -> u8 {
        if !self.names.iter().any(|name| name.contains(term)) {
            return 0;
        }
        let (split, [equal, within, in_whole]) = if self.built_in {
            (&self.names[..1], [10, 5, 3])
        } else {
            (&self.names[..], [12, 6, 4])
        };
        let is_a_mark = |c: char| c.is_whitespace() || matches!(c, '_' | '.');
        let parts = || split.iter().flat_map(|name| name.split(is_a_mark));
        let in_a_part = match parts().any(|part| part == term) {
            true => equal,
            false => within * u8::from(parts().any(|part| part.contains(term))),
        };
        in_a_part + if self.names.iter().any(|name| name == term) { equal } else { in_whole }
    }
}

/// Splits `text` after `units` UTF-16 code units, which is how JavaScript counts length.
fn split_at(text: &str, units: usize) -> (&str, &str) {
    let mut seen = 0;
    let over = text.char_indices().find(|(_, c)| {
        seen += c.len_utf16();
        seen > units
    });
    text.split_at(over.map_or(text.len(), |(at, _)| at))
}

fn is_word_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// Whether `text` matches `\bTERM\b`, with ASCII word boundaries.
fn has_word(text: &str, term: &str) -> bool {
    let is_boundary = |at: usize| {
        text[..at].ends_with(is_word_character) != text[at..].starts_with(is_word_character)
    };
    !text.is_empty()
        && text.match_indices(term).any(|(at, _)| is_boundary(at) && is_boundary(at + term.len()))
}
