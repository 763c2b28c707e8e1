//! Prints a coordinator's events on stderr.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::sync::{Mutex, MutexGuard, PoisonError};

use pickrate_core::experiment::bisect::Step;
use pickrate_core::experiment::tune::{Stage, Standing};
use pickrate_core::job::plan::Run;
use pickrate_core::suite::Suite;
use pickrate_core::text::count;
use pickrate_reports::figures::fraction;
use pickrate_worker::images::Observer;

use super::output;
use super::progress::{self, Progress};
use crate::coordinator::{Awaited, Event, Reporter};

#[derive(Default)]
pub(super) struct JobReporter {
    /// The progress bar, present only while the coordinator waits for runs.
    progress: Mutex<Option<Progress>>,
}

impl JobReporter {
    fn progress(&self) -> MutexGuard<'_, Option<Progress>> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn note(&self, message: impl Display) {
        match &*self.progress() {
            Some(progress) => progress.say(&message.to_string()),
            None => output::note(message),
        }
    }
}

impl Reporter for JobReporter {
    fn report(&self, event: Event<'_>) {
        match event {
            Event::HeldElsewhere(id) => self.note(format!(
                "Another process holds job {id}. Waiting to see whether it is alive."
            )),
            Event::Warning(warning) => match &*self.progress() {
                Some(progress) => progress.say(&format!("warning: {warning}")),
                None => output::warn(warning),
            },
            Event::Started { id, runs, slots } => {
                self.note(format!("Job {id}: {}, {}.", count(runs, "run"), pace(slots)))
            }
            Event::Resumed { id, slots } => {
                self.note(format!("Resuming job {id}, {}.", pace(slots)))
            }
            Event::NothingLeft(id) => self.note(format!("Job {id} has no run left to make.")),
            Event::WaitBegan { suite, runs, total } => {
                *self.progress() = Some(Progress::new(suite, runs, total))
            }
            Event::Scored { suite, run } => {
                self.progress().iter_mut().for_each(|progress| progress.scored(suite, run))
            }
            Event::WaitEnded => *self.progress() = None,
            Event::Idle(awaited) => self.note(waiting_for(awaited)),
            Event::Stopping(reason) => self.note(format!("Stopping: {reason}")),
            Event::InterruptedProposal => self.note(
                "Interrupted: waiting for the proposer's answer. Interrupt again to stop at once.",
            ),
            Event::Interrupted(running) => self.note(format!(
                "Interrupted: letting {} finish. Interrupt again to stop at once.",
                count(running, "running run")
            )),
            Event::Confirming(runs) => self.note(format!(
                "A class looks worse than the baseline. Making {} to confirm that.",
                count(runs, "fresh run")
            )),
            Event::RerunningBaseline => self.note(
                "The regression is confirmed. Running the baseline's own configuration again.",
            ),
            Event::Tuning { stage, suite, leaders } => {
                stage_line(stage, suite, leaders).into_iter().for_each(|line| self.note(line))
            }
            Event::Bisecting { step, suite } => {
                step_line(step, suite).into_iter().for_each(|line| self.note(line))
            }
            Event::BaselineNotRerun(error) => output::warn(format!(
                "the baseline's configuration could not be run again: {error}"
            )),
            Event::ContainersLeft(error) => output::warn(format!(
                "containers may be left, which `pickrate clean` removes: {error}"
            )),
        }
    }

    fn preparation(&self) -> Observer {
        progress::preparation()
    }
}

fn pace(slots: Option<usize>) -> String {
    slots.map_or("left to `pickrate worker`".into(), |slots| format!("{slots} at a time"))
}

fn waiting_for(awaited: Awaited) -> String {
    const WORKER: &str =
        "a `pickrate worker` that has the keys, sandbox and architecture for the job's";
    const SERVER: &str = "another job to finish with the live server";
    match awaited {
        Awaited::WorkerForAgents => format!("Waiting for {WORKER} agents."),
        Awaited::WorkerForJudge => format!("Waiting for {WORKER} judge."),
        Awaited::LiveServer => format!("Waiting for {SERVER}."),
        Awaited::WorkerOrLiveServer => format!("Waiting for {WORKER} agents, or for {SERVER}."),
    }
}

fn step_line(step: &Step, suite: &Suite) -> Option<String> {
    let (doing, runs) = match step {
        Step::Search(runs) => ("Trying", runs),
        Step::Confirm(runs) => ("Confirming with", runs),
        Step::Add(_) | Step::Done => return None,
    };
    let agents = BTreeSet::from_iter(runs.iter().map(|run| &*suite.agents[run.agent].name));
    Some(format!("{doing} {}: {}.", Vec::from_iter(agents).join(" and "), count(runs.len(), "run")))
}

fn stage_line(stage: &Stage, suite: &Suite, leaders: &[Standing]) -> Option<String> {
    let standing = |one: &Standing| {
        format!(
            "{} ({} indirect, {} negative)",
            suite.variants[one.variant].name,
            fraction(one.indirect),
            fraction(one.negative)
        )
    };
    let leading = Vec::from_iter(leaders.iter().take(3).map(standing)).join(", ");
    let leading = if leading.is_empty() { leading } else { format!("Leading: {leading}.\n") };
    let variants = |runs: &[Run]| BTreeSet::from_iter(runs.iter().map(|run| run.variant));
    Some(match stage {
        Stage::Survey(runs) => {
            format!("Trying the present wording on the open prompts: {}.", count(runs.len(), "run"))
        }
        Stage::Propose => "Asking the proposer for candidates.".to_owned(),
        Stage::Race(round, runs) => format!(
            "{leading}Round {round}: {}, {}.",
            count(variants(runs).len(), "candidate"),
            count(runs.len(), "run")
        ),
        Stage::Final(runs) => format!(
            "{leading}The final, on the sealed prompts: {} against the present wording, {}.",
            suite.variants[variants(runs).pop_last()?].name,
            count(runs.len(), "run")
        ),
        Stage::Unaffordable | Stage::Done => return None,
    })
}
