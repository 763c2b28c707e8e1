//! The suite format, key by key, and property tests of every parser that reads a user's file.

use pickrate_core::input::{File, Problem};
use pickrate_core::job::{Baseline, JobId, plan};
use pickrate_core::results::labels::{Import, Verdict};
use pickrate_core::server::catalog::Catalog;
use pickrate_core::server::config::{self, ConfigLocation, Machine};
use pickrate_core::server::endpoint::Endpoint;
use pickrate_core::server::replies::Player;
use pickrate_core::stored::Stored;
use pickrate_core::suite::{self, Bundle, Files, Overrides, Suite};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

const CATALOG: &str = r#"{"instructions": "Old.", "tools": [{"name": "send", "title": "Send", "x": 1}, {"name": "list"}, {"name": "refund"}]}"#;
const MANIFEST: &str = "{name: builtin, apis: [openai-chat], command: [x], discovery: {eager: {}}}";
const START: &str = "server: acme.json\nagents: [{harness: builtin, model: sim}]\n";
const PROMPTS: &str = "prompts: {direct: [a]}\n";

/// The catalog, and `other` under any other name.
struct TwoFiles<'a>(&'a [u8]);

impl Files for TwoFiles<'_> {
    fn read(&self, path: &str) -> Result<File, Problem> {
        match path {
            "acme.json" => File::decode(path, CATALOG.as_bytes()),
            "other" => File::decode(path, self.0),
            _ => Err(Problem::new(format!("there is no file `{path}`"))),
        }
    }
}

fn load_whole(text: &str, other: impl AsRef<[u8]>) -> Result<Suite, Problem> {
    let manifests = vec![suite::parse_manifest(&File::decode("builtin", MANIFEST.as_bytes())?)?];
    let file = File::decode("suite.yaml", text.as_bytes())?;
    let bundle = Bundle { skills: Default::default(), manifests, decoys: Vec::new() };
    suite::load(&file, &TwoFiles(other.as_ref()), &bundle, &Overrides::default())
}

/// `rest` starts on line 3.
fn load(rest: &str, other: impl AsRef<[u8]>) -> Result<Suite, Problem> {
    load_whole(
        &format!("{START}{rest}\n{}", if rest.contains("prompts:") { "" } else { PROMPTS }),
        other,
    )
}

#[track_caller]
fn refused(result: Result<Suite, Problem>, message: &str) {
    let problem = result.map(|suite| suite.name).expect_err(message).to_string();
    assert!(problem.contains(message), "{problem}\nshould say: {message}");
}

#[test]
fn a_key_that_would_do_nothing_is_refused_at_its_line() {
    for (rest, message) in [
        ("variants:\n  with: {}\n  without: {server: null}", "suite.yaml:5: `server` is null"),
        ("variants: {with: {catalog: ~}}", "`catalog` is null"),
        ("variants: {2: {discovery: null}}", "`discovery` is null"),
        ("variants: {a: {replies: null}}", "`replies` is null"),
        ("variants: {a: {env: {MODE: null}}}", "`MODE` has no value"),
        ("variants: {a: {server: acme.json, catalog: acme.json}}", "`catalog` cannot stand here"),
        ("decoys:", "write `decoys: []`"),
        ("metrics: {state: {called: send, failed: null}}", "`failed` is null"),
        ("metrics: {m: {called: send, first: false}}", "would change nothing"),
        ("prompts: {direct: [{text: a, workspace: null}]}", "`workspace` is null"),
    ] {
        refused(load(rest, ""), message);
    }
    let emptied = |agents: &str| {
        let agent = format!("agents: [{{harness: builtin, model: sim, args: {agents}}}]");
        load_whole(
            &format!("server: acme.json\n{agent}\nvariants: {{a: {{args: []}}}}\n{PROMPTS}"),
            "",
        )
    };
    refused(emptied("[--fast]"), "`[]` removes none");
    emptied("[]").unwrap();
}

