//! The final: the race's winner against the control, on the sealed prompts.

use super::plan::{prompts, runs_of};
use crate::job::Tune;
use crate::job::plan::Run;
use crate::stats::{ALPHA, Verdict};
use crate::suite::Suite;
use crate::tally::{Group, RunRecord, Tallies};
use crate::task::prompt::Class;

/// One negative prompt that is taken costs as much as this many indirect prompts that are won.
pub const HARM: f64 = 2.0;

#[derive(Clone, Debug, PartialEq)]
pub struct Final {
    pub winner: usize,
    /// One for each agent.
    pub agents: Vec<AgentFinal>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AgentFinal {
    Helped,
    /// No gain is shown, or lost runs could overturn it.
    Unproven,
    /// A gain is shown, but it is not over twice the rise in negatives.
    Outweighed,
    /// A gain is shown, but capped or lost negative runs could outweigh it.
    Unsettled,
    /// This class is shown to be worse.
    Hurt(Class),
    /// The metric in this place, which is not the first, is shown to be worse in this class.
    Spoilt(usize, Class),
}

impl Final {
    pub fn adopts(&self) -> bool {
        self.agents.contains(&AgentFinal::Helped)
            && !self.agents.iter().any(|agent| {
                matches!(
                    agent,
                    AgentFinal::Hurt(_) | AgentFinal::Spoilt(..) | AgentFinal::Outweighed
                )
            })
    }
}

impl Tune {
    pub(super) fn the_final(&self, suite: &Suite, winner: usize) -> Vec<Run> {
        let sealed =
            Vec::from_iter(Class::ALL.into_iter().flat_map(|class| prompts(suite, class, true)));
        runs_of(
            suite,
            &[0, winner],
            (1..=self.repeats)
                .flat_map(|repeat| sealed.iter().map(move |prompt| (*prompt, repeat))),
        )
    }

    /// What the final shows. `None` until all its runs have ended.
    pub fn result(&self, suite: &Suite, runs: &[RunRecord]) -> Option<Final> {
        let winner = self.finalist(suite, runs)?;
        let sealed = || runs.iter().filter(|record| suite.prompts[record.run.prompt].holdout);
        let tallies =
            sealed().all(|record| record.score.is_some()).then(|| Tallies::new(suite, sealed()))?;
        let agent = |agent: usize| {
            let columns = |metric, class| {
                let group =
                    Group { class, tag: None, holdout: true, prompts: prompts(suite, class, true) };
                [0, winner].map(|variant| {
                    tallies.column(suite, (agent, variant), &group, metric).unwrap_or_default()
                })
            };
            let all = Class::ALL.map(|class| columns(0, class));
            let [direct, indirect, negative] =
                all.each_ref().map(|[old, new]| old.compare(new, ALPHA));
            let harms = [
                (Class::Direct, direct.verdict, Verdict::Lower),
                (Class::Indirect, indirect.verdict, Verdict::Lower),
                (Class::Negative, negative.verdict, Verdict::Higher),
            ];
            if let Some((class, ..)) = harms.into_iter().find(|(_, verdict, bad)| verdict == bad) {
                return AgentFinal::Hurt(class);
            }
            let is_spoilt = |&(metric, class): &(usize, Class)| {
                let [old, new] = columns(metric, class);
                suite.metrics[metric].want.higher_is_better(class).is_some_and(|higher| {
                    old.compare(&new, ALPHA).verdict
                        == if higher { Verdict::Lower } else { Verdict::Higher }
                })
            };
            let mut others =
                (1..suite.metrics.len()).flat_map(|metric| Class::ALL.map(|class| (metric, class)));
            if let Some((metric, class)) = others.find(is_spoilt) {
                return AgentFinal::Spoilt(metric, class);
            }
            let ([old, new], level) = (&all[1], self.level(suite));
            let holds = old
                .bounds(new, level)
                .is_none_or(|bounds| Verdict::of(bounds.these_prompts) == Verdict::Higher);
            let is_whole = !all.iter().flatten().any(|column| column.lost_too_many());
            let [old_negative, new_negative] = &all[2];
            let worst = old_negative.bounds(new_negative, ALPHA).and_then(|bounds| bounds.range[1]);
            match indirect.estimate.zip(negative.estimate) {
                _ if old.compare(new, level).verdict != Verdict::Higher || !holds || !is_whole => {
                    AgentFinal::Unproven
                }
                Some((gain, rise)) if gain <= HARM * rise => AgentFinal::Outweighed,
                Some((gain, rise)) if gain > HARM * worst.unwrap_or(rise) => AgentFinal::Helped,
                Some(_) => AgentFinal::Unsettled,
                None => AgentFinal::Unproven,
            }
        };
        Some(Final { winner, agents: (0..suite.agents.len()).map(agent).collect() })
    }
}
