//! The words in a name or a text, and their stems.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use bm25::{DefaultTokenizer, Language, Tokenizer};

/// The number that a [`Vocabulary`] gives a word's stem.
pub(crate) type Token = usize;

/// Stems words as the `bm25` crate does, which is how Codex and Grok Build do. Each is stemmed only once.
pub(crate) struct Vocabulary {
    tokenizer: DefaultTokenizer,
    words: RefCell<HashMap<String, Rc<[Token]>>>,
    stems: RefCell<HashMap<String, Token>>,
}

impl Default for Vocabulary {
    fn default() -> Self {
        Self {
            tokenizer: DefaultTokenizer::new(Language::English),
            words: RefCell::default(),
            stems: RefCell::default(),
        }
    }
}

impl Vocabulary {
    /// The stems of `word`, which must hold no white space. A stop word has none.
    pub(crate) fn tokens(&self, word: &str) -> Rc<[Token]> {
        if let Some(known) = self.words.borrow().get(word) {
            return known.clone();
        }
        let mut stems = self.stems.borrow_mut();
        let number = |stem| {
            let next = stems.len();
            *stems.entry(stem).or_insert(next)
        };
        let tokens: Rc<[Token]> = self.tokenizer.tokenize(word).into_iter().map(number).collect();
        self.words.borrow_mut().insert(word.to_owned(), tokens.clone());
        tokens
    }

    pub(crate) fn all_tokens(&self, text: &str) -> Vec<Token> {
        let mut all = Vec::new();
        text.split_whitespace().for_each(|word| all.extend_from_slice(&self.tokens(word)));
        all
    }
}

/// The words of `text` whose stems `other` also has, without the commonest of English.
pub(crate) fn shared_words(text: &str, other: &str) -> Vec<String> {
    let vocabulary = Vocabulary::default();
    let mut unmatched: HashSet<Token> =
        vocabulary.all_tokens(&other.replace('_', " ")).into_iter().collect();
    let words = text.split(|c: char| !c.is_alphanumeric());
    let shared =
        words.filter(|word| vocabulary.tokens(word).iter().any(|stem| unmatched.remove(stem)));
    shared.map(str::to_lowercase).collect()
}

/// Splits names into words: `getUser_by-id.v2` becomes `get User by id v2`.
pub fn plain_words(text: &str) -> String {
    split_names(text, &['_', '-', '.', ':', '/'])
}

/// Replaces each of `marks` with a space, and puts a space before each capital that follows a small letter.
pub(crate) fn split_names(text: &str, marks: &[char]) -> String {
    let mut words = String::with_capacity(text.len() + 4);
    let mut last = ' ';
    for c in text.chars().map(|c| if marks.contains(&c) { ' ' } else { c }) {
        if last.is_lowercase() && c.is_uppercase() {
            words.push(' ');
        }
        if (last, c) != (' ', ' ') {
            words.push(c);
        }
        last = c;
    }
    words.truncate(words.trim_end().len());
    words
}
