//! From a transcript to a score: the checks, the judge's questions, and the cause of a miss.

pub mod funnel;
pub mod judge;
pub mod score;

mod truth;
mod weighing;
