//! Applies metrics to a transcript.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::harness::{Agent, Lane, Stop};

use crate::job::plan::Run;
use crate::scoring::funnel::Funnel;
use crate::server::ToolRef;
use crate::suite::{Suite, Variant};

use crate::task::changes::Edit;
use crate::task::check::{Check, Metric, Truth};
use crate::task::prompt::Prompt;
use crate::transcript::{Call, Cap, Ending, Fault, FaultKind, Sharing, Transcript};
use crate::wire::model::Usage;

/// All that reports need to know of a run, so that they need not open its transcript.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Score {
    pub ending: Ending,
    /// Each metric's outcome, keyed by its name. Empty for an error, and lacks metrics that do not apply to the prompt.
    pub outcomes: BTreeMap<String, Outcome>,
    /// The metrics whose outcomes could be wrong. Such an outcome counts in the rate, and as unknown in the bounds.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub doubtful: Vec<String>,
    /// The outcomes when the user first spoke again, of the metrics that can be read then. `None` if the user never did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_turn: Option<BTreeMap<String, Outcome>>,
    /// The judge's answers, keyed by question. Only questions that were asked appear.
    pub judgements: Judgements,
    #[serde(rename = "trail")]
    pub funnel: Funnel,
    pub turns: usize,
    pub tool_calls: usize,
    pub usage: Usage,
    pub cost_usd: Option<f64>,
    pub seconds: f64,
    /// What a task's verifier gave.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reward: Option<f64>,
    /// The main loop's model, as the provider names it.
    pub model: Option<String>,
    #[serde(skip)]
    pub sharing: Option<Sharing>,
}

impl Score {
    /// Whether some metric waits for an answer from the judge.
    pub fn is_unjudged(&self) -> bool {
        self.outcomes.values().any(|outcome| *outcome == Outcome::Unjudged)
    }

    /// Whether some metric is unknown because the task's verifier could not run.
    pub fn is_unverified(&self) -> bool {
        self.outcomes.values().any(|outcome| *outcome == Outcome::Unverified)
    }

    /// Whether `stop: settled` explains an open answer, whose metric was then added later. The runs that it ended are no
    /// fair sample, so they count as those do that a judge did not answer.
    pub fn stopped_for_other_metrics(&self, agent: &Agent) -> bool {
        agent.stop == Some(Stop::Settled) && self.ending == Ending::Finished
    }

