//! `images` and `images check`: the makers' own programs in real containers, and manifests of a user's own.

use serde_json::{Value, json};

use crate::support::Project;

/// Every check that applies must have run, and passed. `checks` are those that only some harnesses have.
fn conforms(harness: &str, modes: &[&str], checks: &str) {
    let project = Project::new();
    let checked = project.run(&format!("images check {harness} --json -o traces")).ok().json();
    crate::export::harbor_accepts(&project, "traces");
    assert_eq!(checked["harness"], harness);
    let in_each = ["call", "cap", "parallel", "decoy"];
    let in_each = modes.iter().flat_map(|mode| in_each.map(|check| (*mode, check)));
    for (mode, check) in in_each.chain(checks.split(' ').map(|check| (modes[0], check))) {
        let is_it = |row: &&Value| row["discovery"] == mode && row["check"] == check;
        let row = checked["checks"].as_array().unwrap().iter().find(is_it);
        assert_eq!(
            row.map(|row| &row["passed"]),
            Some(&json!(true)),
            "{mode} {check}: {checked:#}"
        );
    }
}

const USUAL: &str = "version shell prompts stdio skills project follow_up";
const ALL: &str = "version shell prompts stdio skills project sub-agent follow_up";

macro_rules! run_in_ci {
    ($($test:ident($($need:ident),*): $harness:literal, $modes:expr, $checks:expr;)*) => {
        const RUN_HERE: &[&str] = &[$($harness),*];
        $(#[test(Docker, Harbor, $($need),*)]
        fn $test() {
            conforms($harness, &$modes, $checks);
        })*
    };
}

run_in_ci! {
    builtin_conforms(): "builtin", ["eager", "search"], "prompts skills follow_up";
    claude_code_358_conforms(Pip): "claude-code@2.1.358", ["search", "eager"], ALL;
    claude_code_301_conforms(Release, Pip): "claude-code@2.1.301", ["search", "eager"], ALL;
    claude_code_296_conforms(Release, Npm): "claude-code@2.1.296", ["search", "eager"], ALL;
    codex_169_conforms(Pip): "codex@0.169.0", ["search", "code", "eager"], USUAL;
    codex_161_conforms(Release, Pip): "codex@0.161.0", ["search", "code", "eager"], USUAL;
    codex_177_conforms(Npm): "codex@0.177.3", ["search", "code", "eager"], USUAL;
    mistral_vibe_conforms(Pip, Micromamba): "mistral-vibe@3.0.2", ["search"], USUAL;
    opencode_2_conforms(Npm): "opencode@2.2.5", ["code"], ALL;
    opencode_1_conforms(Npm): "opencode@1.19.5", ["eager"], ALL;
    gemini_cli_conforms(Npm, Micromamba): "gemini-cli@0.72.0", ["eager"], ALL;
    pi_conforms(Npm, Micromamba): "pi@1.10.0", ["code", "search", "eager"], USUAL;
    grok_build_conforms(Npm): "grok-build@1.0.41", ["search"], ALL;
    // Cline is only ever given its servers over stdio, so it has no second transport to check.
    cline_conforms(Npm): "cline@3.0.76", ["eager"], "version shell prompts skills project sub-agent";
    copilot_cli_conforms(Npm): "copilot-cli@1.0.102", ["eager"], ALL;
}

/// `.ci/run` has them all on Debian.
#[test(Release, Docker, Pip, Npm, Micromamba)]
fn every_harness_makes_a_run_on_the_base_from_the_host() {
    let project = Project::new().env("PICKRATE_BASE", "host");
    let older = ["claude-code@2.1.301", "claude-code@2.1.296", "codex@0.161.0"];
    for harness in RUN_HERE.iter().filter(|harness| !older.contains(harness)) {
        let agents = json!([{"harness": harness, "model": "sim"}]);
        let suite = json!({"server": "acme.json", "agents": agents, "repeats": 1, "prompts": {"negative": ["Hello"]}});
        project.write("suite.yaml", suite.to_string());
        assert_eq!(project.run("run --json").ok().count(json!({})), (0, 1), "{harness}");
    }
}

