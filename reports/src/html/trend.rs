//! A suite's trend: a chart for each agent, metric and class, with a band a variant and a mark at each change.

use indexmap::IndexMap;
use pickrate_core::results::trend::{self, Trend};
use pickrate_core::task::prompt::Class;
use pickrate_core::text::count;
use serde::Serialize;
use serde_json::json;

use super::{Place, render};
use crate::figures::{percent, span};
use crate::{JobLine, RenderError};

#[derive(Serialize)]
struct Chart<'a> {
    class: Class,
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
    x: f64,
    y: f64,
    top: f64,
    bottom: f64,
    text: String,
}

type Rates<'a> = IndexMap<&'a str, Vec<(usize, &'a trend::Point)>>;

/// `jobs` has the line of each of the trend's jobs. `left_out` is the number of the suite's other jobs.
pub fn trend(trend: &Trend, jobs: &[JobLine], left_out: usize) -> Result<String, RenderError> {
    let x = |night: usize| hundredths((night as f64 + 0.5) / trend.nights.len() as f64);
    let mut rates: IndexMap<(bool, &str, &str), IndexMap<Class, Rates<'_>>> = IndexMap::new();
    let mut variants = indexmap::IndexSet::new();
    // Start from the latest night, so that its metrics and variants come first.
    for (night, found) in trend.nights.iter().enumerate().rev() {
        for point @ trend::Point { rate, simulated, .. } in &found.points {
            variants.insert(&*rate.variant);
            let classes = rates.entry((*simulated, &rate.agent, &rate.metric)).or_default();
            classes
                .entry(rate.class)
                .or_default()
                .entry(&rate.variant)
                .or_default()
                .insert(0, (night, point));
        }
    }
    rates.sort_by_cached_key(|(simulated, ..), _| *simulated);
    let rows = rates.into_iter().map(|((simulated, agent, metric), mut classes)| {
        classes.sort_keys();
        let charts = classes.into_iter().map(|(class, rates)| {
            let series = rates.into_iter().map(|(variant, rates)| {
                series(variant, variants.get_index_of(variant).unwrap_or(0), &rates, x)
            });
            Chart { class, series: series.collect() }
        });
        json!({"agent": agent, "metric": metric, "simulated": simulated, "charts": Vec::from_iter(charts)})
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

fn series<'a>(
    variant: &'a str,
    style: usize,
    rates: &[(usize, &trend::Point)],
    x: impl Fn(usize) -> f64,
) -> Series<'a> {
    let y = |rate: f64| hundredths(1.0 - rate);
    let point = |&(night, trend::Point { rate, is_joined, .. }): &(usize, &trend::Point)| {
        let [low, high] = rate.these_prompts;
        let estimate = rate.estimate?;
        let text = format!(
            "{variant}: {}/{}, {} ({})",
            rate.successes,
            rate.runs,
            percent(estimate),
            span([low, high])
        );
        Some(Point {
            night,
            is_joined: *is_joined,
            x: x(night),
            y: y(estimate),
            top: y(high),
            bottom: y(low),
            text,
        })
    };
    let points: Vec<Point> = rates.iter().filter_map(point).collect();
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
