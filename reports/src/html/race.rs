//! A tune's race as a picture: a line for each candidate, from round to round, until it drops out.

use pickrate_core::results::TuneReport;
use serde::Serialize;

use crate::figures::points;

/// Coordinates are percentages of the chart, from its top left.
#[derive(Serialize)]
pub(super) struct Race<'a> {
    /// Where each round stands.
    rounds: Vec<f64>,
    /// The scores at the top and at the bottom.
    scale: [String; 2],
    /// The winner's is last, and so on top.
    lines: Vec<Line<'a>>,
}

#[derive(Serialize)]
struct Line<'a> {
    name: &'a str,
    won: bool,
    /// What stands at its end: above the winner's line, and below the runner-up's.
    label: Option<String>,
    points: Vec<(f64, f64, String)>,
}

pub(super) fn of(tune: &TuneReport) -> Option<Race<'_>> {
    let scores = || {
        tune.candidates
            .iter()
            .flat_map(|candidate| &candidate.rounds)
            .filter_map(|round| round.score)
    };
    let top = (scores().reduce(f64::max)? * 10.0).ceil() / 10.0;
    let bottom = ((scores().reduce(f64::min)? * 10.0).floor() / 10.0).min(top - 0.1);
    let count = tune.candidates.iter().map(|candidate| candidate.rounds.len()).max()?;
    let rounds = Vec::from_iter(
        (0..count).map(|round| (100.0 * (round as f64 + 0.5) / count as f64).round()),
    );
    let mut lines = Vec::from_iter(tune.candidates.iter().map(|candidate| {
        let scored =
            candidate.rounds.iter().zip(&rounds).filter_map(|(round, x)| Some((*x, round.score?)));
        let name = &candidate.name;
        let won = tune.winner.as_ref() == Some(name);
        let is_second = tune.runner_up.as_ref() == Some(name);
        let tied = if is_second && tune.tie { ", tied" } else { "" };
        Line {
            name,
            won,
            label: (won || is_second).then(|| format!("{name}{tied}")),
            points: scored
                .map(|(x, score)| {
                    (x, (1000.0 * (top - score) / (top - bottom)).round() / 10.0, points(score))
                })
                .collect(),
        }
    }));
    lines.retain(|line| !line.points.is_empty());
    lines.sort_by_key(|line| line.won);
    Some(Race { rounds, scale: [top, bottom].map(|end| format!("{:.0}", end * 100.0)), lines })
}
