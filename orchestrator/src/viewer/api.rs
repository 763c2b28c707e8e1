//! The viewer's JSON: what `jobs`, `report` and `show` print with `--json`, and the rows of `-o FILE.jsonl`.

use axum::extract::{Path, Query, State};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use pickrate_core::job::RunId;
use pickrate_core::results::SCHEMA;
use pickrate_reports::RenderError;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Failure, Shared};
use crate::error::Result;
use crate::reading;

const ROWS: u32 = 1_000;

fn text(value: &impl Serialize) -> Result<String> {
    Ok(serde_json::to_string(value).map_err(RenderError::from)?)
}

async fn answer<T: IntoResponse>(json: impl Future<Output = Result<T>>) -> Response {
    match json.await {
        Ok(json) => ([(header::CONTENT_TYPE, "application/json")], json).into_response(),
        Err(error) => Failure(error).json(),
    }
}

pub(super) async fn jobs(State(viewer): Shared) -> Response {
    answer(async {
        let (jobs, workers) = viewer.lists().await?;
        text(&json!({"schema": SCHEMA, "jobs": jobs, "workers": workers, "total": pickrate_reports::TotalSpend::of(&jobs)}))
    })
    .await
}

pub(super) async fn results(State(viewer): Shared, Path(job): Path<String>) -> Response {
    answer(async {
        let (store, id) = viewer.find(&job).await?;
        let make =
            async { text(&pickrate_reports::json(&store.results(&store.load(&id).await?).await?)) };
        viewer.cache.page(&store, "results", std::slice::from_ref(&id), make).await
    })
    .await
}

#[derive(Deserialize)]
pub(super) struct Page {
    #[serde(default)]
    after: u32,
    limit: Option<u32>,
}

pub(super) async fn runs(
    State(viewer): Shared,
    Path(job): Path<String>,
    Query(page): Query<Page>,
) -> Response {
    answer(async {
        let (store, id) = viewer.find(&job).await?;
        let limit = page.limit.unwrap_or(100).clamp(1, ROWS);
        let suite = store.inputs(&id).await?.suite;
        let records = store.runs_after(&id, page.after, limit).await?;
        let next = records.get(limit as usize - 1).map(|record| record.number);
        let rows = records.iter().filter_map(|record| pickrate_reports::row(&suite, &id, record));
        text(&json!({"schema": SCHEMA, "runs": Vec::from_iter(rows), "next": next}))
    })
    .await
}

pub(super) async fn run(
    State(viewer): Shared,
    Path((job, number)): Path<(String, u32)>,
) -> Response {
    answer(async {
        let (store, job) = viewer.find(&job).await?;
        let id = RunId { job, number };
        let suite = store.inputs(&id.job).await?.suite;
        let record = store.run(&id).await?;
        text(&reading::conversation(&store, &suite, &id.job, &record).await?)
    })
    .await
}
