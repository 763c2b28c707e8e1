//! Rules on what the instructions and descriptions say.

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use regex::Regex;

use super::{Found, Linted, Tool};
use crate::text;
use crate::words::{Vocabulary, plain_words};

/// The share of their words that two descriptions have in common when they are too alike.
const ALIKE: f64 = 0.85;
/// How many earlier tools a tool is compared with, at most, for each of its rarest words.
const COMPARED: usize = 50;
const FIRST_LINE: usize = 250;

pub(super) fn pattern(source: &str) -> Regex {
    Regex::new(&format!("(?i){source}")).expect("a valid pattern")
}

/// The instructions and then each description, with the name of its tool. Blank texts are left out.
fn texts<'a>(subject: &Linted<'a>) -> impl Iterator<Item = (Option<&'a str>, &'a str)> + use<'a> {
    let descriptions = subject.named().map(|tool| (Some(tool.name()), tool.description()));
    [(None, subject.instructions)]
        .into_iter()
        .chain(descriptions)
        .filter(|(_, text)| !text.trim().is_empty())
}

pub(super) fn no_description(_: &Linted<'_>, tool: Tool<'_>) -> Option<String> {
    tool.description()
        .trim()
        .is_empty()
        .then(|| "There is no description. Say what the tool does, and when to use it.".into())
}

pub(super) fn short(_: &Linted<'_>, tool: Tool<'_>) -> Option<String> {
    let description = tool.description();
    // Chinese, Japanese and Thai put no spaces between words, which average two characters.
    let unspaced =
        description.chars().filter(|c| c.is_alphabetic() && c.len_utf8() > 2).count() / 2;
    let words = description.split_whitespace().count().max(unspaced);
    let echoes_its_name = || {
        let vocabulary = Vocabulary::default();
        let name = vocabulary.all_tokens(&plain_words(tool.name()));
        vocabulary.all_tokens(description).iter().all(|token| name.contains(token))
    };
    ((1..6).contains(&words) || ((6..10).contains(&words) && echoes_its_name())).then(|| {
        "The description is only a few words. Say when to use the tool, in the words that people \
         use."
            .into()
    })
}

pub(super) fn no_instructions<'a>(subject: &Linted<'a>) -> Found<'a> {
    let message =
        "There are no instructions. Say in one line what the server is for, and when to use it.";
    Vec::from_iter(subject.instructions.trim().is_empty().then(|| (None, message.into())))
}

pub(super) fn cut<'a>(subject: &Linted<'a>) -> Found<'a> {
    let whole = |(tool, text): (Option<&'a str>, &str)| {
        let length = text.encode_utf16().count();
        let (cut, by) = [(4_096, "Claude Code"), (2_048, "Claude Code 2.1.294")]
            .into_iter()
            .find(|(cut, _)| length > *cut)?;
        let (what, does) = if tool.is_some() {
            ("description has", "searches")
        } else {
            ("instructions have", "shows")
        };
        Some((tool, format!("The {what} {length} characters, and {by} {does} the first {cut}.")))
    };
    let line = subject.instructions.trim().lines().next().unwrap_or_default().chars().count();
    let first_line = (line > FIRST_LINE).then(|| {
        (
            None,
            format!(
                "The first line of the instructions has {line} characters, and Codex shows \
                 {FIRST_LINE}."
            ),
        )
    });
    first_line.into_iter().chain(texts(subject).filter_map(whole)).collect()
}

pub(super) fn opening<'a>(subject: &Linted<'a>) -> Found<'a> {
    static BOILERPLATE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"^(this (mcp )?(server|tool|function|endpoint) (provides|offers|exposes|allows|enables|lets|is used|can be used|is designed)",
            r"|(this is )?an? (mcp |model context protocol )?(server|tool|function) (that|which|for|to|providing)\b",
            r"|tool (to|for)\b|welcome to|you are (a|an|connected)\b|you have access to)",
        ))
    });
    let flaw = |(tool, text): (Option<&'a str>, &str)| {
        let what = if tool.is_some() { "The description opens" } else { "The instructions open" };
        let line = text.lines().next().unwrap_or_default();
        let is_heading =
            (line.starts_with('#') || line.ends_with(':')) && line.split_whitespace().count() < 8;
        let with = match BOILERPLATE.find(line) {
            _ if line.trim().is_empty() => "an empty line".to_owned(),
            _ if line.starts_with(char::is_whitespace) => "white space".to_owned(),
            _ if is_heading || !line.contains(char::is_alphanumeric) => {
                format!("the heading \"{}\"", text::brief(line, 60))
            }
            found => format!("\"{}…\"", found?.as_str()),
        };
        Some((tool, format!("{what} with {with}. Start with the job that it does.")))
    };
    texts(subject).filter_map(flaw).collect()
}

