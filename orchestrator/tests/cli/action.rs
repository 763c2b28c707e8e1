//! The scripts of the GitHub Action, on a local repository and a mock of GitHub's API.

use std::path::Path;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::against::{committed, git};
use crate::support::cluster::REPOSITORY;
use crate::support::project::EXECUTABLE;
use crate::support::{Answer, Mock, Outcome, Project};

const HOSTILE: &str = "$(touch ran) `touch ran` @octocat <img src=x> ![a](//x.example/b)";

/// Runs one of the action's scripts as a runner would, with these variables beside the defaults.
fn step(project: &Project, script: &str, variables: &[(&str, &str)]) -> Outcome {
    let path = |name: &str| project.path(name).display().to_string();
    let search = format!(
        "{}:{}",
        Path::new(EXECUTABLE).parent().unwrap().display(),
        std::env::var("PATH").unwrap()
    );
    let [temp, output, summary, added] = ["temp", "output", "step-summary", "path"].map(path);
    let defaults = [
        ("PATH", &*search),
        ("RUNNER_TEMP", &temp),
        ("GITHUB_OUTPUT", &output),
        ("GITHUB_STEP_SUMMARY", &summary),
        ("GITHUB_PATH", &added),
        ("SUITE", "."),
        ("BASE", "main"),
        ("BUDGET", "10"),
        ("KEYLESS", "false"),
        ("FAIL_ON_REJECT", "true"),
        ("ARGUMENTS", "--sandbox\nprocess\n"),
    ];
    project.write("output", "");
    let words = defaults.iter().chain(variables).map(|(name, value)| format!("{name}={value}"));
    let words = Vec::from_iter(words.chain([format!("{REPOSITORY}/action/{script}")]));
    project.spawn(Path::new("env"), &Vec::from_iter(words.iter().map(String::as_str))).finish()
}

fn summary(project: &Project) -> String {
    project.read("temp/pickrate-results/summary.md")
}

#[test(Git, Runner)]
fn a_branch_is_judged_against_its_base_and_pays_only_for_a_new_wording() {
    let (project, mock) = committed("prices: {local/m: {input: 1, output: 1}}\n");
    step(&project, "check", &[]).ok();
    assert_eq!((project.read("output"), mock.seen().len()), ("verdict=unchanged\n".into(), 0));

    project.edit("acme.json", "Invoices and payments.", &format!("Bills. {HOSTILE}"));
    step(&project, "check", &[]).ok();
    assert!(
        project.read("output") == "verdict=adopt\n"
            && summary(&project).contains("**Adopt `new`:**"),
        "{}",
        summary(&project)
    );

    git(&project, "commit --quiet --all --message second");
    project.edit("acme.json", "Bills.", "Nothing.");
    step(&project, "check", &[]).exits(1);
    step(&project, "check", &[("FAIL_ON_REJECT", "false")]).ok();
    assert_eq!(project.read("output"), "verdict=reject\n");

    project.write("first.yaml", project.read("suite.yaml"));
    step(&project, "check", &[("SUITE", "first.yaml")]).ok();
    assert_eq!(project.read("output"), "verdict=new\n");

    step(&project, "check", &[("BASE", &"0".repeat(40))]).ok();
    assert!(summary(&project).contains("no earlier commit"));

    step(&project, "check", &[("SUITE", HOSTILE)]).exits(2);
    assert!(
        summary(&project).contains(&format!("\n    error: there is no file or folder `{HOSTILE}`")),
        "{}",
        summary(&project)
    );
    assert!(project.read("output") == "verdict=failed\n" && !project.path("ran").exists());
}

#[test(Git, Runner)]
fn a_fork_gets_the_free_checks_and_no_run() {
    let (project, mock) = committed("");
    project.edit("suite.yaml", "api: openai-chat}]", "api: openai-chat, discovery: search}]");
    project.write("queries.tsv", format!("invoice_send\t{HOSTILE}\n"));
    step(&project, "check", &[("KEYLESS", "true"), ("QUERIES", "queries.tsv")]).ok();
    let text = summary(&project);
    assert!(
        text.contains("No paid run") && text.contains("2 tools") && text.contains("0 of 1 query"),
        "{text}"
    );
    assert!(
        text.contains("@octocat")
            && text.lines().all(|line| !line.contains("@octocat") || line.starts_with("    "))
    );

    let reply = |id: u32, result: Value| {
        format!("read -r line; echo '{}'", json!({"jsonrpc": "2.0", "id": id, "result": result}))
    };
    let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "acme", "version": "1"}});
    let tools = json!({"tools": [{"name": "brand_new", "inputSchema": {"type": "object"}}]});
    let server = format!("{}; read -r line; {}; cat", reply(0, hello), reply(1, tools));
    step(&project, "check", &[("SERVER", &server), ("CATALOG", "acme.json")]).exits(1);
    assert!(
        summary(&project).contains("brand_new") && mock.seen().is_empty(),
        "{}",
        summary(&project)
    );
}

