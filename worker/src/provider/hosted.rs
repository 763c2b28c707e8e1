//! A provider over HTTP. Each reply is held until it is whole, so that a failed one can be retried unseen.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use hyper::header::{CONTENT_TYPE, HeaderMap, HeaderValue};
use pickrate_core::harness::{Agent, Lane, ServiceTier};
use pickrate_core::limits;
use pickrate_core::wire::model::{Api, Model, Price, Provider};
use pickrate_core::wire::{Failure, FailureKind, Reply, ReplyError, ToolCall};
use tokio::sync::{Semaphore, SetOnce};
use tokio::time::{Instant, sleep};

use super::access::{Access, AccessError, WORKSPACE_HEADER, WORKSPACE_VARIABLE};
use super::flex::{self, LONGEST_QUEUE, LONGEST_WITHOUT_ROOM};
use super::throttle::Throttle;
use super::{Answerer, Halt, Meter, Outgoing, Prices, Raw, Secrets, SendError, Upstream};
use crate::bounded::{self, BodyError};
use crate::delays::{Delays, Paused};
use crate::{Timing, causes};

/// How often one request may fail before it is given up: by overload or a broken connection, and (below) by a rate limit.
const TRIES: u32 = 8;
const RATE_LIMITED_TRIES: u32 = 40;
/// After this many failures in a row the provider is taken to be overloaded, and fewer requests are made at once.
const OVERLOADED: u32 = 3;
/// The longest back-off, as a multiple of the first.
const LONGEST_BACKOFF: u32 = 60;
/// If a provider asks for a longer wait than this, the job stops and can be resumed.
const LONGEST_WAIT: Duration = Duration::from_secs(15 * 60);
/// However steadily its bytes come, a reply must end within this many stall time-outs.
const LONGEST_REPLY: u32 = 12;

/// It would bill a Google project of the harness's choosing.
const BILLED_PROJECT: &str = "x-goog-user-project";
/// The reply's headers that harnesses act on.
const PASSED_BACK: [&str; 5] =
    ["content-type", "request-id", "x-request-id", "openai-model", "x-codex-turn-state"];

static LARGE_REPLIES: Semaphore = Semaphore::const_new(1);

/// A worker's connections to providers.
pub struct Providers {
    prices: Prices,
    secrets: Secrets,
    timing: Timing,
    /// Keyed by the provider's name, and whether the link is to its flex tier.
    links: HashMap<(String, bool), Arc<Link>>,
}

/// What all the models of one provider share.
struct Link {
    /// The key under which workers share the provider's pauses. It includes the suite's `base_url`, so that two suites'
    /// providers of the same name are kept apart.
    name: String,
    access: Access,
    http: reqwest::Client,
    throttle: Throttle,
    is_flex: bool,
}

impl Providers {
    pub fn new(prices: &BTreeMap<String, Price>, secrets: &Secrets, timing: Timing) -> Self {
        Self {
            prices: Prices::new(prices),
            secrets: secrets.clone(),
            timing,
            links: HashMap::new(),
        }
    }

    /// Fails if the key or the address is missing. Nothing is sent.
    pub fn upstream(&mut self, model: &Model) -> Result<Upstream, AccessError> {
        self.connect(model, false)
    }

    /// Like [`Self::upstream`], in the agent's tier.
    pub fn upstream_of(&mut self, agent: &Agent) -> Result<Upstream, AccessError> {
        self.connect(&agent.model, agent.tier == Some(ServiceTier::Flex))
    }

    fn connect(&mut self, model: &Model, is_flex: bool) -> Result<Upstream, AccessError> {
        let answerer = match model {
            Model::Sim { .. } => Answerer::Sim,
            Model::Hosted { provider, .. } => {
                let key = (provider.name.clone(), is_flex);
                let link = match self.links.get(&key) {
                    Some(link) => link.clone(),
                    None => Arc::new(Link::new(provider, self.timing, is_flex)?),
                };
                self.links.insert(key, link.clone());
                let secrets = self.secrets.clone();
                let timing = self.timing;
                Answerer::Hosted(Arc::new(Client {
                    model: model.to_string(),
                    link,
                    secrets,
                    timing,
                    halted: SetOnce::new(),
                }))
            }
        };
        Ok(Upstream {
            model: model.clone(),
            prices: self.prices.clone().with_flex(is_flex),
            answerer,
        })
    }
}

