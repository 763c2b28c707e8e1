//! What skills, plugins and programs have in common: their pages, read as the tools of a wording.

use serde_json::Value;

use super::names::check_name;
use crate::input::{File, Problem};
use crate::server::catalog::{Catalog, Listing, Server};
use crate::subject::{Page, SKILL_FILE, as_a_tool};

pub(super) fn wording(
    name: String,
    instructions: Option<String>,
    tools: Vec<Value>,
) -> Result<Server, Problem> {
    let catalog = Catalog::new(Listing { instructions, tools, other: Default::default() })
        .map_err(Problem::new)?;
    Ok(Server { name, catalog })
}

/// A skill, command or agent by its name and description. `unnamed` is its name if its front matter has none.
pub(super) fn page_as_a_tool(file: &File, unnamed: &str, prefix: &str) -> Result<Value, Problem> {
    let page = Page::read(file);
    let name = Some(page.field("name"))
        .filter(|name| check_name("skill", name, "-_.").is_ok())
        .unwrap_or(unnamed);
    check_name("skill", name, "-_.").map_err(|message| {
        file.problem(Some(1), format!("{message}; put such a `name` in its front matter"))
    })?;
    let description = if file.name.ends_with(SKILL_FILE) {
        page.description()
    } else {
        page.field("description").to_owned()
    };
    Ok(as_a_tool(&format!("{prefix}{name}"), &description))
}

/// The folder that `written` names, by itself or by its `file`.
pub(super) fn folder_of<'a>(written: &'a str, file: &str) -> &'a str {
    Some(written.strip_suffix(file).unwrap_or(written).trim_end_matches('/'))
        .filter(|folder| !folder.is_empty())
        .unwrap_or(".")
}
