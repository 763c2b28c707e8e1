//! Whether to adopt a variant, by the one rule that `docs/ab.md` states.

use serde::Serialize;

use super::{ComparisonRow, Results};
use crate::experiment::tune::HARM;
use crate::job::Job;
use crate::stats::Verdict;
use crate::tally::Status;
use crate::task::prompt::Class;
use crate::text::count;

const SETTLE_RUNS: &str = "Raise `max_turns`, or `resume` the lost runs.";

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct DecisionRow {
    pub agent: String,
    pub control: String,
    pub variant: String,
    pub verdict: Ruling,
    /// One sentence.
    pub reason: String,
    pub next_step: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Ruling {
    Reject,
    Adopt,
    Undecided,
}

/// One class's comparison, turned so that a positive change is a good one.
#[derive(Clone, Copy)]
struct Finding<'a> {
    row: &'a ComparisonRow,
    higher_is_better: bool,
    is_held_out: bool,
    /// Whether it is of another metric than the one that the job is about. It can then only count against the variant.
    is_aside: bool,
    /// The variant's own rate.
    rate: Option<f64>,
}

impl Finding<'_> {
    fn change(self) -> f64 {
        self.row.estimate.unwrap_or(0.0) * if self.higher_is_better { 1.0 } else { -1.0 }
    }

    /// The change, had every capped and lost run gone against the variant.
    fn worst_change(self) -> f64 {
        let worst = self.row.bounds.and_then(|bounds| {
            if self.higher_is_better { bounds.range[0] } else { bounds.range[1].map(|rise| -rise) }
        });
        worst.unwrap_or(self.change())
    }

    fn is_better(self) -> bool {
        self.row.verdict == if self.higher_is_better { Verdict::Higher } else { Verdict::Lower }
    }

    fn is_worse(self) -> bool {
        self.row.verdict != Verdict::Inconclusive && !self.is_better()
    }

    /// Why its verdict cannot be relied on, and what to do about that.
    fn doubt(self) -> Option<(String, &'static str)> {
        match self.row {
            row if row.fragile => {
                Some(("capped or lost runs could overturn that".to_owned(), SETTLE_RUNS))
            }
            row if row.verdict_corrected != row.verdict => Some((
                format!("among {} that could be chance", count(row.among, "comparison")),
                "Run this pair alone, with `pickrate ab --variant NAME`.",
            )),
            _ => None,
        }
    }

    /// What the variant does, as in "wins 50 points on indirect prompts".
    fn phrase(self) -> String {
        let (size, held_out) = (
            self.row.estimate.map_or("some points".into(), |change| points(change.abs())),
            if self.is_held_out { "held-out " } else { "" },
        );
        match (self.row.class, self.is_better(), self.rate) {
            (class, ..) if self.is_aside => {
                format!("makes `{}` {size} worse on {held_out}{class} prompts", self.row.metric)
            }
            (Class::Negative, false, Some(rate)) if !self.higher_is_better => {
                format!("takes {}% of the {held_out}negative prompts, up {size}", whole(rate))
            }
            (Class::Negative, true, _) if !self.higher_is_better => {
                format!("takes {size} fewer of the {held_out}negative prompts")
            }
            (class, is_better, _) => format!(
                "{} {size} on {held_out}{class} prompts",
                if is_better { "wins" } else { "loses" }
            ),
        }
    }
}

/// A share in hundredths, with a decimal only if it is under 1.
fn whole(share: f64) -> String {
    if share > 0.0 && share < 0.01 {
        format!("{:.1}", (share * 100.0).max(0.1))
    } else {
        format!("{:.0}", share * 100.0)
    }
}

fn points(share: f64) -> String {
    count(whole(share), "point")
}

