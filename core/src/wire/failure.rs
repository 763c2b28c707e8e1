//! A provider's refusals, sorted by what to do about them.

use std::fmt;

use serde_json::Value;

use crate::text;

#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    pub kind: FailureKind,
    /// The HTTP status, or the one that an error within a reply stands for.
    pub status: u16,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureKind {
    RateLimit,
    /// Overload, or a fault of the provider's own.
    Unavailable,
    BadKey,
    NoCredit,
    UnknownModel,
    /// The conversation no longer fits the model.
    ContextFull,
    /// Something else about this request, which another try would not change.
    Rejected,
}

/// Phrases that mark spent credit or a spend limit. These come as 400, 403 or 429, so the status cannot tell.
const NO_CREDIT: [&str; 11] = [
    "insufficient_quota",
    "billing_hard_limit_reached",
    "credit_balance_exhausted",
    "credit balance is too low",
    "spend_limit",
    "spend limit",
    "usage_limit_exceeded",
    "api usage limits",
    "key limit exceeded",
    "spending cap",
    "credits are depleted",
];
const CONTEXT_FULL: [&str; 18] = [
    "context_length_exceeded",
    "exceed_context_size",
    "prompt is too long",
    "context window",
    "context limit",
    "exceeds the maximum number of tokens",
    "input is too long",
    "context length",
    "context size",
    "contextwindowexceeded",
    "maximum model length",
    "maximum prompt length",
    "too large for model",
    "reduce the length of the messages",
    "range of input length",
    "exceeded model token limit",
    "model_max_prompt_tokens_exceeded",
    "`inputs` tokens + `max_new_tokens`",
];
const BAD_KEY: [&str; 3] = ["invalid_api_key", "api_key_invalid", "valid api key"];
const UNKNOWN_MODEL: [&str; 2] = ["model_not_found", "is not a valid model id"];

/// The status that goes with each name that errors carry within a stream.
const NAMED: [(&str, u16); 12] = [
    ("rate_limit", 429),
    ("authentication_error", 401),
    ("billing_error", 402),
    ("permission_error", 403),
    ("not_found_error", 404),
    ("request_too_large", 413),
    ("invalid_request_error", 400),
    ("invalid_prompt", 400),
    ("_policy", 400),
    ("content_filter", 400),
    ("context_length_exceeded", 400),
    ("overloaded", 529),
];

impl Failure {
    /// Reads a reply whose status is not a success.
    pub fn read(status: u16, body: &[u8]) -> Self {
        let body = String::from_utf8_lossy(body);
        let value: Value = serde_json::from_str(&body).unwrap_or_default();
        // Google wraps its error in a list.
        let error = [&value["error"], &value[0]["error"], &value]
            .into_iter()
            .find(|error| !error.is_null());
        Self::new(status, error.and_then(message_of).as_deref().unwrap_or(&body), &body)
    }

    /// Whether the server failed on what the model wrote, as local servers do on a tool call that they cannot parse.
    pub fn is_about_the_output(&self) -> bool {
        let message = self.message.to_lowercase();
        let words = ["pars", "tool call", "tool_call", "function call"];
        self.kind == FailureKind::Unavailable && words.iter().any(|word| message.contains(word))
    }

    /// The wait that Google asks for in an error's body, where others use a header.
    pub fn retry_delay(body: &[u8]) -> Option<std::time::Duration> {
        let value: Value = serde_json::from_slice(body).ok()?;
        let details = value.get(0).unwrap_or(&value)["error"]["details"].as_array()?;
        let delay = details.iter().find_map(|detail| detail["retryDelay"].as_str())?;
        std::time::Duration::try_from_secs_f64(delay.strip_suffix('s')?.parse().ok()?).ok()
    }

    /// The error in a body or event of a reply that began as a success, if it holds one.
    pub(super) fn within(value: &Value) -> Option<Self> {
        let places = [&value["error"], &value["response"]["error"], &value["choices"][0]["error"]];
        let failed = value["type"] == "error"
            || value["status"] == "failed"
            || value["response"]["status"] == "failed"
            || value["choices"][0]["finish_reason"] == "error";
        let error = places.into_iter().find(|error| error.is_object() || error.is_string());
        let error = error.or(failed.then_some(value))?;
        let names = format!("{} {}", error["code"], error["type"]);
        let named = NAMED.iter().find(|(name, _)| names.contains(name)).map(|(_, status)| *status);
        let numbered = error["code"].as_u64().and_then(|code| u16::try_from(code).ok());
        let status = numbered.filter(|code| (400..600).contains(code)).or(named).unwrap_or(500);
        let message = message_of(error).unwrap_or("the reply reported an error".into());
        Some(Self::new(status, &message, &error.to_string()))
    }

    fn new(status: u16, message: &str, whole: &str) -> Self {
        let whole = whole.to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| whole.contains(phrase));
        let kind = match status {
            // OpenRouter's cap on spending in flight passes as soon as other requests end.
            402 if says(&["in_flight_budget"]) => FailureKind::RateLimit,
            402 => FailureKind::NoCredit,
            401 => FailureKind::BadKey,
            _ if says(&NO_CREDIT) => FailureKind::NoCredit,
            // Google names the quota that ran out. A daily one is spent credit, though it asks for a wait of seconds.
            429 if says(&["quotafailure"]) && says(&["perday"]) => FailureKind::NoCredit,
            429 => FailureKind::RateLimit,
            _ if says(&CONTEXT_FULL) => FailureKind::ContextFull,
            413 => FailureKind::ContextFull,
            _ if says(&BAD_KEY) => FailureKind::BadKey,
            404 => FailureKind::UnknownModel,
            _ if says(&UNKNOWN_MODEL) => FailureKind::UnknownModel,
            403 if says(&["permission_error", "permission_denied"]) => FailureKind::BadKey,
            408 | 409 | 500.. => FailureKind::Unavailable,
            _ => FailureKind::Rejected,
        };
        Self { kind, status, message: text::brief(message, 500) }
    }
}

/// An error's message. OpenRouter's says only that a provider failed, so that provider's own words are added.
fn message_of(error: &Value) -> Option<String> {
    let own = error["message"].as_str().or(error.as_str())?;
    let raw = super::arguments(&error["metadata"]["raw"]);
    let upstream = [
        &raw["error"]["message"],
        &raw[0]["error"]["message"],
        &raw["message"],
        &error["metadata"]["raw"],
    ];
    Some(match upstream.into_iter().find_map(Value::as_str).filter(|cause| !cause.is_empty()) {
        Some(cause) => format!("{own}: {cause}"),
        None => own.to_owned(),
    })
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "status {}: {}", self.status, self.message)
    }
}
