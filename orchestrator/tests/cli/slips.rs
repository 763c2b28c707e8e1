//! What a new user gets wrong loses nothing, and is told the way on.

use crate::support::project::EXECUTABLE;
use crate::support::{Mock, Project, mcp, prompts};

#[test]
fn a_server_that_is_named_in_the_wrong_way_is_told_the_right_one() {
    let project = Project::new();
    project.write("server.py", "import mcp");
    for (args, advice) in [
        (&["init", "server.py"][..], "write `-- python server.py ARGS…`"),
        (&["init", "sh server.py"], "write `-- sh server.py ARGS…`"),
        (&["init", "sh", "server.py"], "write `-- sh ARGS…` last"),
        (&["record", "-o", "a.json", "sh", "-e", "server.py"], "write `-- sh ARGS…` last"),
        (&["init", "--", "server.py"], "put what runs it first"),
        (&["lint", "127.0.0.1:8000/mcp"], "an address starts with http://"),
    ] {
        project.run_with(args).refuses(2, advice);
    }
}

#[test]
fn a_report_and_a_catalog_never_replace_each_other() {
    let mock = Mock::new(|seen| seen.uses_acme_if(true));
    let project = Project::on(&mock, &prompts([1, 0, 0]));
    project.quick("run -o report.json").ok();
    let files = || ["acme.json", "report.json"].map(|name| project.read(name));
    let before = files();
    let server = mcp::serving(serde_json::json!([{"name": "a"}]));
    project.run("report -o acme.json").refuses(2, "one of the suite's own files");
    project.run(&format!("record {} -o report.json", server.url)).refuses(2, "is a report");
    assert_eq!(files(), before);
}

#[test(Time)]
fn results_that_the_input_flatters_say_so() {
    let project = Project::new();
    project.run("init acme.json").ok();
    let run = project.run("run --repeats 1 --sandbox process").ok().says("Starter prompts are");
    assert!(!run.stdout.contains("  starter "), "a tag repeats its class: {}", run.stdout);

    let search = |queries: &str| {
        project.write("q.tsv", queries);
        project.run("search --offline --queries q.tsv").ok().says("only `builtin`").stdout
    };
    assert!(search("invoice_send mail the bill").contains("Most queries start with"));
    assert!(!search("invoice_send\tmail the bill").contains("Most queries start with"));
}

#[test]
fn each_cause_leads_to_a_run_that_had_it() {
    let mock = Mock::new(|seen| seen.uses_acme_if(seen.prompt() != "d2"));
    let project = Project::on(&mock, &prompts([4, 0, 0]));
    let run = project.quick("run").ok().json()["funnels"][0]["causes"][0]["example"].take();
    project
        .run("report")
        .ok()
        .says(&format!("`pickrate show {}-{run}`", project.latest_job()["id"].as_str().unwrap()));
    project.run(&format!("show {run}")).ok().says("direct prompt d2");
    project.run("resume").ok().says("has no run left to make");
}

#[test]
fn a_check_on_a_tool_that_no_harness_offers_is_refused_before_any_run() {
    let mock = Mock::new(|seen| seen.play(&[]));
    let rest = "variants: {eager: {}, search: {discovery: search}}\nmetrics: {m: {not: {called: builtin/serch_tools}}}\n";
    let project = Project::on(&mock, &format!("{rest}{}", prompts([1, 0, 0])));
    project.quick("run").refuses(2, "offers such a tool; did you mean `search_tools`?");
    assert!(mock.seen().is_empty());

    project.edit("suite.yaml", "serch_tools", "search_tools");
    project.quick("run --variant eager").ok().says("A check names `builtin/search_tools`");
    project.quick("run").ok();
    project.edit("suite.yaml", "search_tools", "Bsh");
    project.run("rescore --suite suite.yaml").refuses(2, "a new check names `builtin/Bsh`");
}

#[test(Docker, Pip)]
fn a_check_may_name_a_tool_that_a_harness_hides_behind_its_search_or_in_scripts() {
    let mock = Mock::new(|seen| seen.play(&[]));
    for (harness, model, tools) in [
        ("claude-code@2.1.358", "claude-haiku-5-5", "builtin/bash, builtin/WebFetch"),
        ("codex@0.169.0", "gpt-5.5", "builtin/exec_command, builtin/multi_agent_v1__spawn_agent"),
        ("codex@0.169.0", "gpt-6.1-sol", "builtin/exec_command, builtin/apply_patch"),
    ] {
        let agents = format!("[{{harness: {harness}, model: local/{model}}}]");
        // The names are checked in order, so the refusal of the last shows that the others were found.
        let metrics = format!("metrics: {{m: {{called: [{tools}, builtin/web_serch]}}}}\n");
        let project = Project::with_agents(&mock, &agents, &(metrics + &prompts([1, 0, 0])));
        project.run("run").refuses(2, "a check names `builtin/web_serch`");
    }
}

#[test]
fn a_dry_run_names_a_missing_key() {
    let project = Project::on(&Mock::new(|seen| seen.uses_acme_if(true)), &prompts([1, 0, 0]));
    project.run("run --dry-run --model anthropic/claude-haiku-5-5").ok().says("ANTHROPIC_API_KEY");
}

#[test(Terminal)]
fn a_terminal_gets_lines_that_fit_it_and_colour_unless_told_otherwise() {
    let mock = Mock::new(|seen| seen.uses_acme_if(true));
    let project = Project::on(&mock, &prompts([1, 0, 0])).env("TERM", "xterm");
    project.quick("run").ok();
    let shown = |setting: &str| {
        let line = format!("stty cols 80 rows 24; {setting} {EXECUTABLE} report");
        project.spawn("script".as_ref(), &["-qec", &line, "/dev/null"]).finish().ok().stdout
    };
    let plain = shown("NO_COLOR=1");
    assert!(shown("").contains('\x1b') && !plain.contains('\x1b'), "{plain}");
    assert!(plain.lines().all(|line| line.chars().count() <= 80), "{plain}");
}