pub(super) fn rows(job: &Job, results: &Results) -> Vec<DecisionRow> {
    let suite = &job.suite;
    let (class, metric) = job
        .stop_rule()
        .map_or((Class::Indirect, &suite.metrics[0].name), |rule| (rule.class, &rule.metric));
    let row = |(agent, variant): (usize, usize)| {
        let (agent, variant) = (&suite.agents[agent].name, &suite.variants[variant].name);
        let find = |metric: &String, class: Class, is_held_out: bool| {
            let (rows, rates) = if is_held_out {
                (&results.holdout.comparisons, &results.holdout.rates)
            } else {
                (&results.comparisons, &results.rates)
            };
            let wanted = (agent, variant, class, &None, metric);
            let row = rows.iter().find(|row| {
                (&row.agent, &row.variant, row.class, &row.tag, &row.metric) == wanted
            })?;
            let rate = rates
                .iter()
                .find(|row| (&row.agent, &row.variant, row.class, &row.tag, &row.metric) == wanted)?
                .estimate;
            let higher_is_better = suite
                .metrics
                .iter()
                .find(|known| known.name == *metric)?
                .want
                .higher_is_better(class)?;
            Some(Finding { row, higher_is_better, is_held_out, is_aside: false, rate })
        };
        let order = [class, Class::Indirect, Class::Direct, Class::Negative];
        let groups = || {
            [false, true].into_iter().flat_map(|held| {
                indexmap::IndexSet::from(order).into_iter().map(move |class| (class, held))
            })
        };
        // A metric such as `correct` may have no negative prompts, and the headline then stands in.
        let mut findings = Vec::from_iter(groups().filter_map(|(class, held)| {
            find(metric, class, held).or_else(|| find(&suite.metrics[0].name, class, held))
        }));
        let all = suite
            .metrics
            .iter()
            .flat_map(|other| groups().filter_map(|(class, held)| find(&other.name, class, held)));
        let is_aside =
            |other: &Finding<'_>| findings.iter().all(|known| !std::ptr::eq(known.row, other.row));
        let harms = Vec::from_iter(all.filter(|other| other.is_worse() && is_aside(other)));
        findings.extend(harms.into_iter().map(|harm| Finding { is_aside: true, ..harm }));
        let (verdict, reason, next_step) = match results.job.status {
            Status::Complete => decide(&findings, results.job.repeats),
            Status::Running => {
                (Ruling::Undecided, "The job is still running.".into(), String::new())
            }
            status => (
                Ruling::Undecided,
                format!("The job is {}.", status.name()),
                format!("Finish it with `pickrate resume {}`.", results.job.id),
            ),
        };
        DecisionRow {
            agent: agent.clone(),
            control: suite.variants[0].name.clone(),
            variant: variant.clone(),
            verdict,
            reason,
            next_step,
        }
    };
    let mut rows = Vec::from_iter(suite.arms().filter(|(_, variant)| *variant > 0).map(row));
    // All agents get the same wording, so one rejection decides what to do.
    let rejected = Vec::from_iter(
        rows.iter().filter(|row| row.verdict == Ruling::Reject).map(|row| row.variant.clone()),
    );
    for row in rows
        .iter_mut()
        .filter(|row| row.verdict != Ruling::Reject && rejected.contains(&row.variant))
    {
        row.next_step = "Do not ship it while it is rejected with another agent.".into();
    }
    rows
}

