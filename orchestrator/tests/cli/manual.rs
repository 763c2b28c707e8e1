//! The manual's commands run, its suites load, and its links lead somewhere.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::support::project::EXECUTABLE;
use crate::support::{Project, mcp};

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

fn read(path: &str) -> String {
    fs::read_to_string(root().join(path)).unwrap()
}

fn pages() -> Vec<String> {
    let docs = ["docs", "docs/contributing"].into_iter().flat_map(|folder| {
        fs::read_dir(root().join(folder))
            .unwrap()
            .map(move |entry| format!("{folder}/{}", entry.unwrap().file_name().display()))
    });
    docs.filter(|page| page.ends_with(".md"))
        .chain(["README.md".into(), "CONTRIBUTING.md".into()])
        .collect()
}

pub(crate) fn blocks(page: &str, language: &str) -> Vec<String> {
    read(page)
        .split("```")
        .skip(1)
        .step_by(2)
        .filter_map(|block| Some(block.strip_prefix(language)?.strip_prefix('\n')?.to_owned()))
        .collect()
}

fn commands(page: &str) -> Vec<String> {
    let text = blocks(page, "sh").concat().replace("\\\n", " ");
    text.lines()
        .filter(|line| line.starts_with("pickrate "))
        .map(|line| line.split(" #").next().unwrap().trim().to_owned())
        .collect()
}

fn shell(project: &Project, line: &str) -> crate::support::Running {
    let folder = Path::new(EXECUTABLE).parent().unwrap().display();
    project.spawn(Path::new("/bin/sh"), &["-c", &format!("PATH={folder}:$PATH; exec {line}")])
}

/// With the files that the manual's examples name.
fn examples() -> Project {
    let project = Project::new();
    let catalog = read("suites/handoff/acme.json");
    project.write("next.json", catalog.replace("\"run_create\"", "\"task_start\""));
    project.write("acme.json", catalog);
    ["new.md", "new-instructions.md"]
        .iter()
        .for_each(|name| project.write(name, "Acme runs long tasks."));
    project.write("queries.tsv", "run_schedule\tschedule a recurring run\n");
    project.write("suite.yaml", &blocks("docs/suites.md", "yaml")[0]);
    project
}

#[test(Docker, Pip, Venv)]
fn the_readme_takes_a_real_server_from_init_to_the_viewer() {
    let project = Project::new();
    project.write("server.py", "from mcp_server_time import main\nmain()\n");
    project.write("new.md", "Use this for the time in any city.");
    let path = format!("{}:{}", mcp::installed(&project).display(), std::env::var("PATH").unwrap());
    let project = project.env("PATH", &path);
    let lines = commands("README.md");
    assert!(lines.len() >= 7, "{lines:?}");
    for line in lines {
        match line.as_str() {
            "pickrate view" => drop(shell(&project, "pickrate view --port 0").wait_for("Serving")),
            line => drop(shell(&project, line).finish().ok()),
        }
    }
}

#[test(Docker, Pip)]
fn the_commands_of_each_guide_run_in_turn() {
    for page in ["docs/ab.md", "docs/nightly.md", "docs/discovery.md", "docs/results.md"] {
        let project = examples();
        let suite = project.read("suite.yaml");
        let before = suite.split("agents:").next().unwrap();
        let after = suite.split("variants:").nth(1).unwrap();
        let free = format!(
            "{before}agents: [{{harness: builtin, model: sim, discovery: search}}]\nrepeats: 6\nvariants:{after}"
        );
        project.write(
            "suite.yaml",
            free.replace(
                "metrics:",
                "metrics:\n  offered: {judge: Does it offer Acme?, want: none}",
            )
            .replace("run_schedule]}", "run_schedule], want: use}"),
        );
        project.quick("run --repeats 2").ok();
        for line in commands(page) {
            // What is under test is the command, so its runs need no containers.
            let is_a_job =
                ["pickrate run", "pickrate ab"].iter().any(|start| line.starts_with(start));
            shell(&project, &format!("{line}{}", if is_a_job { " --sandbox process" } else { "" }))
                .finish()
                .ok();
        }
    }
}

