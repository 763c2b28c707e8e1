//! What a gate would need to have compared, before it may say that nothing got worse.

use serde::Serialize;

use super::Pairing;
use super::pairing::{Cell, Pair};
use crate::job::Baseline;
use crate::suite::Suite;
use crate::task::check::Metric;
use crate::task::prompt::{Class, Prompt};

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Gap {
    /// The headline is new or has changed. For a class that the headline does not check, it is the first metric that does.
    Metric {
        name: String,
    },
    /// The metric by which the baseline checked a class is gone, has changed, or no longer has a `want` there.
    BaselineMetric {
        name: String,
    },
    /// Most of a class's prompts are new, changed or gone, or have no scored run in the baseline.
    Prompts {
        class: Class,
        compared: usize,
        of: usize,
    },
    /// It has no match, while one of the baseline's has none either. So it may be that one under a new name.
    Agent {
        name: String,
    },
    Variant {
        name: String,
    },
}

impl Pairing {
    /// `knows_its_filters` is false only for a stored job that does not say which prompts its flags left out.
    pub fn gaps(&self, tonight: &Suite, knows_its_filters: bool, baseline: &Baseline) -> Vec<Gap> {
        let before = &baseline.suite;
        let agents = unpaired(&self.agents, tonight.agents.len(), before.agents.len());
        let variants = unpaired(&self.variants, tonight.variants.len(), before.variants.len());
        let mut gaps = Vec::new();
        gaps.extend(agents.map(|place| Gap::Agent { name: tonight.agents[place].name.clone() }));
        gaps.extend(
            variants.map(|place| Gap::Variant { name: tonight.variants[place].name.clone() }),
        );
        for class in Class::ALL {
            let gap = self.gap_in(class, tonight, knows_its_filters, baseline);
            gaps.extend(gap.filter(|gap| !gaps.contains(gap)));
        }
        gaps
    }

    fn gap_in(
        &self,
        class: Class,
        tonight: &Suite,
        knows_its_filters: bool,
        baseline: &Baseline,
    ) -> Option<Gap> {
        let before = &baseline.suite;
        let once_checked = |metric: &Metric| {
            let kept =
                checked(before, metric, class).filter(|prompt| tonight.left_out.keeps(prompt));
            if knows_its_filters { kept.count() } else { 0 }
        };
        let old_lead = before.metrics.iter().position(|metric| once_checked(metric) > 0);
        let is_unchecked = |old: &usize| {
            !self.cells.iter().any(|cell| cell.class == class && cell.metric.baseline == *old)
        };
        let unchecked = old_lead
            .filter(is_unchecked)
            .map(|old| Gap::BaselineMetric { name: before.metrics[old].name.clone() });
        if tonight.prompts.iter().all(|prompt| prompt.class != class) {
            return Some(Gap::Prompts {
                class,
                compared: 0,
                of: once_checked(&before.metrics[old_lead?]),
            });
        }
        let leads = |metric: &Metric| checked(tonight, metric, class).next().is_some();
        let Some(lead) = tonight.metrics.iter().position(leads) else { return unchecked };
        let metric = &tonight.metrics[lead];
        let Some(pair) = self.metrics.iter().find(|pair| pair.tonight == lead) else {
            return Some(Gap::Metric { name: metric.name.clone() });
        };
        let measured = |cell: &Cell| {
            cell.in_the_baseline(baseline).scored().iter().filter(|count| count.runs() > 0).count()
        };
        let cells =
            self.cells.iter().filter(|cell| cell.class == class && cell.metric.tonight == lead);
        let compared = cells.map(measured).min().unwrap_or(0);
        let of = checked(tonight, metric, class)
            .count()
            .max(once_checked(&before.metrics[pair.baseline]));
        (2 * compared < of).then_some(Gap::Prompts { class, compared, of }).or(unchecked)
    }
}

/// The suite's prompts of `class` that a gate checks by `metric`.
fn checked<'a>(
    suite: &'a Suite,
    metric: &'a Metric,
    class: Class,
) -> impl Iterator<Item = &'a Prompt> {
    let has_a_direction = metric.want.higher_is_better(class).is_some();
    suite
        .prompts
        .iter()
        .filter(move |prompt| has_a_direction && prompt.class == class && metric.applies_to(prompt))
}

/// Tonight's places that have no pair, unless all of the baseline's have one: then they are only additions.
fn unpaired(pairs: &[Pair], tonight: usize, baseline: usize) -> impl Iterator<Item = usize> {
    (0..tonight).filter(move |place| {
        pairs.len() < baseline && pairs.iter().all(|pair| pair.tonight != *place)
    })
}
