//! A command-line tool's stand-in: which of its "tools" a command line calls, and with what arguments.

use serde_json::{Map, Value, json};

use super::as_a_tool;
use crate::server::catalog::Server;

/// The tool whose description is the program's `--help`.
pub const HELP: &str = "help";
/// The field of a tool that holds its command's words.
const WORDS: &str = "command";

/// The tools of the program `name`. Each of `commands`, such as `invoice send`, becomes one, such as `invoice_send`.
pub(crate) fn tools(name: &str, help: &str, commands: &[String]) -> Vec<Value> {
    let command = |line: &String| {
        let words = Vec::from_iter(line.split_whitespace());
        let mut tool = as_a_tool(&words.join("_"), "");
        tool[WORDS] = words.into();
        tool
    };
    let ends = [as_a_tool(HELP, help), as_a_tool(name, "")];
    commands.iter().map(command).chain(ends).collect()
}

/// The commands that a help text lists, each with its line, from lines such as `  invoice send ID   Email an invoice`.
pub fn commands_in(help: &str) -> Vec<(String, &str)> {
    let is_a_word = |word: &&str| {
        word.starts_with(|c: char| c.is_ascii_lowercase())
            && word.chars().all(|c| c.is_ascii_lowercase() || c == '-')
    };
    let listed = help
        .lines()
        .filter(|line| line.starts_with([' ', '\t']))
        .filter_map(|line| line.trim().split_once("  "));
    let commands = listed.map(|(usage, about)| {
        (Vec::from_iter(usage.split([' ', ':']).take_while(is_a_word)).join(" "), about.trim())
    });
    let mut seen = std::collections::HashSet::from([String::new(), HELP.to_owned()]);
    commands.filter(|(command, _)| seen.insert(command.clone())).collect()
}

/// The tool that `argv` calls, and its arguments. The program's own name is not in `argv`.
pub fn call(program: &Server, argv: &[String]) -> (String, Value) {
    // Before a value, `-h` is more often a host.
    let asks_for_help = argv.first().is_none_or(|first| first == HELP)
        || argv.iter().any(|word| word == "--help")
        || argv.last().is_some_and(|last| last == "-h");
    let commands = program
        .catalog
        .tools
        .iter()
        .filter_map(|tool| Some((tool.name(), tool.json()[WORDS].as_array()?)));
    // Options may come before the command.
    let place =
        |words: &[Value]| argv.windows(words.len()).position(|given| given.iter().eq(words.iter()));
    let found = commands.filter_map(|(tool, words)| Some((tool, place(words)?, words.len())));
    let (tool, rest) = match found
        .min_by_key(|(_, start, length)| (*start, std::cmp::Reverse(*length)))
    {
        _ if asks_for_help => (HELP, argv.to_vec()),
        Some((tool, start, length)) => (tool, [&argv[..start], &argv[start + length..]].concat()),
        None => (program.catalog.names().last().unwrap_or_default(), argv.to_vec()),
    };
    let mut arguments =
        options(&rest, program.catalog.tool(HELP).map_or("", |help| help.description()));
    arguments.insert("line".into(), argv.join(" ").into());
    (tool.to_owned(), arguments.into())
}

/// `--dry-run --id 4 a` gives `{"dry_run": true, "id": "4", "args": ["a"]}`.
fn options(argv: &[String], help: &str) -> Map<String, Value> {
    let mut options = Map::new();
    let mut plain = Vec::new();
    let mut words = argv.iter().peekable();
    while let Some(word) = words.next() {
        match word.strip_prefix("--") {
            Some("") => plain.extend(words.by_ref()),
            Some(option) => {
                let (name, value) = match option.split_once('=') {
                    Some((name, value)) => (name, json!(value)),
                    None => (
                        option,
                        words
                            .next_if(|next| !next.starts_with("--") && !is_a_switch(word, help))
                            .map_or(json!(true), |next| json!(next)),
                    ),
                };
                options.insert(name.replace('-', "_"), value);
            }
            None => plain.push(word),
        }
    }
    options.insert("args".into(), json!(plain));
    options
}

/// Whether `help` shows `option` only with no value after it, as in `[--json]` and `--json   Print JSON`.
fn is_a_switch(option: &str, help: &str) -> bool {
    let rests = help.lines().filter_map(|line| Some(line.split_once(option)?.1));
    let mut rests = rests
        .filter(|rest| !rest.starts_with(|c: char| c.is_alphanumeric() || c == '-'))
        .peekable();
    // yargs gives a value's type at the end of the line.
    let is_typed = |rest: &str| {
        ["[string]", "[number]", "[array]", "[choices"].iter().any(|kind| rest.contains(kind))
    };
    rests.peek().is_some()
        && rests.all(|rest| {
            !is_typed(rest)
                && (rest.is_empty() || ["]", "  ", "\t"].iter().any(|end| rest.starts_with(end)))
        })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::server::catalog::Catalog;

    #[test]
    fn an_option_is_a_switch_only_if_the_help_never_gives_it_a_value() {
        let helps = [
            "  --by   Hurry\n  --bye N",
            "  --by  Who  [string]",
            "  --by NAME\nIt needs --by",
            "  --other",
        ];
        assert_eq!(helps.map(|help| is_a_switch("--by", help)), [true, false, false, false]);
    }

    #[test]
    fn a_command_line_calls_its_longest_command_with_its_options() {
        let tools = tools(
            "acme",
            "Usage: acme [--json] [--to WHO]",
            &["invoice".into(), "invoice send".into()],
        );
        let program = Server {
            name: "acme".into(),
            catalog: Catalog::parse(&json!(tools).to_string()).unwrap(),
        };
        let called = |line: &str| {
            call(&program, &Vec::from_iter(line.split_whitespace().map(str::to_owned)))
        };
        let line = "--env=dev invoice send 42 --to a@b.c --dry-run";
        let arguments =
            json!({"env": "dev", "to": "a@b.c", "dry_run": true, "args": ["42"], "line": line});
        assert_eq!(called(line), ("invoice_send".into(), arguments));
        let tools = ["", "invoice send -h", "invoice void", "status"].map(|line| called(line).0);
        assert_eq!(tools, ["help", "help", "invoice", "acme"]);
        let (tool, arguments) = called("-h db.local invoice send --json 42");
        assert_eq!(
            (&*tool, &arguments["json"], &arguments["args"][2]),
            ("invoice_send", &json!(true), &json!("42"))
        );
    }
}
