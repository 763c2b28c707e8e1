//! The sections of a Markdown text, to be left out one at a time.

use std::ops::Range;

use pulldown_cmark::{Event, HeadingLevel, Parser, Tag};
use serde::Serialize;

use crate::text;
use crate::wire::estimated_tokens;

const TITLE_CHARACTERS: usize = 40;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Section {
    pub title: String,
    /// Estimated at four bytes a token.
    pub tokens: u64,
}

struct Block {
    place: Range<usize>,
    heading: Option<HeadingLevel>,
}

/// Each section, with what is left of `markdown` without it. Sections start at the highest level of heading that
/// stands twice, or with no such level at each paragraph. A title with no text of its own is no section.
pub fn sections(markdown: &str) -> Vec<(Section, String)> {
    let blocks = blocks(markdown);
    let times = |level| blocks.iter().filter(|block| block.heading == Some(level)).count();
    let level = blocks.iter().filter_map(|block| block.heading).filter(|own| times(*own) > 1).min();
    let goes_on = |last: &Block, next: &Block| match level {
        Some(level) => next.heading.is_none_or(|own| own > level),
        None => last.heading.is_some(),
    };
    let parts = Vec::from_iter(blocks.chunk_by(goes_on));
    let start = |part: Option<&&[Block]>| part.map_or(markdown.len(), |part| part[0].place.start);
    let section = |(place, part): (usize, &&[Block])| {
        part.iter().find(|block| block.heading.is_none())?;
        let own = start(Some(part))..start(parts.get(place + 1));
        let line = markdown[own.clone()].lines().next()?.trim_matches(['#', ' ', '\r']);
        let section = Section {
            title: text::brief(line, TITLE_CHARACTERS),
            tokens: estimated_tokens(own.len()),
        };
        Some((
            section,
            [&markdown[..own.start], &markdown[own.end..]].concat().trim_end().to_owned(),
        ))
    };
    parts.iter().enumerate().filter_map(section).collect()
}

/// The blocks that lie within no other.
fn blocks(markdown: &str) -> Vec<Block> {
    let mut blocks: Vec<Block> = Vec::new();
    for (event, place) in Parser::new(markdown).into_offset_iter() {
        if let Event::Start(tag) = event
            && blocks.last().is_none_or(|last| place.start >= last.place.end)
        {
            let heading = if let Tag::Heading { level, .. } = tag { Some(level) } else { None };
            blocks.push(Block { place, heading });
        }
    }
    blocks
}

#[cfg(test)]
mod tests {
    fn split(markdown: &str) -> Vec<[String; 2]> {
        super::sections(markdown).into_iter().map(|(own, rest)| [own.title, rest]).collect()
    }

    #[test]
    fn a_section_holds_its_deeper_headings_and_a_comment_in_code_starts_none() {
        let tests = "## Tests\n```sh\n## all\n```\n### Slow\nSkip.\n";
        let style = "Style\n-----\nTabs.";
        assert_eq!(
            split(&format!("# Shop\n{tests}\n{style}")),
            [
                ["Tests".into(), format!("# Shop\n{style}")],
                ["Style".into(), format!("# Shop\n{}", tests.trim_end())]
            ]
        );
    }

    #[test]
    fn an_opening_with_text_is_a_section_and_so_is_each_paragraph_where_there_are_no_headings() {
        let titles = |markdown| Vec::from_iter(split(markdown).into_iter().map(|[title, _]| title));
        assert_eq!(titles("Be brief.\n# A\na\n# B\nb"), ["Be brief.", "A", "B"]);
        assert_eq!(titles("# Shop\nOne.\n\nTwo."), ["Shop", "Two."]);
    }
}
