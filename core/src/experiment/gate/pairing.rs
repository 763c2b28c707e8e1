//! Which parts of a job can be compared with a baseline, and what is left out.

use crate::job::Baseline;
use crate::stats::Verdict;
use crate::suite::ArmIndex;
use crate::suite::Suite;
use crate::tally::{Column, Tallies};

use crate::task::prompt::{Class, Prompt};
use crate::text::{self, count};

/// A place in tonight's suite, and the place of the same thing in the baseline's.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pair {
    pub tonight: usize,
    pub baseline: usize,
}

/// What one check compares: a class and a metric, for one agent and variant.
#[derive(Clone, Debug)]
pub(super) struct Cell {
    pub agent: Pair,
    pub variant: Pair,
    pub metric: Pair,
    pub class: Class,
    pub prompts: Vec<Pair>,
    pub bad: Verdict,
}

impl Cell {
    pub(super) fn tonight(&self, tallies: &Tallies) -> Column {
        let arm = ArmIndex { agent: self.agent.tonight, variant: self.variant.tonight };
        let tally = |prompt: &Pair| tallies.get(arm, prompt.tonight, self.metric.tonight);
        self.prompts.iter().map(tally).collect()
    }

    pub(super) fn in_the_baseline(&self, baseline: &Baseline) -> Column {
        let arm = ArmIndex { agent: self.agent.baseline, variant: self.variant.baseline };
        let tally = |prompt: &Pair| baseline.tally(arm, prompt.baseline, self.metric.baseline);
        self.prompts.iter().map(tally).collect()
    }
}

/// Matches a suite's parts with a baseline's. Only the suites decide it, so the number of checks is fixed before any run.
#[derive(Debug)]
pub struct Pairing {
    pub(super) cells: Vec<Cell>,
    pub left_out: Vec<String>,
    pub(super) agents: Vec<Pair>,
    pub(super) variants: Vec<Pair>,
    pub(super) metrics: Vec<Pair>,
    pub(super) prompts: Vec<Pair>,
}

impl Pairing {
    pub fn new(tonight: &Suite, baseline: &Suite) -> Self {
        let mut left_out = Vec::new();
        let agents = pair(
            "agent",
            &tonight.agents,
            &baseline.agents,
            |a| &a.name,
            |a, b| a.model.is_simulated() == b.model.is_simulated(),
            &mut left_out,
        );
        let variants = match (tonight.variants.len(), baseline.variants.len()) {
            (1, 1) if tonight.variants[0].without == baseline.variants[0].without => {
                vec![Pair { tonight: 0, baseline: 0 }]
            }
            _ => pair(
                "variant",
                &tonight.variants,
                &baseline.variants,
                |v| &v.name,
                |a, b| a.without == b.without,
                &mut left_out,
            ),
        };
        let metrics = pair(
            "metric",
            &tonight.metrics,
            &baseline.metrics,
            |m| &m.name,
            |a, b| a.check == b.check,
            &mut left_out,
        );
        let same = |a: &Prompt, b: &Prompt| {
            (a.class, a.words(), &a.workspace, a.verifier())
                == (b.class, b.words(), &b.workspace, b.verifier())
        };
        let prompts =
            pair("prompt", &tonight.prompts, &baseline.prompts, |p| &p.id, same, &mut left_out);
        let expects_alike = |pair: &Pair| {
            tonight.prompts[pair.tonight].expect == baseline.prompts[pair.baseline].expect
        };
        let expecting = prompts
            .iter()
            .filter(|pair| !expects_alike(pair))
            .map(|pair| &tonight.prompts[pair.tonight].id);
        left_out.extend(listed(
            "prompt",
            "whose `expect` changed, from `correct`",
            expecting.collect(),
        ));

        let arms =
            agents.iter().flat_map(|agent| variants.iter().map(move |variant| (*agent, *variant)));
        let cells = cells(tonight, arms, &metrics, &prompts, expects_alike);
        Self { cells, left_out, agents, variants, metrics, prompts }
    }

