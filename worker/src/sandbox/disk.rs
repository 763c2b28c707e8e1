//! The limit on what a container writes.
//!
//! Docker has quotas only on a few file systems, and not in its usual set-up of `overlay2` on ext4. So the engine is
//! asked again and again how much a container has written.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::DISK_BYTES;

/// The largest file, which the kernel enforces, so that no single `fallocate` takes the whole disk between two looks.
/// It lies well over the limit, so that a run which writes without end is capped before its writes fail.
pub(super) const FILE_BYTES: i64 = DISK_BYTES + DISK_BYTES / 2;

pub(super) const SHORTEST_WAIT: Duration = Duration::from_secs(2);
const LONGEST_WAIT: Duration = Duration::from_secs(10);
/// The engine walks all of a container's files for each look, so the wait after it is this many times as long.
const WAIT_A_LOOK: u32 = 5;

/// Returns once `written` gives more than the limit. A look that fails says nothing, and is made again.
pub(super) async fn until_full<Look: Future<Output = Option<i64>>>(
    shortest_wait: Duration,
    written: impl Fn() -> Look,
) {
    let mut wait = shortest_wait;
    loop {
        sleep(wait).await;
        let began = Instant::now();
        if written().await.is_some_and(|bytes| bytes > DISK_BYTES) {
            return;
        }
        wait = (began.elapsed() * WAIT_A_LOOK).clamp(shortest_wait, LONGEST_WAIT);
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;

    #[tokio::test]
    async fn it_outlasts_a_failed_look_and_returns_at_the_first_one_over_the_limit() {
        let looks = [Some(0), None, Some(DISK_BYTES), Some(DISK_BYTES + 1), Some(0)];
        let looks = RefCell::new(looks.into_iter());
        until_full(Duration::ZERO, || std::future::ready(looks.borrow_mut().next().unwrap())).await;
        assert_eq!(looks.borrow().len(), 1);
    }
}
