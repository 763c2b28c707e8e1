//! What an agent or a variant changes about the harness: variables, arguments, settings, files and skills.

use super::Files;
use super::format::{self, FromFile, TextOr};
use super::names::check_name;
use super::subjects::skill_folder;
use crate::folder::{Entry, Folder, check_relative};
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
        Ok((path.clone(), Entry::text(&text)))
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

/// Reads a skill, which is a folder with a `SKILL.md`. Its files' paths start with the folder's name.
pub fn skill(written: &str, files: &dyn Files) -> Result<Folder, Problem> {
    let folder = written.trim_end_matches(SKILL_FILE).trim_end_matches('/');
    let name = folder.rsplit('/').next().unwrap_or(folder);
    check_name("skill's folder", name, "-_.").map_err(Problem::new)?;
    let mut own = skill_folder(folder, files)?;
    own.insert(SKILL_FILE, Entry::text(&files.read(&format!("{folder}/{SKILL_FILE}"))?.text));
    let mut skill = Folder::default();
    skill.add(name, &own);
    Ok(skill)
}

fn skills(folders: &[String], at: &At<'_>, files: &dyn Files) -> Result<Folder, Problem> {
    let mut installed = Folder::default();
    for (index, written) in folders.iter().enumerate() {
        let at = at.item(index);
        let skill = skill(written, files).map_err(|problem| at.adopt(problem))?;
        if skill.entries().any(|(path, _)| installed.entry(path).is_some()) {
            return Err(at.problem(format!("a skill named as `{written}` stands twice")));
        }
        installed.add(".", &skill);
    }
    Ok(installed)
}
