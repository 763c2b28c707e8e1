//! Variants whose change never reached the model, as their twins show.

use std::collections::HashMap;

use serde::Serialize;

use crate::suite::{ArmIndex, Suite};
use crate::tally::{RunRecord, Start};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct NeverRead {
    pub agent: String,
    pub variant: String,
    pub pairs: usize,
}

pub(super) fn never_read(suite: &Suite, runs: &[RunRecord]) -> Vec<NeverRead> {
    // A run that was tried again had no twin, and shows nothing.
    let mut arms: HashMap<ArmIndex, HashMap<_, _>> = HashMap::new();
    for (record, score) in super::scored(runs) {
        let replies = Start::of(record.run, score).zip(score.sharing.map(|own| own.all_replies));
        let place = (record.run.prompt, record.run.repeat);
        arms.entry(record.run.arm()).or_default().extend(replies.map(|replies| (place, replies)));
    }
    let row = |arm: ArmIndex| {
        let own = arms.get(&arm)?;
        let control = arms.get(&ArmIndex { variant: 0, ..arm })?;
        let pairs = own.iter().filter_map(|(place, replies)| Some(control.get(place)? == replies));
        let are_equal = Vec::from_iter(pairs);
        (!are_equal.is_empty() && !are_equal.contains(&false)).then(|| NeverRead {
            agent: suite.agents[arm.agent].name.clone(),
            variant: suite.variants[arm.variant].name.clone(),
            pairs: are_equal.len(),
        })
    };
    suite.arms().filter(|arm| arm.variant > 0).filter_map(row).collect()
}
