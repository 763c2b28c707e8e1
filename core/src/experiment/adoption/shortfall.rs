//! Whether a job is large enough to rule harm out, known before it starts.

use serde::Serialize;

use super::evidence::{REQUIRED, weight_of};
use crate::job::Purpose;
use crate::stats::{self, ALPHA, Count};
use crate::suite::Suite;
use crate::task::prompt::Class;

/// A class with too few runs for a gain of [`Shortfall::WORTH_ADOPTING`] to be adopted, even if no run did harm.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Shortfall {
    pub class: Class,
    /// The class's runs in each arm, and how many it would take.
    pub runs: u32,
    pub runs_needed: u32,
    /// The repeats that make that many. `None` if the class has no prompt.
    pub repeats_needed: Option<u32>,
    /// Only a larger gain than this could be adopted. `None` if no gain could.
    pub least_gain: Option<f64>,
}

impl Shortfall {
    pub const WORTH_ADOPTING: f64 = 0.2;

    /// There are none for a job that decides on no wording.
    pub fn of_a_job(suite: &Suite, purpose: &Purpose) -> Vec<Self> {
        match purpose {
            Purpose::Tune(tune) => Self::all(suite, tune.repeats, true),
            Purpose::Ab(Some(rule)) if rule.class == Class::Task => Vec::new(),
            _ if suite.main_class() == Class::Task
                || suite.variants.iter().any(|own| own.without) =>
            {
                Vec::new()
            }
            Purpose::Run | Purpose::Ab(_) if suite.variants.len() > 1 => {
                Self::all(suite, suite.repeats, false)
            }
            _ => Vec::new(),
        }
    }

    /// The shortfalls of `repeats` of the prompts that are not held out, or with `held_out`, of those that are.
    pub fn all(suite: &Suite, repeats: u32, held_out: bool) -> Vec<Self> {
        let of_class = |class: Class| {
            let prompts = || suite.prompts.iter().filter(move |prompt| prompt.class == class);
            let own = prompts().filter(|prompt| prompt.holdout == held_out).count();
            let size = if own > 0 { own } else { prompts().count() } as u32;
            let runs = repeats * size;
            let harmless = [Count::new(0, runs)];
            let harm = stats::compare(&harmless, &harmless, ALPHA).these_prompts[1];
            let least_gain = weight_of(class) * harm;
            let one_run = [Count::new(0, 1)];
            let bearable = Self::WORTH_ADOPTING / weight_of(class);
            let runs_needed = stats::runs_for_half_width(
                &Vec::from_iter(one_run.iter().map(|own| vec![[*own; 2]])),
                bearable,
                ALPHA,
            )?;
            let least_gain = (least_gain < 1.0).then_some(least_gain);
            let repeats_needed = (size > 0).then(|| runs_needed.div_ceil(size));
            (runs < runs_needed).then_some(Self {
                class,
                runs,
                runs_needed,
                repeats_needed,
                least_gain,
            })
        };
        REQUIRED.into_iter().filter_map(of_class).collect()
    }
}
