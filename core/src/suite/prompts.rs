//! A suite's prompts, from its own file or from a table.

use std::collections::HashMap;

use super::format::{self, TextOr};
use super::metrics::Resolver;
use super::names::check_label;
use super::{Files, nulls, table, workspace};
use crate::input::{At, Problem, yaml};
use crate::task::prompt::{Class, Prompt};
use crate::{limits, text};

pub(super) fn resolve(
    raw: &TextOr<format::Prompts>,
    at: &At<'_>,
    files: &dyn Files,
    workspaces: &workspace::Reader<'_>,
    checks: &mut Resolver<'_>,
) -> Result<Vec<Prompt>, Problem> {
    match raw {
        TextOr::Text(path) => {
            let file = files.read(path).map_err(|problem| at.adopt(problem))?;
            if [".yaml", ".yml"].iter().any(|ending| path.to_lowercase().ends_with(ending)) {
                let lists = TextOr::Other(yaml::parse(&file)?);
                let root = At::root(&file);
                nulls::check(&root)?;
                return resolve(&lists, &root, files, workspaces, checks);
            }
            let rows = table::read(&file)?;
            let entries =
                rows.iter().map(|row| (row.class, &row.prompt, At::line(&file, row.line)));
            collect(entries.collect(), workspaces, checks)?
                .ok_or_else(|| file.problem(None, "there are no prompts below the header"))
        }
        TextOr::Other(lists) => {
            let mut entries = Vec::new();
            for (class, list) in
                Class::OF_USE.into_iter().zip([&lists.direct, &lists.indirect, &lists.negative])
            {
                let at = at.key(class.name());
                entries.extend(
                    list.iter()
                        .flatten()
                        .enumerate()
                        .map(|(index, entry)| (class, &entry.0, at.item(index))),
                );
            }
            refuse_accidental_comments(&entries, at)?;
            let none = || {
                at.problem(
                    "there are no prompts; list some under `direct`, `indirect` and `negative`",
                )
            };
            collect(entries, workspaces, checks)?.ok_or_else(none)
        }
    }
}

pub(super) type Entry<'a> = (Class, &'a format::Prompt, At<'a>);

/// Resolves the entries into prompts, and refuses repeated ids. `None` if there are no entries.
fn collect(
    entries: Vec<Entry<'_>>,
    workspaces: &workspace::Reader<'_>,
    checks: &mut Resolver<'_>,
) -> Result<Option<Vec<Prompt>>, Problem> {
    if let Some((_, _, at)) = entries.get(limits::PROMPTS) {
        return Err(at.problem(format!(
            "there are {} prompts, and the limit is {}",
            entries.len(),
            limits::PROMPTS
        )));
    }
    let mut prompts = Vec::new();
    let mut places: HashMap<String, &At<'_>> = HashMap::new();
    for (class, raw, at) in &entries {
        let prompt = prompt(*class, raw, &raw.text, at, workspaces, checks)?;
        if let Some(first) = places.insert(prompt.id.clone(), at) {
            let first = first
                .line_number()
                .map(|line| format!(", first on line {line}"))
                .unwrap_or_default();
            return Err(at.problem(match raw.id {
                Some(_) => {
                    format!("the id `{}` stands twice{first}; give each prompt its own", prompt.id)
                }
                None => format!(
                    "this prompt stands twice{first}; remove one, and raise `repeats` for more runs"
                ),
            }));
        }
        prompts.push(prompt);
    }
    Ok(Some(prompts).filter(|prompts| !prompts.is_empty()))
}

/// `text` is that of `raw`, unless a file gives it.
pub(super) fn prompt(
    class: Class,
    raw: &format::Prompt,
    text: &str,
    at: &At<'_>,
    workspaces: &workspace::Reader<'_>,
    checks: &mut Resolver<'_>,
) -> Result<Prompt, Problem> {
    if text.trim().is_empty() {
        return Err(at.problem("the prompt has no text"));
    }
    if text.len() > limits::PROMPT_BYTES {
        return Err(at.problem(format!(
            "the prompt is over the limit of {} KiB",
            limits::PROMPT_BYTES >> 10
        )));
    }
    check_conversation(raw, at)?;
    let id = raw.id.clone().unwrap_or_else(|| Prompt::default_id(text));
    check_label("a prompt's id", &id).map_err(|message| at.key("id").problem(message))?;
    let mut tags: Vec<String> = Vec::new();
    for tag in &raw.tags.0 {
        check_label("a tag", tag).map_err(|message| at.key("tags").problem(message))?;
        if !tags.contains(tag) {
            tags.push(tag.clone());
        }
    }
    Ok(Prompt {
        id,
        class,
        text: text.to_owned(),
        tags,
        expect: checks.expectations(raw, at)?,
        holdout: raw.holdout,
        workspace: workspaces.resolve(
            raw.workspace.as_ref(),
            class == Class::Task,
            &at.key("workspace"),
        )?,
        then: raw.then.0.clone(),
        goal: raw.goal.clone(),
        task: None,
    })
}

fn check_conversation(raw: &format::Prompt, at: &At<'_>) -> Result<(), Problem> {
    let key = if raw.goal.is_some() { "goal" } else { "then" };
    let texts = || raw.then.0.iter().chain(&raw.goal);
    let message = if raw.goal.is_some() && !raw.then.0.is_empty() {
        "a prompt has either scripted messages in `then`, or a `goal` for the simulated user"
            .to_owned()
    } else if raw.then.0.len() > limits::FOLLOW_UPS {
        format!("`then` has {} messages, and the limit is {}", raw.then.0.len(), limits::FOLLOW_UPS)
    } else if texts().any(|text| text.trim().is_empty() || text.len() > limits::PROMPT_BYTES) {
        format!("`{key}` needs text, of up to {} KiB", limits::PROMPT_BYTES >> 10)
    } else {
        return Ok(());
    };
    Err(at.key(key).problem(message))
}

/// In `- Close issue #42`, YAML drops `#42` as a comment, and the agent would be asked something else.
pub(super) fn refuse_accidental_comments(
    entries: &[Entry<'_>],
    at: &At<'_>,
) -> Result<(), Problem> {
    let texts: std::collections::HashSet<&str> =
        entries.iter().map(|(_, raw, _)| raw.text.as_str()).collect();
    for (index, line) in at.file.text.lines().enumerate() {
        let Some((before, comment)) = line.split_once(" #") else { continue };
        let kept = before.trim().trim_start_matches("- ").trim_start_matches("text:").trim();
        if comment.starts_with(|c: char| !c.is_whitespace()) && texts.contains(kept) {
            let lost = text::brief(comment, 30);
            let message = format!(
                "YAML drops `#{lost}` as a comment; put quotes round the prompt, or a space after the `#`"
            );
            return Err(at.file.problem(Some(index + 1), message));
        }
    }
    Ok(())
}
