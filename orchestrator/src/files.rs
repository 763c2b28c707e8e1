//! Reads the files that users name, each within a limit.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Read};
use std::path::Path;
use std::sync::{Mutex, OnceLock};

use pickrate_core::input::{File, Problem};
use pickrate_core::limits;

static WARN: OnceLock<fn(Problem)> = OnceLock::new();
/// The warnings that have been given.
static WARNED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

/// Has `warn` called once for each warning about a file, such as one that is read in a guessed encoding.
pub(crate) fn on_warning(warn: fn(Problem)) {
    WARN.get_or_init(|| warn);
}

pub(crate) fn read(path: &Path) -> Result<File, Problem> {
    read_within(limits::FILE_BYTES, path)
}

pub(crate) fn read_within(limit: usize, path: &Path) -> Result<File, Problem> {
    decode(limit, path).inspect(|file| file.encoding_warning().into_iter().for_each(warn))
}

/// Reads a file none of whose lines may be shown.
pub(crate) fn read_secret(path: &Path) -> Result<File, Problem> {
    let unquoted = |warning| Problem { excerpt: None, ..warning };
    decode(limits::FILE_BYTES, path)
        .inspect(|file| file.encoding_warning().map(unquoted).into_iter().for_each(warn))
}

fn decode(limit: usize, path: &Path) -> Result<File, Problem> {
    File::decode_within(limit, path.display().to_string(), &read_past(path, limit)?)
}

pub(crate) fn warn(warning: Problem) {
    if let Some(warn) = WARN.get()
        && WARNED.lock().is_ok_and(|mut warned| warned.insert(warning.to_string()))
    {
        warn(warning);
    }
}

/// Reads up to `limit` + 1 bytes, so that the caller can tell when a file is over the limit, even if it is endless.
pub(crate) fn read_past(path: &Path, limit: usize) -> Result<Vec<u8>, Problem> {
    let mut bytes = Vec::new();
    let reading =
        fs::File::open(path).and_then(|file| file.take(limit as u64 + 1).read_to_end(&mut bytes));
    reading.map(|_| bytes).map_err(|error| unreadable(path, &error))
}

pub(crate) fn unreadable(path: &Path, error: &io::Error) -> Problem {
    Problem::new(match error.kind() {
        io::ErrorKind::NotFound => format!("there is no file `{}`", path.display()),
        _ => format!("`{}` cannot be read: {error}", path.display()),
    })
}
