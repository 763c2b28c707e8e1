//! What the runs show of one variant against the control, in one class and metric.

use crate::stats::{self, ALPHA, Interval, Verdict};
use crate::tally::Column;
use crate::task::prompt::Class;

/// What is compared.
#[derive(Clone, Debug, PartialEq)]
pub struct Measure {
    pub class: Class,
    pub metric: String,
    pub is_held_out: bool,
    /// Whether the metric is another than the one that the job is about. It can then only count against the variant.
    pub is_aside: bool,
    pub higher_is_better: bool,
}

/// One comparison. Its changes are turned so that a positive one is good.
#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub measure: Measure,
    /// `None` if no prompt has a scored run in both arms, or the judge left a run unjudged.
    pub change: Option<f64>,
    pub these_prompts: Interval,
    pub similar_prompts: Interval,
    /// The interval once capped, doubtful and lost runs may have gone either way.
    pub with_open_runs: Interval,
    /// The change, had all those runs gone against the variant.
    pub worst_change: f64,
    /// The variant's own rate, and its number of scored runs.
    pub rate: Option<f64>,
    pub runs: u32,
    pub prompts: u32,
}

impl Finding {
    pub fn is_better(&self) -> bool {
        Verdict::of(self.these_prompts) == Verdict::Higher
    }

    pub fn is_worse(&self) -> bool {
        Verdict::of(self.these_prompts) == Verdict::Lower
    }

    /// Whether open runs could overturn its verdict.
    pub fn is_fragile(&self) -> bool {
        Verdict::of(self.with_open_runs) != Verdict::of(self.these_prompts)
    }

    /// The largest harm that the runs leave possible.
    pub fn possible_harm(&self) -> f64 {
        -self.with_open_runs[0]
    }

    /// The change, or the worst one where there is no estimate.
    pub(super) fn size(&self) -> f64 {
        self.change.unwrap_or(self.worst_change)
    }
}

/// The runs behind a finding.
pub(super) struct Arms {
    pub measure: Measure,
    pub control: Column,
    pub variant: Column,
}

impl Arms {
    /// `level` is the chance that an interval misses.
    pub(super) fn finding(&self, level: f64) -> Finding {
        let sign = if self.measure.higher_is_better { 1.0 } else { -1.0 };
        let turned = |[low, high]: Interval| if sign > 0.0 { [low, high] } else { [-high, -low] };
        let difference = self.control.compare(&self.variant, level);
        let bounds = self.control.bounds(&self.variant, level);
        let worst = match bounds {
            Some(bounds) => bounds.range[usize::from(sign < 0.0)],
            None => difference.estimate,
        };
        Finding {
            measure: self.measure.clone(),
            change: difference.estimate.map(|change| sign * change),
            these_prompts: turned(difference.these_prompts),
            similar_prompts: turned(difference.similar_prompts),
            with_open_runs: turned(
                bounds.map_or(difference.these_prompts, |bounds| bounds.these_prompts),
            ),
            worst_change: worst.map_or(-1.0, |change| sign * change),
            rate: stats::mean_rate(&self.variant.scored()),
            runs: self.variant.total().runs(),
            prompts: self.variant.tallies().count() as u32,
        }
    }

    /// The runs in each arm that would narrow the interval to `half_width` on each side.
    pub(super) fn runs_for(&self, half_width: f64) -> Option<u32> {
        stats::runs_for_half_width(&self.control.scored_with(&self.variant), half_width, ALPHA)
    }
}
