//! `search`, offline and in the real harnesses, which are also the check on the rankers.

use std::collections::BTreeSet;

use pickrate_core::digest;
use pickrate_stubs::Move;
use serde_json::{Value, json};

use crate::support::mcp::serving;
use crate::support::{Mock, Outcome, Project};

const QUERIES: &str =
    "invoice_send\temail\tjobs\ninvoice_list\towed\tjobs\n-\tunpaid leave\n-\tweather\n";

fn column(searched: &Outcome, key: &str) -> Value {
    searched.json()["results"].as_array().unwrap().iter().map(|row| row[key].clone()).collect()
}

#[test(Time)]
fn offline_needs_no_engine_and_no_database_and_can_be_a_check() {
    let project = Project::new().env("DOCKER_HOST", "unix:///nonexistent");
    project.write("q.tsv", QUERIES);
    let search = |more: &str| {
        project.run(&format!("search acme.json --offline --queries q.tsv --decoys none {more}"))
    };
    let searched = search("--json --harness claude-code").ok();
    assert_eq!(column(&searched, "rank"), json!([1, null, 3, null]));
    let alone = search("--json --harness claude-code --no-builtins").ok();
    assert_eq!(column(&alone, "rank"), json!([1, null, 1, null]));
    assert_eq!(
        searched.json()["summary"][0],
        json!({"harness": "claude-code@2.1.358", "model": "claude-haiku-5-5", "variant": "default", "group": null, "control": false,
               "server": "acme", "under_test": true, "queries": 2, "surfaced": 1, "shortlisted": 1, "first": 1})
    );
    let page = search("--min-shortlisted 0.5 -o s.html")
        .ok()
        .says("grok-build@1.0.41")
        .says("\"owed\" in invoice_list wins 1");
    assert!(
        page.stdout.lines().all(|line| line.chars().count() <= 100)
            && project.read("s.html").contains("Query by query")
    );
    search("--min-shortlisted 51%").exits(1).says("shortlists 50.0% of the queries");
    search("--harness codex@0.200.0").ok().says("was not checked against codex@0.200.0");
    search("--harness codex --model openai/gpt-6.1-sol").refuses(2, "works in code mode");
    search("--harness codex --model gpt-5").refuses(2, "loads all tools up front");
    project.run("search acme.json --offline").ok().says("so this is a floor");
    assert!(!project.path(".pickrate").exists());
}

#[test]
fn variants_plugin_names_and_live_rivals_change_the_ranking() {
    let project = Project::new();
    let rival = serving(json!([{"name": "email", "description": "Send email."}]));
    project.write("q.tsv", QUERIES);
    let variants = "variants: {old: {}, new: {tools: {invoice_list: {name: owed, description: \
                    What customers have yet to pay.}}}}";
    project.write(
        "suite.yaml",
        format!(
            "server: acme.json\ndecoys: []\nagents: [{{harness: claude-code@2.1.301, model: sim}}]\n{variants}\nprompts: {{direct: [a]}}"
        ),
    );
    let compared = project.run("search --offline --queries q.tsv --json").ok().json();
    let changes: Value = compared["changes"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| json!([row["query"], row["before"], row["after"], row["better"]]))
        .collect();
    assert_eq!(changes, json!([["owed", null, 1, true], ["unpaid leave", 3, null, true]]));

    let searched = project
        .run(&format!(
            "search --variant old --offline --queries q.tsv --json --name plugin:x:y --decoys \
             mail={}",
            rival.url
        ))
        .ok();
    assert_eq!(column(&searched, "tools")[0], json!(["mail/email", "plugin:x:y/invoice_send"]));
    let live = project.run(&format!("search {} --offline --harness bm25 --json", rival.url)).ok();
    assert_eq!(column(&live, "tools")[0][0], "Acme-Billing/email");
}

