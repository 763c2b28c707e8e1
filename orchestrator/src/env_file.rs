//! Files that set variables, a `NAME=value` on each line.

use std::path::Path;

use pickrate_core::input::{File, Problem};

use crate::{files, folders};

/// Sets those of the file's variables that are not set yet. It must be called before any thread is started.
pub(crate) fn load(path: &Path) -> Result<(), Problem> {
    let file = files::read_secret(path)?;
    folders::withhold_always(path);
    dotenvy::from_read(file.text.as_bytes()).map_err(|error| refusal(&file, &error))
}

/// The library's own message quotes the line, which may hold a key.
fn refusal(file: &File, error: &dotenvy::Error) -> Problem {
    let line = match error {
        dotenvy::Error::LineParse(part, _) => part
            .lines()
            .next()
            .and_then(|part| file.text.lines().position(|line| line.contains(part))),
        _ => None,
    };
    let message = "this is not NAME=value; a value with a space in it needs quotes";
    Problem { excerpt: None, ..file.problem(line.map(|index| index + 1), message) }
}
