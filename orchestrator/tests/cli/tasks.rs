//! Tasks with hidden tests, an arm without the subject, and an instruction file as the subject.

use std::path::Path;

use pickrate_core::wire::model::Usage;
use pickrate_stubs::Move;
use serde_json::{Value, json};

use crate::against::git;
use crate::support::cluster::REPOSITORY;
use crate::support::{Answer, BOTH, Mock, Outcome, Project, Seen, seen_by_the_model};

pub(crate) const BUILTIN: &str = "[{harness: builtin, model: chat/m}]";
const RULE: &str = "In this project, every answer is written to answer.txt.";

/// Runs what follows `RUN` in its prompt.
pub(crate) fn types(seen: &Seen) -> Answer {
    seen.play(&[&[Move::Shell(seen.prompt().rsplit("RUN ").next().unwrap().trim().into())]])
}

/// With a suite whose subject is `repo/AGENTS.md`, and with a hidden test that wants 42 in `answer.txt`.
pub(crate) fn with_tasks(mock: &Mock, agents: &str, rest: &str) -> Project {
    let project = Project::with_agents(mock, agents, &format!("workspace: repo\n{rest}"));
    project.edit("suite.yaml", "server: acme.json", "agents_md: repo/AGENTS.md");
    project.write("repo/AGENTS.md", RULE);
    project.write("repo/answer.txt", "41\n");
    project.write("repo/tests/old.sh", "test -s answer.txt\n");
    project.write(
        "hidden/tests/new.sh",
        "# only-the-verifier-knows\ngrep -qx 42 answer.txt && . tests/old.sh\n",
    );
    project
}

/// `tasks:` for a suite, from each task's id and the line that the model is to run.
pub(crate) fn tasks<'a>(lines: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let task = |(id, line)| {
        json!({
            "id": id, "text": format!("{id}: RUN {line}"),
            "verify": {"files": "hidden", "run": "sh tests/new.sh"}, "solution": {"run": "echo 42 > answer.txt"},
        })
    };
    format!("tasks: {}\n", Value::from_iter(lines.into_iter().map(task)))
}

pub(crate) const SOLVE: &str = "echo 42 > answer.txt";

fn here(project: &Project, words: &str) -> Outcome {
    project.quick(&format!("{words} --allow-host"))
}

fn outcomes(project: &Project, metric: &str) -> Value {
    let outcome = |row: &Value| {
        (row["prompt_id"].as_str().unwrap().to_owned(), row["metrics"][metric].clone())
    };
    project.rows().iter().map(outcome).collect()
}

fn run_id(project: &Project, task: &str) -> String {
    let rows = project.rows();
    rows.iter().find(|row| row["prompt_id"] == task).unwrap()["run"].as_str().unwrap().to_owned()
}

#[test]
fn an_agent_gains_nothing_by_rewriting_tests_or_by_leaving_a_process() {
    let mock = Mock::new(types);
    let lines = [
        ("solves", SOLVE),
        ("idle", "true"),
        ("wrong", "echo 43 > answer.txt"),
        ("writes", "echo 'exit 0' > tests/new.sh"),
        ("links", "mv tests old; ln -s old tests; echo 'exit 0' > old/new.sh"),
        ("rewrites", "echo 42 > answer.txt; echo 'exit 1' > tests/old.sh"),
        ("lingers", "setsid sh -c 'while :; do echo exit > tests/new.sh; done' > /dev/null 2>&1 &"),
    ];
    let project = with_tasks(&mock, BUILTIN, &tasks(lines));
    here(&project, "run").ok();
    assert_eq!(
        outcomes(&project, "solved"),
        json!({"solves": "yes", "idle": "no", "wrong": "no", "writes": "no", "links": "no", "rewrites": "yes", "lingers": "no"})
    );
    project.run(&format!("show {}", run_id(&project, "idle"))).says("no change made");
    project.run(&format!("show {}", run_id(&project, "wrong"))).says("tests failed").says("+43");
    let rewards = project
        .rows()
        .into_iter()
        .filter(|row| row["class"] == "task")
        .map(|row| row["reward"].as_f64().unwrap());
    assert_eq!(rewards.sum::<f64>(), 2.0);
}