const DOCS: &str = include_str!("../../../docs/harnesses.md");

#[test]
fn the_list_and_the_docs_claim_a_real_run_for_just_those_that_are_run_here() {
    let project = Project::new();
    let listed = project.run("images --json").ok().json();
    let rows = listed["harnesses"].as_array().unwrap();
    let with = |key: &str, value: Value| {
        Vec::from_iter(
            rows.iter().filter(|row| row[key] == value).map(|row| row["harness"].as_str().unwrap()),
        )
    };
    assert_eq!(with("run_in_ci", json!(true)), RUN_HERE);
    assert_eq!(with("sha256", Value::Null), ["builtin"]);
    project
        .run("images")
        .ok()
        .says("mistral-vibe@3.0.2 yes PyPI")
        .says("cline@3.0.76 yes npm pinned");
    for manifest in pickrate_worker::harnesses::bundled() {
        let is_run = |harness: &&str| {
            let major = manifest.major.map(|major| format!("@{major}.")).unwrap_or_default();
            harness.starts_with(&format!("{}{major}", manifest.name))
        };
        assert!(RUN_HERE.iter().any(is_run), "no version of {} is run", manifest.name);
    }
    for row in rows {
        let claim = if row["run_in_ci"] == true { "Yes" } else { "No" };
        let line = format!("| `{}` | {claim} |", row["harness"].as_str().unwrap());
        assert!(DOCS.contains(&line), "the docs lack {line}");
    }
}

#[test(Docker, Pip)]
fn the_worked_example_in_the_docs_conforms_and_fails_with_the_wrong_names() {
    let page = include_str!("../../../docs/contributing/harnesses.md");
    let blocks: Vec<&str> =
        page.split("```yaml\n").skip(1).map(|rest| rest.split("```").next().unwrap()).collect();
    let project = Project::new();
    project.write("my-agent.yaml", blocks[0]);
    project.write("suite.yaml", blocks[1]);
    project.run("images check my-agent.yaml").ok().says("8 of 8 checks passed");
    assert_eq!(project.run("run --json").ok().count(json!({})), (1, 1));

    project.edit("my-agent.yaml", "names: {keep: \"-\"}", "names: {}");
    project
        .run("images check my-agent.yaml")
        .exits(1)
        .says("decoy (eager) failed: `old-books` should have had 1 call")
        .says("7 of 8");
}

/// `builtin` under another name, behind `wrapper` and with `rest` added to its manifest.
fn wrapped(wrapper: &str, rest: &str) -> Project {
    let project = Project::new();
    let command = format!("command: [bash, -c, {}, wrapper, ", json!(wrapper));
    let manifest =
        include_str!("../../../images/builtin/harness.yaml").replace("name: builtin", "name: own");
    project.write("own.yaml", manifest.replace("command: [", &command) + rest);
    project
}

const CHECK_OWN: &str = "images check own.yaml --discovery eager --allow-host";

#[test]
fn a_harness_that_changes_prompts_fails_that_check_alone() {
    let checked = wrapped("tr -d '`' | \"$@\"", "").quick(CHECK_OWN).exits(1).json();
    let failed: Vec<&Value> =
        checked["checks"].as_array().unwrap().iter().filter(|row| row["passed"] == false).collect();
    assert_eq!(
        (failed.len(), &failed[0]["check"], &checked["passed"]),
        (1, &json!("prompts"), &json!(false))
    );
    assert!(failed[0]["cause"].as_str().unwrap().contains("special_prompts"));
}

#[test]
fn a_harness_that_crashes_fails_and_a_missing_engine_is_no_failure_of_its() {
    let project = wrapped("echo no licence >&2; exit 9", "");
    project.quick(CHECK_OWN).exits(1).says("exited with status 9").says("no licence");
    let socket = format!("unix://{}", project.path("none.sock").display());
    project.env("DOCKER_HOST", &socket).run("images check own.yaml").refuses(3, "none.sock");
}

