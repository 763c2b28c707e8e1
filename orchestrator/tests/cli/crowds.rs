//! A crowded machine: many rivals, and a variant with its own.

use serde_json::json;

use crate::plugins::skill;
use crate::support::{Mock, Project, mcp, prompts};

#[test]
fn a_variant_has_its_own_crowd_from_a_folder_a_config_and_all_and_a_faulty_rival_is_passed_over() {
    let rival =
        mcp::serving(json!([{"name": "from_the_config", "inputSchema": {"type": "object"}}]));
    let mock = Mock::new(|seen| seen.uses_acme_if(!seen.mentions("from_the_config")));
    let variants = "variants: {alone: {decoys: []}, crowded: {decoys: [all, mine, client.json]}}";
    let project = Project::on(&mock, &format!("repeats: 1\n{variants}\n{}", prompts([1, 0, 0])));
    (0..150).for_each(|number| {
        project.write(&format!("mine/s{number}/SKILL.md"), skill(&format!("s{number}")))
    });
    project.write("mine/not a name/SKILL.md", "No front matter.");
    // One has the name of a bundled skill, and one that of a server.
    for name in ["debugging", "rival"] {
        project.write(&format!("mine/{name}/SKILL.md"), skill(name));
    }
    let servers = json!({"rival": {"url": rival.url}, "down": {"command": "no-such-program"}, "acme": {"url": rival.url}});
    project.write("client.json", json!({"mcpServers": servers}).to_string());
    project.quick("run").refuses(2, "pass --allow-host");
    let job = project
        .quick("run --allow-host")
        .ok()
        .says("the decoy `mine/not a name` is left out")
        .says("the decoy `down` is left out");
    assert_eq!(
        ["alone", "crowded"]
            .map(|variant| job.count(json!({"variant": variant, "metric": "used"}))),
        [(1, 1), (0, 1)]
    );
    assert_eq!(job.json()["changes"][0]["changes"][0]["what"], "decoys");
    project.run("report -o page.html").ok();
    let page = project.read("page.html");
    assert!(page.contains("against 0 to ") && page.contains("Decoys in alone: none."));
    let crowded =
        Vec::from_iter(mock.seen().into_iter().filter(|seen| seen.mentions("from_the_config")));
    assert!(
        crowded.len() == 1
            && [
                "the s149 job",
                "the debugging job",
                "the rival job",
                "mcp__calendar__",
                "web-research"
            ]
            .iter()
            .all(|text| crowded[0].mentions(text))
    );
    assert!(mock.seen().iter().filter(|seen| seen.mentions("mcp__calendar__")).count() == 1);
}

#[test]
fn over_a_thousand_rivals_are_refused() {
    let project = Project::new();
    (0..1001).for_each(|number| project.write(&format!("mine/s{number}/SKILL.md"), "A skill."));
    project.write(
        "suite.yaml",
        "server: acme.json\ndecoys: [mine]\nagents: [{harness: builtin, model: sim}]\nprompts: {direct: [a]}",
    );
    project.run("run --dry-run").refuses(2, "1001 decoys, and the limit is 1000");
}

#[test(Docker, Pip)]
fn see_leads_with_what_a_crowd_did_to_the_subject() {
    let project = Project::new();
    let wordy = |name: &str| {
        skill(name).replace("is due.", &format!("is due. {}", "It has many steps. ".repeat(20)))
    };
    (0..120).for_each(|number| {
        project.write(&format!("mine/s{number}/SKILL.md"), wordy(&format!("s{number}")))
    });
    project.write("zebra/SKILL.md", wordy("zebra"));
    let seen = project.run("see zebra --decoys mine --harness claude-code").ok();
    let opening = Vec::from_iter(seen.stdout.lines().take(5)).join(" ");
    assert!(
        opening.contains("left out or cut the description of 1 skill: zebra"),
        "{}",
        seen.stdout
    );
}

#[test]
fn a_config_is_read_for_this_project_and_is_never_quoted() {
    let rival = mcp::serving(json!([{"name": "of_the_rival", "inputSchema": {"type": "object"}}]));
    let mock = Mock::new(|seen| seen.uses_acme_if(true));
    let project = Project::on(&mock, &format!("decoys: [client.json]\n{}", prompts([1, 0, 0])));
    let entry = json!({"url": rival.url});
    let here = project.path("").canonicalize().unwrap().display().to_string();
    let own = json!({"mcpServers": {"near": entry}, "disabledMcpServers": ["off"]});
    let config = json!({"mcpServers": {"acme": entry, "off": entry}, "projects": {here: own}});
    project.write("client.json", config.to_string());
    project.quick("run --allow-host").ok();
    assert!(mock.seen()[0].mentions("mcp__near__") && !mock.seen()[0].mentions("mcp__off__"));

    project.write("client.json", json!({"mcpServers": {"acme": entry}}).to_string());
    project.quick("run --allow-host").ok();
    for broken in [r#"{"mcpServers": {"a": {"env": {"K": "sk-zq"} oops"#, r#"{"token": "sk-zq"}"#] {
        project.write("client.json", broken);
        let refusal = project.quick("run --allow-host").refuses(2, "client.json");
        assert!(!refusal.stderr.contains("sk-zq"), "{}", refusal.stderr);
    }
}
