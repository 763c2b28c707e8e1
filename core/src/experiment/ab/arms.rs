//! Variants that no suite holds: the control reworded, and one variant's changes taken one at a time.

use indexmap::IndexMap;
use serde_json::Value;

use crate::folder::Entry;
use crate::input::{File, Problem};
use crate::server::catalog::{Catalog, CatalogError, Tool};
use crate::subject::{Page, SKILL_FILE, Section, Subject, sections};
use crate::suite::{Suite, Variant};
use crate::task::check::{Check, ToolPattern};
use crate::{limits, text};

#[derive(Clone, Debug, Default)]
pub struct Rewording {
    pub catalog: Option<Catalog>,
    /// For a new catalog, pairs of a control tool's name and its new name. `None` means that the tool was removed.
    pub renamed: Vec<(String, Option<String>)>,
    /// A server's instructions, a program's note, an instruction file's text, or a skill's description or whole `SKILL.md`.
    pub instructions: Option<String>,
}

/// Makes a variant called `name` by applying `rewording` to `control`.
pub fn reword(
    suite: &Suite,
    control: &Variant,
    name: String,
    rewording: Rewording,
) -> Result<Variant, Problem> {
    if control.subject == Subject::Nothing
        || (rewording.catalog.is_some() && !control.subject.is_a_tool())
    {
        return Err(Problem::new("the suite has no such wording to replace"));
    }
    let mut variant = Variant { name, without: false, ..control.clone() };
    if let Some(catalog) = rewording.catalog {
        let mut known: IndexMap<&str, String> =
            catalog.names().map(|tool| (tool, control.control_name(tool).to_owned())).collect();
        let mut explained = Vec::new();
        for (old, _) in &rewording.renamed {
            let old_names = || control.server.catalog.names();
            if !old_names().any(|name| name == old) {
                return Err(Problem::new(format!(
                    "--renamed: the control has no tool `{old}`; {}",
                    text::suggest(old, old_names())
                )));
            }
            explained.push(control.control_name(old));
            if let Some(namesake) = known.get_mut(old.as_str()) {
                *namesake = format!("{old} (new)");
            }
        }
        for (old, new) in
            rewording.renamed.iter().filter_map(|(old, new)| Some((old, new.as_ref()?)))
        {
            let missing = || {
                format!(
                    "--renamed: the new catalog has no tool `{new}`; {}",
                    text::suggest(new, catalog.names())
                )
            };
            *known.get_mut(new.as_str()).ok_or_else(|| Problem::new(missing()))? =
                control.control_name(old).to_owned();
        }
        variant.renamed_from = known
            .into_iter()
            .filter(|(tool, known)| tool != known)
            .map(|(tool, known)| (tool.to_owned(), known))
            .collect();
        variant.server.catalog = catalog;
        // A catalog that only renamed a checked tool would otherwise score zero, and look like a loss.
        let lost = |tool: &&str| {
            let known = control.control_name(tool);
            !variant.serves(known)
                && !explained.contains(&known)
                && suite.checks().any(|check| names(check, known))
        };
        if let Some(tool) = control.server.catalog.names().find(lost) {
            return Err(Problem::new(format!(
                "the new catalog lacks `{tool}`, which a check names; say what became of it, \
                 with `--renamed {tool}=NEW_NAME`, or `--renamed {tool}=` if it is gone"
            )));
        }
    }
    match (rewording.instructions, &mut variant.subject) {
        (None, _) => {}
        (Some(text), Subject::Skill(files)) => {
            let page = Page::read(&File::new("", &*text));
            let skill = &mut variant.server.catalog.tools[0];
            let description =
                if page.fields.is_empty() { text.trim() } else { page.field("description") };
            *skill = skill.reworded(skill.name(), description).map_err(Problem::new)?;
            if !page.fields.is_empty() {
                files.insert(SKILL_FILE, Entry::text(&text));
            }
        }
        (Some(_), Subject::Plugin(plugin)) if plugin.servers.is_empty() => {
            return Err(Problem::new(
                "this plugin has no server to take instructions; reword its skills in a variant, under `tools`",
            ));
        }
        (text, _) => variant.server.catalog.instructions = text,
    }
    Ok(variant)
}

