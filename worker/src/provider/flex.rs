//! The flex tier: half the price, for requests that may wait in the provider's queue or find no room.

use std::time::Duration;

use bytes::Bytes;
use indexmap::IndexMap;
use pickrate_core::wire::model::Api;
use pickrate_core::wire::{Failure, FailureKind};
use serde_json::value::{RawValue, to_raw_value};

pub(super) const NAME: &str = "flex";
/// What OpenAI and Google say that a request may wait.
pub(crate) const LONGEST_QUEUE: Duration = Duration::from_secs(15 * 60);
/// After this long without room the job stops, and can be resumed.
pub(super) const LONGEST_WITHOUT_ROOM: Duration = Duration::from_secs(45 * 60);

/// `body` with the tier asked for, and every other field as it was written.
pub(super) fn asking_for_it(body: &Bytes) -> Option<Bytes> {
    let tier = to_raw_value(NAME).ok()?;
    let mut fields: IndexMap<String, &RawValue> = serde_json::from_slice(body).ok()?;
    fields.shift_remove("serviceTier");
    fields.insert("service_tier".into(), &tier);
    Some(serde_json::to_vec(&fields).ok()?.into())
}

/// Whether the tier was full, which is not billed. Gemini's rate limit differs from that only in naming a wait.
pub(super) fn is_no_room(api: Api, failure: &Failure, names_a_wait: bool) -> bool {
    let says_so = failure.message.to_lowercase().replace('_', " ").contains("resource unavailable");
    match failure.status {
        408 | 503 => true,
        429 => {
            failure.kind == FailureKind::RateLimit
                && (says_so || (api == Api::Gemini && !names_a_wait))
        }
        _ => false,
    }
}
