//! Finds a suite on disk or in the executable, and reads the files that it names.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::time::Duration;

use indexmap::IndexMap;
use pickrate_core::experiment::ab::Rewording;
use pickrate_core::folder::{Entry, Folder};
use pickrate_core::input::{File, Problem};
use pickrate_core::limits;
use pickrate_core::server::catalog::Catalog;
use pickrate_core::server::live::Address;
use pickrate_core::subject::{PLUGIN_FILE, SKILL_FILE};
use pickrate_core::suite::{self, Bundle, Files, Overrides, Selection, Suite, Variant};
use pickrate_worker::live::Connector;

use crate::files::{read, unreadable};
use crate::folders::{self, FolderReader};
use crate::git::repository;
use crate::paths::folder_of;

const FILE_NAMES: [&str; 2] = ["suite.yaml", "suite.yml"];

/// A suite and where it came from.
pub(crate) struct Loaded {
    pub suite: Suite,
    /// See [`source`].
    pub source: String,
    pub folder: PathBuf,
    /// Every file that was read for it.
    pub inputs: Vec<PathBuf>,
    pub file: File,
}

/// What the user lets a suite do.
#[derive(Clone, Copy, Default)]
pub(crate) struct Trust {
    /// Read files outside its project.
    pub outside: bool,
    /// Run commands on this machine.
    pub host: bool,
}

pub(crate) fn load(path: &Path, overrides: &Overrides, trust: Trust) -> Result<Loaded, Problem> {
    let path = find(path).ok_or_else(|| match path.is_dir() {
        true => Problem::new(format!(
            "there is no suite.yaml in `{}`; name a suite, start one with `pickrate init`, or try `pickrate demo`",
            path.display()
        )),
        false => Problem::new(format!("there is no file or folder `{}`", path.display())),
    })?;
    let file = read(&path)?;
    let folder = folder_of(&path).canonicalize().map_err(|error| unreadable(&path, &error))?;
    let disk = Disk {
        project: (!trust.outside).then(|| project_of(&folder).to_owned()),
        shown_folder: path.parent().unwrap_or(Path::new("")).to_owned(),
        inputs: RefCell::new(path.canonicalize().into_iter().collect()),
        withheld: RefCell::new(path.canonicalize().into_iter().collect()),
        ..Disk::anywhere(trust.host)
    };
    let suite = suite::load(&file, &disk, &bundle(), overrides)?;
    Ok(Loaded { suite, source: source(&path), folder, inputs: disk.inputs.take(), file })
}

/// The current folder's suite, if there is one and it loads.
pub(crate) fn here() -> Option<Loaded> {
    load(Path::new("."), &Overrides::default(), Trust::default()).ok()
}

/// Loads the demo suite, which is embedded. `demo` in this crate's folder is a link, which `cargo package` follows.
pub(crate) fn demo(overrides: &Overrides) -> Result<Loaded, Problem> {
    struct Embedded;

    impl Files for Embedded {
        fn read(&self, path: &str) -> Result<File, Problem> {
            match path {
                "suite.yaml" => File::decode(path, include_bytes!("../demo/suite.yaml")),
                "tally.json" => File::decode(path, include_bytes!("../demo/tally.json")),
                _ => Err(Problem::new(format!("the demo has no `{path}`"))),
            }
        }
    }

    let file = Embedded.read("suite.yaml")?;
    let suite = suite::load(&file, &Embedded, &bundle(), overrides)?;
    Ok(Loaded { suite, source: "demo".into(), folder: PathBuf::new(), inputs: Vec::new(), file })
}

/// The suite's file at `path`, which may be its folder.
pub(crate) fn find(path: &Path) -> Option<PathBuf> {
    let within = |name| if path == Path::new(".") { PathBuf::from(name) } else { path.join(name) };
    FILE_NAMES
        .into_iter()
        .map(within)
        .chain([path.to_owned()])
        .find(|path| path.exists() && !path.is_dir())
}

/// What tells one suite's jobs and baseline from another's: its path, from the root of its repository
/// if it is in one, so that it is the same in every checkout.
pub(crate) fn source(file: &Path) -> String {
    let file = file.canonicalize().unwrap_or_else(|_| file.to_owned());
    repository(&file)
        .and_then(|root| file.strip_prefix(root).ok())
        .unwrap_or(&file)
        .display()
        .to_string()
}

/// The repository that a suite's folder is in, or else that folder.
pub(crate) fn project_of(folder: &Path) -> &Path {
    repository(folder).unwrap_or(folder)
}

pub(crate) fn bundle() -> Bundle {
    Bundle {
        manifests: pickrate_worker::harnesses::bundled(),
        decoys: pickrate_stubs::decoys::bundled(),
        skills: pickrate_stubs::decoys::skills(),
    }
}

/// A new wording, from the files that flags name.
pub(crate) fn rewording(
    instructions: Option<&Path>,
    catalog: Option<&Path>,
    renamed: &[(String, Option<String>)],
) -> Result<Rewording, Problem> {
    Ok(Rewording {
        catalog: catalog.map(|path| read(path)?.catalog()).transpose()?,
        renamed: renamed.to_vec(),
        instructions: instructions.map(read).transpose()?.map(|file| file.instructions()),
    })
}