/// `current` as `earlier` worded it. `renamed` has pairs of a tool's earlier name and its present one.
pub fn as_it_was(
    suite: &Suite,
    current: &Variant,
    earlier: Variant,
    renamed: &[(String, Option<String>)],
) -> Result<Variant, Problem> {
    let now = &current.server.catalog;
    let then = &earlier.server.catalog;
    let mut variant = Variant { renamed_from: Default::default(), ..current.clone() };
    for (old, new) in renamed {
        if then.tool(old).is_none() || new.as_ref().is_some_and(|new| now.tool(new).is_none()) {
            return Err(Problem::new(format!(
                "--renamed: `{old}` must be a tool of the commit, and its new name a tool of the suite"
            )));
        }
        variant
            .renamed_from
            .extend(new.iter().map(|new| (old.clone(), current.control_name(new).to_owned())));
    }
    let gone = then
        .names()
        .find(|old| now.tool(old).is_none() && renamed.iter().all(|(named, _)| named != old));
    variant.renamed_from.extend(
        current.renamed_from.clone().into_iter().filter(|(name, _)| then.tool(name).is_some()),
    );
    variant.server.catalog = then.clone();
    variant.server.name = earlier.server.name.clone();
    // A checked tool that was only renamed would otherwise score zero, and its new name look like a gain.
    let is_new_and_checked = |tool: &&str| {
        let known = current.control_name(tool);
        !variant.serves(known) && suite.checks().any(|check| names(check, known))
    };
    if let Some((old, new)) = gone.zip(now.names().find(is_new_and_checked)) {
        return Err(Problem::new(format!(
            "`{old}` is gone, and a check names the new `{new}`; say what became of it, with `--renamed {old}={new}`, or `--renamed {old}=` if it was removed"
        )));
    }
    variant.setup.files = earlier.setup.files;
    variant.setup.skills = earlier.setup.skills;
    Ok(Variant { subject: earlier.subject, ..variant })
}

fn names(check: &Check, tool: &str) -> bool {
    check.contains(&|check| check.tools().contains(&ToolPattern::Own(Some(tool.to_owned()))))
}

/// A variant's tools by the names that checks know, in its order.
pub(super) fn tools_of(variant: &Variant) -> IndexMap<&str, &Tool> {
    variant
        .server
        .catalog
        .tools
        .iter()
        .map(|tool| (variant.control_name(tool.name()), tool))
        .collect()
}

/// Pairs of the name that checks use for a tool, and the tool's JSON.
type Tools<'a> = Vec<(&'a str, Value)>;

fn with_tools(control: &Variant, tools: Tools<'_>) -> Result<Variant, CatalogError> {
    let mut arm = control.clone();
    let renamed = tools.iter().filter_map(|(known, json)| {
        Some((json["name"].as_str().filter(|name| name != known)?, *known))
    });
    arm.renamed_from = renamed.map(|(name, known)| (name.to_owned(), known.to_owned())).collect();
    arm.server.catalog.tools =
        tools.into_iter().map(|(_, json)| Tool::new(json)).collect::<Result<_, _>>()?;
    match arm.subject.is_a_tool() {
        true => arm.server.catalog.validate().map(|()| arm),
        false => Ok(arm),
    }
}

