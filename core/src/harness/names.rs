//! What a harness calls a server's tools, and the way back from those names.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use indexmap::IndexSet;
use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::digest;
use crate::server::ToolRef;
use crate::server::catalog::Server;
use crate::wire::ToolName;

/// Stands for the middle of a name that was too long.
const GAP: &str = "...";

/// How a harness names a tool: prefix, server, separator and the tool's own name, as in
/// `mcp__crm__find`. Each character that the harness does not keep becomes `replacement`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Naming {
    pub prefix: String,
    pub separator: String,
    /// Characters kept beside ASCII letters, digits and `_`.
    pub keep: String,
    pub replacement: char,
    /// Whether the prefix and the server are sent apart from the tool's name, as its namespace.
    pub namespaced: bool,
    /// A longer name is cut to this length, with `...` for its middle.
    pub longest: Option<usize>,
    /// Whether a name over `longest` loses its end instead of its middle.
    pub cuts_the_end: bool,
    /// Whether a name that is over `longest`, or taken by another tool, ends in a hash that keeps it distinct.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub hashes: bool,
}

impl Default for Naming {
    fn default() -> Self {
        let prefix = "mcp__".into();
        let separator = "__".into();
        Self {
            prefix,
            separator,
            keep: String::new(),
            replacement: '_',
            namespaced: false,
            longest: None,
            cuts_the_end: false,
            hashes: false,
        }
    }
}

impl Naming {
    /// The naming of Claude Code.
    pub fn plain() -> Self {
        Self { keep: "-".into(), ..Self::default() }
    }

    /// Providers refuse a name of over 64 characters, and two tools of one name.
    pub fn builtin() -> Self {
        Self { longest: Some(64), hashes: true, ..Self::plain() }
    }

    pub fn codex() -> Self {
        Self { namespaced: true, ..Self::default() }
    }

    pub fn wire_name(&self, server: &str, tool: &str) -> ToolName {
        if self.namespaced {
            return ToolName { namespace: Some(self.group(server)), name: self.clean(tool) };
        }
        let whole: Vec<char> = self.whole_name(server, tool).chars().collect();
        ToolName::plain(match self.longest.filter(|longest| whole.len() > *longest) {
            Some(_) if self.hashes => self.hashed_name(server, tool),
            Some(longest) if self.cuts_the_end => String::from_iter(&whole[..longest]),
            Some(longest) => {
                let half = longest.saturating_sub(GAP.len()) / 2;
                let ends = [&whole[..half], &whole[whole.len() - half..]];
                ends.map(String::from_iter).join(GAP)
            }
            None => String::from_iter(whole),
        })
    }

    /// The wire name of each of the servers' tools, in order. Unless `hashes` is set, two may be the same.
    pub fn wire_names<'a>(
        &self,
        servers: impl IntoIterator<Item = &'a Server>,
    ) -> Vec<(ToolRef, String)> {
        let mut names = Vec::new();
        let mut taken = HashSet::new();
        for server in servers {
            for tool in server.catalog.names() {
                let usual = self.wire_name(&server.name, tool).flat();
                let is_taken = self.hashes && !taken.insert(usual.clone());
                let name = if is_taken { self.hashed_name(&server.name, tool) } else { usual };
                names.push((ToolRef::mcp(&server.name, tool), name));
            }
        }
        names
    }

    fn whole_name(&self, server: &str, tool: &str) -> String {
        format!("{}{}{}", self.group(server), self.separator, self.clean(tool))
    }

    fn hashed_name(&self, server: &str, tool: &str) -> String {
        let hash = &digest::hex(&[server.as_bytes(), tool.as_bytes()])[..8];
        let room =
            self.longest.map_or(usize::MAX, |longest| longest.saturating_sub(hash.len() + 1));
        format!("{}_{hash}", String::from_iter(self.whole_name(server, tool).chars().take(room)))
    }

    /// What the harness calls a server.
    pub fn group(&self, server: &str) -> String {
        format!("{}{}", self.prefix, self.clean(server))
    }

    /// Splits a wire name into server and tool by its shape alone, without looking at any catalog.
    pub fn split<'a>(&self, name: &'a str) -> Option<(&'a str, &'a str)> {
        name.strip_prefix(&self.prefix)?.split_once(&self.separator)
    }

    /// Whether `c` can be part of a tool's wire name.
    pub(crate) fn is_within(&self, c: char) -> bool {
        is_name_character(c) || self.separator.contains(c) || self.keep.contains(c)
    }

    fn clean(&self, name: &str) -> String {
        let is_kept = |c: char| c.is_ascii_alphanumeric() || c == '_' || self.keep.contains(c);
        name.chars().map(|c| if is_kept(c) { c } else { self.replacement }).collect()
    }
}