    pub fn is_empty(&self) -> bool {
        self.cells.is_empty()
    }

    /// Whether the metric at this place in tonight's suite measures what it did in the baseline's.
    pub(crate) fn has_metric(&self, place: usize) -> bool {
        !self.is_empty() && self.metrics.iter().any(|metric| metric.tonight == place)
    }

    /// Notes the prompts that some check cannot pair, because the baseline has no scored run of them.
    pub(super) fn unmeasured(&self, baseline: &Baseline) -> Vec<String> {
        let mut ids = indexmap::IndexSet::new();
        for cell in &self.cells {
            let counts = cell.prompts.iter().zip(cell.in_the_baseline(baseline).scored());
            let unscored = counts.filter(|(_, count)| count.runs() == 0);
            ids.extend(unscored.map(|(prompt, _)| &baseline.suite.prompts[prompt.baseline].id));
        }
        listed("prompt", "with no scored run in the baseline", Vec::from_iter(ids))
            .into_iter()
            .collect()
    }
}

fn cells(
    tonight: &Suite,
    arms: impl Iterator<Item = (Pair, Pair)>,
    metrics: &[Pair],
    prompts: &[Pair],
    expects_alike: impl Fn(&Pair) -> bool,
) -> Vec<Cell> {
    let cell = |(agent, variant): (Pair, Pair), metric: Pair, class| {
        let measure = &tonight.metrics[metric.tonight];

        let counts = |pair: &Pair| {
            let prompt = &tonight.prompts[pair.tonight];
            let uses_expect = measure.check.contains(&|check| prompt.is_expected_by(check));
            prompt.class == class
                && measure.applies_to(prompt)
                && (!uses_expect || expects_alike(pair))
        };
        let prompts: Vec<Pair> = prompts.iter().copied().filter(counts).collect();
        let cannot_move =
            tonight.variants[variant.tonight].without && tonight.needs_the_subject(measure, class);
        let higher =
            measure.want.higher_is_better(class).filter(|_| !prompts.is_empty() && !cannot_move)?;
        let bad = if higher { Verdict::Lower } else { Verdict::Higher };
        Some(Cell { agent, variant, metric, class, prompts, bad })
    };
    let mut cells = Vec::new();
    for arm in arms {
        for metric in metrics {
            cells.extend(Class::ALL.into_iter().filter_map(|class| cell(arm, *metric, class)));
        }
    }
    cells
}

/// Pairs things by name, and notes those that are new, changed or gone.
fn pair<T>(
    noun: &str,
    tonight: &[T],
    baseline: &[T],
    name: impl Fn(&T) -> &String,
    same: impl Fn(&T, &T) -> bool,
    left_out: &mut Vec<String>,
) -> Vec<Pair> {
    let mut old: indexmap::IndexMap<&String, Option<usize>> =
        baseline.iter().enumerate().map(|(at, item)| (name(item), Some(at))).collect();
    let mut pairs = Vec::new();
    let mut new = Vec::new();
    let mut changed = Vec::new();
    for (place, item) in tonight.iter().enumerate() {
        match old.get_mut(name(item)).and_then(Option::take) {
            Some(was) if same(item, &baseline[was]) => {
                pairs.push(Pair { tonight: place, baseline: was })
            }
            Some(_) => changed.push(name(item)),
            None => new.push(name(item)),
        }
    }
    let gone =
        old.into_iter().filter(|(_, unpaired)| unpaired.is_some()).map(|(name, _)| name).collect();
    let kinds =
        [("that changed", changed), ("not in the baseline", new), ("only in the baseline", gone)];
    left_out.extend(kinds.into_iter().filter_map(|(why, names)| listed(noun, why, names)));
    pairs
}

fn listed(noun: &str, why: &str, names: Vec<&String>) -> Option<String> {
    let list = names.iter().map(|name| name.as_str()).collect::<Vec<_>>().join(", ");
    (!names.is_empty())
        .then(|| format!("{} {why}: {}", count(names.len(), noun), text::brief(&list, 400)))
}
