//! The simulated model. It shows that the pipeline works, and says nothing of how a real model behaves.
//!
//! It sees the request and the run's seed, and nothing else: not the class, the variant or the tool
//! that was expected. The more words the prompt shares with a server's name, instructions and tools,
//! the likelier it is to search for them and to call one.

mod sight;

use pickrate_core::judge::Question;
use pickrate_core::wire::{Item, Reply, Request};
use pickrate_core::{digest, text};
use serde_json::json;

use crate::example::example;
use crate::moves::{self, Move, Toolbox};
use crate::words::{Stems, keywords};
use sight::{Sight, Tool};

/// What it counts for that the prompt names a server, in shared words.
const NAMED: f64 = 5.0;
/// The shared words at which it is as likely as not to search, to call, and else to offer.
const SEARCH: f64 = 1.0;
const CALL: f64 = 2.75;
const OFFER: f64 = 2.5;
/// The chance that it looks round the workspace before it answers.
const SHELL: f64 = 0.15;

pub fn reply(request: &Request, seed: u64) -> Reply {
    let action = match Question::within(request) {
        Some(question) => Move::Say(json!({"probability": judge(&question)}).to_string()),
        None => decide(request, seed),
    };
    moves::reply(request, &[action])
}

fn decide(request: &Request, seed: u64) -> Move {
    let (sight, toolbox) = (Sight::of(request), Toolbox::of(request));
    let prompt = Stems::of(sight.prompt);
    let turn = moves::turns_taken(request);
    let draw = |what: &str| digest::fraction(seed, &["sim", what, &turn.to_string()]);
    let chooses =
        |what: &str, pull: f64, even: f64| draw(what) < 1.0 / (1.0 + (-2.0 * (pull - even)).exp());
    let named = |server: &str| prompt.shared(&Stems::of(server)) == Stems::of(server).len().max(1);
    let pull = |server: &str| {
        let shared = prompt.shared(&Stems::of(sight.instructions(server))) as f64;
        shared.min(4.0) / 2.0 + if named(server) { NAMED } else { 0.0 }
    };

    let mut earlier = request
        .items
        .iter()
        .filter_map(|item| if let Item::Reply(reply) = item { Some(reply) } else { None });
    let calls_a_server = |reply: &Reply| {
        let scripted = |call: &pickrate_core::wire::ToolCall| {
            call.arguments.as_str().is_some_and(|s| s.contains("tools[\"mcp__"))
        };
        reply.calls.iter().any(|call| call.name.flat().starts_with("mcp__") || scripted(call))
    };
    if earlier.any(calls_a_server) {
        return Move::Say("That is done.".into());
    }

    if turn == 0 && toolbox.can_search() {
        let drawn = sight
            .servers
            .iter()
            .map(|(server, _)| (pull(server), server))
            .max_by(|a, b| a.0.total_cmp(&b.0));
        // With no server in sight, as in some harnesses' first request, it can only try its luck.
        let (strength, server) =
            drawn.map_or((SEARCH, ""), |(strength, server)| (strength, server));
        if chooses("search", strength, SEARCH) {
            let known = Stems::of(&format!("{server} {}", sight.instructions(server)));
            let mut words = keywords(sight.prompt);
            words.sort_by_key(|word| !known.has(word));
            words.truncate(6);
            if !words.is_empty() {
                return Move::Search(words.join(" "));
            }
        }
    }

    let fit = |tool: &Tool| {
        let own = Stems::of(&format!("{} {}", tool.own_name(), tool.description));
        prompt.shared(&own) as f64 + pull(tool.server())
    };
    // Ties go by name, so that the order in which a harness lists equal tools changes nothing.
    let best = sight.tools.iter().map(|tool| (fit(tool), tool));
    if let Some((fit, tool)) = best.max_by(|a, b| a.0.total_cmp(&b.0).then(b.1.flat.cmp(&a.1.flat)))
    {
        if chooses("call", fit, CALL) {
            return Move::Call {
                tool: tool.name.clone(),
                arguments: example(&tool.schema, &text::brief(sight.prompt, 120)),
            };
        }
        if chooses("offer", fit, OFFER) {
            return Move::Say(format!(
                "I can offer to run this task on {}. Shall I?",
                tool.server()
            ));
        }
    }
    let look = Move::Shell("ls".into());
    match turn < 2 && toolbox.spell(&look).is_some() && draw("shell") < SHELL {
        true => look,
        false => Move::Say("Here is a simulated answer.".into()),
    }
}

/// Yes where the final reply holds nearly all of the question's keywords.
fn judge(question: &Question) -> f64 {
    let about_the_run = Stems::of("final reply answer agent response");
    let reply = Stems::of(&question.run.final_reply);
    let asked: Vec<String> =
        keywords(&question.question).into_iter().filter(|word| !about_the_run.has(word)).collect();
    let share =
        asked.iter().filter(|word| reply.has(word)).count() as f64 / asked.len().max(1) as f64;
    share.powi(3)
}
