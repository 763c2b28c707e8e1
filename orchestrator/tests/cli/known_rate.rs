//! A provider whose model has a known true rate, and which fails in every way, also by what the model chose.
//!
//! Each tag of one job is an experiment with its own seed. Its two variants are truly equal. Faults strike
//! the control when the model uses the tool and the other when it does not, so that retries favour one side.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use pickrate_core::digest;
use pickrate_core::stats::ALPHA;
use pickrate_core::wire::Finish;
use serde_json::{Value, json};

use crate::support::{Answer, Mock, Project, Seen, call, say};

const SEEDS: usize = 20;
const PROMPTS: usize = 12;
/// The prompts' own rates, in turn.
const RATES: [f64; 3] = [0.2, 0.5, 0.8];
const TRUTH: f64 = 0.5;

/// By prompt and variant: the choices that a fault has undone.
type Undone = Mutex<HashMap<(String, bool), u32>>;

/// Uniform from 0 to 1.
fn draw(what: impl std::fmt::Debug) -> f64 {
    digest::derive(1, &[&format!("{what:?}")]) as u32 as f64 / 2f64.powi(32)
}

fn sends(seed: usize, prompt: usize, reworded: bool, choice: u32) -> bool {
    draw(("sends", seed, prompt, reworded, choice)) < RATES[prompt % RATES.len()]
}

/// The model lists the invoices, then sends one or does not, and then answers.
fn answer(seen: &Seen, undone: &Undone) -> Answer {
    let (seed, prompt) = seen.prompt().split_once('-').unwrap();
    let (seed, prompt): (usize, usize) = (seed.parse().unwrap(), prompt.parse().unwrap());
    let reworded = seen.mentions("Reworded");
    let calls = |tool| seen.play(&vec![&[call(seen.api, "acme", tool)][..]; seen.turn() + 1]);
    let refusal = |message| Answer::error(400, "invalid_request_error", message);

    match (draw(("accident", seen.prompt(), reworded, seen.turn(), seen.repeat)) * 300.0) as u32 {
        0..6 => return Answer::error(500, "api_error", "Oops"),
        6..9 => return Answer::error(429, "rate_limit_exceeded", "Slow down"),
        9 => return Answer::Cut,
        10 => return Answer::Stall,
        11..14 => return refusal("Cannot process this."),
        _ => {}
    }
    let mut undone = undone.lock().unwrap();
    let choice = undone.entry((seen.prompt().to_owned(), reworded)).or_default();
    let sends = sends(seed, prompt, reworded, *choice);
    let about = (seed, prompt, reworded, *choice);
    // From no such faults in the first experiment to nearly all in the last.
    let is_struck = sends != reworded && draw(("struck", about)) < seed as f64 / SEEDS as f64;
    let kind = is_struck.then(|| (draw(("kind", about)) * 8.0) as u32);
    match (seen.turn(), kind) {
        (0, _) | (_, Some(0)) => calls("invoice_list"),
        (1, Some(1)) => refusal("Input is too long for requested model."),
        (1, Some(2)) => say("Let me").but(|reply| reply.finish = Finish::Length),
        (1, Some(kind)) => {
            *choice += 1;
            match kind {
                3 => refusal("Cannot process this."),
                4 => Answer::Cut,
                5 => Answer::chat(json!({}), "abort"),
                6 => Answer::error(500, "server_error", "Failed to parse the tool call."),
                _ => {
                    Answer::json(200, json!({"error": {"code": 502, "message": "Upstream failed"}}))
                }
            }
        }
        (1, None) if sends => calls("invoice_send"),
        _ => say("Done."),
    }
}

fn holds(interval: &Value, value: f64) -> bool {
    let [low, high] = [0, 1].map(|end| interval[end].as_f64().unwrap());
    (low - 1e-9..=high + 1e-9).contains(&value)
}

#[test(Time)]
fn whatever_fails_the_bounds_cover_the_true_rate_and_equal_variants_seldom_win() {
    let undone = Arc::new(Undone::default());
    let mock = Mock::new(move |seen| answer(seen, &undone));
    let prompt = |n: usize| json!({"text": format!("{}-{}", n / PROMPTS, n % PROMPTS), "tags": [format!("seed{}", n / PROMPTS)]});
    let rest = format!(
        "max_turns: 3
metrics: {{sent: {{called: invoice_send}}}}
variants: {{old: {{}}, new: {{instructions: Reworded.}}}}
prompts: {{indirect: {}}}",
        Value::from_iter((0..SEEDS * PROMPTS).map(prompt))
    );
    let project = Project::with_agents(&mock, "[{harness: builtin, model: chat/m}]", &rest);
    let job = project.env("PICKRATE_STALL_TIMEOUT", "5s").quick("run -j 12").ok();

    let mut uncovered = 0.0;
    let mut wins = 0.0;
    let mut firm_wins = 0.0;
    for seed in 0..SEEDS {
        let tag = format!("seed{seed}");
        for (variant, reworded) in [("old", false), ("new", true)] {
            let rate = job.row("/rates", json!({"tag": tag, "variant": variant}));
            let unharmed = (0..PROMPTS).filter(|prompt| sends(seed, *prompt, reworded, 0)).count();
            let (range, interval) = match &rate["bounds"] {
                Value::Null => {
                    (&json!([rate["estimate"], rate["estimate"]]), &rate["these_prompts"])
                }
                bounds => (&bounds["range"], &bounds["these_prompts"]),
            };
            assert!(
                holds(range, unharmed as f64 / PROMPTS as f64),
                "{unharmed} with no faults: {rate}"
            );
            uncovered += f64::from(!holds(interval, TRUTH));
        }
        let comparison = job.row("/comparisons", json!({"tag": tag}));
        let is_a_win = comparison["verdict"] != "inconclusive";
        wins += f64::from(is_a_win);
        firm_wins += f64::from(is_a_win && comparison["fragile"] == false);
    }
    let allowed = ALPHA * SEEDS as f64;
    assert!(wins > allowed, "the faults must be strong enough to mislead: {wins} wins");
    assert!(
        firm_wins <= allowed && uncovered <= 2.0 * allowed,
        "{firm_wins} firm wins, {uncovered} uncovered"
    );
}
