//! The file that `pickrate baseline set -o` writes.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Stored;
use crate::job::Baseline;
use crate::stats::{Sample, Tally};

const FORMAT: u64 = 2;
/// How every such file starts.
pub const BASELINE_START: &str = "{\"pickrate_baseline\"";

#[derive(Debug, thiserror::Error)]
pub enum BaselineError {
    #[error(
        "this is not a whole baseline ({0}); export it again with `pickrate baseline set -o FILE`"
    )]
    Broken(String),
    #[error("this baseline has format {0}, from a newer pickrate; upgrade to read it")]
    Newer(u64),
}

/// The runs that were yes, not yes, unjudged and errors. Where any outcome is open, four more numbers follow: the runs
/// that were unsettled, those of them that timed out, and those that were a doubtful yes and a doubtful no.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub enum TallyForm {
    Firm([u32; 4]),
    Open([u32; 8]),
}

impl Stored for Tally {
    type Form = TallyForm;

    fn to_form(&self) -> TallyForm {
        let Self {
            yes, no, unsettled, unjudged, errors, doubtful_yes, doubtful_no, timed_out, ..
        } = *self;
        match self.open() {
            0 => TallyForm::Firm([yes, no, unjudged, errors]),
            _ => TallyForm::Open([
                yes,
                no + unsettled,
                unjudged,
                errors,
                unsettled,
                timed_out,
                doubtful_yes,
                doubtful_no,
            ]),
        }
    }

    fn from_form(form: TallyForm) -> Self {
        match form {
            TallyForm::Firm([yes, no, unjudged, errors]) => {
                Self { yes, no, unjudged, errors, ..Self::default() }
            }
            // No part may be larger than its whole, even in a file that was edited.
            TallyForm::Open(
                [yes, not_yes, unjudged, errors, unsettled, timed_out, doubtful_yes, doubtful_no],
            ) => {
                let unsettled = unsettled.min(not_yes);
                let no = not_yes - unsettled;
                Self {
                    yes,
                    no,
                    unsettled,
                    unjudged,
                    errors,
                    capped: 0,
                    timed_out: timed_out.min(unsettled),
                    doubtful_yes: doubtful_yes.min(yes),
                    doubtful_no: doubtful_no.min(no),
                }
            }
        }
    }
}

/// The runs with a known amount, its sum, the sum of its squares, and the runs without one.
impl Stored for Sample {
    type Form = (u32, f64, f64, u32);

    fn to_form(&self) -> Self::Form {
        (self.runs, self.sum, self.squares, self.unknown)
    }

    fn from_form((runs, sum, squares, unknown): Self::Form) -> Self {
        Self { runs, sum, squares, unknown }
    }
}

impl Baseline {
    /// JSON with a key a line, which keeps it small and its diffs readable.
    pub fn to_file(&self) -> String {
        let fields = json!(self.to_form());
        let lines = fields
            .as_object()
            .into_iter()
            .flatten()
            .map(|(key, value)| format!(",\n{}: {value}", json!(key)));
        format!("{BASELINE_START}: {FORMAT}{}}}\n", lines.collect::<String>())
    }

    pub fn from_file(text: &str) -> Result<Self, BaselineError> {
        let broken = |cause: &dyn std::fmt::Display| BaselineError::Broken(cause.to_string());
        let value: Value = serde_json::from_str(text).map_err(|error| broken(&error))?;
        match value["pickrate_baseline"].as_u64() {
            Some(1..=FORMAT) => {}
            Some(format) => return Err(BaselineError::Newer(format)),
            None => return Err(broken(&"it has no `pickrate_baseline` key")),
        }
        let baseline =
            Self::from_form(serde_json::from_value(value).map_err(|error| broken(&error))?);
        let Self { suite, counts, served_models, bases, .. } = &baseline;
        let sum = |runs: &Tally| {
            [runs.yes, runs.no, runs.unsettled, runs.unjudged, runs.errors]
                .map(u64::from)
                .iter()
                .sum::<u64>()
        };
        let row_fits = |row: &Vec<Tally>| {
            row.len() == suite.prompts.len()
                && row.iter().all(|runs| sum(runs) <= baseline.repeats().into())
        };
        let arm_fits = |arm: &Vec<_>| arm.len() == suite.metrics.len() && arm.iter().all(row_fits);
        let fits = [counts.len(), served_models.len(), bases.len()] == [suite.agents.len(); 3]
            && counts
                .iter()
                .all(|agent| agent.len() == suite.variants.len() && agent.iter().all(arm_fits));
        if !fits || suite.planned_runs() == 0 || suite.metrics.is_empty() {
            return Err(broken(&"its counts do not fit its suite"));
        }
        suite.validate().map_err(|cause| broken(&cause))?;
        Ok(baseline)
    }
}
