//! Applies each variant's changes to the server's catalog.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde_json::json;

use super::format::{self, TextOr};
use super::names::{check_label, check_server_name};
use super::tools::no_such_tool;
use super::{Files, Variant, servers};
use crate::input::{At, Problem};
use crate::limits;
use crate::server::catalog::{Catalog, Server, Tool};
use crate::server::replies::Replies;
use crate::subject::{Subject, cli};

/// A tool, beside the name by which checks know it.
type Known = (String, Tool);

pub(super) fn resolve(
    raw: &IndexMap<String, Option<format::Variant>>,
    base: &Variant,
    at: &At<'_>,
    files: &dyn Files,
) -> Result<Vec<Variant>, Problem> {
    if raw.is_empty() {
        return Ok(vec![base.clone()]);
    }
    if raw.len() > limits::VARIANTS {
        return Err(at.problem(format!(
            "there are {} variants, and the limit is {}",
            raw.len(),
            limits::VARIANTS
        )));
    }
    let no_changes = format::Variant::default();
    let resolve = |(name, raw): (&String, &Option<format::Variant>)| {
        variant(name, raw.as_ref().unwrap_or(&no_changes), base, &at.key(name), files)
    };
    raw.iter().map(resolve).collect()
}

fn variant(
    name: &str,
    raw: &format::Variant,
    suites: &Variant,
    at: &At<'_>,
    files: &dyn Files,
) -> Result<Variant, Problem> {
    check_label("a variant's name", name).map_err(|message| at.problem(message))?;
    let read =
        |key: &str, path: &str| files.read(path).map_err(|problem| at.key(key).adopt(problem));
    let own = servers::subject(&raw.subject_keys(), None, at, files)?;
    if own.as_ref().is_some_and(|(_, real)| real.live.is_some() || real.inside.is_some()) {
        return Err(at.key("server").problem("only the suite's own `server` can be live"));
    }
    let Variant { subject, server: base, .. } = own.as_ref().map_or(suites, |(own, _)| own);
    refuse_overridden(raw, subject, at)?;
    let mut catalog = match &raw.catalog {
        Some(path) => read("catalog", path)?.catalog()?,
        None if raw.renamed.is_empty() || own.is_some() => base.catalog.clone(),
        None => {
            let message = "`renamed` explains a replacement `catalog`; to rename a tool, write `tools: {OLD: {name: NEW}}`";
            return Err(at.key("renamed").problem(message));
        }
    };
    let mut tools = identify(raw, &suites.server.catalog, &catalog, &at.key("renamed"))?;
    patch(raw, &mut tools, &at.key("tools"))?;
    reword(raw, subject, &mut tools, at, files)?;
    reorder(raw, &mut tools, &at.key("order"))?;

    let renamed = tools.iter().filter(|(known, tool)| known != tool.name());
    let renamed_from =
        renamed.map(|(known, tool)| (tool.name().to_owned(), known.clone())).collect();
    catalog.tools = tools.into_iter().map(|(_, tool)| tool).collect();
    if subject.is_a_tool() {
        catalog.validate().map_err(|error| at.key("tools").problem(error))?;
    }
    match raw.instructions.as_ref().or(raw.note.as_ref()) {
        None => {}
        Some(None) => catalog.instructions = None,
        Some(Some(TextOr::Text(text)))
            if !text.contains(char::is_whitespace) && files.read(text).is_ok() =>
        {
            let message = format!(
                "this would make the file's name the instructions; write `{{file: {text}}}`"
            );
            return Err(at.key("instructions").problem(message));
        }
        Some(Some(TextOr::Text(text))) => catalog.instructions = Some(text.clone()),
        Some(Some(TextOr::Other(from))) => {
            catalog.instructions = Some(read("instructions", &from.file)?.instructions())
        }
    }
    let server = Server { name: raw.server_name.as_ref().unwrap_or(&base.name).clone(), catalog };
    check_server_name(&server.name).map_err(|message| at.key("server_name").problem(message))?;
    Ok(Variant {
        name: name.to_owned(),
        subject: subject.clone(),
        without: raw.without,
        lacks: None,
        decoys: None,
        server,
        renamed_from,
        replies: Replies::default(),
        setup: super::setup::resolve(&raw.setup(), at, files)?,
    })
}

