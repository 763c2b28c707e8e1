//! Finds the server that a command names: in a file, at an address, or behind a command.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use indexmap::IndexMap;
use pickrate_core::folder::Folder;
use pickrate_core::input::{File, Problem};
use pickrate_core::limits;
use pickrate_core::server::catalog::{Catalog, Listing, Server};
use pickrate_core::server::config::{Configured, ToolFilter};
use pickrate_core::server::endpoint::{Endpoint, names_a_secret};
use pickrate_core::suite::{Bundle, check_server_name};
use pickrate_stubs::live::{Client, Purpose};
use pickrate_worker::provider::Secrets;

use super::configs::Config;
use super::output;
use crate::cli::ServerArgs;
use crate::error::{Error, Result};
use crate::files;
use crate::suites::{self, SubjectPath};

/// A server's name and listing, which have not yet been checked as a valid catalog.
pub(crate) struct Found {
    pub name: String,
    pub listing: Listing,
    /// The file that the listing was read from. `None` for a live server.
    file: Option<File>,
}

impl Found {
    pub(crate) fn server(self) -> Result<Server> {
        let unfit = |error| {
            Error::Usage(format!(
                "{} cannot be tested as it is: {error}. See `pickrate lint`",
                self.name
            ))
        };
        let catalog = match &self.file {
            Some(file) => file.catalog()?,
            None => Catalog::new(self.listing).map_err(unfit)?,
        };
        Ok(Server { name: self.name, catalog })
    }

    fn filtered(mut self, filter: &ToolFilter) -> Self {
        self.listing.tools.retain(|tool| filter.shows(tool["name"].as_str().unwrap_or_default()));
        self
    }

    fn named(self, name: Option<&str>) -> Result<Self> {
        name.map(check_server_name).transpose()?;
        Ok(Self { name: name.map_or(self.name, str::to_owned), ..self })
    }
}

impl ServerArgs {
    /// The path of the suite that the arguments name, or `None` if they name a server. It defaults to the current folder.
    pub(crate) fn suite(&self) -> Option<PathBuf> {
        let path = Path::new(self.server.as_deref().unwrap_or("."));
        let is_suite = path.is_dir()
            || path.extension().is_some_and(|extension| extension == "yaml" || extension == "yml");
        (is_suite && self.command.is_empty() && self.from.is_none() && self.subject().is_none())
            .then(|| path.to_owned())
    }

    /// The skill, plugin or instruction file that the arguments name, unless its folder holds a suite.
    pub(crate) fn subject(&self) -> Option<SubjectPath> {
        let path = Path::new(self.server.as_deref().unwrap_or("."));
        let has_a_suite = path.is_dir() && suites::find(path).is_some();
        SubjectPath::at(path)
            .filter(|_| self.command.is_empty() && self.from.is_none() && !has_a_suite)
    }

    /// The files that an output must not replace.
    pub(crate) fn inputs(&self) -> Vec<PathBuf> {
        self.server
            .iter()
            .map(Path::new)
            .chain(self.from.as_deref())
            .filter_map(|path| path.canonicalize().ok())
            .collect()
    }

    pub(crate) async fn find(&self) -> Result<Found> {
        let mut filter = ToolFilter::default();
        let (name, mut endpoint) = match (&self.from, &self.server) {
            (Some(path), name) => {
                let config = Config::read(path)?;
                let entry = config.choose(name.as_deref())?;
                filter = entry.filter();
                (Some(entry.name.clone()), config.endpoint(entry)?)
            }
            (None, Some(url)) if url.contains("://") => {
                (None, Endpoint::Http { url: url.clone(), headers: IndexMap::new() })
            }
            (None, Some(path)) => return in_file(Path::new(path))?.named(self.name.as_deref()),
            (None, None) if !self.command.is_empty() => (
                None,
                Endpoint::Stdio {
                    inherits: true,
                    command: self.command.clone(),
                    env: IndexMap::new(),
                    folder: None,
                },
            ),
            (None, None) => {
                return Err(Error::Usage(
                    "name a server: a catalog file, a URL, `-- COMMAND ARGS…` or `--from \
                     .mcp.json`"
                        .into(),
                ));
            }
        };
        match &mut endpoint {
            Endpoint::Http { headers, .. } => {
                headers.extend(
                    self.bearer
                        .iter()
                        .map(|token| ("authorization".into(), format!("Bearer {}", token.trim()))),
                );
                for header in &self.headers {
                    let (name, value) = header
                        .split_once(':')
                        .ok_or(Error::Usage("--header takes `NAME: VALUE`".into()))?;
                    headers.insert(name.trim().to_lowercase(), value.trim().to_owned());
                }
            }
            Endpoint::Stdio { .. } if self.headers.is_empty() => {}
            Endpoint::Stdio { .. } => {
                return Err(Error::Usage("--header is for a server at a URL".into()));
            }
        }
        live(&endpoint, name, self.timeout).await?.filtered(&filter).named(self.name.as_deref())
    }
}

fn in_file(path: &Path) -> Result<Found> {
    let file = files::read(path).map_err(|problem| misplaced(path).unwrap_or(problem))?;
    let listing = file.listing().map_err(|problem| match Config::of(&file, path) {
        Ok(Some(_)) => file.problem(
            None,
            format!("this lists servers and not tools; write `--from {} [NAME]`", file.name),
        ),
        _ => misplaced(path).unwrap_or(problem),
    })?;
    Ok(Found {
        name: usable_name(&path.file_stem().unwrap_or_default().to_string_lossy()),
        listing,
        file: Some(file),
    })
}

