//! How a suite reaches the files that it names.

use std::path::{Path, PathBuf};
use std::time::Duration;

use indexmap::IndexMap;

use crate::folder::{Entry, Folder};
use crate::input::{File, Problem};
use crate::limits;
use crate::server::catalog::Catalog;
use crate::server::config::{ConfigLocation, Configured, Machine};
use crate::server::endpoint::Endpoint;
use crate::server::live::Address;
use crate::task::checkout::Checkout;

/// How long a live server has for each answer, unless its suite says otherwise.
pub(super) const LIVE_TIMEOUT: Duration = Duration::from_secs(60);

/// Reads the files that a suite names, by their paths as the suite gives them.
pub trait Files {
    fn read(&self, path: &str) -> Result<File, Problem>;

    /// A file exactly as it is, whether or not it is text.
    fn file(&self, path: &str) -> Result<Entry, Problem> {
        Ok(Entry::text(&self.read(path)?.text))
    }

    /// What `selection` takes of a folder, less what git ignores and what has been withheld.
    fn folder(&self, path: &str, _selection: &Selection) -> Result<Folder, Problem> {
        Err(Problem::new(format!("there is no folder `{path}`")))
    }

    /// A commit of the repository that the folder `path` is in, less what has been withheld. It holds only the
    /// differences from the tree `after`, if that is given.
    fn commit(&self, path: &str, _commit: &str, _after: Option<&str>) -> Result<Commit, Problem> {
        Err(Problem::new(format!("there is no repository `{path}`")))
    }

    /// The folders at or below `path` that hold a file called `name`, and lie within no other that does.
    fn folders_with(&self, path: &str, _name: &str) -> Result<Vec<String>, Problem> {
        Err(Problem::new(format!("there is no folder `{path}`")))
    }

    fn is_a_file(&self, _path: &str) -> bool {
        false
    }

    fn is_a_folder(&self, _path: &str) -> bool {
        false
    }

    /// The folder's own name, even where `path` is only a dot.
    fn name_of(&self, path: &str) -> String {
        path.rsplit('/').next().unwrap_or(path).to_owned()
    }

    fn absolute(&self, path: &str) -> PathBuf {
        path.into()
    }

    /// Whether the user lets the suite start servers on this machine.
    fn may_use_the_host(&self) -> bool {
        false
    }

    /// Keeps a file or folder, such as one that tells how runs are checked, out of every other folder that is read from now on.
    fn withhold(&self, _path: &str) {}

    fn is_withheld(&self, _path: &str) -> bool {
        false
    }

    /// Asks a live server for its catalog. A program is started in `folder`.
    fn live_catalog(
        &self,
        _: &Address,
        _folder: &str,
        _timeout: Duration,
    ) -> Result<Catalog, Problem> {
        Err(Problem::new("this live server needs a `catalog`"))
    }

    /// Tells the user of something that is passed over, and that may be a mistake.
    fn warn(&self, _: Problem) {}
}

pub struct Commit {
    /// The id of its tree.
    pub tree: String,
    pub checkout: Checkout,
}

/// The parts of a skill or plugin that are never installed: they hold its tests, or are too large to be part of its wording.
const NOT_INSTALLED: [&str; 6] =
    ["suite.yaml", "suite.yml", "suite.schema.json", "evals", "node_modules", "__pycache__"];

/// What a folder is read as, which decides what is taken of it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Selection {
    Workspace,
    /// A part of a Harbor task, which Harbor takes whatever git says of it. Only an ignored `.env` is left out.
    Whole,
    /// A skill, or a server's own files. Hidden files are left out, since they can hold keys.
    Installed,
    /// The same, but for the places that the plugin's manifest names.
    Plugin {
        named: Vec<String>,
    },
}

impl Selection {
    /// Whether to take the file, or look into the folder, at this path within the folder.
    pub fn takes(&self, path: &Path) -> bool {
        let is_plain = |path: &Path| {
            let mut parts = path.iter().map(|part| part.to_string_lossy());
            !parts.any(|part| part.starts_with('.') || NOT_INSTALLED.contains(&&*part))
        };
        let is_named = |place: &String| {
            Path::new(place).starts_with(path) || path.strip_prefix(place).is_ok_and(is_plain)
        };
        match self {
            Self::Workspace | Self::Whole => true,
            Self::Installed => is_plain(path),
            Self::Plugin { named } => is_plain(path) || named.iter().any(is_named),
        }
    }

    /// Whether a link within the folder stays one. A plugin's parts may be installed apart, so its links are followed.
    pub fn keeps_links(&self) -> bool {
        !matches!(self, Self::Plugin { .. })
    }

    /// Refuses a folder whose files come to `bytes`, if that is too much.
    pub fn check_size(&self, bytes: usize) -> Result<(), String> {
        let advice = if *self == Self::Workspace { "; put large files in an `image`" } else { "" };
        match bytes <= self.most_bytes() {
            true => Ok(()),
            false => Err(format!("over the limit of {} MiB{advice}", self.most_bytes() >> 20)),
        }
    }

    pub fn most_bytes(&self) -> usize {
        if matches!(self, Self::Workspace | Self::Whole) {
            limits::WORKSPACE_BYTES
        } else {
            limits::SUBJECT_BYTES
        }
    }
}

/// A config may name the suite's files, and no variable: a suite gets no credentials by way of one.
pub(super) struct SuiteFiles<'a>(pub &'a dyn Files);

impl Machine for SuiteFiles<'_> {
    fn variable(&self, _: &str) -> Option<String> {
        None
    }

    fn read(&self, path: &Path) -> Result<File, Problem> {
        self.0.read(&path.to_string_lossy())
    }

    fn env_file(&self, _: &Path) -> Result<IndexMap<String, String>, Problem> {
        Err(Problem::new("it reads an `envFile`"))
    }
}

impl SuiteFiles<'_> {
    pub(super) fn location_of(&self, config: &str) -> ConfigLocation {
        ConfigLocation { file: self.0.absolute(config), here: self.0.absolute(".") }
    }

    /// Starts a config's server, and asks it.
    pub(super) fn catalog_of(&self, server: &Configured) -> Result<Catalog, Problem> {
        let (address, folder) = match server.endpoint(self)? {
            Endpoint::Stdio { command, env, folder, .. } => {
                (Address::Stdio { command, env }, folder)
            }
            Endpoint::Http { url, headers } => (Address::Http { url, headers }, None),
        };
        self.0.live_catalog(&address, folder.as_deref().unwrap_or("."), LIVE_TIMEOUT)
    }
}