/// One arm for each kind of thing that `variant` changes: the control with that change alone.
pub fn ablate(control: &Variant, variant: &Variant) -> Result<Vec<Variant>, Problem> {
    if variant.subject.noun() != control.subject.noun() || variant.without || control.without {
        return Ok(Vec::new());
    }
    let before = tools_of(control);
    let after = tools_of(variant);
    let with = |tool: &Tool, field: &str, from: &Tool| {
        let mut json = tool.json().as_object().cloned().unwrap_or_default();
        match from.json().get(field) {
            Some(value) => json.insert(field.to_owned(), value.clone()),
            None => json.shift_remove(field),
        };
        Value::Object(json)
    };
    let field = |field| {
        before
            .iter()
            .map(|(known, tool)| (*known, with(tool, field, after.get(known).unwrap_or(tool))))
            .collect()
    };
    let unchanged = || before.iter().map(|(known, tool)| (*known, tool.json().clone())).collect();
    // All else about the tools: which there are, their order, and their other fields.
    let rest = after.iter().map(|(known, tool)| {
        let old = before.get(known).unwrap_or(tool);
        Ok((*known, with(&Tool::new(with(tool, "name", old))?, "description", old)))
    });
    let rest = rest.collect::<Result<_, CatalogError>>().map_err(Problem::new)?;

    type Borrow = fn(&mut Variant, &Variant);
    let parts: [(&str, Tools<'_>, Borrow); 8] = [
        ("instructions", unchanged(), |arm, new| {
            arm.server.catalog.instructions.clone_from(&new.server.catalog.instructions)
        }),
        ("names", field("name"), |arm, new| arm.server.name.clone_from(&new.server.name)),
        ("descriptions", field("description"), |_, _| {}),
        ("tools", rest, |_, _| {}),
        ("files", unchanged(), |arm, new| arm.subject.clone_from(&new.subject)),
        ("replies", unchanged(), |arm, new| arm.replies.clone_from(&new.replies)),
        ("skills", unchanged(), |arm, new| arm.setup.skills.clone_from(&new.setup.skills)),
        ("setup", unchanged(), |arm, new| {
            arm.setup =
                crate::harness::Setup { skills: arm.setup.skills.clone(), ..new.setup.clone() }
        }),
    ];
    let mut arms = Vec::new();
    for (part, tools, change) in parts {
        let mut arm = with_tools(control, tools).map_err(|error| {
            Problem::new(format!("with only the {part} of `{}` changed, {error}", variant.name))
        })?;
        change(&mut arm, variant);
        if arm != *control {
            arms.push(Variant { name: format!("{}:{part}", variant.name), ..arm });
        }
    }
    Ok(arms)
}

/// One arm for each section of the control's instructions, or of its skill's body, without that section.
pub fn without_each_section(control: &Variant) -> Result<Vec<Variant>, Problem> {
    let page = control.subject.files().and_then(|files| files.file(SKILL_FILE)?.bytes());
    let page = page.filter(|_| matches!(control.subject, Subject::Skill(_)));
    let page = page.map(|bytes| File::decode(SKILL_FILE, bytes)).transpose()?;
    let whole =
        page.as_ref().map(|file| &file.text).or(control.server.catalog.instructions.as_ref());
    let whole = whole.map_or("", String::as_str);
    let body = page.as_ref().map_or(whole.len(), |file| Page::read(file).body.len());
    let (front, body) = whole.split_at(whole.len() - body);
    let mut arms: Vec<Variant> = Vec::new();
    for (section, rest) in sections(body) {
        let numbered = (2..).map(|number| format!("{} ({number})", section.title));
        let is_free = |title: &String| {
            arms.iter().flat_map(|arm| &arm.lacks).all(|other| other.title != *title)
        };
        let title =
            [section.title.clone()].into_iter().chain(numbered).find(is_free).unwrap_or_default();
        let name = format!("without {title}");
        let mut arm =
            Variant { name, lacks: Some(Section { title, ..section }), ..control.clone() };
        match &mut arm.subject {
            Subject::Skill(files) => {
                files.insert(SKILL_FILE, Entry::text(&format!("{front}{rest}\n")))
            }
            _ => arm.server.catalog.instructions = Some(rest),
        }
        arms.push(arm);
    }
    match arms.len() {
        2..limits::VARIANTS => Ok(arms),
        found => Err(Problem::new(format!(
            "--sections needs from 2 to {} sections, and the {} has {found}; a section starts at a Markdown heading",
            limits::VARIANTS - 1,
            control.subject.noun()
        ))),
    }
}
