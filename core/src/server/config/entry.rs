//! One server's entry, under the keys of any client.

use indexmap::IndexMap;
use regex::Regex;
use serde_json::Value;

use super::variables::{Spelling, Variables};
use super::{ConfigLocation, Machine};
use crate::input::Problem;
use crate::server::catalog::Catalog;
use crate::server::endpoint::Endpoint;

const ADDRESSES: [&str; 3] = ["httpUrl", "url", "serverUrl"];

pub(super) fn names_a_server(entry: &Value) -> bool {
    ADDRESSES.iter().chain(&["command"]).any(|key| entry.get(key).is_some())
}

/// One entry of a config file, with its variables not yet filled in.
pub struct Configured {
    pub name: String,
    pub is_on: bool,
    entry: Value,
    at: ConfigLocation,
    switches: Vec<(String, bool)>,
    /// What its plugin asks its user for.
    options: Value,
}

/// Which of a server's tools its client shows to the model.
#[derive(Default)]
pub struct ToolFilter {
    only: Option<Vec<String>>,
    never: Vec<String>,
    /// OpenCode's `tools`: patterns for `SERVER_TOOL`, each on or off. The last that fits decides.
    switches: Vec<(String, bool)>,
    server: String,
}

impl ToolFilter {
    pub fn shows(&self, tool: &str) -> bool {
        let holds = |names: &Vec<String>| names.iter().any(|name| name == tool);
        let whole = format!("{}_{tool}", self.server);
        let fits = |pattern: &str| {
            let pattern = regex::escape(pattern).replace(r"\*", ".*").replace(r"\?", ".");
            Regex::new(&format!("^{pattern}$")).is_ok_and(|pattern| pattern.is_match(&whole))
        };
        let is_on = self
            .switches
            .iter()
            .rfind(|(pattern, _)| fits(pattern))
            .is_none_or(|(_, is_on)| *is_on);
        is_on && self.only.as_ref().is_none_or(holds) && !holds(&self.never)
    }
}

impl Configured {
    pub(super) fn new(
        name: String,
        mut entry: Value,
        is_listed_as_off: bool,
        at: ConfigLocation,
    ) -> Self {
        // Cline nests the connection under `transport`, and Zed used to under `command`.
        for key in ["transport", "command"] {
            if let Some(nested) = entry[key].as_object().cloned() {
                for (key, value) in nested {
                    entry[if key == "path" { "command" } else { &key }] = value;
                }
            }
        }
        let is_off = is_listed_as_off || entry["disabled"] == true || entry["enabled"] == false;
        Self { name, is_on: !is_off, entry, at, switches: Vec::new(), options: Value::Null }
    }

    /// Takes in what the rest of its file says of it.
    pub(super) fn within(mut self, config: &Value) -> Self {
        self.options = config["userConfig"].clone();
        let tools = config["tools"].as_object().into_iter().flatten();
        self.switches = tools
            .filter_map(|(pattern, is_on)| Some((pattern.clone(), is_on.as_bool()?)))
            .collect();
        self
    }

    /// Claude Code loads every tool of a server with `alwaysLoad` up front, as it does a tool that asks for that itself.
    pub fn as_it_is_loaded(&self, mut catalog: Catalog) -> Catalog {
        if self.entry["alwaysLoad"] == true {
            catalog
                .tools
                .iter_mut()
                .for_each(|tool| tool.set_meta("anthropic/alwaysLoad", Some(true)));
        }
        catalog
    }

    pub fn filter(&self) -> ToolFilter {
        let names = |keys: &[&str]| {
            let listed = self.first(keys)?.as_array()?;
            Some(listed.iter().filter_map(Value::as_str).map(str::to_owned).collect())
        };
        let never = names(&["excludeTools", "disabled_tools", "disabledTools"]);
        ToolFilter {
            only: names(&["includeTools", "enabled_tools"]),
            never: never.unwrap_or_default(),
            switches: self.switches.clone(),
            server: self.name.clone(),
        }
    }