impl Link {
    fn new(provider: &Provider, timing: Timing, is_flex: bool) -> Result<Self, AccessError> {
        let queue = LONGEST_QUEUE * is_flex.into();
        let access = Access::from_env(provider)?;
        let name =
            format!("{} {}", provider.name, provider.base_url.as_deref().unwrap_or_default());
        let mut http = reqwest::Client::builder()
            // A redirect would take the key to an address that nobody named.
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(timing.stall.min(Duration::from_secs(30)))
            .read_timeout(timing.stall + queue)
            .timeout(timing.stall * LONGEST_REPLY + queue);
        if access.is_loopback() {
            http = http.no_proxy();
        }
        let http = http.build().map_err(|error| AccessError::Client(causes(&error)))?;
        Ok(Self { name, access, http, throttle: Throttle::default(), is_flex })
    }
}

pub(super) struct Client {
    model: String,
    link: Arc<Link>,
    secrets: Secrets,
    timing: Timing,
    /// Once set, every request to this model ends at once, wherever it is waiting.
    halted: SetOnce<Halt>,
}

type Answered = (Raw, Result<Reply, Failure>);

/// A failed try that is worth repeating.
struct RetriableFailure {
    cause: String,
    rate_limited: bool,
    /// The flex tier was full, which is nobody's failure.
    has_no_room: bool,
    told_to_wait: Option<Duration>,
    /// What came of the reply, if the provider took the request and did not refuse it. It may bill such a try.
    begun: Option<Bytes>,
    /// Whether the model may already have chosen something in this try, which may be why the try failed.
    undoes_a_choice: bool,
}

impl RetriableFailure {
    fn broken(cause: String, begun: Option<Bytes>) -> Self {
        Self {
            cause,
            rate_limited: false,
            has_no_room: false,
            told_to_wait: None,
            undoes_a_choice: begun.is_some(),
            begun,
        }
    }
}

impl Client {
    pub(super) async fn send(
        &self,
        outgoing: &Outgoing<'_>,
        meter: &Meter<'_>,
        delays: &dyn Delays,
    ) -> Result<Answered, SendError> {
        let answered = tokio::select! {
            biased;
            halt = self.halted.wait() => return Err(halt.clone().into()),
            answered = self.retry(outgoing, meter, delays) => answered?,
        };
        match answered
            .1
            .as_ref()
            .err()
            .filter(|_| outgoing.lane == Lane::Main)
            .and_then(|failure| self.remedy(failure))
        {
            Some(message) => Err(self.halt(message)),
            None => Ok(answered),
        }
    }

    async fn retry(
        &self,
        outgoing: &Outgoing<'_>,
        meter: &Meter<'_>,
        delays: &dyn Delays,
    ) -> Result<Answered, SendError> {
        let mut failures = 0;
        let mut rate_limits = 0;
        let mut turned_away = 0;
        let mut wait = Duration::ZERO;
        let first_asked = Instant::now();
        loop {
            let permit = {
                let _paused = Paused::new(delays);
                if !wait.is_zero() {
                    sleep(wait).await;
                }
                let permit = self.link.throttle.enter().await;
                while let Some(left) = meter.ledger.pause_left(&self.link.name).await? {
                    sleep(left).await;
                }
                meter.ledger.admit().await?;
                permit
            };
            let started = Instant::now();
            let mut queued = Duration::ZERO;
            let setback = match meter.during(self.try_once(outgoing, delays, &mut queued)).await {
                Ok(answered) => {
                    permit.succeeded();
                    // A refusal within a reply that had begun is billed.
                    if let (Raw { status: ..300, body, .. }, Err(_)) = &answered {
                        meter.charge_broken(body).await?;
                    }
                    return Ok(answered);
                }
                Err(setback) => setback,
            };
            delays.refund(started.elapsed().saturating_sub(queued));
            let RetriableFailure {
                cause,
                rate_limited,
                has_no_room,
                told_to_wait,
                begun,
                undoes_a_choice,
            } = setback;
            if undoes_a_choice {
                delays.discard(outgoing.lane);
            }
            if let Some(begun) = begun {
                meter.charge_broken(&begun).await?;
            }
            if let Some(told) = told_to_wait.filter(|told| *told > LONGEST_WAIT) {
                let told = humantime::format_duration(Duration::from_secs(told.as_secs()));
                return Err(self.halt(format!(
                    "{} asks for a wait of {told} ({cause}); resume after that",
                    self.model
                )));
            }
            if has_no_room {
                if first_asked.elapsed() > LONGEST_WITHOUT_ROOM {
                    return Err(self.halt(format!(
                        "the flex tier of {} has no room ({cause}); resume later",
                        self.model
                    )));
                }
                turned_away += 1;
                wait = told_to_wait.unwrap_or_default().max(self.backoff(turned_away));
                continue;
            }
            *(if rate_limited { &mut rate_limits } else { &mut failures }) += 1;
            let tries = failures + rate_limits;

            wait = match told_to_wait {
                Some(told) => told + self.timing.backoff.mul_f64(rand::random_range(0.0..0.25)),
                None => self.backoff(tries),
            };
            let pause = told_to_wait.or(rate_limited.then_some(wait));
            if pause.is_some() || failures >= OVERLOADED {
                permit.pushed_back(pause.map(|pause| Instant::now() + pause));
            }
            if let Some(pause) = pause {
                meter.ledger.pause(&self.link.name, pause).await?;
            }
            if failures == TRIES || rate_limits == RATE_LIMITED_TRIES {
                return Err(SendError::GaveUp(format!(
                    "{} failed {tries} times, the last with {cause}",
                    self.model
                )));
            }
        }
    }

