//! Commands, variables and config files.

use pickrate_core::folder::Folder;
use pickrate_core::harness::Message;
use pickrate_core::harness::{Agent, Discovery, Launch, Places, Setup, Transport, WarmStart};
use pickrate_core::input::{File, Problem};
use pickrate_core::suite::{harness_named, parse_manifest};
use pickrate_core::wire::model::Model;
use pickrate_worker::harnesses::bundled;
use serde_json::{Value, json};

use crate::harness;

const PROMPT: &str = "--say \"${home}\"\nnow";
const STUB: &str = "http://127.0.0.1:7000/mcp/0";

fn places() -> Places {
    let home = "/home".into();
    let harness = "/h".into();
    Places { gateway: "http://127.0.0.1:7000".into(), home, harness, pickrate: vec!["/p".into()] }
}

fn try_launch(written: &str, setup: &Setup, prompt: &str) -> Result<Launch, Problem> {
    let model = Model::Sim { alias: Some("m-1".into()) };
    let agent = Agent::new("a".into(), harness(written), model, Setup::default())?;
    Launch::new(&agent, setup, &["acme"], &places(), Message::only(prompt, 1))
}

fn launch(written: &str) -> Launch {
    try_launch(written, &Setup::default(), PROMPT).unwrap()
}

fn config(launch: &Launch, path: &str) -> Value {
    serde_json::from_str(&launch.files[path]).unwrap()
}

fn warm_start(launch: &Launch) -> WarmStart {
    assert_eq!(launch.command, ["/p", "internal", "warm-up"]);
    serde_json::from_str(&launch.stdin).unwrap()
}

#[test]
fn opencode_1_takes_the_prompt_on_stdin_and_declares_the_model() {
    let stdio = Setup { transport: Some(Transport::Stdio), ..Setup::default() };
    let launch = try_launch("opencode@1.19.5", &stdio, PROMPT).unwrap();
    assert_eq!(launch.command.join(" "), "/h/bin/opencode run --auto --format json --title run");
    assert_eq!(launch.stdin, PROMPT);
    let config = config(&launch, "~/.config/opencode/opencode.json");
    assert_eq!(config["model"], "gateway/m-1");
    assert!(config["provider"]["gateway"]["models"]["m-1"].is_object());
    assert_eq!(config["provider"]["gateway"]["options"]["baseURL"], "http://127.0.0.1:7000/v1");
    assert_eq!(
        config["mcp"]["acme"],
        json!({"type": "local", "command": ["/p", "internal", "bridge", STUB]})
    );
}

#[test]
fn opencode_2_runs_against_a_service_that_has_connected() {
    let launch = launch("opencode@2.2.5");
    let start = warm_start(&launch);
    assert_eq!(start.service.join(" "), "/h/bin/opencode serve --hostname 127.0.0.2 --port 7000");
    for command in [&start.poll, &start.command] {
        assert_eq!(command[2..4], ["--server", "http://127.0.0.2:7000"]);
    }
    assert_eq!((&*start.stdin, start.keep_open, start.settle_ms), (PROMPT, false, 1000));
    assert!(launch.env.contains_key("OPENCODE_PASSWORD"));
    let entry = &config(&launch, "~/.config/opencode/opencode.json")["mcp"]["acme"];
    assert_eq!(*entry, json!({"type": "remote", "url": STUB, "oauth": false}));
}

#[test]
fn a_version_of_opencode_gets_the_manifest_of_its_major_version() {
    let package = |written| harness(written).package("aarch64").unwrap().name;
    assert_eq!(
        ["opencode@1.20.0", "opencode@2.3.0"].map(package),
        ["opencode-linux-arm64", "@opencode/cli-linux-arm64"]
    );
    let refusal = harness_named("opencode@3.0.0", &bundled()).unwrap_err().message;
    assert!(refusal.ends_with("the known versions are 2.2.5, 1.19.5"), "{refusal}");
}

#[test]
fn gemini_cli_is_given_its_model_its_key_and_the_prompt_as_one_option() {
    let launch = launch("gemini-cli@0.72.0");
    assert_eq!(
        launch.command[launch.command.len() - 2..],
        ["--model=m-1".to_owned(), format!("--prompt={PROMPT}")]
    );
    assert_eq!(
        (&*launch.stdin, &*launch.env["GOOGLE_GEMINI_BASE_URL"]),
        ("", "http://127.0.0.1:7000")
    );
    let config = config(&launch, "~/.gemini/settings.json");
    assert_eq!(config["security"]["auth"]["selectedType"], "gemini-api-key");
    assert_eq!(config["mcpServers"]["acme"], json!({"httpUrl": STUB}));
    let version = Launch::version(&harness("gemini-cli@0.72.0").manifest, &places());
    assert_eq!(version.command, [&launch.command[0], &launch.command[2], "--version"]);
}

