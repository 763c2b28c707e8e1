//! `worker`: makes the runs of whichever jobs it can, until it is told to stop.

use std::convert::Infallible;
use std::sync::Arc;

use pickrate_worker::{Sandbox, Timing};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{Layer, fmt};

use super::Context;
use crate::cli::{Log, WorkerArgs};
use crate::dispatch::{Dispatcher, Jobs, Metrics, WorkerResources};
use crate::error::{Exit, Result};
use crate::redact;
use crate::setup::sweep;
use crate::signals::Signals;
use crate::store::Lease;

pub(super) async fn worker(context: &Context, args: WorkerArgs) -> Result<Exit> {
    let format = fmt::layer().with_writer(std::io::stderr).with_target(false);
    let format = if args.log == Log::Json || context.global.json {
        format.json().flatten_event(true).boxed()
    } else {
        format.boxed()
    };
    tracing_subscriber::registry()
        .with(format)
        .with(Targets::new().with_target("pickrate", Level::INFO))
        .init();

    let timing = Timing::from_env()?;
    let signals = Signals::listen()?;
    let slots = args.slots.jobs.into();
    let opening = async { Ok((context.store().await?, Sandbox::open(args.sandbox.into()).await?)) };
    let (store, sandbox) = signals.unless_interrupted(opening).await?;
    let metrics = Metrics::new(slots);
    let _serving = match args.listen {
        Some(address) => Some(metrics.serve(address, timing.lease).await?),
        None => None,
    };
    let lease = store.lease(None, slots, timing.lease).await?;
    tracing::info!(worker = lease.worker(), slots, database = %store.location(), "waiting for runs");

    let resources = WorkerResources {
        store: store.clone(),
        sandbox: sandbox.clone(),
        signals: signals.clone(),
        timing,
        allow_host: args.allow_host,
        slots,
        label: lease.label(),
    };
    let jobs = Jobs::Any(Arc::new(resources.clone()));
    let ran = tokio::select! {
        ran = Dispatcher { store, lease: &lease, signals: &signals, slots, jobs, metrics }.run() => ran,
        never = sweep_now_and_then(&resources, &lease) => match never {},
    };
    sandbox.settle().await;
    store.resign(lease).await?;
    sweep(store, &sandbox).await?;
    tracing::info!("stopped");
    ran.map(|()| if signals.abort.is_cancelled() { Exit::Interrupted } else { Exit::Done })
}

/// Removes orphaned containers once each lease period: another worker on this engine may have made
/// one and died before starting it.
async fn sweep_now_and_then(
    WorkerResources { store, sandbox, timing, .. }: &WorkerResources,
    lease: &Lease,
) -> Infallible {
    loop {
        match if lease.is_steady() { sweep(store, sandbox).await } else { Ok(0) } {
            Ok(0) => {}
            Ok(containers) => tracing::info!(containers, "removed orphaned containers"),
            Err(error) => {
                tracing::warn!(error = redact::safe(error), "orphaned containers may be left")
            }
        }
        tokio::time::sleep(timing.lease).await;
    }
}
