//! The `builtin` harness: a tool loop with MCP tools, skills and the project's instructions, and for tasks a shell.

mod shell;
mod skills;

use std::path::Path;
use std::{fs, io};

use indexmap::IndexMap;
use pickrate_core::digest;
use pickrate_core::discovery::rank::{Entry, Index, Kind, Ranker};
use pickrate_core::harness::Naming;
use pickrate_core::server::ToolRef;
use pickrate_core::server::catalog::{Catalog, Server, Tool};
use pickrate_core::server::replies::result_text;
use pickrate_core::wire::model::Api;
use pickrate_core::wire::{
    Endpoint, Item, Reply, Request, ToolCall, ToolName, ToolResult, ToolSpec, accepted_schema,
};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::loopback::Loopback;
use skills::Skills;

const SEARCH_TOOL: &str = "search_tools";
const INSTRUCTIONS: &str = "AGENTS.md";
/// The skills' folder and the saved conversation, which lie beside the configuration file.
const SKILLS: &str = ".skills";
const CONVERSATION: &str = ".conversation.json";

/// The harness's configuration file, which is written from the template in its manifest.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Config {
    gateway: String,
    api: Api,
    model: String,
    search: bool,
    stream: bool,
    /// The seed of the order in which the tools are listed.
    shuffle: Option<String>,
    /// Each server's address.
    servers: IndexMap<String, String>,
}

struct McpTool {
    tool: ToolRef,
    spec: ToolSpec,
}

struct Session {
    config: Config,
    relay: Loopback,
    servers: Vec<Server>,
    tools: Vec<McpTool>,
    skills: Skills,
    request: Request,
}

/// Answers the prompt on standard input, with `--continue` after the last conversation. Only the gateway limits its turns.
pub(crate) async fn builtin(config: &Path, flags: &[&str]) -> io::Result<()> {
    if let Some(flag) = flags.iter().find(|flag| !["--continue", "--shell"].contains(flag)) {
        return Err(io::Error::other(format!("builtin has no flag `{flag}`")));
    }
    let mut session = Session::connect(serde_json::from_slice(&fs::read(config)?)?).await?;
    session.skills = Skills::read(&config.with_file_name(SKILLS))?;
    session.skills.offer(&mut session.request);
    session.request.tools.extend(flags.contains(&"--shell").then(shell::tool));
    session.request.system.extend(fs::read_to_string(INSTRUCTIONS).ok());
    let saved = config.with_file_name(CONVERSATION);
    if flags.contains(&"--continue") {
        (session.request.items, session.request.tools) =
            serde_json::from_slice(&fs::read(&saved)?)?;
    }
    session.request.items.push(Item::User(io::read_to_string(io::stdin())?));
    loop {
        let reply = session.ask().await?;
        session.request.items.push(Item::Reply(reply.clone()));
        if reply.is_final() {
            println!("{}", reply.text);
            return fs::write(
                saved,
                serde_json::to_vec(&(session.request.items, session.request.tools))?,
            );
        }
        for call in reply.client_calls() {
            let result = ToolResult { call_id: call.id.clone(), ..session.act(call).await? };
            session.request.items.push(Item::Result(result));
        }
    }
}

impl Session {
    async fn connect(config: Config) -> io::Result<Self> {
        let relay = Loopback::new();
        let mut servers = Vec::new();
        let mut instructions = String::new();
        for (server, url) in &config.servers {
            let (text, catalog) = list(&relay, url).await?;
            instructions.extend(text.map(|text| format!("\n\n## {server}\n{text}")));
            servers.push(Server { name: server.clone(), catalog });
        }
        let served = servers.iter().flat_map(|server| &server.catalog.tools);
        let offer = |((tool, name), served): ((ToolRef, String), &Tool)| {
            let spec = ToolSpec {
                name: ToolName::plain(name),
                description: served.description().to_owned(),
                schema: accepted_schema(served.input_schema()),
                deferred: config.search,
                ..ToolSpec::default()
            };
            McpTool { tool, spec }
        };
        let mut tools = Vec::from_iter(
            Naming::builtin().wire_names(&servers).into_iter().zip(served).map(offer),
        );
        // Shuffle by position and not by name, so that a run's order is the same in a variant that renames tools.
        if let Some(seed) = &config.shuffle {
            let mut drawn: Vec<_> = (0u32..)
                .map(|place| digest::derive(0, &["shuffle", seed, &place.to_string()]))
                .zip(tools)
                .collect();
            drawn.sort_by_key(|(draw, _)| *draw);
            tools = drawn.into_iter().map(|(_, tool)| tool).collect();
        }

        let mut request =
            Request { model: config.model.clone(), stream: config.stream, ..Request::default() };
        request.system.push(
            "You are a helpful assistant. Use a tool where one fits what the user asks for.".into(),
        );
        if config.search {
            let names: Vec<String> = tools.iter().map(|tool| tool.spec.name.flat()).collect();
            request.system.push(format!(
                "These tools can be loaded with {SEARCH_TOOL}:\n{}",
                names.join("\n")
            ));
            request.tools.push(search_tool());
        } else {
            request.tools.extend(tools.iter().map(|tool| tool.spec.clone()));
        }
        request.system.extend(
            (!instructions.is_empty()).then(|| format!("# MCP Server Instructions{instructions}")),
        );
        Ok(Self { config, relay, servers, tools, skills: Skills::default(), request })
    }

