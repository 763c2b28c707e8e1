//! Prompts from CSV, TSV and JSON Lines, as spreadsheets and people save them.
//!
//! A prompt's text is taken exactly as it stands. Every other cell is trimmed.

use std::collections::HashMap;

use serde_json::{Map, Value};

use super::format::{self, List};
use crate::input::delimited::{self, Header};
use crate::input::{File, Problem, yaml};
use crate::task::prompt::Class;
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

pub(super) fn read(file: &File) -> Result<Vec<Row>, Problem> {
    match file.text.trim_start().chars().next() {
        Some('{') => json_lines(file),
        Some('[') if file.text.trim_end().ends_with(']') || file.name.ends_with(".json") => {
            super::triggers::read(file)
        }
        _ => delimited(file),
    }
}

impl Column {
    /// The column that `heading` names. An unknown one, such as notes, is `None`, unless it looks like a typo of ours.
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
            None if name == "then" || name == "goal" => Err(format!(
                "`{name}` cannot stand in a table; to hold a conversation, write the prompts in YAML, and for notes, rename the column"
            )),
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
    if class == Class::Task {
        return Err("a task needs hidden tests, which a table cannot hold; write it in YAML, \
                    under `tasks`"
            .into());
    }
    let id = Some(cell(Column::Id).to_owned()).filter(|id| !id.is_empty());
    let tags = list(Column::Tags);
    let tool = list(Column::Tool);
    Ok(Row {
        line,
        class,
        prompt: format::Prompt { id, text, tags, tool, holdout, ..Default::default() },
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
            format!("each line must be one JSON object: {}", yaml::explain(&error.to_string()))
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
    let header = header(file)?;
    let columns = Column::all(&header.headings)
        .map_err(|message| file.problem(Some(header.line), message))?;
    let read = |(line, record): (usize, csv::StringRecord)| {
        let cells = columns
            .iter()
            .zip(&record)
            .filter_map(|(column, cell)| Some(((*column)?, cell.to_owned())));
        row(line, cells.collect()).map_err(|message| file.problem(Some(line), message))
    };
    delimited::rows(file, &header)?.into_iter().map(read).collect()
}

/// The first line that has `class` and `text` among its cells, by whichever separator gives them.
fn header(file: &File) -> Result<Header, Problem> {
    let mut slip = None;
    for header in delimited::headers(file) {
        let has = |column| {
            header.headings.iter().any(|heading| Column::named(heading) == Ok(Some(column)))
        };
        match (has(Column::Class), has(Column::Text)) {
            (true, true) => return Ok(header),
            (false, false) => {}
            _ => {
                slip = slip
                    .or(Column::all(&header.headings).err().map(|message| (header.line, message)))
            }
        }
    }
    let missing =
        "no header has the columns `class` and `text`; the others are id, tags, tool and holdout";
    let (line, message) = slip.unwrap_or((1, missing.to_owned()));
    Err(file.problem(Some(line), message))
}
