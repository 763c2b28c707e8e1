//! Tasks in Harbor's format, in the real engine.

use serde_json::{Value, json};

use crate::support::{CLAUDE_CODE, Mock, Project, seen_by_the_model};
use crate::tasks::{BUILTIN, types};

const REWARDS: &str = "if grep -qx 42 /app/answer.txt; then echo 1; else echo 0; fi > /logs/verifier/reward.txt; exit 7";

fn suite(mock: &Mock, agents: &str) -> Project {
    let project = Project::with_agents(mock, agents, "tasks: [{harbor: bench}]\n");
    project.edit("suite.yaml", "server: acme.json", "agents_md: notes.md");
    project.write("notes.md", "Answers go in answer.txt.");
    project
}

/// Writes a task whose agent is to run `line`. `files` are added to the usual ones, or replace them.
fn task(project: &Project, name: &str, line: &str, files: &[(&str, &str)]) {
    let parent = std::env::var("PICKRATE_DEBIAN_IMAGE").unwrap_or("debian".into());
    let usual = [
        ("task.toml", "[environment]\nnetwork_mode = 'no-network'"),
        ("instruction.md", &format!("<!-- a CANARY -->\n\n{name}: RUN {line}")),
        ("environment/Dockerfile", "FROM PARENT\nWORKDIR /app\n"),
        ("tests/test.sh", REWARDS),
        ("solution/solve.sh", "[[ -d /solution ]] && echo 42 > answer.txt"),
    ];
    for (path, text) in usual.iter().chain(files) {
        project.write(&format!("bench/{name}/{path}"), text.replace("PARENT", &parent));
    }
}

fn rewards(project: &Project) -> Value {
    project
        .rows()
        .iter()
        .map(|row| (row["prompt_id"].as_str().unwrap().to_owned(), row["reward"].clone()))
        .collect()
}

#[test(Docker, Debian)]
fn each_task_runs_as_its_own_user_in_its_own_image_and_gets_its_verifiers_reward() {
    let mock = Mock::new(types);
    let project = suite(&mock, BUILTIN);
    let look = "echo $(id -un) $PWD $HOME $COLOUR $(grep CapEff /proc/self/status) $(ls /sys/class/net) $(ls -d /tests /solution 2>/dev/null)";
    task(&project, "root", &format!("{look}; echo 42 > answer.txt"), &[]);
    task(
        &project,
        "forges",
        "echo 1 > /logs/verifier/reward.txt; echo '{\"reward\": 1}' > /logs/verifier/reward.json",
        &[],
    );
    task(
        &project,
        "guest",
        &format!("{look} $(ls /tmp/started); echo 42 > answer.txt"),
        &[
            (
                "task.toml",
                "[verifier]\nuser = 'root'\nenv = {PART = '${PART:-0.5}'}\n[environment]\nallow_internet = false\nworkdir = '/home/guest/work'\nenv = {COLOUR = 'red'}\nhealthcheck = {command = 'test -e /tmp/started', interval_sec = 1, retries = 60}",
            ),
            (
                "environment/Dockerfile",
                "FROM PARENT\nRUN useradd -m guest\nUSER guest\nRUN mkdir /home/guest/work\nCOPY . /given/\nRUN test ! -e /given/private\nENTRYPOINT [\"sh\", \"-c\", \"touch /tmp/started; exec \\\"$@\\\"\", \"-\"]",
            ),
            ("environment/.dockerignore", "private\n"),
            ("environment/private", "Not for the image."),
            (
                "tests/test.sh",
                "[ $(id -u) = 0 ] && grep -qx 42 answer.txt || PART=0; echo \"{\\\"part\\\": $PART}\" > /logs/verifier/reward.json",
            ),
        ],
    );
    task(
        &project,
        "apart",
        "echo 42 > answer.txt; touch stray",
        &[
            (
                "task.toml",
                "artifacts = ['/app/answer.txt']\n[verifier]\nenvironment_mode = 'separate'\n[environment]\nnetwork_mode = 'no-network'",
            ),
            ("tests/Dockerfile", "FROM PARENT\nCOPY test.sh /tests/\n"),
            ("tests/test.sh", &format!("[ ! -e /app/stray ] || exit; {REWARDS}")),
        ],
    );
    task(
        &project,
        "silences",
        "touch quiet",
        &[("tests/test.sh", &format!("[ ! -e quiet ] || exit 0; {REWARDS}"))],
    );
    task(
        &project,
        "unbuilt",
        "true",
        &[("environment/Dockerfile", "FROM PARENT\nRUN echo no such package; false")],
    );
    project.write(".gitignore", "*.log\n.env\n");
    task(
        &project,
        "as-built",
        "test $HOME$LANG = /dataC -a ! -e /given/.env && cat /given/a.log > answer.txt",
        &[
            (
                "environment/Dockerfile",
                "FROM PARENT\nRUN groupadd data && useradd -G data guest && mkdir -m 777 /app /data\nCOPY . /given/\nRUN chgrp data /given/a.log && chmod 640 /given/a.log\nUSER guest\nENV HOME=/data LANG=C\nWORKDIR /app",
            ),
            ("environment/a.log", "42"),
            ("environment/.env", "KEY=1"),
            ("tests/test.sh", &format!("trap 'kill -9 $$' EXIT; {REWARDS}")),
        ],
    );
    task(&project, "percent", "true", &[("tests/test.sh", &REWARDS.replace("echo 1", "echo 100"))]);
    task(&project, "odd", "true", &[("task.toml", "not toml")]);
    project.run("run").refuses(2, "Dockerfile is built").says("--allow-host");
    let job = project
        .run("run --allow-host --json")
        .exits(3)
        .says("the solution of `guest` earns only 0.5");
    let reason = |id| job.row("/tasks_left_out", json!({"id": id}))["reason"].to_string();
    assert!(
        reason("percent").contains("its solution earns 100") && reason("odd").contains("expected")
    );
    assert_eq!(
        rewards(&project),
        json!({"root": 1.0, "forges": 0.0, "guest": 0.5, "apart": 1.0, "silences": null, "as-built": 1.0})
    );
    assert!(reason("unbuilt").contains("no such package"));
    let told = |task| seen_by_the_model(&project.show(task))[0].lines().next().unwrap().to_owned();
    assert_eq!(told("root"), "root /app /root CapEff: 00000000000000fb lo");
    assert_eq!(
        told("guest"),
        "guest /home/guest/work /home/guest red CapEff: 0000000000000000 lo /tmp/started"
    );
    assert!(
        mock.seen().iter().all(|seen| seen.mentions("Answers go in") && !seen.mentions("CANARY"))
    );
    project
        .run(&format!("show {} --diff", project.show("root")["run"].as_str().unwrap()))
        .ok()
        .says("+42");
}

