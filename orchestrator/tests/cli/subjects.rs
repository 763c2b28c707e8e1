//! Skills, plugins and command-line tools as the thing under test.

use pickrate_stubs::Move;
use serde_json::{Value, json};

use crate::support::{Answer, BOTH, CLAUDE_CODE, Mock, Project, Seen, call, seen_by_the_model};

const SKILL: &str = "---\nname: proofs\ndescription: Checks page proofs for printing. Use when a PDF is to be proofread before it goes to the printer.\n---\nRead every page twice, and list each widow and orphan.\n";

/// It does what its prompt says: `skill NAME`, `shell LINE`, `call SERVER`, or nothing.
fn obedient(seen: &Seen) -> Answer {
    match seen.prompt().split_once(' ') {
        Some(("skill", name)) => seen.play(&[&[Move::Skill(name.into())]]),
        Some(("shell", line)) => seen.play(&[&[Move::Shell(line.into())]]),
        Some(("call", _)) if seen.request.model.starts_with("claude") => {
            seen.play(&[&[call(seen.api, "plugin_print_acme", "invoice_send")]])
        }
        Some(("call", server)) => seen.play(&[&[call(seen.api, server, "invoice_send")]]),
        _ => seen.play(&[]),
    }
}

fn testing(mock: &Mock, agents: &str, subject: &str, rest: &str) -> Project {
    let project = Project::with_agents(mock, agents, rest);
    project.edit("suite.yaml", "server: acme.json", subject);
    project.write("print/skills/proofs/SKILL.md", SKILL);
    project
}

/// For each agent's run of a prompt, whether it used the subject.
fn used(project: &Project, id: &str) -> Vec<Value> {
    project
        .show_all(|row| row["prompt_id"] == id)
        .iter()
        .map(|run| run["score"]["outcomes"]["used"].clone())
        .collect()
}

#[test(Time)]
fn a_skill_goes_from_init_through_lint_to_an_ab_with_no_server() {
    let project = Project::new();
    project.write("proofs/SKILL.md", SKILL.replace('\n', "\r\n"));
    project.run("lint proofs").ok().says("0 errors, 0 warnings");
    project.run("init proofs").ok().says("proofs has 1 skill");
    let job = project.quick("run").ok();
    assert_eq!(
        (
            job.count(json!({"class": "direct", "metric": "used"})).0 > 0,
            job.count(json!({"class": "negative", "metric": "used"})).0 < 6
        ),
        (true, true)
    );
    project.run("search --offline").refuses(2, "its subject is the skill");
    project.edit(
        "suite.yaml",
        "Checks page proofs for printing.",
        "proofread my PDF for the printer, page by page",
    );
    project.write("new.md", "Does things.");
    let ab = project.quick("ab --instructions new.md").ok();
    let indirect = |variant: &str| {
        ab.count(json!({"class": "indirect", "metric": "used", "variant": variant})).0
    };
    assert!(indirect("new") < indirect("default"), "{}", ab.stdout);
    project.edit("proofs/SKILL.md", "Use when a PDF", "Note: a PDF");
    project.run("lint").exits(1).says("front-matter");
    project.write("proofs/SKILL.md", "# Proofs\n");
    // Claude Code loads a skill with no front matter, so it runs, and `lint` objects.
    assert!(!project.quick("run").ok().stderr.contains("cut the description"));
    project.run("lint").exits(1).says("description");
}

