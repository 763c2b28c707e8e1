//! The manual's worked examples print what the manual says.
//!
//! A block marked `file=NAME` is saved, and each command in a `console` block is run, in the order of the page.
//! With `INSTA_UPDATE=always`, an output that has changed is written back to the page.

use std::fs;
use std::path::Path;

use regex::Regex;

use crate::screens::VARYING;
use crate::support::cluster::REPOSITORY;
use crate::support::project::EXECUTABLE;
use crate::support::{Project, mcp};

fn words(output: &str) -> Vec<String> {
    let steady = VARYING.iter().fold(output.replace('\n', " "), |text, (varying, stand_in)| {
        Regex::new(varying).unwrap().replace_all(&text, *stand_in).into_owned()
    });
    steady.split_whitespace().map(str::to_owned).collect()
}

fn follow(page: &str, project: &Project) {
    // What is under test is the output, so the runs need no containers.
    let pickrate = format!(
        r#"pickrate() {{ case $1 in run|ab|tune|see) set -- "$@" --sandbox process;; esac; {EXECUTABLE} "$@"; }}"#
    );
    let path = format!("{REPOSITORY}/docs/{page}");
    let mut parts =
        Vec::from_iter(fs::read_to_string(&path).unwrap().split("```").map(str::to_owned));
    let mut commands = 0;
    for block in parts.iter_mut().skip(1).step_by(2) {
        let (kind, body) = block.split_once('\n').unwrap();
        if let Some((_, name)) = kind.split_once(" file=") {
            project.write(name, body);
        } else if kind == "console" {
            let lines = Vec::from_iter(body.lines().filter_map(|line| line.strip_prefix("$ ")));
            let run = |line: &&str| {
                format!(
                    "$ {line}\n{}",
                    project
                        .spawn(Path::new("/bin/sh"), &["-c", &format!("{pickrate}; {line}")])
                        .finish()
                        .ok()
                        .stdout
                )
            };
            let printed = String::from_iter(lines.iter().map(run));
            commands += lines.len();
            if words(&printed) != words(body) {
                assert!(
                    std::env::var_os("INSTA_UPDATE").is_some_and(|how| how == "always"),
                    "{page} has:\n{body}\nand pickrate prints:\n{printed}"
                );
                *block = format!("console\n{printed}");
            }
        }
    }
    assert!(commands > 0);
    if parts.join("```") != fs::read_to_string(&path).unwrap() {
        fs::write(path, parts.join("```")).unwrap();
    }
}

#[test(Pip, Venv)]
fn the_guide_takes_a_real_server_from_init_to_a_gate() {
    let project = Project::new();
    let path = format!("{}:{}", mcp::installed(&project).display(), std::env::var("PATH").unwrap());
    follow("guide.md", &project.env("PATH", &path));
}

#[test(Time)]
fn the_examples_of_conversations_subjects_and_import_are_true() {
    ["prompts.md", "subjects.md"].iter().for_each(|page| follow(page, &Project::new()));
}
