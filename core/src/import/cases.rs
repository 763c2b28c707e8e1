//! One `claude plugin eval` case, as a prompt.

use serde_json::{Map, Value, json};

use super::graders::{self, Carried};
use super::{Imported, Sought, names};
use crate::input::{File, Problem, yaml};
use crate::subject::Page;
use crate::task::prompt::{Class, GUESSED_TAG};

/// A folder with either of these is a case.
pub const CASE_FILES: [&str; 2] = ["prompt.md", "case.yaml"];

/// Keys that change what a run is given, and that no prompt has a place for.
const SETTINGS: [&str; 5] =
    ["append_system_prompt", "env", "scaffold_script", "history_file", "add_dirs"];

/// A grader's name, and its keys.
type Grader = (String, Value);

pub struct CaseFiles {
    pub folder_name: String,
    pub prompt: Option<File>,
    pub case: Option<File>,
    /// Each grader's name and file.
    pub graders: Vec<(String, File)>,
    pub has_mocks: bool,
}

pub struct Converted {
    pub prompt: Imported,
    /// Each grader or setting that was not carried over, with the reason.
    pub left_out: Vec<String>,
}

impl CaseFiles {
    pub fn convert(&self, subject: Option<&Sought>) -> Result<Converted, Problem> {
        let (keys, graders) = self.read()?;
        let text = keys.get("prompt").and_then(Value::as_str).unwrap_or_default().trim();
        if let Some(file) = self.prompt.as_ref().or(self.case.as_ref()).filter(|_| text.is_empty())
        {
            return Err(file.problem(Some(1), "this case has no prompt"));
        }
        let id = keys.get("name").and_then(Value::as_str).unwrap_or(&self.folder_name);
        let tags = keys
            .get("tags")
            .and_then(Value::as_array)
            .into_iter()
            .flatten()
            .filter_map(Value::as_str);
        let mut prompt = Imported {
            id: Some(id.to_owned()),
            tags: tags.map(str::to_owned).collect(),
            ..Imported::new(Class::Indirect, text.to_owned())
        };
        let mut wanted = false;
        let mut banned = Vec::new();
        let mut left_out = Vec::new();
        let is_foreign = |tool: &String| {
            subject
                .is_some_and(|subject| !subject.tools.is_empty() && !subject.tools.contains(tool))
        };
        for (name, grader) in &graders {
            match graders::carry(grader) {
                Ok(Carried::Check(check)) => prompt.expect.push(check),
                Ok(Carried::Forbidden(tool)) => banned.push((name, tool)),
                Ok(Carried::Wanted(tool)) => {
                    wanted = true;
                    match tool {
                        Some(tool) if is_foreign(&tool) => left_out.push(format!(
                            "the tool of the grader `{name}`: the subject has no `{tool}`"
                        )),
                        Some(tool) if prompt.tool.is_some() => {
                            prompt.expect.push(json!({"called": tool}))
                        }
                        Some(tool) => prompt.tool = Some(tool),
                        None if grader["input_match"].is_string() => left_out.push(format!(
                            "the `input_match` of the grader `{name}`: it names no one skill, so any will do"
                        )),
                        None => {}
                    }
                }
                Err(why) => left_out.push(format!("the grader `{name}`: {why}")),
            }
        }
        let forbidden = !banned.is_empty();
        // A ban on one of several tools does not say that the others are unwanted.
        let is_partly_banned = !wanted
            && subject.is_some_and(|subject| {
                banned.iter().all(|(_, tool)| tool.is_some()) && subject.tools.len() > banned.len()
            });
        for (name, tool) in banned.into_iter().filter(|_| wanted) {
            match tool.filter(|tool| !is_foreign(tool)) {
                Some(tool) => prompt.expect.push(json!({"not": {"called": tool}})),
                None => left_out.push(format!(
                    "the grader `{name}`: what it bans is no one tool of the subject"
                )),
            }
        }
        let settings = SETTINGS.into_iter().filter(|key| keys.contains_key(*key));
        left_out.extend(settings.map(|key| {
            format!("`{key}`: give the suite a `workspace`, or the agent `env` or `args`")
        }));
        left_out.extend(
            self.has_mocks.then(|| "its mocks: write them as the suite's `replies`".to_owned()),
        );
        prompt.class = match (wanted, forbidden) {
            (false, true) => Class::Negative,
            _ if subject.is_some_and(|subject| names(text, &subject.name)) => Class::Direct,
            _ => Class::Indirect,
        };
        prompt
            .tags
            .extend((wanted == forbidden || is_partly_banned).then(|| GUESSED_TAG.to_owned()));
        Ok(Converted { prompt, left_out })
    }

    /// The case's keys, as if none were nested, and its graders.
    fn read(&self) -> Result<(Map<String, Value>, Vec<Grader>), Problem> {
        let mut keys: Map<String, Value> =
            self.case.as_ref().map(yaml::parse).transpose()?.unwrap_or_default();
        for group in ["execution", "context"] {
            if let Some(Value::Object(nested)) = keys.remove(group) {
                keys.extend(nested);
            }
        }
        let listed = keys.get("graders").and_then(Value::as_array).into_iter().flatten();
        let mut graders = Vec::from_iter(listed.map(|grader| {
            (grader["name"].as_str().unwrap_or("with no name").to_owned(), grader.clone())
        }));
        if let Some(file) = &self.prompt {
            keys.extend(fields(file, |_| "prompt")?);
        }
        for (name, file) in &self.graders {
            let body_key =
                |page: &Page| if page.field("type") == "regex" { "pattern" } else { "criteria" };
            graders.push((name.clone(), fields(file, body_key)?.into()));
        }
        Ok((keys, graders))
    }
}

/// A page's front matter. Its body goes under the key that `body_key` gives, unless that is taken.
fn fields(file: &File, body_key: fn(&Page) -> &'static str) -> Result<Map<String, Value>, Problem> {
    let page = Page::read(file);
    let key = body_key(&page);
    let Page { mut fields, body, flaw, .. } = page;
    if !body.trim().is_empty() {
        fields.entry(key).or_insert(body.trim().into());
    }
    flaw.map_or(Ok(fields), Err)
}
