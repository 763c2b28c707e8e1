//! What is under way, on stderr: a bar in a terminal, and plain lines anywhere else.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use pickrate_core::scoring::score::Outcome;
use pickrate_core::suite::ArmIndex;
use pickrate_core::suite::Suite;
use pickrate_core::tally::RunRecord;
use pickrate_core::task::prompt::Class;
use pickrate_core::text;
use pickrate_core::transcript::Ending;
use pickrate_worker::images::Observer;

use super::output;

const TICK: Duration = Duration::from_millis(120);
/// Plain lines come at each tenth of the runs, and at least this often while runs are ending.
const LINE_EVERY: Duration = Duration::from_secs(30);
/// The most arms whose running rates are shown.
const ARMS_SHOWN: usize = 6;

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar())
}

fn bar(template: &str) -> ProgressBar {
    let bar = ProgressBar::no_length()
        .with_style(style(template))
        .with_finish(indicatif::ProgressFinish::AndClear);
    bar.enable_steady_tick(TICK);
    bar
}

/// Shows downloads and image builds until it is dropped.
pub(crate) fn preparation() -> Observer {
    const SPINNER: &str = "{spinner} {msg} {elapsed:.dim}";
    let bar = bar(SPINNER).with_message("Preparing");
    let last = Mutex::new(String::new());
    Arc::new(move |activity, bytes| {
        let activity = pickrate_reports::terminal::plain(activity);
        let mut last = last.lock().unwrap_or_else(PoisonError::into_inner);
        if bar.is_hidden() && *last != activity {
            output::note(&activity);
        }
        last.clone_from(&activity);
        bar.set_message(activity);
        bar.set_style(style(if bytes.is_some() {
            "{spinner} {msg} {bar:30} {bytes}/{total_bytes}"
        } else {
            SPINNER
        }));
        if let Some((done, total)) = bytes {
            bar.set_length(total);
            bar.set_position(done);
        }
    })
}

/// For each class, the number of successes and of scored runs.
type ByClass = BTreeMap<Class, (u32, u32)>;

/// Runs that have ended, with the headline metric's counts so far.
pub(crate) struct Progress {
    bar: ProgressBar,
    counts: BTreeMap<ArmIndex, ByClass>,
    errors: u32,
    last_line: (Instant, u64),
}

impl Progress {
    pub(crate) fn new(suite: &Suite, runs: &[RunRecord], total: usize) -> Self {
        let bar =
            bar("{spinner} {bar:40} {pos}/{len} runs, {elapsed} so far, about {eta} left\n{msg}");
        bar.set_length(total as u64);
        let mut progress =
            Self { bar, counts: BTreeMap::new(), errors: 0, last_line: (Instant::now(), 0) };
        runs.iter().filter(|run| run.is_scored()).for_each(|record| progress.count(suite, record));
        progress.last_line.1 = progress.bar.position();
        progress.bar.reset_eta();
        progress
    }

    pub(crate) fn scored(&mut self, suite: &Suite, record: &RunRecord) {
        self.count(suite, record);
        let done = self.bar.position();
        let total = self.bar.length().unwrap_or(0);
        let tenth = |runs: u64| runs * 10 / total.max(1);
        if !self.bar.is_hidden() {
            self.bar.set_message(
                self.rates(suite)
                    .iter()
                    .map(|line| text::brief(line, 98))
                    .collect::<Vec<_>>()
                    .join("\n"),
            );
        } else if tenth(done) > tenth(self.last_line.1) || self.last_line.0.elapsed() > LINE_EVERY {
            self.last_line = (Instant::now(), done);
            output::note(
                format!("{done}/{total} runs. {}", self.rates(suite).join("; ")).trim_end(),
            );
        }
    }

    pub(crate) fn say(&self, message: &str) {
        self.bar.suspend(|| output::note(message));
    }

    fn count(&mut self, suite: &Suite, RunRecord { run, score, .. }: &RunRecord) {
        let Some(score) = score else { return };

        let classes = self.counts.entry(run.arm()).or_default();
        let (yes, runs) = classes.entry(suite.prompts[run.prompt].class).or_default();
        let outcome = score
            .outcomes
            .get(&suite.metrics[suite.headline(suite.prompts[run.prompt].class)].name)
            .filter(|outcome| !matches!(outcome, Outcome::Unjudged | Outcome::Unverified));
        *yes += u32::from(outcome == Some(&Outcome::Yes));
        *runs += u32::from(outcome.is_some());
        self.errors += u32::from(matches!(score.ending, Ending::Error(_)));
        self.bar.inc(1);
    }

    fn rates(&self, suite: &Suite) -> Vec<String> {
        let line = |(ArmIndex { agent, variant }, classes): (&ArmIndex, &ByClass)| {
            let agent = if suite.agents.len() > 1 {
                format!("{} ", suite.agents[*agent].name)
            } else {
                String::new()
            };
            let counts: Vec<String> = classes
                .iter()
                .map(|(class, (yes, runs))| format!("{class} {yes}/{runs}"))
                .collect();
            format!(
                "{agent}{} {}: {}",
                suite.variants[*variant].name,
                suite.metrics[0].name,
                counts.join(", ")
            )
        };
        let errors = (self.errors > 0).then(|| text::count(self.errors, "error"));
        // Of many arms, as in a tune's race, the first few would say nothing.
        self.counts
            .iter()
            .filter(|_| self.counts.len() <= ARMS_SHOWN)
            .map(line)
            .chain(errors)
            .collect()
    }
}
