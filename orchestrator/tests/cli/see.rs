//! `see`, in the real harnesses.

use serde_json::{Value, json};

use crate::support::Project;

fn numbered(word: &str, words: usize) -> String {
    (0..words).map(|number| format!("{word}{number:05} ")).collect()
}

fn of_each(list: &Value, pointer: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item.pointer(pointer).unwrap().clone()).collect()
}

#[test(Docker, Pip)]
fn cuts_names_and_skills_are_read_from_the_first_request() {
    let project = Project::new();
    let tools = json!([
        {"name": "send.bill", "description": "Email a bill to the customer."},
        {"name": "manual", "description": numbered("page", 2_000)},
        {"name": "x".repeat(130), "description": "Has a name that is far too long."},
    ]);
    project.write(
        "big.json",
        json!({"instructions": numbered("rule", 500), "tools": tools}).to_string(),
    );
    project.write(
        "skills/billing/SKILL.md",
        format!("---\nname: billing\ndescription: {}\n---\nBill.\n", numbered("step", 140)),
    );
    let see = |more: &str| {
        project.run(&format!("see big.json --skill skills/billing --json {more}")).ok().json()
            ["sights"]
            .take()
    };

    let sights = see("-o see.html");
    assert_eq!(of_each(&sights, "/discovery"), json!(["search", "search"]));
    assert_eq!(
        of_each(&sights, "/instructions/shown")
            .as_array()
            .unwrap()
            .iter()
            .map(|shown| shown.as_u64().unwrap() / 10)
            .collect::<Vec<_>>(),
        [409, 24]
    );
    assert_eq!(
        of_each(&sights[0]["tools"], "/visible"),
        json!(["name_only", "name_only", "never"])
    );
    assert_eq!(of_each(&sights[1]["tools"], "/visible"), json!(vec!["after_search"; 3]));
    assert_eq!(of_each(&sights, "/tools/0/shown_as"), json!(vec!["mcp__big__send_bill"; 2]));
    assert_eq!(sights[0]["tools"][1]["description"], json!({"shown": 16_384, "length": 20_000}));
    assert_eq!(of_each(&sights, "/skills/0/listed"), json!([true, true]));
    assert!(project.read("see.html").contains("Renamed: send.bill as mcp__big__send_bill"));

    let small = see("--harness claude-code --model claude-haiku-4-5 --skill skills/billing");
    assert!(
        small[0]["tokens"].as_u64() > small[0]["server_tokens"].as_u64()
            && small[0]["server_tokens"].as_u64() > Some(1_000)
    );
    let modes = see("--harness codex --model gpt-5 --model gpt-6.1-sol");
    assert_eq!(
        (of_each(&modes, "/discovery"), of_each(&modes, "/tools/0/visible")),
        (json!(["eager", "code"]), json!(["whole", "after_search"]))
    );
}

#[test(Docker, Pip)]
fn a_skill_that_does_not_fit_is_seen_to_be_listed_by_name_only() {
    let project = Project::new();
    let mut flags = String::new();
    for name in ["one", "two", "six", "ten"] {
        project.write(
            &format!("{name}/SKILL.md"),
            format!("---\nname: {name}\ndescription: {}\n---\nDo it.\n", numbered(name, 160)),
        );
        flags += &format!(" --skill {name}");
    }
    project
        .run(&format!("see acme.json --harness claude-code --model claude-haiku-4-5{flags}"))
        .ok()
        .says("is listed by name only");
}

#[test(Docker, Pip)]
fn what_the_model_gets_of_a_result_is_probed() {
    let seen = Project::new()
        .run(
            "see acme.json --results --harness claude-code --harness codex --harness builtin \
             --json",
        )
        .ok()
        .json();
    let each = |pointer: &str| of_each(&seen["sights"], &format!("/results/{pointer}"));
    assert_eq!(
        (each("text"), each("structured")),
        (json!([false, false, true]), json!([true, true, false]))
    );
    assert_eq!(
        each("largest_whole")
            .as_array()
            .unwrap()
            .iter()
            .map(|size| size.as_u64().unwrap() / 2_000)
            .collect::<Vec<_>>(),
        [25, 23, 256]
    );
    let cuts = each("cuts");
    assert_eq!(
        (of_each(&cuts[0], "/head"), of_each(&cuts[0], "/names_a_file")),
        (json!([2_000, 0]), json!([true, true]))
    );
    assert!(cuts[1][0]["tail"].as_u64() > Some(20_000) && cuts[2] == json!([]), "{cuts}");
}

#[test(Docker, Npm, Micromamba)]
fn each_harness_from_npm_is_seen_to_show_what_it_sends() {
    let project = Project::new();
    let tool = |name: &str, description: &str| json!({"name": name, "description": description, "inputSchema": {"type": "object"}});
    let tools = [tool("send.bill", "Email a bill."), tool("manual", &numbered("page", 300))];
    let catalog = json!({"instructions": numbered("rule", 300), "tools": tools});
    project.write("big.json", catalog.to_string());
    project.write(
        "billing/SKILL.md",
        "---\nname: billing\ndescription: How this team bills.\n---\nBill.\n",
    );
    // The first tool's state and name, and the characters shown of the second's description, the instructions and the skill's description.
    let expected = json!({
        "opencode@2.2.5": ["name_only", "big.send_bill", 3000, 3000, 20],
        "opencode@1.19.5": ["whole", "big_send_bill", 3000, 3000, 20],
        "gemini-cli@0.72.0": ["whole", "mcp_big_send.bill", 3000, 3000, 20],
        "pi@1.10.0": ["after_search", "mcp__big__send_bill", 3000, 249, 20],
        "grok-build@1.0.41": ["never", null, 2033, 2033, 20],
        "cline@3.0.76": ["whole", "big__send_bill_39a66c4e", 3000, 0, 0],
        "copilot-cli@1.0.102": ["whole", "big-send-bill", 3000, 0, 20],
        "codex@0.177.3": ["after_search", "mcp__big__send_bill", 3000, 247, 0],
    });
    let flags: String = expected
        .as_object()
        .unwrap()
        .keys()
        .map(|harness| format!(" --harness {harness}"))
        .collect();
    let seen = project
        .run(&format!("see big.json --decoys none --skill billing --json{flags}"))
        .ok()
        .json();
    let facts = |sight: &Value| {
        let pointers = [
            "/tools/0/visible",
            "/tools/0/shown_as",
            "/tools/1/description/shown",
            "/instructions/shown",
            "/skills/0/description/shown",
        ];
        let facts = pointers.map(|pointer| sight.pointer(pointer).unwrap().clone());
        (sight["harness"].as_str().unwrap().to_owned(), json!(facts))
    };
    assert_eq!(seen["sights"].as_array().unwrap().iter().map(facts).collect::<Value>(), expected);
    assert_eq!(of_each(&seen["sights"], "/skills/0/listed"), json!(vec![true; 8]));
}
