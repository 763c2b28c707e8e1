//! Tries tasks out with no job, as `import --git` does.

use futures_util::{StreamExt, stream};
use pickrate_core::suite::Suite;
use pickrate_core::task::prompt::Prompt;
use pickrate_worker::Flaw;

use super::Launcher;
use crate::error::{Error, Result};

/// A task whose tests pass or fail by chance is often caught by a second try.
const TRIES: usize = 2;

impl Launcher {
    /// Gives `tried` each of the suite's tasks in turn, with its flaw if it has one, until `tried` fails.
    pub(crate) async fn try_out(
        &self,
        suite: Suite,
        mut tried: impl AsyncFnMut(&Prompt, Option<Flaw>) -> Result<()>,
    ) -> Result<()> {
        let ready = self.prepare(suite).await?;
        let stop = self.abort.child_token();
        let probe = pickrate_worker::Preflight { abort: &stop, ..ready.probe(0) };
        let try_one = async |task| {
            for earlier in 0..TRIES {
                if let Err(flaw) = probe.try_out(task, None).await? {
                    let why = if earlier == 0 {
                        flaw.why
                    } else {
                        format!("on a second try, {}", flaw.why)
                    };
                    return Ok((task, Some(Flaw { why, ..flaw })));
                }
            }
            Ok::<_, Error>((task, None))
        };
        let at_once = std::thread::available_parallelism().map_or(1, usize::from);
        let tasks = ready.suite.prompts.iter().take_while(|_| !stop.is_cancelled());
        let mut outcomes = stream::iter(tasks).map(try_one).buffered(at_once);
        let mut result = Ok(());
        let mut left = ready.suite.prompts.len();
        // Every try-out runs to its end, so that its container is removed.
        while let Some(outcome) = outcomes.next().await {
            left -= 1;
            result = match (result, outcome) {
                (Ok(()), Ok((task, flaw))) => tried(task, flaw).await,
                (Err(error), _) | (_, Err(error)) => Err(error),
            };
            if result.is_err() {
                stop.cancel();
            }
        }
        result.and(if left > 0 { Err(Error::Interrupted) } else { Ok(()) })
    }
}
