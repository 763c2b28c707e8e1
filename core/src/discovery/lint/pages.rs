//! Rules on skills, on a plugin's commands and agents, and on the note about a program.

use std::sync::LazyLock;

use regex::Regex;

use super::wording::pattern;
use crate::server::catalog::{Server, Tool};
use crate::subject::{Page, Part, SKILL_FILE, Subject};
use crate::suite::Variant;
use crate::text::brief;

const NAME_CHARACTERS: usize = 64;
const DESCRIPTION_CHARACTERS: usize = 1_024;
const BODY_LINES: usize = 500;

/// A skill, command or agent, with the wording that its variant gives it.
pub(super) struct Described<'a> {
    pub tool: &'a Tool,
    page: Page,
    is_a_skill: bool,
}

pub(super) fn of(variant: &Variant) -> Vec<Described<'_>> {
    let described = |tool| {
        let (path, is_a_skill) = match &variant.subject {
            Subject::Plugin(plugin) => {
                let part = plugin.parts.get(variant.control_name(Tool::name(tool)))?;
                (part.page()?, matches!(part, Part::Skill { .. }))
            }
            _ => (SKILL_FILE.to_owned(), true),
        };
        Some(Described { tool, page: Page::of(variant.subject.files()?.file(&path)?), is_a_skill })
    };
    variant.server.catalog.tools.iter().filter_map(described).collect()
}

/// For each description that YAML cuts at a comment, a phrase to follow a harness's name.
pub(crate) fn lost_to_yaml(variant: &Variant) -> Vec<String> {
    let lost = |Described { page, tool, .. }: Described<'_>| {
        let lost =
            page.cut_from_the_description().filter(|_| tool.description() == page.description())?;
        Some(format!(
            "took `{}` in the description of {} for a comment",
            brief(lost, 80),
            tool.name()
        ))
    };
    of(variant).into_iter().filter(|_| !variant.without).filter_map(lost).collect()
}

pub(super) fn front_matter(described: &Described<'_>) -> Option<String> {
    let Described { page, tool, is_a_skill } = described;
    let is_its_own = tool.description() == page.description();
    if *is_a_skill && page.has_a_mark {
        return Some("The file starts with a byte order mark, so Codex leaves the skill out. Save it without one.".into());
    }
    if is_its_own
        && page.fields.get("description").is_some_and(|own| own.is_array() || own.is_object())
    {
        return Some(
            "YAML takes the description for a list or a map, so it is lost. Put quotes round it."
                .into(),
        );
    }
    if let Some(lost) = page.cut_from_the_description().filter(|_| is_its_own) {
        return Some(format!(
            "YAML takes the `#` in the description for a comment, so `{}` is lost. Put quotes round it.",
            brief(lost, 80)
        ));
    }
    if *is_a_skill && is_its_own && page.field("description").is_empty() && page.flaw.is_none() {
        return Some(
            "The front matter has no `description`. Claude Code then shows the body's first line, \
             and others leave the skill out."
                .into(),
        );
    }
    let flaw = page.flaw.as_ref()?;
    let line = flaw.line.map(|line| format!(" on line {line}")).unwrap_or_default();
    Some(format!(
        "The front matter is not valid YAML{line}, and a harness may then lose the description. Put quotes round a value that holds `: `."
    ))
}

pub(super) fn name(described: &Described<'_>) -> Option<String> {
    let name = described.page.field("name");
    let is_plain = |word: &str| {
        !word.is_empty() && word.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit())
    };
    (described.is_a_skill && (name.len() > NAME_CHARACTERS || !name.split('-').all(is_plain))).then(
        || {
            format!(
                "Give it a `name` of up to {NAME_CHARACTERS} small letters and digits, with \
                 single hyphens between words."
            )
        },
    )
}

pub(super) fn long_description(described: &Described<'_>) -> Option<String> {
    let length = described.tool.description().chars().count();
    (described.is_a_skill && length > DESCRIPTION_CHARACTERS).then(|| {
        format!(
            "The description has {length} characters, and the limit is {DESCRIPTION_CHARACTERS}."
        )
    })
}

pub(super) fn says_not_when(described: &Described<'_>) -> Option<String> {
    static WHEN: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"\b(when|whenever|if|before|after|triggers?|use (\w+ ){0,2}(for|to|on))\b")
    });
    let description = described.tool.description();
    // The words are English ones, so a description in another script is not judged.
    let is_latin = description.chars().all(|c| !c.is_alphabetic() || c.is_ascii());
    (is_latin && !WHEN.is_match(description) && described.page.field("when_to_use").is_empty())
        .then(|| {
            "The description does not say when to use it. Add \"Use when…\", in the words that \
             people type."
                .into()
        })
}

pub(super) fn hidden(described: &Described<'_>) -> Option<String> {
    (described.is_a_skill && described.page.is_hidden()).then(|| {
        "It has `disable-model-invocation: true`, so it runs only when a user types its command."
            .into()
    })
}

pub(super) fn long_body(described: &Described<'_>) -> Option<String> {
    let lines = described.page.body.lines().count();
    (described.is_a_skill && lines > BODY_LINES).then(|| {
        format!(
            "The body has {lines} lines. Keep it under {BODY_LINES}, and move the rest to files \
             beside it."
        )
    })
}

pub(super) fn no_note(program: &Server) -> Option<String> {
    let is_named =
        program.catalog.instructions.as_ref().is_some_and(|note| note.contains(&program.name));
    (!is_named)
        .then(|| format!("No `note` names `{}`. Say in one what the program is for.", program.name))
}
