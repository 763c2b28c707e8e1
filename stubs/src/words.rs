//! The simulated model's whole idea of meaning: two texts are alike if they share words.

use std::collections::BTreeSet;
use std::sync::LazyLock;

const COMMON: &str = "about after again all also and any anything are back been before but can come could did does \
     doing done each every few for from get give going got had has have her here him his how into \
     its just keep know let like look make many may more most much need not now off once one only \
     onto other our out over own please put really right same say see she should some something \
     still such sure take tell than that the their them then there these they thing this those \
     through too until use user very want was way well were what when where whether which while \
     who whole why will with without would you your mcp";

/// The words of `text` that carry meaning, in lower case and in order, once each.
pub(crate) fn keywords(text: &str) -> Vec<String> {
    static COMMON_WORDS: LazyLock<BTreeSet<&str>> =
        LazyLock::new(|| COMMON.split_whitespace().collect());
    let mut seen = BTreeSet::new();
    let words = text
        .split(|c: char| !c.is_alphabetic())
        .filter(|word| word.chars().count() > 2)
        .map(str::to_lowercase);
    words
        .filter(|word| !COMMON_WORDS.contains(word.as_str()) && seen.insert(word.clone()))
        .collect()
}

/// Keywords without their endings, so that `billed` meets `bills`.
#[derive(Clone, Debug, Default)]
pub(crate) struct Stems(BTreeSet<String>);

impl Stems {
    pub(crate) fn of(text: &str) -> Self {
        Self(keywords(text).iter().map(|word| stem(word).to_owned()).collect())
    }

    pub(crate) fn has(&self, word: &str) -> bool {
        self.0.contains(stem(word))
    }

    pub(crate) fn shared(&self, other: &Self) -> usize {
        self.0.intersection(&other.0).count()
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }
}

fn stem(word: &str) -> &str {
    let without = |ending| word.strip_suffix(ending).filter(|stem| stem.len() >= 3);
    ["ing", "ed", "es", "s", "e"].into_iter().find_map(without).unwrap_or(word)
}
