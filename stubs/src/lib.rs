//! Everything that stands in for something real: MCP stubs, decoy catalogs, and the simulated and
//! scripted models.
//!
//! Each is a function from a message to its answer, and the worker supplies the transport. Only
//! [`live`], the client of a real server, does any I/O.

pub mod decoys;
pub mod live;
pub mod mcp;
pub mod replying;
pub mod scripted;
pub mod sim;

mod example;
mod listing;
mod moves;
mod player;
mod words;

pub use moves::{Move, reply};
pub use player::play_replies;
