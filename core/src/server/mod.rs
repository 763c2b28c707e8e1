//! An MCP server: its catalog, what its stub answers, and how to reach the real one.

pub mod catalog;
pub mod config;
pub mod endpoint;
pub mod live;
pub mod replies;
pub mod schema;

mod files;
mod tool_ref;

pub use tool_ref::ToolRef;
