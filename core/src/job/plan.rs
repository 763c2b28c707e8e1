//! A suite's runs, seeded and in the order they are queued.

use std::ops::RangeInclusive;

use crate::digest;
use crate::suite::ArmIndex;
use crate::suite::Suite;

/// One run. `agent`, `variant` and `prompt` are indexes into the lists of the job's suite.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Run {
    pub agent: usize,
    pub variant: usize,
    pub prompt: usize,
    /// The repeat's number, from 1. All the runs with the same number make a round.
    pub repeat: u32,
}

impl Run {
    pub fn arm(&self) -> ArmIndex {
        ArmIndex { agent: self.agent, variant: self.variant }
    }

    /// The run's seed. It is the same for every agent and variant, and does not depend on the job's other prompts.
    pub fn seed(&self, suite: &Suite) -> u64 {
        digest::derive(
            suite.seed,
            &["run", &suite.prompts[self.prompt].id, &self.repeat.to_string()],
        )
    }
}

/// Each round has every prompt once for each agent and variant, in seeded order. A prompt's runs stand
/// together, so that drift hits all variants alike and a job that stops early is still balanced.
pub fn rounds(suite: &Suite, repeats: RangeInclusive<u32>) -> Vec<Run> {
    let [agents, variants] = [suite.agents.len(), suite.variants.len()];
    let mut runs = Vec::new();
    for repeat in repeats {
        let round = repeat.to_string();
        let mut prompts: Vec<(u64, usize)> = (suite.prompts.iter().enumerate())
            .map(|(place, prompt)| {
                (digest::derive(suite.seed, &["order", &round, &prompt.id]), place)
            })
            .collect();
        prompts.sort_unstable();
        for (draw, prompt) in prompts {
            // Of twins, the first to ask pays. So the variants take turns at that, whatever the agents' order.
            let first = (draw % (agents * variants) as u64) as usize;
            for agent in (0..agents).map(|next| (first / variants + next) % agents) {
                let rotated = (0..variants).map(|next| (first + next) % variants);
                runs.extend(rotated.map(|variant| Run { agent, variant, prompt, repeat }));
            }
        }
    }
    runs
}