#[test]
fn a_slip_in_a_file_of_tasks_is_refused_at_its_line() {
    for (task, message) in [
        ("verfy: test", "other:3: unknown key `verfy`"),
        ("id: a", "other:2: nothing says when this task is solved"),
        ("verify: ''", "the command is empty"),
        ("verify: {run: test, timeout: 5}", "other:3: `timeout` must be a time"),
        ("verify: {run: test, remove: ../up}", "other:3: "),
        ("verify: test\n  solution: {run: a, patch: b}", "other:4: a solution is either"),
        ("verify: test\n  solution: {patch: gone}", "other:4: there is no file `gone`"),
        ("verify: test\n  workspace: {commit: abc}", "other:4: `commit` needs its repository"),
        ("verify: test\n  max_turns: 0", "other:4: `max_turns` must be from 1"),
        ("verify: test\n  expect: {verified: true}", "other:4: `verified` belongs in a metric"),
    ] {
        refused(load("tasks: other", format!("# Tasks.\n- text: Do it.\n  {task}")), message);
    }
}

#[test]
fn null_stands_where_it_means_something() {
    let variants = "variants: {old: , new: {instructions: null, settings: {a: null}}}";
    let metrics = "metrics: {m: {called: send, with: {to: null}}}";
    load(&format!("{variants}\n{metrics}\nprices:\nprompts: {{direct: [a], negative: }}"), "")
        .unwrap();
}

#[test]
fn a_variant_is_a_merge_patch_that_keeps_what_it_does_not_mention() {
    let patch = "{send: {name: bill, title: null}, refund: null, void: {description: New.}}";
    let suite = load(
        &format!(
            "variants: {{old: , new: {{instructions: null, server_name: pay, order: [void, send], \
             tools: {patch}}}}}"
        ),
        "",
    )
    .unwrap();
    let old = &suite.variants[0];
    let new = &suite.variants[1];
    assert_eq!(old.server.catalog, Catalog::parse(CATALOG).unwrap());
    assert_eq!(new.server.catalog.names().collect::<Vec<_>>(), ["void", "bill", "list"]);
    assert_eq!(
        *new.server.catalog.tools[1].json(),
        json!({"name": "bill", "x": 1, "inputSchema": {"type": "object"}})
    );
    assert_eq!(
        (&*new.server.name, &new.server.catalog.instructions, new.control_name("bill")),
        ("pay", &None, "send")
    );
}

#[test]
fn names_that_are_swapped_or_reused_keep_their_identity() {
    let swapped =
        load("variants: {a: {}, b: {tools: {send: {name: list}, list: {name: send}}}}", "")
            .unwrap();
    assert_eq!(
        ["list", "send"].map(|name| swapped.variants[1].control_name(name)),
        ["send", "list"]
    );
    let reused = load(
        "variants: {a: {}, b: {catalog: other, renamed: {send: bill}}}",
        r#"[{"name": "bill"}, {"name": "send"}]"#,
    )
    .unwrap();
    assert_eq!(
        (reused.variants[1].control_name("bill"), &*reused.variants[1].server.name),
        ("send", "acme")
    );
    assert_ne!(reused.variants[1].control_name("send"), "send");
}

#[test]
fn a_replacement_catalog_must_explain_a_checked_tool_that_it_lacks() {
    let with = |renamed: &str| {
        load(
            &format!(
                "metrics: {{m: {{called: send}}}}\nvariants: {{a: {{}}, b: {{catalog: other{renamed}}}}}"
            ),
            r#"[{"name": "bill"}]"#,
        )
    };
    refused(with(""), "suite.yaml:3: the catalog of variant `b` lacks `send`");
    assert!(with(", renamed: {send: bill}").unwrap().variants[1].serves("send"));
    assert!(!with(", renamed: {send: null}").unwrap().variants[1].serves("send"));
}

