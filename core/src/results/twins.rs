//! Variants whose change never reached the model, as their twins show.

use std::collections::HashMap;

use serde::Serialize;

use crate::suite::{ArmIndex, Suite};
use crate::tally::RunRecord;
use crate::transcript::Ending;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct NeverRead {
    pub agent: String,
    pub variant: String,
    pub pairs: usize,
}

pub(super) fn never_read(suite: &Suite, runs: &[RunRecord]) -> Vec<NeverRead> {
    // A run that failed or was tried again has no replies to compare, and the change may be what broke it.
    let mut arms: HashMap<ArmIndex, HashMap<_, _>> = HashMap::new();
    for RunRecord { run, score, .. } in runs {
        let Some(score) = score else { continue };
        let sharing = score.sharing.filter(|_| !matches!(score.ending, Ending::Error(_)));
        let replies = sharing.map(|own| [own.first_reply, own.all_replies]);
        arms.entry(run.arm()).or_default().insert((run.prompt, run.repeat), replies);
    }
    let row = |arm: ArmIndex| {
        let own = arms.get(&arm)?;
        let control = arms.get(&ArmIndex { variant: 0, ..arm })?;
        let is_as_its_twin = |(place, replies): (_, &Option<_>)| {
            replies.is_some() && control.get(place) == Some(replies)
        };
        own.iter().all(is_as_its_twin).then(|| NeverRead {
            agent: suite.agents[arm.agent].name.clone(),
            variant: suite.variants[arm.variant].name.clone(),
            pairs: own.len(),
        })
    };
    suite.arms().filter(|arm| arm.variant > 0).filter_map(row).collect()
}
