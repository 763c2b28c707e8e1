//! Installs a plugin: whole where the harness loads plugins, and elsewhere as its skills and servers.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Installation, skills_folder, unscoped};
use crate::folder::Entry;
use crate::harness::{Manifest, fill};
use crate::input::Problem;
use crate::server::ToolRef;
use crate::server::catalog::{Catalog, Server, Tool};
use crate::subject::{AGENT_PREFIX, Layout, PLUGIN_FILE, Part, Plugin, SKILL_FILE};

/// Where a plugin is put, below the home folder.
const PLUGINS: &str = ".plugins";

/// How a harness loads a plugin as one. A harness without this gets a plugin's skills and servers alone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Plugins {
    /// The arguments that load the plugin in `${folder}`.
    pub args: Vec<String>,
    /// What the harness calls the `${server}` of a `${plugin}`.
    pub server: String,
}

impl Installation {
    pub(super) fn add_plugin(
        &mut self,
        manifest: &Manifest,
        plugin: &Plugin,
        wording: &Server,
        renamed_from: &BTreeMap<String, String>,
    ) -> Result<(), Problem> {
        self.plugin = manifest.plugins.as_ref().map(|_| format!("{PLUGINS}/{}", wording.name));
        let root = self.plugin.as_ref().map(|folder| format!("~/{folder}"));
        if let Some(root) = &root {
            self.files.add(root, &plugin.files);
            let is_kept = |name: &String| {
                wording
                    .catalog
                    .names()
                    .any(|kept| renamed_from.get(kept).map_or(kept, String::as_str) == name)
            };
            for (_, part) in plugin.parts.iter().filter(|(name, _)| !is_kept(name)) {
                let place = match part {
                    Part::Skill { folder } if !folder.is_empty() => {
                        Some(folder.trim_end_matches('/').to_owned())
                    }
                    _ => part.page(),
                };
                place.into_iter().for_each(|place| self.move_within(root, &place, None));
            }
        }
        self.add_plugin_servers(manifest, plugin, wording);
        for tool in &wording.catalog.tools {
            let part = plugin
                .parts
                .get_key_value(tool.name())
                .or_else(|| plugin.parts.get_key_value(renamed_from.get(tool.name())?));
            let (shipped_as, part) = part.ok_or_else(|| {
                Problem::new(format!("the plugin has no skill, agent or tool `{}`", tool.name()))
            })?;
            match (part, &root) {
                (Part::Tool { server }, _) => self.add_plugin_tool(plugin, server, tool)?,
                (_, Some(root)) => self.reword_in_place(root, shipped_as, part, tool),
                (Part::Skill { folder }, None) => {
                    let own = plugin.files.entries().filter_map(|(path, entry)| {
                        Some((path.strip_prefix(folder)?.to_owned(), entry.clone()))
                    });
                    self.add_own_skill(&skills_folder(manifest)?, &own.collect(), tool);
                }
                (Part::Command { .. } | Part::Agent { .. }, None) => {}
            }
        }
        match self.servers.is_empty() && self.uses.skills.is_empty() && self.uses.agents.is_empty()
        {
            true => Err(Problem::new(format!(
                "{} takes a plugin's skills and servers, and this one has neither",
                manifest.name
            ))),
            false => Ok(()),
        }
    }

    /// Gives a part of the plugin at `root` the wording of `tool`. It stays where its author put it, unless it has a new name.
    fn reword_in_place(&mut self, root: &str, shipped_as: &str, part: &Part, tool: &Tool) {
        let page = part.page().unwrap_or_default();
        let ending = if matches!(part, Part::Skill { .. }) {
            format!("/{SKILL_FILE}")
        } else {
            ".md".into()
        };
        // The plugin's own folder may be a skill, whose front matter alone names it.
        let Some(old) = page.strip_suffix(&ending) else {
            return self.add_own_page(format!("{root}/{page}"), tool, tool.name().to_owned());
        };
        let (parent, stem) = old.split_at(old.rfind('/').map_or(0, |slash| slash + 1));
        let stem = if shipped_as == tool.name() { stem } else { unscoped(tool.name()) };
        let new = format!("{parent}{stem}");
        match part {
            _ if new == old => {}
            Part::Skill { .. } => self.move_within(root, old, Some(&new)),
            _ => self.move_within(root, &page, Some(&format!("{new}{ending}"))),
        }
        let scope = shipped_as
            .trim_start_matches(AGENT_PREFIX)
            .strip_suffix(unscoped(shipped_as))
            .unwrap_or_default();
        let path = format!("{root}/{new}{ending}");
        if matches!(part, Part::Agent { .. }) {
            self.reword(&path, tool);
            self.uses
                .agents
                .push((format!("{scope}{}", unscoped(tool.name())), tool.name().to_owned()));
        } else {
            self.add_own_page(path, tool, format!("{scope}{stem}"));
        }
    }

    /// Moves a file or folder of the plugin at `root`, or with `None` removes it. The manifest is mended if it names it.
    fn move_within(&mut self, root: &str, old: &str, new: Option<&str>) {
        let from = format!("{root}/{old}");
        let moved = |(path, entry): (&String, &Entry)| {
            let rest =
                path.strip_prefix(&from).filter(|rest| rest.is_empty() || rest.starts_with('/'));
            let path = match rest {
                Some(rest) => format!("{root}/{}{rest}", new?),
                None => path.clone(),
            };
            Some((path, entry.clone()))
        };
        self.files = self.files.entries().filter_map(moved).collect();
        let path = format!("{root}/{PLUGIN_FILE}");
        if let Some(bytes) = self.files.file(&path).and_then(|file| file.bytes()) {
            let mut manifest = serde_json::from_slice(bytes).unwrap_or_default();
            Layout::relist(&mut manifest, old, new);
            self.files.insert(&path, Entry::text(&Value::from(manifest).to_string()));
        }
    }

    fn add_plugin_servers(&mut self, manifest: &Manifest, plugin: &Plugin, wording: &Server) {
        for (place, (name, instructions)) in plugin.servers.iter().enumerate() {
            let names = [("plugin", vec![wording.name.clone()]), ("server", vec![name.clone()])];
            let name = manifest
                .plugins
                .as_ref()
                .map_or(name.clone(), |plugins| fill(&plugins.server, &names));
            let instructions =
                if place == 0 { &wording.catalog.instructions } else { instructions }.clone();
            self.servers.push(Server {
                name,
                catalog: Catalog { instructions, tools: Vec::new(), other: Default::default() },
            });
        }
    }

    fn add_plugin_tool(
        &mut self,
        plugin: &Plugin,
        server: &str,
        tool: &Tool,
    ) -> Result<(), Problem> {
        let place = plugin.servers.iter().position(|(name, _)| name == server);
        let stub = place
            .and_then(|place| self.servers.get_mut(place))
            .ok_or_else(|| Problem::new(format!("the plugin has no server `{server}`")))?;
        let mut served = tool.json().clone();
        let name = tool.name().trim_start_matches(&format!("{server}:"));
        served["name"] = name.into();
        stub.catalog.tools.push(Tool::new(served).map_err(Problem::new)?);
        self.uses.served.insert(ToolRef::mcp(&stub.name, name), tool.name().to_owned());
        Ok(())
    }
}