    pub fn endpoint(&self, machine: &dyn Machine) -> Result<Endpoint, Problem> {
        let variables =
            Variables { spelling: self.spelling(), at: &self.at, options: &self.options, machine };
        match (self.first(&["command"]), self.first(&ADDRESSES)) {
            _ if self.entry["type"] == "sse" => Err(Problem::new(
                "it uses the old SSE transport; pickrate speaks stdio and streamable HTTP, so start it through a bridge \
                 such as `npx mcp-remote URL`",
            )),
            _ if self.entry["type"] == "bundle" => {
                Err(Problem::new("it is packed as a bundle, which pickrate does not unpack"))
            }
            (Some(program), None) => self.stdio(program, &variables),
            (None, Some(url)) => {
                Ok(Endpoint::Http { url: variables.fill(url)?, headers: self.headers(&variables)? })
            }
            (None, None) if self.entry.get("settings").is_some() => Err(Problem::new(
                "an extension of the editor starts it, so the file has no command; write its command after `--`",
            )),
            _ => Err(Problem::new("it must have either a `command` or a `url`")),
        }
    }

    fn stdio(&self, program: &Value, variables: &Variables<'_>) -> Result<Endpoint, Problem> {
        let args =
            self.first(&["args"]).map_or(Some(&[][..]), |args| args.as_array().map(Vec::as_slice));
        let args = args.ok_or_else(|| Problem::new("`args` must be a list"))?;
        let program = program.as_array().map_or(std::slice::from_ref(program), Vec::as_slice);
        let command = program
            .iter()
            .chain(args)
            .map(|word| variables.fill(word))
            .collect::<Result<_, _>>()?;
        let path = |key| self.first(&[key]).map(|path| variables.path(path)).transpose();
        let mut env = path("envFile")?
            .map(|file| variables.machine.env_file(&file))
            .transpose()?
            .unwrap_or_default();
        // Claude Code gives these to a plugin's servers.
        if self.at.above(&[super::PLUGIN_FOLDER]).is_some() {
            env.extend(
                ["CLAUDE_PLUGIN_ROOT", "CLAUDE_PLUGIN_DATA", "CLAUDE_PROJECT_DIR"]
                    .into_iter()
                    .filter_map(|name| {
                        Some((
                            name.to_owned(),
                            variables.fill(&format!("${{{name}}}").into()).ok()?,
                        ))
                    }),
            );
        }
        env.extend(self.map(&["env", "environment"], variables)?);
        let folder = path("cwd")?.or(self.at.project(variables.machine).map(Into::into));
        Ok(Endpoint::Stdio {
            inherits: true,
            command,
            env,
            folder: folder.map(|path| path.display().to_string()),
        })
    }

    fn headers(&self, variables: &Variables<'_>) -> Result<IndexMap<String, String>, Problem> {
        let mut headers = self.map(&["headers", "http_headers"], variables)?;
        // Codex leaves out a header whose variable is not set.
        let named = self.map(&["env_http_headers"], variables)?.into_iter();
        headers.extend(
            named.filter_map(|(header, name)| Some((header, variables.machine.variable(&name)?))),
        );
        if let Some(name) = self.entry["bearer_token_env_var"].as_str() {
            headers.insert("authorization".into(), format!("Bearer {}", variables.required(name)?));
        }
        if let Some(helper) = self.first(&["headersHelper"]) {
            let printed = variables.machine.output_of(&variables.fill(helper)?)?;
            let more = serde_json::from_str::<IndexMap<String, String>>(&printed);
            headers.extend(more.map_err(|_| {
                Problem::new("its `headersHelper` printed no JSON object of texts")
            })?);
        }
        Ok(headers)
    }

    /// The map under the first of `keys`. An entry whose value is `null` is left out.
    fn map(
        &self,
        keys: &[&str],
        variables: &Variables<'_>,
    ) -> Result<IndexMap<String, String>, Problem> {
        let entries = self.first(keys).and_then(Value::as_object).into_iter().flatten();
        entries
            .filter(|(_, value)| !value.is_null())
            .map(|(name, value)| Ok((name.clone(), variables.fill(value)?)))
            .collect()
    }

    fn first(&self, keys: &[&str]) -> Option<&Value> {
        keys.iter().map(|key| &self.entry[key]).find(|value| !value.is_null())
    }

    fn spelling(&self) -> Spelling {
        let file = &self.at.file;
        let is_geminis =
            file.iter().any(|part| part == ".gemini" || part == "gemini-extension.json")
                || self.first(&["httpUrl", "includeTools", "excludeTools", "trust"]).is_some();
        match self.entry["type"].as_str() {
            _ if super::is_toml(file) => Spelling::Codex,
            Some("local" | "remote") if !self.entry["command"].is_string() => Spelling::OpenCode,
            _ if is_geminis => Spelling::Gemini,
            _ => Spelling::Usual,
        }
    }
}
