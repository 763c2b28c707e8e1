//! What leaving each section out of the wording does to success and to cost.

use serde::Serialize;

use crate::experiment::adoption::{Aim, Trial};
use crate::stats::{Amount, Interval, Ratio, Verdict};
use crate::suite::{ArmIndex, Suite};
use crate::tally::{Group, Scope, Tallies};
use crate::task::prompt::Class;

/// The arm without a section against the whole wording. Its intervals are corrected for the number of rows.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SectionRow {
    pub agent: String,
    pub variant: String,
    pub section: String,
    pub tokens: u64,
    pub class: Class,
    pub metric: String,
    pub estimate: Option<f64>,
    pub these_prompts: Interval,
    pub verdict: Verdict,
    /// Whether capped, doubtful and lost runs could overturn the verdict.
    pub fragile: bool,
    pub cost: Option<Ratio>,
    #[serde(skip)]
    pub higher_is_better: Option<bool>,
    /// Whether harm in any metric is shown, at the corrected level.
    #[serde(skip)]
    pub shows_harm: bool,
}

pub(super) fn rows(suite: &Suite, tallies: &Tallies) -> Vec<SectionRow> {
    let aim = Aim::of_a_run(suite);
    let Aim { class, metric, gain_level: level, .. } = aim;
    let row = |arm: ArmIndex| {
        let section = suite.variants[arm.variant].lacks.as_ref()?;
        let group = [class]
            .into_iter()
            .chain(Class::ALL)
            .find_map(|class| Group::of_class(suite, class))?;
        let arms = [ArmIndex { variant: 0, ..arm }, arm];
        let [whole, shorter] = arms.map(|arm| tallies.column(suite, arm, &group, metric));
        let (whole, shorter) = whole.zip(shorter)?;
        let difference = whole.compare(&shorter, level);
        let open = whole.bounds(&shorter, level).map(|bounds| Verdict::of(bounds.these_prompts));
        Some(SectionRow {
            agent: suite.agents[arm.agent].name.clone(),
            variant: suite.variants[arm.variant].name.clone(),
            section: section.title.clone(),
            tokens: section.tokens,
            class: group.class,
            metric: suite.metrics[metric].name.clone(),
            estimate: difference.estimate,
            these_prompts: difference.these_prompts,
            verdict: difference.verdict,
            fragile: open.is_some_and(|verdict| verdict != difference.verdict),
            cost: tallies.amounts.ratio(
                suite,
                arms,
                Scope::new(Amount::Cost, Some(group.class)),
                level,
            ),
            higher_is_better: suite.metrics[metric].want.higher_is_better(group.class),
            shows_harm: Trial::new(suite, tallies, &aim, arm.variant)
                .is_rejected_with(arm.agent, level),
        })
    };
    suite.arms().filter_map(row).collect()
}
