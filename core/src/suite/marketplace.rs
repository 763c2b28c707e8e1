//! Finds a plugin's manifest: in its own file, in its marketplace's entry, or in neither.

use serde_json::{Map, Value};

use super::Files;
use super::pages::folder_of;
use crate::folder::Folder;
use crate::input::{File, Problem};
use crate::subject::{MARKETPLACE_FILE, PLUGIN_FILE, each, steps};
use crate::text;

/// The keys of a marketplace's entry that say what the plugin has.
const PARTS: [&str; 5] = ["skills", "commands", "agents", "hooks", "mcpServers"];

pub struct PluginManifest {
    pub folder: String,
    /// They always include a `name`.
    pub(super) fields: Map<String, Value>,
    /// Plugins at a marketplace's root share one `skills` folder, and each has only those that its entry lists.
    own_skills: Option<Vec<String>>,
}

impl PluginManifest {
    /// `written` is a plugin's folder, a marketplace's folder if it has one plugin, or `FOLDER#NAME`.
    pub fn find(written: &str, files: &dyn Files) -> Result<Self, Problem> {
        let named = written.rsplit_once('#').filter(|_| !files.is_a_folder(written));
        let folder = folder_of(named.map_or(written, |(folder, _)| folder), PLUGIN_FILE);
        let has = |file| files.is_a_file(&format!("{folder}/{file}"));
        match named {
            None if has(PLUGIN_FILE) || !has(MARKETPLACE_FILE) => {
                Self::in_folder(folder, None, files)
            }
            _ => Self::in_marketplace(folder, named.map(|(_, name)| name), files),
        }
    }

    /// The manifest as if it were the plugin's own file.
    pub fn file(&self) -> File {
        File::new(
            format!("{}/{PLUGIN_FILE}", self.folder),
            Value::from(self.fields.clone()).to_string(),
        )
    }

    pub(super) fn drop_other_plugins_skills(&self, contents: &mut Folder) {
        let Some(own) = &self.own_skills else { return };
        let is_kept = |path: &str| {
            !path.starts_with("skills/") || own.iter().any(|folder| path.starts_with(folder))
        };
        *contents = contents
            .entries()
            .filter(|(path, _)| is_kept(path))
            .map(|(path, entry)| (path.clone(), entry.clone()))
            .collect();
    }

    fn in_folder(folder: &str, name: Option<&str>, files: &dyn Files) -> Result<Self, Problem> {
        let path = format!("{folder}/{PLUGIN_FILE}");
        let mut fields =
            if files.is_a_file(&path) { object(&files.read(&path)?)? } else { Map::new() };
        fields
            .entry("name")
            .or_insert(name.map_or_else(|| files.name_of(folder), str::to_owned).into());
        Ok(Self { folder: folder.to_owned(), fields, own_skills: None })
    }

    fn in_marketplace(root: &str, name: Option<&str>, files: &dyn Files) -> Result<Self, Problem> {
        let file = files.read(&format!("{root}/{MARKETPLACE_FILE}"))?;
        let marketplace = Value::from(object(&file)?);
        let entries = marketplace["plugins"].as_array().map_or(&[][..], Vec::as_slice);
        let names = || entries.iter().filter_map(|entry| entry["name"].as_str());
        let entry = match (name, entries) {
            (None, [only]) => Ok(only),
            (None, _) => Err(format!(
                "this is a marketplace; name one of its plugins, as in `{root}#NAME`: {}",
                text::first_few(names().map(str::to_owned), 10, ", ")
            )),
            (Some(name), _) => {
                (entries.iter().find(|entry| entry["name"] == name)).ok_or_else(|| {
                    format!("it has no plugin `{name}`; {}", text::suggest(name, names()))
                })
            }
        };
        let entry = entry.map_err(|message| file.problem(None, message))?;
        let elsewhere = || {
            file.problem(
                None,
                "that plugin is in another repository; clone it, and name its folder",
            )
        };
        let source = entry["source"].as_str().ok_or_else(elsewhere)?;
        let above =
            marketplace["metadata"]["pluginRoot"].as_str().filter(|_| !source.starts_with('.'));
        let within = Vec::from_iter(above.into_iter().chain([source]).flat_map(steps));
        let mut found = Self::in_folder(
            &[&[root], &within[..]].concat().join("/"),
            entry["name"].as_str(),
            files,
        )?;
        for key in PARTS.into_iter().filter(|key| !entry[key].is_null()) {
            let listed =
                [found.fields.get(key), Some(&entry[key])].into_iter().flatten().flat_map(each);
            let all = Value::from_iter(listed.cloned());
            found.fields.insert(key.into(), all);
        }
        let skills = each(&entry["skills"]).iter().filter_map(Value::as_str);
        let skills = Vec::from_iter(
            skills.map(|path| String::from_iter(steps(path).flat_map(|step| [step, "/"]))),
        );
        found.own_skills = Some(skills).filter(|skills| within.is_empty() && !skills.is_empty());
        Ok(found)
    }
}

fn object(file: &File) -> Result<Map<String, Value>, Problem> {
    serde_json::from_str(&file.text).map_err(|error| {
        file.problem(Some(error.line()), format!("this is not a JSON object: {error}"))
    })
}
