//! The viewer's pages of jobs.

use std::sync::Arc;

use axum::extract::{Path, Query, State};
use axum::response::Html;
use pickrate_core::results::trend::Trend;
use pickrate_reports::html::{self, JobFilter, Transcripts};
use serde::Deserialize;

use super::replies::Page;
use super::{Shared, Viewer};
use crate::reading;

/// Jobs that a trend looks back over.
const NIGHTS: usize = 90;

pub(super) async fn jobs(State(viewer): Shared, Query(filter): Query<JobFilter>) -> Page {
    let (jobs, workers) = viewer.lists().await?;
    Ok(Html(html::jobs(&jobs, &workers, &filter)?.into()))
}

pub(super) async fn job(State(viewer): Shared, Path(job): Path<String>) -> Page {
    let (store, id) = viewer.find(&job).await?;
    let make = async {
        let stored = store.load(&id).await?;
        Ok(html::job(stored.report(&store.results(&stored).await?, Transcripts::Served))?)
    };
    Ok(Html(viewer.cache.page(&store, "job", std::slice::from_ref(&id), make).await?))
}

/// Caches the latest job's page, which is the likeliest to be opened. A failure is ignored: opening the page says why.
pub(super) async fn prepare_latest(viewer: Arc<Viewer>) {
    if let Some(latest) = viewer.lists().await.unwrap_or_default().0.into_iter().next() {
        drop(job(State(viewer), Path(latest.id.0)).await);
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Pair {
    before: String,
    after: String,
}

pub(super) async fn compare(State(viewer): Shared, Query(pair): Query<Pair>) -> Page {
    let (store, before) = viewer.find(&pair.before).await?;
    let ids = [before, viewer.find(&pair.after).await?.1];
    let make = async {
        let earlier = store.load(&ids[0]).await?;
        let stored = store.load(&ids[1]).await?;
        Ok(html::job(
            stored.report(&reading::compare_jobs(&earlier, &stored)?, Transcripts::Served),
        )?)
    };
    Ok(Html(viewer.cache.page(&store, "compare", &ids, make).await?))
}

pub(super) async fn trend(State(viewer): Shared, Path(job): Path<String>) -> Page {
    let (store, id) = viewer.find(&job).await?;
    let (nights, left_out) = store.nights(&id, NIGHTS).await?;
    let mut lines = store.list_jobs().await?;
    lines.retain(|line| nights.contains(&line.id));
    let make = async {
        let mut trend = Trend::new(store.inputs(&id).await?.suite.name);
        let mut source = None;
        for night in &nights {
            let stored = store.load(night).await?;
            trend.push(&stored.job, &stored.state, &stored.runs);
            let moved = source.replace(stored.source.clone()).filter(|from| *from != stored.source);
            if let Some((from, night)) = moved.zip(trend.nights.last_mut()) {
                night.changes.push(format!("the suite's file: {from} → {}", stored.source));
            }
        }
        Ok(html::trend(&trend, &lines, left_out)?)
    };
    let key = format!("trend of {id}, with {lines:?}, and without {left_out}");
    Ok(Html(viewer.cache.page(&store, &key, &nights, make).await?))
}
