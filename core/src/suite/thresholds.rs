//! The `thresholds` key.

use serde::Serialize;

use super::metrics::no_such_metric;
use super::{Variant, format};
use crate::input::{At, Problem};
use crate::task::check::Metric;
use crate::task::prompt::{Class, Prompt};
use crate::text;

/// A fixed floor or ceiling on a rate, which the gate checks.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Threshold {
    pub class: Class,
    pub metric: String,
    /// The variant that the threshold applies to, or `None` for every variant.
    pub variant: Option<String>,
    pub floor: Option<f64>,
    pub ceiling: Option<f64>,
}

pub(super) fn resolve(
    raw: &[format::Threshold],
    at: &At<'_>,
    metrics: &[Metric],
    variants: &[Variant],
    prompts: &[Prompt],
) -> Result<Vec<Threshold>, Problem> {
    let resolve = |raw: &format::Threshold| {
        let format::Threshold { class, floor, ceiling, .. } = *raw;
        let name = raw.metric.as_ref().unwrap_or(&metrics[0].name);
        let metric = metrics.iter().find(|metric| metric.name == *name);
        let metric = metric.ok_or_else(|| no_such_metric(name, metrics.iter().map(|m| &m.name)))?;
        if let Some(name) = raw
            .variant
            .as_ref()
            .filter(|name| variants.iter().all(|variant| variant.name != **name))
        {
            return Err(format!(
                "no variant is called `{name}`; {}",
                text::suggest(name, variants.iter().map(|v| v.name.as_str()))
            ));
        }
        let counts = |prompt: &Prompt| prompt.class == class && !prompt.holdout;
        if !prompts.iter().any(|prompt| counts(prompt) && metric.applies_to(prompt)) {
            return Err(format!("there are no {class} prompts for `{name}`"));
        }
        let low = floor.unwrap_or(0.0);
        let high = ceiling.unwrap_or(1.0);
        if floor.or(ceiling).is_none() || !(0.0 <= low && low <= high && high <= 1.0) {
            return Err(
                "a threshold has a `floor`, a `ceiling` or both, each from 0 to 1: 90% is 0.9"
                    .to_owned(),
            );
        }
        Ok(Threshold { class, metric: name.clone(), variant: raw.variant.clone(), floor, ceiling })
    };
    raw.iter()
        .enumerate()
        .map(|(index, raw)| resolve(raw).map_err(|message| at.item(index).problem(message)))
        .collect()
}