    fn backoff(&self, tries: u32) -> Duration {
        let longest = self.timing.backoff * 2u32.saturating_pow(tries - 1).min(LONGEST_BACKOFF);
        longest.mul_f64(rand::random_range(0.5..1.0))
    }

    /// In the flex tier, the run's clock stands still until the reply begins. `queued` is set to that time.
    async fn try_once(
        &self,
        outgoing: &Outgoing<'_>,
        delays: &dyn Delays,
        queued: &mut Duration,
    ) -> Result<Answered, RetriableFailure> {
        let in_the_queue = self.link.is_flex.then(|| (Paused::new(delays), Instant::now()));
        let body = in_the_queue.as_ref().and_then(|_| flex::asking_for_it(&outgoing.body));
        let begun = self.begin(outgoing, body.as_ref().unwrap_or(&outgoing.body)).await;
        *queued = in_the_queue.map_or(Duration::ZERO, |(_paused, since)| since.elapsed());
        let mut raw = self.read(begun?).await?;
        let told_to_wait = retry_after(&raw.headers).or_else(|| Failure::retry_delay(&raw.body));
        self.keep_passed_back(&mut raw);
        let failure = match raw.status {
            200..300 => match outgoing.api.read_reply(&raw.body) {
                Ok(reply) => return Ok(self.without_secrets(raw, reply, outgoing)),
                Err(ReplyError::Failed(failure)) => failure,
                Err(error) => {
                    return Err(RetriableFailure::broken(error.to_string(), Some(raw.body)));
                }
            },
            status => Failure::read(status, &raw.body),
        };
        match failure.kind {
            FailureKind::RateLimit | FailureKind::Unavailable => Err(RetriableFailure {
                cause: failure.to_string(),
                rate_limited: failure.kind == FailureKind::RateLimit,
                has_no_room: self.link.is_flex
                    && flex::is_no_room(outgoing.api, &failure, told_to_wait.is_some()),
                told_to_wait,
                undoes_a_choice: raw.status < 300 || failure.is_about_the_output(),
                begun: (raw.status < 300).then_some(raw.body),
            }),
            _ => Ok((raw, Err(failure))),
        }
    }

    /// Rewrites the reply if it holds a key. A stream can deliver a key in pieces, which show only once they are joined.
    fn without_secrets(&self, raw: Raw, reply: Reply, outgoing: &Outgoing<'_>) -> Answered {
        let scrub = |call: &ToolCall| {
            let json = self.secrets.scrub_text(&call.arguments.to_string());
            ToolCall {
                arguments: serde_json::from_str(&json).unwrap_or(json.into()),
                ..call.clone()
            }
        };
        let holds_one =
            |call: &ToolCall| self.secrets.are_in(call.arguments.to_string().as_bytes());
        let texts = [&reply.text, &reply.reasoning];
        if !texts.iter().any(|text| self.secrets.are_in(text.as_bytes()))
            && !reply.calls.iter().any(holds_one)
        {
            return (raw, Ok(reply));
        }
        // Changed reasoning would lose its signature, so it is left out.
        let text = self.secrets.scrub_text(&reply.text);
        let calls = reply.calls.iter().map(scrub).collect();
        let reply = Reply { text, calls, reasoning: String::new(), native: None, ..reply };
        let (_, body) = outgoing.api.write_reply(&reply, "redacted", outgoing.request.stream);
        (Raw { body: body.into(), ..raw }, Ok(reply))
    }

