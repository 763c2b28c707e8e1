//! A report's content, apart from its layout.

use pickrate_core::experiment::ab::Change;
use pickrate_core::results::RateRow;
use pickrate_core::stats::Interval;
use serde::Serialize;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Document {
    pub title: String,
    pub blocks: Vec<Block>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "type", content = "value", rename_all = "lowercase")]
pub enum Block {
    /// What to do, or what was found. `lead` is its first few words.
    Answer {
        tone: Tone,
        lead: String,
        text: String,
    },
    Heading(String),
    Text(String),
    /// Small print.
    Note(String),
    Warning(String),
    List(Vec<String>),
    Titled {
        title: String,
        items: Vec<String>,
    },
    /// Text whose lines and spacing are kept.
    Quote {
        title: String,
        text: String,
    },
    Table(Table),
    Diff(Change),
    /// Blocks that are collapsed under `summary`, in the formats that can do that.
    Folded {
        summary: String,
        blocks: Vec<Block>,
    },
}

impl Block {
    pub fn answer(tone: Tone, lead: impl Into<String>, text: impl Into<String>) -> Self {
        Self::Answer { tone, lead: lead.into(), text: text.into() }
    }

    /// A titled list of up to `most` of `items`, with the number of the rest in its title. `None` if there are none.
    pub(crate) fn first_of(title: &str, mut items: Vec<String>, most: usize) -> Option<Self> {
        let title = if items.len() > most {
            format!("{title} ({most} of {})", items.len())
        } else {
            title.to_owned()
        };
        items.truncate(most);
        (!items.is_empty()).then_some(Self::Titled { title, items })
    }
}

/// Lays out each block, with an empty line between two unless both are answers or both warnings.
pub(crate) fn joined(blocks: &[Block], lay_out: impl Fn(&Block) -> String) -> String {
    let groups = blocks.chunk_by(|a, b| {
        matches!(
            (a, b),
            (Block::Answer { .. }, Block::Answer { .. }) | (Block::Warning(_), Block::Warning(_))
        )
    });
    Vec::from_iter(groups.map(|group| String::from_iter(group.iter().map(&lay_out)))).join("\n")
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Tone {
    Good,
    Bad,
    Neutral,
}

#[derive(Clone, Debug, Serialize)]
pub struct Table {
    pub caption: String,
    pub columns: Vec<Heading>,
    pub rows: Vec<Row>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Heading {
    pub name: String,
    pub holds: Holds,
}

/// What a column holds, which decides how it is set where room is short.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Holds {
    /// Names are shortened to fit.
    Names,
    /// Figures are aligned to the right, and never cut.
    Figures,
    /// Prose is wrapped.
    Prose,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Row {
    pub cells: Vec<String>,
    /// Whether the row is a part of the row above, such as one tag of a class.
    pub minor: bool,
    pub plot: Option<Plot>,
}

/// An estimate with its two intervals.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Plot {
    pub estimate: Option<f64>,
    pub these_prompts: Interval,
    pub similar_prompts: Interval,
    /// Whether the scale runs from -1, as for a difference, and not from 0.
    pub signed: bool,
    /// Whether this is the control's estimate, which is drawn in another shape.
    pub control: bool,
}

impl Plot {
    pub(crate) fn of(row: &RateRow, control: &str) -> Self {
        let RateRow { estimate, these_prompts, similar_prompts, .. } = *row;
        Self {
            estimate,
            these_prompts,
            similar_prompts,
            signed: false,
            control: row.variant == control,
        }
    }
}

impl Table {
    /// Makes an empty table. A heading that starts with `>` marks a column of figures, and `~` a column of prose.
    pub fn new(caption: impl Into<String>, headings: &[&str]) -> Self {
        let heading = |name: &&str| Heading {
            name: name.trim_start_matches(['>', '~']).to_owned(),
            holds: match name.chars().next() {
                Some('>') => Holds::Figures,
                Some('~') => Holds::Prose,
                _ => Holds::Names,
            },
        };
        Self {
            caption: caption.into(),
            columns: headings.iter().map(heading).collect(),
            rows: Vec::new(),
        }
    }

    pub fn push(&mut self, cells: impl Into<Vec<String>>) {
        self.rows.push(Row { cells: cells.into(), ..Row::default() });
    }

    /// Turns the table into a block, and drops its empty columns. `None` if it has no rows.
    pub fn block(mut self) -> Option<Block> {
        for place in (0..self.columns.len()).rev() {
            if self.rows.iter().all(|row| row.cells[place].is_empty()) {
                self.columns.remove(place);
                self.rows.iter_mut().for_each(|row| drop(row.cells.remove(place)));
            }
        }
        (!self.rows.is_empty()).then_some(Block::Table(self))
    }
}

/// Escapes control characters, which could move a terminal's cursor or break an XML file.
pub(crate) fn printable(text: &str) -> String {
    let is_unsafe = |c: char| {
        (c.is_control() && c != '\n' && c != '\t')
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
    };
    text.replace("\r\n", "\n").chars().fold(String::with_capacity(text.len()), |mut shown, c| {
        if is_unsafe(c) {
            shown.extend(c.escape_default())
        } else {
            shown.push(c)
        }
        shown
    })
}
