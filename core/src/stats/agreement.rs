//! How far a judge can be trusted, from labels on a sample of its verdicts.

use serde::Serialize;

use super::{Count, Interval, rate};

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Agreement {
    /// The share of all its verdicts that are right. Labels are drawn equally from its yes and its no, so each is
    /// weighted by how often it was given.
    pub agreement: Interval,
    /// The chance that a yes is right.
    pub yes_right: Interval,
    /// The chance that a no is right.
    pub no_right: Interval,
    /// The judged rate, corrected for the judge's mistakes. It needs labels on both verdicts.
    pub corrected: Option<f64>,
    pub corrected_interval: Interval,
}

/// Rates a judge. `said_yes` and `said_no` count the labels that agree with it, out of all the
/// labels on its yes and on its no verdicts.
pub fn judge(said_yes: Count, said_no: Count, judged_rate: f64, alpha: f64) -> Agreement {
    let yes = rate(&[said_yes], alpha);
    let no = rate(&[said_no], alpha);
    let correct = |yes_right: f64, no_right: f64| {
        judged_rate * yes_right + (1.0 - judged_rate) * (1.0 - no_right)
    };
    let yes_right = yes.these_prompts;
    let no_right = no.these_prompts;
    Agreement {
        agreement: [0, 1]
            .map(|end| judged_rate * yes_right[end] + (1.0 - judged_rate) * no_right[end]),
        yes_right,
        no_right,
        corrected: yes.estimate.zip(no.estimate).map(|(yes, no)| correct(yes, no)),
        corrected_interval: [
            correct(yes_right[0], no_right[1]),
            correct(yes_right[1], no_right[0]),
        ],
    }
}
