//! An MCP server that serves a catalog exactly as it is written, and answers every call.
//!
//! It keeps no session, so one stub serves both eras of the protocol: clients up to 2025-11-25 open
//! with `initialize`, and later ones name their version in every request.

use async_trait::async_trait;
use pickrate_core::digest;
use pickrate_core::server::catalog::{Server, Tool};
use pickrate_core::transcript::Fault;
use serde_json::{Value, json};

use crate::example::{example, fitting};

/// The protocol versions that a stub speaks, newest first. All but the newest have the `initialize` handshake.
const VERSIONS: [&str; 5] = ["2026-07-28", "2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
const BATCH_MESSAGES: usize = 100;

const PARSE_ERROR: i32 = -32700;
const INVALID_REQUEST: i32 = -32600;
const METHOD_NOT_FOUND: i32 = -32601;
const INVALID_PARAMS: i32 = -32602;
const INTERNAL_ERROR: i32 = -32603;
const UNSUPPORTED_VERSION: i32 = -32022;

/// A call's result, or a JSON-RPC error.
pub type Outcome = Result<Value, Value>;

/// Whatever answers a server's calls in one run.
#[async_trait]
pub trait Responder: Send + Sync {
    /// Answers a call, or gives `None` for the stub's default result. A fault is not the agent's doing, and ends the run.
    async fn call(&self, tool: &Tool, arguments: &Value) -> Result<Option<Outcome>, Fault>;
}

#[derive(Clone, Copy)]
pub struct Stub<'a> {
    pub server: &'a Server,
    /// The run's seed.
    pub seed: u64,
    pub responder: Option<&'a dyn Responder>,
}

/// What the client did in a message, or what went wrong in answering it.
#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    Listed,
    Broke(Fault),
    Called { tool: String, arguments: Value, result: Value, failed: bool },
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Answer {
    /// `None` for a notification.
    pub body: Option<Value>,
    /// Whether the HTTP status should be 400.
    pub bad_request: bool,
    pub events: Vec<Event>,
}

impl Answer {
    /// The body that turns down a whole message.
    fn refuse(&mut self, code: i32, cause: &str) -> Option<Value> {
        self.bad_request = true;
        Some(json!({"jsonrpc": "2.0", "id": null, "error": error(code, cause)}))
    }
}

