//! The folder where unpacked harness packages are kept between jobs.

use std::fs::{self, File, TryLockError};
use std::path::PathBuf;
use std::time::Duration;
use std::{env, io};

use tempfile::TempDir;

#[derive(Clone)]
pub(super) struct Cache(PathBuf);

impl Cache {
    pub(super) fn locate() -> Self {
        let setting = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let shared = setting("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
        let folder = setting("PICKRATE_CACHE")
            .unwrap_or_else(|| shared.unwrap_or_else(env::temp_dir).join("pickrate"));
        // The path is made absolute, since the process sandbox reads the cache from another working folder.
        Self(std::path::absolute(&folder).unwrap_or(folder))
    }

    pub(super) fn entry(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    /// Makes a temporary folder on the cache's own disk, so that what is made there can be renamed into the cache.
    pub(super) fn scratch(&self) -> io::Result<TempDir> {
        fs::create_dir_all(&self.0)?;
        tempfile::Builder::new().prefix("partial-").tempdir_in(&self.0)
    }

    /// A lock between processes, held until the file is dropped.
    pub(super) async fn lock(&self, name: &str, hold: Hold) -> io::Result<File> {
        loop {
            match self.try_lock(name, hold)? {
                Some(file) => return Ok(file),
                None => tokio::time::sleep(Duration::from_millis(100)).await,
            }
        }
    }

    pub(super) fn try_lock(&self, name: &str, hold: Hold) -> io::Result<Option<File>> {
        fs::create_dir_all(self.0.join("locks"))?;
        let file = File::create(self.0.join("locks").join(name))?;
        match if hold == Hold::Shared { file.try_lock_shared() } else { file.try_lock() } {
            Ok(()) => Ok(Some(file)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Hold {
    Shared,
    Alone,
}
