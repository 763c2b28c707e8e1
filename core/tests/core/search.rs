//! Queries files, and what is said of each query's result.

use pickrate_core::discovery::rank::{Index, Ranker};
use pickrate_core::discovery::search::{Arm, Query, SearchResults, Wanted};
use pickrate_core::input::File;
use pickrate_core::server::ToolRef;
use pickrate_core::server::catalog::{Catalog, Server};
use pickrate_core::suite::Suite;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

fn server(name: &str, tools: Value) -> Server {
    Server { name: name.into(), catalog: Catalog::parse(&tools.to_string()).unwrap() }
}

fn suite() -> Suite {
    let reminder = json!({"type": "object", "properties": {"tone": {"description": "How firmly to chase them."}}});
    let own = json!([
        {"name": "post", "description": "Create a receivable document."},
        {"name": "dun", "description": "Start the dunning process.", "inputSchema": reminder},
    ]);
    let rivals: Value = (0..9)
        .map(|n| json!({"name": format!("r{n}"), "description": "Send a message to a customer."}))
        .collect();
    Suite::around(server("books", own), vec![server("rival", rivals)])
}

fn read(bytes: impl AsRef<[u8]>) -> Result<Vec<Query>, String> {
    File::decode("q.tsv", bytes.as_ref())
        .and_then(|file| Query::read_all(&file, &suite().variants))
        .map_err(|problem| problem.to_string())
}

fn arm<'a>(suite: &'a Suite, ranker: &str) -> Arm<'a> {
    Arm {
        harness: ranker.into(),
        model: None,
        variant: &suite.variants[0],
        decoys: &suite.decoys,
        ranker: Ranker::named(ranker).ok(),
        built_ins: false,
    }
}

fn search(suite: &Suite, ranker: &str, queries: &str) -> Value {
    let ranked =
        arm(suite, ranker).rank(&read(queries).unwrap().iter().collect::<Vec<_>>()).unwrap();
    json!(SearchResults::new("books", true, vec![vec![ranked]], Vec::new()))
}

#[test]
fn a_queries_file_is_read_as_people_and_spreadsheets_save_it() {
    let clean = read("post,dun\tbill, then chase\tjobs\n-\t\"a phrase\"\nany tool\n").unwrap();
    let query = |text: &str, wanted, group: Option<&str>| Query {
        text: text.into(),
        wanted,
        group: group.map(str::to_owned),
    };
    let both = Wanted::Tools(vec!["post".into(), "dun".into()]);
    assert_eq!(
        clean,
        [
            query("bill, then chase", both, Some("jobs")),
            query("\"a phrase\"", Wanted::Nothing, Some("control")),
            query("any tool", Wanted::AnyTool, None)
        ]
    );
    for saved in [
        "\u{feff}My queries\t\t\r\n\t\t\r\nTool\tQuery\tGroup\r\n\"post,dun\"\t\"bill, then chase\"\tjobs\r\n-\t\"\"\"a phrase\"\"\"\t\r\nany tool\t\t\r\n",
        "# a comment\n post , dun \t bill, then chase \t jobs \n\n–\t\"a phrase\"\n*\tany tool",
    ] {
        assert_eq!(read(saved).unwrap(), clean, "{saved}");
    }
}

#[test]
fn a_single_column_loses_its_heading_and_a_spreadsheets_quotes() {
    let clean = read("send a bill\nchase them\n").unwrap();
    for saved in
        ["Query\nsend a bill\nchase them", "\"queries\"\r\n\"send a bill\"\r\n\"chase them\"\r\n"]
    {
        assert_eq!(read(saved).unwrap(), clean, "{saved}");
    }
    assert_eq!(read("\"a phrase\"\nchase them").unwrap()[0].text, "\"a phrase\"");
}

#[test]
fn a_quoted_line_break_is_a_space_and_a_group_has_one_spelling() {
    assert_eq!(
        read("post\t\"bill\nthem\"\tJobs\npost\tchase\tjobs\n").unwrap(),
        read("post\tbill them\tJobs\npost\tchase\tJobs\n").unwrap()
    );
}

#[test]
fn a_first_line_that_may_be_a_title_is_refused() {
    for saved in ["My queries\npost\tbill\npost\tchase\n", "My queries\n\nbill\nchase\n"] {
        assert!(read(saved).unwrap_err().contains("if this is a title"), "{saved}");
    }
}

