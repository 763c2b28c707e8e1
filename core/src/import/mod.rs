//! Prompts and tasks from what people already have: eval cases, the logs of their conversations, runs and commits.

mod cases;
mod commits;
mod graders;
mod logs;
mod masking;
mod mining;
mod runs;
mod skill_evals;

pub use cases::{CASE_FILES, CaseFiles, Converted};
pub use commits::{CommitBrief, is_source, prompt_in};
pub use logs::Log;
pub use mining::{Mined, Sought, mine, subjects_in};
pub use runs::case_of;
pub use skill_evals::{SKILL_EVALS, tasks_in};

use serde_json::Value;

use crate::input::Problem;
use crate::task::prompt::{Class, GUESSED_TAG, Prompt};
use crate::text::{self, quoted};

/// A prompt as a suite's file has it.
#[derive(Clone, Debug, PartialEq)]
pub struct Imported {
    pub class: Class,
    pub id: Option<String>,
    pub text: String,
    pub tags: Vec<String>,
    pub tool: Option<String>,
    pub expect: Vec<Value>,
    pub then: Vec<String>,
    pub holdout: bool,
}

impl Imported {
    pub fn new(class: Class, text: String) -> Self {
        Self {
            class,
            id: None,
            text,
            tags: Vec::new(),
            tool: None,
            expect: Vec::new(),
            then: Vec::new(),
            holdout: false,
        }
    }

    pub fn is_guessed(&self) -> bool {
        self.tags.iter().any(|tag| tag == GUESSED_TAG)
    }

    /// Whether a table would lose a part of it.
    pub fn needs_yaml(&self) -> bool {
        !self.expect.is_empty() || !self.then.is_empty() || self.holdout
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Yaml,
    Csv,
    JsonLines,
}

impl Form {
    pub fn of(file_name: &str) -> Result<Self, Problem> {
        match file_name.rsplit('.').next().unwrap_or_default() {
            "yaml" | "yml" => Ok(Self::Yaml),
            "csv" => Ok(Self::Csv),
            "jsonl" => Ok(Self::JsonLines),
            _ => Err(Problem::new(format!("`{file_name}` must end in .yaml, .csv or .jsonl"))),
        }
    }

    /// The file, for a suite's `prompts: FILE`.
    pub fn write(self, prompts: &[Imported]) -> String {
        let id = |prompt: &Imported| {
            prompt.id.clone().unwrap_or_else(|| Prompt::default_id(&prompt.text))
        };
        let cells = |prompt: &Imported| {
            [
                prompt.class.to_string(),
                id(prompt),
                prompt.text.clone(),
                prompt.tags.join(","),
                prompt.tool.clone().unwrap_or_default(),
            ]
        };
        let columns = ["class", "id", "text", "tags", "tool"].map(str::to_owned);
        match self {
            Self::Yaml => yaml(prompts),
            Self::JsonLines => prompts
                .iter()
                .map(|prompt| {
                    format!(
                        "{}\n",
                        Value::from_iter(columns.clone().into_iter().zip(cells(prompt)))
                    )
                })
                .collect(),
            Self::Csv => {
                let mut table = csv::Writer::from_writer(Vec::new());
                for row in [columns].into_iter().chain(prompts.iter().map(cells)) {
                    table
                        .write_record(row.map(|cell| text::guarded(&cell)))
                        .expect("memory can be written");
                }
                String::from_utf8_lossy(&table.into_inner().unwrap_or_default()).into_owned()
            }
        }
    }
}

fn yaml(prompts: &[Imported]) -> String {
    let list = |items: &[String]| Vec::from_iter(items.iter().map(|item| quoted(item))).join(", ");
    let mut file = format!(
        "# Read each prompt before you use this file as a suite's `prompts`.\n\
         # The tag `{GUESSED_TAG}` marks a class that is a guess. Move the prompt if it is wrong, and then remove the tag.\n"
    );
    for class in Class::OF_USE
        .into_iter()
        .filter(|class| prompts.iter().any(|prompt| prompt.class == *class))
    {
        file += &format!("{class}:\n");
        for prompt in prompts.iter().filter(|prompt| prompt.class == class) {
            file += &format!("  - text: {}\n", quoted(&prompt.text));
            file.extend(prompt.id.iter().map(|id| format!("    id: {}\n", quoted(id))));
            file.extend(prompt.tool.iter().map(|tool| format!("    tool: {}\n", quoted(tool))));
            for (key, items) in [("tags", &prompt.tags), ("then", &prompt.then)] {
                file.extend((!items.is_empty()).then(|| format!("    {key}: [{}]\n", list(items))));
            }
            file.extend(prompt.holdout.then_some("    holdout: true\n"));
            file.extend((!prompt.expect.is_empty()).then_some("    expect:\n"));
            file.extend(prompt.expect.iter().map(|check| format!("      - {}\n", check)));
        }
    }
    file
}

/// The file for a suite's `tasks: FILE`.
pub fn tasks_file(tasks: &[Value]) -> String {
    let entry = |task| serde_yaml::to_string(&[task]).expect("JSON is YAML");
    let entries = Vec::from_iter(tasks.iter().map(entry)).join("\n");
    format!(
        "# Read each task before you use this file as a suite's `tasks`. Its paths are for a suite in this folder.\n\n{entries}"
    )
}

/// Whether `text` has the words of `name`, in their order.
fn names(text: &str, name: &str) -> bool {
    let words = |text: &str| {
        format!(
            " {} ",
            Vec::from_iter(
                text.to_lowercase()
                    .split(|c: char| !c.is_alphanumeric())
                    .filter(|word| !word.is_empty())
            )
            .join(" ")
        )
    };
    words(text).contains(&words(name))
}
