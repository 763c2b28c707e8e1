//! All that one agent's runs show of a variant: its gain, its harm, and what they leave open.

use indexmap::IndexSet;

use super::finding::{Arms, Finding, Measure};
use super::saving::{AmountEvidence, Deciding};
use super::{Aim, AmountChange, Doubt, HARM, Reason, Remedy, Risk, SavingDoubt};
use crate::stats::ALPHA;
use crate::suite::ArmIndex;
use crate::suite::Suite;
use crate::tally::{Group, Tallies};
use crate::task::prompt::Class;

/// The classes in which harm must be ruled out even if the suite has none of their prompts.
pub(super) const REQUIRED: [Class; 2] = [Class::Direct, Class::Negative];
/// An A/B runs a class until the harm that is left possible there is under this.
const SMALL_HARM: f64 = 0.1;
/// Slack for rounding, so that a gain which only equals a harm does not count as larger.
const TOLERANCE: f64 = 1e-9;

struct Compared {
    arms: Arms,
    finding: Finding,
    /// What a point of harm costs here, in points of gain.
    weight: f64,
}

pub(super) struct Evidence<'a> {
    suite: &'a Suite,
    aim: &'a Aim,
    /// The comparison that the job is about comes first, if any metric says which way is better.
    compared: Vec<Compared>,
    amounts: AmountEvidence,
    /// Whether one of the two arms is without the subject.
    lacks_the_subject: bool,
}

/// The most that any agent's runs show for the variant. An agent whose own show less is held to it.
#[derive(Clone, Copy)]
pub(super) struct Best {
    pub gain: Option<f64>,
    pub has_a_saving: bool,
}

impl<'a> Evidence<'a> {
    pub(super) fn new(
        suite: &'a Suite,
        tallies: &Tallies,
        aim: &'a Aim,
        agent: usize,
        variant: usize,
    ) -> Self {
        let classes = IndexSet::from([
            aim.class,
            Class::Indirect,
            Class::Direct,
            Class::Negative,
            Class::Task,
        ]);
        let lacks_the_subject = suite.variants[0].without || suite.variants[variant].without;
        let mut groups = Group::all(suite);
        groups.retain(|group| group.tag.is_none());
        groups.sort_by_key(|group| (group.holdout, classes.get_index_of(&group.class)));

        let mut compared: Vec<Compared> = Vec::new();
        for group in &groups {
            let headline = suite.headline(group.class);
            let first = if group.class == aim.class { aim.metric } else { headline };
            let metrics = [first, aim.metric].into_iter().chain(0..suite.metrics.len());
            let mut is_first = true;
            for place in IndexSet::<usize>::from_iter(metrics) {
                let metric = &suite.metrics[place];
                if lacks_the_subject && suite.needs_the_subject(metric, group.class) {
                    continue;
                }
                let column =
                    |variant| tallies.column(suite, ArmIndex { agent, variant }, group, place);
                let (Some(higher_is_better), Some(control), Some(variant)) =
                    (metric.want.higher_is_better(group.class), column(0), column(variant))
                else {
                    continue;
                };
                let measure = Measure {
                    class: group.class,
                    metric: metric.name.clone(),
                    is_held_out: group.holdout,
                    // A metric such as `correct` may have no negative prompts, and the headline then stands in.
                    is_aside: !(is_first && [aim.metric, headline].contains(&place)),
                    higher_is_better,
                };
                let is_named = aim.amount.is_none()
                    && !group.holdout
                    && group.class == aim.class
                    && place == aim.metric;
                let weight =
                    if is_first || place == headline { weight_of(group.class) } else { 1.0 };
                let arms = Arms { measure, control, variant };
                let finding = arms.finding(if is_named { aim.level } else { ALPHA });
                compared.push(Compared { arms, finding, weight });
                is_first = false;
            }
        }
        compared.sort_by_key(|compared| compared.finding.measure.is_aside);
        let amounts =
            AmountEvidence::new(suite, &tallies.amounts, aim, ArmIndex { agent, variant });
        Self { suite, aim, compared, amounts, lacks_the_subject }
    }

    pub(super) fn reason(&self, best: Best) -> Reason {
        let by_rates = self.by_rates(best.gain);
        match (&by_rates, self.by_the_amount()) {
            (
                Reason::NoChange(_) | Reason::DoubtfulGain { .. },
                Some(saving @ Reason::Saving { .. }),
            ) => saving,
            (Reason::NoChange(_), by_the_amount) if best.gain.is_none() => {
                let risk = self.risk(self.aim.margin).filter(|_| best.has_a_saving);
                match (by_the_amount, risk) {
                    (Some(reason), _) if reason.objects() => reason,
                    (_, Some(risk)) => Reason::Risk { gain: None, risk },
                    (reason, None) => reason.unwrap_or(by_rates),
                }
            }
            _ => by_rates,
        }
    }

