//! pickrate's vocabulary and arithmetic: suites, plans, the model APIs' wire formats, transcripts,
//! checks and statistics.
//!
//! Nothing here reads a file, opens a socket, looks at a clock or awaits. Whatever decides a number in
//! a report is in this crate, where it can be tested without a container.
//!
//! The modules below stand in groups, and each imports only from the groups above its own.

pub mod command_line;
pub mod digest;
pub mod limits;
pub mod text;
pub mod words;

pub mod folder;
pub mod input;
pub mod model_text;
pub mod stats;

pub mod wire;

pub mod server;
pub mod task;

pub mod subject;

pub mod harness;

pub mod suite;
pub mod transcript;

pub mod job;

pub mod scoring;

pub mod stored;
pub mod tally;

pub mod experiment;

pub mod results;

pub mod discovery;

pub mod import;