/// Refuses a key that another key, or the kind of subject, would leave with no effect.
fn refuse_overridden(raw: &format::Variant, subject: &Subject, at: &At<'_>) -> Result<(), Problem> {
    let is_a_skill = matches!(subject, Subject::Skill(_));
    let has_no_tools = !subject.is_a_tool();
    let rewords_tools = raw.catalog.is_some()
        || !raw.tools.is_empty()
        || raw.order.is_some()
        || raw.replies.is_some()
        || raw.server_name.is_some();
    let rewords = rewords_tools
        || raw.replaces_the_tools()
        || raw.instructions.is_some()
        || raw.note.is_some()
        || raw.description.is_some()
        || raw.help.is_some();
    let overridden = [
        (
            "without",
            raw.without && *subject == Subject::Nothing,
            "the suite has no subject to leave out",
        ),
        (
            "without",
            raw.without && rewords,
            "this variant also changes the subject that it leaves out",
        ),
        (
            "instructions",
            raw.instructions.is_some() && *subject == Subject::Nothing,
            "the suite has no subject; name one with `agents_md`",
        ),
        (
            "tools",
            rewords_tools && has_no_tools,
            "this subject has no tools to name, change or answer",
        ),
        (
            "catalog",
            raw.catalog.is_some() && raw.server.is_some(),
            "it would replace the catalog of this variant's `server`; keep one of the two",
        ),
        (
            "note",
            raw.note.is_some() && raw.instructions.is_some(),
            "`instructions` sets the same text; keep one of the two",
        ),
        ("replies", raw.replies.is_some() && is_a_skill, "a skill has no calls to answer"),
        ("order", raw.order.is_some() && is_a_skill, "a skill has no tools to put in order"),
    ];
    match overridden.into_iter().find(|(_, is_overridden, _)| *is_overridden) {
        Some((key, _, why)) => {
            Err(at.key(key).problem(format!("`{key}` cannot stand here: {why}")))
        }
        None => Ok(()),
    }
}

/// Applies the keys that are for one kind of subject, and refuses them for the others.
fn reword(
    raw: &format::Variant,
    subject: &Subject,
    tools: &mut [Known],
    at: &At<'_>,
    files: &dyn Files,
) -> Result<(), Problem> {
    let is_a_skill = matches!(subject, Subject::Skill(_));
    let is_a_program = *subject == Subject::Cli;
    let has_no_server =
        is_a_skill || matches!(subject, Subject::Plugin(plugin) if plugin.servers.is_empty());
    let misplaced = [
        ("description", raw.description.is_some() && !is_a_skill),
        ("help", raw.help.is_some() && !is_a_program),
        ("note", raw.note.is_some() && !is_a_program),
        ("instructions", raw.instructions.is_some() && has_no_server),
    ];
    if let Some((key, _)) = misplaced.into_iter().find(|(_, is_misplaced)| *is_misplaced) {
        let advice = if is_a_skill {
            "write `description`"
        } else if !subject.is_a_tool() {
            "write `instructions`"
        } else {
            "write `tools: {NAME: {description: …}}`"
        };
        return Err(at
            .key(key)
            .problem(format!("the {} has no `{key}` of its own; {advice}", subject.noun())));
    }
    let text = match raw.description.as_ref().or(raw.help.as_ref()) {
        None => None,
        Some(TextOr::Text(text)) => Some(text.clone()),
        Some(TextOr::Other(from)) => {
            Some(files.read(&from.file).map_err(|problem| at.adopt(problem))?.instructions())
        }
    };
    for (known, tool) in
        tools.iter_mut().filter(|(known, _)| is_a_skill || (is_a_program && known == cli::HELP))
    {
        let name = raw.server_name.as_deref().filter(|_| is_a_skill).unwrap_or(tool.name());
        let reworded = tool.reworded(name, text.as_deref().unwrap_or(tool.description()));
        *tool = reworded.map_err(|error| at.problem(format!("in `{known}`, {error}")))?;
    }
    Ok(())
}

