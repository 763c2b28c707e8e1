//! How a suite reaches the files that it names.

use std::time::Duration;

use crate::input::{File, Problem};
use crate::server::catalog::Catalog;
use crate::server::live::Address;

/// Reads the files that a suite names, by their paths as the suite gives them.
pub trait Files {
    fn read(&self, path: &str) -> Result<File, Problem>;

    /// A file's bytes exactly as they are, whether or not it is text.
    fn bytes(&self, path: &str) -> Result<Vec<u8>, Problem> {
        Ok(self.read(path)?.text.into())
    }

    /// Asks a live server for its catalog.
    fn live_catalog(&self, _: &Address, _timeout: Duration) -> Result<Catalog, Problem> {
        Err(Problem::new("this live server needs a `catalog`"))
    }

    /// Tells the user of something that is passed over, and that may be a mistake.
    fn warn(&self, _: Problem) {}

    /// The files within a folder at any depth, by their paths from it, sorted.
    fn list(&self, folder: &str) -> Result<Vec<String>, Problem>;
}