#[test]
fn a_slip_that_would_change_the_experiment_in_silence_is_refused() {
    for (rest, message) in [
        (
            "variants:\n  a:\n    tools:\n      sned: {description: x}",
            ":6: the catalog has no tool `sned`; did you mean `send`?",
        ),
        (
            "variants:\n  a:\n    tools:\n      send: {descripton: x}",
            ":6: tools have no field `descripton`; did you mean `description`?",
        ),
        (
            "variants: {a: {instruction: x}}",
            "unknown key `instruction`; did you mean `instructions`?",
        ),
        ("variants: {a: {instructions: other}}", "write `{file: other}`"),
        ("variants: {a: {tools: {send: {name: list}}}}", "tool `list` stands twice"),
        ("variants: {a: {discovery: code}}", "builtin has no code discovery"),
        ("variants: {a: {files: {../x: y}}}", "must be a relative path"),
        ("variants:\n  a: {}\n  a: {}", ":5: variants: `a` stands twice"),
        ("metrics: {m: {called: send, reply: {contains: x}}}", "a check is exactly one of"),
        ("metrics: {m: {any: []}}", "`any` is empty"),
        ("metrics: {m: {called: []}}", "names no tool"),
        ("metrics: {m: {called: chat/post}}", "the suite has no server `chat`"),
        ("metrics: {m: {reply: {regex: '('}}}", "not a valid regular expression: unclosed group"),
        ("metrics: {m: {not: {called: send, want: use}}}", "`want` belongs to a whole metric"),
        (
            "metrics: {m: {called: send, want: hihger}}",
            "unknown value `hihger`; did you mean `higher`?",
        ),
        ("judge: {model: sim, threshold: 50}", "`threshold` is a probability"),
        ("thresholds: [{class: direct, floor: 90}]", "90% is 0.9"),
        ("timeout: 600", "with its unit"),
        ("repeats: 0", ":3: `repeats` must be from 1"),
        (
            "prompts:\n  direct:\n    - Close issue #42 for me",
            ":5: YAML drops `#42 for me` as a comment",
        ),
        ("prompts:\n  direct:\n    - a\n    - a", ":6: this prompt stands twice, first on line 5"),
        ("prompts:\n  direct:\n    - 1.10", "needs quotes"),
        ("prompts:\n  direct:\n    - {text: a, tgas: [x]}", "did you mean `tags`?"),
        ("prompts:\n  direct:\n    - {text: a, expect: [{metric: correct}]}", "correct → correct"),
        ("prompts: [a, b]", "expected text, or the keys direct, indirect, negative"),
        ("prompts: missing.csv", "suite.yaml:3: there is no file `missing.csv`"),
    ] {
        refused(load(rest, ""), message);
    }
}

#[test]
fn a_table_that_could_be_misread_is_refused_at_its_line() {
    for (table, message) in [
        ("class,text\ndirect,Hello, world", "other:2: the row has more cells than the header"),
        (
            "class,text\n\ndirect,\"Open\nindirect,b\n",
            "other:3: a quote opens in this row and is never closed",
        ),
        ("class,text\ndirect,\"Hi\" he said", "other:2: a cell goes on after its closing quote"),
        (
            "Title\nclass,text\ndirect,\"a\nb\"\n\nindirct,c",
            "other:6: unknown class `indirct`; did you mean `indirect`?",
        ),
        ("class,text\n,a", "other:2: the row has no class"),
        ("class,text,holdot\ndirect,a,x", "unknown column `holdot`; did you mean `holdout`?"),
        ("clas,text\ndirect,a", "did you mean `class`?"),
        ("class,text,prompt\ndirect,a,b", "stands twice"),
        ("class,text,holdout\ndirect,a,perhaps", "`holdout` is true or false"),
        ("direct,a\nindirect,b", "no header has the columns `class` and `text`"),
        ("class,text\n", "there are no prompts"),
        (
            "{\"class\": \"direct\", \"text\": \"a\"}\n{\"class\": ",
            "other:2: each line must be one JSON object",
        ),
        ("PK\u{3}\u{4}\u{14}\0", "a spreadsheet or another binary file"),
    ] {
        refused(load("prompts: other", table), message);
    }
}

