//! What `search`, `see` and `lint` say.

mod lint;
mod search;
mod see;

pub use lint::{Findings, findings, rule, rules};
pub use search::{Detail, searches};
pub use see::sights;
