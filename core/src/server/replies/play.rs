//! One run's answers, and the state that they leave.

use std::collections::HashMap;
use std::time::Duration;

use serde_json::{Value, json};

use super::template::Scope;
use super::{Replies, Rule};
use crate::input::matcher::{Fields, has_fields};
use crate::{digest, limits};

#[derive(Debug)]
pub struct Player {
    replies: Replies,
    seed: u64,
    state: Fields,
    calls: HashMap<String, u32>,
    /// How often each rule has applied, keyed by the tool's name and the rule's index.
    uses: HashMap<(String, usize), u32>,
}

#[derive(Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Played {
    /// A result or a JSON-RPC error. `None` means that the stub gives its default answer.
    pub outcome: Option<Result<Value, Value>>,
    pub delay: Duration,
}

/// A fault of the replies, such as a template that fails. It is never the fault of the call.
#[derive(Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize, thiserror::Error)]
#[error("{0}")]
pub struct PlayError(String);

impl Player {
    pub fn new(replies: Replies, seed: u64) -> Self {
        Self {
            state: replies.state.clone(),
            replies,
            seed,
            calls: HashMap::new(),
            uses: HashMap::new(),
        }
    }

    /// The keys of the state that are not as the run found them.
    pub fn changes(&self) -> Fields {
        let changed =
            self.state.iter().filter(|(key, value)| self.replies.state.get(*key) != Some(value));
        changed.map(|(key, value)| (key.clone(), value.clone())).collect()
    }

    pub fn call(&mut self, tool: &str, arguments: &Value) -> Result<Played, PlayError> {
        self.play(tool, arguments).map_err(PlayError)
    }

    fn play(&mut self, tool: &str, arguments: &Value) -> Result<Played, String> {
        let number =
            *self.calls.entry(tool.to_owned()).and_modify(|calls| *calls += 1).or_insert(1);
        let Some(rules) = self.replies.tools.get(tool) else { return Ok(Played::default()) };
        let id = format!(
            "{:06x}",
            digest::derive(self.seed, &["id", tool, &number.to_string()]) & 0xff_ffff
        );
        let variables = [("args", arguments.clone()), ("call", number.into()), ("id", id.into())];
        let mut answer = Answer {
            variables: variables
                .into_iter()
                .map(|(name, value)| (name.to_owned(), value))
                .collect(),
            state: &mut self.state,
        };
        for (place, rule) in rules.iter().enumerate() {
            let uses = self.uses.entry((tool.to_owned(), place)).or_default();
            let draw = digest::fraction(
                self.seed,
                &["chance", tool, &place.to_string(), &number.to_string()],
            );
            let applies = rule.times.is_none_or(|times| *uses < times)
                && rule.when.as_ref().is_none_or(|wanted| has_fields(wanted, arguments))
                && rule.chance.is_none_or(|chance| draw < chance)
                && rule
                    .condition
                    .as_ref()
                    .map_or(Ok(true), |condition| answer.scope().holds(condition))?;
            if !applies {
                continue;
            }
            let steps = rule.sequence.as_deref().unwrap_or_default();
            let rule = steps.get(*uses as usize).or(steps.last()).unwrap_or(rule);
            *uses += 1;
            let played = Played { outcome: answer.give(rule)?, delay: rule.delay()? };
            let result =
                played.outcome.iter().flatten().map(|result| result.to_string().len()).sum();
            for (what, bytes, limit) in [
                ("result", result, limits::RESULT_BYTES),
                ("state", json!(self.state).to_string().len(), limits::STATE_BYTES),
            ] {
                if bytes > limit {
                    return Err(format!("the {what} is over the limit of {} MiB", limit >> 20));
                }
            }
            return Ok(played);
        }
        Ok(Played::default())
    }
}

/// One call's answer in the making.
struct Answer<'a> {
    variables: Fields,
    state: &'a mut Fields,
}

