//! What a reply says that it used, under every provider's names.

use serde_json::{Map, Value, json};

use super::model::{Api, Usage};
use super::{Reply, Tier, list, sse, tokens};

/// The bytes to a token, where pickrate has to estimate. English and JSON come near this in every tokenizer.
const BYTES_A_TOKEN: usize = 4;

pub fn estimated_tokens(bytes: usize) -> u64 {
    bytes.div_ceil(BYTES_A_TOKEN) as u64
}

/// What decides a reply's price, beside its total of tokens.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Billing {
    /// The parts of the total that are priced apart. Empty if the total is one plain pass.
    pub passes: Vec<Pass>,
    /// Searches of the web that the provider made, each for a fee.
    pub web_searches: u64,
    pub tier: Tier,
}

/// One pass of a model over a prompt. A reply has several if the provider compacted, or asked an advisor.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pass {
    /// `None` for the model that was asked.
    pub model: Option<String>,
    pub usage: Usage,
    /// How many of the cache writes are kept for an hour, at a higher price.
    pub hour_cache_writes: u64,
}

impl Reply {
    pub fn passes(&self) -> Vec<Pass> {
        match self.billing.passes.is_empty() {
            true => Vec::from_iter(self.usage.map(|usage| Pass { usage, ..Pass::default() })),
            false => self.billing.passes.clone(),
        }
    }
}

/// What could be read of a reply that broke off or failed.
pub struct PartialReply {
    /// The model, usage and cost that it had reported, and nothing else.
    pub reported: Reply,
    /// An estimate of the tokens that the model had written.
    pub written: u64,
}

impl Api {
    /// The usage and cost in a whole `body`, as a [`Reply`] with nothing else.
    pub(super) fn read_usage(self, body: &Value) -> Reply {
        let usage = &body[if self == Self::Gemini { "usageMetadata" } else { "usage" }];
        let (total, passes) = match self {
            Self::Anthropic => anthropic(usage),
            Self::OpenaiChat => (openai(usage, "prompt_tokens", "completion_tokens"), Vec::new()),
            Self::OpenaiResponses => (openai(usage, "input_tokens", "output_tokens"), Vec::new()),
            Self::Gemini => (gemini(usage), Vec::new()),
        };
        let web_searches = most([
            &usage["server_tool_use"]["web_search_requests"],
            &usage["server_tool_use_details"]["web_search_requests"],
            &body["tool_usage"]["web_search"]["num_requests"],
        ]);
        let billing = Billing { passes, web_searches, tier: Tier::read(body, usage) };
        Reply { usage: total, cost_usd: stated_cost(usage), billing, ..Reply::default() }
    }

    pub fn read_partial_reply(self, body: &[u8]) -> PartialReply {
        let body = String::from_utf8_lossy(body);
        let is_stream = sse::is_stream(body.trim_start());
        let parse = |json: &str| serde_json::from_str::<Value>(json).ok();
        let events: Vec<Value> = match is_stream {
            true => sse::data(&body).filter_map(|json| parse(&json)).collect(),
            false => parse(&body).into_iter().collect(),
        };
        let mut usage = Map::new();
        events.iter().for_each(|event| add_counts(&mut usage, event));
        let written = match (is_stream, events.is_empty()) {
            (false, true) => body.len(),
            _ => events.iter().map(written_bytes).sum(),
        };
        let named = |key: &str| {
            let parts =
                events.iter().flat_map(|event| [event, &event["message"], &event["response"]]);
            parts.filter_map(|part| part[key].as_str()).next_back()
        };
        let body = json!({
            "model": named("model").or(named("modelVersion")),
            "service_tier": named("service_tier"),
            "usage": usage,
            "usageMetadata": usage,
        });
        PartialReply {
            reported: Reply::default().billed_as(self, &body),
            written: estimated_tokens(written),
        }
    }
}

/// Adds the counts in a stream's `event` to `usage`. They are running totals, so later ones replace earlier ones.
pub(super) fn add_counts(usage: &mut Map<String, Value>, event: &Value) {
    let places = [
        &event["message"]["usage"],
        &event["response"]["usage"],
        &event["x_groq"]["usage"],
        &event["usage"],
        &event["usageMetadata"],
    ];
    let counts = places.into_iter().filter_map(Value::as_object).flatten();
    let given = counts.filter(|(_, count)| !count.is_null());
    usage.extend(given.map(|(key, count)| (key.clone(), count.clone())));
}

