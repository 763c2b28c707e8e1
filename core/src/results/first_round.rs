//! Notices, while most of a job is still to be paid for, that an agent never reaches the server.

use std::collections::BTreeMap;

use crate::job::Job;
use crate::scoring::funnel::{Cause, Miss};
use crate::scoring::score::Score;
use crate::tally::RunRecord;
use crate::task::prompt::Class;
use crate::text::count;
use crate::transcript::Ending;

/// The first round's direct runs so far, keyed by the agent's index.
#[derive(Default)]
pub struct FirstRound(BTreeMap<usize, Vec<(u32, Score)>>);

impl FirstRound {
    /// Notes a scored run. Returns a warning if it is the last of an agent's direct runs in the first round, and none
    /// of them reached the server.
    pub fn add(&mut self, job: &Job, record: &RunRecord) -> Option<String> {
        let suite = &job.suite;
        let run = record.run;
        let direct = suite.prompts.iter().filter(|prompt| prompt.class == Class::Direct);
        if run.repeat > 1
            || !suite.variants[run.variant].can_be_used()
            || suite.prompts[run.prompt].class != Class::Direct
        {
            return None;
        }
        let runs = self.0.entry(run.agent).or_default();
        runs.push((record.number, record.score.clone()?));
        if runs.len()
            != direct.count() * suite.variants.iter().filter(|own| own.can_be_used()).count()
            || runs.iter().any(|(_, score)| score.funnel.called)
        {
            return None;
        }
        let misses = runs.iter().filter(|(_, score)| !matches!(score.ending, Ending::Error(_)));
        let misses = Vec::from_iter(
            misses.filter_map(|(number, score)| Some((number, score, score.funnel.miss.as_ref()?))),
        );
        let alike = |cause: Cause| misses.iter().filter(|(.., miss)| miss.cause == cause).count();
        let (example, score, miss) =
            misses.iter().rev().max_by_key(|(.., miss)| alike(miss.cause))?;
        let agent = &suite.agents[run.agent];
        let known = agent.caution(Some(job.discovery[run.agent][run.variant]));
        Some(format!(
            "Agent {} reached the server in none of its first {}, though their prompts name it. {} \
             Read one with `pickrate show {example}`. Ctrl-C stops the job, and `pickrate resume` goes on with it.",
            agent.name,
            count(misses.len(), "direct run"),
            known.unwrap_or_else(|| likely_cause(score, miss)),
        ))
    }
}

/// Why a run that was told to use the server did not, and what to try. The wording is seldom at fault there.
pub fn likely_cause(score: &Score, Miss { cause, detail }: &Miss) -> String {
    let remedy = match cause {
        _ if score.funnel.rivals.iter().any(|rival| rival.starts_with("builtin/tool_search")) => {
            "The provider ran the tool search itself, and does not have the server's tools: use the model's own maker."
        }
        Cause::NeverSearched | Cause::SearchedByName | Cause::Outranked => {
            "The provider may drop the harness's search tool: try `discovery: eager`, or another model."
        }
        Cause::PassedOver => {
            "The model, or its server's chat template, may not handle tools: try `pickrate doctor --live`, or another model."
        }
        other => other.remedy(),
    };
    format!("The likely cause: {} ({detail}). {remedy}", cause.title())
}
