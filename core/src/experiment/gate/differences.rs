//! What has changed since the baseline in the agents, variants and settings that the gate still compares.

use std::collections::HashMap;

use super::Pairing;
use super::pairing::Pair;
use crate::experiment::ab;

use crate::job::{Baseline, Job};
use crate::server::live::Live;
use crate::subject::Inside;
use crate::suite::Suite;
use crate::tally::RunRecord;
use crate::text;

impl Pairing {
    pub(crate) fn differences(
        &self,
        job: &Job,
        runs: &[RunRecord],
        baseline: &Baseline,
    ) -> Vec<String> {
        let tonight = &job.suite;
        let before = &baseline.suite;
        let of_agents = self.agents.iter().flat_map(|pair| of_agent(*pair, job, runs, baseline));
        let of_variants =
            self.variants.iter().filter_map(|&Pair { tonight: new, baseline: old }| {
                let changes = ab::changes(&before.variants[old], &tonight.variants[new]);
                let changed =
                    Vec::from_iter(changes.into_iter().map(|change| change.what)).join("; ");
                let name = &tonight.variants[new].name;
                (!changed.is_empty()).then(|| {
                    format!("catalog text of variant {name}: {}", text::brief(&changed, 400))
                })
            });
        of_agents.chain(of_variants).chain(of_suite(tonight, before)).collect()
    }

    /// The old and new text of whatever has been reworded.
    pub(crate) fn rewordings(&self, tonight: &Suite, before: &Suite) -> Vec<ab::Change> {
        self.variants
            .iter()
            .flat_map(|&Pair { tonight: new, baseline: old }| {
                ab::changes(&before.variants[old], &tonight.variants[new])
            })
            .collect()
    }
}

fn of_agent(pair: Pair, job: &Job, runs: &[RunRecord], baseline: &Baseline) -> Vec<String> {
    let Pair { tonight: place, baseline: was } = pair;
    let new = &job.suite.agents[place];
    let old = &baseline.suite.agents[was];
    let of = |what: &str| format!("{what} of agent {}", new.name);
    let [served_then, served_now] =
        [&baseline.served_models[was], &RunRecord::served_models(runs, place)]
            .map(|names| Vec::from_iter(names.clone()).join(", "));
    let both_named = !served_then.is_empty() && !served_now.is_empty();
    let found = [
        change(&of("harness"), &old.harness, &new.harness),
        change(&of("model"), &old.model, &new.model),
        change(&of("API"), old.api.name(), new.api.name())
            .filter(|_| old.model == new.model && !new.model.is_simulated()),
        change(&of("model, as the provider names it,"), served_then, served_now)
            .filter(|_| both_named),
        change(&of("image base"), &baseline.bases[was], &job.recipes[place].base),
        ((new.shuffle, new.stop) != (old.shuffle, old.stop)).then(|| of("`shuffle` or `stop`")),
        (!is_billed_alike(pair, &job.suite, baseline)).then(|| of("price or tier")),
        (new.setup != old.setup).then(|| of("set-up")),
    ];
    found.into_iter().flatten().collect()
}

/// A change of model is a reason for a change of cost. A new price for the same model, or another tier, would hide one or fake it.
pub(super) fn is_billed_alike(agent: Pair, tonight: &Suite, baseline: &Baseline) -> bool {
    let new = &tonight.agents[agent.tonight];
    let old = &baseline.suite.agents[agent.baseline];
    let asked = new.model.to_string();
    // A reply is priced by the name that it carries.
    let is_its_price = |key: &&String| {
        let served = &baseline.served_models[agent.baseline];
        **key == asked || key.split_once('/').is_some_and(|(_, name)| served.contains(name))
    };
    let [now, then] = [&tonight.prices, &baseline.suite.prices];
    let is_repriced = asked == old.model.to_string()
        && now
            .keys()
            .chain(then.keys())
            .filter(is_its_price)
            .any(|key| now.get(key) != then.get(key));
    new.tier == old.tier && !is_repriced
}

fn of_suite(tonight: &Suite, before: &Suite) -> impl Iterator<Item = String> {
    let judge = |suite: &Suite| {
        suite.judge.as_ref().map_or("none".into(), |j| format!("{} at {}", j.by, j.threshold))
    };
    let timeout = |suite: &Suite| humantime::format_duration(suite.timeout);
    let prompts = |suite: &Suite| -> HashMap<_, _> {
        suite
            .prompts
            .iter()
            .map(|p| (p.id.clone(), (p.class, p.text.clone(), p.then.clone(), p.goal.clone())))
            .collect()
    };
    // A change of its catalog is listed with the variants.
    let live = |suite: &Suite| suite.live.clone().map(|live| Live { recorded: None, ..live });
    let inside =
        |suite: &Suite| suite.inside.clone().map(|inside| Inside { recorded: None, ..inside });
    let same_decoys = tonight.decoys == before.decoys
        && tonight.decoy_skills == before.decoy_skills
        && tonight.decoy_replies == before.decoy_replies;
    let found = [
        change("suite", &before.name, &tonight.name),
        change("judge", judge(before), judge(tonight)),
        (tonight.user != before.user).then(|| "the simulated user's model".into()),
        change("max_turns", before.max_turns, tonight.max_turns),
        change("timeout", timeout(before), timeout(tonight)),
        (!same_decoys).then(|| "decoys".into()),
        (tonight.workspace != before.workspace).then(|| "workspace".into()),
        (live(tonight) != live(before) || inside(tonight) != inside(before))
            .then(|| "live server".into()),
        (prompts(tonight) != prompts(before))
            .then(|| "prompts, of which only the unchanged are compared".into()),
    ];
    found.into_iter().flatten()
}

fn change(what: &str, old: impl ToString, new: impl ToString) -> Option<String> {
    let old = old.to_string();
    let new = new.to_string();
    (old != new).then(|| format!("{what}: {old} → {new}"))
}
