//! How one prompt's runs ended.

use serde::Serialize;

use super::Count;

/// One prompt's runs in one arm, for one metric.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Tally {
    pub yes: u32,
    pub no: u32,
    pub unsettled: u32,
    /// The runs that a judge did not answer, or that `stop: settled` ended before the metric was added.
    pub unjudged: u32,
    pub errors: u32,
    /// How many of the scored runs were capped, whether or not their outcome was settled.
    pub capped: u32,
    /// How many of the `yes` runs, and of the `no` runs, could be wrong, such as runs that were tried again.
    pub doubtful_yes: u32,
    pub doubtful_no: u32,
    /// How many of the `unsettled` runs hit the time limit, which a slow provider alone could explain.
    pub timed_out: u32,
}

impl Tally {
    pub fn scored(&self) -> Count {
        Count::new(self.yes, self.no + self.unsettled)
    }

    pub fn lost(&self) -> u32 {
        self.unjudged + self.errors
    }

    pub fn with_lost_as(&self, yes: bool) -> Count {
        let (more_yes, more_no) = if yes { (self.lost(), 0) } else { (0, self.lost()) };
        Count::new(self.yes + more_yes, self.no + self.unsettled + more_no)
    }

    /// The count if every run that the provider or the machine may have decided (lost, doubtful or
    /// timed out) had the outcome `yes`.
    pub fn with_faults_as(&self, yes: bool) -> Count {
        let runs = self.scored().runs() + self.lost();
        let successes = match yes {
            true => self.yes + self.doubtful_no + self.timed_out + self.lost(),
            false => self.yes - self.doubtful_yes,
        };
        Count::new(successes, runs - successes)
    }

    /// The count if every open or lost run had the outcome `yes`.
    pub fn with_unknown_as(&self, yes: bool) -> Count {
        let firm = self.with_faults_as(false);
        let moved = if yes { self.unknown() } else { 0 };
        Count::new(firm.successes() + moved, firm.failures() - moved)
    }

    pub fn unknown(&self) -> u32 {
        self.open() + self.lost()
    }

    /// The scored runs whose outcome is open: unsettled, or doubtful.
    pub fn open(&self) -> u32 {
        self.unsettled + self.doubtful_yes + self.doubtful_no
    }
}

impl std::ops::AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.yes += other.yes;
        self.no += other.no;
        self.unsettled += other.unsettled;
        self.unjudged += other.unjudged;
        self.errors += other.errors;
        self.capped += other.capped;
        self.doubtful_yes += other.doubtful_yes;
        self.doubtful_no += other.doubtful_no;
        self.timed_out += other.timed_out;
    }
}
