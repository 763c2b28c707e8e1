//! The `judge` key, and the flag that replaces it.

use super::format::{self, TextOr};
use super::{Judge, JudgeBy, Overrides, Suite, model_named};
use crate::input::{At, Problem};
use crate::task::check::Check;
use crate::wire::model::{Model, Provider};

/// The judge, if `suite` has any question for one.
pub(super) fn resolve(
    raw: Option<&TextOr<format::Judge>>,
    suite: &Suite,
    at: &At<'_>,
    providers: &[Provider],
    overrides: &Overrides,
) -> Result<Option<Judge>, Problem> {
    let (named, command, threshold) = match raw {
        None => (None, None, None),
        Some(TextOr::Text(model)) => (Some(model), None, None),
        Some(TextOr::Other(judge)) => {
            (judge.model.as_ref(), judge.command.as_ref(), judge.threshold)
        }
    };
    let threshold = threshold.unwrap_or(0.5);
    if !(threshold > 0.0 && threshold <= 1.0) {
        return Err(at
            .key("threshold")
            .problem("`threshold` is a probability: above 0, and at most 1"));
    }
    let written = match (named, command) {
        (None, None) => None,
        (Some(name), None) => Some(JudgeBy::Model(
            model_named(name, providers).map_err(|m| at.key("model").problem(m))?,
        )),
        (None, Some(command)) if !command.words().is_empty() => {
            Some(JudgeBy::Command(command.words()))
        }
        _ => return Err(at.problem("a judge has either a `model` or a `command`")),
    };
    let flagged = overrides.judge.as_ref().map(|name| model_named(name, providers)).transpose();
    let flagged = flagged.map_err(|message| Problem::new(format!("--judge: {message}")))?;
    if !suite.checks().any(|check| check.contains(&|check| matches!(check, Check::Judge(_)))) {
        return Ok(None);
    }
    let all_simulated = suite.agents.iter().all(|agent| agent.model.is_simulated());
    let by = match (flagged, written) {
        (Some(model), _) => JudgeBy::Model(model),
        (None, written) if all_simulated && (written.is_none() || !overrides.models.is_empty()) => {
            JudgeBy::Model(Model::Sim { alias: None })
        }
        (None, None) => {
            return Err(at.problem(
                "a metric asks the judge, and there is none; add `judge: {model: PROVIDER/MODEL}`",
            ));
        }
        (None, Some(JudgeBy::Model(Model::Sim { .. }))) if !all_simulated => {
            return Err(at.problem(
                "the simulated judge is a keyword rule, and would score a real model's runs; \
                 name a real judge, or pass `--judge sim` if you mean it",
            ));
        }
        (None, Some(written)) => written,
    };
    let reasoning = matches!(raw, Some(TextOr::Other(judge)) if judge.reasoning);
    Ok(Some(Judge { by, threshold, reasoning }))
}
