//! The keys `skill`, `plugin`, `cli` and `agents_md`, which put something other than a server under test.

use std::path::Path;

use indexmap::IndexMap;
use serde_json::Value;

use super::format::{self, TextOr};
use super::names::check_name;
use super::{Files, Selection, Variant};
use crate::folder::{Entry, Folder};
use crate::input::{At, File, Problem};
use crate::server::catalog::{Catalog, Listing, Server};
use crate::server::config::{self, ConfigLocation, Configured, Machine};
use crate::server::endpoint::Endpoint;
use crate::server::live::Address;
use crate::subject::{
    AGENT_PREFIX, INSTRUCTION_FILES, Layout, PLUGIN_FILE, Page, Part, Placed, Plugin, SKILL_FILE,
    Subject, as_a_tool, cli,
};
use crate::text;

/// Reads the skill whose folder, or `SKILL.md`, is `written`.
pub fn skill_subject(written: &str, files: &dyn Files) -> Result<Variant, Problem> {
    let folder = folder_of(written, SKILL_FILE);
    let contents = skill_folder(folder, files)?;
    let tool =
        page_as_a_tool(&files.read(&format!("{folder}/{SKILL_FILE}"))?, last_part(folder), "")?;
    let name = tool["name"].as_str().unwrap_or_default().to_owned();
    Ok(Variant::of(Subject::Skill(contents), wording(name, None, vec![tool])?))
}

/// Reads the instruction file `written`. Whatever its name, each harness gets it under the one that it reads.
pub fn agents_md_subject(written: &str, files: &dyn Files) -> Result<Variant, Problem> {
    let file = files.read(written)?;
    if file.text.trim().is_empty() {
        return Err(Problem::new(format!("`{written}` is empty")));
    }
    let catalog = Catalog::of_instructions(Some(file.instructions()));
    Ok(Variant::of(Subject::AgentsMd, Server { name: INSTRUCTION_FILES[0].into(), catalog }))
}

/// Reads the plugin in the folder `written`. `catalogs` has the recorded catalog's file for some of its servers.
pub fn plugin_subject(
    written: &str,
    catalogs: &IndexMap<String, String>,
    files: &dyn Files,
) -> Result<Variant, Problem> {
    let folder = folder_of(written, PLUGIN_FILE);
    let manifest = files.read(&format!("{folder}/{PLUGIN_FILE}"))?;
    let mut json: serde_json::Map<String, Value> =
        serde_json::from_str(&manifest.text).map_err(|error| {
            manifest.problem(Some(error.line()), format!("this is not a JSON object: {error}"))
        })?;
    let name = json.get("name").and_then(Value::as_str).unwrap_or(last_part(folder)).to_owned();
    check_name("plugin", &name, "-_.").map_err(|message| manifest.problem(None, message))?;
    let layout = Layout::of(&json).map_err(|message| manifest.problem(None, message))?;
    let named = layout.places().map(str::to_owned).collect();
    let mut contents = files.folder(folder, &Selection::Plugin { named })?;
    // Its servers are stubs.
    json.remove("mcpServers");
    contents.insert(PLUGIN_FILE, Entry::text(&Value::from(json).to_string()));

    let mut parts: Vec<(Value, Part)> = Vec::new();
    for Placed { part, scope, stem } in
        layout.parts(&Vec::from_iter(contents.files().map(|(path, _)| path.as_str())))
    {
        let file = files.read(&format!("{folder}/{}", part.page().unwrap_or_default()))?;
        let prefix = if matches!(part, Part::Agent { .. }) { AGENT_PREFIX } else { "" };
        let unnamed = if stem.is_empty() { &name } else { &stem };
        let tool = page_as_a_tool(&file, unnamed, &format!("{prefix}{scope}"))?;
        if let Some((_, other)) = parts.iter().find(|(other, _)| other["name"] == tool["name"]) {
            let other = other.page().unwrap_or_default();
            return Err(file
                .problem(None, format!("it has the same name as `{other}`; rename one of them")));
        }
        parts.push((tool, part));
    }
    let mut servers = Vec::new();
    for (server, catalog) in plugin_catalogs(folder, &manifest, catalogs, files)? {
        for tool in &catalog.tools {
            let mut json = tool.json().clone();
            if parts.iter().any(|(other, _)| other["name"] == tool.name()) {
                json["name"] = format!("{server}:{}", tool.name()).into();
            }
            parts.push((json, Part::Tool { server: server.clone() }));
        }
        servers.push((server, catalog.instructions));
    }
    if parts.is_empty() {
        return Err(Problem::new(format!(
            "the plugin in `{folder}` has no skill, command, agent or server"
        )));
    }
    let instructions = servers.first_mut().and_then(|(_, instructions)| instructions.take());
    let wording =
        wording(name, instructions, parts.iter().map(|(tool, _)| tool.clone()).collect())?;
    let parts = wording
        .catalog
        .names()
        .map(str::to_owned)
        .zip(parts.into_iter().map(|(_, part)| part))
        .collect();
    Ok(Variant::of(Subject::Plugin(Plugin { files: contents, parts, servers }), wording))
}