#[test]
fn the_words_that_a_tool_lacks_are_no_stop_words_and_no_whole_sentences() {
    let lacks = |query: &str| {
        search(&suite(), "claude-code", &format!("post\t{query}"))["results"][0]["why"]["lacks"]
            .take()
    };
    assert_eq!(lacks("reconcile my quarter"), json!(["reconcile", "quarter"]));
    assert_eq!(lacks("请把发票寄给客户"), json!([]));
}

#[test]
fn built_in_tools_compete_offline_and_an_always_loaded_tool_needs_no_search() {
    let mut suite = suite();
    let queries = read("post\tsend message agent").unwrap();
    let result = |suite: &Suite, ranker| {
        let ranked = Arm { built_ins: true, ..arm(suite, ranker) }.rank(&[&queries[0]]).unwrap();
        json!(SearchResults::new("books", true, vec![vec![ranked]], Vec::new()))["results"][0]
            .take()
    };
    assert_eq!(result(&suite, "claude-code")["why"]["winner"], "builtin/SendMessage");
    assert_eq!(result(&suite, "codex")["why"]["winner"], "builtin/multi_agent_v1__send_input");
    suite.variants[0].server =
        server("books", json!([{"name": "post", "_meta": {"anthropic/alwaysLoad": true}}]));
    assert_eq!(result(&suite, "claude-code")["rank"], 1);
}

#[test]
fn the_word_query_is_a_query_like_any_other() {
    assert_eq!(
        read("*\tquery\n-\tQuery\npost,dun\tquery\n\"post\"\t\"query\"\n").unwrap().len(),
        4
    );
    assert_eq!(read("query, filter and sort\nsort, query\n").unwrap().len(), 2);
    assert_eq!(read("query\nsend a bill\nquery\n").unwrap().len(), 2);
    assert!(read("group\tquery\ttool\n").unwrap_err().contains("in another order"));
}

#[test]
fn a_line_that_could_be_misread_is_refused_with_its_number() {
    for (line, cause) in [
        ("post,send a bill", "has no tab"),
        ("post    send a bill", "has no tab"),
        ("- the weather", "has no tab"),
        ("tool;query", "has no tab"),
        ("Query,Remarks", "has no tab"),
        ("\"id\";\"query\"", "has no tab"),
        ("query", "if this is a heading, remove the lines above it"),
        ("pots\tbill", "did you mean `post`?"),
        ("post\t", "the query is empty"),
        ("\tbill", "names no tool"),
        ("post\ta\tb\tc", "4 cells"),
    ] {
        let refusal = read(format!("fine\n{line}\n")).unwrap_err();
        assert!(refusal.starts_with("q.tsv:2: ") && refusal.contains(cause), "{refusal}");
    }
}

#[test]
fn a_miss_says_who_won_what_is_lacking_and_what_is_not_searched() {
    let results = search(&suite(), "claude-code", "dun\tchase customer");
    assert_eq!(
        results["results"][0]["why"],
        json!({
            "tool": "dun", "left_out": null, "lacks": ["chase", "customer"],
            "unindexed": [{"word": "chase", "fields": ["parameter_descriptions"]}],
            "winner": "rival/r0", "winner_scored": [{"word": "customer", "fields": ["description"]}],
        })
    );
    assert_eq!(search(&suite(), "bm25", "dun\tchase customer")["results"][0]["rank"], 1);
}

#[test]
fn a_suggested_word_wins_its_queries_once_added_and_one_that_attracts_a_control_is_not_suggested() {
    let queries = "post\tbill\npost\tbill someone\npost\tinvoice\n-\tinvoice template\n";
    for ranker in ["claude-code", "codex", "grok-build", "bm25"] {
        let before = search(&suite(), ranker, queries);
        let words: Vec<&Value> = before["suggestions"]
            .as_array()
            .unwrap()
            .iter()
            .map(|suggestion| &suggestion["word"])
            .collect();
        assert_eq!(
            (words, &before["suggestions"][0]["wins"]),
            (vec![&json!("bill"), &json!("someone")], &json!(["bill", "bill someone"])),
            "{ranker}"
        );

        let mut mended = suite();
        mended.variants[0].server = server(
            "books",
            json!([{"name": "post", "description": "Create a receivable document. bill"}]),
        );
        assert_eq!(
            (
                &before["summary"][0]["shortlisted"],
                &search(&mended, ranker, queries)["summary"][0]["shortlisted"]
            ),
            (&json!(0), &json!(2))
        );
    }
}

