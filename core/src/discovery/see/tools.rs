//! Finds each of the server's tools in what a harness sent.

use std::collections::HashSet;

use super::{Shown, ToolSight, Visible};
use crate::harness::{Dialect, Listed, Naming, ToolIndex};
use crate::server::catalog::Tool;
use crate::wire::{Request, ToolSpec};

/// Every place in one run's requests where a tool can show.
pub(super) struct Evidence<'a> {
    naming: &'a Naming,
    index: &'a ToolIndex,
    /// The words of the first request, split so that a tool's name is one word.
    pub words: HashSet<&'a str>,
    up_front: &'a [ToolSpec],
    loaded: Vec<&'a ToolSpec>,
    listed: Vec<Listed>,
    results: Vec<&'a String>,
}

impl<'a> Evidence<'a> {
    /// Gathers the evidence from a run's requests. `text` is all the text of `first`.
    pub(super) fn new(
        dialect: &'a Dialect,
        index: &'a ToolIndex,
        text: &'a str,
        first: &'a Request,
        later: &'a [Request],
    ) -> Self {
        let words = text
            .split(|c| !dialect.names.is_within(c))
            .map(|word| word.strip_prefix("tools.").unwrap_or(word).trim_end_matches('.'));
        let results = || later.iter().flat_map(Request::results);
        let loaded = later
            .iter()
            .flat_map(|request| &request.tools)
            .chain(results().flat_map(|result| &result.tools));
        Self {
            naming: &dialect.names,
            index,
            words: words.collect(),
            up_front: &first.tools,
            loaded: loaded.filter(|spec| !spec.schema.is_null()).collect(),
            listed: listed(dialect, results().map(|result| &result.text).chain(&first.system)),
            results: results().map(|result| &result.text).collect(),
        }
    }

    /// How the tool is shown to the model, and how many bytes it takes in the first request.
    pub(super) fn sight(&self, server: &str, tool: &Tool) -> (ToolSight, usize) {
        let expected = self.index.wire_name(server, tool.name());
        let is_it = |spec: &&ToolSpec| defines(spec, tool, &expected, self.naming, self.index);
        let up_front = self.up_front.iter().find(is_it);
        let named = self.words.contains(expected.as_str());
        let found = up_front
            .or_else(|| self.loaded.iter().copied().find(is_it))
            .map(|spec| (spec.name.flat(), &*spec.description))
            .or_else(|| self.in_a_list(server, tool))
            .or_else(|| Some((expected.clone(), self.printed_below(&expected)?)));
        let bytes = up_front.map_or(usize::from(named) * expected.len(), size);
        // A listed name that turns out to be another tool's has been lost in a clash.
        let mut specs = self.up_front.iter().chain(self.loaded.iter().copied());
        let taken = specs.any(|spec| spec.name.flat() == expected);
        let visible = match (up_front, &found) {
            (Some(_), _) => Visible::Whole,
            (None, found) if named && (found.is_some() || !taken) => Visible::NameOnly,
            (None, Some(_)) => Visible::AfterSearch,
            (None, None) => Visible::Never,
        };
        let (shown_as, text) = found.unzip();
        let sight = ToolSight {
            name: tool.name().to_owned(),
            visible,
            description: Shown::measure(tool.description(), text.unwrap_or_default()),
            shown_as: shown_as.or((visible == Visible::NameOnly).then_some(expected)),
        };
        (sight, bytes)
    }

    /// The tool's name and description in a harness's text listing. The entry with the longest description is used.
    fn in_a_list(&self, server: &str, tool: &Tool) -> Option<(String, &str)> {
        let is_it = |entry: &&Listed| {
            let known = self.index.listed(&entry.name);
            known.is_some_and(|known| known.is_of(server) && known.name == tool.name())
        };
        let entry = self.listed.iter().filter(is_it).max_by_key(|entry| entry.description.len())?;
        Some((entry.name.clone(), &entry.description))
    }

    fn printed_below(&self, name: &str) -> Option<&str> {
        self.results.iter().find_map(|text| Some(text.split_once(&format!("{name}\n"))?.1))
    }
}

/// Whether `spec` defines `tool`. The description is compared as well as the name, since a harness
/// may rename a tool, or give two the same name.
fn defines(
    spec: &ToolSpec,
    tool: &Tool,
    expected: &str,
    naming: &Naming,
    index: &ToolIndex,
) -> bool {
    let name = spec.name.flat();
    let agrees = || {
        let Shown { shown, length } = Shown::measure(tool.description(), &spec.description);
        shown >= length.min(spec.description.chars().count() / 2).min(200)
            && (shown > 0 || length == 0)
    };
    (name == expected
        || (!index.is_exact(&name)
            && !tool.description().is_empty()
            && naming.split(&name).is_some()))
        && agrees()
}

/// The tools that `texts` list, with comment marks such as `//` stripped from their descriptions.
fn listed<'a>(dialect: &Dialect, texts: impl Iterator<Item = &'a String>) -> Vec<Listed> {
    let texts: indexmap::IndexSet<&String> = texts.collect();
    let uncomment = |entry: Listed| {
        let mark =
            ["//", "*"].into_iter().find(|mark| entry.description.trim_start().starts_with(mark));
        let lines = entry
            .description
            .lines()
            .map(|line| mark.and_then(|mark| line.trim_start().strip_prefix(mark)).unwrap_or(line));
        Listed { description: lines.collect::<Vec<_>>().join("\n"), ..entry }
    };
    texts.into_iter().flat_map(|text| dialect.listed(text)).map(uncomment).collect()
}

pub(super) fn size(spec: &ToolSpec) -> usize {
    spec.name.flat().len() + spec.description.len() + spec.schema.to_string().len()
}
