//! A conversation log of Claude Code or Codex, read a line at a time. Neither format is stable, so unknown lines are passed over.

use std::sync::LazyLock;

use indexmap::IndexSet;
use regex::Regex;
use serde_json::Value;

use crate::command_line::programs;
use crate::harness::skills_loaded_by;
use crate::server::ToolRef;

/// What a client adds to the user's text, and no person typed: notes in tags, and an editor's context before the request.
static INJECTED: LazyLock<Regex> = LazyLock::new(|| {
    let tag = r"(?:local-command-[\w-]+|bash-[\w-]+|system-reminder|task-notification|teammate-message|ide_\w+|environment_context|user_instructions|turn_aborted)";
    let patterns = [
        // Advice to the agent follows the tags of a notice.
        r"\A\s*<task-notification>.*".to_owned(),
        format!(r"<{tag}(?: [^>]*)?>.*?</{tag}>"),
        format!(r"\A\s*(?:<{tag}>|\[Request interrupted).*"),
        r"\A\s*# (?:Context from my|Files mentioned|Review findings|Selected text).*?\n## My request(?: for Codex)?:".to_owned(),
        r"\A\s*# .*?\n## My request for Codex:".to_owned(),
    ];
    Regex::new(&format!("(?s){}", patterns.join("|"))).expect("a valid pattern")
});

#[derive(Debug, Default)]
pub struct Log {
    pub(super) exchanges: Vec<Exchange>,
    /// Whether any line was in one of the two formats.
    pub is_recognised: bool,
    session: Option<String>,
    /// In a sub-agent's log, the session that started it. Such a log has an exchange for each call, with no prompt.
    parent: Option<String>,
    /// When the latest line was written, in RFC 3339.
    time: String,
}

/// A person's prompt, and what the agent used before the next.
#[derive(Debug, Default)]
pub(super) struct Exchange {
    pub prompt: String,
    time: String,
    /// The names of servers, plugins and skills.
    pub used: IndexSet<String>,
    pub programs: IndexSet<String>,
}

impl Exchange {
    /// The skills and commands that the prompt itself starts, as `/proofs` and `$proofs` do.
    pub(super) fn typed(&self) -> impl Iterator<Item = &str> {
        let words = || self.prompt.split_whitespace();
        let command = words().next().and_then(|first| first.strip_prefix('/'));
        let skills = words().filter_map(|word| word.strip_prefix('$'));
        // A name in capitals is a shell's variable.
        command.into_iter().chain(skills.filter(|name| name.contains(char::is_lowercase)))
    }

    /// Whether it is a command with no request after it, such as `/clear`.
    pub(super) fn is_a_bare_command(&self) -> bool {
        self.prompt.starts_with('/') && !self.prompt.contains(char::is_whitespace)
    }
}

impl Log {
    pub fn read_line(&mut self, line: &str) {
        let Ok(line) = serde_json::from_str::<Value>(line.trim_start_matches('\u{feff}')) else {
            return;
        };
        let payload = &line["payload"];
        let content = &line["message"]["content"];
        line["timestamp"].as_str().into_iter().for_each(|time| time.clone_into(&mut self.time));
        if !content.is_null() && !self.is_recognised {
            self.begin(
                &line["sessionId"],
                (line["isSidechain"] == true).then_some(&line["sessionId"]),
            );
        }
        match (line["type"].as_str().unwrap_or_default(), payload["type"].as_str()) {
            ("user", _) if !content.is_null() => self.claude_user(&line),
            ("assistant", _) if !content.is_null() => {
                for block in content
                    .as_array()
                    .into_iter()
                    .flatten()
                    .filter(|block| block["type"] == "tool_use")
                {
                    self.called(block["name"].as_str().unwrap_or_default(), &block["input"]);
                }
            }
            ("attachment", _) if line["attachment"]["type"] == "queued_command" => {
                self.said(&texts(&line["attachment"]["prompt"]))
            }
            ("session_meta", _) if !self.is_recognised => {
                let sub_agent = payload["source"].get("subagent").filter(|own| !own.is_null());
                self.begin(
                    &payload["id"],
                    sub_agent.map(|own| &own["thread_spawn"]["parent_thread_id"]),
                );
            }
            ("event_msg", Some("user_message")) => self.said(&texts(&payload["message"])),
            ("event_msg", Some("item_completed")) if payload["item"]["type"] == "UserMessage" => {
                self.said(&texts(&payload["item"]["content"]))
            }
            ("response_item", Some("function_call" | "custom_tool_call")) => {
                let name =
                    ["namespace", "name"].into_iter().filter_map(|key| payload[key].as_str());
                let text =
                    payload["arguments"].as_str().or(payload["input"].as_str()).unwrap_or_default();
                self.called(
                    &Vec::from_iter(name).join("__"),
                    &serde_json::from_str(text).unwrap_or_else(|_| text.into()),
                );
            }
            _ => return,
        }
        self.is_recognised = true;
    }

