//! Files as people save them, and the values that users write in any of them.

pub mod matcher;

pub(crate) mod delimited;
pub(crate) mod yaml;

mod encoding;
mod file;
mod globs;
mod pattern;
mod place;
mod shapes;

pub use file::{File, Problem};
pub use globs::Globs;
pub use pattern::Pattern;
pub(crate) use place::At;
pub(crate) use shapes::{List, TextOr};
