//! How much of a text reached the model.

use serde::Serialize;

/// A match of fewer characters than this could be chance.
const LEAST: usize = 16;

/// The first `shown` of a text's `length` characters reached the model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Shown {
    pub shown: usize,
    pub length: usize,
}

impl Shown {
    /// Measures the longest start of `text` that `within` holds. White space is ignored, since
    /// harnesses join and indent lines.
    pub(crate) fn measure(text: &str, within: &str) -> Self {
        let length = text.chars().count();
        let squeeze = |text: &str| text.split_whitespace().collect::<String>();
        let sought = squeeze(text);
        let within = squeeze(within);
        let ends: Vec<usize> = sought.char_indices().map(|(at, c)| at + c.len_utf8()).collect();
        let found = ends.partition_point(|end| within.contains(&sought[..*end]));
        let kept = text.chars().enumerate().filter(|(_, c)| !c.is_whitespace()).take(found).last();
        let shown = kept.map_or(0, |(place, _)| place + 1);
        let ends_a_line =
            text.chars().skip(shown).find(|c| *c == '\n' || !c.is_whitespace()) == Some('\n');
        match found {
            _ if found == ends.len() => Self { shown: length, length },
            0..LEAST if !(ends_a_line && found > 3) => Self { shown: 0, length },
            _ => Self { shown, length },
        }
    }

    pub fn is_cut(self) -> bool {
        0 < self.shown && self.shown < self.length
    }
}