    /// Adds what each sub-agent used to the prompt that its parent was working on, and leaves out the sub-agents' logs.
    pub fn with_sub_agents_credited(logs: Vec<Self>) -> Vec<Self> {
        let (sub_agents, mut own): (Vec<Self>, Vec<Self>) =
            logs.into_iter().partition(|log| log.parent.is_some());
        let started_by = |log: &&Self| {
            sub_agents
                .iter()
                .find(|other| other.session == log.parent && other.session != other.parent)
        };
        for log in &sub_agents {
            let first = std::iter::successors(Some(log), started_by)
                .take(sub_agents.len())
                .last()
                .unwrap_or(log);
            for work in &log.exchanges {
                let parents = own.iter_mut().filter(|parent| parent.session == first.parent);
                let prompts = parents.flat_map(|parent| &mut parent.exchanges);
                let earlier = prompts.filter(|own| own.time <= work.time);
                if let Some(exchange) = earlier.max_by(|a, b| a.time.cmp(&b.time)) {
                    exchange.used.extend(work.used.clone());
                    exchange.programs.extend(work.programs.clone());
                }
            }
        }
        own
    }

    fn begin(&mut self, session: &Value, parent: Option<&Value>) {
        self.session = session.as_str().map(str::to_owned);
        self.parent = parent.map(|id| id.as_str().unwrap_or_default().to_owned());
    }

    fn claude_user(&mut self, line: &Value) {
        let content = &line["message"]["content"];
        let is_a_result =
            content.as_array().into_iter().flatten().any(|block| block["type"] == "tool_result");
        if is_a_result
            || ["isMeta", "isSidechain", "isCompactSummary"]
                .into_iter()
                .any(|key| line[key] == true)
        {
            return;
        }
        // The client answers its own commands, such as `/model`. Of those, only `/clear` ends a conversation.
        if content.as_str().is_some_and(|text| text.starts_with("<local-command-std")) {
            self.exchanges.pop_if(|last| last.prompt.starts_with('/') && last.prompt != "/clear");
        }
        let text = texts(content);
        let tag =
            |name: &str| Some(text.split_once(&format!("<{name}>"))?.1.split_once("</")?.0.trim());
        match tag("command-name").filter(|_| text.trim_start().starts_with("<command-")) {
            Some(command) => {
                self.said(&format!("{command} {}", tag("command-args").unwrap_or_default()))
            }
            None => self.said(&text),
        }
    }

    fn said(&mut self, text: &str) {
        let is_a_repeat = self.exchanges.last().is_some_and(|last| last.prompt == text.trim());
        if !text.trim().is_empty() && !is_a_repeat && self.parent.is_none() {
            self.exchanges.push(Exchange {
                prompt: text.trim().to_owned(),
                time: self.time.clone(),
                ..Exchange::default()
            });
        }
    }

    fn called(&mut self, tool: &str, arguments: &Value) {
        // A sub-agent can be resumed for a later prompt.
        if self.parent.is_some() {
            self.exchanges.push(Exchange { time: self.time.clone(), ..Exchange::default() });
        }
        let Some(exchange) = self.exchanges.last_mut() else { return };
        // In code mode, a script names the tools.
        let scripted =
            arguments.as_str().into_iter().flat_map(|script| script.split("tools.").skip(1));
        let servers = [tool]
            .into_iter()
            .chain(scripted)
            .filter_map(|name| Some(name.strip_prefix("mcp__")?.split_once("__")?.0));
        exchange.used.extend(servers.map(str::to_owned));
        exchange.used.extend(skills_loaded_by(&ToolRef::builtin(tool), arguments));
        exchange.used.extend(
            arguments["subagent_type"]
                .as_str()
                .filter(|agent| agent.contains(':'))
                .map(str::to_owned),
        );
        let line = match ["command", "cmd"].into_iter().find_map(|key| arguments.get(key)) {
            Some(Value::Array(words)) => words.last().and_then(Value::as_str),
            line => line.and_then(Value::as_str),
        };
        exchange.programs.extend(line.into_iter().flat_map(programs));
    }
}

/// The typed text of a `content`, which is a string or a list of blocks.
fn texts(content: &Value) -> String {
    let blocks =
        content.as_array().into_iter().flatten().filter_map(|block| block["text"].as_str());
    let typed = content
        .as_str()
        .into_iter()
        .chain(blocks)
        .map(|text| INJECTED.replace_all(text, ""))
        .filter(|text| !text.trim().is_empty());
    Vec::from_iter(typed).join("\n")
}
