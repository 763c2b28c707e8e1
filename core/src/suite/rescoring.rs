//! New metrics, or a new judge, for runs that have already been made.

use super::{Judge, JudgeBy, Suite, model_named};
use crate::input::Problem;
use crate::task::check::{CORRECT, Check, ToolPattern};
use crate::task::prompt::Prompt;

/// Where a job's new scoring comes from.
#[derive(Clone, Copy, Debug)]
pub struct Scoring<'a> {
    /// The suite as its file now stands, loaded with `judge` as its override.
    pub suite: Option<&'a Suite>,
    /// The `--judge` flag.
    pub judge: Option<&'a str>,
}

impl Suite {
    /// This suite with the metrics or judge of `scoring`. What its runs were given does not change.
    pub fn rescored(&self, scoring: Scoring<'_>) -> Result<Self, Problem> {
        let Some(new) = scoring.suite else {
            return scoring.judge.map_or_else(|| Ok(self.clone()), |name| self.with_judge(name));
        };
        let mut suite = self.clone();
        for prompt in &mut suite.prompts {
            if let Some(now) = new.unchanged(prompt) {
                prompt.expect.clone_from(&now.expect);
            }
        }
        suite.metrics = new.metrics.clone();
        suite.thresholds = new.thresholds.clone();
        suite.amount_thresholds = new.amount_thresholds.clone();
        suite.judge = new.judge.clone();
        suite.prices.extend(new.prices.clone());
        if suite.metrics.iter().all(|metric| metric.name != CORRECT) {
            // A task with no verifier would have nothing left to fail.
            let verified = suite
                .prompts
                .iter_mut()
                .filter(|prompt| prompt.task.is_none() || prompt.verifier().is_some());
            verified.for_each(|prompt| prompt.expect.clear());
        }

        if suite.has_simulated_judge()
            && scoring.judge.is_none()
            && !self.agents.iter().all(|agent| agent.model.is_simulated())
        {
            return Err(Problem::new(
                "the simulated judge would score a real model's runs; pass `--judge sim` if you mean it",
            ));
        }
        self.check_runs_can_answer(&suite).map(|()| suite)
    }

    /// How many prompts keep their old expectations when rescored by `new`, because `new` has changed or dropped them.
    pub fn stale_expectations(&self, new: &Self) -> usize {
        let is_stale =
            |prompt: &&Prompt| !prompt.expect.is_empty() && new.unchanged(prompt).is_none();
        self.prompts.iter().filter(is_stale).count()
    }

    /// The tasks that `new` verifies in another way, which only new runs could show the result of.
    pub fn stale_verifiers<'a>(&'a self, new: &Self) -> Vec<&'a str> {
        let is_stale =
            |old: &&Prompt| new.unchanged(old).is_some_and(|now| now.verifier() != old.verifier());
        self.prompts.iter().filter(is_stale).map(|prompt| &*prompt.id).collect()
    }

    fn unchanged(&self, old: &Prompt) -> Option<&Prompt> {
        self.prompts.iter().find(|now| now.id == old.id && now.words() == old.words())
    }

    fn with_judge(&self, name: &str) -> Result<Self, Problem> {
        let old = self
            .judge
            .as_ref()
            .ok_or_else(|| Problem::new("none of the job's metrics asks a judge"))?;
        let by = JudgeBy::Model(model_named(name, &self.providers())?);
        Ok(Self { judge: Some(Judge { by, ..old.clone() }), ..self.clone() })
    }

    fn check_runs_can_answer(&self, suite: &Self) -> Result<(), Problem> {
        for (now, was) in suite.prompts.iter().zip(&self.prompts) {
            let metrics = suite.metrics.iter().filter(|metric| metric.applies_to(now));
            let asks_for_changes = metrics
                .map(|metric| &metric.check)
                .chain(&now.expect)
                .any(|check| check.contains(&|check| matches!(check, Check::Changed(_))));
            let now = suite.inspection(now);
            let was = self.inspection(was);
            if asks_for_changes && !was.changes {
                return Err(Problem::new(
                    "a check asks what changed in workspaces that are gone; run the suite anew",
                ));
            }
            if let Some(unseen) = now
                .files
                .difference(&was.files)
                .chain(now.commands.difference(&was.commands))
                .next()
            {
                return Err(Problem::new(format!(
                    "a check looks at `{unseen}` in workspaces that are gone; run the suite anew"
                )));
            }
        }
        let had_state = |key: &&String| {
            self.variants.iter().any(|variant| variant.replies.state.contains_key(*key))
        };
        let states = suite
            .checks()
            .flat_map(Check::all_within)
            .filter_map(|check| if let Check::State(wanted) = check { Some(wanted) } else { None });
        if let Some(key) = states.flat_map(|wanted| wanted.keys()).find(|key| !had_state(key)) {
            return Err(Problem::new(format!(
                "a check names `{key}` in the server's state, which this job's runs did not have; run the suite anew"
            )));
        }
        // A tool that the runs never had would score zero in silence.
        let old = patterns(self);
        let new = patterns(suite);
        match new.into_iter().find(|pattern| !self.had(pattern) && !old.contains(pattern)) {
            Some(
                ToolPattern::Own(Some(name))
                | ToolPattern::Decoy { tool: Some(name), .. }
                | ToolPattern::Decoy { server: name, .. },
            ) => Err(Problem::new(format!(
                "a check names `{name}`, which this job's runs did not have; run the suite anew"
            ))),
            _ => Ok(()),
        }
    }

    fn had(&self, pattern: &ToolPattern) -> bool {
        match pattern {
            ToolPattern::Own(Some(tool)) => {
                self.variants.iter().any(|variant| variant.serves(tool))
            }
            ToolPattern::Decoy { server, tool } => {
                let mut decoys = self
                    .variants
                    .iter()
                    .flat_map(|variant| self.rivals(variant).servers)
                    .filter(|decoy| decoy.name == *server);
                decoys.any(|decoy| {
                    tool.as_ref().is_none_or(|tool| decoy.catalog.tool(tool).is_some())
                })
            }
            ToolPattern::Own(None) | ToolPattern::Builtin(_) => true,
        }
    }
}

fn patterns(suite: &Suite) -> Vec<ToolPattern> {
    suite.checks().flat_map(Check::all_within).flat_map(Check::tools).cloned().collect()
}