    async fn ask(&self) -> io::Result<Reply> {
        let Config { gateway, api, .. } = &self.config;
        let url = format!(
            "{gateway}{}/{}",
            Endpoint::root(*api),
            Endpoint::of(*api, &self.request).path()
        );
        let (status, body) = self.relay.post(&url, api.write_request(&self.request)).await?;
        if !status.is_success() {
            return Err(io::Error::other(format!(
                "the model answered {status}: {}",
                String::from_utf8_lossy(&body)
            )));
        }
        api.read_reply(&body).map_err(io::Error::other)
    }

    /// Carries out one of the model's calls. The result has no `call_id` yet.
    async fn act(&mut self, call: &ToolCall) -> io::Result<ToolResult> {
        if !call.arguments.is_object() {
            return Ok(failure("The arguments are not a JSON object."));
        }
        let name = call.name.flat();
        if self.config.search && name == SEARCH_TOOL {
            return Ok(self.search(call.arguments["query"].as_str().unwrap_or_default()));
        }
        if name == shell::TOOL && self.request.tools.contains(&shell::tool()) {
            return shell::run(call.arguments["command"].as_str().unwrap_or_default()).await;
        }
        if name == skills::TOOL
            && let Some(text) = self.skills.text(&call.arguments)
        {
            return Ok(ToolResult { text, ..ToolResult::default() });
        }
        let tool =
            self.tools.iter().find(|tool| tool.spec.name.name == name).map(|known| &known.tool);
        let url = tool.and_then(|tool| self.config.servers.get(tool.server.as_ref()?));
        let Some((tool, url)) = tool.zip(url) else { return Ok(failure("There is no such tool.")) };
        let params = json!({"name": tool.name, "arguments": call.arguments});
        let answer = rpc(&self.relay, url, "tools/call", params).await?;
        let text = result_text(&answer["result"]);
        let is_error = answer["result"]["isError"] == true;
        Ok(answer["error"]["message"]
            .as_str()
            .map_or(ToolResult { text, is_error, ..ToolResult::default() }, failure))
    }

    /// Adds the best matches to the request's tools. They are deferred, so on Anthropic's API that voids neither the
    /// cache nor the model's earlier thinking.
    fn search(&mut self, query: &str) -> ToolResult {
        let index = Index::new(&Ranker { kind: Kind::Builtin, version: None }, &self.servers);
        let spec = |hit: usize| {
            let Entry { server, tool, .. } = index.entries[hit];
            let found = ToolRef::mcp(&server.name, tool.name());
            Some(self.tools.iter().find(|known| known.tool == found)?.spec.clone())
        };
        let tools = Vec::from_iter(index.rank(query, None).hits.into_iter().filter_map(spec));
        let new =
            Vec::from_iter(tools.iter().filter(|spec| !self.request.tools.contains(spec)).cloned());
        self.request.tools.extend(new);
        let names = Vec::from_iter(tools.iter().map(|spec| spec.name.flat())).join("\n");
        let text =
            if tools.is_empty() { "No tool matches.".into() } else { format!("Loaded:\n{names}") };
        ToolResult { text, tools, ..ToolResult::default() }
    }
}

fn failure(message: &str) -> ToolResult {
    ToolResult { text: message.to_owned(), is_error: true, ..ToolResult::default() }
}

fn search_tool() -> ToolSpec {
    ToolSpec {
        name: ToolName::plain(SEARCH_TOOL),
        description: "Finds tools by keywords and loads the best matches, which can then be \
                      called."
            .into(),
        schema: json!({"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]}),
        ..ToolSpec::default()
    }
}

/// A server's instructions and tools.
async fn list(relay: &Loopback, url: &str) -> io::Result<(Option<String>, Catalog)> {
    let client = json!({"name": "pickrate-builtin", "version": env!("CARGO_PKG_VERSION")});
    let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client});
    let greeting = rpc(relay, url, "initialize", hello).await?;
    let ready = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
    relay.post(url, ready.to_string()).await?;
    let listed = rpc(relay, url, "tools/list", json!({})).await?["result"]["tools"].take();
    let catalog = Catalog::parse(&listed.to_string()).map_err(io::Error::other)?;
    Ok((greeting["result"]["instructions"].as_str().map(str::to_owned), catalog))
}

async fn rpc(relay: &Loopback, url: &str, method: &str, params: Value) -> io::Result<Value> {
    let message = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
    Ok(serde_json::from_slice(&relay.post(url, message.to_string()).await?.1)?)
}
