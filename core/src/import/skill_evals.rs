//! skill-creator's `evals.json`, as tasks whose expectations a judge answers.

use std::collections::HashSet;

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
    files: Option<Vec<String>>,
    /// Each is a sentence, or keys that hold one. Some versions of skill-creator call them `assertions`.
    expectations: Option<Vec<Value>>,
    assertions: Option<Vec<Value>>,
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
    let mut ids = HashSet::new();
    let task = |(place, eval): (usize, &Eval)| {
        let id = match &eval.id {
            Value::String(id) => id.clone(),
            Value::Null => format!("eval-{}", place + 1),
            number => format!("eval-{number}"),
        };
        let problem = |message: String| At::root(file).key("evals").item(place).problem(message);
        if !ids.insert(id.clone()) {
            return Err(problem(format!("the id `{id}` stands twice")));
        }
        let expect = eval
            .questions()
            .ok_or_else(|| problem(format!("`{id}` needs `expectations` that are sentences")))?;
        let paths = eval.files.as_deref().unwrap_or_default();
        let name_of = |path: &'_ String| path.rsplit('/').next().unwrap_or(path).to_owned();
        let are_distinct =
            HashSet::<String>::from_iter(paths.iter().map(name_of)).len() == paths.len();
        let given = paths.iter().map(|path| {
            let found = locate(path)
                .ok_or_else(|| problem(format!("`{id}` names `{path}`, which is no file")))?;
            // A prompt that does not give the whole path has the file beside the agent.
            let is_beside = are_distinct && !eval.prompt.contains(path);
            Ok((if is_beside { name_of(path) } else { path.clone() }, json!({"file": found})))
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
        let listed = self.expectations.iter().chain(&self.assertions).flatten();
        let mut questions: Vec<String> = listed.map(sentence).collect::<Option<_>>()?;
        if questions.is_empty() {
            let output = self.expected_output.as_ref().filter(|text| !text.trim().is_empty())?;
            questions.push(format!("Does the run's result fit this? {output}"));
        }
        Some(questions.into_iter().map(|question| json!({"judge": question})).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_of_one_name_keep_their_paths_and_an_eval_that_expects_nothing_is_refused() {
        let tasks = |eval: Value| {
            let file = File::new("evals.json", json!({"evals": [eval]}).to_string());
            tasks_in(&file, |path| Some(path.to_owned()))
        };
        let both = tasks(
            json!({"prompt": "Compare.", "files": ["a/d.csv", "b/d.csv"], "assertions": ["It does"]}),
        );
        let files = both.unwrap()[0]["workspace"]["files"].take();
        assert_eq!(files, json!({"a/d.csv": {"file": "a/d.csv"}, "b/d.csv": {"file": "b/d.csv"}}));
        assert!(tasks(json!({"prompt": "Do.", "files": null, "expected_output": ""})).is_err());
    }
}
