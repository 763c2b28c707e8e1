//! Measures whether coding agents find an MCP server's tools.
//!
//! As a library, pickrate offers the checks that need no key, for a server's own tests: [`lint`],
//! [`Study::search`] and [`Study::see`]. This API is stable. Its results serialise as `--json` prints them.
//!
//! ```
//! use pickrate::{Server, Severity, Study};
//!
//! let server = Server::from_json(
//!     "ledger",
//!     r#"{"tools": [{"name": "invoice_send", "description": "Email a bill to a customer.", "inputSchema": {"type": "object"}}]}"#,
//! )?;
//! assert!(pickrate::lint(&server).iter().all(|finding| finding.severity != Severity::Error));
//!
//! let found = Study::new(server).harness("codex@0.169.0").offline(true).search("invoice_send\temail the bill")?;
//! assert_eq!(found.results[0].rank, Some(1));
//! # Ok::<(), pickrate::Error>(())
//! ```

mod capacity;
mod cli;
mod commands;
mod commits;
mod coordinator;
mod discovery;
mod dispatch;
mod env_file;
mod error;
mod files;
mod folders;
mod git;
mod history;
mod internal;
mod judge;
mod library;
mod lost_files;
mod paths;
mod reading;
mod redact;
mod setup;
mod signals;
mod store;
mod suites;
mod viewer;

#[cfg(feature = "bench")]
#[doc(hidden)]
pub mod bench;

pub use library::{Error, Server, Study, lint};
pub use pickrate_core::discovery::lint::{Finding, Severity};
pub use pickrate_core::discovery::rank::Field;
pub use pickrate_core::discovery::search::{
    QueryRow, RankChange, SearchResults, Suggestion, SummaryRow, Why, WordPlace,
};
pub use pickrate_core::discovery::see::{
    Cut, ResultSight, Shown, Sight, Sights, SkillSight, ToolSight, Visible,
};

use std::process::ExitCode;

/// The executable's entry, and no part of the library.
#[doc(hidden)]
pub fn main() -> ExitCode {
    let ended = internal::execute().unwrap_or_else(commands::execute);
    let exit = ended.unwrap_or_else(|error| {
        commands::output::error(&error);
        error.exit()
    });
    ExitCode::from(exit as u8)
}
