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
    let mut arms: HashMap<ArmIndex, Vec<_>> = HashMap::new();
    for (record, score) in super::scored(runs) {
        let replies = Start::of(record.run, score).zip(score.sharing.map(|own| own.all_replies));
        arms.entry(record.run.arm()).or_default().push(replies);
    }
    arms.values_mut().for_each(|runs| runs.sort());
    let row = |arm: ArmIndex| {
        let own = arms.get(&arm)?;
        let control = arms.get(&ArmIndex { variant: 0, ..arm })?;
        (own == control && own.iter().all(Option::is_some)).then(|| NeverRead {
            agent: suite.agents[arm.agent].name.clone(),
            variant: suite.variants[arm.variant].name.clone(),
            pairs: own.len(),
        })
    };
    suite.arms().filter(|arm| arm.variant > 0).filter_map(row).collect()
}
