//! A document as plain text, within 100 columns or a narrower terminal's.

use std::sync::LazyLock;

use console::{Alignment, measure_text_width as width, pad_str, style};

use crate::document::{Block, Document, Heading, Holds, Table, Tone, joined, printable};

static WIDTH: LazyLock<usize> = LazyLock::new(|| {
    console::Term::stdout().size_checked().map_or(100, |(_, columns)| columns.clamp(60, 100).into())
});
const GAP: &str = "  ";
/// No column of names is squeezed below this.
const NARROWEST: usize = 9;

/// Users' text, made safe to print.
pub fn plain(text: &str) -> String {
    printable(text)
}

pub fn render(document: &Document) -> String {
    let title = (!document.title.is_empty())
        .then(|| format!("{}\n", style(wrap(&document.title, "", "")).bold()));
    title.map(|title| title + "\n").unwrap_or_default() + &joined(&document.blocks, block)
}

fn block(block: &Block) -> String {
    match block {
        Block::Answer { tone, lead, text } => {
            let whole = wrap(format!("{lead} {text}").trim_end(), "", "  ");
            let lead = printable(lead);
            let marked = match tone {
                Tone::Good => style(&lead).green(),
                Tone::Bad => style(&lead).red(),
                Tone::Neutral => style(&lead),
            };
            whole.replacen(&lead, &marked.bold().to_string(), 1) + "\n"
        }
        Block::Heading(text) => format!("{}\n", style(wrap(text, "", "")).bold().underlined()),
        Block::Text(text) => wrap(text, "", "") + "\n",
        Block::Note(text) => format!("{}\n", style(wrap(text, "", "")).dim()),
        Block::Warning(text) => format!("{}\n", style(wrap(text, "! ", "  ")).yellow()),
        Block::List(items) => items.iter().map(|item| wrap(item, "- ", "  ") + "\n").collect(),
        Block::Titled { title, items } => {
            format!(
                "{}\n{}",
                style(wrap(title, "", "")).bold(),
                self::block(&Block::List(items.clone()))
            )
        }
        Block::Quote { title, text } => {
            format!("{}\n{}\n", style(wrap(title, "", "")).bold(), wrap(text, "  ", "  "))
        }
        Block::Table(content) => table(content),
        Block::Diff(change) => {
            let line = |line: &String| {
                let (mark, text) = line.split_at(1);
                let text = style(wrap(text, &format!("  {mark} "), &format!("  {mark} ")));
                format!(
                    "{}\n",
                    if mark == "+" {
                        text.green()
                    } else if mark == "-" {
                        text.red()
                    } else {
                        text
                    }
                )
            };
            wrap(&change.what, "", "") + "\n" + &change.lines.iter().map(line).collect::<String>()
        }
        Block::Folded { summary, blocks } => match &blocks[..] {
            [Block::Table(content)] if content.caption.is_empty() => {
                table(&Table { caption: summary.clone(), ..content.clone() })
            }
            _ => joined(blocks, self::block),
        },
    }
}

pub(crate) fn wrap(text: &str, first: &str, later: &str) -> String {
    let options = textwrap::Options::new(*WIDTH).initial_indent(first).subsequent_indent(later);
    let options = options
        .word_splitter(textwrap::WordSplitter::NoHyphenation)
        .break_words(!text.contains("https://"));
    textwrap::fill(&printable(text).replace('\t', "    "), options)
}

fn table(table: &Table) -> String {
    let cell = |text: &String| printable(text).replace(['\n', '\t'], " ");
    let mut rows: Vec<Vec<String>> =
        vec![table.columns.iter().map(|column| cell(&column.name)).collect()];
    for row in &table.rows {
        let mut cells: Vec<String> = row.cells.iter().map(cell).collect();
        let named = usize::from(cells[0].is_empty());
        cells[named].insert_str(0, if row.minor { GAP } else { "" });
        rows.push(cells);
    }
    let mut widths: Vec<usize> = (0..table.columns.len())
        .map(|at| rows.iter().map(|row| width(&row[at])).max().unwrap_or(0))
        .collect();
    while widths.iter().map(|width| width + GAP.len()).sum::<usize>() > *WIDTH + GAP.len() {
        let names = widths
            .iter_mut()
            .zip(&table.columns)
            .filter(|(width, column)| column.holds != Holds::Figures && **width > NARROWEST);
        let Some(widest) = names.map(|(width, _)| width).max() else { break };
        *widest -= 1;
    }
    let line = |cells: &Vec<String>| row(cells, &table.columns, &widths);
    let caption =
        (!table.caption.is_empty()).then(|| style(wrap(&table.caption, "", "")).bold().to_string());
    let lines = caption
        .into_iter()
        .chain([style(line(&rows[0])).dim().to_string()])
        .chain(rows[1..].iter().map(line));
    lines.map(|line| line + "\n").collect()
}

/// Lays out one table row, on as many lines as its prose needs.
fn row(cells: &[String], columns: &[Heading], widths: &[usize]) -> String {
    let fit = |((text, column), &most): ((&String, &Heading), &usize)| match column.holds {
        Holds::Prose => {
            let options =
                textwrap::Options::new(most).word_splitter(textwrap::WordSplitter::NoHyphenation);
            Vec::from_iter(
                textwrap::wrap(text, options.subsequent_indent(GAP)).into_iter().map(String::from),
            )
        }
        _ => vec![shorten(text, most)],
    };
    let cells = Vec::from_iter(cells.iter().zip(columns).zip(widths).map(fit));
    let line = |at: usize| {
        let padded = cells.iter().zip(columns).zip(widths).map(|((lines, column), &width)| {
            let side =
                if column.holds == Holds::Figures { Alignment::Right } else { Alignment::Left };
            pad_str(lines.get(at).map_or("", String::as_str), width, side, None)
        });
        Vec::from_iter(padded).join(GAP).trim_end().to_owned()
    };
    Vec::from_iter((0..cells.iter().map(Vec::len).max().unwrap_or(0)).map(line)).join("\n")
}

/// Cuts from the middle, since names that need telling apart tend to differ at one end.
fn shorten(text: &str, most: usize) -> String {
    if width(text) <= most {
        return text.to_owned();
    }
    let head = console::truncate_str(text, most / 2, "");
    let tails = text.char_indices().rev().map(|(at, _)| &text[at..]);
    let tail =
        tails.take_while(|tail| width(&head) + 1 + width(tail) <= most).last().unwrap_or_default();
    format!("{head}…{tail}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_narrow_row_shortens_names_and_wraps_prose() {
        let table = Table::new("", &["name", "~prose", ">figure"]);
        let cells = ["first_and_last", "every word is kept", "12"].map(str::to_owned);
        assert_eq!(
            row(&cells, &table.columns, &[9, 10, 3]),
            "firs…last  every word   12\n             is kept"
        );
    }
}
