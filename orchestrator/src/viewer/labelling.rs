//! The form for labels. Each run's question has an address of its own, so Back returns to the run that was answered.

use axum::Form;
use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, header};
use axum::response::{Html, IntoResponse, Redirect, Response};
use pickrate_core::results::labels::{self, Verdict};
use pickrate_core::tally::Label;
use pickrate_reports::html::{self, LabelAddress, Labelling};
use serde::Deserialize;
use url::form_urlencoded;

use super::replies::Page;
use super::{Failure, Shared, guard};
use crate::error::Error;
use crate::reading;
use crate::store::StoredJob;

/// It keeps the labeller's name from one visit to the next.
const COOKIE: &str = "pickrate_labeller";

fn find<'a>(
    stored: &'a StoredJob,
    is_it: impl Fn(&Verdict<'_>) -> bool,
) -> Result<Verdict<'a>, Error> {
    labels::verdicts(&stored.job.suite, &stored.runs)
        .find(is_it)
        .ok_or_else(|| Error::Usage("the judge was not asked that about this run".into()))
}

fn unlabelled(stored: &StoredJob) -> Vec<Verdict<'_>> {
    labels::sample(&stored.job.suite, &stored.runs, &stored.state.labels)
}

pub(super) async fn form(
    State(viewer): Shared,
    Path(job): Path<String>,
    headers: HeaderMap,
    Query(address): Query<LabelAddress>,
) -> Page {
    let (store, id) = viewer.find(&job).await?;
    let stored = store.load(&id).await?;
    let left = unlabelled(&stored);
    let verdict = match address.run {
        Some(_) => Some(find(&stored, |verdict| address.names(verdict.run, verdict.question))?),
        None => left.get(address.skipped).copied(),
    };
    let cookie = guard::cookies(&headers).find(|(name, _)| *name == COOKIE).unwrap_or_default().1;
    let by = form_urlencoded::parse(cookie.as_bytes()).map(|(name, _)| name).collect();
    let shown = match verdict {
        Some(Verdict { run, question, .. }) => {
            Some((run, reading::question(&store, &stored, run, question).await?))
        }
        None => None,
    };
    let results = &store.results(&stored).await?;
    let given = &stored.state.labels;
    let page = Labelling { results, shown, given, left: left.len(), by, skipped: address.skipped };
    Ok(Html(html::labelling(page)?.into()))
}

#[derive(Deserialize)]
pub(super) struct Answer {
    run: u32,
    /// The question as a JSON string, since a browser would change the line ends of plain text.
    question: String,
    /// `yes`, `no`, `skip` or `undo`.
    label: String,
    by: String,
    skipped: usize,
}

pub(super) async fn answer(
    State(viewer): Shared,
    Path(job): Path<String>,
    Form(answer): Form<Answer>,
) -> Result<Response, Failure> {
    let Answer { run, question, label, by, mut skipped } = answer;
    let (store, id) = viewer.find(&job).await?;
    let mut stored = store.load(&id).await?;
    let question = serde_json::from_str::<String>(&question).unwrap_or_default();
    find(&stored, |verdict| (verdict.run, verdict.question) == (run, &question))?;
    let refuse = |cause: &str| Error::Usage(cause.to_owned());
    match &*label {
        "skip" => {
            skipped +=
                usize::from(unlabelled(&stored).get(skipped).is_some_and(|next| next.run == run))
        }
        "undo" => store.remove_label(&id, run, &question, &by).await?,
        _ => {
            let yes = labels::answer(&label).ok_or_else(|| refuse("a label is yes or no"))?;
            let label = Label {
                run,
                question: question.clone(),
                yes,
                by: labels::labeller(&by).map_err(refuse)?,
            };
            store.add_labels(&id, std::slice::from_ref(&label)).await?;
            stored.state.labels.push(label);
        }
    }
    let next = match &*label {
        "undo" => Some(LabelAddress::of(run, &question)),
        _ => unlabelled(&stored).get(skipped).map(|next| LabelAddress::of(next.run, next.question)),
    };
    let by = labels::labeller(&by).unwrap_or_default();
    let cookie = format!(
        "{COOKIE}={}; Path=/; HttpOnly; SameSite=Lax; Max-Age=31536000",
        String::from_iter(form_urlencoded::byte_serialize(by.as_bytes()))
    );
    let next = LabelAddress { skipped, ..next.unwrap_or_default() };
    Ok(([(header::SET_COOKIE, cookie)], Redirect::to(&next.within(&id))).into_response())
}
