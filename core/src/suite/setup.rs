//! What an agent or a variant changes about the harness: variables, arguments, settings, files and skills.

use std::path::{Component, Path};

use indexmap::IndexMap;

use super::Files;
use super::format::{self, FromFile, TextOr};
use super::names::check_name;
use crate::harness::Setup;
use crate::input::{At, Problem};
use crate::subject::SKILL_FILE;

pub(super) fn resolve(
    raw: &format::Setup<'_>,
    at: &At<'_>,
    files: &dyn Files,
) -> Result<Setup, Problem> {
    if let Some(name) = raw.env.keys().find(|name| name.is_empty() || name.contains(['=', '\0'])) {
        return Err(at
            .key("env")
            .key(name)
            .problem(format!("`{name}` cannot be the name of a variable")));
    }
    let file = |(path, content): (&String, &TextOr<FromFile>)| {
        let at = at.key("files").key(path);
        check_relative(path.strip_prefix("~/").unwrap_or(path))
            .map_err(|message| at.problem(message))?;
        let text = match content {
            TextOr::Text(text) => text.clone(),
            TextOr::Other(from) => {
                files.read(&from.file).map_err(|problem| at.adopt(problem))?.text
            }
        };
        Ok((path.clone(), text))
    };
    Ok(Setup {
        discovery: raw.discovery,
        transport: raw.transport,
        env: raw.env.clone(),
        args: raw.args.to_vec(),
        settings: raw.settings.clone(),
        skills: skills(raw.skills, &at.key("skills"), files)?,
        files: raw.files.iter().map(file).collect::<Result<_, Problem>>()?,
    })
}

pub(super) fn check_relative(path: &str) -> Result<(), String> {
    let inside = |part| matches!(part, Component::Normal(_) | Component::CurDir);
    match Path::new(path).components().all(inside) && Path::new(path).file_name().is_some() {
        true => Ok(()),
        false => Err(format!("`{path}` must be a relative path with no `..`")),
    }
}

/// Reads a skill, which is a folder with a `SKILL.md`. Its files are keyed by paths that start with the folder's name.
pub fn skill(written: &str, files: &dyn Files) -> Result<IndexMap<String, String>, Problem> {
    let folder = written.trim_end_matches(SKILL_FILE).trim_end_matches('/');
    let name = folder.rsplit('/').next().unwrap_or(folder);
    check_name("skill's folder", name, "-_.").map_err(Problem::new)?;
    let mut paths = files.list(folder)?;
    paths.retain(|path| !path.split('/').any(|part| part.starts_with('.')));
    if !paths.iter().any(|path| path == SKILL_FILE) {
        return Err(Problem::new(format!("`{folder}` has no {SKILL_FILE}")));
    }
    paths
        .iter()
        .map(|path| Ok((format!("{name}/{path}"), files.read(&format!("{folder}/{path}"))?.text)))
        .collect()
}

fn skills(
    folders: &[String],
    at: &At<'_>,
    files: &dyn Files,
) -> Result<IndexMap<String, String>, Problem> {
    let mut installed = IndexMap::new();
    for (index, written) in folders.iter().enumerate() {
        let at = at.item(index);
        for (path, text) in skill(written, files).map_err(|problem| at.adopt(problem))? {
            if installed.insert(path, text).is_some() {
                return Err(at.problem(format!("a skill named as `{written}` stands twice")));
            }
        }
    }
    Ok(installed)
}