#[test]
fn a_table_typed_by_hand_reads_as_it_was_meant() {
    let suite = load(
        "prompts: other",
        "sep=,\nclass, text, notes, tool\nDirect, \"a, b\", mine, send\nnegative, 5\" nails\n",
    )
    .unwrap();
    assert_eq!(
        suite.prompts.iter().map(|prompt| (&*prompt.text, prompt.expect.len())).collect::<Vec<_>>(),
        [("a, b", 1), ("5\" nails", 0)]
    );
}

/// Baselines compare by these ids, and a stored job's runs take their seeds from them.
#[test]
fn default_ids_and_seeds_never_change() {
    let suite = load("seed: 7\nprompts: {direct: [Use Acme to send invoice 42.]}", "").unwrap();
    assert_eq!(suite.prompts[0].id, "use-acme-to-send-21bcda5b");
    assert_eq!(
        plan::rounds(&suite, 1..=2).iter().map(|run| run.seed(&suite)).collect::<Vec<_>>(),
        [480124748916577, 1866599988312464]
    );
}

/// Text made of the pieces that matter to the parsers, so that it gets past their first line.
fn fragments(pieces: &'static [&'static str]) -> impl Strategy<Value = String> {
    prop::collection::vec(prop::sample::select(pieces), 0..30).prop_map(|pieces| pieces.concat())
}

const YAML: &[&str] = &[
    "\n",
    "\n  ",
    "\n    ",
    "- ",
    ": ",
    ", ",
    "{",
    "}",
    "[",
    "]",
    "'",
    "&a ",
    "*a",
    "!t ",
    "null",
    "1e999",
    "é",
    " #x",
    "prompts",
    "direct",
    "metrics",
    "variants",
    "tools",
    "send",
    "name",
    "called",
    "not",
    "all",
    "metric",
    "order",
    "text",
    "other",
    "judge",
    "prompts: {direct: [a]}",
];
const TABLE: &[&str] = &[
    "class",
    "text",
    "id",
    "direct",
    ",",
    ";",
    "\t",
    "\"",
    "\n",
    "\r",
    " ",
    "é",
    "{",
    "}",
    "\"class\":",
    "class,text\n",
];
const JSON: &[&str] = &[
    "{",
    "}",
    "[",
    "]",
    ",",
    "\"tools\":",
    "\"result\":",
    "\"name\":",
    "\"a\"",
    "\"inputSchema\":",
    "null",
    "1",
    "\"pickrate_baseline\":",
];

const TEMPLATE: &[&str] = &[
    "{{ args.id }}",
    "{{ state.items }}",
    "{{",
    "}}",
    "{% for x in state.items %}",
    "{% endfor %}",
    "x",
    "|",
    "é",
    "[",
    " ",
];
const VARIABLES: &[&str] = &["${SET}", "${UNSET:-d}", "${", "}", "$", ":-", "env:", "é", "a"];
const LABELS: &[&str] = &["1,q,yes\n", "1,q,\n", "j.1", "1", "2", "q", "no", ",", "\"", "\n", "é"];

struct OneVariable;

impl Machine for OneVariable {
    fn variable(&self, name: &str) -> Option<String> {
        (name == "SET").then(|| "v".into())
    }

    fn read(&self, _: &std::path::Path) -> Result<File, Problem> {
        Err(Problem::new("there is no file"))
    }

    fn env_file(&self, _: &std::path::Path) -> Result<indexmap::IndexMap<String, String>, Problem> {
        Err(Problem::new("there is no file"))
    }
}