fn plugin_catalogs(
    folder: &str,
    manifest: &File,
    recorded: &IndexMap<String, String>,
    files: &dyn Files,
) -> Result<Vec<(String, Catalog)>, Problem> {
    let at = ConfigLocation { file: Path::new(folder).join(PLUGIN_FILE), here: ".".into() };
    let machine = SuiteFiles(files);
    let servers = config::servers(manifest, &at, &machine)?.unwrap_or_default();
    let names = || servers.iter().map(|server| server.name.as_str());
    if let Some(unknown) = recorded.keys().find(|name| !names().any(|known| known == *name)) {
        return Err(Problem::new(format!(
            "the plugin has no server `{unknown}`; {}",
            text::suggest(unknown, names())
        )));
    }
    let catalog = |server: &Configured| {
        let name = &server.name;
        check_name("server", name, "-_.").map_err(Problem::new)?;
        let ask = || {
            let address = match server.endpoint(&machine)? {
                Endpoint::Stdio { command, env, .. } => Address::Stdio { command, env },
                Endpoint::Http { url, headers } => Address::Http { url, headers },
            };
            files.live_catalog(&address, super::live::DEFAULT_TIMEOUT)
        };
        let advise = |cause: Problem| {
            Problem::new(format!(
                "the plugin's server `{name}` needs a catalog: {cause}. `pickrate init {folder}` records it, for \
                 `plugin: {{folder: {folder}, servers: {{{name}: FILE}}}}`"
            ))
        };
        Ok((
            name.clone(),
            recorded
                .get(name)
                .map_or_else(|| ask().map_err(advise), |path| files.read(path)?.catalog())?,
        ))
    };
    servers.iter().filter(|server| server.is_on).map(catalog).collect()
}

/// A plugin's config may name the suite's files, and no variable: a suite gets no credentials by way of one.
struct SuiteFiles<'a>(&'a dyn Files);

impl Machine for SuiteFiles<'_> {
    fn variable(&self, _: &str) -> Option<String> {
        None
    }

    fn read(&self, path: &Path) -> Result<File, Problem> {
        self.0.read(&path.to_string_lossy())
    }

    fn env_file(&self, _: &Path) -> Result<IndexMap<String, String>, Problem> {
        Err(Problem::new("it reads an `envFile`"))
    }
}

pub(super) fn cli_subject(
    raw: &format::Cli,
    at: &At<'_>,
    files: &dyn Files,
) -> Result<Variant, Problem> {
    check_name("program", &raw.name, "-_.").map_err(|message| at.key("name").problem(message))?;
    let text = |key: &str, given: &TextOr<format::FromFile>| match given {
        TextOr::Text(text) => Ok(text.clone()),
        TextOr::Other(from) => {
            Ok(files.read(&from.file).map_err(|problem| at.key(key).adopt(problem))?.text)
        }
    };
    if raw
        .commands
        .0
        .iter()
        .any(|command| command.trim().is_empty() || command.trim().starts_with('-'))
    {
        return Err(at
            .key("commands")
            .problem("a command is its words, with no options, such as `invoice send`"));
    }
    let tools = cli::tools(&raw.name, &text("help", &raw.help)?, &raw.commands.0);
    let note = raw.note.as_ref().map(|note| text("note", note)).transpose()?;
    let wording = wording(raw.name.clone(), note, tools)
        .map_err(|problem| at.key("commands").adopt(problem))?;
    Ok(Variant::of(Subject::Cli, wording))
}

