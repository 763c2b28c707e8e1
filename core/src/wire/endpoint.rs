//! The paths at which each API is served.

use super::Request;
use crate::wire::model::Api;

const GENERATE: &str = "generateContent";
const STREAM: &str = "streamGenerateContent";
const COUNT: &str = "countTokens";

/// An API path that the gateway forwards. The path is rebuilt from this value, so a sandbox can reach no other.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint {
    api: Api,
    /// Whether the endpoint only counts a request's tokens, and answers no turn.
    pub counts_tokens: bool,
    model: String,
    stream: bool,
}

impl Endpoint {
    /// The endpoint that answers `request`.
    pub fn of(api: Api, request: &Request) -> Self {
        Self { api, counts_tokens: false, model: request.model.clone(), stream: request.stream }
    }

    /// The endpoint at `path`, or `None` if `api` has none there.
    pub fn at(api: Api, path: &str) -> Option<Self> {
        let path = path.strip_prefix(Self::root(api))?.strip_prefix('/')?;
        if api != Api::Gemini {
            let counts_tokens = api == Api::Anthropic && path.ends_with("/count_tokens");
            let endpoint = Self { api, counts_tokens, model: String::new(), stream: false };
            return (endpoint.path() == path).then_some(endpoint);
        }
        let (model, method) = path.strip_prefix("models/")?.rsplit_once(':')?;
        let is_a_name = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:@".contains(c))
        };
        let known = [GENERATE, STREAM, COUNT].contains(&method) && model.split('/').all(is_a_name);
        let counts_tokens = method == COUNT;
        let stream = method == STREAM;
        known.then(|| Self { api, counts_tokens, model: model.to_owned(), stream })
    }

    /// What the paths of `api` start with.
    pub fn root(api: Api) -> &'static str {
        if api == Api::Gemini { "/v1beta" } else { "/v1" }
    }

    /// The endpoint's path, relative to [`Self::root`].
    pub fn path(&self) -> String {
        let gemini = |method| format!("models/{}:{method}", self.model);
        match self.api {
            Api::Anthropic if self.counts_tokens => "messages/count_tokens".into(),
            Api::Anthropic => "messages".into(),
            Api::OpenaiChat => "chat/completions".into(),
            Api::OpenaiResponses => "responses".into(),
            Api::Gemini if self.counts_tokens => gemini(COUNT),
            Api::Gemini => gemini(if self.stream { STREAM } else { GENERATE }),
        }
    }

    /// What is forwarded of the query that a client sent. Gemini's may hold the client's own key,
    /// and its streams are read only as server-sent events.
    pub fn query<'a>(&self, sent: Option<&'a str>) -> Option<&'a str> {
        if self.api == Api::Gemini { self.stream.then_some("alt=sse") } else { sent }
    }

    /// Reads a request that was sent to this endpoint. For Gemini, the path supplies the model and whether to stream.
    pub fn read_request(&self, body: &[u8]) -> Result<Request, serde_json::Error> {
        let request = self.api.read_request(body)?;
        Ok(match self.api {
            Api::Gemini => Request { model: self.model.clone(), stream: self.stream, ..request },
            _ => request,
        })
    }
}