proptest! {
    #![proptest_config(Config { cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_suite_loads_and_can_be_frozen_or_is_refused_with_its_file(rest in fragments(YAML)) {
        match load_whole(&format!("{START}{rest}"), CATALOG) {
            Ok(suite) => prop_assert_eq!(Suite::from_form(serde_json::from_value(json!(suite.to_form())).unwrap()), suite),
            Err(problem) => prop_assert!(problem.file.is_some(), "{problem}"),
        }
    }

    #[test]
    fn any_table_gives_prompts_with_text_or_is_refused_with_its_file(table in fragments(TABLE), noise in any::<Vec<u8>>()) {
        for bytes in [table.as_bytes(), &noise] {
            match load("prompts: other", bytes) {
                Ok(suite) => prop_assert!(suite.prompts.iter().all(|prompt| !prompt.text.trim().is_empty())),
                Err(problem) => prop_assert_eq!(problem.file.as_deref(), Some("other")),
            }
        }
    }

    #[test]
    fn any_json_is_a_valid_catalog_or_is_refused_and_is_no_baseline_or_manifest(text in fragments(JSON)) {
        prop_assert!(Catalog::parse(&text).ok().is_none_or(|catalog| catalog.validate().is_ok()));
        prop_assert!(Baseline::from_file(&text).is_err());
        prop_assert!(suite::parse_manifest(&File::decode("m", text.as_bytes()).unwrap()).is_err());
    }

    #[test]
    fn any_template_is_refused_with_its_file_or_can_be_played(template in fragments(TEMPLATE)) {
        let replies = json!({"state": {"items": [{"id": 1}]}, "tools": {"send": {"text": template}}});
        let server = "server: {catalog: acme.json, replies: other}";
        match load_whole(&[&START.replace("server: acme.json", server), PROMPTS].concat(), replies.to_string()) {
            Ok(suite) => {
                let play = || Player::new(suite.variants[0].replies.clone(), 1).call("send", &json!({"id": 1}));
                prop_assert_eq!(play().map(|played| played.outcome), play().map(|played| played.outcome));
            }
            Err(problem) => prop_assert_eq!(problem.file.as_deref(), Some("other")),
        }
    }

    #[test]
    fn any_variable_in_a_servers_config_is_filled_in_or_refused(command in fragments(VARIABLES)) {
        let config = json!({"mcpServers": {"a": {"command": command}}}).to_string();
        let at = ConfigLocation { file: "/c.json".into(), here: "/".into() };
        let servers = config::servers(&File::new("c", config), &at, &OneVariable).unwrap().unwrap();
        if let Ok(Endpoint::Stdio { command: filled, .. }) = servers[0].endpoint(&OneVariable) {
            let names_one = command.contains("${");
            let left = filled[0].contains("${SET}");
            prop_assert!(!left && (names_one || filled == [command]));
        }
    }

    #[test]
    fn any_table_of_labels_gives_only_labels_of_judged_runs(rows in fragments(LABELS)) {
        let verdicts = vec![Verdict { run: 1, question: "q", probability: 1.0, yes: true, holdout: false }];
        let import = Import { job: &JobId("j".into()), verdicts, by: Some("a model") };
        match import.read(&File::decode("l", format!("run,question,label\n{rows}").as_bytes()).unwrap()) {
            Ok(labels) => prop_assert!(labels.iter().all(|label| (label.run, &*label.question) == (1, "q"))),
            Err(problem) => prop_assert_eq!(problem.file.as_deref(), Some("l")),
        }
    }

    #[test]
    fn a_prompts_text_survives_every_format(
        text in "[ a-c\"',;|\t\n#:=é🧾-]{0,12}[a-z][ a-c\"',;\n]{0,6}",
        separator in prop::sample::select(&b",;\t"[..]),
        utf16 in any::<bool>(),
    ) {
        let mut table = csv::WriterBuilder::new().delimiter(separator).from_writer(Vec::new());
        [["class", "text"], ["direct", &text]].iter().for_each(|row| table.write_record(row).unwrap());
        let table = String::from_utf8(table.into_inner().unwrap()).unwrap().replace('\n', "\r\n");
        let table: Vec<u8> = if utf16 { format!("\u{feff}{table}").encode_utf16().flat_map(u16::to_le_bytes).collect() } else { table.into() };
        let suites = [
            load("prompts: other", table),
            load("prompts: other", json!({"class": "direct", "text": text}).to_string()),
            load(&format!("prompts: {{direct: [{}]}}", json!(text)), ""),
        ];
        for suite in suites {
            prop_assert_eq!(&suite.unwrap().prompts[0].text, &text);
        }
    }
}
