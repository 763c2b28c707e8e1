//! Each arm's mean cost, tokens, turns, seconds and reward, and each variant's over the control's.

use serde::Serialize;

use crate::job::StopRule;
use crate::stats::{self, ALPHA, Amount, Interval, Ratio};
use crate::suite::{ArmIndex, Suite};
use crate::tally::{Amounts, Group, Scope};
use crate::task::prompt::Class;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct AmountRow {
    pub agent: String,
    pub variant: String,
    /// `None` stands for all the job's prompts.
    pub class: Option<Class>,
    pub amount: Amount,
    pub runs: u32,
    /// `None` if the amount of any run is unknown.
    pub mean: Option<f64>,
    pub similar_prompts: Option<Interval>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct AmountComparison {
    pub agent: String,
    pub control: String,
    pub variant: String,
    pub class: Option<Class>,
    pub amount: Amount,
    #[serde(flatten)]
    pub ratio: Ratio,
    /// The chance that an interval misses the true ratio.
    pub level: f64,
}

/// Each amount, in all the prompts and in each class.
pub(super) fn scopes(suite: &Suite) -> Vec<Scope> {
    let classes = Class::ALL.into_iter().filter(|class| Group::of_class(suite, *class).is_some());
    let classes = [None].into_iter().chain(classes.map(Some));
    classes.flat_map(|class| Amount::ALL.map(|amount| Scope::new(amount, class))).collect()
}

pub(super) fn rows(suite: &Suite, amounts: &Amounts) -> Vec<AmountRow> {
    let row = |arm: ArmIndex, scope: Scope| {
        let samples = amounts.samples(suite, arm, scope);
        let runs = samples.iter().map(|sample| sample.runs + sample.unknown).sum();
        let mean = stats::mean_amount(&samples, ALPHA);
        (runs > 0).then(|| AmountRow {
            agent: suite.agents[arm.agent].name.clone(),
            variant: suite.variants[arm.variant].name.clone(),
            class: scope.class,
            amount: scope.amount,
            runs,
            mean: mean.map(|mean| mean.estimate),
            similar_prompts: mean.map(|mean| mean.similar_prompts),
        })
    };
    let of_scope = |scope| suite.arms().filter_map(move |arm| row(arm, scope));
    scopes(suite).into_iter().flat_map(of_scope).collect()
}

/// `named` is the comparison that could stop the job, with its level.
pub(super) fn comparisons(
    suite: &Suite,
    amounts: &Amounts,
    named: Option<(&StopRule, f64)>,
) -> Vec<AmountComparison> {
    let row = |arm: ArmIndex, scope: Scope| {
        let own = named.filter(|(rule, _)| {
            (rule.amount, Some(rule.class)) == (Some(scope.amount), scope.class)
        });
        let level = own.map_or(ALPHA, |(_, level)| level);
        Some(AmountComparison {
            agent: suite.agents[arm.agent].name.clone(),
            control: suite.variants[0].name.clone(),
            variant: suite.variants[arm.variant].name.clone(),
            class: scope.class,
            amount: scope.amount,
            ratio: amounts.ratio(suite, [ArmIndex { variant: 0, ..arm }, arm], scope, level)?,
            level,
        })
    };
    let others = || suite.arms().filter(|arm| arm.variant > 0);
    scopes(suite)
        .into_iter()
        .flat_map(|scope| others().filter_map(move |arm| row(arm, scope)))
        .collect()
}
