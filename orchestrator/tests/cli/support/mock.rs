//! A provider on loopback that speaks every API, and answers as each test tells it to.

use std::collections::HashMap;
use std::io;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Instant;

use axum::body::{Body, Bytes};
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use pickrate_core::harness::{Dialect, Manifest};
use pickrate_core::scoring::judge::Question;
use pickrate_core::wire::model::Api;
use pickrate_core::wire::{Endpoint, Item, Reply, Request, ToolName};
use pickrate_stubs::Move;
use pickrate_stubs::scripted::Script;
use serde_json::{Value, json};

/// One request to the mock.
#[derive(Clone, Debug)]
pub(crate) struct Seen {
    pub uri: String,
    pub headers: HeaderMap,
    pub body: Bytes,
    pub api: Api,
    pub request: Request,
    /// The requests before it.
    pub number: usize,
    /// Those before it with the same prompt, turn and system text.
    pub repeat: usize,
    pub at: Instant,
}

impl Seen {
    /// The last thing that the user said before the model first answered.
    pub(crate) fn prompt(&self) -> &str {
        let opening = self
            .request
            .items
            .iter()
            .map_while(|item| if let Item::User(text) = item { Some(text) } else { None });
        opening.last().map_or("", String::as_str)
    }

    /// From 0.
    pub(crate) fn turn(&self) -> usize {
        self.request.items.iter().filter(|item| matches!(item, Item::Reply(_))).count()
    }

    pub(crate) fn mentions(&self, text: &str) -> bool {
        String::from_utf8_lossy(&self.body).contains(text)
    }

    pub(crate) fn question(&self) -> Option<Question> {
        Question::within(&self.request)
    }

    /// Plays one of `turns`, by the turns that the request already holds.
    pub(crate) fn play(&self, turns: &[&[Move]]) -> Answer {
        let script = Script(turns.iter().map(|turn| turn.to_vec()).collect());
        Answer::Reply(script.reply(&self.request, self.dialect()).into())
    }

    /// That of the first bundled harness whose own tools the request offers, and else `builtin`'s.
    pub(crate) fn dialect(&self) -> &'static Dialect {
        static BUNDLED: LazyLock<Vec<Manifest>> =
            LazyLock::new(pickrate_worker::harnesses::bundled);
        let offers =
            |name: &String| self.request.tools.iter().any(|tool| tool.name.flat() == *name);
        let fits = |dialect: &&Dialect| {
            let script = dialect.script_tool.iter().map(|script| &script.name);
            dialect.search_tool.iter().chain(script).chain(&dialect.shell_tools).any(offers)
        };
        BUNDLED.iter().map(|manifest| &manifest.dialect).find(fits).unwrap_or(&BUNDLED[0].dialect)
    }

    /// Calls `acme/invoice_send` and then answers, or only answers.
    pub(crate) fn uses_acme_if(&self, uses: bool) -> Answer {
        if uses { self.play(&[&[call(self.api, "acme", "invoice_send")]]) } else { self.play(&[]) }
    }
}

/// In the spelling of Codex where the API is its own, and else of Claude Code and `builtin`.
pub(crate) fn call(api: Api, server: &str, tool: &str) -> Move {
    let name = ToolName { namespace: Some(format!("mcp__{server}")), name: tool.to_owned() };
    Move::Call {
        tool: if api == Api::OpenaiResponses { name } else { ToolName::plain(name.flat()) },
        arguments: json!({"id": "42"}),
    }
}

pub(crate) fn say(text: &str) -> Answer {
    Answer::Reply(Reply { text: text.into(), ..Reply::default() }.into())
}

