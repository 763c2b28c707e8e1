//! Rules on which tools there are, and what they are called.

use std::collections::HashMap;

use super::{Found, Linted, Tool};
use crate::harness::Naming;
use crate::words::plain_words;

const MOST_TOOLS: usize = 50;
const GENERIC: &str = "a action add api call command create data delete do execute exec fetch find get handle helper info \
    invoke item items list main manage process query read request run search send set tool update util write";

pub(super) fn missing<'a>(subject: &Linted<'a>) -> Found<'a> {
    let nameless = (1..).zip(subject.tools).filter(|(_, tool)| tool.name().is_empty());
    let nameless = nameless.map(|(number, _)| format!("Tool number {number} has no name."));
    nameless
        .chain(subject.tools.is_empty().then(|| "The server lists no tools.".into()))
        .map(|message| (None, message))
        .collect()
}

pub(super) fn duplicate<'a>(subject: &Linted<'a>) -> Found<'a> {
    let mut seen: HashMap<&str, u32> = HashMap::new();
    let is_second = |tool: &Tool<'a>| {
        *seen.entry(tool.name()).and_modify(|times| *times += 1).or_insert(1) == 2
    };
    subject
        .named()
        .filter(is_second)
        .map(|tool| (Some(tool.name()), "Another tool has this name. Rename one.".into()))
        .collect()
}

pub(super) fn merged<'a>(subject: &Linted<'a>) -> Found<'a> {
    let mut first = HashMap::new();
    let clash = |tool: Tool<'a>| {
        let wire = Naming::codex().wire_name("", tool.name()).name;
        let other = *first.entry(wire.clone()).or_insert(tool.name());
        (other != tool.name()).then(|| {
            (Some(tool.name()), format!("This and `{other}` both become `{wire}`. Rename one."))
        })
    };
    subject.named().filter_map(clash).collect()
}

fn wire_length(subject: &Linted<'_>, tool: Tool<'_>) -> usize {
    Naming::plain().wire_name(subject.server, tool.name()).flat().len()
}

pub(super) fn dropped<'a>(subject: &Linted<'a>) -> Found<'a> {
    let tool = |tool: Tool<'a>| match wire_length(subject, tool) {
        length @ 129.. => Some((
            Some(tool.name()),
            format!(
                "With its prefix the name has {length} characters, so Claude Code drops the tool."
            ),
        )),
        _ if tool.name().contains('.') => Some((
            Some(tool.name()),
            "Grok Build drops a tool with a dot in its name. Use `_`.".into(),
        )),
        _ => None,
    };
    let server = format!(
        "Grok Build drops all the tools of a server that is set up as `{}`, with a dot.",
        subject.server
    );
    subject
        .server
        .contains('.')
        .then_some((None, server))
        .into_iter()
        .chain(subject.named().filter_map(tool))
        .collect()
}

pub(super) fn cut(subject: &Linted<'_>, tool: Tool<'_>) -> Option<String> {
    let length = Some(wire_length(subject, tool)).filter(|length| (65..=128).contains(length))?;
    Some(format!(
        "With `mcp__{}__` in front the name has {length} characters, and some harnesses keep 64.",
        subject.server
    ))
}

pub(super) fn too_many<'a>(subject: &Linted<'a>) -> Found<'a> {
    let tools = subject.tools.len();
    Vec::from_iter((tools > MOST_TOOLS).then(|| {
        (
            None,
            format!(
                "There are {tools} tools. Merge those that belong together, or split the server."
            ),
        )
    }))
}

pub(super) fn generic(subject: &Linted<'_>, tool: Tool<'_>) -> Option<String> {
    let words = plain_words(tool.name()).to_lowercase();
    // A server that does one thing is named for it, and its tool may be too.
    let is_the_servers = subject.tools.len() == 1 && subject.server.to_lowercase().contains(&words);
    let is_generic =
        words.split(' ').all(|word| GENERIC.split_whitespace().any(|generic| generic == word));
    (is_generic && !is_the_servers).then(|| "The name does not say what the tool acts on.".into())
}

pub(super) fn no_title(_: &Linted<'_>, tool: Tool<'_>) -> Option<String> {
    let titles = [&tool.0["title"], &tool.0["annotations"]["title"]];
    titles
        .iter()
        .all(|title| title.as_str().is_none_or(|title| title.trim().is_empty()))
        .then(|| "There is no title to show people.".into())
}
