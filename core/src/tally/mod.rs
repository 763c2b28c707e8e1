//! What the store knows of a job's runs, and their outcomes counted by prompt.

mod amounts;
mod baseline;
mod counts;
mod record;
mod state;

pub use amounts::{Among, Amounts, Scope};
pub use counts::{Column, Group, Tallies};
pub use record::RunRecord;
pub use state::{JobState, Label, Spend, Status};
