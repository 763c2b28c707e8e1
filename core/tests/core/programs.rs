//! One program's help, in the layout of each common library.

use pickrate_core::server::catalog::{Catalog, Server};
use pickrate_core::subject::cli;
use serde_json::json;

const HELPS: [&str; 7] = [
    include_str!("../data/help/argparse.txt"),
    include_str!("../data/help/click.txt"),
    include_str!("../data/help/typer.txt"),
    include_str!("../data/help/clap.txt"),
    include_str!("../data/help/cobra.txt"),
    include_str!("../data/help/commander.txt"),
    include_str!("../data/help/yargs.txt"),
];

#[test]
fn the_commands_are_found_as_they_are_typed() {
    for help in HELPS {
        let commands =
            Vec::from_iter(cli::commands_in(help).into_iter().map(|(command, _)| command));
        assert_eq!(commands, ["track", "call-back"], "{help}");
    }
    assert_eq!(
        cli::commands_in("usage: wc FILE\n\npositional arguments:\n  file  What to count\n"),
        []
    );
}

#[test]
fn neither_an_options_value_nor_an_argument_is_the_command() {
    for help in HELPS {
        let command = |name: &str| json!({"name": name, "command": [name]});
        let tools = json!([command("track"), command("call-back"), {"name": "help", "description": help}, {"name": "parcelo"}]);
        let program =
            Server { name: "parcelo".into(), catalog: Catalog::parse(&tools.to_string()).unwrap() };
        for (line, tool) in [
            ("--queue call-back track 7", "track"),
            ("-q call-back track 7", "track"),
            ("--queue=call-back track", "track"),
            ("-v call-back track", "call-back"),
            ("--verbose call-back track", "call-back"),
            ("--unlisted 7 track", "track"),
            ("show call-back", "parcelo"),
        ] {
            let argv = Vec::from_iter(line.split(' ').map(str::to_owned));
            assert_eq!(cli::call(&program, &argv).0, tool, "`{line}` with {help}");
        }
    }
}

#[test]
fn commands_are_found_below_placeholders_and_in_groups_and_choices_are_none() {
    let listed = "    track     Follow\n    listAll   List\n";
    for help in
        [
            format!("usage: p [-h] COMMAND ...\n\ncommands:\n  COMMAND\n{listed}"),
            format!(
                "usage: p <command> ...\n\nsubcommands:\n  valid ones\n\n  <command>\n{listed}"
            ),
            "usage: p {track,listAll}\n   ...\n\npositional arguments:\n  {track,listAll}\n".into(),
            "usage: p {track,t,listAll} ...\n\npositional arguments:\n  {track,t,listAll}\n    track (t)  Follow\n".into(),
            "Tracks parcels.\n\np <command>\n\nCommands:\n  p track <id>  Follow\n  p listAll     List\n".into(),
            "╭─ Commands ─╮\n│ track  Go  │\n╰─╯\n╭─ More options ─╮\n│ listAll │\n╰─╯\n╭─ Target ─╮\n│ place  [PLACE]  Where │\n╰─╯\n".into(),
            "Usage: p\n\nCommands:\n  track  Follow\n\nBilling:\n  listAll  List\n\nEnvironment:\n  P_KEY  A key\n"
                .into(),
            "Tracks parcels.\n\nUsage: p <command>\n\nCommands:\n  p track <id>  Follow\n  p listAll     List\n"
                .into(),
        ]
    {
        let commands = Vec::from_iter(cli::commands_in(&help).into_iter().map(|(name, _)| name));
        assert_eq!(commands, ["track", "listAll"], "{help}");
    }
    let choices =
        "usage: p {json,csv} file\n\npositional arguments:\n  {json,csv}  Output\n  file\n";
    assert_eq!(cli::commands_in(choices), []);
}
