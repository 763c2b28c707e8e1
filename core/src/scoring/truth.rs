//! Whether a check holds in a run: yes, no or unknown.

use super::score::{Case, Judgement, Judgements};
use crate::input::matcher::has_fields;
use crate::server::ToolRef;
use crate::task::changes::Changes;
use crate::task::check::{Calls, Check, Text, ToolPattern, Truth};
use crate::transcript::{Action, Call};

impl Case<'_> {
    pub(crate) fn truth(&self, check: &Check, judged: &Judgements) -> Truth {
        self.combine(check, &|simple| self.simple_truth(simple, judged))
    }

    /// Whether `check` has an answer that rests neither on a workspace or state that the agent was
    /// still changing, nor on something that could not be read or run to its end.
    pub(super) fn is_certain(&self, check: &Check, judged: &Judgements) -> bool {
        let has_ended = self.ran_to_its_end();
        let dialect = &self.agent.harness.manifest.dialect;
        let found = &self.transcript.workspace;
        let changes = |are: &dyn Fn(&Changes) -> bool| found.changes.as_ref().is_some_and(are);
        let is_unread =
            |call: &Call| call.arguments.is_null() && dialect.shell_tools.contains(&call.tool.name);
        let certain = |simple: &Check| match (simple, self.simple_truth(simple, judged)) {
            (
                Check::File(..)
                | Check::Command(..)
                | Check::State(_)
                | Check::Changed(_)
                | Check::Verified,
                _,
            ) if !has_ended => Truth::Unknown,
            (Check::File(path, Some(_)), Truth::No) if found.is_cut(path) => Truth::Unknown,
            (Check::Command(line, _), Truth::No) if found.gave_no_answer(line) => Truth::Unknown,
            (Check::Command(line, _), Truth::Yes)
                if changes(&|own| own.rewrite_a_test_in(line)) =>
            {
                Truth::Unknown
            }
            (Check::Changed(_), Truth::No) if changes(&|own| own.is_cut) => Truth::Unknown,
            (Check::Shell(_) | Check::InOrder(_), Truth::No)
                if simple.contains(&|step| matches!(step, Check::Shell(_)))
                    && self.transcript.calls().any(is_unread) =>
            {
                Truth::Unknown
            }
            (_, truth) => truth,
        };
        self.combine(check, &certain) != Truth::Unknown
    }

    /// Evaluates `check` through its `not`, `all` and `any`, asking `simple` for the truth of every other check.
    pub(super) fn combine(&self, check: &Check, simple: &dyn Fn(&Check) -> Truth) -> Truth {
        let each = |check| self.combine(check, simple);
        match check {
            _ if self.prompt.is_expected_by(check) => {
                self.prompt.expect.iter().map(each).min().unwrap_or(Truth::Yes)
            }
            Check::Not(check) => !each(check),
            Check::All(checks) => checks.iter().map(each).min().unwrap_or(Truth::Yes),
            Check::Any(checks) => checks.iter().map(each).max().unwrap_or(Truth::No),
            other => simple(other),
        }
    }

    pub(super) fn simple_truth(&self, check: &Check, judged: &Judgements) -> Truth {
        let transcript = self.transcript;
        let known = |answer: Option<bool>| answer.map_or(Truth::Unknown, Truth::from);
        // What has not happened in a capped or stopped run still might have.
        let has_ended = self.ran_to_its_end();
        let so_far = |happened: bool| known((happened || has_ended).then_some(happened));
        let fits =
            |text: &Option<Text>, found: &str| text.as_ref().is_none_or(|text| text.is_in(found));
        match check {
            Check::Called(calls) => {
                let made = transcript.actions().filter(|action| self.counts(calls, action)).count();
                match calls.max {
                    None if calls.first && self.first_call_settles(calls) => Truth::from(made > 0),
                    None => so_far(made >= calls.min),
                    Some(max) => known(
                        (made > max || has_ended).then_some((calls.min..=max).contains(&made)),
                    ),
                }
            }
            Check::InOrder(steps) => so_far(self.called_in_order(steps)),
            Check::Searched(text) => {
                so_far(transcript.searches().any(|search| fits(text, &search.query)))
            }
            Check::Shell(text) => so_far(self.shell_lines().any(|line| text.is_in(&line))),
            Check::Reply(text) => known(self.reply().map(|reply| text.is_in(reply))),
            Check::File(path, text) => {
                let content = transcript.workspace.files.get(path).and_then(Option::as_ref);
                so_far(content.is_some_and(|content| fits(text, content)))
            }
            Check::Command(line, status) => {
                let ran = transcript.workspace.commands.get(line);
                so_far(ran.is_some_and(|ran| ran.status == Some(*status)))
            }
            Check::State(wanted) => {
                let state = wanted.keys().map(|key| (key, self.final_state(key)));
                so_far(has_fields(wanted, &state.collect()))
            }
            Check::Changed(paths) => transcript
                .workspace
                .changes
                .as_ref()
                .map_or(Truth::Unknown, |own| so_far(own.touch(paths))),
            Check::Verified => self.reward().map_or(Truth::Unknown, |reward| so_far(reward >= 1.0)),
            Check::Judge(question) => match (judged.get(question), &self.suite.judge) {
                (Some(Judgement::Probability(yes)), Some(judge)) => {
                    Truth::from(*yes >= judge.threshold)
                }
                _ => Truth::Unknown,
            },
            Check::Expected | Check::Not(_) | Check::All(_) | Check::Any(_) => {
                self.truth(check, judged)
            }
        }
    }

    /// Whether the first call has been made, and has shown all that `calls` asks of it.
    fn first_call_settles(&self, calls: &Calls) -> bool {
        self.first_call().is_some_and(|call| {
            let is_named = calls.tools.iter().any(|pattern| self.names(pattern, &call.tool));
            !is_named || calls.failed.is_none() || call.is_answered()
        })
    }

    /// Several steps can be met by one command line, as in `make format && make test`.
    fn called_in_order(&self, mut steps: &[Check]) -> bool {
        let dialect = &self.agent.harness.manifest.dialect;
        for action in self.transcript.actions() {
            if let [Check::Called(calls), rest @ ..] = steps {
                steps = if self.counts(calls, action) { rest } else { steps };
                continue;
            }
            let line =
                action.call().and_then(|call| dialect.shell_command(&call.tool, &call.arguments));
            let mut start = 0;
            while let Some(line) = &line
                && let [Check::Shell(text), rest @ ..] = steps
                && let Some(end) = text.end_in(line, start)
            {
                steps = rest;
                start = end;
            }
        }
        steps.is_empty()
    }

    fn shell_lines(&self) -> impl Iterator<Item = String> {
        let dialect = &self.agent.harness.manifest.dialect;
        self.transcript
            .calls()
            .filter_map(|call| dialect.shell_command(&call.tool, &call.arguments))
    }

    /// The value of a state key after the run. A transcript holds only changed keys, so the rest keep their first value.
    fn final_state(&self, key: &str) -> Option<serde_json::Value> {
        self.transcript.state.get(key).or(self.variant.replies.state.get(key)).cloned()
    }

    fn counts(&self, calls: &Calls, action: &Action) -> bool {
        // Searches and scripts are how the agent reaches any tool, so they count only by name.
        let is_a_means =
            action.call().is_none_or(|call| call.is_a_means) || self.is_script(action.tool());
        let mut patterns = calls
            .tools
            .iter()
            .filter(|pattern| !(is_a_means && **pattern == ToolPattern::Builtin(None)));
        let call = action.call();
        // A call that the run ended before has neither failed nor succeeded.
        let failed = call.filter(|call| call.is_answered()).map(|call| call.failed);
        let is_first = || call.zip(self.first_call()).is_some_and(|(a, b)| std::ptr::eq(a, b));
        patterns.any(|pattern| self.names(pattern, action.tool()))
            && (!calls.first || is_first())
            && (calls.with.is_empty()
                || call.is_some_and(|call| has_fields(&calls.with, &call.arguments)))
            && calls.failed.is_none_or(|wanted| failed == Some(wanted))
    }

    pub(crate) fn names(&self, pattern: &ToolPattern, tool: &ToolRef) -> bool {
        let named = |wanted: &Option<String>, name: &str| {
            wanted.as_ref().is_none_or(|wanted| wanted == name)
        };
        match pattern {
            ToolPattern::Own(wanted) => {
                self.is_own(tool) && named(wanted, self.variant.control_name(&tool.name))
            }
            ToolPattern::Decoy { server, tool: wanted } => {
                tool.is_of(server) && named(wanted, &tool.name)
            }
            // Case is ignored, since harnesses differ in it.
            ToolPattern::Builtin(wanted) => {
                tool.server.is_none()
                    && wanted.as_ref().is_none_or(|wanted| wanted.eq_ignore_ascii_case(&tool.name))
            }
        }
    }
}
