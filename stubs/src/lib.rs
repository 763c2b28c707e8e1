//! Everything that stands in for something real: MCP stubs, decoy catalogs, and the simulated and
//! scripted models.
//!
//! Each is a function from a message to its answer. The worker supplies the transport.

pub mod decoys;
pub mod mcp;
pub mod scripted;
pub mod sim;

mod example;
mod moves;
mod words;

pub use moves::Move;