/// The first of `findings` is the class that the job is about.
fn decide(findings: &[Finding<'_>], repeats: u32) -> (Ruling, String, String) {
    let undecided = |reason: String, next: &str| (Ruling::Undecided, reason, next.to_owned());
    let Some(main) = findings.first().copied().filter(|main| !main.is_aside) else {
        return undecided(
            "No metric says which way is better.".into(),
            "Give the first metric a `want`.",
        );
    };
    let of = |is_negative: bool| {
        findings.iter().copied().find(|finding| {
            !finding.is_aside && (finding.row.class == Class::Negative) == is_negative
        })
    };
    let (gain, negatives) = (of(false), of(true));
    let balance = gain.map_or(0.0, Finding::change) + HARM * negatives.map_or(0.0, Finding::change);
    let better = [Some(main), negatives]
        .into_iter()
        .flatten()
        .filter(|finding| finding.is_better())
        .min_by_key(|finding| finding.doubt().is_some());
    let is_decisive = |worse: &Finding<'_>| {
        let is_weighed = [gain, negatives].iter().flatten().any(|weighed| weighed.row == worse.row)
            && !worse.is_held_out;
        !is_weighed || worse.row.class == Class::Direct || balance <= 1e-9 || better.is_none()
    };
    let worse = findings
        .iter()
        .copied()
        .filter(|finding| finding.is_worse())
        .min_by_key(|worse| (worse.doubt().is_some(), !is_decisive(worse)));
    let story = match (better, worse) {
        (Some(better), Some(worse)) => {
            format!("It {}, but also {}", better.phrase(), worse.phrase())
        }
        (Some(only), None) | (None, Some(only)) => format!("It {}", only.phrase()),
        (None, None) => return no_change(main, repeats),
    };
    match (worse, worse.or(better).and_then(Finding::doubt), negatives) {
        (_, Some((doubt, next)), _) => undecided(format!("{story}, though {doubt}."), next),
        (Some(worse), ..) if is_decisive(&worse) => {
            let next = if worse.row.class == Class::Negative && !worse.is_aside {
                "Say in the wording what it is not for, and try again."
            } else {
                "Keep the wording that you have."
            };
            (Ruling::Reject, format!("{story}."), next.to_owned())
        }
        (Some(_), ..) => undecided(
            format!("{story}. The gain is the larger, even if a negative prompt counts twice."),
            "Adopt it if you can bear that loss, or mend the wording first.",
        ),
        (None, _, None) => undecided(
            format!("{story}, but no negative prompt shows whether it draws false calls."),
            "Add negative prompts.",
        ),
        (None, ..) if balance <= 1e-9 => undecided(
            format!("{story}, but seems to give as much away in another class."),
            "Run it again with more repeats.",
        ),
        (None, _, Some(negatives))
            if gain.map_or(0.0, Finding::change) + HARM * negatives.worst_change() <= 1e-9 =>
        {
            undecided(
                format!("{story}, but capped or lost negative runs could outweigh that."),
                SETTLE_RUNS,
            )
        }
        (None, _, Some(negatives)) => {
            let bound = if negatives.is_better() || negatives.higher_is_better {
                String::new()
            } else {
                format!(
                    ", and false calls rise by {} at most",
                    points(
                        negatives
                            .row
                            .bounds
                            .map_or(negatives.row.these_prompts, |bounds| bounds.these_prompts)[1]
                            .max(0.0)
                    )
                )
            };
            let is_general =
                better.is_some_and(|better| better.row.verdict_similar == better.row.verdict);
            let next = if is_general {
                "Ship it."
            } else {
                "Ship it, but add prompts: these are too few to promise the gain on others."
            };
            (Ruling::Adopt, format!("{story}{bound}."), next.to_owned())
        }
    }
}

fn no_change(main: Finding<'_>, repeats: u32) -> (Ruling, String, String) {
    let [low, high] = main
        .row
        .these_prompts
        .map(|end| format!("{}{}", if end < 0.0 { '-' } else { '+' }, whole(end.abs())));
    let reason = format!(
        "No change is shown on {} prompts, where it could be anywhere between {low} and {high} points.",
        main.row.class
    );
    let plan =
        main.row.to_settle.and_then(|plan| Some((plan.difference, plan.repeats?.max(repeats + 1))));
    let next = plan.map(|(size, needed)| {
        format!("To settle a change of {}, run it with about {needed} repeats.", points(size))
    });
    (
        Ruling::Undecided,
        reason,
        next.unwrap_or_else(|| "Add prompts, or try a bolder wording.".into()),
    )
}