#[test(Docker, Pip)]
fn claude_code_and_codex_list_a_skill_among_rivals_and_its_use_is_seen() {
    let mock = Mock::new(obedient);
    let rest = "decoys: [pdf-documents]\nvariants: {new: {description: 'Use when: the press waits.'}}\nprompts: triggers.json";
    let project = testing(&mock, BOTH, "skill: print/skills/proofs", rest);
    let triggers = ["skill proofs", "skill pdf-documents"]
        .map(|query| json!({"query": query, "should_trigger": true}));
    project.write("triggers.json", json!(triggers).to_string());
    project.run("run").ok();
    for run in project.show_all(|_| true) {
        match run["prompt"]["text"] == "skill proofs" {
            true => assert_eq!(run["score"]["outcomes"]["used"], "yes", "{run:#}"),
            false => assert_eq!(
                run["score"]["trail"]["miss"],
                json!({"cause": "passed_over", "detail": "skill/pdf-documents"}),
                "{run:#}"
            ),
        }
    }
    assert!(
        mock.seen()
            .iter()
            .all(|seen| seen.mentions("the press waits") && !seen.mentions("Checks page proofs"))
    );
    for model in ["claude-haiku-5-5", "gpt-5.5"] {
        assert!(
            mock.seen()
                .iter()
                .any(|seen| seen.request.model == model && seen.mentions("each widow and orphan")),
            "{model}"
        );
    }
    let seen = project
        .run("see print/skills/proofs --harness claude-code@2.1.358 --harness codex@0.169.0")
        .ok();
    assert_eq!(
        seen.stdout.matches("The skill proofs is listed with its description: whole").count(),
        2,
        "{}",
        seen.stdout
    );
}

