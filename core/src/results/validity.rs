//! Warnings that a rate measures something other than the server's wording.

use std::collections::{BTreeMap, BTreeSet};

use super::{Results, scored};
use crate::job::{Job, SandboxKind};
use crate::scoring::funnel::{Cause, Miss};
use crate::scoring::score::{Outcome, Score};
use crate::suite::Suite;
use crate::tally::RunRecord;
use crate::text::{brief, count};
use crate::transcript::{Cap, Ending};

/// A flaw is common enough to warn of when at least one run in this many has it.
const COMMON: usize = 20;

pub(super) fn warnings(job: &Job, results: &Results, runs: &[RunRecord]) -> Vec<String> {
    let mut warnings = Vec::new();
    for (place, agent) in results.agents.iter().enumerate() {
        let own: Vec<_> = scored(runs).filter(|(record, _)| record.run.agent == place).collect();
        warnings.extend(flaws(&agent.name, &own));
        warnings.extend((agent.served_models.len() > 1).then(|| {
            let names = Vec::from_iter(agent.served_models.iter().map(String::as_str)).join(", ");
            format!(
                "Agent {}'s runs were answered by more than one model: {}.",
                agent.name,
                brief(&names, 300)
            )
        }));
    }
    warnings.extend(doubtful(runs));
    warnings.extend(timed_out(job, runs));
    warnings.extend(stopped(&job.suite, runs));
    warnings.extend(offline_rivals(job, runs));
    warnings.extend(copies(&job.suite));
    warnings
}

fn flaws(agent: &str, runs: &[(&RunRecord, &Score)]) -> Vec<String> {
    let mut by_cause: BTreeMap<Cause, (usize, u32, &Miss)> = BTreeMap::new();
    for (record, score) in runs {
        // A run that did its job and then said nothing has lost nothing by that.
        let matters = |flaw: &&Miss| flaw.cause != Cause::NoAnswer || !score.funnel.called;
        for flaw in score.funnel.flaws.iter().filter(matters) {
            by_cause.entry(flaw.cause).or_insert((0, record.number, flaw)).0 += 1;
        }
    }
    let warn = |(times, example, Miss { cause, detail }): (usize, u32, &Miss)| {
        let is_grave = matches!(cause, Cause::ModelSwapped | Cause::CheckNotRun);
        (is_grave || times * COMMON >= runs.len()).then(|| {
            format!(
                "In {times} of agent {agent}'s {}: {} (run {example}, {detail}). No wording mends that. {}",
                count(runs.len(), "run"),
                cause.title(),
                cause.remedy()
            )
        })
    };
    by_cause.into_values().filter_map(warn).collect()
}

fn doubtful(runs: &[RunRecord]) -> Option<String> {
    let is_doubtful =
        |(record, score): &(&RunRecord, &Score)| record.discarded > 0 || !score.doubtful.is_empty();
    let doubtful = scored(runs).filter(is_doubtful).count();
    let all = scored(runs).count();
    (doubtful > 0 && doubtful * COMMON >= all).then(|| {
        format!(
            "The outcome of {} could be wrong: a failed answer was asked for again, a check could not see all \
             that happened, or a capped agent might have gone on to undo its work. They are in the rates, and “could be” \
             in the full report shows how far they may have moved them.",
            count(doubtful, "run")
        )
    })
}

fn timed_out(job: &Job, runs: &[RunRecord]) -> Option<String> {
    let timed_out =
        scored(runs).filter(|(_, score)| score.ending == Ending::Capped { cap: Cap::Time });
    let limits = timed_out
        .map(|(record, _)| job.suite.caps(Some(&job.suite.prompts[record.run.prompt])).time);
    let limits = Vec::from_iter(limits);
    limits.iter().min().map(|limit| {
        format!(
            "{} reached the time limit of {}. A slow provider can cause that, so they never fail a gate. Raise `timeout` to settle them.",
            count(limits.len(), "run"),
            humantime::format_duration(*limit)
        )
    })
}

/// A run that finished with an answer still open was ended by its agent's `stop`.
fn stopped(suite: &Suite, runs: &[RunRecord]) -> Vec<String> {
    const AT_THE_FIRST_CALL: &str = "An open answer counts as no, and “could be” in the full \
                                     report shows how far that may have moved a rate. Run it with \
                                     no `stop`, or check only the first call, with `first: true`.";
    const WHEN_SETTLED: &str = "Such a rate is only a range. Run the suite again to measure it.";
    let mut open: BTreeMap<&str, BTreeSet<String>> = BTreeMap::new();
    for (record, score) in scored(runs).filter(|(_, score)| score.ending == Ending::Finished) {
        let advice = match score.stopped_for_other_metrics(&suite.agents[record.run.agent]) {
            true => WHEN_SETTLED,
            false => AT_THE_FIRST_CALL,
        };
        for (metric, _) in score.outcomes.iter().filter(|(_, own)| **own == Outcome::Unsettled) {
            open.entry(advice).or_default().insert(format!("`{metric}`"));
        }
    }
    let warn = |(advice, metrics)| {
        let metrics = brief(&Vec::from_iter(metrics).join(", "), 300);
        format!("`stop` ended runs before they had settled {metrics}. {advice}")
    };
    open.into_iter().map(warn).collect()
}

/// Warns that agents tried tools that need a network in a sandbox without one. A provider's own web
/// search does not count, since it needs no network in the sandbox.
fn offline_rivals(job: &Job, runs: &[RunRecord]) -> Option<String> {
    let needs_a_network = |rival: &&String| match rival.split_once('/') {
        Some(("builtin", name)) => name.to_lowercase().contains("fetch"),
        Some(("shell", name)) => ["curl", "wget", "gh", "ssh", "npx", "uvx"].contains(&name),
        _ => false,
    };
    let suite = &job.suite;
    let is_offline = |(record, _): &(&RunRecord, &Score)| {
        let own = suite.prompts[record.run.prompt].workspace.network;
        job.sandbox != SandboxKind::Process && own.or(suite.workspace.network) != Some(true)
    };
    let rivals = scored(runs).filter(is_offline).flat_map(|(_, score)| &score.funnel.rivals);
    let names: BTreeSet<&str> = rivals.filter(needs_a_network).map(String::as_str).collect();
    (!names.is_empty()).then(|| {
        format!(
            "Agents tried {} with no network, so that was a weaker rival than it is for users. A workspace's `network` gives them one.",
            Vec::from_iter(names).join(", ")
        )
    })
}

fn copies(suite: &Suite) -> Option<String> {
    let copies = suite.copies();
    let (copy, first) = copies.iter().min()?;
    let leaks = copies.iter().any(|(a, b)| suite.prompts[*a].holdout != suite.prompts[*b].holdout);
    Some(format!(
        "{} only repeat another's text, as `{}` does that of `{}`. In a rate they count as one prompt with more runs.{}",
        count(copies.len(), "prompt"),
        suite.prompts[*copy].id,
        suite.prompts[*first].id,
        if leaks {
            " A held-out prompt has a copy that is not held out, so it tests nothing new."
        } else {
            ""
        }
    ))
}