#[test]
fn the_summary_counts_each_server_and_keeps_controls_apart() {
    let results = search(
        &suite(),
        "claude-code",
        "post\treceivable\ta\npost\tdunning\ta\n*\tmessage\tb\n-\tprocess\tnear\n-\tweather\n",
    );
    let row = |row: &Value| {
        json!([
            row["group"],
            row["server"],
            row["queries"],
            row["surfaced"],
            row["shortlisted"],
            row["first"]
        ])
    };
    let rows: Vec<Value> = results["summary"].as_array().unwrap().iter().map(row).collect();
    assert_eq!(rows[..2], [json!([null, "books", 3, 2, 1, 1]), json!([null, "rival", 3, 1, 1, 1])]);
    assert!(
        rows.contains(&json!(["control", "books", 2, 1, 1, 1]))
            && rows.contains(&json!(["near", "books", 1, 1, 1, 1])),
        "{rows:?}"
    );
}

#[test]
fn a_tie_across_the_cut_off_is_reported_where_it_decides_the_outcome() {
    let mut suite = suite();
    suite.variants[0].server =
        server("books", json!([{"name": "post", "description": "Send a message to a customer."}]));
    let results = search(&suite, "codex", "post\tmessage\npost\tpost message");
    let row = |place: usize| {
        (
            results["results"][place]["tied"].as_array().unwrap().len(),
            &results["results"][place]["by_chance"],
        )
    };
    assert_eq!([row(0), row(1)], [(10, &json!(true)), (9, &json!(false))]);
    assert!(results["warnings"][0].as_str().unwrap().contains("in 1 result a tie at the cut-off"));
}

#[test]
fn what_codex_groups_by_server_is_reported_best_first_and_also_as_shown() {
    let mut suite = suite();
    let tools = json!([{"name": "post", "description": "alpha beta gamma"}, {"name": "dun", "description": "alpha and many other words besides"}]);
    suite.variants[0].server = server("books", tools);
    suite.decoys = vec![server("rival", json!([{"name": "r0", "description": "alpha beta"}]))];
    let shown = vec![
        ToolRef::mcp("books", "post"),
        ToolRef::mcp("books", "dun"),
        ToolRef::mcp("rival", "r0"),
    ];
    let observed =
        arm(&suite, "codex").observe(&[&read("dun\talpha beta gamma").unwrap()[0]], vec![shown]);
    let observed = json!(SearchResults::new("books", false, vec![vec![observed]], Vec::new()));
    assert_eq!(observed["results"], search(&suite, "codex", "dun\talpha beta gamma")["results"]);
    assert_eq!(
        (&observed["results"][0]["rank"], &observed["results"][0]["shown"][1]),
        (&json!(3), &json!("books/dun"))
    );
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::with_cases(200) })]

    #[test]
    fn any_file_is_refused_or_gives_a_row_a_query(text in "((post|-|\\*|\"|\t|\n|,| |\\+|mcp__|select:|é|\\PC){0,3}){0,12}") {
        let suite = suite();
        for queries in read(&text).iter().filter(|queries| queries.iter().all(|query| !query.is_filter())) {
            for ranker in ["claude-code", "grok-build"] {
                let ranked = arm(&suite, ranker).rank(&queries.iter().collect::<Vec<_>>()).unwrap();
                prop_assert_eq!(SearchResults::new("books", true, vec![vec![ranked]], Vec::new()).results.len(), queries.len());
            }
        }
    }
}

#[test]
fn a_name_that_two_servers_share_is_a_tie_in_grok_build() {
    let tools = || json!([{"name": "get", "description": "Get one."}, {"name": "get_all", "description": "Get all."}]);
    let ranker = Ranker::named("grok-build").unwrap();
    let servers = [server("a", tools()), server("b", tools())];
    let index = Index::new(&ranker, &servers);
    let shared = index.rank("get", None);
    let qualified = index.rank("b__get", None);
    let names = |tools: &[usize]| {
        Vec::from_iter(tools.iter().map(|tool| {
            format!("{}/{}", index.entries[*tool].server.name, index.entries[*tool].tool.name())
        }))
    };
    assert_eq!((shared.hits.len(), names(&shared.tied)), (1, vec!["a/get".into(), "b/get".into()]));
    assert_eq!((names(&qualified.hits), qualified.tied), (vec!["b/get".into()], vec![]));
}