#[test]
fn pi_is_sent_the_prompt_as_a_message_and_each_server_carries_the_mode() {
    let start = warm_start(&launch("pi@1.10.0"));
    assert_eq!((start.stdin.lines().count(), start.keep_open, start.service.len()), (1, true, 0));
    assert_eq!(
        serde_json::from_str::<Value>(&start.stdin).unwrap(),
        json!({"type": "prompt", "message": PROMPT})
    );
    for (mode, entry) in [
        (Discovery::Code, json!({"url": STUB})),
        (Discovery::Search, json!({"url": STUB, "exposure": "deferred"})),
        (Discovery::Eager, json!({"url": STUB, "exposure": "direct"})),
    ] {
        let setup = Setup { discovery: Some(mode), ..Setup::default() };
        let launch = try_launch("pi@1.10.0", &setup, PROMPT).unwrap();
        assert_eq!(config(&launch, "~/.pi/agent/mcp.json")["mcpServers"]["acme"], entry);
    }
}

#[test]
fn grok_build_reads_the_prompt_from_a_file_outside_the_workspace() {
    let launch = launch("grok-build@1.0.41");
    assert_eq!(launch.command[launch.command.len() - 2..], ["--prompt-file", "/home/.prompt"]);
    assert_eq!((&*launch.files["~/.prompt"], &*launch.stdin), (PROMPT, ""));
    let toml = &launch.files["~/.grok/config.toml"];
    for part in [
        "[model.gateway]\nmodel = \"m-1\"\nbase_url = \"http://127.0.0.1:7000/v1\"",
        "session_summary = \"gateway\"",
        &format!("[mcp_servers.acme]\nurl = \"{STUB}\""),
    ] {
        assert!(toml.contains(part), "{part} is not in {toml}");
    }
}

#[test]
fn cline_runs_in_act_mode_and_reaches_its_servers_over_stdio() {
    let launch = launch("cline@3.0.76");
    assert_eq!(launch.command, ["/h/bin/cline", "--act", "--auto-approve", "true"]);
    assert_eq!(launch.stdin, PROMPT);
    let servers = config(&launch, "~/.cline/data/settings/cline_mcp_settings.json");
    assert_eq!(
        servers["mcpServers"]["acme"],
        json!({"command": "/p", "args": ["internal", "bridge", STUB]})
    );
    let providers = config(&launch, "~/.cline/data/settings/providers.json");
    assert_eq!(providers["providers"]["openai-compatible"]["settings"]["model"], "m-1");
}

#[test]
fn a_prompt_that_no_argument_can_hold_is_refused_by_name() {
    for prompt in ["x".repeat(140_000), "a\0b".to_owned()] {
        let refusal =
            try_launch("gemini-cli@0.72.0", &Setup::default(), &prompt).unwrap_err().message;
        assert!(refusal.starts_with("gemini-cli takes its prompt as an argument"), "{refusal}");
    }
}

#[test]
fn skills_go_where_each_harness_looks() {
    let setup = Setup { skills: Folder::of_one("pay/SKILL.md", "Pay."), ..Setup::default() };
    for (written, folder) in [
        ("opencode@1.19.5", ".config/opencode"),
        ("opencode@2.2.5", ".config/opencode"),
        ("gemini-cli@0.72.0", ".gemini"),
        ("pi@1.10.0", ".pi/agent"),
        ("grok-build@1.0.41", ".grok"),
        ("cline@3.0.76", ".cline"),
        ("copilot-cli@1.0.102", ".copilot"),
        ("mistral-vibe@3.0.2", ".vibe"),
    ] {
        let files = try_launch(written, &setup, PROMPT).unwrap().installed;
        assert_eq!(files, Folder::of_one(&format!("~/{folder}/skills/pay/SKILL.md"), "Pay."));
    }
}

#[test]
fn a_runtime_is_a_version_and_never_a_package_of_the_manifests_choosing() {
    let text = include_str!("../../images/pi/harness.yaml")
        .replace("runtime: 24.16.0", "runtime: other=1.2.3");
    let problem = parse_manifest(&File::new("pi.yaml", text)).unwrap_err();
    assert!(problem.message.contains("not an exact version of Python or Node"), "{problem}");
}

#[test]
fn a_version_of_codex_that_no_source_lists_is_looked_for_on_pypi_and_then_on_npm() {
    let packages = harness("codex@0.200.0").packages("aarch64");
    let found = packages.iter().map(|package| [&package.name, &package.release, &package.folder]);
    assert_eq!(
        found.collect::<Vec<_>>(),
        [
            ["openai-codex-cli-bin", "0.200.0", "codex_cli_bin"],
            ["@openai/codex", "0.200.0-linux-arm64", "package/vendor/aarch64-unknown-linux-musl"]
        ]
    );
}

#[test]
fn pi_is_given_a_servers_name_without_the_dots_that_it_refuses() {
    let model = Model::Sim { alias: None };
    let agent = Agent::new("a".into(), harness("pi@1.10.0"), model, Setup::default()).unwrap();
    let launch =
        Launch::new(&agent, &Setup::default(), &["web-0.1"], &places(), Message::only("", 1))
            .unwrap();
    let servers = config(&launch, "~/.pi/agent/mcp.json");
    assert_eq!(servers["mcpServers"], json!({"web-0_1": {"url": STUB}}));
}
