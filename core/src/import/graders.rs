//! The graders of `claude plugin eval`, as checks.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use crate::input::Pattern;

pub(super) enum Carried {
    /// The subject must be used, by this tool if only one will do.
    Wanted(Option<String>),
    /// This tool of the subject must not be used, or with `None` none of them.
    Forbidden(Option<String>),
    Check(Value),
}

/// The error says why the grader has no equal here.
pub(super) fn carry(grader: &Value) -> Result<Carried, String> {
    let text = |key: &str| {
        grader[key].as_str().ok_or_else(|| format!("its `{key}` is missing, or is not text"))
    };
    let check = match text("type")? {
        "tool_used" => return tool_used(grader, text("tool")?),
        "tool_order" => {
            json!({"in_order": [tool_name(text("before")?)?, tool_name(text("after")?)?]})
        }
        "regex" => regex(grader, text("pattern")?)?,
        "file_exists" if text("path")?.contains(['*', '?', '[', '{']) => {
            return Err("a `file` check takes one path, and no glob".into());
        }
        "file_exists" => unless(grader["exists"] == false, json!({"file": text("path")?})),
        "llm" if grader["focus"].is_object() || grader["focus"] == "files" => {
            return Err("the judge is not shown files".into());
        }
        "llm" => {
            json!({"judge": format!("Does the run pass by these criteria?\n{}", text("criteria")?)})
        }
        "baseline" => return Err("no check compares a run with a saved one".into()),
        other => return Err(format!("the type `{other}` is unknown")),
    };
    Ok(Carried::Check(check))
}

fn tool_used(grader: &Value, tool: &str) -> Result<Carried, String> {
    let min = grader["min"].as_u64().unwrap_or(1);
    let max = grader["max"].as_u64();
    let input = grader["input_match"].as_str();
    let is_a_skill = tool == "Skill";
    let is_served = tool.starts_with("mcp__") && input.is_none();
    match (min, max) {
        (_, Some(0)) if is_a_skill => Ok(Carried::Forbidden(input.and_then(only_skill))),
        (_, Some(0)) if is_served => Ok(Carried::Forbidden(Some(tool_name(tool)?))),
        (1, None) if is_a_skill => Ok(Carried::Wanted(input.and_then(only_skill))),
        (1, None) if is_served => Ok(Carried::Wanted(Some(tool_name(tool)?))),
        _ if input.is_some() => Err("`input_match` is a regex over all the arguments; write \
                                     `with` for the one that matters"
            .into()),
        (_, Some(0)) => Ok(Carried::Check(json!({"not": {"called": tool_name(tool)?}}))),
        (_, None) => Ok(Carried::Check(json!({"called": tool_name(tool)?, "times": {"min": min}}))),
        (_, Some(max)) => Ok(Carried::Check(
            json!({"called": tool_name(tool)?, "times": {"min": min, "max": max}}),
        )),
    }
}

/// The skill that an `input_match` ends with, as in `"skill"\s*:\s*"(?:acme:)?billing"`, unless it could fit several.
fn only_skill(pattern: &str) -> Option<String> {
    static NAMED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?:^|[":^]|\)\?|\\b)(\w[\w-]*)(?:"|\$|\\b)*$"#).expect("a valid pattern")
    });
    Some(NAMED.captures(pattern).filter(|_| !pattern.contains('|'))?[1].to_owned())
}

fn tool_name(tool: &str) -> Result<String, String> {
    match tool.strip_prefix("mcp__") {
        Some(served) => served
            .split_once("__")
            .map(|(_, name)| name.to_owned())
            .ok_or_else(|| format!("`{tool}` names no tool")),
        None => Ok(format!("builtin/{tool}")),
    }
}

fn regex(grader: &Value, pattern: &str) -> Result<Value, String> {
    let flags = String::from_iter(
        grader["flags"].as_str().unwrap_or_default().chars().filter(|flag| "ims".contains(*flag)),
    );
    let pattern =
        if flags.is_empty() { pattern.to_owned() } else { format!("(?{flags}){pattern}") };
    Pattern::new(&pattern)
        .map_err(|_| "its regex has a form that pickrate does not read, such as a look-behind")?;
    let check = match &grader["target"] {
        target if target.is_null() || target == "last_message" => {
            json!({"reply": {"regex": pattern}})
        }
        target if target["path"].is_string() => {
            json!({"file": {"path": target["path"], "regex": pattern}})
        }
        target => return Err(format!("no check searches the target {target}")),
    };
    match grader["match"].as_str().unwrap_or("contains") {
        how @ ("contains" | "not_contains") => Ok(unless(how == "not_contains", check)),
        _ => Err("no check counts a regex's matches".into()),
    }
}

fn unless(is_negated: bool, check: Value) -> Value {
    if is_negated { json!({"not": check}) } else { check }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_skill_is_named_only_by_a_pattern_that_fits_no_other() {
        for (pattern, skill) in [
            (r#""skill"\s*:\s*"(?:acme:)?billing""#, Some("billing")),
            (r"\bpdf-proof\b", Some("pdf-proof")),
            ("pdf.proof", None),
            ("billing|proofs", None),
        ] {
            assert_eq!(super::only_skill(pattern).as_deref(), skill, "{pattern}");
        }
    }
}
