//! Prompts from CSV, TSV and JSON Lines, as spreadsheets and people save them.
//!
//! A prompt's text is taken exactly as it stands. Every other cell is trimmed.

use std::collections::HashMap;

use serde_json::{Map, Value};

use super::format::{self, List};
use super::{File, Problem};
use crate::prompt::Class;
use crate::text;

pub(super) struct Row {
    pub line: usize,
    pub class: Class,
    pub prompt: format::Prompt,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Column {
    Class,
    Text,
    Id,
    Tags,
    Tool,
    Holdout,
}

const COLUMNS: [(&str, Column); 9] = [
    ("class", Column::Class),
    ("text", Column::Text),
    ("prompt", Column::Text),
    ("id", Column::Id),
    ("tags", Column::Tags),
    ("tag", Column::Tags),
    ("tool", Column::Tool),
    ("tools", Column::Tool),
    ("holdout", Column::Holdout),
];

/// How far down the header may stand, below a title.
const TITLE_ROWS: usize = 50;

pub(super) fn read(file: &File) -> Result<Vec<Row>, Problem> {
    match file.text.trim_start().chars().next() {
        Some('{') => json_lines(file),
        Some('[') if file.text.trim_end().ends_with(']') => Err(file.problem(
            Some(1),
            "this is one JSON list; JSON Lines has one object a line, with no brackets or commas",
        )),
        _ => delimited(file),
    }
}

impl Column {
    /// Other columns, such as notes, are passed over, unless the name looks like a slip for one of ours.
    fn named(heading: &str) -> Result<Option<Self>, String> {
        let name: String =
            heading.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect();
        if let Some((_, column)) = COLUMNS.iter().find(|(known, _)| *known == name) {
            return Ok(Some(*column));
        }
        let slip = |known: &str| known.len() > 2 && strsim::damerau_levenshtein(known, &name) == 1;
        match COLUMNS.iter().find(|(known, _)| slip(known)) {
            Some((known, _)) => {
                Err(format!("unknown column `{}`; did you mean `{known}`?", heading.trim()))
            }
            None if name == "expect" => {
                Err("`expect` can stand only in the suite's own file; a table has `tool`".into())
            }
            None => Ok(None),
        }
    }

    fn all<'a>(headings: impl IntoIterator<Item = &'a str>) -> Result<Vec<Option<Self>>, String> {
        let mut columns = Vec::new();
        for heading in headings {
            let column = Self::named(heading)?;
            if column.is_some() && columns.contains(&column) {
                return Err(format!(
                    "the column `{}` stands twice, perhaps under another name",
                    heading.trim()
                ));
            }
            columns.push(column);
        }
        Ok(columns)
    }
}

fn row(line: usize, mut cells: HashMap<Column, String>) -> Result<Row, String> {
    let text = cells.remove(&Column::Text).unwrap_or_default();
    let cell = |column| cells.get(&column).map_or("", |cell| cell.trim());
    let list = |column| {
        let items = cell(column)
            .split([',', ';', '|', '\n'])
            .map(str::trim)
            .filter(|item| !item.is_empty());
        List(items.map(str::to_owned).collect())
    };
    let holdout = match cell(Column::Holdout).to_lowercase().as_str() {
        "" | "false" | "no" | "n" | "0" => false,
        "true" | "yes" | "y" | "x" | "1" => true,
        other => {
            return Err(format!("`holdout` is true or false, not `{}`", text::brief(other, 40)));
        }
    };
    let class = match cell(Column::Class) {
        "" => return Err("the row has no class; each needs direct, indirect or negative".into()),
        class => class.parse()?,
    };
    let id = Some(cell(Column::Id).to_owned()).filter(|id| !id.is_empty());
    let (tags, tool) = (list(Column::Tags), list(Column::Tool));
    Ok(Row {
        line,
        class,
        prompt: format::Prompt { id, text, tags, tool, expect: List::default(), holdout },
    })
}

fn json_lines(file: &File) -> Result<Vec<Row>, Problem> {
    fn cell(value: &Value) -> Result<String, String> {
        match value {
            Value::Null => Ok(String::new()),
            Value::String(text) => Ok(text.clone()),
            Value::Array(items) => {
                Ok(items.iter().map(cell).collect::<Result<Vec<_>, _>>()?.join(","))
            }
            Value::Object(_) => Err("a value is an object, where text was expected".into()),
            other => Ok(other.to_string()),
        }
    }
    let read = |line: usize, json: &str| {
        let object: Map<String, Value> = serde_json::from_str(json).map_err(|error| {
            format!(
                "each line must be one JSON object: {}",
                super::yaml::explain(&error.to_string())
            )
        })?;
        let mut cells = HashMap::new();
        for (column, value) in
            Column::all(object.keys().map(String::as_str))?.into_iter().zip(object.values())
        {
            match column {
                Some(Column::Text) if value.is_array() => return Err("the text is a list".into()),
                Some(column) => cells.insert(column, cell(value)?),
                None => None,
            };
        }
        row(line, cells)
    };
    let lines = (1..).zip(file.text.lines()).filter(|(_, json)| !json.trim().is_empty());
    lines
        .map(|(line, json)| read(line, json).map_err(|message| file.problem(Some(line), message)))
        .collect()
}

fn delimited(file: &File) -> Result<Vec<Row>, Problem> {
    let (header_line, separator, headings) = header(file)?;
    let columns =
        Column::all(&headings).map_err(|message| file.problem(Some(header_line), message))?;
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
        let cells = columns
            .iter()
            .zip(&record)
            .filter_map(|(column, cell)| Some(((*column)?, cell.to_owned())));
        rows.push(row(line, cells.collect()).map_err(|message| file.problem(Some(line), message))?);
    }
    Ok(rows)
}

/// The first line that has `class` and `text` among its cells, by whichever separator gives them.
fn header(file: &File) -> Result<(usize, u8, csv::StringRecord), Problem> {
    let mut slip = None;
    for (line, text) in (1..).zip(file.text.lines()).take(TITLE_ROWS) {
        for separator in *b",;\t|" {
            let Some(Ok(headings)) = reader(text, separator).into_records().next() else {
                continue;
            };
            let has =
                |column| headings.iter().any(|heading| Column::named(heading) == Ok(Some(column)));
            match (has(Column::Class), has(Column::Text)) {
                (true, true) => return Ok((line, separator, headings)),
                (false, false) => {}
                _ => slip = slip.or(Column::all(&headings).err().map(|message| (line, message))),
            }
        }
    }
    let missing =
        "no header has the columns `class` and `text`; the others are id, tags, tool and holdout";
    let (line, message) = slip.unwrap_or((1, missing.to_owned()));
    Err(file.problem(Some(line), message))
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
    let (mut tidy, mut line) = (String::with_capacity(body.len()), 1);
    let (mut opened_on, mut cell_start) = (None, true);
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
