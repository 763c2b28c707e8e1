//! A run's own time, which leaves out start-up and all that is the provider's fault.

use std::time::Duration;

use tokio::time::Instant;

#[derive(Debug, Default)]
pub(crate) struct Clock {
    started: bool,
    /// A count and not a flag, since several requests can be waiting at once.
    pauses: u32,
    running_since: Option<Instant>,
    before: Duration,
    refunded: Duration,
}

impl Clock {
    pub(super) fn start(&mut self) {
        self.started = true;
        self.settle();
    }

    /// Stops the clock until it is started again, while the user writes and the harness starts anew.
    pub(super) fn stop(&mut self) {
        self.started = false;
        self.settle();
    }

    pub(super) fn pause(&mut self) {
        self.pauses += 1;
        self.settle();
    }

    pub(super) fn resume(&mut self) {
        self.pauses -= 1;
        self.settle();
    }

    pub(super) fn refund(&mut self, time: Duration) {
        self.refunded += time.min(self.elapsed());
    }

    pub(super) fn has_started(&self) -> bool {
        self.started
    }

    pub(super) fn is_paused(&self) -> bool {
        self.pauses > 0
    }

    pub(super) fn elapsed(&self) -> Duration {
        (self.before + self.running_since.map_or(Duration::ZERO, |since| since.elapsed()))
            .saturating_sub(self.refunded)
    }

    fn settle(&mut self) {
        self.before += self.running_since.map_or(Duration::ZERO, |since| since.elapsed());
        self.running_since = (self.started && self.pauses == 0).then(Instant::now);
    }
}