pub(crate) fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-')
}

/// The part of `name` before its hash. Codex, pi and Cline cut a long, odd or clashing name and end it with a hash.
pub fn before_hash(name: &str) -> Option<&str> {
    let is_hash = |end: &str| end.len() >= 8 && end.bytes().all(|byte| byte.is_ascii_hexdigit());
    name.rsplit_once('_').filter(|(_, end)| is_hash(end)).map(|(stem, _)| stem)
}

/// `text` with each `["name"]` of a script written as `.name`, also where JSON has escaped its quotes.
pub fn dotted(text: &str) -> std::borrow::Cow<'_, str> {
    static BRACKETS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"\[\\*["']([\w.-]+)\\*["']\]"#).expect("a valid pattern"));
    BRACKETS.replace_all(text, ".$1")
}

/// Maps the tool names that a model uses back to the servers' own tools.
#[derive(Debug)]
pub struct ToolIndex {
    naming: Naming,
    tools: HashMap<String, ToolRef>,
    names: HashMap<ToolRef, String>,
    /// Each server with the prefix of its tools' names, the longest first.
    prefixes: Vec<(String, String)>,
}

impl ToolIndex {
    pub fn new<'a>(naming: &Naming, servers: impl IntoIterator<Item = &'a Server>) -> Self {
        let mut index = Self {
            naming: naming.clone(),
            tools: HashMap::new(),
            names: HashMap::new(),
            prefixes: Vec::new(),
        };
        let servers = Vec::from_iter(servers);
        for server in &servers {
            index.prefixes.push((server.name.clone(), naming.wire_name(&server.name, "").flat()));
        }
        for (tool, name) in naming.wire_names(servers) {
            index.tools.entry(name.clone()).or_insert(tool.clone());
            index.names.insert(tool, name);
        }
        index.prefixes.sort_by_key(|(_, prefix)| std::cmp::Reverse(prefix.len()));
        index
    }

    /// The tool that a wire name means. A name made up under a server's prefix still counts as an
    /// attempt at that server, and any other unknown name as a tool of the harness.
    pub fn resolve(&self, name: &str) -> ToolRef {
        let invented = || {
            self.prefixes
                .iter()
                .find_map(|(server, prefix)| Some(ToolRef::mcp(server, name.strip_prefix(prefix)?)))
        };
        self.listed(name).cloned().or_else(invented).unwrap_or_else(|| ToolRef::builtin(name))
    }

    /// The catalog tool that a wire name means, even if the harness cut the name and added a hash.
    pub fn listed(&self, name: &str) -> Option<&ToolRef> {
        self.tools.get(name).or_else(|| {
            let stem = before_hash(name)?;
            let longer = self.tools.iter().filter(|(whole, _)| whole.starts_with(stem));
            longer.min_by_key(|(whole, _)| *whole).map(|(_, tool)| tool)
        })
    }

    pub fn wire_name(&self, server: &str, tool: &str) -> String {
        let known = self.names.get(&ToolRef::mcp(server, tool)).cloned();
        known.unwrap_or_else(|| self.naming.wire_name(server, tool).flat())
    }

    /// Whether some tool has exactly this wire name.
    pub fn is_exact(&self, name: &str) -> bool {
        self.tools.contains_key(name)
    }

    /// The servers' tools that `text` names, in its order.
    pub fn named_in(&self, text: &str) -> Vec<ToolRef> {
        let text = dotted(text);
        // A name can follow `tools.`, or in printed JSON an escape such as `\n`, with no space between.
        let named = text.split(|c| !self.naming.is_within(c)).filter_map(|word| {
            let start = self.prefixes.iter().filter_map(|(_, prefix)| word.find(prefix)).min()?;
            self.listed(word[start..].trim_end_matches('.'))
        });
        named.collect::<IndexSet<_>>().into_iter().cloned().collect()
    }

    /// Whether the harness would give these two tools the same name.
    pub fn same_on_the_wire(&self, a: &ToolRef, b: &ToolRef) -> bool {
        let name =
            |tool: &ToolRef| tool.server.as_ref().map(|server| self.wire_name(server, &tool.name));
        name(a) == name(b)
    }
}