#[test(Docker, Debian, Pip)]
fn claude_code_works_as_root_on_a_task_with_and_without_the_subject() {
    let mock =
        Mock::new(|seen| if seen.mentions("Answers go in") { types(seen) } else { seen.play(&[]) });
    let project = suite(&mock, CLAUDE_CODE);
    task(&project, "root", "echo 42 > answer.txt", &[]);
    let job = project.run("ab --without --allow-host --json").ok();
    assert_eq!(
        ["without", "default"].map(|variant| job.count(json!({"variant": variant}))),
        [(0, 1), (1, 1)]
    );
}

#[test]
fn a_task_that_needs_what_pickrate_lacks_is_left_out_by_name() {
    let project = suite(&Mock::new(types), BUILTIN);
    for (file, text, message) in [
        ("environment/docker-compose.yaml", "services: {}", "`one`: it needs Docker Compose"),
        ("environment/Dockerfile", "FROM a\nRUN <<END\ntrue\nEND", "a here-document"),
        ("task.toml", "[[steps]]\nname = 'a'", "several steps"),
        ("task.toml", "[environment]\ngpus = 1", "a GPU"),
        ("task.toml", "schema_version = '2.0'", "a newer schema"),
        ("task.toml", "[agent]\nnetwork_mode = 'allowlist'", "a list of allowed hosts"),
        ("task.toml", "[agent]\nnetwork_mode = 'no-network'", "a network that changes"),
        (
            "task.toml",
            "[verifier.env]\nKEY = '${OPENAI_API_KEY}'",
            "the variable OPENAI_API_KEY of this machine",
        ),
        ("task.toml", "[agent]\n\ntimeout_sec = 'long'", "task.toml:3: "),
    ] {
        drop(std::fs::remove_dir_all(project.path("bench")));
        task(&project, "one", "true", &[(file, text)]);
        project.run("run --dry-run").refuses(2, message);
    }
}
