//! Picks from logs the prompts that led to the subject, and the near misses that did not.

use std::collections::HashSet;

use indexmap::{IndexMap, IndexSet};

use super::logs::{Exchange, Log};
use super::masking::masked;
use super::{Imported, names};
use crate::limits;
use crate::server::catalog::Server;
use crate::task::prompt::{Class, GUESSED_TAG};
use crate::words::{Token, Vocabulary, plain_words};

/// A later message of fewer words than this, such as "yes, do that", means nothing alone.
const WORDS_ALONE: usize = 6;
/// The most such messages that are kept as follow-ups.
const FOLLOW_UPS: usize = 3;
/// The words that a near miss shares with the subject's wording and its prompts, at least.
const WORDS_SHARED: usize = 2;
/// Those must be this share of its own words too, or any long prompt would pass.
const SHARE: f64 = 0.2;
const NEAR_MISSES: usize = 50;

/// The subject, and as much of its wording as is known.
#[derive(Clone, Debug)]
pub struct Sought {
    pub name: String,
    pub tools: Vec<String>,
    wording: String,
}

impl Sought {
    pub fn named(name: &str) -> Self {
        Self { name: name.to_owned(), tools: Vec::new(), wording: String::new() }
    }

    pub fn of(Server { name, catalog }: &Server) -> Self {
        let tools = catalog.tools.iter().flat_map(|tool| [tool.name(), tool.description()]);
        let wording =
            Vec::from_iter(catalog.instructions.as_deref().into_iter().chain(tools)).join(" ");
        Self { name: name.clone(), tools: catalog.names().map(str::to_owned).collect(), wording }
    }

    /// Harnesses add prefixes to a name and change its marks, as in `plugin_acme_billing` and `acme:billing`.
    fn is_used_in(&self, exchange: &Exchange) -> bool {
        let plain = |name: &str| plain_words(name).to_lowercase();
        let is_it = |used: &str| {
            let of_a_plugin = used.strip_prefix("plugin_");
            let marks: &[char] = if of_a_plugin.is_some() { &[':', '_'] } else { &[':'] };
            let used = of_a_plugin.unwrap_or(used);
            let own = plain(&self.name);
            plain(used) == own
                || used.split(marks).any(|part| plain(part) == own)
                || plain(&self.name).strip_prefix("plugin ") == Some(&plain(used))
        };
        exchange.used.iter().map(String::as_str).chain(exchange.typed()).any(is_it)
            || exchange.programs.contains(&self.name)
    }
}

pub struct Mined {
    pub prompts: Vec<Imported>,
    /// How many prompts the logs hold in all.
    pub read: usize,
    /// How many of `prompts` had something masked.
    pub masked: usize,
}

/// The servers, plugins and skills that the logs show in use.
pub fn subjects_in(logs: &[Log]) -> Vec<&str> {
    let used = logs.iter().flat_map(|log| &log.exchanges).flat_map(|exchange| &exchange.used);
    IndexSet::<&str>::from_iter(used.map(String::as_str)).into_iter().collect()
}

pub fn mine(logs: &[Log], subject: &Sought) -> Mined {
    let mut led = IndexMap::new();
    let mut others = IndexSet::new();
    for log in logs {
        for thread in log
            .exchanges
            .chunk_by(|last, next| !last.is_a_bare_command() && !stands_alone(&next.prompt))
        {
            let opening = &thread[0].prompt;
            match thread.iter().position(|exchange| subject.is_used_in(exchange)) {
                _ if opening.len() > limits::PROMPT_BYTES => {}
                Some(place) if place <= FOLLOW_UPS => {
                    _ = led.entry(opening).or_insert(&thread[1..=place])
                }
                Some(_) => {}
                None => _ = others.insert(opening),
            }
        }
    }
    let mut prompts = Vec::from_iter(led.iter().map(|(text, later)| {
        let class = if names(text, &subject.name) { Class::Direct } else { Class::Indirect };
        Imported {
            then: later.iter().map(|exchange| exchange.prompt.clone()).collect(),
            ..Imported::new(class, (*text).clone())
        }
    }));
    others.retain(|text| !led.contains_key(text));
    let known = [&subject.name, &subject.wording].into_iter().chain(led.keys().copied());
    let near = near_misses(&others, &Vec::from_iter(known.map(String::as_str)).join(" "));
    prompts.extend(near.into_iter().map(|text| Imported {
        tags: vec!["near-miss".into()],
        ..Imported::new(Class::Negative, text.clone())
    }));
    let mut changed = 0;
    let mut seen = HashSet::new();
    for prompt in &mut prompts {
        let before = prompt.clone();
        [&mut prompt.text]
            .into_iter()
            .chain(&mut prompt.then)
            .for_each(|text| *text = masked(text));
        changed += usize::from(*prompt != before);
        prompt.tags.push(GUESSED_TAG.into());
    }
    prompts.retain(|prompt| seen.insert(prompt.text.clone()));
    Mined { prompts, read: logs.iter().map(|log| log.exchanges.len()).sum(), masked: changed }
}

fn stands_alone(prompt: &str) -> bool {
    prompt.starts_with('/') || words_in(prompt) >= WORDS_ALONE
}

pub(super) fn words_in(text: &str) -> usize {
    // Chinese, Japanese and Thai put no spaces between words, which average two characters.
    let unspaced = text.chars().filter(|c| c.is_alphabetic() && c.len_utf8() > 2).count() / 2;
    text.split_whitespace().count().max(unspaced)
}

/// Those of `prompts` that have the largest share of their words in `known`.
fn near_misses<'a>(prompts: &IndexSet<&'a String>, known: &str) -> Vec<&'a String> {
    let vocabulary = Vocabulary::default();
    let stems = |text: &str| HashSet::<Token>::from_iter(vocabulary.all_tokens(&plain_words(text)));
    let known = stems(known);
    let mut near = Vec::from_iter(prompts.iter().filter_map(|text| {
        let own = stems(text);
        let shared = own.intersection(&known).count();
        let share = shared as f64 / own.len() as f64;
        (shared >= WORDS_SHARED && share >= SHARE).then_some((share, *text))
    }));
    near.sort_by(|a, b| b.0.total_cmp(&a.0));
    near.into_iter().take(NEAR_MISSES).map(|(_, text)| text).collect()
}
