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

/// Words in the headings of sections that list no commands.
const OTHER_HEADINGS: [&str; 8] =
    ["argument", "positional", "option", "flag", "example", "topic", "alias", "variable"];

impl<'a> Section<'a> {
    /// argparse's commands. It names them in braces, or lists them below a placeholder of the program's choosing. In the
    /// usage, three dots follow either.
    fn subparsers(&self, help: &str) -> Option<Vec<(&'a str, &'a str)>> {
        let is_a_placeholder = |name: &&str| {
            let mut rests = help.match_indices(*name).map(|(start, _)| &help[start + name.len()..]);
            rests.any(|rest| {
                rest.starts_with(char::is_whitespace) && rest.trim_start().starts_with("...")
            })
        };
        let outer = self.lines.iter().filter(|line| line.indent == 2);
        let placeholder =
            outer.filter_map(|line| line.text.split("  ").next()).find(is_a_placeholder)?;
        let inner = Vec::from_iter(self.lines.iter().copied().filter(|line| line.indent == 4));
        let mut listed = entries(&inner);
        // A command with no help of its own stands only in the braces. An alias stands in brackets after its command.
        let names = placeholder.strip_prefix('{').and_then(|rest| rest.strip_suffix('}'));
        let words =
            Vec::from_iter(listed.iter().flat_map(|(usage, _)| usage.split([' ', ',', '(', ')'])));
        let unlisted = names
            .into_iter()
            .flat_map(|names| names.split(','))
            .filter(|name| !words.contains(name));
        listed.extend(unlisted.map(|name| (name, "")));
        (!listed.is_empty()).then_some(listed)
    }

    /// Whether it is one of Typer's boxes, whose titles are the program's to choose.
    fn is_a_panel(&self) -> bool {
        self.heading.starts_with('╭')
            && !["argument", "example"].iter().any(|word| self.heading.contains(word))
    }
}

/// The commands that a help text lists, as they are typed, each with what the help says of it.
pub fn commands_in(help: &str) -> Vec<(String, &str)> {
    let sections = sections(help);
    let is_headed = |own: &Section<'_>| own.heading.contains("commands");
    let has_a_heading = sections.iter().any(|own| is_headed(own) && !own.lines.is_empty());
    let program = program_in(help);
    let mut commands = IndexMap::new();
    for section in &sections {
        let is_about_else = OTHER_HEADINGS.iter().any(|word| section.heading.contains(word));
        let in_columns = || section.lines.iter().filter_map(|line| line.text.split_once("  "));
        let listed = match section.subparsers(help) {
            Some(listed) => listed,
            None if is_headed(section) => entries(&section.lines),
            None if section.is_a_panel() => {
                let mut listed = entries(&section.lines);
                listed.retain(|(_, about)| !starts_with_a_value(about));
                listed
            }
            None if is_about_else => Vec::new(),
            // Commander can put some of the commands under headings of the program's choosing.
            None if has_a_heading => {
                let is_a_group = !section.heading.is_empty()
                    && !section.heading.starts_with("usage")
                    && in_columns().all(|(usage, _)| !command(usage, program).is_empty());
                in_columns().filter(|_| is_a_group).collect()
            }
            None => in_columns().collect(),
        };
        for (usage, about) in listed {
            commands.entry(command(usage, program)).or_insert(about.trim());
        }
    }
    commands.into_iter().filter(|(command, _)| !["", "help"].contains(&&**command)).collect()
}

/// Whether `help` shows `option` with a value after it, as in `--queue NAME`. `None` if it does not show the option.
pub(super) fn takes_a_value(option: &str, help: &str) -> Option<bool> {
    let is_in_a_name = |c: char| c.is_alphanumeric() || c == '-';
    let lines = unwrapped(help);
    let mentions = lines.iter().flat_map(|line| {
        let around = move |(start, _)| (&line[..start], &line[start + option.len()..]);
        line.match_indices(option).map(around)
    });
    let mentions = mentions.filter(|(before, rest)| {
        !before.ends_with(is_in_a_name) && !rest.starts_with(is_in_a_name)
    });
    // Only its other names stand before an option in the line that defines it.
    let is_its_definition = |(before, _): &(&str, &str)| {
        let mut columns = before.trim_start_matches(['│', '*', ' ']).split("  ").map(str::trim);
        columns.all(|column| column.is_empty() || column.starts_with('-'))
    };
    let has_a_value = |mut rest: &str| {
        // Its other names, as in `-q, --queue NAME`. Typer gives each a column.
        while let Some(name) = rest.trim_start_matches([',', ' ', '|', '/']).strip_prefix('-') {
            rest = name.trim_start_matches(is_in_a_name);
        }
        // yargs gives a value's type at the end of the description, and Typer its type or name in the next column.

        let is_typed =
            ["[string]", "[number]", "[array]", "[choices"].iter().any(|kind| rest.contains(kind))
                || starts_with_a_value(rest) && !rest.contains("<bool>");
        is_typed
            || !(rest.is_empty()
                || ["]", "  ", "\t", "...", "[="].iter().any(|end| rest.starts_with(end)))
    };
    let defined =
        mentions.clone().filter(is_its_definition).map(|(_, rest)| has_a_value(rest)).max();
    defined.or_else(|| mentions.map(|(_, rest)| has_a_value(rest)).max())
}

/// Whether the next column is what Typer shows of a value, as in `TEXT`, `[NAME]`, `<int>` or `FLOAT RANGE [x>=0]`.
fn starts_with_a_value(columns: &str) -> bool {
    let column = columns.trim_start().split("  ").next().unwrap_or_default();
    let name = column.split(" RANGE").next().unwrap_or_default().trim_matches(['[', ']', '.']);
    column.starts_with('<')
        || (name.len() > 1 && name.chars().all(|c| c.is_ascii_uppercase() || c == '_'))
}

/// The lines of `help`, with an option's definition on one line however it was wrapped.
fn unwrapped(help: &str) -> Vec<String> {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let is_an_option = |line: &str| line.trim_start().starts_with('-');
    let mut lines: Vec<String> = Vec::new();
    for line in help.lines() {
        let goes_on = |last: &&mut String| {
            is_an_option(last) && !is_an_option(line) && indent(line) > indent(last)
        };
        match lines.last_mut().filter(goes_on) {
            Some(last) => *last += line,
            None => lines.push(line.to_owned()),
        }
    }
    lines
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
    let mut after_the_label =
        help.split_whitespace().skip_while(|word| !word.eq_ignore_ascii_case("usage:"));
    let unlabelled = || {
        let mut lines = help.lines().filter_map(|line| line.split_once(' '));
        Some(lines.find(|(first, rest)| !first.is_empty() && rest.starts_with(['<', '[']))?.0)
    };
    after_the_label
        .nth(1)
        .or_else(unlabelled)
        .or(help.split_whitespace().next())
        .unwrap_or_default()
}

/// `invoice send|mail <id>` gives `invoice send`.
fn command(usage: &str, program: &str) -> String {
    let is_a_word = |word: &&str| {
        word.trim_start_matches(|c: char| c.is_ascii_digit())
            .starts_with(|c: char| c.is_ascii_lowercase())
            && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_:".contains(c))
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
