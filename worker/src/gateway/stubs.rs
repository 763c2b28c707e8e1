//! The gateway's routes for a run's MCP stubs, and for the stand-in of a command-line tool.

use std::sync::Arc;

use async_trait::async_trait;
use axum::Json;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use pickrate_core::harness::Installation;
use pickrate_core::limits;
use pickrate_core::server::ToolRef;
use pickrate_core::server::catalog::{Catalog, Server, Tool};
use pickrate_core::server::replies::result_text;
use pickrate_core::subject::cli;
use pickrate_core::suite::{Suite, Variant};
use pickrate_core::transcript::Fault;
use pickrate_relay::tunnel::Printed;
use pickrate_stubs::mcp::{Answer, Event, Outcome, Responder, Stub};
use pickrate_stubs::replying::Replying;
use pickrate_stubs::sim::Installed;
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use super::{Gateway, Progress};
use crate::bounded::{self, BodyError};
use crate::lock;

static LARGE_MCP_MESSAGES: Semaphore = Semaphore::const_new(1);

/// What a run has installed, and whatever answers the calls to it.
pub(crate) struct Stubs {
    pub installation: Arc<Installation>,
    /// Answers for all the subject's servers, or its program, so that they share one state.
    pub own: Replying,
    /// The subject's tools, under the names that its replies use.
    wording: Catalog,
    decoys: Vec<Replying>,
}

impl Stubs {
    /// `real` answers the subject's tools that have no replies.
    pub(crate) fn new(
        suite: &Suite,
        variant: &Variant,
        installation: Arc<Installation>,
        seed: u64,
        real: Option<Arc<dyn Responder>>,
    ) -> Self {
        let rivals = suite.rivals(variant);
        let decoy = |decoy: &Server| {
            let replies = rivals.replies.get(&decoy.name).cloned().unwrap_or_default();
            Replying::new(replies, seed, Default::default(), None)
        };
        Self {
            installation,
            own: Replying::new(variant.replies.clone(), seed, variant.renamed_from.clone(), real),
            wording: variant.server.catalog.clone(),
            decoys: rivals.servers.iter().map(decoy).collect(),
        }
    }

    pub(super) fn installed(&self) -> Installed<'_> {
        Installed {
            skills: &self.installation.skills,
            program: self.installation.program.as_ref().map(|program| program.name.as_str()),
        }
    }
}

/// Counts the harness as waiting on a stub for as long as it lives, and notes each call as it arrives.
struct Serving<'a> {
    gateway: &'a Gateway,
    server: &'a Server,
    responder: &'a Replying,
}

impl<'a> Serving<'a> {
    fn new(gateway: &'a Gateway, server: &'a Server, responder: &'a Replying) -> Self {
        lock(&gateway.progress).activity.serving += 1;
        Self { gateway, server, responder }
    }

    /// Answers one JSON-RPC message, and records what it did.
    async fn answer(self, message: &[u8]) -> Answer {
        let Self { gateway, server, .. } = self;
        let mut answer =
            Stub { server, seed: gateway.seed, responder: Some(&self) }.answer(message).await;
        for event in answer.events.drain(..) {
            gateway.update(|progress| match event {
                Event::Listed => _ = gateway.all_listed.send_replace(progress.listed(&server.name)),
                Event::Broke(fault) => progress.fail(fault),
                Event::Called { tool, arguments, result, failed } => {
                    progress.called(
                        &ToolRef::mcp(&server.name, &tool),
                        &arguments,
                        &result,
                        failed,
                    );
                }
            });
        }
        answer
    }
}

#[async_trait]
impl Responder for Serving<'_> {
    async fn call(&self, tool: &Tool, arguments: &Value) -> Result<Option<Outcome>, Fault> {
        let Stubs { installation, wording, .. } = &self.gateway.stubs;
        let called = ToolRef::mcp(&self.server.name, tool.name());
        lock(&self.gateway.progress).reached(&called, arguments);
        if installation.program.as_ref() == Some(self.server) && tool.name() == cli::HELP {
            return Ok(Some(Ok(
                json!({"content": [{"type": "text", "text": tool.description()}]}),
            )));
        }
        let worded = installation.uses.served.get(&called).and_then(|name| wording.tool(name));
        self.responder.call(worded.unwrap_or(tool), arguments).await
    }
}

impl Drop for Serving<'_> {
    fn drop(&mut self) {
        self.gateway.update(|progress| progress.activity.serving -= 1);
    }
}

/// Serves a stub over streamable HTTP. There is no session and no server stream, so `GET` and `DELETE` get 405.
pub(super) async fn server(
    State(gateway): State<Arc<Gateway>>,
    Path(place): Path<usize>,
    body: Body,
) -> Response {
    let Stubs { installation, own, decoys, .. } = &gateway.stubs;
    let Some(server) = installation.servers.get(place) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let (body, _large) = match bounded::read(
        body,
        limits::MCP_MESSAGE_BYTES,
        &LARGE_MCP_MESSAGES,
        &*gateway,
    )
    .await
    {
        Ok(read) => read,
        Err(BodyError::Broken(..)) => return StatusCode::BAD_REQUEST.into_response(),
        Err(BodyError::TooLarge) => {
            gateway.update(Progress::call_too_large);
            return StatusCode::PAYLOAD_TOO_LARGE.into_response();
        }
    };
    let responder = place.checked_sub(installation.own_servers).map_or(own, |decoy| &decoys[decoy]);
    let answer = Serving::new(&gateway, server, responder).answer(&body).await;
    match answer.body {
        None => StatusCode::ACCEPTED.into_response(),
        Some(body) if answer.bad_request => (StatusCode::BAD_REQUEST, Json(body)).into_response(),
        Some(body) => Json(body).into_response(),
    }
}

/// Answers a command line as a call to one of the program's tools.
pub(super) async fn program(
    State(gateway): State<Arc<Gateway>>,
    Json(words): Json<Vec<String>>,
) -> Result<Json<Printed>, StatusCode> {
    let program = gateway.stubs.installation.program.as_ref().ok_or(StatusCode::NOT_FOUND)?;
    let (name, arguments) = cli::call(program, &words);
    let call =
        json!({"id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}});
    let answer = Serving::new(&gateway, program, &gateway.stubs.own)
        .answer(call.to_string().as_bytes())
        .await;
    let body = answer.body.unwrap_or_default();
    Ok(Json(match body["error"]["message"].as_str() {
        Some(message) => Printed { text: message.to_owned(), failed: true },
        None => Printed {
            text: result_text(&body["result"]),
            failed: body["result"]["isError"] == true,
        },
    }))
}
