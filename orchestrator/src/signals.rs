//! Ctrl-C and SIGTERM: the first lets running runs finish, the second stops them, the third exits.

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::error::{Error, Exit, Result};

#[derive(Clone)]
pub(crate) struct Signals {
    pub drain: CancellationToken,
    pub abort: CancellationToken,
}

impl Signals {
    pub(crate) fn listen() -> Result<Self> {
        let open = |kind| {
            signal(kind)
                .map_err(|error| Error::Machine(format!("signals cannot be caught: {error}")))
        };
        let mut interrupt = open(SignalKind::interrupt())?;
        let mut terminate = open(SignalKind::terminate())?;
        let signals = Self { drain: CancellationToken::new(), abort: CancellationToken::new() };
        let stages = [Some(signals.drain.clone()), Some(signals.abort.clone()), None];
        tokio::spawn(async move {
            for stage in stages {
                tokio::select! {
                    _ = interrupt.recv() => {}
                    _ = terminate.recv() => {}
                }
                match stage {
                    Some(token) => token.cancel(),
                    None => std::process::exit(Exit::Interrupted as i32),
                }
            }
        });
        Ok(signals)
    }

    /// Runs `work`, and abandons it at the first signal. Use it for work that costs nothing and leaves nothing behind.
    pub(crate) async fn unless_interrupted<T>(
        &self,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        match self.drain.run_until_cancelled(work).await {
            Some(result) if !self.drain.is_cancelled() => result,
            _ => Err(Error::Interrupted),
        }
    }
}
