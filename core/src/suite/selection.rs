//! What the command line changes about a suite.

use std::str::FromStr;

use serde::Serialize;

use super::Suite;
use crate::input::Problem;
use crate::task::prompt::{Class, Prompt};
use crate::text;

#[derive(Clone, Debug, Default)]
pub struct Overrides {
    /// The harnesses from `--harness`. Every agent is run with each, in place of its own.
    pub harnesses: Vec<String>,
    /// The models from `--model`. Every agent is run with each, in place of its own.
    pub models: Vec<String>,
    pub judge: Option<String>,
    pub repeats: Option<u32>,
    pub seed: Option<u64>,
    /// The agents to keep, by their names in the suite.
    pub agents: Vec<String>,
    pub variants: Vec<String>,
    pub filters: Vec<Filter>,
}

/// What `--agent` and `--filter` left out of a suite, and the tasks that failed their try-outs.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct LeftOut {
    pub agents: Vec<String>,
    /// The classes that the suite has, and of which no prompt is left.
    pub classes: Vec<Class>,
    pub filters: Vec<Filter>,
    pub tasks: Vec<LeftOutTask>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct LeftOutTask {
    pub id: String,
    pub reason: String,
}

impl LeftOut {
    /// Whether the filters would keep `prompt`.
    pub fn keeps(&self, prompt: &Prompt) -> bool {
        let alike = |a: &Filter, b: &Filter| std::mem::discriminant(a) == std::mem::discriminant(b);
        self.filters
            .iter()
            .all(|one| self.filters.iter().any(|other| alike(one, other) && other.matches(prompt)))
    }

    /// Whether a wording could do harm that no run would show.
    pub fn could_hide_harm(&self) -> bool {
        !(self.agents.is_empty() && self.classes.is_empty())
    }
}

impl Overrides {
    /// Whether the overrides leave out any of the suite.
    pub fn is_filtered(&self) -> bool {
        !(self.agents.is_empty() && self.variants.is_empty() && self.filters.is_empty())
    }

    /// Applies the overrides, except those for agents and the judge, which are applied when those are resolved.
    pub(super) fn apply(&self, suite: &mut Suite) -> Result<(), Problem> {
        suite.repeats = self.repeats.unwrap_or(suite.repeats);
        suite.seed = self.seed.unwrap_or(suite.seed);
        select(&mut suite.variants, |variant| &variant.name, &self.variants, "--variant")?;
        if let Some(unmatched) =
            self.filters.iter().find(|f| !suite.prompts.iter().any(|prompt| f.matches(prompt)))
        {
            return Err(Problem::new(format!("--filter: {}", unmatched.explain(&suite.prompts))));
        }
        let Suite { prompts, left_out, .. } = suite;
        left_out.filters.clone_from(&self.filters);
        let is_left_out = |class: &Class| {
            let of_class = || prompts.iter().filter(|prompt| prompt.class == *class);
            of_class().next().is_some() && !of_class().any(|prompt| left_out.keeps(prompt))
        };
        left_out.classes = Class::ALL.into_iter().filter(is_left_out).collect();
        prompts.retain(|prompt| left_out.keeps(prompt));
        match suite.prompts.is_empty() {
            true => Err(Problem::new("--filter: no prompt matches all of these at once")),
            false => Ok(()),
        }
    }
}

/// Keeps the `wanted` items, in their own order, or all if none is named. Returns the names of the others.
pub(super) fn select<T>(
    items: &mut Vec<T>,
    name: impl Fn(&T) -> &String,
    wanted: &[String],
    flag: &str,
) -> Result<Vec<String>, Problem> {
    if let Some(unknown) =
        wanted.iter().find(|wanted| !items.iter().any(|item| name(item) == *wanted))
    {
        let suggestion = text::suggest(unknown, items.iter().map(|item| name(item).as_str()));
        return Err(Problem::new(format!("{flag}: the suite has no `{unknown}`; {suggestion}")));
    }
    let others = items.extract_if(.., |item| !wanted.is_empty() && !wanted.contains(name(item)));
    Ok(others.map(|item| name(&item).clone()).collect())
}

/// A `--filter` on prompts. A prompt is kept if it matches at least one filter of each kind that is given.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Filter {
    Class(Class),
    Tag(String),
    Id(String),
}

impl Filter {
    fn matches(&self, prompt: &Prompt) -> bool {
        match self {
            Self::Class(class) => prompt.class == *class,
            Self::Tag(tag) => prompt.tags.contains(tag),
            Self::Id(id) => prompt.id == *id,
        }
    }

    fn explain(&self, prompts: &[Prompt]) -> String {
        match self {
            Self::Class(class) => format!("the suite has no {}", class.plural()),
            Self::Tag(tag) => {
                let tags: indexmap::IndexSet<&str> =
                    prompts.iter().flat_map(|p| &p.tags).map(String::as_str).collect();
                format!("no prompt has the tag `{tag}`; {}", text::suggest(tag, tags))
            }
            Self::Id(id) => {
                format!(
                    "no prompt has the id `{id}`; {}",
                    text::suggest(id, prompts.iter().map(|p| p.id.as_str()))
                )
            }
        }
    }
}

impl FromStr for Filter {
    type Err = String;

    fn from_str(written: &str) -> Result<Self, String> {
        match written.split_once(':') {
            Some(("class", class)) => class.parse().map(Self::Class),
            Some(("tag", tag)) => Ok(Self::Tag(tag.to_owned())),
            Some(("id", id)) => Ok(Self::Id(id.to_owned())),
            _ => Err("expected class:NAME, tag:NAME or id:NAME".to_owned()),
        }
    }
}