/// The files of a skill that a flag names.
pub(crate) fn skill(folder: &str) -> Result<Folder, Problem> {
    suite::skill(folder, &Disk::anywhere(false))
}

pub(crate) fn decoy_skill(
    written: &str,
    bundle: &Bundle,
) -> Result<Option<(String, Folder)>, Problem> {
    bundle.decoy_skill(written, &Disk::anywhere(false))
}

/// The folder of a skill or a plugin, as a command names it.
pub(crate) struct SubjectFolder {
    pub path: PathBuf,
    pub is_a_plugin: bool,
}

impl SubjectFolder {
    /// `None` unless `path` is such a folder, or a skill's file.
    pub(crate) fn at(path: &Path) -> Option<Self> {
        let path = if path.ends_with(SKILL_FILE) { folder_of(path) } else { path };
        let is_a_plugin = path.join(PLUGIN_FILE).is_file();
        (is_a_plugin || path.join(SKILL_FILE).is_file())
            .then(|| Self { path: path.to_owned(), is_a_plugin })
    }

    /// `catalogs` has the files of a plugin's servers. With `allow_host`, any other is started and asked.
    pub(crate) fn read(
        &self,
        catalogs: &IndexMap<String, String>,
        allow_host: bool,
    ) -> Result<Variant, Problem> {
        let folder = self.path.to_string_lossy();
        let disk = Disk::anywhere(allow_host);
        if self.is_a_plugin {
            suite::plugin_subject(&folder, catalogs, &disk)
        } else {
            suite::skill_subject(&folder, &disk)
        }
    }
}

#[derive(Default)]
struct Disk {
    allow_host: bool,
    /// The folder that every file must lie in. `None` allows any file.
    project: Option<PathBuf>,
    /// The suite's folder, as the user wrote it.
    shown_folder: PathBuf,
    inputs: RefCell<Vec<PathBuf>>,
    withheld: RefCell<BTreeSet<PathBuf>>,
    /// The folders that have been read, by their real paths. Many prompts or variants may name one.
    folders: RefCell<HashMap<(PathBuf, Selection), Folder>>,
}

impl Disk {
    fn anywhere(allow_host: bool) -> Self {
        Self { allow_host, ..Self::default() }
    }

    /// Resolves a path that the suite names, and refuses one outside the project: a suite from a
    /// pull request must not send the machine's files to a model. Links are followed first.
    fn locate(&self, written: &str) -> Result<(PathBuf, PathBuf), Problem> {
        let path = self.shown_folder.join(written);
        let real = path.canonicalize().map_err(|error| unreadable(&path, &error))?;
        match self.project.as_ref().filter(|project| !folders::is_in_the_project(&real, project)) {
            None => Ok((path, real)),
            Some(project) => Err(folders::outside_the_project(written, project)),
        }
    }

    fn plain_file(&self, written: &str) -> Result<PathBuf, Problem> {
        let (path, real) = self.locate(written)?;
        if !real.is_file() {
            return Err(Problem::new(format!("`{written}` is not a plain file")));
        }
        self.inputs.borrow_mut().push(real);
        Ok(path)
    }
}

impl Files for Disk {
    fn read(&self, written: &str) -> Result<File, Problem> {
        read(&self.plain_file(written)?)
    }

    fn file(&self, written: &str) -> Result<Entry, Problem> {
        folders::read_file(&self.plain_file(written)?, limits::WORKSPACE_BYTES)
    }

    fn folder(&self, written: &str, selection: &Selection) -> Result<Folder, Problem> {
        let (_, root) = self.locate(written)?;
        if !root.is_dir() {
            return Err(Problem::new(format!("`{written}` is not a folder")));
        }
        let key = (root, selection.clone());
        if let Some(folder) = self.folders.borrow().get(&key) {
            return Ok(folder.clone());
        }
        let withheld = &self.withheld.borrow();
        let reader =
            FolderReader { written, selection, project: self.project.as_deref(), withheld };
        let taken = reader.read(&key.0)?;
        self.inputs.borrow_mut().extend(taken.sources);
        self.folders.borrow_mut().insert(key, taken.folder.clone());
        Ok(taken.folder)
    }

    fn is_a_folder(&self, written: &str) -> bool {
        self.shown_folder.join(written).is_dir()
    }

    fn withhold(&self, written: &str) {
        let real = self.shown_folder.join(written).canonicalize().ok();
        self.withheld.borrow_mut().extend(real.filter(|real| real.is_file()));
    }

    fn warn(&self, warning: Problem) {
        crate::files::warn(warning);
    }

    fn live_catalog(&self, address: &Address, timeout: Duration) -> Result<Catalog, Problem> {
        if !self.allow_host {
            return Err(Problem::new(
                "a live server with no `catalog` is asked for one from this machine; pass --allow-host if you trust the suite, or `pickrate record` it",
            ));
        }
        let folder = self.shown_folder.join(".").display().to_string();
        let connector = Connector::new(address, timeout, &folder).map_err(Problem::new)?;
        tokio::task::block_in_place(|| {
            tokio::runtime::Handle::current().block_on(connector.catalog())
        })
        .map_err(Problem::new)
    }
}