#[test]
fn bad_input_to_a_check_is_refused_by_name() {
    let project = wrapped("\"$@\"", "dialekt: {}\n");
    project.run("images check own.yaml").refuses(2, "dialekt");
    project.edit("own.yaml", "dialekt: {}", "");
    project.edit("own.yaml", "dialect:\n", "dialect:\n  tool_listings: [(.*)]\n");
    project.run("images check own.yaml").refuses(2, "needs the group (?<name>");
    project.run("images check absent.yaml").refuses(2, "absent.yaml");
    project.run("images check gemini").refuses(2, "gemini-cli");
    project.run("images check pi@latest").refuses(2, "needs an exact version");
    project
        .run("images check cline --discovery code")
        .refuses(2, "has no code discovery; it has eager");
    project.run("images check cline --sandbox process").refuses(2, "--allow-host");
}

#[test]
fn a_copy_of_builtin_with_a_warm_up_needs_leave_to_run_on_the_host() {
    let project = Project::new();
    let builtin = include_str!("../../../images/builtin/harness.yaml");
    project.write("own.yaml", format!("{builtin}warm_up: {{service: [touch, started]}}\n"));
    project.run("images check own.yaml --sandbox process").refuses(2, "--allow-host");
}

/// Lists the tools of both servers, as a harness does when it connects. `$1` is the executable.
const CONNECT: &str = r#"for n in 0 1; do echo '{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}' | "$1" internal bridge "$GATEWAY/mcp/$n"; done"#;
const GATEWAY: &str = "env: {GATEWAY: '${gateway}'}\n";

#[test(Time)]
fn a_warm_up_starts_the_command_only_when_its_service_has_connected() {
    // The service connects only once it has been polled.
    let service =
        format!("until [ -e polled ]; do sleep 0.05; done; touch connected; {CONNECT}; sleep 1000");
    let warm_up = json!({"service": ["bash", "-c", service, "service", "${pickrate}"], "poll": ["touch", "polled"]});
    let wrapper = "[ -e connected ] && \"$@\"";
    wrapped(wrapper, &format!("{GATEWAY}warm_up: {warm_up}\n")).quick(CHECK_OWN).ok();
    wrapped(wrapper, "warm_up: {service: [bash, -c, exit 4]}\n")
        .quick(CHECK_OWN)
        .exits(1)
        .says("it ended before its servers had connected, with exit status: 4");
}

#[test(Time)]
fn a_warm_up_sends_its_message_only_after_the_servers_are_listed_and_keeps_the_input_open() {
    // `read -t` gives over 128 when nothing has come and the input is still open.
    let nothing_yet = "read -r -t 0.3; [ $? -gt 128 ] || exit 8";
    let wrapper = format!(
        "{nothing_yet}; {CONNECT}; read -r line; {nothing_yet}; printf %s \"$line\" | \"$@\""
    );
    let project =
        wrapped(&wrapper, &format!("{GATEWAY}warm_up: {{message: {{say: '${{prompt}}'}}}}\n"));
    // This wrapper passes the whole message on, so the prompts arrive changed, and in that form.
    let checked = project.quick(CHECK_OWN).exits(1);
    assert_eq!(checked.row("/checks", json!({"check": "call"}))["passed"], true);
    let cause = &checked.row("/checks", json!({"check": "prompts"}))["cause"];
    assert!(cause.as_str().unwrap().contains(r#"as "{\"say\":\"--help me"#), "{cause}");
}

#[test]
fn a_run_whose_model_is_told_that_a_server_is_still_connecting_is_an_error() {
    let project = wrapped("\"$@\"", "");
    project.edit("own.yaml", "dialect:\n", "dialect:\n  still_connecting: Invoices and payments\n");
    project
        .quick(CHECK_OWN)
        .exits(1)
        .says("error (setup): the model was told that a server was still connecting");
}
