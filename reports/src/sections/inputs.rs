//! What was tested, exactly.

use pickrate_core::job::Base;
use pickrate_core::results::{AgentSummary, Results};
use pickrate_core::subject::Subject;
use pickrate_core::suite::Suite;
use pickrate_core::task::check::Check;
use pickrate_core::text::{brief, count};

use crate::Report;
use crate::document::{Block, Table};

/// The most prompts that a page lists, since more would make it slow to open. The CSV has them all.
const PROMPTS_SHOWN: usize = 2_000;

pub(super) fn section(report: Report<'_>) -> Vec<Block> {
    let Report { job, results, runs, .. } = report;
    let suite = &job.suite;
    let repeats = count(results.job.repeats, "repeat");
    let prompts_run = match results.tune.as_ref().map(|tune| tune.sealed.prompts.len()) {
        Some(sealed) => format!(
            "{} for the race, and {sealed} for the final with {repeats} each",
            count(suite.prompts.len() - sealed, "prompt")
        ),
        None => format!("{}, {repeats} each", count(suite.prompts.len(), "prompt")),
    };
    let was_judged =
        runs.iter().flat_map(|run| &run.score).any(|score| !score.judgements.is_empty());
    let mut facts = vec![
        format!("Started {} by pickrate {}.", results.job.created, job.pickrate),
        match suite.variants[0].subject {
            Subject::Nothing => "The suite has no subject.".to_owned(),
            _ => format!("The {} has {}.", suite.subject(), suite.variants[0].size()),
        },
        decoys(suite),
        format!(
            "{prompts_run}, capped at {} and {}.",
            count(suite.max_turns, "turn"),
            humantime::format_duration(suite.timeout)
        ),
    ];
    facts.extend(
        suite
            .left_out
            .tasks
            .iter()
            .map(|task| format!("Left out the task {}: {}", task.id, task.reason)),
    );
    facts.extend(suite.judge.iter().filter(|_| was_judged).map(|judge| {
        format!("The judge is {}, and a probability of {} is a yes.", judge.by, judge.threshold)
    }));
    facts.extend(
        suite.user.iter().map(|model| format!("In prompts with a goal, {model} plays the user.")),
    );
    let mut blocks = vec![Block::Heading("Inputs".into()), Block::List(facts)];

    blocks.extend(results.agents.iter().flat_map(|summary| agent(suite, results, summary)));
    blocks.extend(metrics(suite));
    blocks.extend(prompts(suite));
    blocks
}

fn decoys(suite: &Suite) -> String {
    let of = |variant| match suite.rival_names(variant) {
        none if none.is_empty() => "none".to_owned(),
        names => names.join(", "),
    };
    let first = of(&suite.variants[0]);
    if suite.variants.iter().all(|variant| of(variant) == first) {
        return format!("Decoys: {first}.");
    }
    let each = suite.variants.iter().map(|own| format!("Decoys in {}: {}.", own.name, of(own)));
    Vec::from_iter(each).join(" ")
}

fn metrics(suite: &Suite) -> Option<Block> {
    let mut table = Table::new("Metrics", &["metric", "want", "~check"]);
    for metric in &suite.metrics {
        let want = serde_json::json!(metric.want);
        table.push([
            metric.name.clone(),
            want.as_str().unwrap_or_default().to_owned(),
            spelt_out(&metric.check),
        ]);
    }
    table.block()
}

/// A check, with those within it in brackets.
fn spelt_out(check: &Check) -> String {
    match check.children() {
        [] => brief(&check.to_string(), 500),
        parts => format!("{check} ({})", Vec::from_iter(parts.iter().map(spelt_out)).join("; ")),
    }
}

fn agent(suite: &Suite, results: &Results, agent: &AgentSummary) -> [Block; 2] {
    let modes = results
        .arms
        .iter()
        .filter(|arm| arm.agent == agent.name)
        .map(|arm| format!("{} in {}", arm.discovery, arm.variant));
    let mut facts = vec![format!("Discovery: {}.", Vec::from_iter(modes).join(", "))];
    facts.extend(agent.departures.clone());
    let served: Vec<&str> = agent.served_models.iter().map(String::as_str).collect();
    facts.extend(
        (!served.is_empty()).then(|| format!("Replies named the model {}.", served.join(", "))),
    );
    facts.extend(agent.recipe.package.iter().map(|package| {
        format!(
            "Package: {} {}, SHA-256 {}.",
            package.name,
            package.release,
            package.sha256.as_deref().unwrap_or_default()
        )
    }));
    facts.extend(
        (agent.recipe.base != Base::None && suite.uses_the_base())
            .then(|| format!("Image base: {}.", agent.recipe.base)),
    );
    [
        Block::Text(format!("Agent {}: {} with {}.", agent.name, agent.harness, agent.model)),
        Block::List(facts),
    ]
}

fn prompts(suite: &Suite) -> Option<Block> {
    let mut prompts =
        Table::new("", &["class", "prompt", "~tags", "~text", "~then", "~expects", "~verifier"]);
    for prompt in suite.prompts.iter().take(PROMPTS_SHOWN) {
        prompts.push([
            prompt.class.to_string(),
            prompt.id.clone(),
            prompt.tags.join(", "),
            brief(&prompt.text, 1_000),
            brief(
                &Vec::from_iter(prompt.then.iter().chain(&prompt.goal).map(String::as_str))
                    .join(" → "),
                1_000,
            ),
            Vec::from_iter(prompt.expect.iter().map(spelt_out)).join("; "),
            prompt.verifier().map(|own| brief(&own.run, 1_000)).unwrap_or_default(),
        ]);
    }
    let summary = if suite.prompts.len() > PROMPTS_SHOWN {
        format!("The first {PROMPTS_SHOWN} prompts")
    } else {
        "The prompts".into()
    };
    super::folded(&summary, prompts.block().into_iter().collect())
}
