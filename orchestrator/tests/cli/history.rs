//! Tasks that nobody wrote: from a repository's commits, and from skill-creator's evals.

use pickrate_core::import::CommitBrief;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::against::git;
use crate::support::{Latch, Mock, Outcome, Project, say};

const TEST: &str =
    "for test in tests/*.sh spec/*.sh; do [ ! -e $test ] || sh -e $test || exit; done";

fn commit(project: &Project, message: &str, files: &[(&str, &str)]) {
    for (path, text) in files {
        match *text {
            "" => std::fs::remove_file(project.path(&format!("repo/{path}"))).unwrap(),
            text => project.write(&format!("repo/{path}"), text),
        }
    }
    project.write("message.txt", message);
    git(project, "-C repo add --all");
    git(project, "-C repo commit --quiet --file ../message.txt");
}

fn repository() -> Project {
    let project = Project::new();
    git(&project, "init --quiet repo");
    let commits: [(&str, &[(&str, &str)]); 8] = [
        ("Start the whole project", &[("value", "1\n"), ("tests/old.sh", "grep -q 1 value")]),
        (
            "Make the value two: it's #2\n\nSigned-off-by: A <a@example.test>",
            &[("value", "2\n"), ("tests/old.sh", ""), ("tests/new.sh", "grep -q 2 value")],
        ),
        ("Say more in the notes", &[("README.md", "Notes."), ("tests/more.sh", "true")]),
        ("Add a file with no test", &[("extra", "a\n")]),
        ("Tidy what was right already", &[("extra", "b\n"), ("tests/more.sh", ":")]),
        ("fix", &[("third", "3\n"), ("tests/third.sh", "test -e third")]),
        (
            "Add a picture with a name",
            &[("a picture.bin", "\0\u{1}"), ("spec/picture.sh", "test -s 'a picture.bin'")],
        ),
        (
            "Break the tests for good",
            &[("extra", "c\n"), ("tests/broken.sh", "echo still broken; false")],
        ),
    ];
    commits.into_iter().for_each(|(message, files)| commit(&project, message, files));
    project
}

fn arguments<'a>(test: &'a str, more: &'a str) -> Vec<&'a str> {
    let usual =
        "import --git repo -o tasks.yaml --sandbox process --allow-host --json --test".split(' ');
    usual.chain([test]).chain(more.split_whitespace()).collect()
}

fn tasks(project: &Project) -> Vec<Value> {
    serde_yaml::from_str(&project.read("tasks.yaml")).unwrap()
}

fn reasons(imported: &Outcome) -> Vec<String> {
    let dropped = imported.json()["dropped"].take();
    dropped
        .as_array()
        .unwrap()
        .iter()
        .map(|own| own["reason"].as_str().unwrap().to_owned())
        .collect()
}

#[test(Git)]
fn commits_whose_tests_prove_them_become_tasks_and_each_other_has_its_reason() {
    let project = repository();
    let state = || {
        ["status --porcelain --ignored", "count-objects", "reflog"]
            .map(|words| git(&project, &format!("-C repo {words}")))
    };
    let before = state();
    let imported = project.run_with(&arguments(TEST, "--test-files spec/")).ok().says("4/4 tried");
    assert_eq!(
        reasons(&imported),
        [
            "with its solution, its verifier fails: still broken",
            "its message is too short to work from; --model could word it",
            "its tests pass before anything is changed",
            "it adds and changes no test",
            "it changes no source",
            "the repository has no commit before it",
        ]
    );
    let [picture, two] = &tasks(&project)[..] else { panic!("{}", project.read("tasks.yaml")) };
    assert_eq!(
        (&two["text"], &two["verify"]["remove"]),
        (&json!("Make the value two: it's #2"), &json!(["tests/old.sh"]))
    );
    assert!(
        picture["id"].as_str().unwrap().starts_with(&git(&project, "-C repo rev-parse HEAD~")[..7])
    );
    assert_eq!((state(), std::fs::read_dir(project.path(".tasks")).unwrap().count()), (before, 2));

    project.write(
        "suite.yaml",
        "agents: [{harness: builtin, model: sim}]\nrepeats: 1\ntasks: tasks.yaml\n",
    );
    let job = project.quick("run --allow-host").ok();
    assert_eq!((job.count(json!({})), &job.json()["tasks_left_out"]), ((0, 2), &json!([])));
}

#[test(Git)]
fn a_model_words_each_request_without_the_fix_and_a_stopped_import_goes_on() {
    let latch = Latch::default();
    let held = latch.clone();
    let mock = Mock::new(move |seen| {
        let commit = CommitBrief::within(&seen.request).unwrap();
        if commit.message != "fix" {
            held.pass();
        }
        say(&json!({"request": format!("Please: {}", commit.message)}).to_string())
    });
    let project = repository().env("PICKRATE_LOCAL_BASE_URL", &mock.url);
    let words = arguments(TEST, "--model local/m");
    let first = project.spawn(crate::support::project::EXECUTABLE.as_ref(), &words);
    latch.wait_until_holding(1);
    first.signal(Signal::INT);
    first.finish().exits(130).says("goes on from here");
    assert!(!project.path("tasks.yaml").exists());
    latch.open();
    project.run_with(&words).ok();
    let written = tasks(&project);
    assert_eq!(
        (&written[0]["text"], &written[0]["tags"], written.len()),
        (&json!("Please: fix"), &json!(["model-written"]), 2)
    );
    let asked = mock.seen();
    assert_eq!(asked.iter().filter(|seen| seen.mentions("test -e third")).count(), 1);
    assert!(asked.iter().all(|seen| !seen.mentions("b/value") && !seen.mentions("b/third")));
}