/// The bytes of text, reasoning and arguments that a stream's `event` adds.
fn written_bytes(event: &Value) -> usize {
    fn within(value: &Value) -> usize {
        const LABELS: [&str; 6] =
            ["type", "role", "id", "channel", "signature", "thoughtSignature"];
        match value {
            Value::String(text) => text.len(),
            Value::Array(values) => values.iter().map(within).sum(),
            Value::Object(fields) => {
                let said = fields.iter().filter(|(key, _)| !LABELS.contains(&key.as_str()));
                said.map(|(_, value)| within(value)).sum()
            }
            _ => 0,
        }
    }
    let choice = &event["choices"][0];
    let candidate = &event["candidates"][0];
    [&event["delta"], &choice["delta"], &candidate["content"]].into_iter().map(within).sum()
}

/// The largest of several fields that are names for one count.
fn most<const N: usize>(fields: [&Value; N]) -> u64 {
    fields.into_iter().map(tokens).max().unwrap_or(0)
}

/// The top-level counts leave out compactions and advisors, which only `iterations` lists.
fn anthropic(usage: &Value) -> (Option<Usage>, Vec<Pass>) {
    let pass = |counts: &Value| {
        let cache_write = tokens(&counts["cache_creation_input_tokens"]);
        Some(Pass {
            model: counts["model"].as_str().map(str::to_owned),
            usage: Usage {
                input: counts["input_tokens"].as_u64()?,
                output: tokens(&counts["output_tokens"]),
                cache_read: tokens(&counts["cache_read_input_tokens"]),
                cache_write,
            },
            hour_cache_writes: tokens(&counts["cache_creation"]["ephemeral_1h_input_tokens"])
                .min(cache_write),
        })
    };
    let iterations = Vec::from_iter(list(&usage["iterations"]).iter().filter_map(pass));
    if !iterations.is_empty() {
        return (Some(iterations.iter().map(|pass| pass.usage).sum()), iterations);
    }
    let only = pass(usage);
    let total = only.as_ref().map(|pass| pass.usage);
    (total, Vec::from_iter(only.filter(|pass| pass.hour_cache_writes > 0)))
}

/// Both of OpenAI's APIs count cached tokens within the input, and differ only in the keys `input` and `output`.
fn openai(usage: &Value, input: &str, output: &str) -> Option<Usage> {
    let prompt = usage[input].as_u64()?;
    let details = &usage[format!("{input}_details")];
    let cache_read = most([
        &details["cached_tokens"],
        &usage["cached_tokens"],
        &usage["cache_read_input_tokens"],
        &usage["num_cached_tokens"],
        &usage["prompt_cache_hit_tokens"],
    ]);
    let cache_write = most([
        &details["cache_write_tokens"],
        &details["cache_creation_tokens"],
        &details["cache_creation_input_tokens"],
        &usage["cache_creation_input_tokens"],
    ]);
    // Some proxies pass on Anthropic's count of the prompt, which leaves out what is cached.
    let cached = cache_read.saturating_add(cache_write);
    let input = prompt.checked_sub(cached).unwrap_or(prompt);
    // Gemini and xAI count thinking in the total alone.
    let rest = tokens(&usage["total_tokens"]).saturating_sub(input).saturating_sub(cached);
    Some(Usage { input, output: tokens(&usage[output]).max(rest), cache_read, cache_write })
}

/// Cached tokens are counted within the prompt's. Thoughts are counted apart, and billed as output.
fn gemini(counts: &Value) -> Option<Usage> {
    let cache_read = tokens(&counts["cachedContentTokenCount"]);
    let input = counts["promptTokenCount"].as_u64()?.saturating_sub(cache_read);
    Some(Usage {
        input: input.saturating_add(tokens(&counts["toolUsePromptTokenCount"])),
        output: tokens(&counts["candidatesTokenCount"])
            .saturating_add(tokens(&counts["thoughtsTokenCount"])),
        cache_read,
        cache_write: 0,
    })
}

/// The cost that OpenRouter states. With the user's own provider key, `cost` is only OpenRouter's fee, so the
/// provider's charge is added. A total of 0 says nothing: the reply may be billed elsewhere.
fn stated_cost(usage: &Value) -> Option<f64> {
    let own = usage["cost"].as_f64()?;
    let upstream = usage["cost_details"]["upstream_inference_cost"].as_f64();
    let upstream = upstream.filter(|_| usage["is_byok"] == true || own == 0.0);
    Some(own + upstream.unwrap_or(0.0)).filter(|cost| *cost > 0.0)
}

pub(super) fn write_openai(reply: &Reply, input: &str, output: &str) -> Value {
    let usage = reply.usage.unwrap_or_default();
    json!({
        input: usage.prompt(),
        format!("{input}_details"): {"cached_tokens": usage.cache_read, "cache_write_tokens": usage.cache_write},
        output: usage.output,
        "total_tokens": usage.total(),
    })
}
