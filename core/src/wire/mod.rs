//! The model APIs, read into and written from one pair of types.
//!
//! The gateway only reads: it forwards a harness's bytes as they are. The judge and `builtin` write
//! requests, and the simulated model writes replies. Reading is lenient about fields it does not
//! need, and strict about one thing: a reply that is cut short or holds an error is never a [`Reply`].

pub mod model;

mod anthropic;
mod chat;
mod chat_stream;
mod endpoint;
mod failure;
mod finish;
mod gemini;
mod price;
mod provider;
mod responses;
mod schema;
mod sse;
mod tier;
mod usage;

pub use endpoint::Endpoint;
pub use failure::{Failure, FailureKind};
pub use finish::Finish;
pub use schema::accepted_schema;
pub(crate) use schema::looks_around;
pub use tier::Tier;
pub use usage::{Billing, PartialReply, Pass, estimated_tokens};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::wire::model::{Api, Usage};

/// The last event of a stream of OpenAI's.
const DONE: &str = "[DONE]";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Request {
    pub model: String,
    pub stream: bool,
    /// System and developer text, wherever in the request it stands.
    pub system: Vec<String>,
    pub tools: Vec<ToolSpec>,
    pub items: Vec<Item>,
    pub form: AnswerForm,
}

impl Request {
    /// A hash of what was said before the first reply, which tells one conversation from another.
    pub fn opening(&self) -> u64 {
        let said = self.items.iter().map_while(|item| match item {
            Item::User(text) => Some(text.as_str()),
            _ => None,
        });
        crate::digest::derive(0, &Vec::from_iter(said))
    }

    /// The bytes of its texts and its tools' descriptions, all of which a provider must count as input.
    pub fn text_bytes(&self) -> usize {
        let item = |item: &Item| match item {
            Item::User(text) => text.len(),
            Item::Reply(reply) => reply.text.len(),
            Item::Result(result) => result.text.len(),
        };
        let tools = self.tools.iter().map(|tool| tool.description.len());
        self.system.iter().map(String::len).chain(self.items.iter().map(item)).chain(tools).sum()
    }

    /// A request of pickrate's own, which has `instructions` and one message of JSON.
    pub fn about(data: &impl Serialize, instructions: &str, model: &str, form: AnswerForm) -> Self {
        Self {
            model: model.to_owned(),
            system: vec![instructions.to_owned()],
            items: vec![Item::User(json!(data).to_string())],
            form,
            ..Self::default()
        }
    }

    /// The data of such a request, if it has these `instructions`.
    pub fn data_below<T: DeserializeOwned>(&self, instructions: &str) -> Option<T> {
        match (self.system.as_slice(), self.items.as_slice()) {
            ([system], [Item::User(text)]) if system == instructions => {
                serde_json::from_str(text).ok()
            }
            _ => None,
        }
    }

    /// The system texts, and then what stands as the user's.
    pub fn context(&self) -> impl Iterator<Item = &str> {
        self.system.iter().map(String::as_str).chain(self.said())
    }

    pub fn said(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.items
            .iter()
            .filter_map(|item| if let Item::User(text) = item { Some(text.as_str()) } else { None })
    }