/// The outcome of looking up the list that a rule's `from` names.
enum Selection {
    /// Holds the answer to give if the rule has no `text` or `structured` of its own.
    Found(Fields),
    Refused(String),
}

impl Answer<'_> {
    fn scope(&self) -> Scope {
        let mut variables = self.variables.clone();
        variables.insert("state".into(), self.state.clone().into());
        Scope::new(&variables)
    }

    fn give(&mut self, rule: &Rule) -> Result<Option<Result<Value, Value>>, String> {
        let found = match rule.from.as_deref().map(|list| self.select(list, rule)).transpose()? {
            Some(Selection::Refused(message)) => return Ok(Some(Ok(failure(message)))),
            Some(Selection::Found(fields)) => Some(fields),
            None => None,
        };
        if let Some(templates) = &rule.set {
            let values = self.scope().fields(templates)?;
            self.state.extend(values);
        }
        let scope = self.scope();
        if let Some(error) = &rule.rpc_error {
            return Ok(Some(Err(error.clone().into())));
        } else if let Some(result) = &rule.result {
            return Ok(Some(Ok(result.clone().into())));
        } else if let Some(message) = &rule.error {
            return Ok(Some(Ok(failure(scope.text(message)?))));
        }
        let text =
            rule.text.as_ref().map(|text| scope.value(text)).transpose()?.map(|text| match text {
                Some(Value::String(text)) => text,
                other => other.map(|json| json.to_string()).unwrap_or_default(),
            });
        let structured = rule.structured.as_ref().map(|fields| scope.fields(fields)).transpose()?;
        let structured = structured.or(found.filter(|_| text.is_none()));
        let is_silent = text.is_none() && structured.is_none() && rule.size.is_none();
        Ok((!is_silent).then(|| Ok(success(text, structured, rule.size.unwrap_or(0)))))
    }

    /// Finds and changes the items of a list. The inner error is the server's refusal.
    fn change(&mut self, list: &str, rule: &Rule) -> Result<Result<Vec<Value>, String>, String> {
        let scope = self.scope();
        let filter = scope
            .pattern(&json!(rule.filter))?
            .and_then(|filter| filter.as_object().cloned())
            .unwrap_or_default();
        let mut all = self
            .state
            .get(list)
            .and_then(Value::as_array)
            .cloned()
            .ok_or_else(|| format!("`{list}` is no longer a list"))?;
        let mut items: Vec<Value> =
            all.iter().filter(|item| has_fields(&filter, item)).cloned().collect();
        if let Some(template) = &rule.add {
            items = Vec::from_iter(scope.value(template)?);
            all.extend(items.clone());
        } else if let Some(message) = rule.missing.as_ref().filter(|_| items.is_empty()) {
            return scope.text(message).map(Err);
        } else if let Some(templates) = &rule.update {
            items.clear();
            for item in all.iter_mut().filter(|item| has_fields(&filter, item)) {
                self.variables.insert("item".into(), item.clone());
                json_patch::merge(item, &self.scope().fields(templates)?.into());
                items.push(item.clone());
            }
        } else if rule.remove == Some(true) {
            all.retain(|item| !has_fields(&filter, item));
        }
        self.state.insert(list.to_owned(), all.into());
        Ok(Ok(items))
    }

    /// Pages the items that [`Self::change`] gives, and makes variables of them.
    fn select(&mut self, list: &str, rule: &Rule) -> Result<Selection, String> {
        let scope = self.scope();
        let mut items = match self.change(list, rule)? {
            Ok(items) => items,
            Err(refusal) => return Ok(Selection::Refused(refusal)),
        };
        let total = items.len();
        let mut next_cursor = None;
        if let Some(size) = &rule.page {
            let size = scope
                .value(size)?
                .as_ref()
                .and_then(whole_number)
                .ok_or("`page` gave no whole number")?
                .max(1);
            let cursor = &self.variables["args"][rule.cursor.as_deref().unwrap_or("cursor")];
            let start =
                if cursor.is_null() || cursor == "" { Some(0) } else { whole_number(cursor) };
            let Some(start) = start.filter(|start| *start <= total) else {
                return Ok(Selection::Refused(format!("Invalid cursor: {cursor}")));
            };
            items = items.into_iter().skip(start).take(size).collect();
            next_cursor =
                Some(start + items.len()).filter(|end| *end < total).map(|end| end.to_string());
        }
        for (item, fields) in
            items.iter_mut().filter_map(|item| Some((item.as_object_mut()?, rule.fields.as_ref()?)))
        {
            item.retain(|name, _| fields.contains(name));
        }
        let first = items.first().cloned();
        let mut found =
            Fields::from_iter([("items".into(), items.into()), ("total".into(), total.into())]);
        found.extend(next_cursor.map(|cursor| ("next_cursor".into(), cursor.into())));
        self.variables.extend(
            found.clone().into_iter().chain(first.clone().map(|item| ("item".into(), item))),
        );
        let is_about_one = rule.page.is_none() && (rule.add.is_some() || rule.missing.is_some());
        Ok(Selection::Found(
            first
                .filter(|_| is_about_one)
                .and_then(|item| item.as_object().cloned())
                .unwrap_or(found),
        ))
    }
}

