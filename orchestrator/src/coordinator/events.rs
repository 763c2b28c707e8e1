//! What a coordinator tells the command that started it. The coordinator prints nothing itself.

use pickrate_core::experiment::bisect::Step;
use pickrate_core::experiment::tune::{Stage, Standing};
use pickrate_core::job::JobId;
use pickrate_core::suite::Suite;
use pickrate_core::tally::RunRecord;
use pickrate_worker::images::Observer;

use crate::error::Error;

pub(crate) trait Reporter: Send + Sync {
    fn report(&self, event: Event<'_>);

    /// Returns an observer that shows downloads and image builds until it is dropped.
    fn preparation(&self) -> Observer;
}

pub(crate) enum Event<'a> {
    /// Another process has the job's lease, and may have died.
    HeldElsewhere(&'a JobId),
    /// The job goes on, but the user may want to stop it.
    Warning(&'a str),
    /// `slots` is how many runs this process makes at once, or `None` if it leaves them to workers.
    Started {
        id: &'a JobId,
        runs: usize,
        slots: Option<usize>,
    },
    Resumed {
        id: &'a JobId,
        slots: Option<usize>,
    },
    NothingLeft(&'a JobId),
    /// The wait for `runs` begins. Some of them may have been scored already.
    WaitBegan {
        suite: &'a Suite,
        runs: &'a [RunRecord],
        /// How many there will be at most, with those that are not queued yet.
        total: usize,
    },
    Scored {
        suite: &'a Suite,
        run: &'a RunRecord,
    },
    WaitEnded,
    /// No process has worked on the job for a while.
    Idle(Awaited),
    Stopping(&'a str),
    /// No new run starts, and this many are still running.
    Interrupted(usize),
    /// The first signal came while a tune's proposer was being asked.
    InterruptedProposal,
    /// A gate makes this many fresh runs to confirm a drop.
    Confirming(usize),
    RerunningBaseline,
    /// A tune begins a stage. `leaders` are the standings after the last round of its race, the best first.
    Tuning {
        stage: &'a Stage,
        suite: &'a Suite,
        leaders: &'a [Standing],
    },
    Bisecting {
        step: &'a Step,
        suite: &'a Suite,
    },
    BaselineNotRerun(&'a Error),
    ContainersLeft(&'a Error),
}

/// What an idle job is waiting for.
#[derive(Clone, Copy)]
pub(crate) enum Awaited {
    WorkerForAgents,
    WorkerForJudge,
    LiveServer,
    WorkerOrLiveServer,
}
