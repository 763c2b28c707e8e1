//! A document as GitHub's Markdown, fit for a pull request.

use pickrate_core::text::count;

use pickrate_core::text::brief;

use crate::document::{Block, Document, Holds, Table, joined, printable};

/// GitHub refuses a comment of over 65,536 characters. This leaves room for what a workflow adds.
const COMMENT_BYTES: usize = 60_000;

pub(crate) fn render(document: &Document) -> String {
    let mut room = COMMENT_BYTES;
    let mut fits = |content: &&Block| {
        room.checked_sub(block(content).len() + 1).inspect(|left| room = *left).is_some()
    };
    let mut kept = Vec::from_iter(document.blocks.iter().filter(&mut fits).cloned());
    let left_out = document.blocks.len() - kept.len();
    kept.extend((left_out > 0).then(|| {
        Block::Note(format!(
            "To fit a comment, this leaves out {} that the HTML report has.",
            count(left_out, "part")
        ))
    }));
    format!("## {}\n\n{}", escape(&brief(&document.title, 200)), joined(&kept, block))
}

fn block(block: &Block) -> String {
    match block {
        // Two spaces at its end break a line.
        Block::Answer { lead, text, .. } => format!("**{}** {}  \n", prose(lead), prose(text)),
        Block::Heading(text) => format!("### {}\n", escape(text)),
        Block::Text(text) => format!("{}\n", prose(text)),
        Block::Note(text) => format!("<sub>{}</sub>\n", prose(text)),
        Block::Warning(text) => format!("> **Note:** {}  \n", prose(text)),
        Block::List(items) => items.iter().map(|item| format!("- {}\n", prose(item))).collect(),
        Block::Titled { title, items } => {
            format!("**{}**\n{}", escape(title), self::block(&Block::List(items.clone())))
        }
        Block::Table(content) => table(content),
        Block::Quote { title, text } => fenced(title, "text", text),
        Block::Diff(change) => fenced(&change.what, "diff", &change.lines.join("\n")),
        Block::Folded { summary, blocks: inner } => {
            format!(
                "<details><summary>{}</summary>\n\n{}\n</details>\n",
                tera::escape_html(summary),
                joined(inner, self::block)
            )
        }
    }
}

fn fenced(title: &str, language: &str, text: &str) -> String {
    let lines = printable(text);
    // The fence is longer than any run of backticks in the text, so that none can close it.
    let fence = "`".repeat(lines.split(|c| c != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
    format!("{}\n\n{fence}{language}\n{lines}\n{fence}\n", escape(title))
}

fn table(table: &Table) -> String {
    let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let mut text = if table.caption.is_empty() {
        String::new()
    } else {
        format!("**{}**\n\n", escape(table.caption.trim()))
    };
    text += &line(table.columns.iter().map(|column| escape(&column.name)).collect());
    text += &line(
        table
            .columns
            .iter()
            .map(|column| if column.holds == Holds::Figures { "--:" } else { ":--" }.to_owned())
            .collect(),
    );
    for row in &table.rows {
        let mut cells: Vec<String> = row.cells.iter().map(|cell| escape(cell)).collect();
        cells[0].insert_str(0, if row.minor { "&emsp;" } else { "" });
        text += &line(cells);
    }
    text
}

/// Escapes `text`, but for what stands between a pair of backticks, which is code and so inert.
fn prose(text: &str) -> String {
    let parts = Vec::from_iter(text.split('`'));
    let inner = parts.get(1..parts.len() - 1).unwrap_or_default();
    if parts.len() % 2 == 0 || inner.iter().any(|part| part.is_empty()) {
        return escape(text);
    }
    let part = |(place, part): (usize, &&str)| {
        if place % 2 == 0 {
            escape(part)
        } else {
            format!("`{}`", printable(part).replace(['\n', '\t'], " "))
        }
    };
    parts.iter().enumerate().map(part).collect()
}

/// One line of text in which nothing is markup, a link, or a mention that would notify someone.
fn escape(text: &str) -> String {
    let text = printable(text);
    let mut escaped = String::new();
    for (at, c) in text.char_indices() {
        let within_word = || {
            text[..at].ends_with(char::is_alphanumeric)
                && text[at + 1..].starts_with(char::is_alphanumeric)
        };
        match c {
            '\n' | '\t' => escaped.push(' '),
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '&' => escaped.push_str("&amp;"),
            '@' if !within_word() => escaped.push_str("@&#8203;"),
            '_' if within_word() => escaped.push(c),
            ':' if text[at..].starts_with("://") => escaped.push_str("\\:"),
            '-' | '+' | '=' if at == 0 && !text[1..].starts_with(|c: char| c.is_ascii_digit()) => {
                escaped.extend(['\\', c])
            }
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '#' | '~' | '$' => escaped.extend(['\\', c]),
            _ => escaped.push(c),
        }
    }
    escaped
}