impl Stub<'_> {
    /// Answers one JSON-RPC message, or a batch of them.
    pub async fn answer(&self, message: &[u8]) -> Answer {
        let mut answer = Answer::default();
        answer.body = match serde_json::from_slice(message) {
            Ok(Value::Array(batch)) if batch.len() > BATCH_MESSAGES => answer
                .refuse(INVALID_REQUEST, &format!("a batch has at most {BATCH_MESSAGES} messages")),
            Ok(Value::Array(batch)) => {
                let mut replies = Vec::new();
                for one in &batch {
                    replies.extend(self.reply(one, &mut answer).await);
                }
                (!replies.is_empty()).then(|| replies.into())
            }
            Ok(one) => self.reply(&one, &mut answer).await,
            Err(problem) => answer.refuse(PARSE_ERROR, &problem.to_string()),
        };
        answer
    }

    async fn reply(&self, message: &Value, answer: &mut Answer) -> Option<Value> {
        let id = message.get("id")?;
        let params = &message["params"];
        let version = params["_meta"][VERSION_KEY].as_str();
        let outcome = match (message["method"].as_str(), version) {
            // This is a client's answer to a request. A stub makes no requests, so it is ignored.
            (None, _) if message.get("result").or(message.get("error")).is_some() => return None,
            (None, _) => Err(error(INVALID_REQUEST, "the request has no method")),
            (_, Some(version)) if !VERSIONS.contains(&version) => {
                answer.bad_request = true;
                let mut error = error(UNSUPPORTED_VERSION, "Unsupported protocol version");
                error["data"] = json!({"supported": VERSIONS, "requested": version});
                Err(error)
            }
            (Some(method), _) => {
                self.result(method, params, &mut answer.events).await.map(|mut result| {
                    if version == Some(VERSIONS[0]) || method == "server/discover" {
                        // A live server's result keeps what it says of itself.
                        if result["resultType"].is_null() {
                            result["resultType"] = "complete".into();
                        }
                        let mut meta = result["_meta"].as_object().cloned().unwrap_or_default();
                        meta.insert("io.modelcontextprotocol/serverInfo".into(), self.info());
                        result["_meta"] = meta.into();
                        if method == "server/discover" || method.ends_with("/list") {
                            result["ttlMs"] = 0.into();
                            result["cacheScope"] = "private".into();
                        }
                    }
                    result
                })
            }
        };
        Some(match outcome {
            Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
            Err(error) => json!({"jsonrpc": "2.0", "id": id, "error": error}),
        })
    }

    async fn result(&self, method: &str, params: &Value, events: &mut Vec<Event>) -> Outcome {
        let introduce = |mut result: Value| {
            result["capabilities"] = json!({"tools": {}});
            if let Some(instructions) = &self.server.catalog.instructions {
                result["instructions"] = instructions.as_str().into();
            }
            Ok(result)
        };
        match method {
            "server/discover" => introduce(json!({"supportedVersions": VERSIONS})),
            "initialize" => {
                let agreed =
                    VERSIONS[1..].iter().find(|version| params["protocolVersion"] == **version);
                introduce(
                    json!({"protocolVersion": agreed.unwrap_or(&VERSIONS[1]), "serverInfo": self.info()}),
                )
            }
            "tools/list" => {
                events.push(Event::Listed);
                Ok(json!({"tools": self.server.catalog.tools}))
            }
            "tools/call" => self.call(params, events).await,
            "ping" => Ok(json!({})),
            // Codex's resource tools ask every server, whatever it advertises.
            "resources/list" => Ok(json!({"resources": []})),
            "resources/templates/list" => Ok(json!({"resourceTemplates": []})),
            "prompts/list" => Ok(json!({"prompts": []})),
            _ => Err(error(METHOD_NOT_FOUND, "Method not found")),
        }
    }

    async fn call(&self, params: &Value, events: &mut Vec<Event>) -> Outcome {
        let name = params["name"]
            .as_str()
            .ok_or_else(|| error(INVALID_PARAMS, "the call names no tool"))?;
        let arguments = params
            .get("arguments")
            .filter(|given| !given.is_null())
            .cloned()
            .unwrap_or_else(|| json!({}));
        let outcome = match self.server.catalog.tool(name) {
            Some(tool) => {
                let given = match self.responder {
                    Some(responder) => responder.call(tool, &arguments).await,
                    None => Ok(None),
                };
                let given = given.map_err(|fault| {
                    events.push(Event::Broke(fault));
                    error(INTERNAL_ERROR, "Internal error")
                })?;
                given.unwrap_or_else(|| Ok(self.default_result(tool, &arguments)))
            }
            None => Err(error(INVALID_PARAMS, &format!("Unknown tool: {name}"))),
        };
        let (Ok(result) | Err(result)) = outcome.clone();
        let failed = outcome.is_err() || result["isError"] == true;
        events.push(Event::Called { tool: name.to_owned(), arguments, result, failed });
        outcome
    }

    /// A success that lets the agent carry on. It holds none of the wording, so it is alike in every variant.
    fn default_result(&self, tool: &Tool, arguments: &Value) -> Value {
        let id = format!(
            "{:06x}",
            digest::derive(self.seed, &["result", &arguments.to_string()]) & 0xff_ffff
        );
        let text = |value: &Value| json!([{"type": "text", "text": value.to_string()}]);
        match &tool.json()["outputSchema"] {
            // Clients check structured content against the schema, and fail a call that has none.
            schema @ Value::Object(_) => {
                let structured = fitting(schema, &id).unwrap_or_else(|_| example(schema, &id));
                json!({"content": text(&structured), "structuredContent": structured})
            }
            _ => json!({"content": text(&json!({"status": "ok", "id": id}))}),
        }
    }

    fn info(&self) -> Value {
        let recorded = self.server.catalog.other.get("serverInfo");
        let whole = recorded.filter(|info| info["name"].is_string() && info["version"].is_string());
        whole.cloned().unwrap_or_else(|| json!({"name": self.server.name, "version": "1.0.0"}))
    }
}

/// Why no default result fits the tool's `outputSchema`, if none does.
pub fn no_default_result(tool: &Tool) -> Option<String> {
    fitting(tool.json().get("outputSchema").filter(|schema| schema.is_object())?, "0a1b2c").err()
}

fn error(code: i32, message: &str) -> Value {
    json!({"code": code, "message": message})
}
