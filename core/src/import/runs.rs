//! A run as a case that puts the same words to the agent again.

use serde_json::{Value, json};

use super::{Converted, Imported};
use crate::task::check::{Calls, Check, Text, ToolPattern};
use crate::task::prompt::Prompt;
use crate::transcript::Transcript;

/// What a simulated user said in the run becomes the case's scripted messages.
pub fn case_of(prompt: &Prompt, transcript: &Transcript) -> Converted {
    let said = transcript.turns.iter().filter_map(|turn| turn.follow_up.clone());
    let case = Imported {
        id: Some(prompt.id.clone()),
        tags: prompt.tags.clone(),
        expect: prompt.expect.iter().map(written).collect(),
        then: if prompt.goal.is_some() { said.collect() } else { prompt.then.clone() },
        holdout: prompt.holdout,
        ..Imported::new(prompt.class, prompt.text.clone())
    };
    let has_its_own = prompt.workspace != Default::default();
    Converted {
        prompt: case,
        left_out: Vec::from_iter(has_its_own.then(|| "the prompt's own `workspace`".into())),
    }
}

/// A check as a suite's file has it.
fn written(check: &Check) -> Value {
    let each = |checks: &[Check]| Value::from_iter(checks.iter().map(written));
    let text = |text: &Text| match text {
        Text::Contains(part) => json!({"contains": part}),
        Text::Regex(pattern) => json!({"regex": pattern}),
    };
    match check {
        Check::Called(calls) => called(calls),
        Check::InOrder(steps) => json!({"in_order": each(steps)}),
        Check::Searched(query) => json!({"searched": query.as_ref().map_or(json!(true), text)}),
        Check::Shell(line) => json!({"shell": text(line)}),
        Check::Reply(reply) => json!({"reply": text(reply)}),
        Check::File(path, wanted) => {
            let mut file = wanted.as_ref().map_or(json!({}), text);
            file["path"] = json!(path);
            json!({"file": file})
        }
        Check::Command(line, status) => json!({"command": {"run": line, "status": status}}),
        Check::State(fields) => json!({"state": fields}),
        Check::Changed(paths) => json!({"changed": paths}),
        Check::Verified => json!({"verified": true}),
        Check::Judge(question) => json!({"judge": question}),
        Check::Expected => json!({"metric": crate::task::check::CORRECT}),
        Check::Not(check) => json!({"not": written(check)}),
        Check::All(checks) => json!({"all": each(checks)}),
        Check::Any(checks) => json!({"any": each(checks)}),
    }
}

fn called(Calls { tools, with, failed, first, min, max }: &Calls) -> Value {
    let name = |tool: &ToolPattern| {
        if *tool == ToolPattern::Own(None) { "*".into() } else { tool.to_string() }
    };
    let times = [("min", Some(*min)), ("max", *max)]
        .into_iter()
        .filter_map(|(end, count)| Some((end, count?)));
    let keys = [
        ("called", Some(Value::from_iter(tools.iter().map(name)))),
        ("with", (!with.is_empty()).then(|| json!(with))),
        ("failed", failed.map(Value::from)),
        ("first", first.then(|| json!(true))),
        ("times", (*min != 1 || max.is_some()).then(|| Value::from_iter(times))),
    ];
    keys.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
}
