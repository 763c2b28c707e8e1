//! What the store knows of a job's runs, and their outcomes counted by prompt.

mod amounts;
mod baseline;
mod column;
mod counts;
mod record;
mod state;
mod twins;

pub use amounts::{Among, Amounts, Scope};
pub use column::Column;
pub use counts::{Group, Tallies};
pub use record::RunRecord;
pub use state::{JobState, Label, Spend, Status};
