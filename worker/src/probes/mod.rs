//! Puts questions to a real harness with a scripted model, and reads the answers from its requests.

mod search;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use pickrate_core::discovery::see::{ResultProbe, ResultSight, Sight};
use pickrate_core::harness::Lane;
use pickrate_core::server::catalog::{Server, Tool};
use pickrate_core::suite::{Suite, Variant};
use pickrate_core::transcript::{Ending, Fault};
use pickrate_core::wire::model::Usage;
use pickrate_core::wire::{Reply, Request, ToolResult};
use pickrate_stubs::Move;
use pickrate_stubs::mcp::{Outcome, Responder};
use serde_json::Value;

pub use search::Searched;

use crate::preflight::{loading, run_when_connected};
use crate::provider::{Halt, Upstream};
use crate::{Attempt, Preflight, Timing, lock};

/// A probe's turn cap, which is more than any probe takes.
const TURNS: u32 = 30;

#[derive(Debug, thiserror::Error)]
pub enum ProbeError {
    #[error(transparent)]
    Halted(#[from] Halt),
    #[error("{harness} could not be asked: {cause}")]
    Failed { harness: String, cause: String },
}

/// What the harness asked, and the ids of the calls that each main-loop request was answered with.
#[derive(Default)]
struct Record {
    first: Option<Request>,
    later: Vec<Request>,
    calls: Vec<Vec<String>>,
}

impl Record {
    fn result(&self, id: &str) -> Option<&ToolResult> {
        // Take the result from the first request that has it, since a harness may shorten older results.
        self.later.iter().find_map(|request| request.results().rfind(|result| result.call_id == id))
    }
}

impl Preflight<'_> {
    /// Finds what the model is shown of the server: reads the first request, and then loads each tool by name.
    pub async fn see(&self, variant: usize) -> Result<Sight, ProbeError> {
        let agent = &self.suite.agents[self.agent];
        let installation = self
            .suite
            .installation(agent, &self.suite.variants[variant])
            .map_err(|problem| self.probe_failed(&problem.to_string()))?;
        let dialect = agent.harness.manifest.dialect.clone();
        let mut unasked = installation.own().to_vec();
        let model = move |request: &Request| {
            let load = |server: Server| {
                Vec::from_iter(
                    server
                        .catalog
                        .tools
                        .iter()
                        .filter_map(|tool| loading(&dialect, request, &server.name, tool)),
                )
            };
            unasked.drain(..).flat_map(load).collect()
        };
        let (first, record) = self.play(self.suite, variant, None, model).await?;
        Ok(Sight::read(&installation, agent, &self.suite.variants[variant], &first, &record.later))
    }

    /// Finds how the harness passes tool results on, by calling a probe server. It makes one call a turn, since
    /// harnesses also limit the total size of a turn's results.
    pub async fn see_results(&self, variant: usize) -> Result<ResultSight, ProbeError> {
        let variant = Variant {
            subject: Default::default(),
            server: ResultProbe::server(),
            ..self.suite.variants[variant].clone()
        };
        let tool = self.suite.agents[self.agent]
            .harness
            .manifest
            .dialect
            .names
            .wire_name(&variant.server.name, ResultProbe::TOOL);
        let suite = Suite {
            variants: vec![Variant { decoys: None, ..variant }],
            decoys: Vec::new(),
            ..self.suite.clone()
        };
        let probe = Arc::new(Mutex::new(ResultProbe::default()));
        let shared = probe.clone();
        let model = move |request: &Request| {
            let arguments =
                lock(&shared).next(request.results().next_back().map(|result| &*result.text));
            Vec::from_iter(arguments.map(|arguments| Move::Call { tool: tool.clone(), arguments }))
        };
        self.play(&suite, 0, Some(Arc::new(Marked)), model).await?;
        let probe = lock(&probe).clone();
        probe.finish().ok_or_else(|| self.probe_failed("it did not answer every call"))
    }

    /// Runs a conversation in which `model` gives each main-loop turn's moves, and ends it by giving none. Returns the
    /// first request, and a record of the rest.
    async fn play(
        &self,
        suite: &Suite,
        variant: usize,
        responder: Option<Arc<dyn Responder>>,
        model: impl FnMut(&Request) -> Vec<Move> + Send + 'static,
    ) -> Result<(Request, Record), ProbeError> {
        let record = Arc::new(Mutex::new(Record::default()));
        let model = Mutex::new(model);
        let shared = record.clone();
        let dialect = suite.agents[self.agent].harness.manifest.dialect.clone();
        let upstream = Upstream::scripted(move |request, lane| {
            let is_main = lane == Lane::Main;
            let moves = if is_main { lock(&model)(request) } else { Vec::new() };
            let reply = pickrate_stubs::reply(
                request,
                &dialect,
                &if moves.is_empty() { vec![Move::Say("Done.".into())] } else { moves },
            );
            let mut record = lock(&shared);
            record
                .calls
                .extend(is_main.then(|| reply.calls.iter().map(|call| call.id.clone()).collect()));
            match &mut record.first {
                first @ None if is_main => *first = Some(request.clone()),
                _ => record.later.push(request.clone()),
            }
            // Report no token usage, so that the harness does not compact the conversation.
            Reply { usage: Some(Usage::default()), ..reply }
        });
        let suite = Suite {
            max_turns: TURNS,
            timeout: self.timing.startup,
            prompts: Vec::new(),
            ..suite.clone()
        };
        // A probe starts no work that could outlast its last reply, and some harnesses never exit.
        let timing = Timing { quiet: Duration::from_millis(100), ..self.timing };
        let attempt = self.attempt(&suite, variant);
        let transcript = run_when_connected(&Attempt {
            upstream,
            responder,
            prompt: "Hello.",
            timing,
            ..attempt
        })
        .await?;
        let mut record = std::mem::take(&mut *lock(&record));
        match (record.first.take(), transcript.ending) {
            (Some(first), Ending::Finished) => Ok((first, record)),
            (_, ending) => Err(self.probe_failed(&format!("its run ended as {ending}"))),
        }
    }

    pub(crate) fn probe_failed(&self, cause: &str) -> ProbeError {
        ProbeError::Failed {
            harness: self.suite.agents[self.agent].harness.to_string(),
            cause: cause.to_owned(),
        }
    }
}

struct Marked;

#[async_trait]
impl Responder for Marked {
    async fn call(&self, _: &Tool, arguments: &Value) -> Result<Option<Outcome>, Fault> {
        Ok(Some(Ok(ResultProbe::answer(arguments))))
    }
}