#[test(Docker, Pip)]
fn a_plugin_is_used_by_its_skill_or_its_server_as_a_plugin_and_in_parts() {
    let mock = Mock::new(obedient);
    let prompts = "prompts: {direct: [{id: skill, text: 'skill print:proofs'}, {id: call, text: call acme}, {id: none, text: hello}]}";
    let project =
        testing(&mock, BOTH, "plugin: {folder: print, servers: {acme: acme.json}}", prompts);
    project.write("print/.claude-plugin/plugin.json", r#"{"name": "print"}"#);
    project.write("print/.mcp.json", r#"{"mcpServers": {"acme": {"command": "never-started"}}}"#);
    project.run("run").ok();
    assert_eq!(
        ["skill", "call", "none"].map(|id| json!(used(&project, id))),
        [json!(["yes", "yes"]), json!(["yes", "yes"]), json!(["no", "no"])]
    );
    assert!(mock.seen().iter().any(|seen| seen.mentions("- print:proofs: Checks page proofs")));
}

#[test(Docker, Pip)]
fn only_loading_or_reading_a_skill_is_a_use_of_it() {
    let mock = Mock::new(obedient);
    let prompts = [
        ("read", "shell cat ~/.[ac]*/skills/proofs/SKILL.md"),
        ("rival", "skill essays"),
        ("listed", "shell ls -l ~/.[ac]*/skills/proofs/SKILL.md"),
        ("missing", "shell cat elsewhere/proofs/SKILL.md"),
        ("named", "shell echo skills/proofs/SKILL.md > notes.txt"),
    ];
    let direct = prompts.map(|(id, text)| json!({"id": id, "text": text}));
    let rest = format!("decoys: [./essays]\nprompts: {}", json!({"direct": direct}));
    let project = testing(&mock, BOTH, "skill: print/skills/proofs", &rest);
    // The rival has the same body.
    project.write("essays/SKILL.md", SKILL.replace("proofs", "essays"));
    project.run("run").ok();
    for (id, _) in prompts {
        assert_eq!(used(&project, id), [if id == "read" { "yes" } else { "no" }; 2], "{id}");
    }
}

#[test(Docker, Pip)]
fn claude_code_gets_a_plugin_as_it_is_shipped_and_a_typed_command_is_a_use() {
    let mock = Mock::new(obedient);
    let rest = "variants: {old: {}, new: {tools: {ship: {name: post}, gone: null, proofs: {description: Reworded.}}}}
prompts: {direct: [{id: typed, text: '/print:git:sync 4'}, {id: folder, text: 'skill print:checking'}, {id: none, text: skill checking}]}
decoys: [./checking]";
    let project = testing(&mock, CLAUDE_CODE, "plugin: print", rest);
    std::fs::rename(project.path("print/skills/proofs"), project.path("print/skills/checking"))
        .unwrap();
    project.write(
        "print/.claude-plugin/plugin.json",
        r#"{"name": "print", "commands": ["./more", "./x/ship.md", "./x/gone.md"]}"#,
    );
    for page in [
        "more/git/sync.md",
        "more/db/sync.md",
        "x/ship.md",
        "x/gone.md",
        "commands/replaced.md",
        "tests/fake/SKILL.md",
    ] {
        project.write(&format!("print/{page}"), "---\ndescription: Does it.\n---\nDo $ARGUMENTS.");
    }
    // The rival is named as the plugin's skill's folder is.
    project.write("checking/SKILL.md", "---\nname: checking\ndescription: Checks.\n---\nCheck.");
    project.run("run").ok();
    let outcomes = ["typed", "folder", "none"].map(|id| json!(used(&project, id)));
    assert_eq!(outcomes, [json!(["yes", "yes"]), json!(["yes", "yes"]), json!(["no", "no"])]);
    for seen in mock.seen() {
        let is_new = seen.mentions("- print:checking (print:proofs): Reworded.");
        let names = ["git:sync", "db:sync", "ship", "post", "gone", "replaced", "fake"];
        let listed = Vec::from_iter(
            names.into_iter().filter(|name| seen.mentions(&format!("- print:{name}: "))),
        );
        assert_eq!(
            listed.join(" "),
            format!("git:sync db:sync {}", if is_new { "post" } else { "ship gone" })
        );
    }
    assert!(mock.seen().iter().any(|seen| seen.mentions("- print:post: ")));
}

#[test(Docker, Pip)]
fn a_program_is_on_the_path_with_its_note_its_help_and_its_replies() {
    let mock = Mock::new(obedient);
    let cli = "cli:\n  name: acme\n  help: 'Usage: acme invoice send ID'\n  note: Bill with acme.\n  commands: [invoice send]\n  replies: {tools: {invoice_send: 'Sent to {{ args.to }}.'}}";
    let rest = "workspace: {files: {AGENTS.md: Be brief., CLAUDE.md: Be brief.}}\nprompts:\n  direct:
    - {id: send, text: \"shell acme --help && acme invoice send 4 --to 'A & B'\", expect: {called: invoice_send, with: {to: A & B}}}
    - {id: echo, text: shell echo acme}";
    let project = testing(&mock, BOTH, cli, rest);
    project.run("run").ok();
    assert_eq!(used(&project, "echo"), ["no", "no"]);
    for run in project.show_all(|row| row["prompt_id"] == "send") {
        assert_eq!(run["score"]["outcomes"], json!({"used": "yes", "correct": "yes"}), "{run:#}");
        assert!(
            seen_by_the_model(&run)
                .concat()
                .contains("Usage: acme invoice send ID\nSent to A & B."),
            "{run:#}"
        );
    }
    assert!(mock.seen().iter().all(|seen| seen.mentions("Be brief.\\n\\nBill with acme.")));
}

#[test]
fn init_starts_a_suite_from_a_programs_help() {
    let project = Project::new();
    project.run("init --cli cargo-that-is-not-there").refuses(2, "could not be started");
    project.write("crashes", "#!/bin/sh\necho No module named acme >&2; exit 1\n");
    std::fs::set_permissions(
        project.path("crashes"),
        std::os::unix::fs::PermissionsExt::from_mode(0o755),
    )
    .unwrap();
    project.run("init --cli ./crashes").refuses(2, "printed no usage: No module named acme");
    project
        .run(&format!("init --cli {}", crate::support::project::EXECUTABLE))
        .ok()
        .says("pickrate-help.txt has");
    assert!(
        project.read("suite.yaml").contains(r#"commands: ["demo", "init""#),
        "{}",
        project.read("suite.yaml")
    );
    project.run("lint").ok();
    project.run("run --dry-run").ok();
}

#[test(Docker, Pip)]
fn the_example_compares_a_server_a_program_and_a_skill() {
    let suite = concat!(env!("CARGO_MANIFEST_DIR"), "/../suites/three-ways");
    let job =
        Project::new().run(&format!("run {suite} --repeats 1 --filter class:direct --json")).ok();
    for variant in ["server", "cli", "skill"] {
        assert_eq!(job.count(json!({"variant": variant})), (2, 2), "{variant}");
        assert!(job.row("/effort", json!({"variant": variant}))["turns"].as_u64().unwrap() >= 4);
    }
}
