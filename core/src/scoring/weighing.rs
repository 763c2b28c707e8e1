//! The sentences of a model's reasoning in which it weighs the subject or a rival.

use indexmap::IndexSet;

use crate::model_text;
use crate::scoring::score::{Case, Score};
use crate::text;
use crate::words::plain_words;

const SENTENCES: usize = 5;
const SENTENCE_CHARACTERS: usize = 400;

impl Case<'_> {
    /// For a run that missed, the first few sentences of its reasoning that name the subject, its tools or what was used instead.
    pub fn weighed(&self, score: &Score) -> Vec<String> {
        if score.funnel.miss.is_none() {
            return Vec::new();
        }
        let wording = &self.variant.server;
        // A tool of one word, such as `help` or `list`, would match sentences that are not about it.
        let tools = wording.catalog.names().filter(|tool| plain_words(tool).contains(' '));
        let rivals = score
            .funnel
            .rivals
            .iter()
            .flat_map(|rival| rival.split('/'))
            .filter(|part| !["builtin", "shell", "skill"].contains(part));
        let spaced = |text: &str| {
            format!(
                " {} ",
                Vec::from_iter(
                    plain_words(text)
                        .to_lowercase()
                        .split(|c: char| !c.is_alphanumeric())
                        .filter(|word| !word.is_empty())
                )
                .join(" ")
            )
        };
        let names = Vec::from_iter(
            [wording.name.as_str()].into_iter().chain(tools).chain(rivals).map(spaced),
        );
        let thoughts = self
            .transcript
            .turns
            .iter()
            .flat_map(|turn| [turn.reasoning.as_str(), model_text::thinking(&turn.text)]);
        let sentences = thoughts.flat_map(text::sentences).filter(|sentence| {
            let words = spaced(sentence);
            names.iter().any(|name| words.contains(name))
        });
        IndexSet::<&str>::from_iter(sentences)
            .into_iter()
            .take(SENTENCES)
            .map(|sentence| text::brief(sentence, SENTENCE_CHARACTERS))
            .collect()
    }
}
