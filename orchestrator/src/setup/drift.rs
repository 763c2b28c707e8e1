//! Finds that a real server no longer has the wording of the saved catalog, which is what runs are shown.

use pickrate_core::experiment::ab;
use pickrate_core::job::Purpose;
use pickrate_core::server::catalog::{Catalog, Listing};
use pickrate_core::suite::Suite;
use pickrate_core::text::brief;

use super::Models;
use crate::error::{Error, Result};

/// Checks the suite's live server, if this process calls it. Returns a warning as [`check_drift`] does.
pub(crate) async fn check_live(
    models: &Models,
    suite: &Suite,
    purpose: &Purpose,
) -> Result<Option<String>> {
    let Some((connector, live)) = models.live.as_ref().zip(suite.live.as_ref()) else {
        return Ok(None);
    };
    let served = connector.check(live).await?;
    live.recorded
        .as_ref()
        .map_or(Ok(None), |recorded| check_drift(recorded, served.listing(), purpose))
}

/// A gate is refused, since its pass would say nothing of the server as it is. Any other job gets a warning.
pub(crate) fn check_drift(
    recorded: &Catalog,
    served: Listing,
    purpose: &Purpose,
) -> Result<Option<String>> {
    // Some servers list their tools in a new order each time.
    let [before, after] = [recorded.listing(), served].map(|mut listing| {
        listing.tools.sort_by_cached_key(|tool| tool["name"].to_string());
        listing
    });
    let changed = Vec::from_iter(ab::drift(&before, &after).into_iter().map(|change| change.what));
    let differs =
        format!("server differs from its saved catalog ({})", brief(&changed.join("; "), 300));
    match purpose {
        _ if changed.is_empty() => Ok(None),
        // It runs an old catalog on purpose.
        Purpose::Control(_) => Ok(None),
        Purpose::Gate(_) => Err(Error::Outdated(format!(
            "the live {differs}, so the gate would check a wording that users no longer get; save it again with \
             `pickrate record`, and keep any wording of your own in a variant"
        ))),
        _ => Ok(Some(format!(
            "The live {differs}, and the runs were shown the saved one. `pickrate record` saves it again."
        ))),
    }
}