#[test(Git)]
fn a_command_that_cannot_start_a_shallow_clone_and_a_submodule_are_named() {
    let project = repository();
    project
        .run_with(&arguments("no-such-runner", ""))
        .refuses(2, "--test cannot start in the sandbox")
        .says("not found");
    assert!(!project.path(".tasks").exists());
    project.run_with(&arguments(TEST, "--since nothing")).refuses(2, "--since nothing");

    let head = git(&project, "-C repo rev-parse HEAD");
    project.write("repo/tests/vendored.sh", "true");
    git(&project, "-C repo add --all");
    git(&project, &format!("-C repo update-index --add --cacheinfo 160000,{},vendor", head.trim()));
    git(&project, "-C repo commit --quiet --message vendor");
    std::fs::rename(project.path("repo"), project.path("whole")).unwrap();
    git(
        &project,
        &format!("clone --quiet --depth 2 file://{} repo", project.path("whole").display()),
    );
    project
        .run_with(&arguments(TEST, ""))
        .refuses(2, "it changes a submodule")
        .says("git fetch --unshallow");
}

#[test(Git)]
fn an_odd_commit_stops_no_import_its_ignored_tests_count_and_an_earlier_import_keeps_its_files() {
    let project = Project::new();
    git(&project, "init --quiet repo");
    project.write(".gitignore", "*.log\n");
    commit(&project, "Start the whole project", &[("value/old", "1\n"), ("spec/old.sh", "true")]);
    std::fs::remove_dir_all(project.path("repo/value")).unwrap();
    let tests = [
        ("AGENTS.md", "A rule."),
        ("value", "2\n"),
        ("tests/a.log", "2\n"),
        ("tests/a.sh", "cmp value tests/a.log"),
    ];
    commit(&project, "Make the value\u{92}s folder a file", &tests);
    commit(
        &project,
        "Need a program that nobody has",
        &[("value", "3\n"), ("tests/a.sh", "nothing")],
    );
    for store in [".tasks", ".tasks-2"] {
        project.run_with(&arguments(TEST, "--test-files spec/")).ok();
        let [task] = &tasks(&project)[..] else { panic!("{}", project.read("tasks.yaml")) };
        assert_eq!(task["verify"]["tests"], json!(["spec/"]));
        assert!(task["verify"]["files"].as_str().unwrap().starts_with(&format!("{store}/")));
        let solution = project.read(task["solution"]["patch"].as_str().unwrap());
        assert!(solution.contains("value") && !solution.contains("AGENTS.md"), "{solution}");
        std::fs::remove_file(project.path("tasks.yaml")).unwrap();
    }
    assert_eq!(std::fs::read_dir(project.path(".tasks")).unwrap().count(), 1);
}

#[test]
fn skill_creators_evals_become_tasks_that_a_judge_scores() {
    let project = Project::new();
    project.write(
        "proofs/SKILL.md",
        "---\nname: proofs\ndescription: Use when checking proofs.\n---\nRead.",
    );
    project.write("proofs/evals/files/draft.txt", "A draft.");
    let evals = json!({"skill_name": "proofs", "evals": [
        {"id": 1, "prompt": "Run `$ cat draft.txt`", "files": ["evals/files/draft.txt"], "expectations": ["It reads the draft", "It is brief"]},
        {"id": 2, "prompt": "Check it.", "expected_output": "A list of slips"},
    ]});
    project.write("proofs/evals/evals.json", format!("{evals:#}"));
    project.run("import proofs -o tasks.csv").refuses(2, "only a .yaml file");
    project.run("import proofs -o tasks.yaml").ok().says("2 tasks");
    assert_eq!(
        tasks(&project)[0]["expect"][1],
        json!({"judge": "Is this true of the run? It is brief"})
    );
    project.write(
        "suite.yaml",
        "skill: proofs\nagents: [{harness: builtin, model: sim}]\njudge: sim\nrepeats: 1\ntasks: tasks.yaml\n",
    );
    assert_eq!(project.quick("run --allow-host").ok().count(json!({"metric": "solved"})).1, 2);
    assert!(crate::support::seen_by_the_model(&project.show("eval-1"))[0].contains("A draft."));
    project.edit("proofs/evals/evals.json", "evals/files/draft", "evals/files/gone");
    project
        .run("import proofs -o more.yaml")
        .refuses(2, "evals.json:4: `eval-1` names `evals/files/gone.txt`");
}
