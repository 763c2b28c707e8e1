//! What an agent is asked, the folder in which it works, and the checks on what it did.

pub mod changes;
pub mod check;
pub mod checkout;
pub mod harbor;
pub mod prompt;
pub mod test_files;
pub mod user;
pub mod verifier;
pub mod workspace;