    pub fn results(&self) -> impl DoubleEndedIterator<Item = &ToolResult> {
        self.items
            .iter()
            .filter_map(|item| if let Item::Result(result) = item { Some(result) } else { None })
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum AnswerForm {
    #[default]
    Free,
    /// An answer of a few tokens, with the likeliest alternatives for each.
    LogProbabilities,
    /// JSON that fits this schema.
    Schema(Value),
}

impl AnswerForm {
    /// A JSON object with just these `properties`.
    pub fn object(properties: Value) -> Self {
        Self::Schema(strict_object(properties))
    }
}

/// The schema of an object that has all of `properties` and no other, as providers' strict modes ask.
pub fn strict_object(properties: Value) -> Value {
    let required = Vec::from_iter(properties.as_object().into_iter().flat_map(|all| all.keys()));
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[expect(clippy::large_enum_variant, reason = "about half of all items are replies")]
pub enum Item {
    User(String),
    Reply(Reply),
    Result(ToolResult),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolSpec {
    pub name: ToolName,
    pub kind: ToolKind,
    pub description: String,
    pub schema: Value,
    /// The description of the tool's namespace. For an MCP server, this holds its instructions.
    pub namespace_description: String,
    /// Whether the model sees the tool only where a search's result refers to it. Only Anthropic's API has that.
    pub deferred: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolName {
    pub namespace: Option<String>,
    pub name: String,
}

impl ToolName {
    pub fn plain(name: impl Into<String>) -> Self {
        Self { namespace: None, name: name.into() }
    }

    /// `namespace__name`, which is also how scripts spell it.
    pub fn flat(&self) -> String {
        match &self.namespace {
            Some(namespace) => format!("{namespace}__{}", self.name),
            None => self.name.clone(),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum ToolKind {
    #[default]
    Function,
    /// Takes free text, such as a script, in place of JSON.
    Freeform,
    /// The Responses API's own tool search, carried out by the harness.
    Search,
    /// Carried out by the provider, within one reply.
    Hosted,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: String,
    pub name: ToolName,
    pub kind: ToolKind,
    /// JSON, or a string where the tool is freeform or the model wrote broken JSON.
    pub arguments: Value,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolResult {
    pub call_id: String,
    pub text: String,
    /// What a tool search found, in the order the model sees it.
    pub tools: Vec<ToolSpec>,
    pub is_error: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    /// The model, as the provider names it.
    pub model: String,
    pub text: String,
    /// What the provider shows of the model's thinking.
    pub reasoning: String,
    pub calls: Vec<ToolCall>,
    #[serde(skip)]
    pub finish: Finish,
    /// All the tokens that are billed.
    pub usage: Option<Usage>,
    #[serde(skip)]
    pub billing: Billing,
    /// The cost that the provider itself reported, if it did.
    pub cost_usd: Option<f64>,
    /// For each token of the text, the likeliest tokens in its place with their log probabilities.
    pub alternatives: Vec<Vec<(String, f64)>>,
    /// The reply's content as it came. Reasoning models need it back whole in the next request.
    pub native: Option<Value>,
}

impl Reply {
    /// Whether the reply has no call for the harness to carry out.
    pub fn is_final(&self) -> bool {
        self.client_calls().next().is_none()
    }

    /// The JSON object in the reply's text, without any thinking, prose or fence around it.
    pub fn json_object(&self) -> Option<Value> {
        let text = crate::model_text::without_thinking(&self.text);
        serde_json::from_str(text.get(text.find('{')?..=text.rfind('}')?)?).ok()
    }

    /// The calls that the harness is to carry out.
    pub fn client_calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.calls.iter().filter(|call| call.kind != ToolKind::Hosted)
    }

    /// This reply's content, with the model, usage and cost that `body` reports.
    fn billed_as(self, api: Api, body: &Value) -> Self {
        let Self { usage, billing, cost_usd, .. } = api.read_usage(body);
        Self { model: string(&body["model"]), usage, billing, cost_usd, ..self }
    }
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum ReplyError {
    #[error("the reply ended before it was complete")]
    Cut,
    #[error("the reply is not in the API's format: {0}")]
    Malformed(String),
    #[error("the reply gave no whole answer, and its finish reason was `{0}`")]
    Unfinished(String),
    /// An error in a reply whose status said that all was well.
    #[error("{0}")]
    Failed(Failure),
}

impl Api {
    /// Reads a request from its body alone. [`Endpoint::read_request`] adds what the path says.
    pub fn read_request(self, body: &[u8]) -> Result<Request, serde_json::Error> {
        let body: Value = serde_json::from_slice(body)?;
        let mut request = Request {
            model: string(&body["model"]),
            stream: body["stream"] == true,
            ..Request::default()
        };
        match self {
            Self::Anthropic => anthropic::read_request(&body, &mut request),
            Self::OpenaiChat => chat::read_request(&body, &mut request),
            Self::OpenaiResponses => responses::read_request(&body, &mut request),
            Self::Gemini => gemini::read_request(&body, &mut request),
        }
        Ok(request)
    }

    pub fn write_request(self, request: &Request) -> Vec<u8> {
        let mut body = match self {
            Self::Anthropic => anthropic::write_request(request),
            Self::OpenaiChat => chat::write_request(request),
            Self::OpenaiResponses => responses::write_request(request),
            Self::Gemini => return gemini::write_request(request).to_string().into_bytes(),
        };
        body["model"] = request.model.as_str().into();
        body["stream"] = request.stream.into();
        body.to_string().into_bytes()
    }

    /// Reads a whole reply, streamed or not.
    pub fn read_reply(self, body: &[u8]) -> Result<Reply, ReplyError> {
        let body = String::from_utf8_lossy(body);
        let body = body.trim_start();
        if body.starts_with('{') {
            let value = checked(body)?;
            return match self {
                Self::Anthropic => anthropic::read_reply(&value),
                Self::OpenaiChat => chat::read_reply(&value),
                Self::OpenaiResponses => responses::read_reply(&value),
                Self::Gemini => gemini::read_reply(&value),
            };
        }
        if !body.is_empty() && !sse::is_stream(body) {
            return Err(ReplyError::Malformed(crate::text::brief(body, 200)));
        }
        let events = sse::data(body).take_while(|data| data != DONE).map(|data| checked(&data));
        match self {
            Self::Anthropic => anthropic::read_stream(events),
            Self::OpenaiChat => {
                chat::read_reply(&chat_stream::join(events, body.trim_end().ends_with(DONE))?)
            }
            Self::OpenaiResponses => responses::read_stream(events),
            Self::Gemini => gemini::read_stream(events),
        }
    }

    /// The content type and body of `reply`, under the message id `id`.
    pub fn write_reply(self, reply: &Reply, id: &str, stream: bool) -> (&'static str, String) {
        let whole = match self {
            Self::Anthropic => anthropic::write_reply(reply, id),
            Self::OpenaiChat => chat::write_reply(reply, id),
            Self::OpenaiResponses => responses::write_reply(reply, id),
            Self::Gemini => gemini::write_reply(reply, id),
        };
        if !stream {
            return ("application/json", whole.to_string());
        }
        let events = match self {
            Self::Anthropic => sse::write(anthropic::stream(whole)),
            Self::OpenaiChat => sse::write(chat::stream(whole)) + "data: [DONE]\n\n",
            Self::OpenaiResponses => sse::write(responses::stream(whole)),
            Self::Gemini => sse::write(vec![whole]),
        };
        ("text/event-stream", events)
    }
}

/// Parses one JSON body or event, and fails if it reports an error.
fn checked(json: &str) -> Result<Value, ReplyError> {
    let value: Value = serde_json::from_str(json).map_err(|error| {
        if error.is_eof() { ReplyError::Cut } else { ReplyError::Malformed(error.to_string()) }
    })?;
    Failure::within(&value).map_or(Ok(value), |failure| Err(ReplyError::Failed(failure)))
}

fn string(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn tokens(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

/// The texts of a `content` field, which is a string or a list of blocks.
fn texts(content: &Value) -> Vec<String> {
    match content {
        Value::String(text) => vec![text.clone()],
        blocks => {
            let text = |block: &Value| {
                block["text"].as_str().or(block["refusal"].as_str()).map(str::to_owned)
            };
            list(blocks).iter().filter_map(text).collect()
        }
    }
}

/// Reads a call's arguments, which may come as JSON within a string. Broken JSON stays a string.
fn arguments(value: &Value) -> Value {
    match value.as_str() {
        Some("") => serde_json::json!({}),
        Some(text) => serde_json::from_str(text).unwrap_or_else(|_| value.clone()),
        None => value.clone(),
    }
}

/// The texts that are not empty, as paragraphs.
fn paragraphs(texts: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(texts.into_iter().filter(|text| !text.trim().is_empty())).join("\n\n")
}

fn alternatives(positions: &Value) -> Vec<Vec<(String, f64)>> {
    let token = |entry: &Value| Some((string(&entry["token"]), entry["logprob"].as_f64()?));
    list(positions)
        .iter()
        .map(|position| list(&position["top_logprobs"]).iter().filter_map(token).collect())
        .collect()
}