/// The skill, plugin, program or instruction file that one of `raw`'s keys names. `None` if it has none of them.
pub(super) fn resolve(
    raw: &format::SubjectKeys<'_>,
    at: &At<'_>,
    files: &dyn Files,
) -> Result<Option<Variant>, Problem> {
    let given = [
        raw.server.is_some(),
        raw.skill.is_some(),
        raw.plugin.is_some(),
        raw.cli.is_some(),
        raw.agents_md.is_some(),
    ];
    if given.into_iter().filter(|given| *given).count() > 1 {
        return Err(at.problem("only one of `server`, `skill`, `plugin`, `cli` and `agents_md` can be under test; to compare two, make them `variants`"));
    }
    let plugin = raw.plugin.map(|plugin| match plugin {
        TextOr::Text(folder) => plugin_subject(folder, &IndexMap::new(), files),
        TextOr::Other(plugin) => plugin_subject(&plugin.folder, &plugin.servers, files),
    });
    let read = [
        ("skill", raw.skill.map(|skill| skill_subject(skill, files))),
        ("plugin", plugin),
        ("agents_md", raw.agents_md.map(|path| agents_md_subject(path, files))),
    ];
    let read = read
        .into_iter()
        .find_map(|(key, read)| Some(read?.map_err(|problem| at.key(key).adopt(problem))));
    read.or_else(|| Some(cli_subject(raw.cli?, &at.key("cli"), files))).transpose()
}

fn wording(
    name: String,
    instructions: Option<String>,
    tools: Vec<Value>,
) -> Result<Server, Problem> {
    let catalog = Catalog::new(Listing { instructions, tools, other: Default::default() })
        .map_err(Problem::new)?;
    Ok(Server { name, catalog })
}

/// A skill, command or agent by its name and description. `unnamed` is its name if its front matter has none.
fn page_as_a_tool(file: &File, unnamed: &str, prefix: &str) -> Result<Value, Problem> {
    let page = Page::read(file);
    let name = Some(page.field("name"))
        .filter(|name| check_name("skill", name, "-_.").is_ok())
        .unwrap_or(unnamed);
    check_name("skill", name, "-_.").map_err(|message| {
        file.problem(Some(1), format!("{message}; give it a `name` in its front matter"))
    })?;
    if page.field("description").is_empty() && file.name.ends_with(SKILL_FILE) {
        let missing = file.problem(
            Some(1),
            "a skill needs a `description` in its front matter, between two lines of `---`",
        );
        return Err(page.flaw.unwrap_or(missing));
    }
    Ok(as_a_tool(&format!("{prefix}{name}"), page.field("description")))
}

/// A skill's files. Its page is a plain file among them, even if it is a link in the folder.
pub(super) fn skill_folder(folder: &str, files: &dyn Files) -> Result<Folder, Problem> {
    let mut contents = files.folder(folder, &Selection::Installed)?;
    match contents.entry(SKILL_FILE) {
        Some(Entry::File { .. }) => {}
        Some(Entry::Link(_)) => {
            contents.insert(SKILL_FILE, files.file(&format!("{folder}/{SKILL_FILE}"))?)
        }
        _ => return Err(Problem::new(format!("`{folder}` has no {SKILL_FILE}"))),
    }
    Ok(contents)
}

/// The folder that `written` names, by itself or by its `file`.
fn folder_of<'a>(written: &'a str, file: &str) -> &'a str {
    Some(written.strip_suffix(file).unwrap_or(written).trim_end_matches('/'))
        .filter(|folder| !folder.is_empty())
        .unwrap_or(".")
}

fn last_part(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
