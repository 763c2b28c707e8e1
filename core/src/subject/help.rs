//! Reads a program's `--help`, as argparse, Click, Typer, clap, Cobra, Commander and yargs write it.

use indexmap::IndexMap;

/// A line of help, without any box round it.
#[derive(Clone, Copy)]
struct Line<'a> {
    indent: usize,
    text: &'a str,
}

/// A heading, in lower case, and the indented lines below it.
struct Section<'a> {
    heading: String,
    lines: Vec<Line<'a>>,
}

/// The commands that a help text lists, as they are typed, each with what the help says of it.
pub fn commands_in(help: &str) -> Vec<(String, &str)> {
    let sections = sections(help);
    let is_headed = |own: &Section<'_>| own.heading.contains("commands");
    let has_a_heading = sections.iter().any(|own| is_headed(own) && !own.lines.is_empty());
    let is_about_else = |own: &Section<'_>| {
        ["argument", "positional", "option", "flag", "example"]
            .iter()
            .any(|word| own.heading.contains(word))
    };
    let mut commands = IndexMap::new();
    for section in &sections {
        let choices = section
            .lines
            .iter()
            .find_map(|line| Some(line.text.strip_prefix('{')?.split_once('}')?.0));
        let listed = match choices.filter(|_| {
            !section.heading.starts_with("usage") && !section.heading.starts_with("option")
        }) {
            Some(choices) => {
                let about = |name| {
                    section
                        .lines
                        .iter()
                        .find_map(|line| line.text.strip_prefix(name)?.strip_prefix(' '))
                };
                choices
                    .split(',')
                    .map(|name| (name, about(name).unwrap_or_default().trim()))
                    .collect()
            }
            None if is_headed(section) => entries(&section.lines),
            // argparse lists them below a placeholder of the program's choosing.
            None if section.heading.starts_with("positional") => entries(&Vec::from_iter(
                section.lines.iter().copied().filter(|line| line.indent == 4),
            )),
            None if has_a_heading || is_about_else(section) => Vec::new(),
            None => section.lines.iter().filter_map(|line| line.text.split_once("  ")).collect(),
        };
        for (usage, about) in listed {
            commands.entry(command(usage, program_in(help))).or_insert(about.trim());
        }
    }
    commands.into_iter().filter(|(command, _)| !["", "help"].contains(&&**command)).collect()
}

/// Whether `help` shows `option` with a value after it, as in `--queue NAME`. `None` if it does not show the option.
pub(super) fn takes_a_value(option: &str, help: &str) -> Option<bool> {
    let is_in_a_name = |c: char| c.is_alphanumeric() || c == '-';
    let rests = help
        .lines()
        .flat_map(|line| line.match_indices(option).map(move |(start, _)| line.split_at(start)));
    let rests = rests
        .filter(|(before, _)| !before.ends_with(is_in_a_name))
        .map(|(_, rest)| &rest[option.len()..]);
    let has_a_value = |mut rest: &str| {
        // Its other names, as in `-q, --queue NAME`. Typer gives each a column.
        while let Some(name) = rest.trim_start_matches([',', ' ', '|', '/']).strip_prefix('-') {
            rest = name.trim_start_matches(is_in_a_name);
        }
        // yargs gives a value's type at the end of the line, and Typer in the next column.
        let is_typed =
            ["[string]", "[number]", "[array]", "[choices"].iter().any(|kind| rest.contains(kind))
                || ["TEXT", "INTEGER", "FLOAT", "PATH", "FILE", "DIRECTORY", "<"]
                    .iter()
                    .any(|kind| rest.trim_start().starts_with(kind))
                    && !rest.contains("<bool>");
        is_typed || !(rest.is_empty() || ["]", "  ", "\t"].iter().any(|end| rest.starts_with(end)))
    };
    rests.filter(|rest| !rest.starts_with(is_in_a_name)).map(has_a_value).max()
}

fn sections(help: &str) -> Vec<Section<'_>> {
    let mut sections = vec![Section { heading: String::new(), lines: Vec::new() }];
    for line in help.lines().filter(|line| !line.trim().is_empty()) {
        let unboxed = line.trim_end().trim_matches('│').trim_end();
        let text = unboxed.trim_start();
        match sections.last_mut().filter(|_| text.len() < unboxed.len()) {
            Some(section) => section.lines.push(Line { indent: unboxed.len() - text.len(), text }),
            None => sections.push(Section { heading: text.to_lowercase(), lines: Vec::new() }),
        }
    }
    sections
}

/// The usage and the description of each of the least indented lines. The others go on with a description.
fn entries<'a>(lines: &[Line<'a>]) -> Vec<(&'a str, &'a str)> {
    let indent = lines.iter().map(|line| line.indent).min();
    let own = || lines.iter().filter(|line| Some(line.indent) == indent).map(|line| line.text);
    // Cobra leaves only one space after the longest name, so the other lines show where descriptions begin.
    let column =
        own().find_map(|text| Some(text.len() - text.split_once("  ")?.1.trim_start().len()));
    let split = |text: &'a str| {
        let at_the_column =
            || text.split_at_checked(column?).filter(|(usage, _)| usage.ends_with(' '));
        text.split_once("  ").or_else(at_the_column).unwrap_or((text, ""))
    };
    own().map(split).collect()
}

/// The first word of the usage line, which yargs puts before each command.
fn program_in(help: &str) -> &str {
    help.split_whitespace().find(|word| !word.eq_ignore_ascii_case("usage:")).unwrap_or_default()
}

/// `invoice send|mail <id>` gives `invoice send`.
fn command(usage: &str, program: &str) -> String {
    let is_a_word = |word: &&str| {
        word.starts_with(|c: char| c.is_ascii_lowercase())
            && word
                .chars()
                .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || "-_:".contains(c))
    };
    let own =
        usage.trim().strip_prefix(program).filter(|rest| rest.is_empty() || rest.starts_with(' '));
    let before_aliases = own.unwrap_or(usage).split(['|', ',']).next().unwrap_or_default();
    Vec::from_iter(
        before_aliases
            .split_whitespace()
            .map(|word| word.trim_end_matches(':'))
            .take_while(is_a_word),
    )
    .join(" ")
}
