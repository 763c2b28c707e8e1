//! What a Harbor task asks of its containers, beyond what any task does. `suite::harbor` reads it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::workspace::Workspace;

/// Where Harbor's contract puts things in a container.
pub const TESTS: &str = "/tests";
pub const SOLUTION: &str = "/solution";
pub const VERIFIER_LOGS: &str = "/logs/verifier";
pub const ARTIFACTS: &str = "/logs/artifacts";
pub const AGENT_LOGS: &str = "/logs/agent";

pub type Variables = BTreeMap<String, String>;

/// A container that is used as its image has it, and not with pickrate's own user and folder.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Environment {
    /// With `None`, these two are the image's.
    pub user: Option<String>,
    pub folder: Option<String>,
    pub variables: Variables,
    pub memory_mb: Option<u64>,
}

/// A verifier that lies in [`TESTS`], and writes its reward to a file in [`VERIFIER_LOGS`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rewarding {
    pub user: Option<String>,
    pub variables: Variables,
    pub apart: Option<Apart>,
}

/// A verifier's own container, and what is carried there from the agent's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Apart {
    pub workspace: Workspace,
    pub artifacts: Vec<Artifact>,
}

/// A file or a folder, by its absolute path.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Artifact {
    pub source: String,
    /// Patterns for what is left out of a folder.
    #[serde(default)]
    pub exclude: Vec<String>,
}

/// A line that runs `script` as Harbor does: with bash, which also takes a script that has no `#!` line.
pub fn line_to_run(script: &str) -> String {
    format!("exec bash -c {script}")
}

/// Reads `reward.json` or `reward.txt`. Of several named rewards it takes `reward`, or else their mean.
/// Values past 1 are counts or scores on some other scale, and have no mean.
pub fn reward_in(text: &str) -> Option<f64> {
    use serde_json::Value;
    let number = |value: &Value| value.as_f64().or(value.as_bool().map(f64::from));
    let reward = match serde_json::from_str(text) {
        Ok(Value::Object(named)) => {
            let all: Vec<f64> = named.values().map(number).collect::<Option<_>>()?;
            let are_shares = all.len() == 1 || all.iter().all(|own| (0.0..=1.0).contains(own));
            let mean = are_shares.then(|| all.iter().sum::<f64>() / all.len() as f64);
            named.get("reward").and_then(number).or(mean)?
        }
        _ => text.trim().parse().ok()?,
    };
    reward.is_finite().then_some(reward)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reward_is_a_finite_number_or_unknown() {
        for (text, reward) in [
            ("1\n", 1.0),
            (".5", 0.5),
            (r#"{"a": 1, "reward": 0}"#, 0.0),
            (r#"{"a": true, "b": 0}"#, 0.5),
        ] {
            assert_eq!(reward_in(text), Some(reward), "{text}");
        }
        for text in [
            "",
            "pass",
            "nan",
            "inf",
            "{}",
            r#"{"reward": 1, "note": "a"}"#,
            "[1]",
            r#"{"score": 0.3, "passed": 3}"#,
        ] {
            assert_eq!(reward_in(text), None, "{text}");
        }
    }
}
