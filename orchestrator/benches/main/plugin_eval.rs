//! pickrate against `claude plugin eval`, which starts no container. Both use one package and one mock.

use std::fs;
use std::path::PathBuf;

use pickrate_stubs::Move;
use serde_json::json;

use crate::support::{Mock, Project, prompts};
use crate::{Compared, compare, show, timed};

const RUNS: usize = 40;
const MODEL: &str = "claude-haiku-5-5";

/// The program that pickrate has fetched for its own runs.
fn claude_code() -> PathBuf {
    let cache = fs::read_dir(concat!(env!("CARGO_TARGET_TMPDIR"), "/cache")).unwrap();
    let is_it = |path: &PathBuf| {
        path.file_name().unwrap().to_string_lossy().starts_with("claude-agent-sdk-0.2.205-")
    };
    cache.map(|entry| entry.unwrap().path()).find(is_it).unwrap().join("files/claude")
}

const SKILL: &str =
    "---\nname: invoicing\ndescription: Sends invoices.\n---\nCheck the amount first.\n";

/// A plugin with one case, which passes if `tool` is used.
fn plugin(mock: &Mock, tool: &str) -> Project {
    let project = Project::new();
    let home = project.path("home").display().to_string();
    project.write("home/.keep", "");
    project.write("plugin/.claude-plugin/plugin.json", json!({"name": "acme"}).to_string());
    project.write("plugin/evals/send/prompt.md", "d0");
    let grader = format!("---\ntype: tool_used\ntool: {tool}\n---\n");
    project.write("plugin/evals/send/graders/used.md", grader);
    project
        .env("HOME", &home)
        .env("ANTHROPIC_BASE_URL", &mock.url)
        .env("ANTHROPIC_API_KEY", "dummy")
        .env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")
        .env("DISABLE_AUTOUPDATER", "1")
}

fn suite(mock: &Mock) -> Project {
    let agents = format!("[{{harness: claude-code@2.1.358, model: local/{MODEL}}}]");
    Project::with_agents(mock, &agents, &prompts([1, 0, 0]))
}

pub(crate) fn measure() {
    let mock = Mock::new(|seen| seen.play(&[&[Move::Search("invoice".into())]]));
    let theirs = plugin(&mock, "ToolSearch");
    let servers = json!({"mcpServers": {"acme": {"command": "false"}}});
    theirs.write("plugin/.mcp.json", servers.to_string());
    theirs.write("plugin/evals/mocks/acme/_tools.json", theirs.read("acme.json"));
    theirs.write("plugin/evals/mocks/acme/invoice_send.md", "Sent.");
    let compared = side_by_side(&mock, &suite(&mock), &theirs, "tool_reference");
    show("40 Claude Code runs that search a server, at -j 4", compared);

    let mock = Mock::new(|seen| {
        let name = if seen.mentions("acme:invoicing") { "acme:invoicing" } else { "invoicing" };
        seen.play(&[&[Move::Skill(name.into())]])
    });
    let ours = suite(&mock);
    ours.write("invoicing/SKILL.md", SKILL);
    ours.edit("suite.yaml", "server: acme.json", "skill: invoicing");
    let theirs = plugin(&mock, "Skill");
    theirs.write("plugin/skills/invoicing/SKILL.md", SKILL);
    let compared = side_by_side(&mock, &ours, &theirs, "Check the amount first");
    show("40 Claude Code runs that load a skill, at -j 4", compared);
}

/// `sign` is in each run's second request if its first move worked.
fn side_by_side(mock: &Mock, ours: &Project, theirs: &Project, sign: &str) -> Compared {
    let time = |runs: usize, command: &dyn Fn(usize)| {
        let second_turns =
            || mock.seen().iter().filter(|seen| seen.turn() == 1 && seen.mentions(sign)).count();
        let before = second_turns();
        let time = timed(|| command(runs)).0;
        assert_eq!(second_turns() - before, runs, "each run makes its move, and answers");
        time
    };
    let run = |runs: usize| drop(ours.run(&format!("run -j 4 --repeats {runs}")).ok());
    let eval = |runs: usize| {
        let words = format!(
            "plugin eval ./plugin --no-publish --trust-plugin --ablation none -j 4 --runs {runs} --model {MODEL}"
        );
        theirs.spawn(&claude_code(), &Vec::from_iter(words.split(' '))).finish().ok();
    };
    // Neither side's first start is counted.
    time(1, &run);
    time(1, &eval);
    compare(|| time(RUNS, &run), || time(RUNS, &eval))
}
