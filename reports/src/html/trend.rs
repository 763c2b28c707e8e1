//! A suite's trend: a chart for each agent, metric and class, and for each amount, with a band a variant and a mark at each change.

use indexmap::{IndexMap, IndexSet};
use pickrate_core::results::trend::{self, Trend};
use pickrate_core::stats::{Amount, Interval};
use pickrate_core::task::prompt::Class;
use pickrate_core::text::count;
use serde::Serialize;
use serde_json::json;

use super::{Place, render};
use crate::figures::{mean, percent, span};
use crate::{JobLine, RenderError};

#[derive(Serialize)]
struct Chart<'a> {
    title: String,
    /// The values at the bottom, the middle and the top.
    ticks: [String; 3],
    series: Vec<Series<'a>>,
}

/// One variant's line in a chart. Coordinates are percentages of the chart, from its top left.
#[derive(Serialize)]
struct Series<'a> {
    variant: &'a str,
    /// Which of the styles it is drawn in.
    style: usize,
    /// The unbroken parts of the line. It breaks between jobs that the gate would not pair.
    stretches: Vec<Stretch>,
    points: Vec<Point>,
}

#[derive(Serialize)]
struct Stretch {
    line: String,
    band: String,
}

#[derive(Serialize)]
struct Point {
    night: usize,
    is_joined: bool,
    regressed: bool,
    x: f64,
    y: f64,
    top: f64,
    bottom: f64,
    text: String,
}

/// A rate or an amount in one job.
struct Value {
    night: usize,
    is_joined: bool,
    regressed: bool,
    estimate: f64,
    interval: Interval,
    text: String,
}

/// What a row of charts is of. The simulated ones sort last.
#[derive(PartialEq, Eq, Hash)]
struct RowKey<'a> {
    simulated: bool,
    agent: &'a str,
    /// `None` for the amounts.
    metric: Option<&'a str>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Charted {
    Rate(Class),
    Amount(Amount),
}

/// Each variant's values, the oldest first.
type Values<'a> = IndexMap<&'a str, Vec<Value>>;

/// `jobs` has the line of each of the trend's jobs. `left_out` is the number of the suite's other jobs.
pub fn trend(trend: &Trend, jobs: &[JobLine], left_out: usize) -> Result<String, RenderError> {
    let x = |night: usize| hundredths((night as f64 + 0.5) / trend.nights.len() as f64);
    let mut rows: IndexMap<RowKey<'_>, IndexMap<Charted, Values<'_>>> = IndexMap::new();
    let mut variants = IndexSet::new();
    // Start from the latest night, so that its metrics and variants come first.
    for (night, found) in trend.nights.iter().enumerate().rev() {
        let mut add = |key, charted, variant, value: Option<Value>| {
            variants.insert(variant);
            let values = rows
                .entry(key)
                .or_default()
                .entry(charted)
                .or_default()
                .entry(variant)
                .or_default();
            values.splice(..0, value);
        };
        for trend::Point { rate, simulated, is_joined, regressed } in &found.points {
            let value = rate.estimate.map(|estimate| Value {
                night,
                is_joined: *is_joined,
                regressed: *regressed,
                estimate,
                interval: rate.these_prompts,
                text: format!(
                    "{}/{}, {} ({})",
                    rate.successes,
                    rate.runs,
                    percent(estimate),
                    span(rate.these_prompts)
                ),
            });
            let key =
                RowKey { simulated: *simulated, agent: &rate.agent, metric: Some(&rate.metric) };
            add(key, Charted::Rate(rate.class), &*rate.variant, value);
        }
        for trend::AmountPoint { row, simulated, is_joined, regressed } in &found.amounts {
            let Some(estimate) = row.mean.filter(|mean| *mean > 0.0) else { continue };
            let interval =
                row.similar_prompts.filter(|[_, high]| high.is_finite()).unwrap_or([estimate; 2]);
            let text = format!("{} a run", mean(row.amount, row.mean));
            let value = Value {
                night,
                is_joined: *is_joined,
                regressed: *regressed,
                estimate,
                interval,
                text,
            };
            let key = RowKey { simulated: *simulated, agent: &row.agent, metric: None };
            add(key, Charted::Amount(row.amount), &*row.variant, Some(value));
        }
    }
    rows.sort_by_cached_key(|key, _| (key.simulated, key.metric.is_none()));
    let rows = rows.into_iter().map(|(RowKey { simulated, agent, metric }, mut charts)| {
        charts.sort_by_cached_key(|charted, _| match charted {
            Charted::Rate(class) => *class as usize,
            Charted::Amount(amount) => *amount as usize,
        });
        let charts = Vec::from_iter(
            charts.iter().map(|(charted, values)| chart(*charted, values, &variants, x)),
        );
        json!({"agent": agent, "metric": metric, "simulated": simulated, "charts": charts})
    });
    let mut marks = 0;
    let nights = trend.nights.iter().enumerate().map(|(place, night)| {
        marks += usize::from(!night.changes.is_empty());
        let line = jobs.iter().find(|line| line.id == night.job);
        json!({
            "job": night.job, "day": night.created.get(..10), "time": night.created.get(11..16), "status": night.status,
            "x": x(place), "changes": night.changes, "mark": marks, "before": night.before, "rewordings": night.rewordings,
            "name": line.map(|line| &line.name), "marks": line.map(JobLine::marks).unwrap_or_default(),
            "baseline": line.map(|line| line.baseline), "gate": line.map(|line| &line.gate),
        })
    });
    let page = json!({
        "title": format!("{}: trend", trend.suite),
        "rows": Vec::from_iter(rows),
        "nights": Vec::from_iter(nights),
        "variants": variants,
        "left_out": (left_out > 0).then(|| count(left_out, "other job")),
    });
    render("trend.html", &page, Place::Viewer)
}

