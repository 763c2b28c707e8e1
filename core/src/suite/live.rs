//! The `live` key of a suite's server.

use std::time::Duration;

use super::files::LIVE_TIMEOUT;
use super::format::{self, TextOr};
use super::tools::no_such_tool;
use super::{Files, Selection};
use crate::folder::{Folder, check_relative};
use crate::input::{At, Problem};
use crate::limits;
use crate::server::catalog::Catalog;
use crate::server::live::{Address, Live, VARIABLES};
use crate::subject::Inside;

/// Resolves the `live` key. `catalog` supplies the server's tools, and may ask the server for them.
pub(super) fn resolve(
    raw: &TextOr<format::Live>,
    at: &At<'_>,
    catalog: impl FnOnce(&Address, Duration) -> Result<Catalog, Problem>,
) -> Result<(Live, Catalog), Problem> {
    let raw = match raw {
        TextOr::Text(url) if url.starts_with("http") && url.contains("://") => {
            &format::Live { url: Some(url.clone()), ..Default::default() }
        }
        TextOr::Text(line) => {
            &format::Live { command: Some(TextOr::Text(line.clone())), ..Default::default() }
        }
        TextOr::Other(raw) => raw,
    };
    let address = match (raw.command.as_ref().map(format::Command::words), &raw.url) {
        (Some(command), None) if raw.headers.is_empty() && !command.is_empty() => {
            Address::Stdio { command, env: raw.env.clone() }
        }
        (None, Some(url)) if raw.env.is_empty() => {
            Address::Http { url: url.clone(), headers: raw.headers.clone() }
        }
        _ => {
            return Err(at.problem(
                "`live` has either a `command`, with any `env`, or a `url`, with any `headers`",
            ));
        }
    };
    if !raw.files.0.is_empty() {
        return Err(at.key("files").problem("`files` are for a server with `inside: true`"));
    }
    let timeout = timeout(raw, at)?;
    let catalog = catalog(&address, timeout)?;

    if let Some(name) = raw.allow.0.iter().find(|name| *name != "*" && catalog.tool(name).is_none())
    {
        return Err(at.key("allow").problem(no_such_tool("the catalog", name, catalog.names())));
    }
    let (reads, others): (Vec<_>, Vec<_>) =
        catalog.tools.iter().partition(|tool| tool.is_read_only());
    let reads = reads.into_iter().map(|tool| tool.name().to_owned()).collect();
    let is_allowed = |tool: &&str| raw.allow.0.iter().any(|name| name == tool || name == "*");
    let writes: Vec<String> =
        others.into_iter().map(|tool| tool.name()).filter(is_allowed).map(str::to_owned).collect();
    let reset = raw.reset.as_ref().map(format::Command::words);
    let concurrency = match (raw.concurrency, !writes.is_empty() || reset.is_some()) {
        (Some(0), _) => {
            return Err(at.key("concurrency").problem("`concurrency` is a number of runs, from 1"));
        }
        (Some(2..), true) => {
            return Err(at.key("concurrency").problem(
                "with `reset`, or a tool in `allow` that is not read-only, runs would see each \
                 other's changes; `concurrency` must be 1",
            ));
        }
        (_, true) => Some(1),
        (given, false) => given,
    };
    let recorded = Some(catalog.clone());
    Ok((Live { address, reads, writes, concurrency, reset, timeout, recorded }, catalog))
}

/// Resolves a `live` key that has `inside: true`. A file that its command names is taken along, as are its `files`.
pub(super) fn inside(
    raw: &format::Live,
    at: &At<'_>,
    files: &dyn Files,
) -> Result<Inside, Problem> {
    let command =
        raw.command.as_ref().map(format::Command::words).filter(|words| !words.is_empty());
    let command = command.filter(|_| raw.url.is_none() && raw.headers.is_empty());
    let command = command.ok_or_else(|| {
        at.problem("a server with `inside: true` has a `command`, and no `url` or `headers`")
    })?;
    if !raw.allow.0.is_empty() || raw.concurrency.is_some() || raw.reset.is_some() {
        return Err(at.problem(
            "with `inside: true` each run has a server of its own, so it takes no `allow`, \
             `concurrency` or `reset`",
        ));
    }
    if command.iter().chain(raw.env.values()).any(|text| text.contains(VARIABLES)) {
        return Err(at.problem(format!(
            "a server with `inside: true` gets no credentials, so it cannot use a {VARIABLES} \
             variable"
        )));
    }
    let mut own = Folder::default();
    for word in command.iter().filter(|word| check_relative(word).is_ok()) {
        files.file(word).into_iter().for_each(|entry| own.insert(word, entry));
    }
    for (index, path) in raw.files.0.iter().enumerate() {
        let at = at.key("files").item(index);
        check_relative(path).map_err(|message| at.problem(message))?;
        let taken = match files.is_a_folder(path) {
            true => files.folder(path, &Selection::Installed).map(|folder| own.add(path, &folder)),
            false => files.file(path).map(|entry| own.insert(path, entry)),
        };
        taken.map_err(|problem| at.adopt(problem))?;
    }
    if own.size() > limits::SUBJECT_BYTES {
        return Err(at.problem(format!(
            "the server's files are over the limit of {} MiB; put it in the workspace's `image`",
            limits::SUBJECT_BYTES >> 20
        )));
    }
    Ok(Inside {
        command,
        env: raw.env.clone(),
        files: own,
        timeout: timeout(raw, at)?,
        recorded: None,
    })
}

fn timeout(raw: &format::Live, at: &At<'_>) -> Result<Duration, Problem> {
    let timeout = raw.timeout.as_deref().map_or(Ok(LIVE_TIMEOUT), humantime::parse_duration).ok();
    timeout
        .filter(|time| !time.is_zero())
        .ok_or_else(|| at.key("timeout").problem("`timeout` is a time with its unit, such as 30s"))
}
