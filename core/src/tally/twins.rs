//! One prompt's runs in one arm, kept so that twins in two arms can be paired.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use crate::job::plan::Run;
use crate::scoring::score::Score;
use crate::stats::Stratum;

/// The same for two runs exactly if they shared their first reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Start {
    // These two keep the order of sums the same in every job.
    prompt: usize,
    repeat: u32,
    first_reply: u64,
}

impl Start {
    pub(super) fn of(run: Run, score: &Score) -> Option<Self> {
        let first_reply = score.sharing?.first_reply;
        Some(Self { prompt: run.prompt, repeat: run.repeat, first_reply })
    }
}

/// A sum over runs. Each run that may have a twin is also kept on its own.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Runs<T> {
    pub all: T,
    alone: T,
    twins: BTreeMap<Start, T>,
}

impl<T: Copy + AddAssign> Runs<T> {
    pub(super) fn add(&mut self, start: Option<Start>, run: T) {
        self.all += run;
        match start {
            Some(start) => drop(self.twins.insert(start, run)),
            None => self.alone += run,
        }
    }

    pub(super) fn merge(&mut self, other: &Self) {
        self.all += other.all;
        self.alone += other.alone;
        self.twins.extend(&other.twins);
    }

    /// Each pair of twins, and then all the other runs.
    pub(super) fn strata(&self, other: &Self) -> Vec<Stratum<T>> {
        let rest = |own: &Self, others: &Self| {
            let mut rest = own.alone;
            let unpaired = own.twins.iter().filter(|(start, _)| !others.twins.contains_key(start));
            unpaired.for_each(|(_, run)| rest += *run);
            rest
        };
        let pairs =
            self.twins.iter().filter_map(|(start, run)| Some([*run, *other.twins.get(start)?]));
        pairs.chain([[rest(self, other), rest(other, self)]]).collect()
    }
}

impl<T: Copy> From<T> for Runs<T> {
    fn from(all: T) -> Self {
        Self { all, alone: all, twins: BTreeMap::new() }
    }
}
