//! What an agent is asked, the folder in which it works, and the checks on what it did.

pub mod check;
pub mod prompt;
pub mod user;
pub mod workspace;