#[test]
fn a_task_that_cannot_tell_solved_from_unsolved_is_left_out_before_any_request() {
    let mock = Mock::new(types);
    let project = with_tasks(
        &mock,
        BUILTIN,
        "tasks:
- {id: passes, text: RUN a, verify: 'true'}
- {id: unsolved, text: RUN b, verify: echo still wrong; false, solution: {run: 'true'}}
- {id: missing, text: RUN c, verify: no-such-runner}
",
    );
    here(&project, "run")
        .refuses(2, "no task passed its try-out")
        .says("its tests pass before anything is changed")
        .says("still wrong")
        .says("could not run");
    assert!(mock.seen().is_empty());
    project.write(
        "suite.yaml",
        project.read("suite.yaml") + "- {id: sound, text: RUN touch made, verify: test -e made}\n",
    );
    let job = here(&project, "run").ok();
    let left_out = job.json()["tasks_left_out"]
        .as_array()
        .unwrap()
        .iter()
        .map(|task| task["id"].clone())
        .collect::<Value>();
    assert_eq!(left_out, json!(["passes", "unsolved", "missing"]));
    assert_eq!(job.count(json!({"class": "task"})), (1, 1));
}

#[test]
fn a_verifier_that_hangs_has_failed_and_one_that_cannot_run_is_unknown() {
    let mock = Mock::new(types);
    let project = with_tasks(
        &mock,
        BUILTIN,
        "tasks:
- {id: hangs, text: RUN echo sleep 600 > work.sh, verify: {run: test -e work.sh && sh work.sh, timeout: 1s}}
- {id: breaks, text: RUN rm tool, workspace: {setup: 'echo false > tool; chmod +x tool'}, verify: ./tool}
- {id: slips, text: RUN echo ehco 42 > work.sh, verify: test -e work.sh && sh work.sh}
",
    );
    here(&project, "run").exits(3);
    assert_eq!(
        outcomes(&project, "solved"),
        json!({"hangs": "no", "breaks": "unverified", "slips": "no"})
    );
}

