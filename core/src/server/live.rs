//! A real server that takes the stub's calls.

use std::time::Duration;

use indexmap::IndexMap;
use serde::Serialize;

use crate::input::Problem;
use crate::server::catalog::Catalog;
use crate::server::endpoint::Endpoint;
use crate::{digest, text};

/// A suite can use only those of the worker's environment variables whose names start with this.
pub const VARIABLES: &str = "PICKRATE_LIVE_";

/// A live server's settings as the suite has them, with each `${VARIABLE}` still to be filled in.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Live {
    pub address: Address,
    /// The tools that the catalog marks read-only. `writes` lists the other tools that the suite allows.
    pub reads: Vec<String>,
    pub writes: Vec<String>,
    /// The most runs that may use the server at once, over all jobs and workers.
    pub concurrency: Option<u32>,
    /// A command that is run before every attempt.
    pub reset: Option<Vec<String>>,
    /// The time limit for each answer from the server, and for `reset`.
    pub timeout: Duration,
    /// The catalog as it was saved, which the server may since have left behind. Jobs before format 3 lack it.
    pub recorded: Option<Catalog>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Address {
    Stdio { command: Vec<String>, env: IndexMap<String, String> },
    Http { url: String, headers: IndexMap<String, String> },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
}

impl Live {
    /// Whether `tool` reads or writes, or `None` if its calls are refused.
    pub fn access(&self, tool: &str) -> Option<Access> {
        let lists = [(&self.reads, Access::Read), (&self.writes, Access::Write)];
        lists
            .into_iter()
            .find(|(tools, _)| tools.iter().any(|name| name == tool))
            .map(|(_, access)| access)
    }
}

impl Address {
    /// Identifies the server by its command or URL. Runs of suites with the same digest may see each other's changes.
    pub fn digest(&self) -> String {
        match self {
            Self::Stdio { command, .. } => {
                digest::hex(&Vec::from_iter(command.iter().map(String::as_bytes)))
            }
            Self::Http { url, .. } => digest::hex(&[url.trim_end_matches('/').as_bytes()]),
        }
    }

    /// Fills in the address from those variables of `environment` that start with [`VARIABLES`]. A
    /// program gets `environment` and its own `env`, and no other variables.
    pub fn endpoint(
        &self,
        folder: Option<&str>,
        environment: &IndexMap<String, String>,
    ) -> Result<Endpoint, Problem> {
        let fill_all = |texts: &IndexMap<String, String>| {
            texts
                .iter()
                .map(|(name, text)| Ok((name.clone(), fill(text, environment)?)))
                .collect::<Result<IndexMap<_, _>, Problem>>()
        };
        Ok(match self {
            Self::Http { url, headers } => {
                Endpoint::Http { url: fill(url, environment)?, headers: fill_all(headers)? }
            }
            Self::Stdio { command, env } => Endpoint::Stdio {
                command: command
                    .iter()
                    .map(|word| fill(word, environment))
                    .collect::<Result<_, _>>()?,
                env: environment.clone().into_iter().chain(fill_all(env)?).collect(),
                inherits: false,
                folder: folder.map(str::to_owned),
            },
        })
    }
}

fn fill(template: &str, environment: &IndexMap<String, String>) -> Result<String, Problem> {
    let mut pieces = template.split("${");
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (name, rest) = piece
            .split_once('}')
            .ok_or_else(|| Problem::new("a `${` in `live` is never closed"))?;
        let name = text::brief(name, 100);
        if !name.starts_with(VARIABLES) {
            return Err(Problem::new(format!(
                "`live` can name only variables that start with {VARIABLES}, and not `{name}`"
            )));
        }
        filled += environment.get(&name).ok_or_else(|| {
            Problem::new(format!("the live server needs the variable {name}, which is not set"))
        })?;
        filled += rest;
    }
    Ok(filled)
}
