//! `ab --against`: the control's wording from a commit.

use std::path::Path;

use serde_json::json;

use crate::support::{Mock, Project, call, prompts};

pub(crate) fn git(project: &Project, words: &str) -> String {
    let args = Vec::from_iter(
        "-c user.name=test -c user.email=test@example.test".split(' ').chain(words.split(' ')),
    );
    project.spawn(Path::new("git"), &args).finish().ok().stdout
}

/// A repository with one commit, on `main`. Its model uses the server on indirect prompts if the wording says "Bills".
pub(crate) fn committed(rest: &str) -> (Project, Mock) {
    let mock =
        Mock::new(|seen| match (seen.prompt().starts_with('i'), seen.mentions("bill_send")) {
            (true, true) => seen.play(&[&[call(seen.api, "acme", "bill_send")]]),
            (is_indirect, _) => seen.uses_acme_if(is_indirect && seen.mentions("Bills")),
        });
    let project = Project::on(&mock, &format!("{rest}{}", prompts([8, 12, 8])));
    for words in ["init --quiet --initial-branch main", "add .", "commit --quiet --message first"] {
        git(&project, words);
    }
    (project, mock)
}

#[test(Git)]
fn the_wording_of_a_commit_is_the_control_and_the_same_wording_costs_nothing() {
    let (project, mock) = committed("");
    project.edit("suite.yaml", "text: n0", "text: n9");
    project
        .run("ab --against main -o r.md")
        .ok()
        .says("Nothing was run: the wording is the same as in main.");
    assert!(mock.seen().is_empty() && project.read("r.md").contains("Nothing was run"));

    project.edit("acme.json", "Invoices and payments.", "Bills.");
    let status = git(&project, "status --porcelain");
    let job = project.quick("ab --against main").ok();
    assert_eq!(
        ["base", "new"].map(|variant| job.count(json!({"variant": variant, "class": "indirect"}))),
        [(0, 12), (12, 12)]
    );
    assert_eq!(job.json()["decisions"][0]["verdict"], "adopt");
    assert_eq!(git(&project, "status --porcelain"), status);

    project.write("skills/s/SKILL.md", "---\nname: s\ndescription: Old.\n---\n");
    project.write(
        "suite.yaml",
        project.read("suite.yaml") + "variants: {only: {skills: [skills/s]}}\n",
    );
    ["add .", "commit --quiet --message second"]
        .iter()
        .for_each(|words| drop(git(&project, words)));
    project.edit("skills/s/SKILL.md", "Old.", "New.");
    project.run("ab --against HEAD --dry-run").ok().says("description: New.");

    project
        .run("ab --against nowhere")
        .refuses(2, "--against nowhere: the repository has no such commit");
    project.run("ab --against=--output=x").refuses(2, "no such commit");
    project.write("other.yaml", project.read("suite.yaml"));
    project.run("ab other.yaml --against main").refuses(2, "that commit has no other.yaml");
    Project::on(&mock, &prompts([0, 1, 0]))
        .run("ab --against main")
        .refuses(2, "not in a git repository");
}

#[test(Git)]
fn a_checked_tool_that_was_renamed_does_not_pass_for_a_gain() {
    let (project, _mock) = committed("metrics: {used: {called: invoice_send}}\n");
    project.edit("acme.json", "Invoices and payments.", "Bills.");
    git(&project, "commit --quiet --all --message second");
    ["acme.json", "suite.yaml"]
        .iter()
        .for_each(|file| project.edit(file, "invoice_send", "bill_send"));
    project.run("ab --against HEAD").refuses(2, "`--renamed invoice_send=bill_send`");
    let job = project.quick("ab --against HEAD --renamed invoice_send=bill_send").ok();
    assert_eq!(
        ["base", "new"].map(|variant| job.count(json!({"variant": variant, "class": "indirect"}))),
        [(12, 12); 2]
    );
}