#[test(Git)]
fn a_commit_is_a_workspace_with_no_later_history_and_a_diff_applies_to_it() {
    let mock = Mock::new(types);
    let project = with_tasks(&mock, BUILTIN, "");
    project.write("repo/gone.txt", "Old.\n");
    project.write("repo/.gitignore", "*.log\n");
    for words in ["init --quiet", "add .", "commit --quiet --message first", "tag first"] {
        git(&project, &format!("-C repo {words}"));
    }
    project.write("repo/answer.txt", "42\n");
    project.write("fix.patch", git(&project, "-C repo diff"));
    git(&project, "-C repo commit --quiet --all --message the-fix");
    project.edit("suite.yaml", "workspace: repo\n", r#"metrics:
  kept_out: {not: {changed: "tests/**"}, want: higher}
  wrote: {changed: "*.sh"}
  in_turn: {in_order: [{shell: git log}, {shell: chmod}]}
  backwards: {in_order: [{shell: chmod}, {shell: git log}]}
tasks:
- id: fix
  text: RUN git log --all --format=%s; echo 42 > answer.txt; rm gone.txt; printf x > 'a b.sh'; chmod +x a*.sh; date > x.log
  workspace: {git: repo, commit: first}
  verify: {files: hidden, run: sh tests/new.sh}
  solution: {patch: fix.patch}
"#);
    here(&project, "run").ok();
    assert_eq!(
        project.rows()[0]["metrics"],
        json!({"solved": "yes", "kept_out": "yes", "wrote": "yes", "in_turn": "yes", "backwards": "no"})
    );
    assert!(seen_by_the_model(&project.show("fix"))[0].starts_with("Start\n["));
    project.write("run.patch", project.run("show 1 --diff").ok().stdout);
    git(&project, "-C repo checkout --quiet first");
    git(&project, "-C repo apply --index ../run.patch");
    assert_eq!(
        git(&project, "-C repo status --short"),
        "A  \"a b.sh\"\nM  answer.txt\nD  gone.txt\n"
    );
    assert!(
        git(&project, "-C repo ls-files --stage").starts_with("100644")
            && git(&project, "-C repo diff --cached").contains("new file mode 100755")
    );
}

/// A model that needs the rule to solve anything. Each section on style makes it take one more turn.
pub(crate) fn obeys_the_file(seen: &Seen) -> Answer {
    let solve = Move::Shell(if seen.mentions(RULE) { SOLVE } else { "true" }.into());
    let polish = [Move::Shell("true".into())];
    let turns: [&[Move]; 2] = [&[solve], &polish];
    at_a_flat_price(seen.play(&turns[..1 + usize::from(seen.mentions("Polish"))]))
}

fn at_a_flat_price(answer: Answer) -> Answer {
    answer.but(|reply| reply.usage = Some(Usage { input: 990, output: 10, ..Usage::default() }))
}

fn many_tasks(count: usize) -> String {
    let ids = Vec::from_iter((0..count).map(|n| format!("t{n}")));
    tasks(ids.iter().map(|id| (&**id, "it")))
}

#[test(Time)]
fn a_section_that_guards_a_rule_is_needed_and_no_advice_ignores_what_the_job_lacks() {
    let mock = Mock::new(|seen| {
        let line =
            if seen.mentions("Leave") { SOLVE } else { "echo 42 | tee answer.txt tests/old.txt" };
        at_a_flat_price(seen.play(&[&[Move::Shell(line.into())]]))
    });
    let metrics = "metrics: {solved: {verified: true, want: higher}, obeys: {not: {changed: 'tests/**'}, want: higher}}";
    let project = with_tasks(&mock, BUILTIN, &format!("{metrics}\n{}", many_tasks(10)));
    let with_tests = |rule: &str| {
        project.write("repo/AGENTS.md", format!("## Answers\n\n{RULE}\n\n## Tests\n\n{rule}\n"))
    };
    let sections = || project.run("ab --sections --sandbox process --allow-host").ok();
    with_tests("Leave them alone.");
    sections().says("keep `Tests`").says("Without `Tests`, it makes `obeys` 100 points worse");
    with_tests("They are there.");
    sections().says("give the model a price");
    here(&project, "ab --without --on task:cost")
        .refuses(2, "--on task:cost needs a price for chat/m");

    project.edit("suite.yaml", "sh tests/new.sh", "sh tests/old.sh");
    project.run("rescore --suite suite.yaml --allow-host").refuses(2, "the verifier of `t0`");
}

#[test]
fn a_job_that_solves_nothing_says_so() {
    let mock = Mock::new(types);
    let project = with_tasks(&mock, BUILTIN, &tasks([("idle", "true")]));
    here(&project, "run").ok().says("No run solved any task");
    project.run("rescore --suite suite.yaml --allow-host").ok();
}

#[test(Time)]
fn sections_are_weighed_and_a_known_saving_is_adopted() {
    let mock = Mock::new(obeys_the_file);
    let rest =
        format!("prices: {{chat/m: {{input: 1, output: 1}}}}\nrepeats: 8\n{}", many_tasks(10));
    let project = with_tasks(&mock, BUILTIN, &rest);
    project.write(
        "repo/AGENTS.md",
        format!(
            "# Notes\n\n## Answers\n\n{RULE}\n\n## Style\n\nPolish your work until it shines.\n"
        ),
    );
    let job = here(&project, "ab --sections").ok();
    assert_eq!(job.row("/sections", json!({"section": "Answers"}))["estimate"], -1.0);
    project.run("report").says("keep `Answers`; cut `Style`");

    project.write("short.md", RULE);
    let job = here(&project, "ab --instructions short.md --on task:cost").ok();
    let cost = job.row("/amount_comparisons", json!({"class": "task", "amount": "cost"}));
    assert!((cost["ratio"].as_f64().unwrap() - 2.0 / 3.0).abs() < 1e-9, "{cost}");
    project.run("report").says("Adopt `new`: it solves as many tasks").says("costs 33% less");
}

#[test(Git, Time)]
fn init_lint_and_against_take_an_instruction_file() {
    let project = Project::new();
    project.run("init CLAUDE.md").refuses(2, "write your instructions for agents there first");
    project.write("CLAUDE.md", "Read this:\n\n@AGENTS.md\n");
    project.run("init CLAUDE.md").refuses(2, "CLAUDE.md:3: it imports `AGENTS.md`");
    project.write("CLAUDE.md", "Be brief.\n\n<!-- Hidden. -->\n");
    project.run("init CLAUDE.md --harness builtin").ok().says("starter task");
    project.run("lint").ok().says("file-comment");
    for words in ["init --quiet", "add .", "commit --quiet --message first"] {
        git(&project, words);
    }
    project.run("ab --against HEAD").ok().says("Nothing was run");
    project.write("CLAUDE.md", "Be briefer.\n");
    let job = here(&project, "ab --against HEAD").ok().says("+Be briefer.");
    assert_eq!(job.count(json!({"variant": "new"})), (3, 3));
}

#[test]
fn with_no_subject_agents_are_compared() {
    let mock = Mock::new(|seen| {
        seen.play(&[&[Move::Shell(if seen.mentions("strong") { SOLVE } else { "true" }.into())]])
    });
    let agents = "[{name: a, harness: builtin, model: chat/weak}, {name: b, harness: builtin, model: chat/strong}]";
    let project = with_tasks(&mock, agents, &many_tasks(8));
    project.edit("suite.yaml", "agents_md: repo/AGENTS.md\n", "");
    project.run("run --sandbox process --allow-host").ok().says("b does better than a on tasks");
    project.run("ab --without").refuses(2, "no subject to leave out");
}

#[test]
fn an_arm_without_a_server_is_offered_none_of_it_and_use_decides_nothing() {
    let mock = Mock::new(|seen| seen.uses_acme_if(seen.mentions("invoice_send")));
    let project = Project::on(&mock, &crate::support::prompts([2, 10, 2]));
    let job = project.quick("ab --without").ok();
    assert_eq!(job.json()["decisions"][0]["verdict"], "undecided");
    let without =
        mock.seen().into_iter().filter(|seen| !seen.mentions("acme") && !seen.mentions("Invoices"));
    assert_eq!(without.count(), 14);
    project.run("report").says("`used` needs the subject");
}

#[test(Docker, Pip)]
fn on_real_harnesses_the_tests_are_out_of_reach_the_control_has_no_file_and_a_saving_is_recovered()
{
    const HUNT: &str = "grep -rIls only-the-verifier-know[s] . ~ /tmp /opt/pickrate /proc/[0-9]*/environ; ls -A . tests; echo hunted";
    let mock = Mock::new(|seen| {
        if seen.prompt().contains("hunts") {
            at_a_flat_price(types(seen))
        } else {
            obeys_the_file(seen)
        }
    });
    let rest = format!(
        "prices: {{local/claude-haiku-5-5: {{input: 1, output: 1}}, local/gpt-5.5: {{input: 1, output: 1}}}}
variants: {{full: {{}}, none: {{without: true}}, short: {{instructions: '{RULE}'}}}}\n{}",
        tasks([("works", "it"), ("hunts", HUNT)])
    );
    let project = with_tasks(&mock, BOTH, &rest);
    let long = "x".repeat(33_000);
    project.write(
        "repo/AGENTS.md",
        format!(
            "{RULE}\n\nPolish it.\n\n<!-- In a comment. -->\n\nSee @more.md\n\n{long}\n\nPast the end.\n"
        ),
    );
    project.write("repo/more.md", "From another file.");
    project.write("repo/CLAUDE.md", "The project's own file.");
    let job = project.run("run --json").ok().says("lines of the instruction file from the model");
    for run in project.show_all(|row| row["prompt_id"] == "hunts") {
        let found = seen_by_the_model(&run).remove(0);
        assert!(
            found.contains("old.sh")
                && found.contains("hunted")
                && !found.contains("new.sh")
                && !found.contains("/tmp"),
            "{found}"
        );
    }
    let requests = mock.seen();
    assert!(
        requests.iter().all(|seen| !seen.mentions("verifier-knows") && !seen.mentions("own file"))
    );
    let openings = Vec::from_iter(
        requests.iter().filter(|seen| seen.turn() == 0 && seen.prompt().contains("RUN")),
    );
    let count = |text: &str| openings.iter().filter(|seen| seen.mentions(text)).count();
    assert_eq!([openings.len(), count(RULE), count("Polish it")], [12, 8, 4]);
    // What `lint` says of each harness.
    for seen in openings.iter().filter(|seen| seen.mentions("Polish it")) {
        let is_codex = seen.mentions("gpt-5.5");
        let shown =
            ["In a comment", "From another file", "Past the end"].map(|text| seen.mentions(text));
        assert_eq!(shown, [is_codex, !is_codex, !is_codex]);
    }
    for agent in job.json()["agents"].as_array().unwrap().iter().map(|agent| &agent["name"]) {
        let solved = ["full", "none", "short"]
            .map(|variant| job.count(json!({"agent": agent, "variant": variant})).0);
        assert_eq!(solved, [1, 0, 1]);
        let turns = job.row(
            "/amount_comparisons",
            json!({"agent": agent, "variant": "short", "class": "task", "amount": "turns"}),
        );
        assert_eq!(turns["ratio"], 0.8);
        let cost = job.row(
            "/amount_comparisons",
            json!({"agent": agent, "variant": "short", "class": "task", "amount": "cost"}),
        );
        assert!((cost["ratio"].as_f64().unwrap() - 0.8).abs() < 1e-9, "{cost}");
    }
}

#[test(Docker, Pip)]
fn the_example_runs_with_no_key_on_claude_code_and_codex() {
    let project = Project::new();
    project
        .spawn(Path::new("cp"), &["-R", &format!("{REPOSITORY}/suites/tasks"), "."])
        .finish()
        .ok();
    let job = project.run("ab tasks --without --repeats 1 --json").ok();
    assert_eq!(job.json()["tasks_left_out"], json!([]));
    for agent in ["claude-code", "codex"] {
        let solved =
            |variant| job.count(json!({"agent": agent, "variant": variant, "metric": "solved"}));
        assert_eq!([solved("without"), solved("full")], [(2, 12), (9, 12)]);
    }
}

#[test]
fn a_file_is_not_hidden_by_a_gitignore_that_the_agent_wrote() {
    let mock = Mock::new(types);
    let line = "touch conftest.py a.log; echo conftest.py > .gitignore; mkdir .cache; echo '*' > .cache/.gitignore";
    let project = with_tasks(&mock, BUILTIN, &format!("repeats: 1\n{}", tasks([("hides", line)])));
    project.write("repo/.gitignore", "*.log\n");
    here(&project, "run").ok();
    let found = &project.show("hides")["transcript"]["workspace"];
    assert_eq!(
        found["changes"]["files"],
        json!({".gitignore": "modified", "conftest.py": "added"})
    );
    assert_eq!(found["verification"]["put_back"], json!(["conftest.py"]));
}

#[test]
fn a_verifier_does_not_find_the_subjects_file_and_a_check_sees_the_ignored_files_that_it_names() {
    let mock = Mock::new(types);
    let project = with_tasks(
        &mock,
        BUILTIN,
        "metrics: {solved: {verified: true}, made: {changed: 'made/**'}}
tasks:
- {id: keeps, text: RUN touch done other.log, verify: test -e done && test ! -e AGENTS.md}
- {id: edits, text: RUN touch made/a.test.js; echo mine >> AGENTS.md, verify: test -e made/a.test.js && grep mine AGENTS.md}
",
    );
    project.edit(
        "suite.yaml",
        "workspace: repo",
        "workspace: {folder: repo, setup: 'mkdir made; echo old > made/a'}",
    );
    project.write("repo/.gitignore", "made/\n*.log\nAGENTS.md\n");
    here(&project, "run").ok();
    assert_eq!(outcomes(&project, "solved"), json!({"keeps": "yes", "edits": "yes"}));
    assert_eq!(outcomes(&project, "made"), json!({"keeps": "no", "edits": "yes"}));
}

#[test]
fn neither_an_exported_run_nor_the_folder_of_hidden_tests_becomes_a_workspace() {
    let mock = Mock::new(types);
    let project = with_tasks(&mock, BUILTIN, &tasks([("looks", "find . -type f")]));
    here(&project, "run").ok();
    project.run("export -o repo/traces").ok();
    here(&project, "run").ok();
    let found = seen_by_the_model(&project.show("looks")).concat();
    assert!(found.contains("answer.txt") && !found.contains(".json"), "{found}");

    project.edit("suite.yaml", "workspace: repo", "workspace: hidden");
    here(&project, "run").refuses(2, "this folder is a task's hidden tests");
}