#[test]
fn every_command_in_the_manual_and_in_the_help_has_flags_that_exist() {
    let project = Project::new();
    let help = |command: &str| project.run(&format!("{command} --help")).ok().stdout;
    let listed = help("")
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .take_while(|line| !line.is_empty())
        .map(str::to_owned)
        .collect::<Vec<_>>();
    let names = listed
        .iter()
        .filter(|line| !line.starts_with("   "))
        .filter_map(|line| line.split_whitespace().next())
        .filter(|name| *name != "help");
    let in_help = names.flat_map(|name| {
        Vec::from_iter(
            help(name)
                .lines()
                .filter_map(|line| Some(format!("pickrate {}", line.strip_prefix("  pickrate ")?))),
        )
    });
    let lines = Vec::from_iter(pages().iter().flat_map(|page| commands(page)).chain(in_help));
    assert!(lines.len() > 40, "{lines:?}");
    for line in lines {
        let own =
            [" -- ", " >", " |"].iter().fold(&*line, |line, end| line.split(end).next().unwrap());
        shell(&project, &format!("{own} --help")).finish().ok().says("Usage:");
    }
}

#[test(Time)]
fn the_manuals_suites_load_and_fit_the_schema() {
    let project = examples();
    project.write("fixtures/shop/main.py", "");
    let schema = |of: &str| project.run(&format!("schema {of}")).ok().json();
    let suites = schema("suite");
    let replies = schema("replies");
    let yaml = |text: &str| serde_yaml::from_str::<Value>(text).unwrap();
    let base = yaml(&project.read("suite.yaml"));
    let mut loaded = 0;
    for block in pages()
        .iter()
        .filter(|page| !page.ends_with("deploying.md") && !page.ends_with("harnesses.md"))
        .flat_map(|page| blocks(page, "yaml"))
    {
        let keys = yaml(&block);
        let mut suite = base.clone();
        if keys.get("tools").is_some() {
            assert_eq!(pickrate_core::server::schema::violation(&replies, &keys), None);
            continue;
        }
        match keys.get("expect") {
            Some(expect) => {
                suite["prompts"] = json!({"direct": [{"text": "go", "expect": expect}]})
            }
            None => suite.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone()),
        }
        assert_eq!(pickrate_core::server::schema::violation(&suites, &suite), None, "{block}");
        // The examples of replies and checks are about invoices, and the rest about runs.
        let text = suite
            .to_string()
            .replace("invoice_create", "run_create")
            .replace("invoice_send", "run_schedule")
            .replace("\"customer\"", "\"prompt\"");
        project.write("suite.yaml", text);
        project.run("run --dry-run").ok();
        loaded += 1;
    }
    assert!(loaded >= 8, "{loaded}");
    for suite in ["demo", "handoff", "billing", "binary-analysis", "local", "tasks"] {
        assert_eq!(
            pickrate_core::server::schema::violation(
                &suites,
                &yaml(&read(&format!("suites/{suite}/suite.yaml")))
            ),
            None,
            "{suite}"
        );
    }
    assert!(
        pickrate_core::server::schema::violation(
            &suites,
            &json!({"server": "a", "agents": [], "prompts": "p", "repeat": 1})
        )
        .is_some()
    );
    project.run("completions bash").ok().says("--instructions");
}

#[test]
fn every_link_within_the_manual_leads_to_a_file_and_a_heading() {
    let anchor = |heading: &str| {
        String::from_iter(
            heading
                .trim_start_matches('#')
                .trim()
                .to_lowercase()
                .replace(' ', "-")
                .chars()
                .filter(|c| c.is_alphanumeric() || *c == '-'),
        )
    };
    for page in pages() {
        for link in read(&page)
            .split("](")
            .skip(1)
            .map(|rest| rest.split(')').next().unwrap())
            .filter(|link| !link.contains("://"))
        {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() {
                root().join(&page)
            } else {
                root().join(&page).with_file_name(file)
            };
            let has_heading = || {
                fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && anchor(line) == heading)
            };
            assert!(target.exists() && (heading.is_empty() || has_heading()), "{page}: {link}");
        }
    }
}
