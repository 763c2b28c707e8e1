//! Takes a container's start and its removal out of its run's time.
//!
//! While a run waits on the model, the container for a later run is started. Its relay waits for the
//! tunnel's first line, so it is as fresh as any. Only Docker has spares: a Pod's deadline counts from its start.

use std::sync::Mutex;

use futures_util::FutureExt;
use pickrate_core::transcript::Fault;
use tokio::io::AsyncReadExt;
use tokio::task::JoinHandle;

use super::{Instance, Labels, Request, Rights, Sandbox, Stream, docker};
use crate::lock;

/// With this many starts and removals under way, the engine is what runs wait for, and none is put off.
const BACKLOG: usize = 64;

/// One job's spare containers on one worker. Dropping it removes them, which [`Sandbox::settle`] waits for.
pub struct Spares {
    sandbox: Sandbox,
    /// Those of the worker, since no attempt has them yet.
    labels: Labels,
    most: usize,
    started: Mutex<Vec<Spare>>,
}

struct Spare {
    image: String,
    rights: Rights,
    starting: JoinHandle<Result<(Stream, Instance), Fault>>,
}

impl Spares {
    pub fn new(sandbox: &Sandbox, labels: Labels, most: usize) -> Self {
        Self { sandbox: sandbox.clone(), labels, most, started: Mutex::default() }
    }

    /// Starts a container that a request like this one can take.
    pub(crate) fn add(&self, request: &Request<'_>) {
        let mut started = lock(&self.started);
        let Some(engine) = self.sandbox.engine().filter(|_| started.len() < self.most) else {
            return;
        };
        let container = docker::Container::of(&Request { labels: &self.labels, ..*request });
        let starting = engine.background.spawn(docker::start(engine.clone(), container));
        started.push(Spare { image: request.image.id.clone(), rights: request.rights, starting });
    }

    /// One that has failed or died is no fault of the run that wanted it.
    pub(crate) async fn take(&self, request: &Request<'_>) -> Option<(Stream, Instance)> {
        let spare = {
            let mut started = lock(&self.started);
            let fits =
                |spare: &Spare| spare.image == request.image.id && spare.rights == request.rights;
            let place = started.iter().position(fits)?;
            started.remove(place)
        };
        let (mut stream, instance) = spare.starting.await.ok()?.ok()?;
        // The worker speaks first, so all that can be read is the stream's end.
        if stream.read_u8().now_or_never().is_some() {
            self.discard(instance).await;
            return None;
        }
        Some((stream, instance))
    }

    pub(crate) async fn discard(&self, instance: Instance) {
        match self.sandbox.engine().filter(|engine| engine.background.len() < BACKLOG) {
            Some(engine) => drop(engine.background.spawn(instance.destroy())),
            None => instance.destroy().await,
        }
    }
}

impl Drop for Spares {
    fn drop(&mut self) {
        let Some(engine) = self.sandbox.engine() else { return };
        for Spare { starting, .. } in lock(&self.started).drain(..) {
            engine.background.spawn(async {
                if let Ok(Ok((stream, instance))) = starting.await {
                    drop(stream);
                    instance.destroy().await;
                }
            });
        }
    }
}