#[test]
fn a_jobs_own_queries_can_be_tried_again() {
    let mock = Mock::new(|seen| {
        seen.play(&[&[
            Move::Search(format!("{} invoices", seen.prompt())),
            Move::Search("select:x".into()),
        ]])
    });
    let agents = "[{harness: builtin, model: local/m, discovery: search}]";
    let project = Project::with_agents(
        &mock,
        agents,
        "repeats: 2\nprompts: {indirect: [{text: unpaid, tool: invoice_list}], negative: [draw]}",
    );
    project.quick("run").ok();
    let searched = project.run("search --from-job --sandbox process --json").ok();
    let rows: BTreeSet<String> = searched.json()["results"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| json!([row["query"], row["wanted"], row["group"], row["rank"]]).to_string())
        .collect();
    assert_eq!(
        Vec::from_iter(rows),
        [
            r#"["draw invoices",["-"],"negative",1]"#,
            r#"["unpaid invoices",["invoice_list"],"indirect",1]"#
        ]
    );
}

/// Three servers and 150 queries, drawn from few words so that they collide in every way.
fn random_project(seed: u64) -> Project {
    let words: Vec<&str> = "invoice invoices send sending list pay payment run running job file files get a the to db hex x86_64 \
        C++ e-mail café report Report customer query table create user status 2.4 agent task message web cron stop"
        .split_whitespace()
        .collect();
    let mut draws = (0u32..).map(|draw| digest::derive(seed, &[&draw.to_string()]) as usize);
    let mut phrase = |most: usize, marks: &[&str], plain: bool| {
        let mut next = || draws.next().unwrap();
        let from: Vec<&&str> = words
            .iter()
            .filter(|word| !plain || word.bytes().all(|byte| byte.is_ascii_alphabetic()))
            .collect();
        let length = 1 + next() % most;
        let mark = marks[next() % marks.len()];
        (0..length).map(|_| *from[next() % from.len()]).collect::<Vec<_>>().join(mark)
    };
    let project = Project::new();
    for name in ["pay-db", "hex_lab", "Files"] {
        let mut tools = std::collections::BTreeMap::new();
        for _ in 0..20 {
            let name = phrase(3, &["_", "_", "-", ".", ""], true);
            let schema = json!({"type": "object", "properties": {phrase(2, &["_"], true): {"type": "string", "description": phrase(4, &[" "], false)}}});
            let tool = json!({"name": name, "title": phrase(2, &[" "], false), "description": phrase(12, &[" ", ", "], false), "inputSchema": schema});
            tools.insert(name.replace(['-', '.'], "_").to_lowercase(), tool);
        }
        project.write(&format!("{name}.json"), json!({"instructions": phrase(6, &[" "], false), "tools": Vec::from_iter(tools.values())}).to_string());
    }
    project.write(
        "q.tsv",
        (0..150)
            .map(|_| format!("*\t{}\n", phrase(4, &[" ", " ", " ", "_", " +"], false)))
            .collect::<String>(),
    );
    project
}

/// `flags` apply to both searches.
fn ranker_agrees_with(harness: &str, seed: u64, flags: &str) {
    let project = random_project(seed);
    let search = |how: &str| {
        let command = format!(
            "search pay-db.json --decoys hex_lab.json,Files.json --queries q.tsv --json --harness {harness} {flags} {how}"
        );
        project.run(&command).ok().json()["results"].as_array().unwrap().clone()
    };
    let real = search("");
    let ranked = search("--offline");
    assert!(real.len() == 150 && real.iter().filter(|row| row["tools"] != json!([])).count() > 100);
    for (real, ranked) in real.iter().zip(&ranked) {
        let sure = |row: &Value| -> BTreeSet<String> {
            let is_tied =
                |tool: &Value| ranked["tied"].as_array().is_some_and(|tied| tied.contains(tool));
            row["tools"]
                .as_array()
                .unwrap()
                .iter()
                .filter(|tool| !is_tied(tool))
                .map(Value::to_string)
                .collect()
        };
        assert_eq!(
            (sure(real), real["tools"].as_array().unwrap().len()),
            (sure(ranked), ranked["tools"].as_array().unwrap().len()),
            "{real}\n{ranked}"
        );
        // The others break ties at random.
        assert!(
            !harness.starts_with("claude-code") || real["tools"] == ranked["tools"],
            "{real}\n{ranked}"
        );
    }
}

