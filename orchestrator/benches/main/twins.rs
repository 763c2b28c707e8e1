//! What a mock provider bills for an A/B of a description, with twins and without.

use pickrate_core::wire::ToolName;
use pickrate_stubs::Move;

use crate::show;
use crate::support::{Answer, CLAUDE_CODE, CODEX, Mock, Project, Seen, call, prompts};

/// A fifth of the runs search, as 36% of indirect and 5% of negative ones would, and take four requests. The others take six.
fn model(seen: &Seen, own_work: &Move) -> Answer {
    let searches =
        ["i0", "i1", "i2", "i3"].contains(&seen.prompt().lines().last().unwrap_or_default());
    let send = [call(seen.api, "acme", "invoice_send")];
    match searches {
        true => seen.play(&[&[Move::Search("invoice_send".into())], &send, &send]),
        false => seen.play(&[std::slice::from_ref(own_work); 5]),
    }
}

pub(crate) fn measure() {
    let variants =
        "variants: {old: {}, new: {tools: {invoice_send: {description: Mail an invoice.}}}}";
    let shell = Move::Shell("echo working".into());
    let plan = Move::Own {
        tool: ToolName::plain("update_plan"),
        arguments: serde_json::json!({"plan": [{"step": "Work", "status": "pending"}]}),
    };
    for (name, agents, own_work) in [
        ("Claude Code, working in its shell", CLAUDE_CODE, shell.clone()),
        ("Codex, working on its plan", CODEX, plan),
        ("Codex, working in its shell", CODEX, shell),
    ] {
        let [shared, apart] = ["", "--no-sharing"].map(|flag| {
            let own_work = own_work.clone();
            let mock = Mock::new(move |seen| model(seen, &own_work));
            let rest = format!("repeats: 1\nmax_turns: 8\n{variants}\n{}", prompts([0, 10, 10]));
            Project::with_agents(&mock, agents, &rest).run(&format!("ab {flag}")).ok();
            mock.seen().len()
        });
        show(
            name,
            format!(
                "{shared} of {apart} requests are billed: {:.0}%",
                100.0 * shared as f64 / apart as f64
            ),
        );
    }
}
