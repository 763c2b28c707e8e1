//! `search`, offline and in real harnesses.

use pickrate_core::digest;
use serde_json::json;

use crate::support::Project;
use crate::{median, show, suite, timed};

pub(crate) fn measure() {
    let project = Project::new();
    let catalog = std::fs::read_to_string(suite("billing/suite.yaml")).unwrap()
        + include_str!("../../../docs/discovery.md");
    let words: indexmap::IndexSet<&str> =
        catalog.split(|c: char| !c.is_ascii_lowercase()).filter(|word| word.len() > 2).collect();
    let phrase = |seed: u64, length: usize, between: &str| {
        let word = |place: usize| {
            words[digest::derive(seed, &[between, &length.to_string(), &place.to_string()])
                as usize
                % words.len()]
        };
        Vec::from_iter((0..length).map(word)).join(between)
    };
    let tools = (0..500)
        .map(|tool| json!({"name": phrase(tool, 3, "_"), "description": phrase(tool, 30, " ")}));
    project.write("large.json", json!(Vec::from_iter(tools)).to_string());
    project.write(
        "q.tsv",
        String::from_iter(
            (0..10_000).map(|query| {
                format!("{}\t{}\n", phrase(query % 500, 3, "_"), phrase(query, 4, " "))
            }),
        ),
    );
    for harness in ["claude-code", "codex", "grok-build"] {
        let search = || {
            project
                .run(&format!(
                    "search large.json --offline --decoys none --queries q.tsv --harness \
                     {harness} --json"
                ))
                .ok()
        };
        show(
            format!("10,000 queries over 500 tools, offline, as {harness}"),
            format!("{:.2?}", median((0..3).map(|_| timed(search).0))),
        );
    }
    let folder = suite("binary-analysis");
    for harness in ["claude-code@2.1.358", "codex@0.169.0"] {
        let search = || {
            project
                .run(&format!(
                    "search {folder} --queries {folder}/queries.tsv --harness {harness} --variant \
                     plumbing --json"
                ))
                .ok()
        };
        show(
            format!("180 queries in {harness}, with its image built"),
            format!("{:.2?}", median((0..3).map(|_| timed(search).0))),
        );
    }
}
