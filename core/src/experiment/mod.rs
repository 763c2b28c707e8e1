//! Jobs that end in a decision: an A/B of two wordings, and the nightly gate.

pub mod ab;
pub mod adoption;
pub mod bisect;
pub mod gate;
pub mod tune;
