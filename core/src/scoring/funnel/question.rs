//! Whether a run ended by asking the user something.

use serde_json::Value;

use crate::model_text;
use crate::scoring::score::Case;
use crate::transcript::Action;

/// The question that the run left unanswered: in its final reply, or through the harness's tool for asking.
pub(super) fn left_open(case: &Case<'_>) -> Option<String> {
    let transcript = case.transcript;
    let in_the_reply = model_text::closing_question(case.reply()?).map(str::to_owned);
    let since_the_user =
        transcript.turns.iter().rposition(|turn| turn.follow_up.is_some()).unwrap_or(0);
    let last_call = transcript.turns[since_the_user..]
        .iter()
        .flat_map(|turn| &turn.actions)
        .filter_map(Action::call)
        .next_back();
    let asked =
        last_call.filter(|call| case.agent.harness.manifest.dialect.asks_the_user(&call.tool));
    let question = |arguments: &Value| {
        let first = [&arguments["question"], &arguments["questions"][0]["question"]]
            .into_iter()
            .find_map(Value::as_str);
        first.map_or_else(|| arguments.to_string(), str::to_owned)
    };
    asked.map(|call| question(&call.arguments)).or(in_the_reply)
}
