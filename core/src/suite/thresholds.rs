//! The `thresholds` key.

use serde::Serialize;

use super::metrics::{headline, no_such_metric};
use super::{Variant, format};
use crate::input::{At, Problem};
use crate::stats::Amount;
use crate::task::check::Metric;
use crate::task::prompt::{Class, Prompt};
use crate::text;

/// A fixed floor or ceiling on a rate, which the gate checks.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Threshold {
    pub class: Class,
    pub metric: String,
    /// The variant that the threshold applies to, or `None` for every variant that has the subject.
    pub variant: Option<String>,
    pub floor: Option<f64>,
    pub ceiling: Option<f64>,
}

/// A bound on the mean of an amount in a run, which the gate checks.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct AmountThreshold {
    pub amount: Amount,
    /// `None` stands for all the prompts.
    pub class: Option<Class>,
    pub variant: Option<String>,
    pub floor: Option<f64>,
    pub ceiling: Option<f64>,
    /// The share by which it may be shown to be over the baseline's.
    pub rise: Option<f64>,
}

pub(super) fn resolve(
    raw: &[format::Threshold],
    at: &At<'_>,
    metrics: &[Metric],
    variants: &[Variant],
    prompts: &[Prompt],
) -> Result<(Vec<Threshold>, Vec<AmountThreshold>), Problem> {
    let mut on_rates = Vec::new();
    let mut on_amounts = Vec::new();
    for (index, raw) in raw.iter().enumerate() {
        let resolved = check_variant(raw, variants).and_then(|()| match raw.amount {
            Some(amount) => on_an_amount(raw, amount, prompts).map(|own| on_amounts.push(own)),
            None => on_a_rate(raw, metrics, prompts).map(|own| on_rates.push(own)),
        });
        resolved.map_err(|message| at.item(index).problem(message))?;
    }
    Ok((on_rates, on_amounts))
}

fn check_variant(raw: &format::Threshold, variants: &[Variant]) -> Result<(), String> {
    let names = || variants.iter().map(|variant| variant.name.as_str());
    match raw.variant.as_ref().filter(|name| names().all(|known| known != *name)) {
        Some(name) => {
            Err(format!("no variant is called `{name}`; {}", text::suggest(name, names())))
        }
        None => Ok(()),
    }
}

fn on_a_rate(
    raw: &format::Threshold,
    metrics: &[Metric],
    prompts: &[Prompt],
) -> Result<Threshold, String> {
    let format::Threshold { floor, ceiling, .. } = *raw;
    let class = raw.class.ok_or("a threshold needs a `class`, or an `amount` such as cost")?;
    let name = raw.metric.as_ref().unwrap_or(&metrics[headline(metrics, class)].name);
    let metric = metrics.iter().find(|metric| metric.name == *name);
    let metric = metric.ok_or_else(|| no_such_metric(name, metrics.iter().map(|m| &m.name)))?;
    let counts = |prompt: &Prompt| prompt.class == class && !prompt.holdout;
    if !prompts.iter().any(|prompt| counts(prompt) && metric.applies_to(prompt)) {
        return Err(format!("there are no {} for `{name}`", class.plural()));
    }
    let low = floor.unwrap_or(0.0);
    let high = ceiling.unwrap_or(1.0);
    if floor.or(ceiling).is_none()
        || raw.rise.is_some()
        || !(0.0 <= low && low <= high && high <= 1.0)
    {
        return Err(
            "a threshold has a `floor`, a `ceiling` or both, each from 0 to 1: 90% is 0.9".into()
        );
    }
    Ok(Threshold { class, metric: name.clone(), variant: raw.variant.clone(), floor, ceiling })
}

fn on_an_amount(
    raw: &format::Threshold,
    amount: Amount,
    prompts: &[Prompt],
) -> Result<AmountThreshold, String> {
    let format::Threshold { class, floor, ceiling, rise, .. } = *raw;
    let bounds = Vec::from_iter([floor, ceiling, rise].into_iter().flatten());
    let has_it = |prompt: &Prompt| {
        class.is_none_or(|class| prompt.class == class && !prompt.holdout)
            && (amount != Amount::Reward || prompt.verifier().is_some())
    };
    if raw.metric.is_some() {
        Err("a threshold has either a `metric` or an `amount`".into())
    } else if bounds.is_empty()
        || !bounds.iter().all(|bound| (0.0..f64::INFINITY).contains(bound))
        || floor > ceiling.or(floor)
    {
        Err("a threshold on an amount has a `floor`, a `ceiling` or a `rise`, each zero or more"
            .into())
    } else if amount == Amount::Reward && rise.is_some() {
        Err("a rise in reward is a gain; give it a `floor`".into())
    } else if rise > Some(10.0) {
        Err("`rise` is a share of the baseline's amount: 25% is 0.25".into())
    } else if !prompts.iter().any(has_it) {
        Err(format!("no run that this threshold is for has a `{}`", amount.name()))
    } else {
        Ok(AmountThreshold { amount, class, variant: raw.variant.clone(), floor, ceiling, rise })
    }
}