#[test(Runner)]
fn one_comment_is_kept_up_to_date_and_a_strangers_copy_of_it_is_left_alone() {
    let comments = Arc::new(Mutex::new(vec![
        json!({"id": 0, "body": "Nice.", "user": {"type": "User"}});
        100
    ]));
    let held = comments.clone();
    let github =
        Mock::new(move |seen| {
            let mut comments = held.lock().unwrap();
            let sent = serde_json::from_slice::<Value>(&seen.body).unwrap_or_default();
            match seen
                .uri
                .strip_prefix("/repos/o/r/issues/")
                .filter(|_| seen.headers["authorization"] == "Bearer dummy")
            {
                Some("7/comments") => comments.extend([(1, "User"), (2, "Bot")].map(
                    |(id, kind)| json!({"id": id, "body": sent["body"], "user": {"type": kind}}),
                )),
                Some("comments/2") => comments[101]["body"] = sent["body"].clone(),
                Some("7/comments?per_page=100&page=1") => {
                    return Answer::json(200, json!(comments[..100]));
                }
                Some("7/comments?per_page=100&page=2") => {
                    return Answer::json(200, json!(comments[100..]));
                }
                _ => return Answer::json(403, json!({})),
            }
            Answer::json(200, json!({}))
        });
    let project = Project::new();
    let variables = [
        ("GITHUB_API_URL", &*github.url),
        ("GITHUB_REPOSITORY", "o/r"),
        ("PULL_REQUEST", "7"),
        ("TOKEN", "dummy"),
    ];
    for text in ["first", HOSTILE] {
        project.write("temp/pickrate-results/summary.md", text);
        assert_eq!(step(&project, "comment", &variables).ok().stdout, "");
    }
    let comments = comments.lock().unwrap();
    let bodies = comments[100..]
        .iter()
        .map(|comment| comment["body"].as_str().unwrap().split_once('\n').unwrap().1);
    assert_eq!(Vec::from_iter(bodies), ["first", HOSTILE]);
}

#[test(Runner)]
fn a_release_is_installed_only_if_it_matches_its_sum() {
    let project = Project::new();
    project.write("o/r/releases/download/v1/pickrate", "the executable");
    let shell = |line: &str| {
        project
            .spawn(Path::new("sh"), &["-c", &format!("cd o/r/releases/download/v1; {line}")])
            .finish()
            .ok()
    };
    shell("tar -czf pickrate-$(uname -m)-linux.tar.gz pickrate; sha256sum *.tar.gz >SHA256SUMS");
    let server = format!("file://{}", project.path("").display());
    let install = |version| {
        step(
            &project,
            "install",
            &[("GITHUB_SERVER_URL", &server), ("REPOSITORY", "o/r"), ("VERSION", version)],
        )
    };
    install("v1").ok();
    assert_eq!(
        project.read(&format!("{}/pickrate", project.read("path").trim())),
        "the executable"
    );
    install("main").exits(2).says("set the action's `version`");
    shell("echo changed | tee -a *.tar.gz");
    install("v1").exits(1).says("did NOT match");
}

#[test(Git, Runner)]
fn a_pull_request_is_not_judged_for_what_its_base_branch_changed_meanwhile() {
    let (project, mock) = committed("prices: {local/m: {input: 1, output: 1}}\n");
    git(&project, "tag at-the-event");
    git(&project, "checkout --quiet -b branch");
    git(&project, "commit --quiet --allow-empty --message unrelated");
    git(&project, "checkout --quiet main");
    project.edit("acme.json", "Invoices and payments.", "Bills.");
    git(&project, "commit --quiet --all --message reworded");
    git(&project, "merge --quiet --no-edit branch");
    let head = project.read(".git/refs/heads/branch");
    step(&project, "check", &[("BASE", "at-the-event"), ("PULL_REQUEST_HEAD", head.trim())]).ok();
    assert_eq!((project.read("output"), mock.seen().len()), ("verdict=unchanged\n".into(), 0));
}
