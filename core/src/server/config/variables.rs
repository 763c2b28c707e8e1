//! Fills in the variables of a config's text, as its client would.

use std::path::{Path, PathBuf};

use regex::{Captures, Regex};
use serde_json::Value;

use super::{ConfigLocation, Machine};
use crate::input::Problem;
use crate::text;

/// How a client writes a variable. Anything else is plain text to it.
#[derive(Clone, Copy)]
pub(super) enum Spelling {
    /// `${NAME}`, `${env:NAME}` and `${NAME:-default}`, and the editor's own, such as `${workspaceFolder}`.
    Usual,
    /// Also `$NAME`.
    Gemini,
    /// `{env:NAME}` and `{file:PATH}`.
    OpenCode,
    /// It has no variables.
    Codex,
}

pub(super) struct Variables<'a> {
    pub spelling: Spelling,
    pub at: &'a ConfigLocation,
    /// A plugin's `userConfig`.
    pub options: &'a Value,
    pub machine: &'a dyn Machine,
}

impl Variables<'_> {
    pub(super) fn fill(&self, value: &Value) -> Result<String, Problem> {
        let template = match value {
            Value::String(text) => text,
            Value::Number(_) | Value::Bool(_) => return Ok(value.to_string()),
            _ => {
                return Err(Problem::new(
                    "its command, arguments, variables and headers must be text",
                ));
            }
        };
        let pattern = match self.spelling {
            Spelling::Usual => r"\$\{([^}]*)(?:\}|(?<open>$))",
            Spelling::Gemini => r"\$\{([^}]*)(?:\}|(?<open>$))|\$([A-Za-z_][A-Za-z0-9_]*)",
            Spelling::OpenCode => r"\{((?:env|file):[^}]*)\}",
            Spelling::Codex => return Ok(template.clone()),
        };
        let mut filled = String::new();
        let mut done = 0;
        for found in Regex::new(pattern).expect("a valid pattern").captures_iter(template) {
            let whole = found.get_match();
            filled += &template[done..whole.start()];
            filled += &self.value(&found)?;
            done = whole.end();
        }
        Ok(filled + &template[done..])
    }

    /// A path, which if it is relative starts from the project.
    pub(super) fn path(&self, value: &Value) -> Result<PathBuf, Problem> {
        self.within(self.workspace(), &self.fill(value)?)
    }

    pub(super) fn required(&self, name: &str) -> Result<String, Problem> {
        let unset = || {
            Problem::new(format!(
                "it needs the variable {}, which is not set",
                text::brief(name, 60)
            ))
        };
        self.machine.variable(name).ok_or_else(unset)
    }

    fn value(&self, found: &Captures<'_>) -> Result<String, Problem> {
        if found.name("open").is_some() || found[0][1..].contains("${") {
            return Err(Problem::new("a `${` is never closed, or has another inside it"));
        }
        let inner = found.iter().skip(1).flatten().next().map_or("", |group| group.as_str());
        let shown = |path: &Path| Ok(path.display().to_string());
        if let Some((name, default)) = inner.split_once(":-") {
            let given = self.machine.variable(name.trim_start_matches("env:"));
            return Ok(given.filter(|value| !value.is_empty()).unwrap_or(default.to_owned()));
        }
        match inner.split_once(':').unwrap_or((inner, "")) {
            ("env", name) => self.required(name),
            ("input", id) => self.input(id),
            ("file", path) if !path.is_empty() => {
                Ok(self.machine.read(&self.within(self.at.folder(), path)?)?.text.trim().to_owned())
            }
            (name, "") if let Some(key) = name.strip_prefix("user_config.") => {
                self.input(key).or_else(|unset| match &self.options[key] {
                    option if let Some(text) = option["default"].as_str() => Ok(text.to_owned()),
                    option if !option["default"].is_null() => Ok(option["default"].to_string()),
                    option if option.is_object() && option["required"] != true => Ok(String::new()),
                    _ => Err(unset),
                })
            }
            (name, "") if let Some(set) = self.machine.variable(name) => Ok(set),
            ("workspaceFolder" | "workspaceRoot" | "workspacePath" | "CLAUDE_PROJECT_DIR", "") => {
                shown(self.workspace())
            }
            ("workspaceFolderBasename", "") => {
                shown(self.workspace().file_name().unwrap_or_default().as_ref())
            }
            ("CLAUDE_PLUGIN_ROOT" | "extensionPath", "") => shown(self.at.plugin()),
            ("CLAUDE_PLUGIN_DATA", "") => shown(&self.machine.data_folder()?),
            ("userHome", "") => self.required("HOME"),
            ("pathSeparator" | "/", "") => Ok("/".into()),
            (name, "") => self.required(name),
            _ => Err(Problem::new(format!(
                "only the editor can fill in `${{{}}}`; write its value in a copy of the file",
                text::brief(inner, 60)
            ))),
        }
    }

    /// What the client would ask its user for. Here it comes from a variable.
    fn input(&self, id: &str) -> Result<String, Problem> {
        let letters = id
            .chars()
            .map(|c| if c.is_ascii_alphanumeric() { c.to_ascii_uppercase() } else { '_' });
        let name = format!("PICKRATE_INPUT_{}", String::from_iter(letters));
        self.machine.variable(&name).ok_or_else(|| {
            Problem::new(format!(
                "its client would ask for `{}`; put the answer in the variable {name}",
                text::brief(id, 60)
            ))
        })
    }

    fn workspace(&self) -> &Path {
        self.at.project(self.machine).unwrap_or(&self.at.here)
    }

    fn within(&self, folder: &Path, path: &str) -> Result<PathBuf, Problem> {
        Ok(match path.strip_prefix("~/") {
            Some(rest) => Path::new(&self.required("HOME")?).join(rest),
            None => folder.join(path),
        })
    }
}