    /// Sends the request once, with no retry, and returns the reply whatever its status.
    pub(super) async fn once(&self, outgoing: &Outgoing<'_>) -> Result<Raw, String> {
        let exchange = async { self.read(self.begin(outgoing, &outgoing.body).await?).await };
        let mut raw = exchange.await.map_err(|setback| setback.cause)?;
        self.keep_passed_back(&mut raw);
        Ok(raw)
    }

    async fn begin(
        &self,
        outgoing: &Outgoing<'_>,
        body: &Bytes,
    ) -> Result<reqwest::Response, RetriableFailure> {
        let Link { access, http, .. } = &*self.link;
        let mut headers = outgoing.headers.clone();
        Provider::RESERVED_HEADERS
            .into_iter()
            .chain([BILLED_PROJECT])
            .for_each(|name| drop(headers.remove(name)));
        headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static("application/json"));
        if outgoing.api == Api::Anthropic {
            headers.entry("anthropic-version").or_insert(HeaderValue::from_static("2023-06-01"));
        }
        access.sign(outgoing.api, &mut headers);
        let request = http
            .post(access.url(outgoing.api, &outgoing.endpoint, outgoing.query))
            .headers(headers)
            .body(body.clone());
        request.send().await.map_err(|error| {
            let begun = (!error.is_connect()).then(Bytes::new);
            RetriableFailure::broken(self.describe(error), begun)
        })
    }

    fn describe(&self, error: reqwest::Error) -> String {
        match error.is_timeout() {
            true => "a reply that stalled".to_owned(),
            false => self.secrets.scrub_text(&causes(&error.without_url())),
        }
    }

    async fn read(&self, reply: reqwest::Response) -> Result<Raw, RetriableFailure> {
        let (head, body) = hyper::Response::from(reply).into_parts();
        let (cause, begun) = match bounded::read(body, limits::REPLY_BYTES, &LARGE_REPLIES, &())
            .await
        {
            Ok((body, _)) => {
                return Ok(Raw {
                    status: head.status.as_u16(),
                    headers: head.headers,
                    body: self.secrets.scrub(body),
                });
            }
            Err(BodyError::TooLarge) => (
                format!("a reply that was cut at the limit of {} MiB", limits::REPLY_BYTES >> 20),
                Bytes::new(),
            ),
            Err(BodyError::Broken(error, begun)) => (self.describe(error), begun),
        };
        Err(RetriableFailure::broken(cause, head.status.is_success().then_some(begun)))
    }

    fn keep_passed_back(&self, raw: &mut Raw) {
        let passes = |name: &str, value: &HeaderValue| {
            PASSED_BACK.contains(&name) && !self.secrets.are_in(value.as_bytes())
        };
        let passed = raw.headers.iter().filter(|(name, value)| passes(name.as_str(), value));
        raw.headers = passed.map(|(name, value)| (name.clone(), value.clone())).collect();
    }

    fn remedy(&self, failure: &Failure) -> Option<String> {
        let model = &self.model;
        let variable = self.link.access.provider.key_variable();
        Some(match failure.kind {
            FailureKind::BadKey => format!(
                "the key for {model} was refused ({failure}); put a valid one in {variable}"
            ),
            FailureKind::NoCredit => format!(
                "the credit or spend limit for {model} is used up ({failure}); add credit or raise the limit"
            ),
            FailureKind::UnknownModel => format!(
                "{model} was not found ({failure}); check the model's name and the provider's address"
            ),
            FailureKind::Rejected if failure.message.contains(WORKSPACE_HEADER) => format!(
                "the key for {model} needs a workspace ({failure}); {}",
                match self.link.access.provider.fixed_address() {
                    Some(_) => format!("put its id in {WORKSPACE_VARIABLE}"),
                    None => format!("give the provider `headers: {{{WORKSPACE_HEADER}: ID}}`"),
                }
            ),
            _ => return None,
        })
    }

    fn halt(&self, message: String) -> SendError {
        drop(self.halted.set(Halt(message.clone())));
        Halt(message).into()
    }
}

/// Reads the wait that a provider asks for: `retry-after-ms`, or `Retry-After` in seconds or as a date.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let header = |name| Some(headers.get(name)?.to_str().ok()?.trim());
    let number = |name, unit: f64| {
        Duration::try_from_secs_f64(header(name)?.parse::<f64>().ok()? * unit).ok()
    };
    let date = || {
        Some(
            httpdate::parse_http_date(header("retry-after")?)
                .ok()?
                .duration_since(SystemTime::now())
                .unwrap_or_default(),
        )
    };
    number("retry-after-ms", 0.001).or_else(|| number("retry-after", 1.0)).or_else(date)
}
