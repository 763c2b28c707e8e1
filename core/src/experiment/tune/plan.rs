//! What a tune settles before it spends: which prompts are sealed, and how its runs are shared out.

use super::race::{LEAST_EACH, rounds_for};
use crate::input::Problem;
use crate::job::Tune;
use crate::job::plan::Run;
use crate::stats::{ALPHA, Design};
use crate::suite::Suite;
use crate::task::check::Want;
use crate::task::prompt::Class;
use crate::text::count;
use crate::wire::model::Model;
use crate::{digest, limits};

/// How many candidates a proposer is asked for.
pub const FIELD: usize = 24;
/// The most prompts of a class in the survey.
const SURVEYED: usize = 30;
/// A round's runs for each agent, unless `--runs` says otherwise: this many for each open prompt, and at most `ROUND_RUNS`.
const RUNS_A_PROMPT: f64 = 3.6;
const ROUND_RUNS: usize = 180;
/// A final should be able to show a gain of this size.
const WORTH_SHOWING: f64 = 0.2;

/// Marks the sealed prompts as `holdout`: those that the suite holds out, or else a seeded half of each class.
/// The race uses no direct prompt and no task, so all of those are sealed.
pub fn seal(suite: &mut Suite) {
    let copies = suite.copies();
    suite
        .prompts
        .iter_mut()
        .for_each(|prompt| prompt.holdout |= matches!(prompt.class, Class::Direct | Class::Task));
    for class in [Class::Indirect, Class::Negative] {
        let mut own =
            Vec::from_iter((0..suite.prompts.len()).filter(|place| {
                suite.prompts[*place].class == class && !copies.contains_key(place)
            }));
        if own.iter().any(|place| suite.prompts[*place].holdout) {
            continue;
        }
        own.sort_by_key(|place| digest::derive(suite.seed, &["seal", &suite.prompts[*place].id]));
        own[..own.len().div_ceil(2)].iter().for_each(|place| suite.prompts[*place].holdout = true);
    }
    // A prompt and its copies are sealed together.
    copies
        .iter()
        .for_each(|(copy, first)| suite.prompts[*first].holdout |= suite.prompts[*copy].holdout);
    copies
        .iter()
        .for_each(|(copy, first)| suite.prompts[*copy].holdout = suite.prompts[*first].holdout);
}

/// What the sealed prompts are known by from tune to tune. A simulated final tells nothing of a real one's.
pub fn sealed_digests(suite: &Suite) -> Vec<String> {
    let is_simulated = suite.agents.iter().all(|agent| agent.model.is_simulated());
    let sealed = suite.prompts.iter().filter(|prompt| prompt.holdout);
    // Direct prompts and tasks can only count against a wording, so no lucky win comes of using them again.
    sealed
        .filter(|prompt| !matches!(prompt.class, Class::Direct | Class::Task))
        .map(|prompt| {
            let text = prompt.plain_text();
            digest::hex(&[&[is_simulated.into()], suite.server_name.as_bytes(), text.as_bytes()])
        })
        .collect()
}

/// The places of the prompts of `class` that are sealed, or that are not, in a seeded order.
pub(super) fn prompts(suite: &Suite, class: Class, sealed: bool) -> Vec<usize> {
    let is_one = |place: &usize| {
        (suite.prompts[*place].class, suite.prompts[*place].holdout) == (class, sealed)
    };
    let mut places = Vec::from_iter((0..suite.prompts.len()).filter(is_one));
    places.sort_by_cached_key(|place| {
        digest::derive(suite.seed, &["race", &suite.prompts[*place].id])
    });
    places
}

/// One run of each agent with each of `variants` on each prompt, which comes with its repeat.
pub(super) fn runs_of(
    suite: &Suite,
    variants: &[usize],
    prompts: impl IntoIterator<Item = (usize, u32)>,
) -> Vec<Run> {
    let arms = || {
        (0..suite.agents.len())
            .flat_map(|agent| variants.iter().map(move |variant| (agent, *variant)))
    };
    prompts
        .into_iter()
        .flat_map(|(prompt, repeat)| {
            arms().map(move |(agent, variant)| Run { agent, variant, prompt, repeat })
        })
        .collect()
}

pub(super) fn survey(suite: &Suite) -> Vec<Run> {
    let surveyed = [Class::Indirect, Class::Negative]
        .into_iter()
        .flat_map(|class| prompts(suite, class, false).into_iter().take(SURVEYED));
    runs_of(suite, &[0], surveyed.map(|prompt| (prompt, 1)))
}

/// Only the first metric decides the race. So the judge is asked about any other only in the final, and only if it has a `want`.
fn keep_the_judge_for_the_final(suite: &mut Suite) {
    for metric in &mut suite.metrics[1..] {
        metric.is_for_held_out_only = metric.check.questions().next().is_some();
    }
    suite.metrics.retain(|metric| !metric.is_for_held_out_only || metric.want != Want::None);
}

/// What the user asks of a tune.
pub struct TuneOptions {
    pub proposer: Option<Model>,
    pub rename: bool,
    /// The most agent runs in all.
    pub runs: Option<usize>,
    pub has_a_budget: bool,
    pub repeats: u32,
    pub earlier_finals: u32,
}

/// What a tune will make and can show.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct Outlook {
    pub survey_runs: usize,
    pub race_runs: usize,
    pub final_runs: usize,
    pub candidates: usize,
    pub sealed_indirect: usize,
    /// The smallest gain that the final would show four times in five, from the worst starting rate.
    pub detectable: Option<f64>,
    /// How many more sealed indirect prompts it would take to show 20 points.
    pub more_sealed_needed: usize,
}

