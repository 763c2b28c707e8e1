//! The files in which editors and agents list their MCP servers.

mod entry;
pub mod env_file;
mod variables;

pub use entry::{Configured, ToolFilter};

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use crate::input::{File, Problem};

/// Where clients keep their servers. The first that a file has is read.
const PLACES: [&str; 10] = [
    "/mcpServers",
    "/servers",
    "/mcp_servers",
    "/context_servers",
    "/mcp/servers",
    "/mcp.servers",
    "/settings/mcp/servers",
    "/customizations/vscode/mcp/servers",
    "/mcp",
    "",
];
/// A config in one of these belongs to the folder above it.
const CLIENT_FOLDERS: [&str; 7] =
    [".vscode", ".cursor", ".gemini", ".zed", ".codex", ".opencode", ".devcontainer"];
const PLUGIN_FOLDER: &str = ".claude-plugin";

/// What a config may refer to outside itself.
pub trait Machine {
    fn variable(&self, name: &str) -> Option<String>;
    fn read(&self, path: &Path) -> Result<File, Problem>;
    /// The variables that a `.env` file sets.
    fn env_file(&self, path: &Path) -> Result<IndexMap<String, String>, Problem>;

    /// What a shell's command line prints.
    fn output_of(&self, _line: &str) -> Result<String, Problem> {
        Err(Problem::new("it runs a `headersHelper`"))
    }

    /// A folder that a plugin's server may write to.
    fn data_folder(&self) -> Result<PathBuf, Problem> {
        Err(Problem::new("it keeps files in CLAUDE_PLUGIN_DATA"))
    }
}

/// Where a config file lies. Both paths are absolute.
#[derive(Clone, Debug)]
pub struct ConfigLocation {
    pub file: PathBuf,
    /// The folder in which the command was typed.
    pub here: PathBuf,
}

impl ConfigLocation {
    fn folder(&self) -> &Path {
        self.file.parent().unwrap_or(&self.here)
    }

    /// The folder above, if the file is in a folder with one of these names.
    fn above(&self, names: &[&str]) -> Option<&Path> {
        self.folder().parent().filter(|_| names.iter().any(|name| self.folder().ends_with(name)))
    }

    /// The project that the file configures, if its place shows one. A file in the home folder is for every project.
    fn project(&self, machine: &dyn Machine) -> Option<&Path> {
        let home = machine.variable("HOME").map(PathBuf::from);
        self.above(&CLIENT_FOLDERS).filter(|project| Some(*project) != home.as_deref())
    }

    /// The folder of the plugin or extension that the file is part of.
    fn plugin(&self) -> &Path {
        self.above(&[PLUGIN_FOLDER]).unwrap_or(self.folder())
    }
}

/// The servers that `file` lists, with those that are switched off. `None` if it is some other kind of file.
pub fn servers(
    file: &File,
    at: &ConfigLocation,
    machine: &dyn Machine,
) -> Result<Option<Vec<Configured>>, Problem> {
    let config = parse(file)?;
    let entries = match at.above(&[PLUGIN_FOLDER]) {
        Some(plugin) => Some(of_a_plugin(&config, plugin, machine)?),
        None => match (listed(&config), of_this_project(&config, &at.here)) {
            (None, None) => None,
            (everywhere, here) => Some(everywhere.into_iter().chain(here).flatten().collect()),
        },
    };
    let switched_off = switched_off(&config, &at.here);
    let server = |(name, entry): (String, Value)| {
        let is_off = switched_off.contains(&name.as_str())
            || config["mcp"]["allowed"]
                .as_array()
                .is_some_and(|allowed| allowed.iter().all(|other| *other != name));
        Configured::new(name, entry, is_off, at.clone()).within(&config)
    };
    Ok(entries.map(|entries: Map<_, _>| entries.into_iter().map(server).collect()))
}

fn is_toml(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
}

/// No message quotes a line, since it may hold a key.
fn parse(file: &File) -> Result<Value, Problem> {
    let unquoted = |line, message: String| Problem { excerpt: None, ..file.problem(line, message) };
    if is_toml(Path::new(&file.name)) {
        return toml::from_str(&file.text).map_err(|error| {
            let line = error.span().map(|span| file.line_at(span.start));
            unquoted(line, format!("this is not valid TOML: {}", error.message()))
        });
    }
    jsonc_parser::parse_to_serde_value(&file.text, &Default::default()).map_err(|error| {
        unquoted(Some(error.line_display()), format!("this is not valid JSON: {}", error.kind()))
    })
}

fn listed(config: &Value) -> Option<Map<String, Value>> {
    let at = |place: &str| {
        let entries = config.pointer(place)?.as_object()?;
        // Other files have keys of these names too.
        let is_ambiguous = matches!(place, "/mcp" | "");
        (!is_ambiguous || entries.values().any(entry::names_a_server)).then(|| entries.clone())
    };
    let mut entries = PLACES.into_iter().find_map(at)?;
    entries.retain(|_, entry| entry.is_object());
    Some(entries)
}

/// Claude Code's settings for the nearest folder at or above `here` that has any.
fn project<'a>(config: &'a Value, here: &Path) -> Option<&'a Value> {
    here.ancestors().find_map(|folder| config["projects"].get(folder.to_str()?))
}

fn of_this_project(config: &Value, here: &Path) -> Option<Map<String, Value>> {
    project(config, here)?["mcpServers"].as_object().cloned()
}

/// The servers that Claude Code or Gemini CLI switches off by a list, and not in their entries.
fn switched_off<'a>(config: &'a Value, here: &Path) -> Vec<&'a str> {
    let lists = [
        project(config, here).map(|project| &project["disabledMcpServers"]),
        config.pointer("/mcp/excluded"),
    ];
    lists
        .into_iter()
        .flatten()
        .filter_map(Value::as_array)
        .flatten()
        .filter_map(Value::as_str)
        .collect()
}

/// A plugin's servers are those of its `.mcp.json`, and those that its manifest holds or names the files of.
fn of_a_plugin(
    manifest: &Value,
    plugin: &Path,
    machine: &dyn Machine,
) -> Result<Map<String, Value>, Problem> {
    let within = |file: File| Ok::<_, Problem>(listed(&parse(&file)?).unwrap_or_default());
    let mut entries =
        machine.read(&plugin.join(".mcp.json")).ok().map(within).transpose()?.unwrap_or_default();
    let given = &manifest["mcpServers"];
    for given in given.as_array().map_or(std::slice::from_ref(given), Vec::as_slice) {
        match given {
            Value::String(path) if let Some(name) = bundle_at(path) => {
                drop(entries.insert(name.to_owned(), json!({"type": "bundle"})))
            }
            Value::String(path) => entries.extend(within(machine.read(&plugin.join(path))?)?),
            inline => entries.extend(inline.as_object().cloned().unwrap_or_default()),
        }
    }
    Ok(entries)
}

/// The name of a server that is packed as an MCP bundle.
fn bundle_at(path: &str) -> Option<&str> {
    let file = path.rsplit('/').next()?;
    file.strip_suffix(".mcpb").or(file.strip_suffix(".dxt"))
}
