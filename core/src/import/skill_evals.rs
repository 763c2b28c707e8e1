//! skill-creator's `evals.json`, as tasks whose expectations a judge answers.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::input::{At, File, Problem};

pub const SKILL_EVALS: &str = "evals.json";

#[derive(Deserialize)]
struct Evals {
    evals: Vec<Eval>,
}

#[derive(Deserialize)]
struct Eval {
    #[serde(default)]
    id: Value,
    prompt: String,
    expected_output: Option<String>,
    #[serde(default)]
    files: Vec<String>,
    /// Each is a sentence, or keys that hold one.
    #[serde(default, alias = "assertions")]
    expectations: Vec<Value>,
}

/// `locate` gives the path that a suite is to have for one of the evals' files, if that is there.
pub fn tasks_in(
    file: &File,
    locate: impl Fn(&str) -> Option<String>,
) -> Result<Vec<Value>, Problem> {
    let Evals { evals } = serde_json::from_str(&file.text).map_err(|error| {
        file.problem(Some(error.line()), crate::input::yaml::explain(&error.to_string()))
    })?;
    if evals.is_empty() {
        return Err(file.problem(None, "there are no evals"));
    }
    let task = |(place, eval): (usize, &Eval)| {
        let id = match &eval.id {
            Value::String(id) => id.clone(),
            Value::Null => format!("eval-{}", place + 1),
            number => format!("eval-{number}"),
        };
        let problem = |message: String| At::root(file).key("evals").item(place).problem(message);
        let expect = eval
            .questions()
            .ok_or_else(|| problem(format!("`{id}` needs `expectations` that are sentences")))?;
        let given = eval.files.iter().map(|path| {
            let found = locate(path)
                .ok_or_else(|| problem(format!("`{id}` names `{path}`, which is not there")))?;
            // A prompt that does not give the whole path has the file beside the agent.
            let name = if eval.prompt.contains(path) {
                path
            } else {
                path.rsplit('/').next().unwrap_or(path)
            };
            Ok((name.to_owned(), json!({"file": found})))
        });
        let given = given.collect::<Result<Map<_, _>, Problem>>()?;
        let mut task = json!({"id": id, "text": eval.prompt, "expect": expect});
        if !given.is_empty() {
            task["workspace"] = json!({"files": given});
        }
        Ok(task)
    };
    evals.iter().enumerate().map(task).collect()
}

impl Eval {
    fn questions(&self) -> Option<Vec<Value>> {
        let sentence = |written: &'_ Value| {
            let keyed = ["text", "description"].into_iter().find_map(|key| written[key].as_str());
            Some(format!("Is this true of the run? {}", written.as_str().or(keyed)?))
        };
        let questions = match self.expectations.is_empty() {
            true => {
                vec![format!("Does the run's result fit this? {}", self.expected_output.as_ref()?)]
            }
            false => self.expectations.iter().map(sentence).collect::<Option<_>>()?,
        };
        Some(questions.into_iter().map(|question| json!({"judge": question})).collect())
    }
}
