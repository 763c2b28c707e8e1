//! BM25, over the document that each harness makes of a tool.
//!
//! The `bm25` crate reads the words. The sum is done here, from postings, because the crate cannot say
//! in which field a word scored, nor what one more word would change without indexing everything again.

use std::collections::HashMap;

use super::fields::Field;
use super::{Addition, Entry, Kind};
use crate::harness::Naming;
use crate::words::{Token, Vocabulary, plain_words, split_names};

const K1: f32 = 1.2;
const B: f32 = 0.75;

pub(super) struct Scorer {
    kind: Kind,
    /// For each token, the tools that hold it, in the order of the tools.
    postings: Vec<Vec<Posting>>,
    /// The length of each tool's document, in tokens.
    lengths: Vec<f32>,
    total_length: f32,
    documents: f32,
    /// Lower-case names, each with its tool. Grok Build answers such a query with that tool alone.
    exact: HashMap<String, Vec<usize>>,
}

struct Posting {
    tool: usize,
    count: f32,
    /// The fields that hold the token, as one bit for each entry of [`Field::ALL`].
    fields: u8,
}

impl Scorer {
    pub(super) fn new(kind: Kind, entries: &[Entry<'_>], vocabulary: &Vocabulary) -> Self {
        let mut postings = Vec::<Vec<Posting>>::new();
        let mut exact = HashMap::<_, Vec<_>>::new();
        let mut lengths = vec![0.0; entries.len()];
        let mut documents = 0.0;
        for (tool, entry) in
            entries.iter().enumerate().filter(|(_, entry)| entry.left_out.is_none())
        {
            documents += 1.0;
            for (bit, field) in
                Field::ALL.into_iter().enumerate().filter(|(_, field)| field.is_indexed_by(kind))
            {
                for token in vocabulary.all_tokens(&document(kind, field, entry)) {
                    postings.resize_with(postings.len().max(token + 1), Vec::new);
                    match postings[token].last_mut().filter(|last| last.tool == tool) {
                        Some(last) => {
                            (last.count, last.fields) = (last.count + 1.0, last.fields | 1 << bit)
                        }
                        None => {
                            postings[token].push(Posting { tool, count: 1.0, fields: 1 << bit })
                        }
                    }
                    lengths[tool] += 1.0;
                }
            }
            if kind == Kind::GrokBuild {
                for name in [
                    entry.tool.name().to_owned(),
                    format!("{}__{}", entry.server.name, entry.tool.name()),
                ] {
                    exact.entry(name.to_lowercase()).or_default().push(tool);
                }
            }
        }
        Self { kind, postings, total_length: lengths.iter().sum(), lengths, documents, exact }
    }

    pub(super) fn scores(
        &self,
        query: &str,
        addition: Option<Addition<'_>>,
        vocabulary: &Vocabulary,
    ) -> Vec<f32> {
        let mut scores = vec![0.0; self.lengths.len()];
        if let Some(tools) = self.named(query) {
            tools.iter().for_each(|tool| scores[*tool] = 1.0);
            return scores;
        }
        let added = addition.map_or_else(Vec::new, |addition| vocabulary.all_tokens(addition.word));
        let longer = addition.map(|addition| addition.tool);
        let mean_length = (self.total_length + added.len() as f32) / self.documents;
        for token in vocabulary.all_tokens(&self.as_read(query)) {
            let postings = self.postings(token);
            let gains = longer
                .filter(|tool| added.contains(&token) && self.posting(token, *tool).is_none());
            let holders = (postings.len() + usize::from(gains.is_some())) as f32;
            let rarity = (1.0 + (self.documents - holders + 0.5) / (holders + 0.5)).ln();
            for (tool, count) in
                postings.iter().map(|p| (p.tool, p.count)).chain(gains.map(|tool| (tool, 1.0)))
            {
                let length = self.lengths[tool]
                    + if longer == Some(tool) { added.len() as f32 } else { 0.0 };
                scores[tool] += rarity
                    * (count * (K1 + 1.0) / (count + K1 * (1.0 - B + B * (length / mean_length))));
            }
        }
        scores
    }

    pub(super) fn fields(&self, tool: usize, word: &str, vocabulary: &Vocabulary) -> Vec<Field> {
        let postings = vocabulary
            .all_tokens(&self.as_read(word))
            .into_iter()
            .filter_map(|token| self.posting(token, tool));
        let bits = postings.fold(0, |bits, posting| bits | posting.fields);
        Field::ALL
            .into_iter()
            .enumerate()
            .filter(|(bit, _)| bits >> bit & 1 == 1)
            .map(|(_, field)| field)
            .collect()
    }

    fn postings(&self, token: Token) -> &[Posting] {
        self.postings.get(token).map_or(&[], Vec::as_slice)
    }

    fn posting(&self, token: Token, tool: usize) -> Option<&Posting> {
        let postings = self.postings(token);
        postings
            .binary_search_by_key(&tool, |posting| posting.tool)
            .ok()
            .map(|place| &postings[place])
    }

    /// The tools whose name is the whole query. Grok Build returns just one of them, chosen at random.
    pub(super) fn named(&self, query: &str) -> Option<&Vec<usize>> {
        self.exact.get(&query.trim().to_lowercase())
    }

    fn as_read(&self, query: &str) -> String {
        match self.kind {
            Kind::GrokBuild => match grok_split(query) {
                split if split.split_whitespace().eq(query.split_whitespace()) => query.to_owned(),
                split => format!("{query} {split}"),
            },
            Kind::Builtin => plain_words(&query.replace("mcp__", "")),
            Kind::Bm25 => plain_words(query),
            Kind::Codex | Kind::ClaudeCode => query.to_owned(),
        }
    }
}

fn grok_split(text: &str) -> String {
    split_names(text, &['_', '-'])
}

fn document(kind: Kind, field: Field, entry: &Entry<'_>) -> String {
    let text = field.text(entry);
    match (kind, field) {
        (Kind::Codex, Field::Name) if entry.is_built_in() => String::new(),
        // Codex joins the namespace and the name with nothing between them.
        (Kind::Codex, Field::Name) => {
            let wire = Naming::codex().wire_name(&entry.server.name, &text);
            format!("{}{1} {1} {text}", wire.namespace.unwrap_or_default(), wire.name)
        }
        (Kind::GrokBuild, Field::ServerName | Field::Name | Field::ParameterNames) => {
            format!("{text} {}", grok_split(&text))
        }
        (Kind::Builtin | Kind::Bm25, _) => plain_words(&text),
        _ => text,
    }
}
