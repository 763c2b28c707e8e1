//! Reads a plugin as Claude Code loads it.

use indexmap::IndexMap;
use serde_json::Value;

use super::files::SuiteFiles;
use super::marketplace::PluginManifest;
use super::names::check_name;
use super::pages::{page_as_a_tool, wording};
use super::{Files, Selection, Variant};
use crate::folder::Entry;
use crate::input::{File, Problem};
use crate::server::catalog::Catalog;
use crate::server::config::{self, Configured};
use crate::subject::{AGENT_PREFIX, Layout, PLUGIN_FILE, Part, Placed, Plugin, Subject};
use crate::text;

/// In place of a catalog's file, it leaves that server out of the plugin.
pub const NO_CATALOG: &str = "none";

/// Reads the plugin in the folder `written`. `catalogs` has the recorded catalog's file for some of its servers.
pub fn plugin_subject(
    written: &str,
    catalogs: &IndexMap<String, String>,
    files: &dyn Files,
) -> Result<Variant, Problem> {
    let found = PluginManifest::find(written, files)?;
    let folder = &*found.folder;
    let manifest = found.file();
    let mut json = found.fields.clone();
    let name = json["name"].as_str().unwrap_or_default().to_owned();
    check_name("plugin", &name, "-_.").map_err(|message| manifest.problem(None, message))?;
    let layout = Layout::of(&json).map_err(|message| manifest.problem(None, message))?;
    let named = layout.places().map(str::to_owned).collect();
    let mut contents = files.folder(folder, &Selection::Plugin { named })?;
    found.drop_other_plugins_skills(&mut contents);
    // Its servers are stubs, so it has nothing to ask its user for.
    json.remove("userConfig");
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
        if let Some(place) = parts.iter().position(|(other, _)| other["name"] == tool["name"]) {
            // Claude Code lets a skill hide a command of its name.
            match (&parts[place].1, &part) {
                (Part::Skill { .. }, Part::Command { .. }) => continue,
                (Part::Command { .. }, Part::Skill { .. }) => drop(parts.remove(place)),
                (other, _) => {
                    let other = other.page().unwrap_or_default();
                    let message = format!("it has the same name as `{other}`; rename one of them");
                    return Err(file.problem(None, message));
                }
            }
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
        let lack = match catalogs.is_empty() {
            true => "no skill, command, agent or server",
            false => {
                "only servers, and the tools of none are known; a server that needs a login gets it from `pickrate login URL`"
            }
        };
        return Err(Problem::new(format!("the plugin in `{folder}` has {lack}")));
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
    let machine = SuiteFiles(files);
    let at = machine.location_of(&format!("{folder}/{PLUGIN_FILE}"));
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
        let ask = || machine.catalog_of(server);
        let advise = |cause: Problem| {
            Problem::new(format!(
                "the plugin's server `{name}` needs a catalog: {cause}. `pickrate init {folder}` records it, for \
                 `plugin: {{folder: {folder}, servers: {{{name}: FILE}}}}`"
            ))
        };
        let catalog = recorded
            .get(name)
            .map_or_else(|| ask().map_err(advise), |path| files.read(path)?.catalog())?;
        Ok((name.clone(), server.as_it_is_loaded(catalog)))
    };
    let is_kept = |server: &&Configured| {
        server.is_on && recorded.get(&server.name).is_none_or(|path| path != NO_CATALOG)
    };
    servers.iter().filter(is_kept).map(catalog).collect()
}