fn whole_number(value: &Value) -> Option<usize> {
    let number = value.as_f64().filter(|number| *number >= 0.0 && number.fract() == 0.0);
    number.map(|number| number as usize).or_else(|| value.as_str()?.parse().ok())
}

/// The result of a call that failed in a way that the model is told of.
pub fn failure(message: String) -> Value {
    json!({"content": [{"type": "text", "text": message}], "isError": true})
}

/// A successful result. Its text and structured content are each padded to `size` bytes, since
/// harnesses differ in which they show.
fn success(text: Option<String>, mut structured: Option<Fields>, size: usize) -> Value {
    if let Some(fields) =
        structured.as_mut().filter(|fields| json!(fields).to_string().len() < size)
    {
        fields.insert("filler".into(), "".into());
        let room = size.saturating_sub(json!(fields).to_string().len());
        fields.insert("filler".into(), filler(room).into());
    }
    let mut text =
        text.or_else(|| Some(json!(structured.as_ref()?).to_string())).unwrap_or_default();
    text += &filler(size.saturating_sub(text.len()));
    let mut result = json!({"content": [{"type": "text", "text": text}]});
    structured.into_iter().for_each(|fields| result["structuredContent"] = fields.into());
    result
}

/// Padding text, with numbered rows so that a transcript shows where a harness cut it.
fn filler(bytes: usize) -> String {
    (1..)
        .flat_map(|row| format!(" filler row {row}.").into_bytes())
        .take(bytes)
        .map(char::from)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_condition_on_an_argument_that_was_not_given_filters_nothing() {
        let filter = json!({"tags": ["{{ args.tag }}"], "due": {"min": "{{ args.after }}"}, "kind": {"any": ["{{ args.kind }}"]}, "paid": null});
        let rule =
            json!({"from": "bills", "where": filter, "text": "{{ total }} of {{ [true, none] }}"});
        let bills = json!([{"tags": ["a"], "due": 1}, {"tags": ["b"], "due": 2}, {"paid": 1}]);
        let replies =
            serde_json::from_value(json!({"state": {"bills": bills}, "tools": {"list": [rule]}}))
                .unwrap();
        let mut player = Player::new(replies, 1);
        let totals = [json!({}), json!({"tag": null}), json!({"tag": "a"}), json!({"after": 3})]
            .map(|arguments| {
                player.call("list", &arguments).unwrap().outcome.unwrap().unwrap()["content"][0]
                    ["text"]
                    .take()
            });
        assert_eq!(totals, [2, 2, 1, 0].map(|total| format!("{total} of [true,null]")));
    }
}
