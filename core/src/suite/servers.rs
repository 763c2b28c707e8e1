//! Resolves a server, or whatever other subject a suite or a variant names.

use std::path::Path;

use super::format::{self, TextOr};
use super::names::check_server_name;
use super::{Files, Variant, live, subjects};
use crate::input::{At, Problem};
use crate::server::catalog::Server;
use crate::server::live::Live;
use crate::subject::Inside;

/// The real server that takes the stub's calls, if there is one.
#[derive(Default)]
pub(super) struct Real {
    pub live: Option<Live>,
    pub inside: Option<Inside>,
}

/// The subject that one of `raw`'s keys names, as a variant that changes nothing.
pub(super) fn subject(
    raw: &format::SubjectKeys<'_>,
    suite: Option<&str>,
    at: &At<'_>,
    files: &dyn Files,
) -> Result<Option<(Variant, Real)>, Problem> {
    if let Some(other) = subjects::resolve(raw, at, files)? {
        return Ok(Some((other, Real::default())));
    }
    let server = raw.server.map(|raw| server(raw, suite, &at.key("server"), files)).transpose()?;
    Ok(server.map(|(server, real)| (Variant::of(Default::default(), server), real)))
}

/// Resolves one server. Without a `name`, it is named after its catalog's file, or failing that after the suite.
pub(super) fn server(
    raw: &TextOr<format::Server>,
    suite: Option<&str>,
    at: &At<'_>,
    files: &dyn Files,
) -> Result<(Server, Real), Problem> {
    let (name, path, live) = match raw {
        TextOr::Text(path) => (None, Some(path), None),
        TextOr::Other(server) => {
            (server.name.as_deref(), server.catalog.as_ref(), server.live.as_ref())
        }
    };
    let recorded = path
        .map(|path| files.read(path).map_err(|problem| at.adopt(problem))?.catalog())
        .transpose()?;
    let stem = path.map(|path| Path::new(path).file_stem().unwrap_or_default().to_string_lossy());
    let name = name.or(stem.as_deref()).or(suite).unwrap_or("server").to_owned();
    check_server_name(&name)
        .map_err(|message| at.problem(format!("{message}: {{name: NAME, catalog: FILE}}")))?;
    let missing = || at.problem("a server needs a `catalog`; `pickrate record` writes one");
    let (real, catalog) = match live {
        None => (Real::default(), recorded.ok_or_else(missing)?),
        Some(TextOr::Other(raw)) if raw.inside => {
            let inside =
                Inside { recorded: recorded.clone(), ..live::inside(raw, &at.key("live"), files)? };
            (Real { inside: Some(inside), live: None }, recorded.ok_or_else(missing)?)
        }
        Some(raw) => {
            let at = at.key("live");
            let ask = |address: &_, timeout| {
                files.live_catalog(address, ".", timeout).map_err(|problem| at.adopt(problem))
            };
            let (live, catalog) = live::resolve(raw, &at, |address, timeout| {
                recorded.map_or_else(|| ask(address, timeout), Ok)
            })?;
            (Real { live: Some(live), inside: None }, catalog)
        }
    };
    Ok((Server { name, catalog }, real))
}
