//! The free checks that a tune's candidate must pass before any run is paid for.

use std::collections::HashSet;

use super::lint::{Severity, lint_subject};
use super::rank::{Index, Ranker};
use crate::experiment::ab;
use crate::experiment::tune::texts;
use crate::subject::Subject;
use crate::suite::{Suite, Variant};
use crate::task::prompt::Prompt;

/// The warnings of `lint` that drop a candidate, as every error does, unless the control has them too.
const DISQUALIFYING: [&str; 5] =
    ["cut-text", "cut-name", "dropped-name", "long-description", "steering"];
/// A candidate quotes a prompt if it has this many of its words in a row, or all of a prompt of at least `SHORTEST_QUOTE`.
const QUOTE: usize = 8;
const SHORTEST_QUOTE: usize = 5;
/// A candidate is dropped if a ranker finds it for under this share of the queries for which it finds the control.
const FOUND: f64 = 0.8;
const LEAST_QUERIES: usize = 5;

pub struct Screen<'a> {
    /// Its first variant is the control, and the others have passed already.
    pub suite: &'a Suite,
    /// What agents searched for on open indirect prompts.
    pub queries: &'a [&'a str],
    /// Whether the candidate's author could read the sealed prompts too.
    pub saw_all_prompts: bool,
}

impl Screen<'_> {
    /// Why `candidate` is to be dropped, if it is.
    pub fn fault(&self, candidate: &Variant) -> Option<String> {
        let variants = &self.suite.variants;
        let twin = variants.iter().find(|other| {
            (&other.server, &other.subject) == (&candidate.server, &candidate.subject)
        });
        (twin.map(|twin| format!("it is the same as `{}`", twin.name)))
            .or_else(|| changed_tools(&variants[0], candidate))
            .or_else(|| changed_body(&variants[0], candidate))
            .or_else(|| new_finding(&variants[0], candidate))
            .or_else(|| self.quote(candidate))
            .or_else(|| self.unfit(candidate))
            .or_else(|| self.outranked(candidate))
    }

    fn quote(&self, candidate: &Variant) -> Option<String> {
        let words = |text: &str| {
            Vec::from_iter(
                text.split(|c: char| !c.is_alphanumeric())
                    .filter(|word| !word.is_empty())
                    .map(str::to_lowercase),
            )
        };
        let [old, new] = [&self.suite.variants[0], candidate].map(|variant| {
            format!(" {} ", Vec::from_iter(texts(variant).flat_map(words)).join(" "))
        });
        let is_quoted = |prompt: &&Prompt| {
            let own = words(&prompt.text);
            let mut runs = own
                .windows(own.len().clamp(SHORTEST_QUOTE, QUOTE))
                .map(|run| format!(" {} ", run.join(" ")));
            runs.any(|run| new.contains(&run) && !old.contains(&run))
        };
        let mut known =
            self.suite.prompts.iter().filter(|prompt| self.saw_all_prompts || !prompt.holdout);
        known.find(is_quoted).map(|prompt| format!("it quotes the prompt `{}`", prompt.id))
    }

    fn unfit(&self, candidate: &Variant) -> Option<String> {
        self.suite
            .agents
            .iter()
            .find_map(|agent| self.suite.installation(agent, candidate).err())
            .map(|problem| problem.to_string())
    }

    fn outranked(&self, candidate: &Variant) -> Option<String> {
        let rankers = self
            .suite
            .agents
            .iter()
            .filter_map(|agent| Ranker::named(&agent.harness.to_string()).ok());
        rankers
            .filter(|_| candidate.subject == Subject::Server && !self.queries.is_empty())
            .find_map(|ranker| {
                let [old, new] = [&self.suite.variants[0], candidate].map(|variant| {
                    let index = Index::new(&ranker, self.suite.servers(variant));
                    let finds = |query: &&&str| {
                        index
                            .rank(query, None)
                            .hits
                            .iter()
                            .any(|hit| index.entries[*hit].server.name == variant.server.name)
                    };
                    self.queries.iter().filter(finds).count()
                });
                (old >= LEAST_QUERIES && (new as f64) < FOUND * old as f64).then(|| {
                    format!(
                        "{ranker} finds it for {new} of the agents' queries, and the control for \
                         {old}"
                    )
                })
            })
    }
}

/// A candidate may change only the tools' names, titles and descriptions.
fn changed_tools(control: &Variant, candidate: &Variant) -> Option<String> {
    let shapes = |variant: &Variant| {
        let shape = |tool: &crate::server::catalog::Tool| {
            let mut rest = tool.json().as_object().cloned().unwrap_or_default();
            rest.retain(|field, _| !["name", "title", "description"].contains(&field.as_str()));
            (variant.control_name(tool.name()).to_owned(), rest)
        };
        std::collections::HashMap::<_, _>::from_iter(variant.server.catalog.tools.iter().map(shape))
    };
    (shapes(control) != shapes(candidate)).then(|| {
        "it changes a schema, or adds, drops or renames a tool; only `--rename` allows new names"
            .to_owned()
    })
}

fn changed_body(control: &Variant, candidate: &Variant) -> Option<String> {
    let is_changed = !ab::changed_files(&control.subject, &candidate.subject).is_empty();
    is_changed.then(|| {
        "it changes more of the skill than its description; try that with `pickrate ab`".to_owned()
    })
}

fn new_finding(control: &Variant, candidate: &Variant) -> Option<String> {
    let key = |variant: &Variant, rule, tool: &Option<String>| {
        (rule, tool.as_ref().map(|tool| variant.control_name(tool).to_owned()))
    };
    let known = HashSet::<_>::from_iter(
        lint_subject(control).iter().map(|finding| key(control, finding.rule, &finding.tool)),
    );
    let mut grave = lint_subject(candidate).into_iter().filter(|finding| {
        finding.severity == Severity::Error || DISQUALIFYING.contains(&finding.rule)
    });
    let new =
        grave.find(|finding| !known.contains(&key(candidate, finding.rule, &finding.tool)))?;
    Some(format!("it fails the rule `{}`: {}", new.rule, new.message.trim_end_matches('.')))
}
