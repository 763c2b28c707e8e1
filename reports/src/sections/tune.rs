//! A tune's verdict, its winning wording and its race.

use pickrate_core::experiment::ab::Change;
use pickrate_core::results::{Candidate, ComparisonRow, Results, TuneReport, TuneVerdict};
use pickrate_core::task::prompt::Class;
use pickrate_core::text::{brief, count};

use super::{Extent, comparisons};
use crate::decisions::TuneWording;
use crate::document::{Block, Table, Tone};
use crate::figures::{change_in_points, fraction, points, points_span};

/// The most that a screen shows.
const DIFF_LINES: usize = 4;
const CLAIMS: usize = 3;
const SOURCES: usize = 2;

pub(super) fn answer(results: &Results) -> Vec<Block> {
    let Some(tune) = &results.tune else { return Vec::new() };
    let tone = if tune.verdict == Some(TuneVerdict::Adopt) { Tone::Good } else { Tone::Neutral };
    let TuneWording { lead, reason, next_step } = TuneWording::of(results, tune);
    let gains = results.agents.iter().filter_map(|agent| gain(results, tune, &agent.name));
    let gains = Vec::from_iter(gains.filter(|_| tune.verdict.is_some()));
    [Block::answer(tone, lead, format!("{reason} {next_step}").trim())]
        .into_iter()
        .chain((!gains.is_empty()).then_some(Block::List(gains)))
        .collect()
}

/// The gain on the sealed prompts, with the negatives beside it.
fn gain(results: &Results, tune: &TuneReport, agent: &str) -> Option<String> {
    let find = |class| {
        tune.sealed.comparisons.iter().find(|row| (&*row.agent, row.class) == (agent, class))
    };
    let change = |row: &ComparisonRow| {
        format!("{}, {}", comparisons::counts(results, row), change_in_points(row.estimate))
    };
    let indirect = find(Class::Indirect)?;
    let negative = find(Class::Negative)?;
    Some(format!(
        "{agent}: indirect {} ({} for these prompts, {} for similar ones). Negative {} ({}).",
        change(indirect),
        points_span(indirect.these_prompts),
        points_span(indirect.similar_prompts),
        change(negative),
        points_span(negative.these_prompts)
    ))
}

pub(super) fn runner_up(results: &Results) -> Option<Block> {
    let tune = results.tune.as_ref()?;
    let winner = tune.winner.as_ref()?;
    let second = tune.runner_up.as_ref()?;
    Some(Block::Text(match tune.tie {
        true => format!(
            "`{second}` tied with `{winner}` in the race. Only `{winner}` went to the final, because it was entered first."
        ),
        false => format!("The runner-up in the race was `{second}`."),
    }))
}

/// All that the author needs to take over an adopted wording.
pub(super) fn winner(results: &Results, extent: Extent) -> Vec<Block> {
    let Some((tune, patch)) =
        results.tune.as_ref().and_then(|tune| Some((tune, tune.patch.clone()?)))
    else {
        return Vec::new();
    };
    let mut blocks = match extent {
        Extent::All => tune.changes.iter().cloned().map(Block::Diff).collect(),
        Extent::Screen => vec![Block::Diff(in_short(&tune.changes))],
    };
    blocks.extend(Block::first_of(
        "Check that these new claims are true",
        tune.claims.clone(),
        extent.or_all(CLAIMS),
    ));
    blocks.extend(Block::first_of(
        "Where your source has the old text",
        tune.sources.clone(),
        extent.or_all(SOURCES),
    ));
    let length = tune
        .tokens
        .map(|[old, new]| format!("The new wording is about {new} tokens long, against {old}."));
    let files = (!tune.files.is_empty()).then(|| {
        format!(" It is in {}. None of your files was changed.", tune.files.join(" and "))
    });
    blocks.push(Block::Text(length.into_iter().chain(files).collect()));
    blocks.extend(
        (extent == Extent::All)
            .then(|| Block::Quote { title: "As a variant to paste".into(), text: patch }),
    );
    blocks
}

/// The first changed lines of all the changes, as one.
fn in_short(changes: &[Change]) -> Change {
    let changed = Vec::from_iter(
        changes.iter().flat_map(|change| &change.lines).filter(|line| !line.starts_with(' ')),
    );
    let part = if changed.len() > DIFF_LINES {
        format!(" ({DIFF_LINES} of {})", count(changed.len(), "changed line"))
    } else {
        String::new()
    };
    let what = Vec::from_iter(changes.iter().map(|change| &*change.what)).join("; ");
    let line = |line: &&String| format!("{}{}", &line[..1], brief(&line[1..], 94));
    Change {
        what: format!("{}{part}", brief(&what, 70)),
        lines: changed.iter().take(DIFF_LINES).map(line).collect(),
    }
}

/// Every candidate, those that lasted longest first.
pub(super) fn race(results: &Results) -> Vec<Block> {
    let Some(tune) = &results.tune else { return Vec::new() };
    let mut raced =
        Vec::from_iter(tune.candidates.iter().filter(|candidate| candidate.dropped.is_none()));
    let rank = |candidate: &Candidate| {
        (candidate.rounds.len(), candidate.rounds.last().and_then(|last| last.score))
    };
    raced.sort_by(|a, b| rank(b).partial_cmp(&rank(a)).unwrap_or(std::cmp::Ordering::Equal));
    let mut table = Table::new(
        "The race, on the open prompts",
        &["candidate", ">rounds", ">indirect", ">negative", ">score"],
    );
    for (name, rounds, last) in
        raced.iter().filter_map(|one| Some((&one.name, one.rounds.len(), one.rounds.last()?)))
    {
        table.push([
            name.clone(),
            rounds.to_string(),
            fraction(last.indirect),
            fraction(last.negative),
            last.score.map_or("?".into(), points),
        ]);
    }
    let note = "The score is the indirect rate less twice the negative rate, in points. These figures chose the winner, so they flatter it: only the sealed prompts measure its gain.";
    let dropped = tune
        .candidates
        .iter()
        .filter_map(|one| Some(format!("{}: {}", one.name, one.dropped.as_ref()?)));
    let standings = table.block().into_iter().flat_map(|table| [table, Block::Note(note.into())]);
    let wordings = raced.iter().flat_map(|one| {
        one.changes.iter().map(|change| {
            Block::Diff(Change {
                what: format!("{}: {}", one.name, change.what),
                lines: change.lines.clone(),
            })
        })
    });
    standings
        .chain(wordings)
        .chain(Block::first_of("Dropped before the race", dropped.collect(), usize::MAX))
        .collect()
}
