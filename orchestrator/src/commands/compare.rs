//! `compare`: one job against another, or one agent against another.

use std::path::Path;

use pickrate_core::results::AgentComparison;
use pickrate_core::stats::GateStatus;
use pickrate_core::tally::Status;
use pickrate_core::text;
use pickrate_reports::Report;
use pickrate_reports::discovery::Detail;

use super::{Context, baseline, output};
use crate::cli::{CompareArgs, Outputs};
use crate::error::{Error, Exit, Result};
use crate::reading;

pub(super) async fn compare(
    context: &Context,
    CompareArgs { before, after, agents, outputs }: CompareArgs,
) -> Result<Exit> {
    match &agents[..] {
        [first, second] => two_agents(context, before.as_deref(), [first, second], &outputs).await,
        _ => {
            two_jobs(context, &before.unwrap_or_default(), &after.unwrap_or_default(), &outputs)
                .await
        }
    }
}

async fn two_jobs(context: &Context, before: &str, after: &str, outputs: &Outputs) -> Result<Exit> {
    let (store, id) = context.find_job(Some(after)).await?;
    output::check(outputs, &Vec::from_iter(Path::new(before).canonicalize()))?;
    let stored = store.load(&id).await?;
    let results = match Path::new(before).is_file() {
        true => reading::compare(&stored, &baseline::read(before.as_ref())?)?,
        false => reading::compare_jobs(
            &store.load(&context.find_job(Some(before)).await?.1).await?,
            &stored,
        )?,
    };
    let document = |report: Report<'_>| pickrate_reports::comparison(report.results);
    context.deliver(&stored, &results, document, &outputs.files).await?;
    Ok(match results.gate.map(|gate| gate.status) {
        Some(GateStatus::Pass) => Exit::Done,
        Some(GateStatus::Regressed) => Exit::CheckFailed,
        _ => Exit::Incomplete,
    })
}

async fn two_agents(
    context: &Context,
    job: Option<&str>,
    names: [&String; 2],
    outputs: &Outputs,
) -> Result<Exit> {
    output::check_for_a_document(outputs, &[])?;
    let (store, id) = context.find_job(job).await?;
    let stored = store.load(&id).await?;
    let known = || stored.job.suite.agents.iter().map(|agent| agent.name.as_str());
    let [first, second] = names.map(|name| {
        known().position(|known| known == name).ok_or_else(|| {
            Error::Usage(format!(
                "--agents: job {id} has no agent `{name}`; {}",
                text::suggest(name, known())
            ))
        })
    });
    let agents = [first?, second?];
    if agents[0] == agents[1] {
        return Err(Error::Usage("--agents: name two different agents".into()));
    }
    reading::with_even_runs(&stored)?;
    let comparison =
        AgentComparison::new(&stored.job, &store.results(&stored).await?, &stored.runs, agents);
    output::deliver_document(
        &context.global,
        &comparison,
        |detail| pickrate_reports::agents(&comparison, detail != Detail::Screen),
        outputs,
    )?;
    Ok(if stored.state.status == Status::Complete { Exit::Done } else { Exit::Incomplete })
}
