//! What another release of a harness changed in the first request that it sends.

use pickrate_core::experiment::ab::Change;
use pickrate_core::results::Results;
use pickrate_core::text::first_few;

use super::Extent;
use crate::document::Block;

/// A screen has the diff itself only if it is this short.
const LINES_ON_A_SCREEN: usize = 12;

pub(super) fn changes(results: &Results, extent: Extent) -> Vec<Block> {
    let changes: &[Change] = match (&results.bisect, &results.gate) {
        (Some(bisect), _) if bisect.has_their_requests && bisect.wire_changes.is_empty() => {
            return vec![Block::Text(
                "The two releases send the same system prompt and tools.".into(),
            )];
        }
        (Some(bisect), _) => &bisect.wire_changes,
        (None, Some(gate)) => &gate.wire_changes,
        (None, None) => &[],
    };
    let lines: usize = changes.iter().map(|change| change.lines.len()).sum();
    let heading = Block::Heading("What the release changed on the wire".into());
    match lines {
        0 => Vec::new(),
        _ if lines <= extent.or_all(LINES_ON_A_SCREEN) => {
            [heading].into_iter().chain(changes.iter().cloned().map(Block::Diff)).collect()
        }
        _ => {
            let parts = first_few(changes.iter().map(|change| change.what.clone()), 3, "; ");
            vec![Block::Text(format!("Changed on the wire: {parts}. `--all` has the diff."))]
        }
    }
}