fn identify(
    raw: &format::Variant,
    base: &Catalog,
    catalog: &Catalog,
    at: &At<'_>,
) -> Result<Vec<Known>, Problem> {
    let mut old_names: BTreeMap<&str, &str> = BTreeMap::new();
    for (old, new) in &raw.renamed {
        if base.tool(old).is_none() {
            return Err(at.key(old).problem(no_such_tool(
                "the server's catalog",
                old,
                base.names(),
            )));
        }
        let Some(new) = new else { continue };
        if catalog.tool(new).is_none() {
            return Err(at.key(old).problem(no_such_tool(
                "the replacement catalog",
                new,
                catalog.names(),
            )));
        }
        if let Some(other) = old_names.insert(new, old) {
            return Err(at.key(old).problem(format!(
                "both `{other}` and `{old}` are renamed to `{new}`; make one null"
            )));
        }
    }
    let known = |tool: &Tool| match old_names.get(tool.name()) {
        Some(old) => (*old).to_owned(),
        // The name has passed to another tool, which checks on the old one must not count.
        None if raw.renamed.contains_key(tool.name()) => format!("{} (new)", tool.name()),
        None => tool.name().to_owned(),
    };
    Ok(catalog.tools.iter().map(|tool| (known(tool), tool.clone())).collect())
}

fn patch(raw: &format::Variant, tools: &mut Vec<Known>, at: &At<'_>) -> Result<(), Problem> {
    // Keys are the names before any patch, so two tools can swap names.
    let mut patched: IndexMap<String, Known> =
        tools.drain(..).map(|known| (known.1.name().to_owned(), known)).collect();
    for (name, changes) in &raw.tools {
        let at = at.key(name);
        let missing = || no_such_tool("the catalog", name, patched.keys().map(String::as_str));
        let (known, mut json) = match (patched.get(name), changes) {
            (None, None) => return Err(at.problem(missing())),
            (Some(_), None) => {
                patched.shift_remove(name);
                continue;
            }
            (Some((known, tool)), Some(_)) => (known.clone(), tool.json().clone()),
            (None, Some(changes)) => {
                // A misspelt name would quietly add a tool, and leave the real one in its old words.
                let near =
                    patched.keys().any(|other| strsim::damerau_levenshtein(name, other) <= 2);
                if !changes.contains_key("inputSchema") && (near || changes.contains_key("name")) {
                    return Err(at.problem(format!(
                        "{} To add a tool, give it an `inputSchema`.",
                        missing()
                    )));
                }
                (name.clone(), json!({"name": name}))
            }
        };
        let changes = changes.clone().unwrap_or_default();
        if let Some((key, field)) =
            changes.keys().find_map(|key| Some((key, misspelt_field(key, &json)?)))
        {
            return Err(at
                .key(key)
                .problem(format!("tools have no field `{key}`; did you mean `{field}`?")));
        }
        json_patch::merge(&mut json, &changes.into());
        patched.insert(name.clone(), (known, Tool::new(json).map_err(|error| at.problem(error))?));
    }
    tools.extend(patched.into_values());
    Ok(())
}

/// The MCP field that `key` seems to misspell. Any field may be set, but a misspelt one would
/// change nothing that a model sees.
fn misspelt_field(key: &str, tool: &serde_json::Value) -> Option<&'static str> {
    let fields =
        ["name", "title", "description", "inputSchema", "outputSchema", "annotations", "_meta"];
    let near = |field: &&str| {
        strsim::damerau_levenshtein(&key.to_lowercase(), &field.to_lowercase())
            <= 1 + field.len() / 8
    };
    fields.into_iter().find(near).filter(|_| !fields.contains(&key) && tool.get(key).is_none())
}

/// Applies `order`: the tools that it names come first, and the rest keep their order.
fn reorder(raw: &format::Variant, tools: &mut [Known], at: &At<'_>) -> Result<(), Problem> {
    for (place, name) in raw.order.iter().flat_map(|order| &order.0).enumerate() {
        let served = tools.iter().position(|(_, tool)| tool.name() == name);
        match served.or_else(|| tools.iter().position(|(known, _)| known == name)) {
            Some(from) if from >= place => tools[place..=from].rotate_right(1),
            Some(_) => return Err(at.item(place).problem(format!("`{name}` stands twice"))),
            None => {
                let names = tools.iter().map(|(_, tool)| tool.name());
                return Err(at.item(place).problem(no_such_tool("the catalog", name, names)));
            }
        }
    }
    Ok(())
}