    /// The score of a run that failed and left no transcript of its own.
    pub fn failed(fault: Fault) -> Self {
        Self {
            ending: Ending::Error(fault),
            outcomes: BTreeMap::new(),
            doubtful: Vec::new(),
            first_turn: None,
            judgements: Judgements::new(),
            funnel: Funnel::default(),
            turns: 0,
            tool_calls: 0,
            usage: Usage::default(),
            cost_usd: None,
            seconds: 0.0,
            reward: None,
            model: None,
            sharing: None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Outcome {
    Yes,
    No,
    /// The run was capped or stopped while the answer was still open. It counts as no, and widens the range.
    Unsettled,
    /// The answer depends on a judge that gave none. The run counts as lost.
    Unjudged,
    /// The answer depends on a verifier that could not run. The run counts as lost.
    Unverified,
}

impl Outcome {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

pub type Judgements = BTreeMap<String, Judgement>;

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Judgement {
    /// The probability that the answer is yes.
    Probability(f64),
    /// Why the judge gave no answer.
    Failed(String),
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Explained {
    pub metric: String,
    pub checks: Vec<CheckOutcome>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct CheckOutcome {
    pub depth: usize,
    pub check: String,
    pub outcome: Truth,
}

/// One run, with what is needed to score it.
#[derive(Clone, Copy, Debug)]
pub struct Case<'a> {
    pub suite: &'a Suite,
    pub agent: &'a Agent,
    pub variant: &'a Variant,
    pub prompt: &'a Prompt,
    pub transcript: &'a Transcript,
}

impl<'a> Case<'a> {
    pub fn new(suite: &'a Suite, run: Run, transcript: &'a Transcript) -> Self {
        let agent = &suite.agents[run.agent];
        let variant = &suite.variants[run.variant];
        let prompt = &suite.prompts[run.prompt];
        Self { suite, agent, variant, prompt, transcript }
    }

    /// A question that has not been put to the judge and whose answer could still change a metric.
    ///
    /// Only finished runs are judged: a capped run has no final reply, and what a judge found missing
    /// in it might have been about to happen.
    pub fn next_question(&self, judged: &Judgements) -> Option<&'a str> {
        let mut metrics = self.suite.metrics.iter().filter(|metric| metric.applies_to(self.prompt));
        self.reply()?;
        metrics.find_map(|metric| self.open_question(&metric.check, judged))
    }

    pub fn score(&self, judgements: Judgements) -> Score {
        let transcript = self.transcript;
        let outcome = |check: &Check| match (self.truth(check, &judgements), &transcript.ending) {
            (_, Ending::Error(_)) => None,
            (Truth::Yes, _) => Some(Outcome::Yes),
            (Truth::No, _) => Some(Outcome::No),
            (Truth::Unknown, _) if self.lacks_only_its_verifier(check, &judgements) => {
                Some(Outcome::Unverified)
            }
            (Truth::Unknown, _) if self.ran_to_its_end() => Some(Outcome::Unjudged),
            (Truth::Unknown, _) => Some(Outcome::Unsettled),
        };
        let metrics = self.suite.metrics.iter().filter(|metric| metric.applies_to(self.prompt));
        let is_doubtful = |metric: &&Metric| {
            matches!(outcome(&metric.check), Some(Outcome::Yes | Outcome::No))
                && (transcript.discarded_replies > 0
                    || !self.is_certain(&metric.check, &judgements))
        };
        let doubtful = metrics.clone().filter(is_doubtful).map(|m| m.name.clone()).collect();
        let outcomes = metrics
            .filter_map(|metric| Some((metric.name.clone(), outcome(&metric.check)?)))
            .collect();

        Score {
            ending: transcript.ending.clone(),
            outcomes,
            doubtful,
            first_turn: self.first_turn(),
            funnel: Funnel::new(self, &judgements),
            judgements,
            turns: transcript.main_turns().count(),
            tool_calls: transcript.calls().filter(|call| !call.is_a_means).count(),
            usage: transcript.usage,
            cost_usd: transcript.cost_usd,
            seconds: transcript.seconds,
            reward: self.reward(),
            sharing: transcript.sharing,
            model: transcript
                .turns
                .iter()
                .find(|turn| turn.lane == Lane::Main)
                .map(|turn| turn.model.clone()),
        }
    }

    pub(crate) fn reward(&self) -> Option<f64> {
        let verification = self.transcript.workspace.verification.as_ref()?;
        let task = self.prompt.task.as_ref()?;
        // The try-out showed that the verifier runs, so a command that is not found is a slip in what the agent wrote.
        let mut edits = self.transcript.workspace.changes.iter().flat_map(|own| own.files.values());
        let has_written = edits.any(|edit| *edit != Edit::Deleted);
        let is_harbors = task.verifier.as_ref().is_some_and(|own| own.rewarding.is_some());
        let is_the_agents_doing = task.makes_its_program || (has_written && !is_harbors);
        let has_failed = verification.ran.did_not_start() && is_the_agents_doing;
        // A reward past 1 is on some other scale, on which nothing says what is solved.
        verification.reward.or(has_failed.then_some(0.0)).filter(|reward| *reward <= 1.0)
    }

    /// Whether `check`, which is unknown, would be known in a finished run had the verifier run.
    fn lacks_only_its_verifier(&self, check: &Check, judged: &Judgements) -> bool {
        let had_it_said = |truth| {
            self.combine(check, &|simple| match simple {
                Check::Verified if self.reward().is_none() => truth,
                other => self.simple_truth(other, judged),
            })
        };
        self.ran_to_its_end() && ![Truth::Yes, Truth::No].map(had_it_said).contains(&Truth::Unknown)
    }

    fn first_turn(&self) -> Option<BTreeMap<String, Outcome>> {
        let transcript = &self.transcript.at_the_first_follow_up()?;
        let then = Case { transcript, ..*self };
        let metrics = self.suite.metrics.iter().filter(|metric| metric.applies_to(self.prompt));
        let outcome = |metric: &Metric| match then.truth(&metric.check, &Judgements::new()) {
            Truth::Yes => (metric.name.clone(), Outcome::Yes),
            Truth::No | Truth::Unknown => (metric.name.clone(), Outcome::No),
        };
        Some(metrics.filter(|metric| metric.can_be_read_midway(self.prompt)).map(outcome).collect())
    }

    /// The transcript of a failed attempt, marked as capped, if nothing more could have changed its
    /// answers. It is kept because another attempt would replace a known outcome with a new draw.
    pub fn kept_despite_its_fault(&self) -> Option<Transcript> {
        let Ending::Error(fault) = &self.transcript.ending else { return None };
        let spoils_nothing = matches!(
            fault.kind,
            FaultKind::Provider | FaultKind::User | FaultKind::Crash | FaultKind::Hang
        );
        (spoils_nothing && self.is_settled()).then(|| {
            let mut kept = self.transcript.clone();
            kept.cuts.push(format!("the run was settled when it ended as {}", kept.ending));
            Transcript { ending: Ending::Capped { cap: Cap::Fault }, ..kept }
        })
    }

    /// Whether nothing that the agent might still do could change a metric, or what the prompt expects.
    pub fn is_settled(&self) -> bool {
        let metrics = self.suite.metrics.iter().filter(|metric| metric.applies_to(self.prompt));
        let mut checks = metrics.map(|metric| &metric.check).chain(&self.prompt.expect);
        self.transcript.main_turns().next().is_some()
            && checks.all(|check| self.is_certain(check, &Judgements::new()))
    }

    /// Each metric's checks with their outcomes, every one after the check that it is part of.
    pub fn explain(&self, judged: &Judgements) -> Vec<Explained> {
        let metrics = self.suite.metrics.iter().filter(|metric| metric.applies_to(self.prompt));
        let explain = |metric: &Metric| {
            let mut checks = Vec::new();
            let mut pending = vec![(0, &metric.check)];
            while let Some((depth, check)) = pending.pop() {
                let outcome = self.truth(check, judged);
                checks.push(CheckOutcome { depth, check: check.to_string(), outcome });
                pending.extend(self.parts(check).iter().rev().map(|part| (depth + 1, part)));
            }
            Explained { metric: metric.name.clone(), checks }
        };
        metrics.map(explain).collect()
    }

    /// Whether the agent's `stop` ended the run. Such a run is `finished`, but the agent was not.
    pub(crate) fn was_stopped(&self) -> bool {
        let dialect = &self.agent.harness.manifest.dialect;
        let is_at_its_first_call = self.agent.stop == Some(Stop::FirstCall)
            && self.transcript.calls().any(|call| dialect.is_a_pick(&call.tool));
        self.transcript.ending == Ending::Finished
            && (is_at_its_first_call || self.transcript.was_settled_early)
    }

    /// Whether the agent did all that it was going to do.
    pub(crate) fn ran_to_its_end(&self) -> bool {
        self.transcript.ending == Ending::Finished && !self.was_stopped()
    }

    /// The final reply. What a stopped run said beside its call is none.
    pub(crate) fn reply(&self) -> Option<&'a str> {
        self.transcript.reply.as_deref().filter(|_| !self.was_stopped())
    }

    /// The first call that is not a search, a script, a question to the user or a means to reach the subject.
    pub(crate) fn first_call(&self) -> Option<&'a Call> {
        let dialect = &self.agent.harness.manifest.dialect;
        self.transcript.calls().find(|call| dialect.is_a_pick(&call.tool) && !call.is_a_means)
    }

    pub(crate) fn parts<'b>(&'b self, check: &'b Check) -> &'b [Check] {
        if self.prompt.is_expected_by(check) { &self.prompt.expect } else { check.children() }
    }

    pub(crate) fn is_own(&self, tool: &ToolRef) -> bool {
        tool.is_of(&self.variant.server.name)
    }

    /// A tool as `server/tool`, with the control's names if it belongs to the server under test.
    pub(crate) fn control_name(&self, tool: &ToolRef) -> String {
        match self.is_own(tool) {
            true => format!("{}/{}", self.suite.server_name, self.variant.control_name(&tool.name)),
            false => tool.to_string(),
        }
    }

    pub(crate) fn is_script(&self, tool: &ToolRef) -> bool {
        self.agent.harness.manifest.dialect.is_script(tool)
    }

    fn open_question(&self, check: &'a Check, judged: &Judgements) -> Option<&'a str> {
        if self.truth(check, judged) != Truth::Unknown {
            return None;
        }
        let parts = match check {
            Check::Judge(question) => return (!judged.contains_key(question)).then_some(question),
            _ if self.prompt.is_expected_by(check) => &self.prompt.expect,
            other => other.children(),
        };
        parts.iter().find_map(|part| self.open_question(part, judged))
    }
}