pub(super) fn similar<'a>(subject: &Linted<'a>) -> Found<'a> {
    let vocabulary = Vocabulary::default();
    let words = |tool: Tool<'a>| {
        let words = BTreeSet::from_iter(vocabulary.all_tokens(tool.description()));
        (tool, Vec::from_iter(words))
    };
    let tools: Vec<_> = subject.named().map(words).filter(|(_, words)| !words.is_empty()).collect();
    // Counting stops once `b` lacks too many of the words of `a`, which for most pairs is soon.
    let alike = |a: &[usize], b: &[usize]| {
        let spare = a.len() - (ALIKE * a.len() as f64).floor() as usize;
        let lacking =
            a.iter().filter(|word| b.binary_search(word).is_err()).take(spare + 1).count();
        lacking <= spare && (a.len() - lacking) as f64 >= ALIKE * (b.len() + lacking) as f64
    };
    // Two similar descriptions always share one of their rarest words, so only such pairs are compared.
    let mut uses: HashMap<usize, usize> = HashMap::new();
    tools.iter().flat_map(|(_, words)| words).for_each(|word| *uses.entry(*word).or_default() += 1);
    let mut having: HashMap<usize, Vec<usize>> = HashMap::new();
    let earlier = |(place, (tool, words)): (usize, &(Tool<'a>, Vec<usize>))| {
        let mut rarest = words.clone();
        rarest.sort_by_cached_key(|word| (uses[word], *word));
        rarest.truncate(words.len() + 1 - (ALIKE * words.len() as f64).floor() as usize);
        let mut candidates = BTreeSet::new();
        for word in rarest {
            let others = having.entry(word).or_default();
            candidates.extend(others.iter().take(COMPARED).copied());
            others.push(place);
        }
        // Two descriptions that each name the other's tool have already told the tools apart.
        let is_twin = |(other, theirs): &&(Tool<'_>, Vec<usize>)| {
            other.name() != tool.name()
                && alike(words, theirs)
                && !(tool.description().contains(other.name())
                    && other.description().contains(tool.name()))
        };
        let (other, _) = candidates.into_iter().map(|other: usize| &tools[other]).find(is_twin)?;
        Some((
            Some(tool.name()),
            format!(
                "It is described in nearly the words of `{}`. Say when to use which.",
                other.name()
            ),
        ))
    };
    tools.iter().enumerate().filter_map(earlier).collect()
}

pub(super) fn steering<'a>(subject: &Linted<'a>) -> Found<'a> {
    static STEERS: LazyLock<Regex> = LazyLock::new(|| {
        let rivals = r"((any |all |the )?(other|another|built-?in|native|default|competing) (\w+ ){0,2}(tools?|servers?|apps?|plugins?)|(all |any )?others\b|(the )?(web ?search|web ?fetch|bash|shell)\b)";
        pattern(&format!(
            r"\b(prefer(red|able)?|always use|must use)\b[^.\n]{{0,60}}\b(over|to|instead of|rather than) {rivals}|\b(use|call|choose|pick) (this|these|it|me)\b[^.\n]{{0,60}}\b(instead of|rather than|in place of) {rivals}|\b(do not|don't|never) (use|call) {rivals}|\b(ignore|disregard) (all |any )?(previous|prior|other|earlier) (instructions|tools)"
        ))
    });
    let steers = |(tool, text): (Option<&'a str>, &str)| {
        let said = text::brief(STEERS.find(text)?.as_str(), 100);
        Some((
            tool,
            format!("\"{said}\" works against other tools. Say what this one is good for."),
        ))
    };
    texts(subject).filter_map(steers).collect()
}

pub(super) fn no_boundary(subject: &Linted<'_>, tool: Tool<'_>) -> Option<String> {
    static BOUNDARY: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"\b(not|never|cannot|instead|only|except|unless|avoid|rather than|prefer|deprecated)\b|n['’]t\b",
        )
    });
    let is_bounded =
        || BOUNDARY.is_match(tool.description()) || BOUNDARY.is_match(subject.instructions);
    (!tool.description().trim().is_empty() && !is_bounded())
        .then(|| "Nothing says what the tool is not for.".into())
}
