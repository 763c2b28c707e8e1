//! Reads replies, from their own file or from the suite's, and checks them against the tools.

use super::format::{self, TextOr};
use super::tools::{arguments_of, check_arguments, known_as, no_such_tool};
use super::{Files, Variant};
use crate::input::{At, Problem, yaml};
use crate::limits;
use crate::server::replies::{Replies, Rule};

/// A copy of `base` in which the tools and state keys of `raw` replace those of the same name.
/// `raw` may name only tools that one of `variants` has.
pub(super) fn resolve(
    raw: Option<&TextOr<format::Replies>>,
    base: &Replies,
    variants: &[Variant],
    at: &At<'_>,
    files: &dyn Files,
) -> Result<Replies, Problem> {
    match raw {
        None => Ok(base.clone()),
        Some(TextOr::Other(raw)) => merge(raw, base, variants, at),
        Some(TextOr::Text(path)) => {
            files.withhold(path);
            let file = files.read(path).map_err(|problem| at.adopt(problem))?;
            merge(&yaml::parse(&file)?, base, variants, &At::root(&file))
        }
    }
}

fn merge(
    raw: &format::Replies,
    base: &Replies,
    variants: &[Variant],
    at: &At<'_>,
) -> Result<Replies, Problem> {
    if raw.tools.is_empty() && raw.state.is_empty() {
        return Err(at.problem("these replies are empty; they take `tools` and `state`"));
    }
    let mut replies = base.clone();
    replies.state.extend(raw.state.clone());
    if serde_json::json!(replies.state).to_string().len() > limits::STATE_BYTES {
        return Err(at
            .key("state")
            .problem(format!("the state is over the limit of {} MiB", limits::STATE_BYTES >> 20)));
    }
    for (name, written) in &raw.tools {
        let at = at.key("tools").key(name);
        let known = known_as(variants, name);
        let names = variants.iter().flat_map(|variant| variant.server.catalog.names());
        let known = known.ok_or_else(|| at.problem(no_such_tool("the catalog", name, names)))?;
        let mut rules: Vec<Rule> = Vec::new();
        for (index, rule) in written.0.iter().enumerate() {
            let at = if written.0.len() > 1 { at.item(index) } else { at.clone() };
            let rule = Rule::from(rule.clone());
            if rules.last().is_some_and(Rule::always_applies) {
                return Err(at.problem(
                    "the rule before this one always applies; give it a `when`, or put the \
                     answers in a `sequence`",
                ));
            }
            rule.validate(&replies.state, &arguments_of(&[known], variants))
                .map_err(|(key, message)| at.key(key).problem(message))?;
            let arguments =
                rule.when.iter().try_for_each(|wanted| check_arguments(wanted, &[known], variants));
            arguments.map_err(|message| at.key("when").problem(message))?;
            rules.push(rule);
        }
        replies.tools.insert(known.to_owned(), rules);
    }
    Ok(replies)
}
