//! What a job would cost, by stated assumptions, for when no earlier job shows it.

use pickrate_core::experiment::tune::wording_tokens;
use pickrate_core::harness::{Agent, Discovery};
use pickrate_core::suite::{JudgeBy, Suite};
use pickrate_core::task::prompt::Prompt;
use pickrate_core::wire::estimated_tokens;
use pickrate_core::wire::model::{Model, Usage};
use pickrate_reports::Repeat;
use pickrate_worker::provider::{LIST_DATE, Prices};

/// One end of the range. Sizes are in tokens.
struct Assumed {
    turns: u32,
    /// A real harness's own prompt and tools.
    harness: u64,
    /// What the model writes in a turn, with its thinking.
    output: u64,
    /// What a turn's results add to the next request.
    results: u64,
    /// Whether each turn reads the one before it from the cache.
    is_cached: bool,
    /// Whether a provider that is not known to have the flex tier serves it when asked.
    gets_flex: bool,
}

const ENDS: [Assumed; 2] = [
    Assumed {
        turns: 2,
        harness: 3_000,
        output: 100,
        results: 100,
        is_cached: true,
        gets_flex: true,
    },
    Assumed {
        turns: 6,
        harness: 25_000,
        output: 1_000,
        results: 1_500,
        is_cached: false,
        gets_flex: false,
    },
];

/// A task takes this many times the turns of a prompt.
const TASK_TURNS: u32 = 5;

pub(super) fn assumptions(suite: &Suite) -> String {
    let [low, high] = ENDS;
    let tasks = if suite.has_tasks() {
        format!(" ({TASK_TURNS} times that in a task)")
    } else {
        String::new()
    };
    format!(
        "That assumes {} to {} turns a run{tasks}, {} to {} tokens written a turn, and {} to {} tokens of a real harness's own \
         prompt beside the servers' tools, cached at the low end and not at the high. Prices are the suite's, or else \
         list prices of {LIST_DATE}.",
        low.turns, high.turns, low.output, high.output, low.harness, high.harness
    )
}

/// The least and the most dollars for `runs` that the suite's agents share equally, with their questions to the judge.
/// `None` if a model has no price.
pub(super) fn of_runs(suite: &Suite, runs: usize) -> Option<[f64; 2]> {
    let prices = Prices::new(&suite.prices);
    let [low, high] = ENDS.map(|end| {
        let agents = suite.agents.iter().map(|agent| end.agent(suite, agent, &prices));
        let of_the_agent = agents.sum::<Option<f64>>()? / suite.agents.len() as f64;
        Some(runs as f64 * (of_the_agent + end.judge(suite, &prices)? + end.user(suite, &prices)?))
    });
    Some([low?, high?])
}

/// A repeat of `runs`, priced by the same assumptions.
pub(super) fn repeat(suite: &Suite, runs: usize) -> Repeat {
    Repeat { runs, usd: of_runs(suite, runs) }
}

/// The least and the most for one request to a tune's proposer, which is shown the wording and some runs, and writes four wordings.
pub(super) fn of_a_proposal(suite: &Suite, model: &Model) -> Option<[f64; 2]> {
    let prices = Prices::new(&suite.prices);
    let wording = wording_tokens(&suite.variants[0]);
    let [low, high] = ENDS.map(|end| {
        cost(
            &prices,
            model,
            Usage { input: wording + 10 * end.results, output: 4 * end.output, ..Usage::default() },
        )
    });
    Some([low?, high?])
}

