//! What a nightly gate costs, and what would make it cheaper.

use pickrate_core::harness::Agent;
use pickrate_core::job::Gate;
use pickrate_core::suite::Suite;
use pickrate_reports::figures::dollars;
use pickrate_reports::{Block, Table};
use serde::Serialize;

const NIGHTS_A_MONTH: f64 = 30.0;
const MOST_CHANGES: usize = 3;

/// What an earlier job says of one agent's runs.
pub(super) struct RunPrice {
    pub usd: Option<f64>,
    /// The share of that which was spent before the run's metrics were settled.
    pub until_settled: Option<f64>,
}

/// Its costs are `None` unless every agent has an earlier job with a price.
#[derive(Serialize)]
pub(super) struct GateCosts {
    quiet_night_runs: u64,
    quiet_night_usd: Option<f64>,
    month_usd: Option<f64>,
    /// The cheapest first.
    cheaper: Vec<Cheaper>,
}

#[derive(Serialize)]
struct Cheaper {
    change: String,
    month_usd: f64,
    drawback: &'static str,
}

impl GateCosts {
    /// `prices` has an entry for each agent.
    pub(super) fn new(suite: &Suite, gate: &Gate, prices: &[RunPrice]) -> Self {
        let runs = gate.runs_on_a_quiet_night(suite);
        let month = |runs: f64, share: &dyn Fn(&Agent, &RunPrice) -> Option<f64>| {
            let each = suite
                .agents
                .iter()
                .zip(prices)
                .map(|(agent, price)| Some(price.usd? * share(agent, price)?));
            Some(NIGHTS_A_MONTH * runs * each.sum::<Option<f64>>()? / prices.len() as f64)
        };
        let as_they_are = |runs| month(runs, &|_, _| Some(1.0));
        let month_usd = as_they_are(runs);
        let half = Suite { repeats: suite.repeats.div_ceil(2), ..suite.clone() };
        let changes = [
            (
                "--stop-early".to_owned(),
                as_they_are(
                    Gate { stops_early: true, ..gate.clone() }.runs_on_a_quiet_night(suite),
                ),
                "such a job cannot be a baseline",
            ),
            (
                "tier: flex".to_owned(),
                month(runs, &|agent, _| {
                    Some(if agent.tier.is_none() && agent.has_flex() { 0.5 } else { 1.0 })
                }),
                "a request may wait for 15 minutes",
            ),
            (
                "stop: settled".to_owned(),
                month(runs, &|_, price| price.until_settled)
                    .filter(|_| !suite.has_tasks() && suite.amount_thresholds.is_empty()),
                "costs and turns are no longer compared",
            ),
            (
                format!("--repeats {}", half.repeats),
                as_they_are(gate.runs_on_a_quiet_night(&half)),
                "only a larger fall shows",
            ),
        ];
        let cheaper = |(change, price, drawback): (String, Option<f64>, _)| {
            let month_usd = price.filter(|price| Some(price * 1.01) < month_usd)?;
            Some(Cheaper { change, month_usd, drawback })
        };
        let mut cheaper = Vec::from_iter(changes.into_iter().filter_map(cheaper));
        cheaper.sort_by(|a, b| a.month_usd.total_cmp(&b.month_usd));
        cheaper.truncate(MOST_CHANGES);
        let quiet_night_usd = month_usd.map(|month| month / NIGHTS_A_MONTH);
        Self { quiet_night_runs: runs.round() as u64, quiet_night_usd, month_usd, cheaper }
    }

    pub(super) fn blocks(&self) -> Vec<Block> {
        let cost = self.month_usd.map(|_| {
            format!(
                " That is {}, or {} in a month of 30 nights.",
                dollars(self.quiet_night_usd),
                dollars(self.month_usd)
            )
        });
        let runs = self.quiet_night_runs;
        let night = format!(
            "A quiet night makes about {runs} runs, with its share of reruns.{}",
            cost.unwrap_or_default()
        );
        let mut table = Table::new("What would cut the cost most", &["change", ">a month", "~but"]);
        for Cheaper { change, month_usd, drawback } in &self.cheaper {
            table.push([change.clone(), dollars(Some(*month_usd)), (*drawback).to_owned()]);
        }
        [Block::Text(night)].into_iter().chain(table.block()).collect()
    }
}