pub(crate) enum Answer {
    Reply(Box<Reply>),
    Status(u16, Vec<(&'static str, String)>, String),
    Bytes(Vec<u8>),
    /// Half of a reply, and then a broken connection.
    Cut,
    /// Half of a reply, and then nothing.
    Stall,
    Endless,
}

impl Answer {
    pub(crate) fn json(status: u16, body: Value) -> Self {
        Self::Status(status, Vec::new(), body.to_string())
    }

    pub(crate) fn error(status: u16, code: &str, message: &str) -> Self {
        Self::json(status, json!({"error": {"type": code, "message": message}}))
    }

    /// A Chat Completions reply with any message and any finish reason.
    pub(crate) fn chat(message: Value, reason: &str) -> Self {
        Self::json(200, json!({"choices": [{"message": message, "finish_reason": reason}]}))
    }

    /// The same reply, with something changed.
    pub(crate) fn but(mut self, change: impl FnOnce(&mut Reply)) -> Self {
        let Self::Reply(reply) = &mut self else { panic!("only a reply can be changed") };
        change(reply);
        self
    }

    fn respond(self, seen: &Seen) -> Response {
        let half =
            || stream::iter([Ok::<_, io::Error>(Bytes::from_static(b"data: {\"id\": \"1\"}\n\n"))]);
        match self {
            Self::Reply(reply) => {
                let (content_type, body) =
                    seen.api.write_reply(&reply, &seen.number.to_string(), seen.request.stream);
                ([("content-type", content_type)], body).into_response()
            }
            Self::Status(status, headers, body) => {
                let reply = headers
                    .into_iter()
                    .fold(Response::builder().status(status), |reply, (name, value)| {
                        reply.header(name, value)
                    });
                reply.body(body.into()).unwrap()
            }
            Self::Bytes(bytes) => bytes.into_response(),
            Self::Cut => Body::from_stream(
                half().chain(stream::iter([Err(io::ErrorKind::ConnectionReset.into())])),
            )
            .into_response(),
            Self::Stall => Body::from_stream(half().chain(stream::pending())).into_response(),
            Self::Endless => {
                let chunk = Bytes::from(": still thinking\n".repeat(4096));
                Body::from_stream(stream::repeat_with(move || Ok::<_, io::Error>(chunk.clone())))
                    .into_response()
            }
        }
    }
}

pub(crate) struct Mock {
    pub url: String,
    seen: Arc<Mutex<Vec<Seen>>>,
    runtime: Option<tokio::runtime::Runtime>,
}

impl Mock {
    /// `answer` may block. Requests for anything but a turn go to it too, with an empty [`Request`].
    pub(crate) fn new(answer: impl Fn(&Seen) -> Answer + Send + Sync + 'static) -> Self {
        let answer = Arc::new(answer);
        let log = Arc::new(Mutex::new(Vec::<Seen>::new()));
        let seen = log.clone();
        let repeats = Arc::new(Mutex::new(HashMap::new()));
        let handle = async move |request: axum::extract::Request| {
            let (head, body) = request.into_parts();
            let body = axum::body::to_bytes(body, usize::MAX).await.unwrap_or_default();
            let path = head.uri.path();
            let path = &path[path.rfind("/v1").unwrap_or(0)..];
            let known = Api::ALL.into_iter().find_map(|api| Some((api, Endpoint::at(api, path)?)));
            let (api, request) = match known {
                Some((api, endpoint)) => (api, endpoint.read_request(&body)),
                None => (Api::OpenaiChat, Api::OpenaiChat.read_request(&body)),
            };
            let uri = head.uri.to_string();
            let request = request.unwrap_or_default();
            let mut seen = Seen {
                uri,
                headers: head.headers,
                body,
                api,
                request,
                number: 0,
                repeat: 0,
                at: Instant::now(),
            };
            {
                let mut log = log.lock().unwrap();
                let mut repeats = repeats.lock().unwrap();
                let alike: &mut usize = repeats
                    .entry((seen.prompt().to_owned(), seen.turn(), seen.request.system.clone()))
                    .or_default();
                seen.number = log.len();
                seen.repeat = std::mem::replace(alike, *alike + 1);
                log.push(seen.clone());
            }
            tokio::task::spawn_blocking(move || answer(&seen).respond(&seen)).await.unwrap()
        };
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let routes = axum::Router::new().fallback(handle);
        runtime.spawn(async move {
            while let Ok((connection, _)) = listener.accept().await {
                let service = TowerToHyperService::new(routes.clone());
                tokio::spawn(
                    hyper::server::conn::http1::Builder::new()
                        .serve_connection(TokioIo::new(connection), service),
                );
            }
        });
        Self { url, seen, runtime: Some(runtime) }
    }

    /// `providers:` for a suite. `local` has every API, and `chat`, `messages`, `responses` and `generate` one each.
    pub(crate) fn providers(&self) -> String {
        let apis = [
            ("local", "[openai-chat, anthropic, openai-responses, gemini]"),
            ("chat", "openai-chat"),
            ("messages", "anthropic"),
            ("responses", "openai-responses"),
            ("generate", "gemini"),
        ];
        apis.iter().fold("providers:\n".to_owned(), |text, (name, api)| {
            text + &format!("  {name}: {{api: {api}, base_url: '{}'}}\n", self.url)
        })
    }

    pub(crate) fn seen(&self) -> Vec<Seen> {
        self.seen.lock().unwrap().clone()
    }

    pub(crate) fn questions(&self) -> Vec<Seen> {
        self.seen().into_iter().filter(|seen| seen.question().is_some()).collect()
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        self.runtime.take().unwrap().shutdown_background();
    }
}

/// A switch that a test throws, and that its mock reads or waits for.
#[derive(Clone, Default)]
pub(crate) struct Latch(Arc<(AtomicBool, AtomicUsize)>);

impl Latch {
    pub(crate) fn open(&self) {
        self.0.0.store(true, Ordering::SeqCst);
    }

    pub(crate) fn is_open(&self) -> bool {
        self.0.0.load(Ordering::SeqCst)
    }

    /// Holds the caller until it is open.
    pub(crate) fn pass(&self) {
        self.0.1.fetch_add(1, Ordering::SeqCst);
        super::wait_until("the latch opens", || self.is_open());
    }

    #[track_caller]
    pub(crate) fn wait_until_holding(&self, callers: usize) {
        super::wait_until("enough requests are held", || {
            self.0.1.load(Ordering::SeqCst) >= callers
        });
    }
}
