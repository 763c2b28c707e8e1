//! CSV and TSV as spreadsheets save them: any separator, a title above the header, stray quotes.

use csv::StringRecord;

use crate::input::{File, Problem};

/// How far down the header may stand, below a title.
const TITLE_ROWS: usize = 50;

pub(crate) struct Header {
    pub line: usize,
    pub headings: StringRecord,
    separator: u8,
}

/// Each line that could be the header, as each separator would split it.
pub(crate) fn headers(file: &File) -> impl Iterator<Item = Header> {
    let lines = (1..).zip(file.text.lines()).take(TITLE_ROWS);
    lines.flat_map(|(line, text)| {
        b",;\t|".iter().filter_map(move |&separator| {
            let headings = reader(text, separator).into_records().next()?.ok()?;
            Some(Header { line, headings, separator })
        })
    })
}

/// The rows below `header` that have something in them, each with its line.
pub(crate) fn rows(file: &File, header: &Header) -> Result<Vec<(usize, StringRecord)>, Problem> {
    let Header { line: header_line, ref headings, separator } = *header;
    let start: usize = file.text.split_inclusive('\n').take(header_line).map(str::len).sum();
    // `class, text` in the header means that the space belongs to the separator in every row.
    let spaced =
        headings.iter().skip(1).all(|heading| heading.is_empty() || heading.starts_with(' '));
    let body = tidy_quotes(&file.text[start..], char::from(separator), spaced)
        .map_err(|(line, message)| file.problem(Some(header_line + line), message))?;

    let mut rows = Vec::new();
    for record in reader(&body, separator).into_records() {
        let record = record.map_err(|error| file.problem(None, error))?;
        // The reader gives the position before any empty lines that it skipped.
        let (line, offset) =
            record.position().map_or((0, 0), |at| (at.line() as usize, at.byte() as usize));
        let line =
            header_line + line + body[offset..].bytes().take_while(|byte| *byte == b'\n').count();
        let is_blank = |cell: &str| cell.trim().is_empty();
        let repeats_header = record.iter().map(str::trim).eq(headings.iter().map(str::trim));
        if record.iter().all(is_blank) || repeats_header {
            continue;
        }
        let unheaded = |place: usize| place > 0 && headings.get(place).is_none_or(is_blank);
        if record.iter().enumerate().any(|(place, cell)| unheaded(place) && !is_blank(cell)) {
            let message = format!(
                "the row has more cells than the header; put quotes round text with {:?} in it",
                char::from(separator)
            );
            return Err(file.problem(Some(line), message));
        }
        rows.push((line, record));
    }
    Ok(rows)
}

fn reader(text: &str, separator: u8) -> csv::Reader<&[u8]> {
    csv::ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes())
}

/// Drops the space after each separator if `spaced`, and refuses quotes that the CSV reader would pass
/// in silence: one never closed swallows the rows below it, and one closed early loses its marks.
fn tidy_quotes(body: &str, separator: char, spaced: bool) -> Result<String, (usize, &'static str)> {
    const EARLY: &str = "a cell goes on after its closing quote; put quotes round all of it, and double those within";
    let mut tidy = String::with_capacity(body.len());
    let mut line = 1;
    let mut opened_on = None;
    let mut cell_start = true;
    let mut characters = body.chars().peekable();
    while let Some(c) = characters.next() {
        tidy.push(c);
        match (c, opened_on) {
            ('"', None) if cell_start => opened_on = Some(line),
            ('"', Some(_)) if characters.next_if_eq(&'"').is_some() => tidy.push('"'),
            ('"', Some(first)) => {
                while characters.next_if_eq(&' ').is_some() {}
                if characters.peek().is_some_and(|next| *next != separator && *next != '\n') {
                    return Err((first, EARLY));
                }
                opened_on = None;
            }
            (c, None) if c == separator && spaced => while characters.next_if_eq(&' ').is_some() {},
            _ => {}
        }
        line += usize::from(c == '\n');
        cell_start = opened_on.is_none() && (c == separator || c == '\n');
    }
    opened_on.map_or(Ok(tidy), |line| Err((line, "a quote opens in this row and is never closed")))
}
