//! The queries to try, and which tool each should find.

use std::collections::HashMap;

use indexmap::IndexSet;
use unicode_normalization::UnicodeNormalization;

use crate::input::{File, Problem};
use crate::suite::{Variant, no_such_tool};
use crate::task::check::{Check, ToolPattern};
use crate::task::prompt::{Class, Prompt};
use crate::words::plain_words;
use crate::{limits, text};

/// The group of the queries that are made from the tools' own names.
pub const FLOOR: &str = "floor";
/// The group of a control query that names no group of its own.
pub const CONTROL: &str = "control";
const TITLE_ROWS: usize = 10;
const LINES_A_CELL: usize = 20;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Query {
    /// The query as written, including any `re:` or `js:` prefix.
    pub text: String,
    pub wanted: Wanted,
    pub group: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Wanted {
    /// Any one of these tools, named as checks name them.
    Tools(Vec<String>),
    AnyTool,
    /// No tool: this is a control query, which should not find the server.
    Nothing,
}

/// What a query asks of a harness.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Asks<'a> {
    Keywords(&'a str),
    Regex(&'a str),
    Script(&'a str),
}

impl Query {
    pub fn asks(&self) -> Asks<'_> {
        match (self.text.strip_prefix("re:"), self.text.strip_prefix("js:")) {
            (Some(regex), _) => Asks::Regex(regex.trim()),
            (_, Some(script)) => Asks::Script(script.trim()),
            _ => Asks::Keywords(&self.text),
        }
    }

    pub fn is_filter(&self) -> bool {
        !matches!(self.asks(), Asks::Keywords(_))
    }

    /// One query for each tool, made of its name in plain words. A search that misses these will miss anything.
    pub fn floor(control: &Variant) -> Vec<Self> {
        let query = |name: &str| Self {
            text: Some(plain_words(name).to_lowercase())
                .filter(|words| !words.is_empty())
                .unwrap_or_else(|| name.to_owned()),
            wanted: Wanted::Tools(vec![control.control_name(name).to_owned()]),
            group: Some(FLOOR.to_owned()),
        };
        control.server.catalog.names().map(query).collect()
    }

    /// Makes a query of what an agent searched for when given `prompt`. `None` if it only asked for tools by name.
    pub fn issued(text: &str, is_script: bool, prompt: &Prompt) -> Option<Self> {
        let own = |pattern: &ToolPattern| {
            if let ToolPattern::Own(name) = pattern { name.clone() } else { None }
        };
        let called = prompt.expect.iter().map(Check::tools);
        let tools: IndexSet<String> = called.flatten().filter_map(own).collect();
        let wanted = match prompt.class {
            Class::Negative => Wanted::Nothing,
            _ if tools.is_empty() => Wanted::AnyTool,
            _ => Wanted::Tools(tools.into_iter().collect()),
        };
        let text =
            Some(text.trim()).filter(|text| !text.is_empty() && !text.starts_with("select:"))?;
        let text = if is_script { format!("js:{text}") } else { text.to_owned() };
        let query = Self { text, wanted, group: Some(prompt.class.to_string()) };
        (query.is_filter() == is_script).then_some(query)
    }

    /// Warns if most queries start with a tool's name, which suggests that the file lost its tabs.
    /// Such a line is read whole as a query, and always finds that tool.
    pub fn warn_of_lost_tabs(queries: &[Self], control: &Variant) -> Option<String> {
        let starts_with_a_tool = |query: &&Self| {
            let first = query.text.split_once(' ').map(|(first, _)| first);
            query.wanted == Wanted::AnyTool
                && query.group.is_none()
                && control.server.catalog.names().any(|name| Some(name) == first)
        };
        let suspect = Vec::from_iter(queries.iter().filter(starts_with_a_tool));
        (2 * suspect.len() > queries.len()).then(|| {
            format!(
                "Most queries start with a tool's name, as “{}” does, which flatters the results. If that is the wanted tool, put a tab after it.",
                text::brief(&suspect[0].text, 80)
            )
        })
    }

    /// Reads lines of `tool[,tool]<TAB>query[<TAB>group]`. A wanted tool may go by its name in any of `variants`.
    pub fn read_all(file: &File, variants: &[Variant]) -> Result<Vec<Self>, Problem> {
        let names = variants.iter().flat_map(|variant| {
            let names =
                variant.server.catalog.names().map(move |name| (name, variant.control_name(name)));
            names.flat_map(|(name, known)| [(known, known), (name, known)])
        });
        let mut tools = Tools::new();
        names.for_each(|(name, known)| _ = tools.entry(name).or_insert(known));
        let rows = rows(&file.text);
        let header = rows.iter().take(TITLE_ROWS).position(|(_, line)| is_header(line, &tools));
        let holds_a_query = |(_, line): &(_, &str)| {
            !(line.trim().is_empty()
                || ["# ", "```"].iter().any(|mark| line.starts_with(mark))
                || is_header(line, &tools))
        };
        let lines = rows
            .iter()
            .map(|(number, line)| (*number, line.as_str()))
            .skip(header.map_or(0, |place| place + 1));
        let mut lines = lines.filter(holds_a_query).peekable();
        // With a single column, no other cell shows whether quotes are a spreadsheet's, or a line is a heading.
        let is_quoted_column = lines.clone().all(|(_, line)| unquoted(line.trim()).is_some());
        if header.is_none() && lines.clone().all(|(_, line)| !line.trim().contains('\t')) {
            let is_heading = |(_, line): &(_, &str)| names_the_queries(line);
            if lines.next_if(is_heading).is_none()
                && let Some((number, _)) = lines.clone().take(TITLE_ROWS).find(is_heading)
            {
                let message = "if this is a heading, remove the lines above it; if it is a query, put `*` and a tab before it";
                return Err(file.problem(Some(number), message));
            }
        }
        if let Some(number) =
            title(&rows).filter(|number| lines.peek().is_some_and(|(first, _)| first == number))
        {
            let message = "if this is a title, remove it or put `# ` before it; if it is a query, put `*` and a tab before it";
            return Err(file.problem(Some(number), message));
        }
        let mut queries = Vec::new();
        let mut groups = HashMap::from([(CONTROL.to_owned(), CONTROL.to_owned())]);
        for (number, line) in lines {
            if queries.len() == limits::QUERIES {
                return Err(
                    file.problem(Some(number), format!("the limit is {} queries", limits::QUERIES))
                );
            }
            let query = read_line(line, is_quoted_column, &tools);
            let query = query.map_err(|message| file.problem(Some(number), message))?;
            // Groups that differ only in case or Unicode form are one group, under the first spelling.
            let spelt = |group: String| {
                groups
                    .entry(group.nfc().collect::<String>().to_lowercase())
                    .or_insert(group)
                    .clone()
            };
            queries.push(Self { group: query.group.map(spelt), ..query });
        }
        if queries.is_empty() {
            Err(file.problem(None, "there are no queries"))
        } else {
            Ok(queries)
        }
    }
}

/// The file's rows, each with its line number. A quoted cell that spans several lines is joined with spaces.
fn rows(text: &str) -> Vec<(usize, String)> {
    let lines: Vec<&str> = text.lines().collect();
    let mut rows = Vec::new();
    let mut next = 0;
    while let Some(line) = lines.get(next) {
        let (before, cell) =
            line.rsplit_once('\t').map_or((0, *line), |(start, cell)| (start.len() + 1, cell));
        let is_open = cell.starts_with('"') && !cell[1..].replace("\"\"", "").contains('"');
        let joined = |last: usize| lines[next..=last].join(" ");
        let closes =
            |last: &usize| joined(*last)[before..].split('\t').next().and_then(unquoted).is_some();
        let last =
            (next + 1..lines.len().min(next + LINES_A_CELL)).filter(|_| is_open).find(closes);
        let row = last.map_or_else(
            || (*line).to_owned(),
            |last| {
                let row = joined(last);
                let (cell, rest) =
                    row[before..].split_at(row[before..].find('\t').unwrap_or(row.len() - before));
                // The quotes were there for the line break, so they go, unless a comma or a quote also needs them.
                let bare = unquoted(cell).filter(|bare| !bare.contains([',', '"']));
                format!("{}{}{rest}", &row[..before], bare.as_deref().unwrap_or(cell))
            },
        );
        rows.push((next + 1, row));
        next = last.unwrap_or(next) + 1;
    }
    rows
}

/// The line number of a likely title: a first line that alone has one cell, or alone is set off by an empty line.
fn title(rows: &[(usize, String)]) -> Option<usize> {
    let is_empty = |(_, line): &&(usize, String)| line.trim().is_empty();
    let has_cells = |(_, line): &&(usize, String)| line.trim().contains('\t');
    let mut rows = rows.iter().skip_while(is_empty);
    let first = rows.next().filter(|first| !has_cells(first))?;
    let is_set_off = rows.clone().next().is_some_and(|second| is_empty(&second));
    let rest: Vec<_> = rows.skip_while(is_empty).collect();
    let rest = &rest[..rest.iter().rposition(|row| !is_empty(row))? + 1];
    let stands_out = rest.iter().filter(|row| !is_empty(row)).all(has_cells)
        || (is_set_off && !rest.iter().any(is_empty));
    (rest.len() > 1 && stands_out).then_some(first.0)
}

/// Maps each name that a tool has in any variant to the name that checks use for it.
type Tools<'a> = indexmap::IndexMap<&'a str, &'a str>;

fn is_header(line: &str, tools: &Tools<'_>) -> bool {
    let mut cells = line.split('\t').map(|cell| cell.trim().trim_matches('"').to_lowercase());
    cells.next().is_some_and(|first| {
        ["tool", "tools", "wanted"].contains(&&*first) && !tools.contains_key(&*first)
    }) && cells.next().is_some_and(|second| names_the_queries(&second))
}

fn names_the_queries(cell: &str) -> bool {
    ["query", "queries"].iter().any(|name| cell.trim().trim_matches('"').eq_ignore_ascii_case(name))
}

fn read_line(line: &str, is_quoted_column: bool, tools: &Tools<'_>) -> Result<Query, String> {
    const FORM: &str = "a line is TOOL, a tab, the query, and optionally a tab and a group";
    let cells: Vec<&str> = line.trim_end().split('\t').map(str::trim).collect();
    let (wanted, query, group) = match cells[..] {
        [only]
            if line.contains('\t') && (tools.contains_key(only) || matches!(only, "*" | "-")) =>
        {
            (only, "", "")
        }
        [only] if lacks_its_tab(only, tools) => {
            return Err(format!("this line has no tab; {FORM}"));
        }
        [only] => ("*", only, ""),
        [first, ..]
            if read_wanted(first, tools).is_err()
                && cells.iter().any(|cell| cell.eq_ignore_ascii_case("query")) =>
        {
            return Err(format!("this header has its columns in another order; {FORM}"));
        }
        [wanted, query] => (wanted, query, ""),
        [wanted, query, group] => (wanted, query, group),
        _ => return Err(format!("this line has {} cells; {FORM}", cells.len())),
    };
    // A spreadsheet puts quotes round every cell, or round those with a comma or a quote. Others are the query's own.
    let all_quoted = is_quoted_column || unquoted(wanted).is_some_and(|tools| !tools.contains(','));
    let text = unquoted(query)
        .filter(|inner| all_quoted || inner.contains([',', '"']))
        .unwrap_or_else(|| query.to_owned());
    let wanted = read_wanted(wanted, tools)?;
    let group =
        Some(unquoted(group).unwrap_or_else(|| group.to_owned())).filter(|group| !group.is_empty());
    let query = Query {
        text,
        group: group.or((wanted == Wanted::Nothing).then(|| CONTROL.to_owned())),
        wanted,
    };
    match query.asks() {
        Asks::Keywords("") | Asks::Regex("") | Asks::Script("") => {
            Err(format!("the query is empty; {FORM}"))
        }
        _ if query.text.len() > limits::QUERY_BYTES => {
            Err(format!("the query is over the limit of {} KiB", limits::QUERY_BYTES >> 10))
        }
        _ => Ok(query),
    }
}

/// Whether the line seems to use another separator in place of a tab. Read as a query, it would
/// have a tool's name, `*` or `-` in front, or be a CSV file's header.
fn lacks_its_tab(line: &str, tools: &Tools<'_>) -> bool {
    let (first, rest) = line.split_at(line.find([',', ';', '|', ' ']).unwrap_or(line.len()));
    let first = first.trim_matches('"');
    let is_separated = rest.starts_with("  ")
        || (rest.len() > 1 && !rest.starts_with(' ') && !rest[1..].starts_with(' '));
    let is_tool = tools.contains_key(first) || first.eq_ignore_ascii_case("tool");
    let is_csv_header = line.contains([',', ';'])
        && line.split([',', ';']).any(names_the_queries)
        && !line.split([',', ';']).any(|cell| cell.starts_with(' '));
    (matches!(first, "*" | "-") && !rest.is_empty()) || (is_tool && is_separated) || is_csv_header
}

fn unquoted(cell: &str) -> Option<String> {
    let inner = cell.strip_prefix('"')?.strip_suffix('"')?;
    (!inner.replace("\"\"", "").contains('"')).then(|| inner.replace("\"\"", "\""))
}

fn read_wanted(cell: &str, tools: &Tools<'_>) -> Result<Wanted, String> {
    let known = |name: &str| {
        let missing = || no_such_tool("the catalog", name, tools.keys().copied());
        tools.get(name).map(|known| (*known).to_owned()).ok_or_else(missing)
    };
    let cell = unquoted(cell).unwrap_or_else(|| cell.to_owned());
    match cell.as_str() {
        "*" => Ok(Wanted::AnyTool),
        "-" | "–" | "—" => Ok(Wanted::Nothing),
        "" => {
            Err("the line names no tool; write `*` for any tool of the server, or `-` for none"
                .into())
        }
        _ => cell.split(',').map(str::trim).map(known).collect::<Result<_, _>>().map(Wanted::Tools),
    }
}
