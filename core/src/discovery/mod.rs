//! What can be learned about a server with no paid run: its rank in a search, what a model is shown, and faults of wording.

pub mod lint;
pub mod rank;
pub mod screening;
pub mod search;
pub mod see;
pub mod starter;
