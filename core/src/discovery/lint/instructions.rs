//! Rules on an instruction file: what of it some harness would keep from its model.

use std::ops::Range;

use pulldown_cmark::{Event, Parser, Tag};

use crate::subject::{Import, imports_in};
use crate::text::brief;

const CODEX_BYTES: usize = 32 * 1024;

pub(super) fn cut(text: &str) -> Option<String> {
    (text.len() > CODEX_BYTES).then(|| {
        format!(
            "The file has {} bytes, and Codex drops all after the first {CODEX_BYTES}, from line {}.",
            text.len(),
            line_at(text, CODEX_BYTES)
        )
    })
}

pub(super) fn comment(text: &str) -> Option<String> {
    let is_a_comment = |(event, place): &(Event<'_>, Range<usize>)| {
        *event == Event::Start(Tag::HtmlBlock)
            && text[place.clone()].trim_start().starts_with("<!--")
    };
    let (_, place) = Parser::new(text).into_offset_iter().find(is_a_comment)?;
    Some(format!(
        "Claude Code drops the comment on line {}, and other harnesses show it.",
        line_at(text, place.start)
    ))
}

pub(super) fn import(text: &str) -> Option<String> {
    let Import { path, offset } = imports_in(text).into_iter().next()?;
    Some(format!(
        "Claude Code loads `@{}` on line {}, and Codex shows the model only those words.",
        brief(&path, 59),
        line_at(text, offset)
    ))
}

fn line_at(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|byte| *byte == b'\n').count()
}
