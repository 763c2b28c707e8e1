//! All that is printed or written for the user. Results go to stdout, and the rest to stderr.

use std::fmt::Display;
use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use console::style;
use pickrate_reports::discovery::Detail;
use pickrate_reports::{Document, Format, RenderError, Report, terminal};
use serde::Serialize;
use tempfile::NamedTempFile;

use crate::cli::{Global, Outputs};
use crate::error::{Error, Result};
use crate::paths::folder_of;
use crate::redact::safe;
use crate::suites;

/// A closed pipe is no error: the reader has seen all it wanted.
pub(crate) fn print(text: &str) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::Machine(format!("writing to stdout failed: {error}")))
        }
        _ => Ok(()),
    }
}

/// Prints `json` if `--json` was given, and else `text`.
pub(crate) fn answer(
    global: &Global,
    json: &impl Serialize,
    text: impl FnOnce() -> String,
) -> Result<()> {
    match global.json {
        true => print(
            &(serde_json::to_string_pretty(json)
                .map_err(|error| Error::Machine(error.to_string()))?
                + "\n"),
        ),
        false => print(&text()),
    }
}

pub(crate) fn note(message: impl Display) {
    drop(writeln!(io::stderr(), "{}", safe(message)));
}

pub(crate) fn warn(message: impl Display) {
    drop(writeln!(
        io::stderr(),
        "{} {}",
        style("warning:").for_stderr().yellow().bold(),
        safe(message)
    ));
}

pub(crate) fn error(message: impl Display) {
    drop(writeln!(io::stderr(), "{} {}", style("error:").for_stderr().red().bold(), safe(message)));
}

/// Fails now, before any run is paid for, if an output cannot be written or would replace one of `inputs`
/// or of the files of this folder's suite.
pub(crate) fn check(outputs: &Outputs, inputs: &[PathBuf]) -> Result<()> {
    for (path, _) in &outputs.files {
        let refuse = |cause: &dyn Display| Error::Usage(format!("-o {}: {cause}", path.display()));
        match path.canonicalize() {
            Ok(path) if inputs.contains(&path) => {
                return Err(refuse(
                    &"this is one of the command's own inputs; choose another name",
                ));
            }
            Ok(path) if suites::here().is_some_and(|here| here.inputs.contains(&path)) => {
                return Err(refuse(&"this is one of the suite's own files; choose another name"));
            }
            _ => {}
        }
        let writable = match path.canonicalize() {
            Ok(real) => {
                fs::File::options().append(true).open(&real).and_then(|_| match real.is_file() {
                    true => beside(&real).map(drop),
                    false => Ok(()),
                })
            }
            Err(_) => beside(path).map(drop),
        };
        writable.map_err(|error| refuse(&error))?;
    }
    Ok(())
}

/// Like [`check`], for output that is not a job's results.
pub(crate) fn check_for_a_document(outputs: &Outputs, inputs: &[PathBuf]) -> Result<()> {
    match outputs.files.iter().find(|(_, format)| !format.takes_any_document()) {
        Some((path, _)) => Err(Error::Usage(format!(
            "-o {}: this command writes .html, .md or .json",
            path.display()
        ))),
        None => check(outputs, inputs),
    }
}

/// Prints `document` or the JSON, and writes each of `files`.
pub(crate) fn deliver(
    global: &Global,
    report: Report<'_>,
    document: &Document,
    files: &[(PathBuf, Format)],
) -> Result<()> {
    let json = pickrate_reports::json(report.results);
    let printed = answer(global, &json, || terminal::render(document));
    printed.and(write_all(global, files, |format| format.render(report)))
}

/// Like [`deliver`], for output that is not a job's results, such as that of `search`.
pub(crate) fn deliver_document(
    global: &Global,
    json: &impl Serialize,
    document: impl Fn(Detail) -> Document,
    outputs: &Outputs,
) -> Result<()> {
    let detail = if outputs.all { Detail::Terminal } else { Detail::Screen };
    let printed = answer(global, json, || terminal::render(&document(detail)));
    printed.and(write_all(global, &outputs.files, |format| {
        format.render_document(&document(Detail::Page), json)
    }))
}

/// Writes every file, even if one fails, and then returns the first failure.
fn write_all(
    global: &Global,
    files: &[(PathBuf, Format)],
    render: impl Fn(Format) -> Result<Vec<u8>, RenderError>,
) -> Result<()> {
    let one = |(path, format): &(PathBuf, Format)| {
        write(path, &render(*format)?)?;
        let line = format!(
            "{} {}",
            if *format == Format::Html { "Report:" } else { "Wrote" },
            path.display()
        );
        if global.json {
            note(line);
            return Ok(());
        }
        print(&format!("\n{}\n", safe(line)))
    };
    files.iter().map(one).collect::<Vec<_>>().into_iter().collect()
}

/// Writes a file whole or not at all, so that a failed write leaves the old one.
pub(crate) fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let replace = || {
        // A device or a pipe cannot be replaced, and a link is to stay one.
        if path.exists() && !path.is_file() {
            return fs::write(path, bytes);
        }
        let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let mut file = beside(&real)?;
        if let Ok(old) = real.metadata() {
            file.as_file().set_permissions(old.permissions())?;
        }
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        file.persist(&real).map(drop).map_err(io::Error::from)
    };
    replace().map_err(|error| {
        Error::Machine(format!("{} could not be written: {error}", path.display()))
    })
}

/// A temporary file in the folder of `path`, with the rights that any new file gets.
fn beside(path: &Path) -> io::Result<NamedTempFile> {
    fs::create_dir_all(folder_of(path))?;
    tempfile::Builder::new()
        .permissions(fs::Permissions::from_mode(0o666))
        .tempfile_in(folder_of(path))
}
