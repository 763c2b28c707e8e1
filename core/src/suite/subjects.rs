//! The keys `skill`, `plugin`, `cli` and `agents_md`, which put something other than a server under test.

use indexmap::IndexMap;

use super::format::{self, TextOr};
use super::names::check_name;
use super::pages::{folder_of, page_as_a_tool, wording};
use super::plugins::plugin_subject;
use super::{Files, Selection, Variant};
use crate::folder::{Entry, Folder};
use crate::input::{At, Problem};
use crate::server::catalog::{Catalog, Server};
use crate::subject::{INSTRUCTION_FILES, Import, SKILL_FILE, Subject, cli, imports_in};

/// Reads the skill whose folder, or `SKILL.md`, is `written`.
pub fn skill_subject(written: &str, files: &dyn Files) -> Result<Variant, Problem> {
    let folder = folder_of(written, SKILL_FILE);
    let contents = skill_folder(folder, files)?;
    let tool = page_as_a_tool(
        &files.read(&format!("{folder}/{SKILL_FILE}"))?,
        &files.name_of(folder),
        "",
    )?;
    let name = tool["name"].as_str().unwrap_or_default().to_owned();
    Ok(Variant::of(Subject::Skill(contents), wording(name, None, vec![tool])?))
}

/// Reads the instruction file `written`. Whatever its name, each harness gets it under the one that it reads.
pub fn agents_md_subject(written: &str, files: &dyn Files) -> Result<Variant, Problem> {
    let file = files.read(written)?;
    if file.text.trim().is_empty() {
        return Err(Problem::new(format!("`{written}` is empty")));
    }
    // Runs get no instruction file but the one under test.
    let is_removed = |own: &Import| {
        let path = own.path.trim_start_matches("./").trim_start_matches("../");
        INSTRUCTION_FILES.contains(&path) && !written.ends_with(path)
    };
    if let Some(Import { path, offset }) = imports_in(&file.text).into_iter().find(is_removed) {
        let message = format!(
            "it imports `{path}`, which no run would have; test that file, and pickrate gives it to each harness under the name that it reads"
        );
        return Err(file.problem(Some(file.line_at(offset)), message));
    }
    let catalog = Catalog::of_instructions(Some(file.instructions()));
    Ok(Variant::of(Subject::AgentsMd, Server { name: INSTRUCTION_FILES[0].into(), catalog }))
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
        return Err(at.problem(
            "only one of `server`, `skill`, `plugin`, `cli` and `agents_md` can be under test; to \
             compare two, make them `variants`",
        ));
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