    /// What a shown change of the amount says, where the rates show neither gain nor harm.
    fn by_the_amount(&self) -> Option<Reason> {
        let Deciding { change, could_be_chance, outweighed_in_all } = self.amounts.deciding?;
        let success = self.main()?.finding.clone();
        if !change.is_a_saving() {
            let is_useless = !could_be_chance && success.with_open_runs[1] < self.aim.margin;
            return Some(Reason::Dearer { success, rise: change, is_useless });
        }
        let doubt = match self.risk(self.aim.margin) {
            _ if self.amounts.less_reward.is_some() => SavingDoubt::LessReward,
            _ if let Some(ratio) = outweighed_in_all => SavingDoubt::NoneInAll(ratio),
            Some(risk) => SavingDoubt::Risk(risk),
            None if change.may_be_giving_up => SavingDoubt::GivingUp,
            None if could_be_chance => SavingDoubt::Chance,
            None => return Some(Reason::Saving { success, saving: change }),
        };
        Some(Reason::DoubtfulSaving { saving: change, doubt })
    }

    pub(super) fn has_a_saving(&self) -> bool {
        matches!(self.by_the_amount(), Some(Reason::Saving { .. }))
    }

    pub(super) fn shows_the_named_saving(&self) -> bool {
        self.aim.amount.and(self.amounts.deciding).is_some_and(|own| own.change.is_a_saving())
    }

    pub(super) fn change_of_cost(&self) -> Option<AmountChange> {
        self.amounts.cost
    }

    pub(super) fn fall_in_reward(&self) -> Option<AmountChange> {
        self.amounts.less_reward
    }

    /// The classes in which more runs are wanted, before a named amount can decide.
    pub(super) fn classes_that_an_amount_waits_for(&self, any_agent_saves: bool) -> Vec<Class> {
        let is_open = matches!(
            self.aim.amount.and(self.by_the_amount()),
            Some(
                Reason::Dearer { is_useless: false, .. }
                    | Reason::DoubtfulSaving { doubt: SavingDoubt::GivingUp, .. }
            )
        );
        let guarded = self.unsettled_classes(self.aim.margin).filter(|_| any_agent_saves);
        guarded.chain(is_open.then_some(self.aim.class)).collect()
    }

    /// What the rates show, by the first of these that fits. `best_gain` is the largest firm gain of any agent.
    fn by_rates(&self, best_gain: Option<f64>) -> Reason {
        let metric = &self.suite.metrics[self.aim.metric];
        if self.lacks_the_subject && self.suite.needs_the_subject(metric, self.aim.class) {
            return Reason::NeedsTheSubject { metric: metric.name.clone() };
        }
        let Some(main) = self.main() else {
            return Reason::NoDirection { metric: metric.name.clone() };
        };
        let gain = self.gain().map(|gain| gain.finding.clone());
        if let Some(harm) = self.harm() {
            return match gain {
                gain if harm.finding.is_fragile() => {
                    Reason::FragileHarm { gain, harm: harm.finding.clone() }
                }
                Some(gain) if self.is_a_trade(harm) => {
                    Reason::Trade { gain, harm: harm.finding.clone() }
                }
                gain => Reason::Harm { gain, harm: harm.finding.clone() },
            };
        }
        let risk = self.firm_gain().or(best_gain).and_then(|gain| self.risk(gain));
        match (gain, self.gain().and_then(|gain| self.doubt(gain)), risk) {
            (gain, _, Some(risk)) => Reason::Risk { gain, risk },
            (Some(gain), Some(doubt), None) => Reason::DoubtfulGain { gain, doubt },
            (Some(gain), None, None) => {
                Reason::Gain { gain, negative: self.negative().map(|own| own.finding.clone()) }
            }
            (None, _, None) => Reason::NoChange(main.finding.clone()),
        }
    }

    /// The size of the gain, if one is shown.
    pub(super) fn shown_gain(&self) -> Option<f64> {
        self.gain().map(|gain| gain.finding.size())
    }

    /// The same, unless chance or open runs could explain it.
    pub(super) fn firm_gain(&self) -> Option<f64> {
        self.gain().filter(|gain| self.doubt(gain).is_none()).map(|gain| gain.finding.size())
    }

    /// Whether harm that rejects the variant is shown at `level`, however the open runs went.
    pub(super) fn is_rejected_at(&self, level: f64) -> bool {
        let mut harms = self.compared.iter().filter(|harm| harm.finding.is_worse());
        harms.any(|harm| {
            !harm.finding.measure.is_held_out
                && !self.is_a_trade(harm)
                && harm.arms.finding(level).with_open_runs[1] < 0.0
        })
    }

    /// The classes in which more runs are wanted, to rule out harm beside `gain`.
    pub(super) fn unsettled_classes(&self, gain: f64) -> impl Iterator<Item = Class> {
        let is_unsettled = move |guard: &&Compared| {
            let is_large = guard.finding.measure.class != self.aim.class
                && guard.finding.possible_harm() >= SMALL_HARM;
            is_large || guard.could_outweigh(gain)
        };
        self.guards().filter(is_unsettled).map(|guard| guard.finding.measure.class)
    }