impl Outlook {
    pub fn runs(&self) -> usize {
        self.survey_runs + self.race_runs + self.final_runs
    }

    /// Advice, if the final is too small.
    pub fn shortfall(&self) -> Option<String> {
        let sealed = count(self.sealed_indirect, "sealed indirect prompt");
        let more = 2 * self.more_sealed_needed;
        (more > 0).then(|| {
            format!(
                "With {sealed}, the final would often miss a gain of 20 points. Add {more} more \
                 indirect prompts, or if you mark prompts `holdout`, half as many with that mark. \
                 `pickrate init --more {more} --model MODEL` drafts them."
            )
        })
    }
}

impl Tune {
    /// Plans a tune of `suite`, whose prompts have been sealed, and whose variants are the control and the user's candidates.
    pub fn plan(suite: &mut Suite, wishes: TuneOptions) -> Result<Self, Problem> {
        let TuneOptions { proposer, rename, runs, has_a_budget, repeats, earlier_finals } = wishes;
        let own = suite.variants.len() - 1;
        let surveys = proposer.is_some() || has_a_budget;
        let field = own + if proposer.is_some() { FIELD } else { 0 };
        let mut tune = Self {
            proposer,
            rename,
            field,
            race_runs: 0,
            surveys,
            repeats,
            earlier_finals,
            proposals: 0,
            dropped: Vec::new(),
        };
        tune.check_prompts(suite)?;
        let agents = suite.agents.len();
        let least_for = |field: usize| rounds_for(field) * field * LEAST_EACH * agents;
        let open = prompts(suite, Class::Indirect, false).len()
            + prompts(suite, Class::Negative, false).len();
        let usual =
            rounds_for(field) * agents * ROUND_RUNS.min((RUNS_A_PROMPT * open as f64) as usize);
        let fixed = tune.outlook(suite).runs();
        tune.race_runs =
            runs.map_or(usual.max(least_for(field)), |runs| runs.saturating_sub(fixed));
        tune.field = (own.max(1)..=field)
            .rev()
            .find(|field| least_for(*field) <= tune.race_runs)
            .unwrap_or(own);
        let least = fixed + least_for(own);
        if runs.is_some_and(|runs| runs < least) {
            let parts = format!("the final takes {}", tune.final_runs(suite));
            return Err(Problem::new(format!(
                "--runs must be at least {least}, since {parts}; or lower `--repeats`"
            )));
        }
        tune.race_runs *= usize::from(tune.field > 1);
        let planned = fixed.saturating_add(tune.race_runs);
        if planned > limits::RUNS_A_JOB {
            return Err(Problem::new(format!(
                "this makes {planned} runs, and the limit for a job is {}; lower `--repeats` or `--runs`",
                limits::RUNS_A_JOB
            )));
        }
        suite.repeats = repeats.max(1 + rounds_for(tune.field) as u32 * tune.laps(suite));
        keep_the_judge_for_the_final(suite);
        Ok(tune)
    }

    fn check_prompts(&self, suite: &Suite) -> Result<(), Problem> {
        if !suite.variants[0].can_be_used() {
            return Err(Problem::new(
                "a tune makes agents pick a tool, and this variant has none; to shorten an instruction file, try `pickrate ab --sections`",
            ));
        }
        let headline = &suite.metrics[0];
        if headline.want != Want::Use
            || !suite.prompts.iter().all(|prompt| headline.applies_to(prompt))
        {
            return Err(Problem::new(format!(
                "a tune raises the first metric, so `{}` must measure use, with `want: use`",
                headline.name
            )));
        }
        for class in [Class::Indirect, Class::Negative] {
            if [true, false].into_iter().any(|sealed| prompts(suite, class, sealed).is_empty()) {
                let advice = self.outlook(suite).shortfall().unwrap_or_default();
                return Err(Problem::new(format!(
                    "a tune needs both open and sealed {class} prompts, so 2 at the very least. {advice}"
                )));
            }
        }
        Ok(())
    }

    /// The error level of each agent's test of the gain.
    pub fn level(&self, suite: &Suite) -> f64 {
        ALPHA / f64::from(self.earlier_finals + 1) / suite.agents.len() as f64
    }

    pub fn final_runs(&self, suite: &Suite) -> usize {
        self.runs_a_repeat(suite) * self.repeats as usize
    }

    /// The runs in one repeat of the final.
    pub fn runs_a_repeat(&self, suite: &Suite) -> usize {
        suite.prompts.iter().filter(|prompt| prompt.holdout).count() * 2 * suite.agents.len()
    }

    pub fn outlook(&self, suite: &Suite) -> Outlook {
        let sealed_indirect = prompts(suite, Class::Indirect, true).len();
        let detectable = |prompts: usize| {
            let design = |base| Design {
                prompts: prompts as u32,
                runs: self.repeats,
                base,
                noise: 0.25,
                alpha: self.level(suite),
                power: 0.8,
            };
            (0..=10)
                .filter_map(|step| design(f64::from(step) / 20.0).smallest_detectable())
                .max_by(f64::total_cmp)
        };
        let is_enough =
            |prompts: &usize| detectable(*prompts).is_some_and(|gain| gain <= WORTH_SHOWING);
        Outlook {
            survey_runs: if self.surveys { survey(suite).len() } else { 0 },
            race_runs: self.race_runs,
            final_runs: self.final_runs(suite),
            candidates: self.field,
            sealed_indirect,
            detectable: detectable(sealed_indirect),
            more_sealed_needed: (sealed_indirect..)
                .find(is_enough)
                .map_or(0, |enough| enough - sealed_indirect),
        }
    }
}
