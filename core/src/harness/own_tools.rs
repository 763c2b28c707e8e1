//! The tools that harnesses offer of their own, which checks name as `builtin/NAME`.

use std::collections::BTreeSet;

use super::{Dialect, ToolIndex, dotted, is_name_character};
use crate::text;
use crate::wire::{Request, ToolSpec};

#[derive(Clone, Debug, Default)]
pub struct OwnTools {
    /// The tools that a request defined, or a search returned.
    defined: BTreeSet<String>,
    /// Words that stand like a tool's name in a harness's text, which is how it shows those behind a search or a script.
    named: BTreeSet<String>,
}

impl OwnTools {
    /// Reads the main-loop requests of one run. `index` tells the servers' tools apart.
    pub fn offered_in(requests: &[Request], dialect: &Dialect, index: &ToolIndex) -> Self {
        let is_own = |name: &String| index.resolve(name).server.is_none();
        let results = || requests.iter().flat_map(Request::results);
        let found = results().flat_map(|result| &result.tools);
        let specs = requests.iter().flat_map(|request| &request.tools).chain(found);
        let specs: Vec<&ToolSpec> = specs.filter(|spec| is_own(&spec.name.flat())).collect();

        let context = requests.iter().flat_map(Request::context);
        let said = BTreeSet::from_iter(context.chain(specs.iter().map(|spec| &*spec.description)));
        // A result may repeat a name that it did not find, so only its lists are read.
        let printed = BTreeSet::from_iter(results().map(|result| result.text.as_str()));
        let texts = || said.iter().chain(&printed);

        let listed = texts().flat_map(|text| dialect.listed(text)).map(|tool| tool.name);
        let sub_agents = dialect.sub_agent.iter().filter_map(|agent| agent.end.as_ref());
        let defined = specs.iter().map(|spec| spec.name.flat()).chain(listed);
        let lines = texts().flat_map(|text| text.lines()).map(str::trim);
        let alone = lines.filter(|line| !line.is_empty() && line.chars().all(is_within_a_name));
        let named = alone.map(str::to_owned).chain(said.iter().flat_map(|text| identifiers(text)));
        Self {
            defined: defined.chain(sub_agents.map(|end| end.tool.clone())).filter(is_own).collect(),
            named: named.filter(is_own).collect(),
        }
    }

    pub fn add(&mut self, other: &Self) {
        self.defined.extend(other.defined.iter().cloned());
        self.named.extend(other.named.iter().cloned());
    }

    /// Case is ignored, as it is in checks.
    pub fn has(&self, name: &str) -> bool {
        self.defined.iter().chain(&self.named).any(|known| known.eq_ignore_ascii_case(name))
    }

    /// What to say after a `name` that is not among them.
    pub fn suggest(&self, name: &str) -> String {
        text::suggest(name, self.defined.iter().map(String::as_str))
    }
}

fn is_within_a_name(c: char) -> bool {
    is_name_character(c) || c == '.'
}

/// The words of `text` that are no prose, such as `apply_patch` and the `bash` of `tools.bash`.
fn identifiers(text: &str) -> Vec<String> {
    let text = dotted(text);
    let words = text.split(|c| !is_within_a_name(c)).map(|word| word.trim_matches('.'));
    let names = words.filter(|word| word.contains(['_', '.']));
    names.map(|word| word.strip_prefix("tools.").unwrap_or(word).to_owned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::server::catalog::{Catalog, Server};
    use crate::wire::{Item, ToolName, ToolResult};

    #[test]
    fn a_tool_is_offered_up_front_by_name_in_a_script_or_by_a_search() {
        let spec = |name: &str, description: &str| ToolSpec {
            name: ToolName::plain(name),
            description: description.into(),
            ..ToolSpec::default()
        };
        let request = Request {
            tools: vec![
                spec("Bash", "Runs a shell command."),
                spec("exec", "Call `tools.grep(…)` or apply_patch."),
                spec("mcp__acme__send", "Use it before mark_paid."),
            ],
            system: vec!["These are deferred:\nWebFetch\nmcp__acme__list".into()],
            items: vec![Item::Result(ToolResult {
                text: "There is no tool `web_serch`.".into(),
                tools: vec![spec("spawn_agent", "")],
                ..ToolResult::default()
            })],
            ..Request::default()
        };
        let dialect = Dialect::default();
        let catalog = Catalog::parse(r#"[{"name": "send"}, {"name": "list"}]"#).unwrap();
        let index = ToolIndex::new(&dialect.names, [&Server { name: "acme".into(), catalog }]);
        let tools = OwnTools::offered_in(&[request], &dialect, &index);
        for offered in ["bash", "grep", "apply_patch", "WebFetch", "spawn_agent"] {
            assert!(tools.has(offered), "{offered}");
        }
        for other in ["shell", "web_serch", "mark_paid", "mcp__acme__list", "mcp__acme__send"] {
            assert!(!tools.has(other), "{other}");
        }
        assert_eq!(tools.suggest("Bsh"), "did you mean `Bash`?");
    }
}