impl Assumed {
    fn agent(&self, suite: &Suite, agent: &Agent, prices: &Prices) -> Option<f64> {
        let mut cached = 0;
        let mut new = self.opening(suite, agent);
        let mut dollars = 0.0;
        let conversations = suite
            .prompts
            .iter()
            .map(|prompt| prompt.then.len() + usize::from(prompt.goal.is_some()));
        let follow_ups = conversations.sum::<usize>().div_ceil(suite.prompts.len()) as u32;
        let usual = self.turns + follow_ups * self.turns / 2;
        let turns = |prompt: &Prompt| {
            (usual * if prompt.task.is_some() { TASK_TURNS } else { 1 })
                .min(suite.caps(Some(prompt)).turns)
        };
        let turns = Vec::from_iter(suite.prompts.iter().map(turns));
        for turn in 0..turns.iter().copied().max().unwrap_or(0) {
            let share = turns.iter().filter(|all| **all > turn).count() as f64 / turns.len() as f64;
            dollars += share
                * cost(
                    prices,
                    &agent.model,
                    Usage { input: new, output: self.output, cache_read: cached, cache_write: 0 },
                )?;
            let whole = cached + new;
            let added = self.output + self.results;
            (cached, new) = if self.is_cached { (whole, added) } else { (0, whole + added) };
        }
        Some(dollars * if self.gets_flex || agent.has_flex() { agent.price_factor() } else { 1.0 })
    }

    /// The size of the first request. A harness that searches shows little more than the tools' names.
    fn opening(&self, suite: &Suite, agent: &Agent) -> u64 {
        let mode = agent.expected_mode();
        let of_variant = |variant| {
            let catalogs = suite.servers(variant).map(|server| &server.catalog);
            let bytes = catalogs.flat_map(|catalog| {
                let tools = catalog.tools.iter().map(|tool| match mode {
                    Discovery::Eager => {
                        tool.name().len()
                            + tool.description().len()
                            + tool.input_schema().to_string().len()
                    }
                    Discovery::Search | Discovery::Code => tool.name().len(),
                });
                tools.chain(catalog.instructions.iter().map(String::len))
            });
            bytes.sum::<usize>()
        };
        let tools = suite.variants.iter().map(of_variant).sum::<usize>() / suite.variants.len();
        let prompt = suite.prompts.iter().map(|prompt| prompt.text.len()).sum::<usize>()
            / suite.prompts.len();
        estimated_tokens(tools + prompt) + if agent.harness.is_builtin() { 0 } else { self.harness }
    }

    /// The simulated user is asked twice: for an answer, and whether it is done.
    fn user(&self, suite: &Suite, prices: &Prices) -> Option<f64> {
        let Some(model) = &suite.user else { return Some(0.0) };
        let share = suite.prompts.iter().filter(|prompt| prompt.goal.is_some()).count() as f64
            / suite.prompts.len() as f64;
        Some(
            2.0 * share
                * cost(
                    prices,
                    model,
                    Usage {
                        input: self.output + self.results,
                        output: self.output,
                        ..Usage::default()
                    },
                )?,
        )
    }

    /// The judge reads the whole run for each question.
    fn judge(&self, suite: &Suite, prices: &Prices) -> Option<f64> {
        let Some(JudgeBy::Model(model)) = suite.judge.as_ref().map(|judge| &judge.by) else {
            return Some(0.0);
        };
        let asked = suite.prompts.iter().flat_map(|prompt| {
            let metrics = suite.metrics.iter().filter(|metric| metric.applies_to(prompt));
            metrics.map(|metric| &metric.check).chain(&prompt.expect)
        });
        let questions = asked.map(|check| check.questions().count()).sum::<usize>() as f64
            / suite.prompts.len() as f64;
        let input = u64::from(self.turns.min(suite.max_turns)) * (self.output + self.results);
        Some(
            questions
                * cost(prices, model, Usage { input, output: self.output, ..Usage::default() })?,
        )
    }
}

/// A model with no price for the cache is taken to have no cache.
fn cost(prices: &Prices, model: &Model, usage: Usage) -> Option<f64> {
    let uncached = Usage { input: usage.prompt(), output: usage.output, ..Usage::default() };
    Some(prices.of_usage(model, usage).or_else(|| prices.of_usage(model, uncached))?.usd)
}