fn chart<'a>(
    charted: Charted,
    values: &Values<'a>,
    variants: &IndexSet<&str>,
    x: impl Fn(usize) -> f64 + Copy,
) -> Chart<'a> {
    let highest = values.values().flatten().map(|value| value.estimate).fold(0.0, f64::max);
    let (title, top) = match charted {
        Charted::Rate(class) => (class.plural(), 1.0),
        Charted::Amount(amount) => (amount.name().to_owned(), 1.25 * highest),
    };
    let ticks = [0.0, top / 2.0, top].map(|tick| match charted {
        Charted::Rate(_) => format!("{:.0}%", tick * 100.0),
        Charted::Amount(amount) => mean(amount, Some(tick)),
    });
    let series = values.iter().map(|(variant, values)| {
        let point = |value: &Value| {
            let y = |own: f64| hundredths(1.0 - (own / top).min(1.0));
            let [bottom, top] = value.interval.map(y);
            let Value { night, is_joined, regressed, .. } = *value;
            Point {
                night,
                is_joined,
                regressed,
                x: x(night),
                y: y(value.estimate),
                top,
                bottom,
                text: format!("{variant}: {}", value.text),
            }
        };
        series(
            variant,
            variants.get_index_of(variant).unwrap_or(0),
            values.iter().map(point).collect(),
        )
    });
    Chart { title, ticks, series: series.collect() }
}

fn series(variant: &str, style: usize, points: Vec<Point>) -> Series<'_> {
    let stretch = |points: &[Point]| {
        let path = |y: fn(&Point) -> f64| {
            points.iter().map(move |point| format!("{},{} ", point.x, y(point)))
        };
        Stretch {
            line: path(|p| p.y).collect(),
            band: path(|p| p.top).chain(path(|p| p.bottom).rev()).collect(),
        }
    };
    let stretches = points.chunk_by(|_, next| next.is_joined).map(stretch).collect();
    Series { variant, style: style % 4, stretches, points }
}

fn hundredths(share: f64) -> f64 {
    (share * 10_000.0).round() / 100.0
}
