//! Adds to a run's turns the uses of the subject that no stub saw.

use serde_json::json;

use super::{Action, Call, Turn};
use crate::command_line::programs;
use crate::harness::{Dialect, Lane, Uses};
use crate::server::ToolRef;

/// `shown` has each skill whose body reached the model, with the number of turns that had been answered by then.
pub(super) fn attribute(
    turns: &mut [Turn],
    uses: &Uses,
    dialect: &Dialect,
    shown: &[(usize, ToolRef)],
) {
    for turn in turns.iter_mut() {
        let mut actions = Vec::new();
        for mut action in std::mem::take(&mut turn.actions) {
            rename(&mut action, uses);
            let used = if let Action::Call(call) = &mut action {
                carried(call, uses, dialect)
            } else {
                Vec::new()
            };
            actions.push(action);
            // A script and the command within it name the same file.
            let is_new = |own: &Call| !actions.iter().any(|earlier| *earlier.tool() == own.tool);
            actions.extend(Vec::from_iter(used.into_iter().filter(is_new).map(Action::Call)));
        }
        turn.actions = actions;
    }
    for (answered, skill) in shown {
        let is_known =
            turns.iter().flat_map(|turn| &turn.actions).any(|action| action.tool() == skill);
        let near = turns.iter_mut().take((*answered).max(1)).rfind(|turn| turn.lane != Lane::Side);
        if let Some(turn) = near.filter(|_| !is_known) {
            let seen = Some("The skill's text reached the model.".to_owned());
            turn.actions
                .push(Action::Call(Call { seen, ..Call::attempt(skill.clone(), json!({})) }));
        }
    }
}

fn rename(action: &mut Action, uses: &Uses) {
    let tools = match action {
        Action::Search(search) => search.results.as_deref_mut().unwrap_or_default(),
        Action::Call(call) => std::slice::from_mut(&mut call.tool),
    };
    for tool in tools {
        if let Some(own) = uses.attribute(tool) {
            *tool = own;
        }
    }
}

/// The uses that `call` makes of the subject. It is marked as their means, so that it counts as no rival.
fn carried(call: &mut Call, uses: &Uses, dialect: &Dialect) -> Vec<Call> {
    let mut used = uses.within(&call.tool, &call.arguments, call.seen.as_deref());
    let line = dialect.shell_command(&call.tool, &call.arguments).filter(|_| uses.is_a_program);
    let runs_it = line.is_some_and(|line| programs(&line).contains(&uses.subject));
    call.is_a_means = runs_it || !used.is_empty();
    // The program's stand-in records its own calls, unless the run ended before the line was carried out.
    used.extend(
        (runs_it && call.seen.is_none() && !dialect.is_script(&call.tool))
            .then(|| uses.own(&uses.subject)),
    );
    let seen = call.seen.as_ref().map(|_| String::new());
    used.into_iter()
        .map(|tool| Call {
            seen: seen.clone(),
            failed: call.failed,
            ..Call::attempt(tool, json!({}))
        })
        .collect()
}
