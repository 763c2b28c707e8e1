//! Asks a tune's proposer for candidates, and stores those that pass the free checks.

use pickrate_core::discovery::screening::Screen;
use pickrate_core::experiment::tune::{DIRECTIONS, Edit, Evidence, Proposal};
use pickrate_core::job::{Job, Purpose, RunId, Tune};
use pickrate_core::scoring::score::Case;
use pickrate_core::suite::Suite;
use pickrate_core::tally::Status;
use pickrate_core::task::prompt::Class;
use pickrate_worker::Timing;
use pickrate_worker::provider::{Providers, Secrets, SendError, Upstream};

use super::rounds::Stop;
use super::{Coordinator, Event};
use crate::error::Result;
use crate::redact;
use crate::setup::check_price;
use crate::store::{JobLedger, Leader, StoredJob};

/// The number under which the ledger has the proposer's requests. Runs are numbered from 1.
const PROPOSER: u32 = 0;
/// How the name begins under which a reply with no candidate is listed among the dropped.
const REPLY: &str = "reply ";

pub(super) fn connect(
    suite: &Suite,
    tune: &Tune,
    timing: Timing,
    budget_usd: Option<f64>,
) -> Result<Option<Upstream>> {
    let Some(model) = &tune.proposer else { return Ok(None) };
    budget_usd.map_or(Ok(()), |_| check_price(suite, model, "--budget"))?;
    Ok(Some(Providers::new(&suite.prices, &Secrets::from_env(), timing).upstream(model)?))
}

/// Makes the requests that are left. The job is stored after each, so none is paid for twice.
pub(super) async fn propose(
    coordinator: &Coordinator,
    leader: &Leader,
    StoredJob { job, state, runs, .. }: StoredJob,
) -> Result<Option<Stop>> {
    let Coordinator { store, signals, timing, .. } = coordinator;
    let id = &state.id;
    let (mut grown, Some(mut tune)) = (job.clone(), job.tune().cloned()) else { return Ok(None) };
    let Some(upstream) = connect(&job.suite, &tune, *timing, state.budget_usd)? else {
        return Ok(None);
    };
    let mut transcripts = Vec::new();
    for (record, score) in runs.iter().filter_map(|record| Some((record, record.score.as_ref()?))) {
        transcripts.push((
            record.run,
            score,
            store.transcript(&RunId { job: id.clone(), number: record.number }).await?,
        ));
    }
    let surveyed = Vec::from_iter(
        transcripts
            .iter()
            .map(|(run, score, transcript)| (Case::new(&job.suite, *run, transcript), *score)),
    );
    let indirect = surveyed.iter().filter(|(case, _)| case.prompt.class == Class::Indirect);
    let queries = Vec::from_iter(
        indirect.flat_map(|(_, score)| &score.funnel.queries).map(|query| query.text.as_str()),
    );
    let evidence = Evidence::new(&job, tune.rename, &surveyed);
    let ledger = JobLedger { store: store.clone(), job: id.clone(), run: Some(PROPOSER) };
    while (tune.proposals as usize) < DIRECTIONS.len() && grown.suite.variants.len() <= tune.field {
        if signals.drain.is_cancelled() {
            return Ok(Some((Status::Interrupted, None)));
        }
        let asking = upstream
            .ask_for_json(|model| evidence.request(model, tune.proposals as usize), &ledger);
        let interrupted = async {
            signals.drain.cancelled().await;
            coordinator.reporter.report(Event::InterruptedProposal);
            signals.abort.cancelled().await
        };
        let answer = tokio::select! {
            answer = asking => Some(answer),
            () = interrupted => None,
        };
        let reply = match answer {
            None => return Ok(Some((Status::Interrupted, None))),
            Some(Err(SendError::Halt(halt))) => {
                return Ok(Some((Status::Stopped, Some(redact::safe(halt)))));
            }
            Some(Err(SendError::GaveUp(cause))) => {
                return Ok(Some((
                    Status::Stopped,
                    Some(redact::safe(format!("the proposer failed: {cause}"))),
                )));
            }
            Some(Ok(reply)) => reply,
        };
        tune.proposals += 1;
        match Edit::all_in(&reply) {
            Ok(proposals) => proposals.into_iter().for_each(|proposal| {
                enter(&mut grown, &mut tune, proposal, &queries, evidence.may_rename)
            }),
            Err(why) => tune.dropped.push((format!("{REPLY}{}", tune.proposals), why)),
        }
        let failure = failure(&grown.suite, &tune);
        if failure.is_some() {
            tune.proposals = 0;
            tune.dropped.clear();
        }
        grown.purpose = Purpose::Tune(tune.clone().into());
        leader.set_inputs(&grown, &[]).await?;
        if failure.is_some() {
            return Ok(Some((Status::Stopped, failure)));
        }
    }
    Ok(None)
}

/// Why the tune cannot go on, if every request has been made and there is no candidate at all. That is no verdict on the wording.
fn failure(suite: &Suite, tune: &Tune) -> Option<String> {
    let (_, why) = tune.dropped.last()?;
    let has_none =
        suite.variants.len() == 1 && tune.dropped.iter().all(|(name, _)| name.starts_with(REPLY));
    (has_none && tune.proposals as usize == DIRECTIONS.len()).then(|| {
        redact::safe(format!(
            "the proposer wrote no candidate in {} replies, so try a stronger model. Of the last: \
             {why}",
            tune.proposals
        ))
    })
}

/// Adds a proposal to the job's variants, or to those that are dropped.
fn enter(job: &mut Job, tune: &mut Tune, proposal: Proposal, queries: &[&str], may_rename: bool) {
    let suite = &job.suite;
    if suite.variants.len() > tune.field {
        return;
    }
    let taken = || {
        suite
            .variants
            .iter()
            .map(|variant| &variant.name)
            .chain(tune.dropped.iter().map(|(name, _)| name))
    };
    let name = (1..)
        .map(|number| format!("w{number}"))
        .find(|name| taken().all(|taken| taken != name))
        .unwrap_or_default();
    let screen = Screen { suite, queries, saw_all_prompts: false };
    let candidate =
        proposal.and_then(|edit| edit.apply(&suite.variants[0], name.clone(), may_rename));
    match candidate.and_then(|candidate| screen.fault(&candidate).map_or(Ok(candidate), Err)) {
        Err(why) => tune.dropped.push((name, why)),
        Ok(candidate) => {
            job.suite.variants.push(candidate);
            job.discovery.iter_mut().for_each(|modes| modes.push(modes[0]));
        }
    }
}
