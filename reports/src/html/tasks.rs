//! What a page shows of tasks: each arm's success against its cost, and every task's runs.

use std::collections::HashMap;

use pickrate_core::scoring::score::Outcome;
use pickrate_core::stats::Amount;
use pickrate_core::suite::{ArmIndex, Suite};
use pickrate_core::tally::RunRecord;
use pickrate_core::task::prompt::Class;
use serde::Serialize;

use crate::Report;
use crate::figures::{mean, percent};

/// The most tasks in the grid.
const ROWS: usize = 100;

#[derive(Serialize)]
pub(super) struct Tasks<'a> {
    picture: Option<Picture>,
    grid: Grid<'a>,
}

#[derive(Serialize)]
struct Picture {
    amount: &'static str,
    /// The amounts at the left, the middle and the right.
    ticks: [String; 3],
    points: Vec<Point>,
}

/// Coordinates are percentages of the chart, from its top left.
#[derive(Serialize)]
struct Point {
    text: String,
    style: usize,
    x: f64,
    left: f64,
    right: f64,
    y: f64,
    top: f64,
    bottom: f64,
}

#[derive(Serialize)]
struct Grid<'a> {
    arms: Vec<String>,
    rows: Vec<Row<'a>>,
    more: usize,
}

#[derive(Serialize)]
struct Row<'a> {
    id: &'a str,
    arms: Vec<Vec<Mark>>,
}

#[derive(Clone, Serialize)]
struct Mark {
    number: u32,
    mark: char,
    meaning: &'static str,
    tone: &'static str,
}

pub(super) fn of(report: Report<'_>) -> Option<Tasks<'_>> {
    (report.job.suite.has_tasks() && report.job.tune().is_none()).then(|| Tasks {
        // Where nothing has a price, tokens stand for cost.
        picture: picture(report, Amount::Cost).or_else(|| picture(report, Amount::Tokens)),
        grid: grid(report),
    })
}

fn name(suite: &Suite, arm: ArmIndex) -> String {
    let agent = &suite.agents[arm.agent].name;
    let variant = &suite.variants[arm.variant].name;
    match (suite.agents.len(), suite.variants.len()) {
        (_, 1) => agent.clone(),
        (1, _) => variant.clone(),
        _ => format!("{agent}, {variant}"),
    }
}

/// `None` if the amount of any arm is unknown, or that of all is zero.
fn picture(Report { job, results, .. }: Report<'_>, amount: Amount) -> Option<Picture> {
    let suite = &job.suite;
    let metric = &suite.metrics[suite.headline(Class::Task)].name;
    let rows = |arm: ArmIndex| {
        let agent = &suite.agents[arm.agent].name;
        let variant = &suite.variants[arm.variant].name;
        let rate = results.rate(agent, variant, Class::Task, metric)?;
        Some((arm, rate, results.amount(agent, variant, Some(Class::Task), amount)?))
    };
    let rows = Vec::from_iter(suite.arms().filter_map(rows));
    let ends = rows.iter().map(|(.., row)| Some(row.similar_prompts?[1].min(2.0 * row.mean?)));
    let widest = 1.05
        * ends
            .collect::<Option<Vec<f64>>>()?
            .into_iter()
            .reduce(f64::max)
            .filter(|end| *end > 0.0)?;
    let x = |amount: f64| (1000.0 * (amount / widest).min(1.0)).round() / 10.0;
    let y = |rate: f64| (1000.0 * (1.0 - rate)).round() / 10.0;
    let points = rows.iter().filter_map(|(arm, rate, row)| {
        let [left, right] = row.similar_prompts?.map(x);
        let [bottom, top] = rate.similar_prompts.map(y);
        let unit = if amount == Amount::Tokens { " tokens" } else { "" };
        let text = format!(
            "{}: {} solved, at {}{unit} a run",
            name(suite, *arm),
            percent(rate.estimate?),
            mean(amount, row.mean)
        );
        Some(Point {
            text,
            style: arm.variant % 4,
            x: x(row.mean?),
            left,
            right,
            y: y(rate.estimate?),
            top,
            bottom,
        })
    });
    let ticks = [0.0, widest / 2.0, widest].map(|tick| mean(amount, Some(tick)));
    Some(Picture { amount: amount.name(), ticks, points: points.collect() })
}

fn grid(Report { job, runs, .. }: Report<'_>) -> Grid<'_> {
    let suite = &job.suite;
    let metric = &suite.metrics[suite.headline(Class::Task)].name;
    let mut marks: HashMap<(usize, ArmIndex), Vec<Mark>> = HashMap::new();
    for record @ RunRecord { number, run, score, .. } in runs {
        let Some(score) = score.as_ref().filter(|_| !record.is_rerun(suite)) else { continue };
        let (mark, meaning, tone) = match score.outcomes.get(metric) {
            Some(Outcome::Yes) => ('●', "solved", "good"),
            Some(Outcome::No) => ('○', "not solved", "bad"),
            Some(Outcome::Unsettled) => ('…', "not solved at the cap", ""),
            Some(Outcome::Unjudged) => ('?', "unjudged", ""),
            Some(Outcome::Unverified) => ('?', "not verified", ""),
            None => ('!', "error", ""),
        };
        marks.entry((run.prompt, run.arm())).or_default().push(Mark {
            number: *number,
            mark,
            meaning,
            tone,
        });
    }
    let mut tasks = suite.prompts.iter().enumerate().filter(|(_, prompt)| prompt.task.is_some());
    let rows = tasks.by_ref().take(ROWS).map(|(place, prompt)| Row {
        id: &prompt.id,
        arms: suite.arms().map(|arm| marks.remove(&(place, arm)).unwrap_or_default()).collect(),
    });
    Grid {
        arms: suite.arms().map(|arm| name(suite, arm)).collect(),
        rows: rows.collect(),
        more: tasks.count(),
    }
}
