//! A comparison claims no more than its runs show, and held-out prompts stay unseen.

use pickrate_stubs::Move;
use serde_json::{Value, json};

use crate::support::{Mock, Project, call, prompts};

#[test]
fn a_held_out_prompts_queries_are_not_offered_for_tuning() {
    let mock = Mock::new(|seen| seen.play(&[&[Move::Search(format!("{} query", seen.prompt()))]]));
    let agents = "[{harness: builtin, model: local/m, discovery: search}]";
    let project = Project::with_agents(
        &mock,
        agents,
        "prompts: {indirect: [open, {text: sealed, holdout: true}]}",
    );
    project.quick("run").ok();
    let searched = project.run("search --offline --from-job --json").ok().says("open query");
    assert!(!searched.stdout.contains("sealed"), "{}", searched.stdout);
}

#[test(Time)]
fn runs_that_were_all_capped_show_no_equivalence() {
    let mock = Mock::new(|seen| seen.play(&[&[call(seen.api, "acme", "invoice_list")]]));
    let rest =
        format!("repeats: 4\nmetrics: {{sent: {{called: invoice_send}}}}\n{}", prompts([0, 8, 0]));
    for (turns, decision) in [(2, json!("equivalent")), (1, Value::Null)] {
        let project = Project::on(&mock, &format!("max_turns: {turns}\n{rest}"));
        project.write("new.md", "Reworded.");
        let job = project.quick("ab --instructions new.md --margin 40").ok().json();
        assert_eq!(job["stopped"]["decision"], decision, "{}", job["stopped"]);
    }
}

#[test]
fn copies_of_a_prompt_are_one_prompt_with_more_runs() {
    let mock = Mock::new(|seen| seen.uses_acme_if(true));
    let copies =
        Value::from_iter((0..4).map(|n| json!({"id": format!("copy{n}"), "text": "Bill them."})));
    let job = Project::on(&mock, &format!("prompts: {{indirect: {copies}}}")).quick("run").ok();
    let rate = job.says("3 prompts only repeat another's text").row("/rates", json!({}));
    assert_eq!([&rate["prompts"], &rate["runs"]], [1, 4]);
}

#[test]
fn each_agent_is_one_more_chance_of_a_false_win() {
    let mock =
        Mock::new(|seen| seen.uses_acme_if(seen.request.model == "a" && seen.mentions("Reworded")));
    let agents = "[{name: a, harness: builtin, model: local/a}, {name: b, harness: builtin, model: local/b}]";
    let rest = format!(
        "variants: {{old: {{}}, new: {{instructions: Reworded.}}}}\n{}",
        prompts([0, 6, 0])
    );
    let job = Project::with_agents(&mock, agents, &rest).quick("run").ok();
    let row = job.row("/comparisons", json!({"agent": "a"}));
    assert_eq!(
        json!([row["verdict"], row["among"], row["verdict_corrected"]]),
        json!(["higher", 2, "inconclusive"])
    );
}
