//! Plugins and skills as they ship.

use serde_json::json;

use crate::support::{CLAUDE_CODE, Mock, Project, call, mcp, prompts, seen_by_the_model};

pub(crate) fn skill(name: &str) -> String {
    format!(
        "---\nname: {name}\ndescription: Use when the {name} job is due.\n---\nDo the {name} job, and say so at the end.\n"
    )
}

#[test]
fn a_plugin_needs_no_manifest_and_a_skill_no_description() {
    let project = Project::new();
    project.write(
        "night/skills/export/SKILL.md",
        "# Exports the ledger\n\nRun the export and report its id.\n",
    );
    assert_eq!(project.run("init night --json").ok().json()["tools"], 1);
    assert_eq!(project.quick("run --repeats 1").ok().json()["job"]["suite"], "night");
    project.run("lint").exits(1).says("has no `description`");
}

#[test]
fn a_marketplaces_plugin_has_only_the_skills_that_its_entry_lists() {
    let project = Project::new();
    ["pdf", "pdf-forms", "art"]
        .iter()
        .for_each(|name| project.write(&format!("market/skills/{name}/SKILL.md"), skill(name)));
    project.write("market/plugins/own/skills/own/SKILL.md", skill("own"));
    let plugins = json!([
        {"name": "documents", "source": "./", "strict": false, "skills": ["./skills/pdf"]},
        {"name": "nested", "source": "./plugins/own"},
        {"name": "remote", "source": {"source": "github", "repo": "a/b"}},
    ]);
    project
        .write("market/.claude-plugin/marketplace.json", json!({"plugins": plugins}).to_string());
    project.run("init market").refuses(2, "as in `market#NAME`: documents, nested, remote");
    project.run("init market#remote").refuses(2, "in another repository");
    assert_eq!(project.run("init market#nested -o other --json").ok().json()["tools"], 1);
    assert_eq!(project.run("init market#documents --json").ok().json()["tools"], 1);
    assert_eq!(project.quick("run --repeats 1").ok().json()["job"]["suite"], "documents");
}

#[test]
fn a_plugins_variables_have_their_defaults_and_one_unreachable_server_stops_nothing() {
    let server = mcp::serving(json!([{"name": "send"}]));
    let project = Project::new();
    let servers = json!({
        "up": {"url": "${user_config.address}/mcp", "headersHelper": r#"test -d ${CLAUDE_PLUGIN_DATA} && echo '{"x-data": "a folder"}'"#},
        "down": {"command": "no-such-program"},
        "secret": {"url": server.url, "headers": {"key": "${user_config.key}"}},
    });
    let options = json!({"address": {"default": server.url}, "key": {"required": true}});
    project.write(
        "kit/.claude-plugin/plugin.json",
        json!({"userConfig": options, "mcpServers": servers}).to_string(),
    );
    project
        .run("init kit")
        .ok()
        .says("server `down` is left out")
        .says("PICKRATE_INPUT_KEY")
        .says("has 1 part");
    assert_eq!(server.seen()[0].headers["x-data"], "a folder");
    project.quick("run --repeats 1").ok();
}

#[test]
fn lint_and_see_name_what_silently_cuts_a_description() {
    let project = Project::new();
    project.write(
        "post/SKILL.md",
        "---\nname: post\ndescription: Use when posting in #night and paging.\n---\nPost.\n",
    );
    project.run("lint post").exits(1).says("`#night and paging.` is lost");
    project.write(
        "post/SKILL.md",
        "---\nname: post\ndescription: 'Use when posting in #night.'\n---\nPost.\n",
    );
    project.run("lint post").ok();
    for (front, fault) in [
        ("\u{feff}---\ndescription: Use when posting at night.", "byte order mark"),
        ("---\ndescription: [Use when posting, at night]", "for a list or a map"),
        (
            "---\ndescription: Use when posting.\ndisable-model-invocation: 'true'",
            "disable-model-invocation",
        ),
    ] {
        project.write("post/SKILL.md", format!("{front}\nname: post\n---\nPost.\n"));
        project.run("lint post").says(fault);
    }
    project.write(
        "post/SKILL.md",
        "---\nname: post\ndescription: Use when posting in #night.\n---\nPost.\n",
    );
    project
        .run("see post --harness builtin --sandbox process")
        .ok()
        .says("took `#night.` in the description of post for a comment");
}

#[test(Docker, Pip)]
fn claude_code_loads_an_always_loaded_server_up_front_and_may_call_a_tool_that_asks_the_user() {
    let mock = Mock::new(|seen| seen.play(&[&[call(seen.api, "plugin_kit_acme", "invoice_send")]]));
    let project =
        Project::with_agents(&mock, CLAUDE_CODE, &format!("repeats: 1\n{}", prompts([1, 0, 0])));
    project.edit(
        "suite.yaml",
        "server: acme.json",
        "plugin: {folder: kit, servers: {acme: tools.json}}",
    );
    let tool = json!({"name": "invoice_send", "description": "Shiny.", "inputSchema": {"type": "object"}, "_meta": {"anthropic/requiresUserInteraction": true}});
    project.write("tools.json", json!([tool]).to_string());
    project
        .write("kit/.mcp.json", json!({"acme": {"command": "x", "alwaysLoad": true}}).to_string());
    project.run("run").ok();
    assert!(
        mock.seen()[0]
            .request
            .tools
            .iter()
            .any(|tool| tool.description == "Shiny." && !tool.deferred)
    );
    let run = project.show("d0");
    assert!(
        run["transcript"]["turns"][0]["actions"][0]["result"].is_object(),
        "{:?}",
        seen_by_the_model(&run)
    );
}

#[test]
fn a_plugins_server_gets_its_folders_and_a_skill_hides_a_command_of_its_name() {
    let project = Project::new();
    let line =
        r#"touch "$CLAUDE_PLUGIN_DATA/a" && test -d "$CLAUDE_PLUGIN_ROOT" && echo has-both >&2"#;
    let servers = json!({"mcpServers": {"own": {"command": "sh", "args": ["-c", line]}}});
    project.write("night/.mcp.json", servers.to_string());
    project.run("init night").refuses(2, "has only servers").says("has-both");

    project.write("night/.claude-plugin/plugin.json", r#"{"mcpServers": "./packed.mcpb"}"#);
    project.write("night/skills/sync/SKILL.md", skill("sync"));
    project.write("night/commands/sync.md", "Sync it.");
    project.run("init night").ok().says("`packed` is left out").says("1 part");
}
