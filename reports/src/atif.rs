//! A run in the Agent Trajectory Interchange Format, version 1.8, which trace viewers read.

use std::time::{Duration, UNIX_EPOCH};

use indexmap::IndexMap;
use pickrate_core::harness::{Agent, Lane};
use pickrate_core::transcript::{Action, Transcript, Turn};
use pickrate_core::wire::model::Usage;
use serde_json::{Map, Value, json};

const NOTES: &str = "Exported by pickrate.";

/// Whether `bytes` are a trajectory that pickrate wrote.
pub fn is_a_trajectory(bytes: &[u8]) -> bool {
    let head = String::from_utf8_lossy(&bytes[..bytes.len().min(100)]);
    head.contains("\"ATIF-") && head.contains(NOTES)
}

pub struct Trajectory<'a> {
    pub id: &'a str,
    pub agent: &'a Agent,
    pub prompt: &'a str,
    pub transcript: &'a Transcript,
    /// What else is known of the run, such as its row.
    pub about: Value,
}

impl Trajectory<'_> {
    pub fn to_json(&self) -> Value {
        let Transcript { turns, usage, cost_usd, ending, cuts, workspace, sharing, .. } =
            self.transcript;
        let mut steps = vec![json!({"source": "user", "message": self.prompt})];
        // Keyed by the sub-agent, or with `None` for what the harness asks for itself, such as a title.
        let mut others: IndexMap<Option<u64>, Vec<Value>> = IndexMap::new();
        for (number, turn) in turns.iter().enumerate() {
            let step = step(number, turn);
            if turn.lane == Lane::Main {
                steps.extend(
                    turn.follow_up
                        .iter()
                        .map(|message| json!({"source": "user", "message": message})),
                );
                steps.push(step);
                continue;
            }
            let agent =
                (turn.lane == Lane::Subtask).then(|| turn.receipt.unwrap_or_default().conversation);
            let entry = others.entry(agent);
            let place = entry.index();
            let earlier = entry.or_default();
            // The wire does not say which of a turn's calls started a sub-agent.
            let results = steps
                .iter_mut()
                .rev()
                .find_map(|step| step.pointer_mut("/observation/results")?.as_array_mut());
            if let Some(results) = results.filter(|_| earlier.is_empty() && agent.is_some()) {
                results.push(json!({"subagent_trajectory_ref": [{"trajectory_id": self.name(agent, place)}]}));
            }
            earlier.push(step);
        }
        let others = others.into_iter().enumerate();
        let others = Vec::from_iter(
            others.map(|(place, (agent, steps))| self.document(&self.name(agent, place), steps)),
        );
        let mut document = self.document(self.id, steps);
        document["final_metrics"] = metrics("total_", *usage, *cost_usd);
        document["extra"] =
            json!({"run": self.about, "ending": ending, "cuts": cuts, "workspace": workspace});
        document["extra"]["saved_usd"] = json!(sharing.map_or(Some(0.0), |own| own.saved_usd));
        if !others.is_empty() {
            document["subagent_trajectories"] = others.into();
        }
        document
    }

    fn name(&self, agent: Option<u64>, place: usize) -> String {
        match agent {
            None => format!("{}-side", self.id),
            Some(_) => format!("{}-agent-{}", self.id, place + 1),
        }
    }

    fn document(&self, id: &str, mut steps: Vec<Value>) -> Value {
        (1..).zip(&mut steps).for_each(|(number, step)| step["step_id"] = json!(number));
        let Agent { harness, model, .. } = self.agent;
        let version = harness.version.as_deref().unwrap_or(env!("CARGO_PKG_VERSION"));
        json!({
            "schema_version": "ATIF-v1.8",
            "notes": NOTES,
            "session_id": self.id,
            "trajectory_id": id,
            "agent": {"name": harness.manifest.name, "version": version, "model_name": model.to_string()},
            "steps": steps,
        })
    }
}

fn step(number: usize, turn: &Turn) -> Value {
    let actions = turn
        .actions
        .iter()
        .enumerate()
        .map(|(place, action)| (format!("call-{}-{}", number + 1, place + 1), action));
    let calls = Vec::from_iter(actions.clone().map(|(id, action)| call(&id, action)));
    let results = Vec::from_iter(actions.map(|(id, action)| result(&id, action)));
    let time = turn
        .receipt
        .map(|own| humantime::format_rfc3339_millis(UNIX_EPOCH + Duration::from_millis(own.time)));
    without_nulls(json!({
        "source": "agent",
        "timestamp": time.map(|time| time.to_string()),
        "model_name": Some(&turn.model).filter(|name| !name.is_empty()),
        "message": turn.text,
        "reasoning_content": Some(&turn.reasoning).filter(|text| !text.is_empty()),
        "tool_calls": Some(&calls).filter(|calls| !calls.is_empty()),
        "observation": (!calls.is_empty()).then(|| json!({"results": results})),
        "metrics": metrics("", turn.usage, turn.receipt.and_then(|own| own.cost_usd)),
        "extra": turn.flaw.map(|flaw| json!({"flaw": flaw})),
    }))
}

fn call(id: &str, action: &Action) -> Value {
    let arguments = match action {
        Action::Search(search) => json!({"query": search.query}),
        Action::Call(call) if call.arguments.is_object() => call.arguments.clone(),
        Action::Call(call) => json!({"input": call.arguments}),
    };
    let tool = action.tool();
    let name = tool.server.as_ref().map_or(tool.name.clone(), |_| tool.to_string());
    json!({"tool_call_id": id, "function_name": name, "arguments": arguments})
}

fn result(id: &str, action: &Action) -> Value {
    let content = match action {
        Action::Search(search) => search
            .results
            .as_ref()
            .map(|found| Vec::from_iter(found.iter().map(ToString::to_string)).join("\n")),
        Action::Call(call) => call.seen.clone().or(call.result.as_ref().map(Value::to_string)),
    };
    let has_failed = action.call().is_some_and(|call| call.failed);
    without_nulls(
        json!({"source_call_id": id, "content": content, "extra": has_failed.then(|| json!({"failed": true}))}),
    )
}

/// The prompt's tokens include those that were cached. An unknown cost is left out.
fn metrics(prefix: &str, usage: Usage, cost_usd: Option<f64>) -> Value {
    let counts = [
        ("prompt_tokens", usage.prompt()),
        ("completion_tokens", usage.output),
        ("cached_tokens", usage.cache_read),
    ];
    let counts = counts.map(|(name, count)| (name, json!(count)));
    let all = counts.into_iter().chain(cost_usd.map(|cost| ("cost_usd", json!(cost))));
    Map::from_iter(all.map(|(name, value)| (format!("{prefix}{name}"), value))).into()
}

fn without_nulls(mut object: Value) -> Value {
    object
        .as_object_mut()
        .into_iter()
        .for_each(|fields| fields.retain(|_, value| !value.is_null()));
    object
}
