//! Writes a wording that is adopted, or worth another final, beside the job's report, and finds the old one in the author's source.

use std::fs;
use std::path::Path;

use pickrate_core::experiment::adoption::Assessment;
use pickrate_core::experiment::tune::Patch;
use pickrate_core::results::{Results, TuneReport};
use pickrate_core::subject::SKILL_FILE;
use walkdir::{DirEntry, WalkDir};

use crate::commands::output;
use crate::error::Result;
use crate::store::StoredJob;
use crate::suites;

const FILES_SEARCHED: usize = 20_000;
const FILE_BYTES: u64 = 1 << 20;
/// Source code breaks a long string over lines, so only its start is sought.
const SOUGHT_CHARACTERS: usize = 40;
const PLACES_SHOWN: usize = 3;
const NO_SOURCES: [&str; 8] =
    [".git", ".pickrate", ".venv", "__pycache__", "dist", "node_modules", "target", "venv"];

pub(crate) fn save_the_winner(
    StoredJob { job, state, runs, .. }: &StoredJob,
    results: &mut Results,
    reports: &Path,
) -> Result<()> {
    let winner = job.tune().and_then(|tune| tune.finalist(&job.suite, runs));
    let is_worth_another_final = results.decisions.iter().any(Assessment::lacks_only_evidence);
    let is_kept = |report: &&mut TuneReport| report.patch.is_some() || is_worth_another_final;
    let Some((report, winner)) = results.tune.as_mut().filter(is_kept).zip(winner) else {
        return Ok(());
    };
    let Patch { variant, replaced, file, .. } =
        Patch::new(&job.suite.variants[0], &job.suite.variants[winner]);
    for (name, text) in [("variant.yaml".to_owned(), variant), file] {
        let path = reports.join(&state.id.0).join(name);
        output::write(&path, text.as_bytes())?;
        report.files.push(path.display().to_string());
    }
    report.sources = find(&replaced, suites::project_of(Path::new(&job.folder)));
    Ok(())
}

/// A line for each of `texts` that stands in a file below `project`.
fn find(texts: &[(String, String)], project: &Path) -> Vec<String> {
    let start = |text: &str| {
        String::from_iter(
            text.trim_start()
                .chars()
                .take_while(|c| !"\n\"'\\".contains(*c))
                .take(SOUGHT_CHARACTERS),
        )
    };
    let mut found =
        Vec::from_iter(texts.iter().map(|(what, text)| (what, start(text), Vec::new())));
    let is_source = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0 || !NO_SOURCES.contains(&&*name)
    };
    let entries =
        WalkDir::new(project).sort_by_file_name().into_iter().filter_entry(is_source).flatten();
    let small = entries.filter(|entry| {
        entry.metadata().is_ok_and(|about| about.is_file() && about.len() <= FILE_BYTES)
    });
    for entry in small.take(FILES_SEARCHED) {
        let Ok(text) = fs::read_to_string(entry.path()) else { continue };
        let path = entry.path().strip_prefix(project).unwrap_or(entry.path()).display();
        for (_, sought, places) in found.iter_mut().filter(|(_, sought, _)| sought.len() > 3) {
            places.extend(
                text.lines()
                    .position(|line| line.contains(sought.as_str()))
                    .map(|line| format!("{path}:{}", line + 1)),
            );
        }
    }
    found
        .into_iter()
        .filter(|(.., places)| !places.is_empty())
        .map(|(what, _, places)| format!("{what}: {}", likeliest(places)))
        .collect()
}

/// The first few places. Documents come last, since a report or a README only quotes the text.
fn likeliest(mut places: Vec<String>) -> String {
    let is_a_document = |place: &String| {
        [".html:", ".md:", ".xml:", ".csv:", ".jsonl:"].iter().any(|ending| place.contains(ending))
    };
    places.sort_by_key(|place| is_a_document(place) && !place.contains(SKILL_FILE));
    let more = places.len().saturating_sub(PLACES_SHOWN);
    places.truncate(PLACES_SHOWN);
    places.extend((more > 0).then(|| format!("and {more} more")));
    places.join(", ")
}

#[cfg(test)]
mod tests {
    #[test]
    fn source_comes_before_reports_and_the_rest_are_counted() {
        let places =
            ["a.md:1", "b.html:2", "c.md:3", "server.py:4", "x/SKILL.md:5"].map(str::to_owned);
        assert_eq!(
            super::likeliest(places.into()),
            "server.py:4, x/SKILL.md:5, a.md:1, and 2 more"
        );
    }
}