    fn main(&self) -> Option<&Compared> {
        let want = self.suite.metrics[self.aim.metric].want;
        let has_a_direction = (self.aim.metric == 0 && self.aim.class != Class::Task)
            || want.higher_is_better(self.aim.class).is_some();
        self.compared.first().filter(|main| has_a_direction && !main.finding.measure.is_aside)
    }

    fn negative(&self) -> Option<&Compared> {
        self.compared.iter().find(|compared| compared.finding.measure.class == Class::Negative)
    }

    /// The comparisons in which a change for the better counts: the main one, and that of the negative prompts.
    fn weighed(&self) -> impl Iterator<Item = &Compared> {
        let negative = self.negative().filter(|negative| {
            !negative.finding.measure.is_aside && !negative.finding.measure.is_held_out
        });
        let main = self.main().filter(|main| negative.is_none_or(|negative| !main.is(negative)));
        main.into_iter().chain(negative)
    }

    fn gain(&self) -> Option<&Compared> {
        let gains = self.weighed().filter(|compared| compared.finding.is_better());
        gains.min_by_key(|gain| self.doubt(gain).is_some())
    }

    fn doubt(&self, gain: &Compared) -> Option<Doubt> {
        if gain.finding.is_fragile() {
            return Some(Doubt::OpenRuns);
        }
        (gain.arms.finding(self.aim.gain_level).with_open_runs[0] <= 0.0).then_some(Doubt::Chance)
    }

    /// The gravest of the comparisons that are shown to be worse.
    fn harm(&self) -> Option<&Compared> {
        let harms = self.compared.iter().filter(|compared| compared.finding.is_worse());
        harms.min_by_key(|harm| (harm.finding.is_fragile(), self.is_a_trade(harm)))
    }

    /// Whether `harm` is to indirect or negative prompts, and the other of the two gains more than it costs.
    fn is_a_trade(&self, harm: &Compared) -> bool {
        let balance: f64 = self.weighed().map(|own| own.weight * own.finding.size()).sum();
        !matches!(harm.finding.measure.class, Class::Direct | Class::Task)
            && self.weighed().any(|weighed| weighed.is(harm))
            && self.gain().is_some()
            && balance > TOLERANCE
    }

    /// The comparisons in which harm must be ruled out. Held-out prompts count only where a class has no others.
    fn guards(&self) -> impl Iterator<Item = &Compared> {
        let has_open_prompts = |class: Class| {
            let mut measures = self.compared.iter().map(|compared| &compared.finding.measure);
            measures.any(|measure| measure.class == class && !measure.is_held_out)
        };
        self.compared.iter().filter(move |guard| {
            !(guard.finding.measure.is_held_out && has_open_prompts(guard.finding.measure.class))
        })
    }

    /// What could still outweigh `gain`.
    fn risk(&self, gain: f64) -> Option<Risk> {
        if self.suite.left_out.could_hide_harm() {
            return Some(Risk::LeftOut(self.suite.left_out.clone()));
        }
        let is_measured = |class: &Class| self.guards().any(|guard| guard.class() == *class);
        let unmeasured = Vec::from_iter(REQUIRED.into_iter().filter(|class| !is_measured(class)));
        // On tasks, and beside an arm without the subject, the question is not whether it is picked.
        if !unmeasured.is_empty() && self.aim.class != Class::Task && !self.lacks_the_subject {
            return Some(Risk::NoPrompts(unmeasured));
        }
        let open = self.guards().filter(|guard| guard.could_outweigh(gain));
        let largest = open.max_by(|a, b| a.weighted_harm().total_cmp(&b.weighted_harm()))?;
        Some(Risk::Harm { finding: largest.finding.clone(), remedy: largest.remedy(gain) })
    }
}

pub(super) fn weight_of(class: Class) -> f64 {
    if class == Class::Negative { HARM } else { 1.0 }
}

impl Compared {
    fn is(&self, other: &Self) -> bool {
        self.finding.measure == other.finding.measure
    }

    fn class(&self) -> Class {
        self.finding.measure.class
    }

    fn weighted_harm(&self) -> f64 {
        self.weight * self.finding.possible_harm()
    }

    fn could_outweigh(&self, gain: f64) -> bool {
        self.weighted_harm() >= gain - TOLERANCE
    }

    fn remedy(&self, gain: f64) -> Remedy {
        let bearable = gain / self.weight;
        let Finding { change, worst_change, these_prompts, .. } = self.finding;
        match change {
            Some(change) if -change >= bearable => Remedy::Reword,
            Some(change) if -worst_change < bearable && -these_prompts[0] >= bearable => {
                self.arms.runs_for(bearable + change).map_or(Remedy::Reword, Remedy::Runs)
            }
            _ => Remedy::SettleOpenRuns,
        }
    }
}
