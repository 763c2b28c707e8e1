//! Reads clients' config files on this machine.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::OnceLock;
use std::time::Duration;

use indexmap::IndexMap;
use pickrate_core::input::{File, Problem};
use pickrate_core::server::config::{self, ConfigLocation, Configured, Machine};
use pickrate_core::server::endpoint::Endpoint;
use pickrate_core::text;
use tempfile::TempDir;
use tokio::runtime::Handle;
use tokio::time::timeout;

use crate::files;

/// What Claude Code gives a `headersHelper`.
const HELPER_TIME: Duration = Duration::from_secs(10);

#[derive(Default)]
struct ThisMachine {
    /// A plugin's servers are only asked for their tools, so nothing that they write is kept.
    data: OnceLock<io::Result<TempDir>>,
}

impl Machine for ThisMachine {
    fn variable(&self, name: &str) -> Option<String> {
        std::env::var(name).ok()
    }

    fn read(&self, path: &Path) -> Result<File, Problem> {
        files::read_secret(path)
    }

    fn env_file(&self, path: &Path) -> Result<IndexMap<String, String>, Problem> {
        Ok(config::env_file::variables(&files::read_secret(path)?.text))
    }

    fn data_folder(&self) -> Result<PathBuf, Problem> {
        let made = self.data.get_or_init(TempDir::new).as_ref();
        let failed = |error| Problem::new(format!("no folder could be made for its data: {error}"));
        Ok(made.map_err(failed)?.path().to_owned())
    }

    fn output_of(&self, line: &str) -> Result<String, Problem> {
        let mut command = tokio::process::Command::new("sh");
        command.args(["-c", line]).stdin(Stdio::null()).kill_on_drop(true);
        let ran = tokio::task::block_in_place(|| {
            Handle::current().block_on(async { timeout(HELPER_TIME, command.output()).await })
        });
        match ran {
            Ok(Ok(ran)) if ran.status.success() => {
                Ok(String::from_utf8_lossy(&ran.stdout).into_owned())
            }
            _ => Err(Problem::new("its `headersHelper` failed, or took over 10 seconds")),
        }
    }
}

pub(super) struct Config {
    file: File,
    servers: Vec<Configured>,
    machine: ThisMachine,
}

impl Config {
    /// `None` if `file`, which was read from `path`, lists no servers and is some other kind of file.
    pub(super) fn of(file: &File, path: &Path) -> Result<Option<Self>, Problem> {
        let absolute = |path: &Path| {
            std::path::absolute(path).map_err(|error| files::unreadable(path, &error))
        };
        let at = ConfigLocation { file: absolute(path)?, here: absolute(Path::new("."))? };
        let machine = ThisMachine::default();
        let servers = config::servers(file, &at, &machine)?;
        Ok(servers.map(|servers| Self { file: file.clone(), servers, machine }))
    }

    pub(super) fn read(path: &Path) -> Result<Self, Problem> {
        let file = files::read_secret(path)?;
        Self::of(&file, path)?.filter(|config| !config.servers.is_empty()).ok_or_else(|| {
            file.problem(
                None,
                "there is no server under `mcpServers`, `servers`, `mcp`, `mcp_servers` or \
                 `context_servers`, nor for this folder under `projects`",
            )
        })
    }

    pub(super) fn switched_on(&self) -> impl Iterator<Item = &Configured> {
        self.servers.iter().filter(|server| server.is_on)
    }

    /// The server called `name`, even if it is switched off. With no name, the only one that is on.
    pub(super) fn choose(&self, name: Option<&str>) -> Result<&Configured, Problem> {
        let names = || self.servers.iter().map(|server| server.name.as_str());
        let listed = |names: Vec<&str>| text::brief(&names.join(", "), 400);
        let chosen = match (name, &Vec::from_iter(self.switched_on())[..]) {
            (None, [only]) => Ok(*only),
            (None, []) => Err(format!(
                "its servers are all switched off; name one to start it anyway: {}",
                listed(names().collect())
            )),
            (None, on) => Err(format!(
                "name one of its servers: {}",
                listed(on.iter().map(|server| &*server.name).collect())
            )),
            (Some(name), _) => {
                (self.servers.iter().find(|server| server.name == name)).ok_or_else(|| {
                    format!("there is no server `{name}`; {}", text::suggest(name, names()))
                })
            }
        };
        chosen.map_err(|message| self.file.problem(None, message))
    }

    pub(super) fn endpoint(&self, server: &Configured) -> Result<Endpoint, Problem> {
        let unusable = |cause| {
            self.file.problem(None, format!("the server `{}` cannot be used: {cause}", server.name))
        };
        server.endpoint(&self.machine).map_err(unusable)
    }
}
