//! A command-line tool's stand-in: which of its "tools" a command line calls, and with what arguments.

use serde_json::{Map, Value, json};

pub use super::help::commands_in;

use super::as_a_tool;
use super::help::takes_a_value;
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
    let help = program.catalog.tool(HELP).map_or("", |help| help.description());
    let starts = where_a_command_may_start(argv, help);
    let place = |words: &[Value]| {
        starts.iter().copied().find(|start| argv[*start..].iter().take(words.len()).eq(words))
    };
    let found = commands.filter_map(|(tool, words)| Some((tool, place(words)?, words.len())));
    let (tool, rest) = match found
        .min_by_key(|(_, start, length)| (*start, std::cmp::Reverse(*length)))
    {
        _ if asks_for_help => (HELP, argv.to_vec()),
        Some((tool, start, length)) => (tool, [&argv[..start], &argv[start + length..]].concat()),
        None => (program.catalog.names().last().unwrap_or_default(), argv.to_vec()),
    };
    let mut arguments = options(&rest, help);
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
                            .next_if(|next| {
                                !next.starts_with("--") && takes_a_value(word, help) != Some(false)
                            })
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

/// The first word that is no option and no option's value. A word after an option that `help` does not show could be
/// either, so it is listed too.
fn where_a_command_may_start(argv: &[String], help: &str) -> Vec<usize> {
    let mut starts = Vec::new();
    let mut is_a_value = Some(false);
    for (place, word) in argv.iter().enumerate() {
        is_a_value = match is_a_value {
            _ if word.starts_with('-') && (word.contains('=') || word == "--") => Some(false),
            _ if word.starts_with('-') => takes_a_value(word, help),
            Some(true) => Some(false),
            None => {
                starts.push(place);
                Some(false)
            }
            Some(false) => return [starts, vec![place]].concat(),
        };
    }
    starts
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::server::catalog::Catalog;

    #[test]
    fn an_option_takes_a_value_as_the_line_that_defines_it_says() {
        let helps = [
            "  --by   Hurry\n  --bye N",
            "  --by  Who  [string]",
            "  --by NAME\nIt needs --by",
            "  --other",
            "  -b, --by...  More each time",
            "      --by[=<WHO>]  Who",
            "  --by      Hurry\n  --wait    Unless --by is given\n\nExample: acme --by send",
            "usage: acme [--by WHO]",
            "  --by  Who, in many\n        words  [string]",
            "  --by  Hurry  [boolean]\n  --to  Who  [string]",
            "│ --by    WHO_ELSE    Who │",
            "│ --by    INTEGER RANGE [0<=x<=5]    How many │",
        ];
        assert_eq!(
            helps.map(|help| takes_a_value("--by", help)),
            [
                Some(false),
                Some(true),
                Some(true),
                None,
                Some(false),
                Some(false),
                Some(false),
                Some(true),
                Some(true),
                Some(false),
                Some(true),
                Some(true)
            ]
        );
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
