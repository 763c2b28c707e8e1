//! Each variant against the control, paired by prompt.

use serde::Serialize;

use crate::job::StopRule;
use crate::stats::{self, ALPHA, Bounds, Comparison, Design, Interval, Verdict};
use crate::suite::ArmIndex;
use crate::suite::Suite;
use crate::tally::{Column, Group, Tallies};
use crate::task::prompt::Class;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ComparisonRow {
    pub agent: String,
    pub control: String,
    pub variant: String,
    pub class: Class,
    pub tag: Option<String>,
    pub metric: String,
    /// How many prompts have scored runs in both arms.
    pub prompts: usize,
    /// The variant's rate minus the control's. `None` with no pairs, and with any unjudged runs.
    pub estimate: Option<f64>,
    pub these_prompts: Interval,
    pub similar_prompts: Interval,
    /// The verdict for exactly these prompts.
    pub verdict: Verdict,
    /// The verdict for prompts that are similar to these.
    pub verdict_similar: Verdict,
    /// The chance that an interval misses the true difference, such as 0.05.
    pub level: f64,
    /// How many such comparisons were made: agents times variants other than the control, and for a
    /// tag's row, times the tags of its class.
    pub among: usize,
    /// The verdict for these prompts once `level` is shared among all those comparisons.
    pub verdict_corrected: Verdict,
    /// How far unsettled, doubtful and lost runs could move the difference, if there are any.
    pub bounds: Option<Bounds>,
    /// Whether unsettled, doubtful and lost runs could overturn the verdict.
    pub fragile: bool,
    /// How large a job would settle the comparison. Present only for a whole class whose verdict is inconclusive,
    /// and whose interval leaves room for a change that is worth settling.
    pub to_settle: Option<ToSettle>,
}

/// How large a new job must be to have an 80% chance of showing a difference of the size that was seen.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct ToSettle {
    /// The difference to show: the one that was seen, or 0.05 if that was smaller.
    pub difference: f64,
    /// The repeats needed with the same prompts.
    pub repeats: Option<u32>,
    /// The prompts needed with the same repeats, to show the difference for similar prompts too.
    pub prompts: Option<u32>,
}

/// Smaller differences take more runs than anyone would pay for.
const SMALLEST_WORTH_SETTLING: f64 = 0.05;

fn to_settle(
    control: &Column,
    other: &Column,
    difference: &Comparison,
    runs: u32,
) -> Option<ToSettle> {
    let seen = difference.estimate.filter(|_| difference.verdict == Verdict::Inconclusive)?;
    let rate = stats::rate(&control.scored(), ALPHA).estimate?;
    let size = seen.abs().max(SMALLEST_WORTH_SETTLING);
    if difference.these_prompts.iter().all(|end| end.abs() < size) {
        return None;
    }
    let falls = if seen == 0.0 { rate > 0.5 } else { seen < 0.0 };
    let base = (if falls { 1.0 - rate } else { rate }).min(1.0 - size);
    let strata = control.scored_with(other);
    let noise = match strata.iter().any(|of_a_prompt| of_a_prompt.len() > 1) {
        true => stats::noise_in_strata(&strata),
        false => stats::noise(&[control.scored(), other.scored()].concat()),
    };
    let design =
        Design { prompts: difference.prompts as u32, runs, base, noise, alpha: ALPHA, power: 0.8 };
    // Estimates the share of prompts that carry the difference, since a gain in a few says less about others.
    let pairs = control.scored().into_iter().zip(other.scored());
    let carrying = pairs.filter(|(a, b)| (b.share() - a.share()) * seen > 0.0).count();
    let share = if carrying == 0 { 1.0 } else { carrying as f64 / difference.prompts as f64 };
    Some(ToSettle {
        difference: size,
        repeats: design.runs_needed(size),
        prompts: design.prompts_needed(size, share),
    })
}

/// Compares each variant with the control. `named` is the comparison that could stop the job, with its level.
pub(super) fn rows(
    suite: &Suite,
    tallies: &Tallies,
    groups: &[Group],
    named: Option<(&StopRule, f64)>,
) -> Vec<ComparisonRow> {
    let mut rows = Vec::new();
    for agent in 0..suite.agents.len() {
        for metric in 0..suite.metrics.len() {
            for group in groups {
                let alike = groups
                    .iter()
                    .filter(|g| g.class == group.class && g.tag.is_some() == group.tag.is_some());
                let among = alike.count() * (suite.variants.len() - 1) * suite.agents.len();
                let Some(control) =
                    tallies.column(suite, ArmIndex { agent, variant: 0 }, group, metric)
                else {
                    continue;
                };
                for variant in 1..suite.variants.len() {
                    let other = tallies
                        .column(suite, ArmIndex { agent, variant }, group, metric)
                        .unwrap_or_default();
                    let subject = (variant, group.class, &group.tag, &suite.metrics[metric].name);
                    let own =
                        named.filter(|(rule, _)| subject == (1, rule.class, &None, &rule.metric));
                    // A stopping rule's level is shared among the agents already.
                    let (level, sharing) = own
                        .map_or((ALPHA, among), |(_, level)| (level, among / suite.agents.len()));
                    let difference = control.compare(&other, level);
                    let bounds = control.bounds(&other, level);
                    rows.push(ComparisonRow {
                        agent: suite.agents[agent].name.clone(),
                        control: suite.variants[0].name.clone(),
                        variant: suite.variants[variant].name.clone(),
                        class: group.class,
                        tag: group.tag.clone(),
                        metric: suite.metrics[metric].name.clone(),
                        prompts: difference.prompts,
                        estimate: difference.estimate,
                        these_prompts: difference.these_prompts,
                        similar_prompts: difference.similar_prompts,
                        verdict: difference.verdict,
                        verdict_similar: difference.verdict_similar,
                        level,
                        among,
                        verdict_corrected: match sharing {
                            1 => difference.verdict,
                            _ => control.compare(&other, level / sharing as f64).verdict,
                        },
                        bounds,
                        to_settle: group
                            .tag
                            .is_none()
                            .then(|| to_settle(&control, &other, &difference, suite.repeats))
                            .flatten(),
                        fragile: difference.verdict != Verdict::Inconclusive
                            && bounds.is_some_and(|bounds| {
                                Verdict::of(bounds.these_prompts) != difference.verdict
                            }),
                    });
                }
            }
        }
    }
    rows
}
