//! Conversations with each kind of subject, and a task, where the suite's files are not: on a remote worker and in Pods.

use std::path::Path;

use pickrate_core::task::user::UserView;
use pickrate_stubs::Move;
use serde_json::json;

use crate::support::cluster::in_a_cluster;
use crate::support::postgres::Postgres;
use crate::support::{CLAUDE_CODE, Mock, Project, call, say};

/// The agent asks first, and then uses the subject as its prompt says. The simulated user agrees once.
fn careful() -> Mock {
    Mock::new(|seen| {
        if let Some(view) = UserView::within(&seen.request) {
            return say(
                &json!({"done": view.conversation.len() > 1, "message": if view.conversation.len() > 1 { "" } else { "Yes." }}).to_string()
            );
        }
        let used = match seen.prompt() {
            "skill" => Move::Skill("proofs".into()),
            "cli" => Move::Shell("acme invoice send".into()),
            "task" => Move::Shell("touch made".into()),
            _ => call(seen.api, "acme", "invoice_send"),
        };
        seen.play(&[&[Move::Say("Shall I?".into())], &[used]])
    })
}

/// Writes a suite for each kind of subject in turn, and calls `each` with its project.
fn for_each_subject(mock: &Mock, mut each: impl FnMut(Project)) {
    let inside = "server: {catalog: acme.json, live: {command: [sh, server.sh], env: {MARK: stamped}, inside: true}}
metrics: {sent: {file: {path: sent.txt, contains: stamped}}}";
    for (subject, prompts) in [
        (
            "skill: proofs\nuser: {model: local/person}",
            "prompts: {direct: [{text: skill, goal: Agree.}]}",
        ),
        (
            "cli: {name: acme, help: Usage, note: Bill with acme.}",
            "prompts: {direct: [{text: cli, then: [Yes.]}]}",
        ),
        (inside, "prompts: {direct: [{text: server, then: [Yes.]}]}"),
        (
            "agents_md: notes.md",
            "tasks: [{text: task, then: [Yes.], verify: {files: hidden, run: sh check.sh}}]",
        ),
    ] {
        let project = Project::with_agents(mock, CLAUDE_CODE, prompts);
        project.write("notes.md", "Ask first.");
        project.write("hidden/check.sh", "test -e made");
        project.edit("suite.yaml", "server: acme.json", subject);
        project.write("server.sh", crate::inside::SERVER);
        project.write(
            "proofs/SKILL.md",
            "---\nname: proofs\ndescription: Use when checking proofs.\n---\nRead.",
        );
        // An image's name depends on its base, which must be the same outside a cluster and in it.
        each(project.env("PICKRATE_BASE", "host"));
    }
}

#[track_caller]
fn succeeds(project: &Project, words: &str) {
    let job = project.run(words).ok();
    assert_eq!(job.count(json!({})), (1, 1), "{}", project.read("suite.yaml"));
}

#[test(Docker, Pip, Postgres)]
fn a_remote_worker_holds_a_conversation_about_each_subject_and_verifies_a_task() {
    let mock = careful();
    let postgres = Postgres::with(&[], |_| {});
    let shared = |project: Project| project.env("PICKRATE_DB", &postgres.url("127.0.0.1"));
    let elsewhere = shared(Project::on(&mock, "")).env("PICKRATE_BASE", "host");
    let _worker = elsewhere.start("worker");
    for_each_subject(&mock, |project| succeeds(&shared(project), "run --no-worker --json"));
}

#[test(Release, Docker, Pip, Cluster)]
fn a_pod_holds_a_conversation_about_each_subject_and_verifies_a_task() {
    let save = |folder: &Path| {
        let project = Project::with_agents(&careful(), CLAUDE_CODE, "prompts: {direct: [a]}");
        let archive = folder.join("images.tar");
        project
            .env("PICKRATE_BASE", "host")
            .run(&format!("images save -o {}", archive.display()))
            .ok();
    };
    in_a_cluster(save, |cluster| {
        cluster.load("images.tar");
        for_each_subject(&careful(), |project| {
            succeeds(&cluster.admit(project), "run --sandbox kubernetes --json")
        });
    });
}
