//! `shuffle` and `stop: first_call`: which tool a model picks, for one request a run.

use std::collections::BTreeSet;

use pickrate_stubs::Move;
use serde_json::json;

use crate::support::{Mock, Project, call};

#[test]
fn a_model_that_takes_the_first_tool_picks_each_in_some_run_and_the_same_in_every_variant() {
    let mock = Mock::new(|seen| {
        seen.play(&[&[Move::Call {
            tool: seen.request.tools[0].name.clone(),
            arguments: json!({}),
        }]])
    });
    let agents = "[{harness: builtin, model: local/m, shuffle: true, stop: first_call}]";
    let rest = "repeats: 12\ndecoys: [{name: rival, catalog: acme.json}]\nvariants: {a: {}, b: {tools: {invoice_send: {name: zz}}}}\nprompts: {indirect: [go]}";
    let project = Project::with_agents(&mock, agents, rest);
    let job = project.quick("run").ok();
    let rows = project.rows();
    assert!(
        mock.seen().len() == 24
            && rows.iter().all(|row| row["ending"] == "finished" && row["turns"] == 1)
    );
    let picks = |variant: &str| {
        rows.iter()
            .filter(|row| row["variant"] == variant)
            .map(|row| row["first_call"].as_str().unwrap())
            .collect::<Vec<_>>()
    };
    assert_eq!((picks("a"), BTreeSet::from_iter(picks("a")).len()), (picks("b"), 4));
    let times = picks("a").iter().filter(|tool| **tool == "rival/invoice_list").count();
    assert_eq!(
        job.row("/picks", json!({"variant": "a", "tool": "rival/invoice_list"}))["runs"],
        times
    );
    project.run("report --all").ok().says("The first tool called").says("rival/invoice_list");
    project.run("run --harness codex@0.169.0").refuses(2, "takes no `shuffle`");
}

#[test]
fn a_stop_settles_the_pick_and_leaves_open_what_would_have_followed() {
    let mock = Mock::new(|seen| seen.play(&[&[call(seen.api, "acme", "invoice_list")]]));
    let agents = "[{harness: builtin, model: local/m, stop: first_call}]";
    let project = Project::with_agents(&mock, agents, "prompts: {direct: [go]}\n");
    project.quick("run").ok();
    assert_eq!(project.rows()[0]["metrics"], json!({"picked": "yes"}));

    project.write(
        "suite.yaml",
        project.read("suite.yaml") + "metrics: {sent: {called: invoice_send}}",
    );
    let job = project.quick("run").ok().says("ended runs before they had settled `sent`");
    assert_eq!(job.row("/rates", json!({}))["bounds"]["range"], json!([0.0, 1.0]));
    assert_eq!(project.rows()[0]["miss"], "stopped");
}

#[test(Docker, Pip)]
fn a_real_harness_is_stopped_at_its_first_call_and_not_at_a_search_or_a_script() {
    let mock = Mock::new(|seen| {
        seen.play(&[
            &[Move::Search("invoice".into())],
            &[call(seen.api, "acme", "invoice_list")],
            &[call(seen.api, "acme", "invoice_send")],
        ])
    });
    let agents = "[{harness: claude-code@2.1.358, model: local/claude-haiku-5-5, stop: first_call}, {harness: codex@0.169.0, model: local/gpt-6.1-sol, stop: first_call}]";
    let project = Project::with_agents(&mock, agents, "prompts: {direct: [go]}");
    project.run("run").ok();
    let runs: Vec<_> = project
        .rows()
        .iter()
        .map(|row| json!([row["ending"], row["turns"], row["first_call"]]))
        .collect();
    assert_eq!(
        (runs, mock.seen().len()),
        (vec![json!(["finished", 2, "acme/invoice_list"]); 2], 4)
    );
}
