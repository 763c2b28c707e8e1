//! The rankers, against results recorded from the harnesses with their own tools off.

use std::collections::BTreeSet;
use std::fs;

use pickrate_core::discovery::rank::{Index, Ranker, Ranking};
use pickrate_core::server::catalog::{Catalog, Server};
use serde_json::Value;

fn read(path: &str) -> String {
    fs::read_to_string(format!("{}/tests/data/rankings/{path}", env!("CARGO_MANIFEST_DIR")))
        .unwrap()
}

/// Calls `agrees` with each recorded row, the ranker's answer to its query, and the tools' names by place.
fn check(ranker: &str, folder: &str, file: &str, agrees: impl Fn(&Value, &Ranking, &[String])) {
    let catalog: Value = serde_json::from_str(&read(&format!("{folder}/catalog.json"))).unwrap();
    let server = |json: &Value| Server {
        name: json["name"].as_str().unwrap().into(),
        catalog: Catalog::parse(&json.to_string()).unwrap(),
    };
    let servers: Vec<Server> = catalog["servers"].as_array().unwrap().iter().map(server).collect();
    let index = Index::new(&Ranker::named(ranker).unwrap(), &servers);
    let names: Vec<String> =
        index.entries.iter().map(|entry| entry.tool_ref().to_string()).collect();
    let rows: Vec<Value> = read(&format!("{folder}/{file}"))
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert_eq!(rows.len(), 120);
    rows.iter()
        .for_each(|row| agrees(row, &index.rank(row["query"].as_str().unwrap(), None), &names));
}

fn texts(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|name| name.as_str().unwrap()).collect()
}

/// The same tools, but for those that are drawn from a tie which the ranker reported.
fn same_up_to_ties(row: &Value, ranking: &Ranking, names: &[String]) {
    let sure = |tools: Vec<&str>| -> BTreeSet<String> {
        tools
            .into_iter()
            .filter(|tool| ranking.tied.iter().all(|tied| names[*tied] != *tool))
            .map(str::to_owned)
            .collect()
    };
    assert_eq!(ranking.hits.len(), texts(&row["results"]).len(), "{row}");
    assert_eq!(
        sure(ranking.hits.iter().map(|hit| names[*hit].as_str()).collect()),
        sure(texts(&row["results"])),
        "{row}"
    );
}

fn has_score(tool: &str, score: &Value, ranking: &Ranking, names: &[String]) -> bool {
    (f64::from(ranking.scores[names.iter().position(|name| name == tool).unwrap()])
        - score.as_f64().unwrap())
    .abs()
        < 1e-5
}

#[test]
fn claude_code_is_matched_exactly_in_each_version() {
    for ranker in ["claude-code@2.1.358", "claude-code@2.1.301", "claude-code@2.1.294"] {
        check(ranker, "claude-code", "rankings.jsonl", |row, ranking, names| {
            assert_eq!(
                ranking.hits.iter().map(|hit| &names[*hit]).collect::<Vec<_>>(),
                texts(&row["results"]),
                "{row}"
            );
        });
    }
}

#[test]
fn codex_is_matched_up_to_ties() {
    check("codex", "codex", "rankings.jsonl", same_up_to_ties);
}

#[test]
fn codex_has_the_recorded_scores_and_ties_at_the_cut_off() {
    check("codex", "codex", "rankings_detail.jsonl", |row, ranking, names| {
        let tiers = row["tiers"].as_array().unwrap();
        for tier in tiers {
            assert!(
                texts(&tier["tools"]).iter().all(|tool| has_score(
                    tool,
                    &tier["score"],
                    ranking,
                    names
                )),
                "{row}"
            );
        }
        let listed: usize = tiers.iter().map(|tier| texts(&tier["tools"]).len()).sum();
        let straddling = if listed > 8 { texts(&tiers.last().unwrap()["tools"]).len() } else { 0 };
        assert_eq!(ranking.tied.len(), straddling, "{row}");
    });
}

#[test]
fn grok_build_is_matched_up_to_ties_with_its_printed_scores() {
    check("grok-build", "codex", "grok-1.0.41-rankings.jsonl", |row, ranking, names| {
        same_up_to_ties(row, ranking, names);
        for (tool, score) in texts(&row["results"]).iter().zip(row["scores"].as_array().unwrap()) {
            assert!(has_score(tool, score, ranking, names), "{tool} in {row}");
        }
    });
}