/// Advice for a path that is no catalog, but looks like a program or an address.
fn misplaced(path: &Path) -> Option<Problem> {
    let written = path.to_string_lossy();
    let first = written.split(' ').next().unwrap_or_default();
    let has_a_port =
        written.split_once(':').is_some_and(|(_, port)| port.starts_with(char::is_numeric));
    let start = |command: &str| {
        format!("`{written}` is a program; to start it as the server, write `-- {command} ARGS…`")
    };
    let advice = match path.extension().and_then(|extension| extension.to_str()) {
        Some("json") => return None,
        _ if which::which(first).is_ok() => start(&written),
        Some("py") => start(&format!("python {written}")),
        Some("js" | "mjs" | "ts") => start(&format!("node {written}")),
        _ if has_a_port => {
            format!("there is no file `{written}`; an address starts with http:// or https://")
        }
        _ => return None,
    };
    Some(Problem::new(advice))
}

/// Lists a live server's tools. Any credential that the server was given, or inherited, is taken out of all that it says.
async fn live(endpoint: &Endpoint, name: Option<String>, timeout: Duration) -> Result<Found> {
    let variables = std::env::vars_os()
        .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    let inherited = variables
        .filter(|(name, _)| matches!(endpoint, Endpoint::Stdio { .. }) && names_a_secret(name));
    let secrets = Secrets::with(
        endpoint.secrets().into_iter().chain(inherited.map(|(_, value)| value)).collect(),
    );
    let listed = async {
        let client = Client::connect(endpoint, Purpose::Listing, timeout).await?;
        let listed = client.list().await.map(|listing| (client.name(), listing));
        client.close().await;
        listed
    };
    let unread = |cause: &str| {
        Error::Usage(
            secrets
                .scrub_text(&format!("the server {} could not be read: {cause}", endpoint.title())),
        )
    };
    let (own_name, mut listing) = listed.await.map_err(|error| unread(&error.to_string()))?;
    let json = listing.to_file();
    if json.len() > limits::FILE_BYTES {
        return Err(unread(&format!(
            "its catalog is over the limit of {} MiB",
            limits::FILE_BYTES >> 20
        )));
    }
    if secrets.are_in(json.as_bytes()) {
        output::warn(
            "the server's text holds one of its credentials, which is replaced by [redacted]",
        );
        listing = Listing::parse(&secrets.scrub_text(&json))
            .map_err(|error| unread(&error.to_string()))?;
    }
    Ok(Found {
        name: usable_name(&secrets.scrub_text(&name.or(own_name).unwrap_or_default())),
        listing,
        file: None,
    })
}

/// Turns any name into one that harnesses accept, since they allow little punctuation: `My Server!` gives `My-Server`.
fn usable_name(name: &str) -> String {
    let words: Vec<&str> = name
        .split(|c: char| !c.is_ascii_alphanumeric() && !"-_.:".contains(c))
        .filter(|word| !word.is_empty())
        .collect();
    let name = words.join("-");
    let name = name.trim_start_matches(|c: char| !c.is_ascii_alphanumeric());
    Some(&name[..name.len().min(100)])
        .filter(|name| check_server_name(name).is_ok())
        .unwrap_or("server")
        .to_owned()
}

pub(super) async fn configured(
    config: &Config,
    entry: &Configured,
    timeout: Duration,
) -> Result<Found> {
    Ok(live(&config.endpoint(entry)?, Some(entry.name.clone()), timeout)
        .await?
        .filtered(&entry.filter()))
}

/// Turns the items of `--decoys` into servers and skills. The main server's headers are never sent to a decoy.
pub(crate) async fn decoys(
    items: &[String],
    beside: &str,
    bundle: &Bundle,
    timeout: Duration,
) -> Result<(Vec<Server>, BTreeMap<String, Folder>)> {
    let mut decoys = Vec::new();
    let mut skills = BTreeMap::new();
    let is_the_subject = |name: &str| name == beside;
    for item in items.iter().map(|item| item.trim()).filter(|item| !matches!(*item, "" | "none")) {
        let named = item.split_once('=').filter(|(name, _)| check_server_name(name).is_ok());
        let (name, source) = named.map_or((None, item), |(name, source)| (Some(name), source));
        if source == "all" {
            let all = bundle.all_decoys(&is_the_subject);
            decoys.extend(all.servers);
            skills.extend(all.skills);
        } else if let Some(found) = suites::decoy_skills(source, &is_the_subject, bundle)? {
            skills.extend(found);
        } else if source.contains("://") {
            let endpoint = Endpoint::Http { url: source.to_owned(), headers: IndexMap::new() };
            decoys.push(live(&endpoint, None, timeout).await?.named(name)?.server()?);
        } else if !source.contains(['.', '/']) {
            let decoy =
                bundle.decoy(source).map_err(|cause| Error::Usage(format!("--decoys: {cause}")))?;
            decoys.push(Server { name: name.map_or(decoy.name, str::to_owned), ..decoy });
        } else {
            let file = files::read(Path::new(source))?;
            let Some(config) = Config::of(&file, Path::new(source))? else {
                decoys.push(in_file(Path::new(source))?.named(name)?.server()?);
                continue;
            };
            for entry in config.switched_on().filter(|entry| entry.name != beside) {
                match configured(&config, entry, timeout).await.and_then(Found::server) {
                    Ok(Server { name, catalog }) => {
                        decoys.push(Server { name, catalog: entry.as_it_is_loaded(catalog) })
                    }
                    Err(cause) => {
                        output::warn(format!("the decoy `{}` is left out: {cause}", entry.name))
                    }
                }
            }
        }
    }
    Ok((decoys, skills))
}
