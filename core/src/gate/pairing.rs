//! Which parts of a job can be compared with a baseline, what is left out, and what else has changed.

use std::collections::HashMap;

use super::Baseline;
use crate::ab;
use crate::check::Check;
use crate::job::Job;
use crate::prompt::Class;
use crate::results::RunRecord;
use crate::stats::Verdict;
use crate::suite::Suite;
use crate::text::{self, count};

/// A place in tonight's suite, and the place of the same thing in the baseline's.
type Pair = (usize, usize);

/// One check: a class and a metric, for one agent and variant.
#[derive(Clone, Debug)]
pub(super) struct Subject {
    pub agent: Pair,
    pub variant: Pair,
    pub metric: Pair,
    pub class: Class,
    pub prompts: Vec<Pair>,
    pub bad: Verdict,
}

/// Settled by the two suites alone, so the number of checks is fixed before any run.
#[derive(Debug)]
pub struct Pairing {
    pub(super) subjects: Vec<Subject>,
    pub left_out: Vec<String>,
    agents: Vec<Pair>,
    variants: Vec<Pair>,
}

impl Pairing {
    pub fn new(tonight: &Suite, baseline: &Suite) -> Self {
        let mut left_out = Vec::new();
        let agents = pair(
            "agent",
            &tonight.agents,
            &baseline.agents,
            |a| &a.name,
            |_, _| true,
            &mut left_out,
        );
        let variants = match (tonight.variants.len(), baseline.variants.len()) {
            (1, 1) => vec![(0, 0)],
            _ => pair(
                "variant",
                &tonight.variants,
                &baseline.variants,
                |v| &v.name,
                |_, _| true,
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
        let same = |a: &crate::prompt::Prompt, b: &crate::prompt::Prompt| {
            (a.class, &a.text, &a.workspace) == (b.class, &b.text, &b.workspace)
        };
        let prompts =
            pair("prompt", &tonight.prompts, &baseline.prompts, |p| &p.id, same, &mut left_out);
        let expects_alike =
            |(new, old): &Pair| tonight.prompts[*new].expect == baseline.prompts[*old].expect;
        let expecting = prompts
            .iter()
            .filter(|pair| !expects_alike(pair))
            .map(|(new, _)| &tonight.prompts[*new].id);
        left_out.extend(listed(
            "prompt",
            "whose `expect` changed, from `correct`",
            expecting.collect(),
        ));

        let mut subjects = Vec::new();
        for (&agent, &variant) in
            agents.iter().flat_map(|agent| variants.iter().map(move |variant| (agent, variant)))
        {
            for (&metric, class) in
                metrics.iter().flat_map(|metric| Class::ALL.map(|class| (metric, class)))
            {
                let measure = &tonight.metrics[metric.0];
                let uses_expect = measure.check.contains(&|check| *check == Check::Expected);
                let counts = |pair: &Pair| {
                    let prompt = &tonight.prompts[pair.0];
                    prompt.class == class
                        && measure.applies_to(prompt)
                        && (!uses_expect || expects_alike(pair))
                };
                let prompts: Vec<Pair> = prompts.iter().copied().filter(counts).collect();
                if let Some(higher) =
                    measure.want.higher_is_better(class).filter(|_| !prompts.is_empty())
                {
                    let bad = if higher { Verdict::Lower } else { Verdict::Higher };
                    subjects.push(Subject { agent, variant, metric, class, prompts, bad });
                }
            }
        }
        Self { subjects, left_out, agents, variants }
    }

    pub fn is_empty(&self) -> bool {
        self.subjects.is_empty()
    }

    /// Notes the prompts that some check cannot pair, because the baseline has no scored run of them.
    pub(super) fn unmeasured(&self, baseline: &Baseline) -> Vec<String> {
        let mut ids = indexmap::IndexSet::new();
        for Subject { agent, variant, metric, prompts, .. } in &self.subjects {
            let has_none = |prompt: &&Pair| {
                baseline.tally((agent.1, variant.1), prompt.1, metric.1).scored().runs() == 0
            };
            ids.extend(
                prompts.iter().filter(has_none).map(|prompt| &baseline.suite.prompts[prompt.1].id),
            );
        }
        listed("prompt", "with no scored run in the baseline", Vec::from_iter(ids))
            .into_iter()
            .collect()
    }

    /// What differs between the things that are compared all the same.
    pub(crate) fn differences(
        &self,
        job: &Job,
        runs: &[RunRecord],
        baseline: &Baseline,
    ) -> Vec<String> {
        let (tonight, before) = (&job.suite, &baseline.suite);
        let mut found = Vec::new();
        let mut note = |what: String, old: String, new: String| {
            found.extend((old != new).then(|| format!("{what}: {old} → {new}")))
        };
        for &(place, was) in &self.agents {
            let (new, old) = (&tonight.agents[place], &before.agents[was]);
            let of = |what: &str| format!("{what} of agent {}", new.name);
            note(of("harness"), old.harness.to_string(), new.harness.to_string());
            note(of("model"), old.model.to_string(), new.model.to_string());
            let served = [&baseline.served_models[was], &RunRecord::served_models(runs, place)]
                .map(|names| Vec::from_iter(names.clone()));
            if served.iter().all(|names| !names.is_empty()) {
                note(
                    of("model, as the provider names it,"),
                    served[0].join(", "),
                    served[1].join(", "),
                );
            }
            note(
                of("image base"),
                baseline.bases[was].clone(),
                job.recipes[place].base.to_string(),
            );
        }
        let judge = |suite: &Suite| {
            suite.judge.as_ref().map_or("none".into(), |j| format!("{} at {}", j.by, j.threshold))
        };
        note("judge".into(), judge(before), judge(tonight));
        note("max_turns".into(), before.max_turns.to_string(), tonight.max_turns.to_string());
        let timeout = |suite: &Suite| humantime::format_duration(suite.timeout).to_string();
        note("timeout".into(), timeout(before), timeout(tonight));

        let set_up = self
            .agents
            .iter()
            .filter(|(new, old)| tonight.agents[*new].setup != before.agents[*old].setup);
        found.extend(
            set_up.map(|(new, _)| format!("set-up of agent {}", tonight.agents[*new].name)),
        );
        for &(new, old) in &self.variants {
            let changed: Vec<String> = ab::changes(&before.variants[old], &tonight.variants[new])
                .into_iter()
                .map(|c| c.what)
                .collect();
            let name = &tonight.variants[new].name;
            found.extend((!changed.is_empty()).then(|| {
                format!("catalog text of variant {name}: {}", text::brief(&changed.join("; "), 400))
            }));
        }
        let others = [
            (
                (&tonight.decoys, &tonight.decoy_replies)
                    != (&before.decoys, &before.decoy_replies),
                "decoys",
            ),
            (tonight.workspace != before.workspace, "workspace"),
            (tonight.live != before.live, "live server"),
        ];
        found.extend(
            others.into_iter().filter(|(differs, _)| *differs).map(|(_, what)| what.to_owned()),
        );
        let prompts = |suite: &Suite| {
            suite
                .prompts
                .iter()
                .map(|p| (p.id.clone(), (p.class, p.text.clone())))
                .collect::<HashMap<_, _>>()
        };
        found.extend(
            (prompts(tonight) != prompts(before))
                .then(|| "prompts, of which only the unchanged are compared".to_owned()),
        );
        found
    }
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
    let (mut pairs, mut new, mut changed) = (Vec::new(), Vec::new(), Vec::new());
    for (place, item) in tonight.iter().enumerate() {
        match old.get_mut(name(item)).and_then(Option::take) {
            Some(was) if same(item, &baseline[was]) => pairs.push((place, was)),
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