#[test(Docker, Pip)]
fn the_ranker_agrees_with_claude_code_on_random_catalogs() {
    ranker_agrees_with("claude-code@2.1.358", 1, "");
    ranker_agrees_with("claude-code@2.1.301", 2, "--no-builtins");
}

#[test(Docker, Pip)]
fn the_ranker_agrees_with_codex_on_random_catalogs() {
    ranker_agrees_with("codex@0.169.0", 3, "");
    ranker_agrees_with("codex@0.161.0", 4, "--no-builtins");
}

#[test(Docker, Npm)]
fn the_ranker_agrees_with_codex_from_npm_on_random_catalogs() {
    ranker_agrees_with("codex@0.177.3", 5, "--no-builtins");
}

#[test(Docker, Npm)]
fn the_ranker_agrees_with_grok_build_on_random_catalogs() {
    ranker_agrees_with("grok-build@1.0.41", 6, "");
}

#[test(Docker, Pip)]
fn a_harnesss_own_tools_compete_unless_they_are_left_out() {
    let project = Project::new();
    project.write("q.tsv", "send message agent");
    for (flag, competes) in [("", true), ("--no-builtins", false)] {
        let searched = project
            .run(&format!("search acme.json --decoys none --queries q.tsv --json {flag}"))
            .ok();
        assert_eq!(column(&searched, "harness"), json!(["claude-code@2.1.358", "codex@0.169.0"]));
        assert!(
            column(&searched, "tools")
                .as_array()
                .unwrap()
                .iter()
                .all(|tools| tools.to_string().contains("builtin/") == competes),
            "{searched:?}"
        );
    }
}

#[test(Docker, Pip)]
fn filters_run_in_code_mode_where_keywords_are_refused() {
    let project = Project::new();
    let search = |queries: &str, more: &str| {
        project.write("q.tsv", queries);
        project.run(&format!(
            "search acme.json --decoys none --harness codex --no-builtins --queries q.tsv --json \
             {more}"
        ))
    };
    let forms = [
        "re:UNPAID|\"'`/",
        "js:t.name.endsWith('_list')",
        "js:tool => /unpaid/.test(tool.description)",
        "js:ALL_TOOLS.filter(t => /unpaid/.test(t.description));",
        "js:const hits = ALL_TOOLS.filter(t => /unpaid/.test(t.description)); return hits",
        "js:text(ALL_TOOLS.filter(t => /unpaid/.test(t.description)).map(t => t.name))",
    ];
    assert_eq!(
        column(&search(&forms.join("\n"), "").ok(), "tools"),
        json!(vec![["acme/invoice_list"]; 6])
    );
    assert_eq!(
        column(&search(forms[0], "--offline").ok(), "tools"),
        json!([["acme/invoice_list"]])
    );
    search("js:nonsense(", "").refuses(2, "could not run `js:nonsense(`");
    search("send invoice", "--model gpt-6.1-sol")
        .refuses(2, "codex@0.169.0 with gpt-6.1-sol works in code mode");
}

#[test(Docker, Npm, Micromamba)]
fn a_query_finds_the_same_tools_whatever_was_asked_before_it() {
    let project = Project::new();
    // pi's search leaves out what it has returned already.
    project.write("q.tsv", "invoice_send\temail an invoice\ninvoice_list\tunpaid invoices\n");
    let searched = project
        .run(
            "search acme.json --decoys none --queries q.tsv --json --harness pi --harness opencode",
        )
        .ok();
    assert_eq!(column(&searched, "rank"), json!([1, 1, 1, 1]), "{}", searched.stdout);
}
