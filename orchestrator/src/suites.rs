//! Finds a suite on disk or in the executable, and reads the files that it names.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::time::Duration;

use indexmap::IndexMap;
use pickrate_core::experiment::ab::Rewording;
use pickrate_core::folder::{Content, Entry, Folder};
use pickrate_core::input::{File, Problem};
use pickrate_core::limits;
use pickrate_core::server::catalog::Catalog;
use pickrate_core::server::live::Address;
use pickrate_core::subject::{MARKETPLACE_FILE, PLUGIN_FILE, SKILL_FILE};
use pickrate_core::suite::{
    self, Bundle, Commit, Files, Overrides, PluginManifest, Selection, Suite, Variant,
};
use pickrate_worker::live::Connector;
use walkdir::WalkDir;

use crate::commits::CommitReader;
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
    let missing = || {
        let advice = "name a suite, start one with `pickrate init`, or try `pickrate demo`";
        Problem::new(match path.is_dir() {
            true => format!("there is no suite.yaml in `{}`; {advice}", path.display()),
            false => format!("there is no file or folder `{}`", path.display()),
        })
    };
    let path = find(path).ok_or_else(missing)?;
    let file = read(&path)?;
    let folder = real_folder_of(&path)?;
    let disk = Disk::of_the_suite(&path, trust)?;
    let suite = suite::load(&file, &disk, &bundle(), overrides)?;
    Ok(Loaded { suite, source: source(&path), folder, inputs: disk.inputs.take(), file })
}

/// The suite that `text` would be, were it the file at `path`. It may read any file.
pub(crate) fn of_text(text: &str, path: &Path) -> Result<Suite, Problem> {
    let disk = Disk::of_the_suite(path, Trust { outside: true, host: false })?;
    let loaded = suite::load(&File::new("", text), &disk, &bundle(), &Overrides::default());
    loaded.map_err(|problem| Problem::new(problem.message))
}

/// A suite's variants alone, and the files that were read for them.
pub(crate) struct Wordings {
    pub variants: Vec<Variant>,
    pub inputs: Vec<PathBuf>,
}

pub(crate) fn wordings(file: &Path, trust: Trust) -> Result<Wordings, Problem> {
    let disk = Disk::of_the_suite(file, trust)?;
    let variants = suite::load_variants(&read(file)?, &disk)?;
    Ok(Wordings { variants, inputs: disk.inputs.take() })
}

fn real_folder_of(file: &Path) -> Result<PathBuf, Problem> {
    folder_of(file).canonicalize().map_err(|error| unreadable(file, &error))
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

pub(crate) fn decoy_skills(
    written: &str,
    is_taken: &dyn Fn(&str) -> bool,
    bundle: &Bundle,
) -> Result<Option<BTreeMap<String, Folder>>, Problem> {
    bundle.decoy_skills(written, is_taken, &Disk::anywhere(false))
}

/// A skill, a plugin or an instruction file, as a command names it.
pub(crate) struct SubjectPath {
    pub path: PathBuf,
    pub kind: SubjectKind,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum SubjectKind {
    Skill,
    Plugin,
    InstructionFile,
}

impl SubjectPath {
    /// `None` unless `path` is the folder of a skill or a plugin, or a Markdown file.
    pub(crate) fn at(path: &Path) -> Option<Self> {
        let path = if path.ends_with(SKILL_FILE) { folder_of(path) } else { path };
        let written = path.to_string_lossy();
        let marketplace =
            Path::new(written.rsplit_once('#').map_or(&*written, |(folder, _)| folder));
        let kinds = [
            (SubjectKind::Plugin, path.join(PLUGIN_FILE).is_file()),
            (SubjectKind::Skill, path.join(SKILL_FILE).is_file()),
            (SubjectKind::Plugin, marketplace.join(MARKETPLACE_FILE).is_file()),
            // A plugin needs no manifest.
            (
                SubjectKind::Plugin,
                ["skills", "commands", "agents"].iter().any(|part| path.join(part).is_dir())
                    || (path != Path::new(".") && path.join(".mcp.json").is_file()),
            ),
            (SubjectKind::InstructionFile, path.extension().is_some_and(|ending| ending == "md")),
        ];
        let (kind, _) = kinds.into_iter().find(|(_, is_it)| *is_it)?;
        Some(Self { path: path.to_owned(), kind })
    }

    /// `None` unless it is a plugin.
    pub(crate) fn manifest(&self) -> Result<Option<PluginManifest>, Problem> {
        let find = || PluginManifest::find(&self.path.to_string_lossy(), &Disk::anywhere(false));
        (self.kind == SubjectKind::Plugin).then(find).transpose()
    }

    /// `catalogs` has the files of a plugin's servers. With `allow_host`, any other is started and asked.
    pub(crate) fn read(
        &self,
        catalogs: &IndexMap<String, String>,
        allow_host: bool,
    ) -> Result<Variant, Problem> {
        let path = self.path.to_string_lossy();
        let disk = Disk::anywhere(allow_host);
        match self.kind {
            SubjectKind::Plugin => suite::plugin_subject(&path, catalogs, &disk),
            SubjectKind::Skill => suite::skill_subject(&path, &disk),
            SubjectKind::InstructionFile => suite::agents_md_subject(&path, &disk),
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
    contents: RefCell<HashMap<String, Content>>,
    commits: RefCell<CommitReader>,
}

impl Disk {
    fn of_the_suite(file: &Path, trust: Trust) -> Result<Self, Problem> {
        let folder = real_folder_of(file)?;
        Ok(Self {
            project: (!trust.outside).then(|| project_of(&folder).to_owned()),
            shown_folder: file.parent().unwrap_or(Path::new("")).to_owned(),
            inputs: RefCell::new(file.canonicalize().into_iter().collect()),
            withheld: RefCell::new(file.canonicalize().into_iter().collect()),
            ..Self::anywhere(trust.host)
        })
    }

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
        let reader = FolderReader {
            written,
            selection,
            project: self.project.as_deref(),
            withheld,
            contents: &self.contents,
        };
        let taken = reader.read(&key.0)?;
        self.inputs.borrow_mut().extend(taken.sources);
        self.folders.borrow_mut().insert(key, taken.folder.clone());
        Ok(taken.folder)
    }

    fn commit(&self, written: &str, commit: &str, after: Option<&str>) -> Result<Commit, Problem> {
        let (_, real) = self.locate(written)?;
        let root = repository(&real)
            .ok_or_else(|| Problem::new(format!("`{written}` is not in a git repository")))?;
        self.commits.borrow_mut().read(root, commit, after, &self.withheld.borrow())
    }

    fn folders_with(&self, written: &str, name: &str) -> Result<Vec<String>, Problem> {
        let (_, real) = self.locate(written)?;
        // With its last part spelt out, which is a task's id.
        let top = match Path::new(written).file_name() {
            Some(_) => PathBuf::from(written),
            None => real.clone(),
        };
        let mut found = Vec::new();
        let mut entries = WalkDir::new(&real).sort_by_file_name().into_iter();
        while let Some(entry) = entries.next() {
            let entry = entry.map_err(|error| unreadable(&real, &error.into()))?;
            if entry.path().join(name).is_file() {
                let within = entry.path().strip_prefix(&real).into_iter().flatten();
                found.push(
                    PathBuf::from_iter(top.iter().chain(within)).to_string_lossy().into_owned(),
                );
                if entry.file_type().is_dir() {
                    entries.skip_current_dir();
                }
            }
        }
        Ok(found)
    }

    fn is_a_file(&self, written: &str) -> bool {
        self.shown_folder.join(written).is_file()
    }

    fn is_a_folder(&self, written: &str) -> bool {
        self.shown_folder.join(written).is_dir()
    }

    fn name_of(&self, written: &str) -> String {
        let real = self.shown_folder.join(written).canonicalize().unwrap_or_default();
        Path::new(written)
            .file_name()
            .or(real.file_name())
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    }

    fn absolute(&self, written: &str) -> PathBuf {
        let path = self.shown_folder.join(written);

        std::path::absolute(&path).unwrap_or(path)
    }

    fn may_use_the_host(&self) -> bool {
        self.allow_host
    }

    fn withhold(&self, written: &str) {
        let path = self.shown_folder.join(".").join(written);
        // A link is withheld too, which a workspace would otherwise keep.
        let link = real_folder_of(&path)
            .ok()
            .zip(path.file_name())
            .map(|(folder, name)| folder.join(name));
        self.withheld.borrow_mut().extend(path.canonicalize().into_iter().chain(link));
    }

    fn is_withheld(&self, written: &str) -> bool {
        self.locate(written).is_ok_and(|(_, real)| self.withheld.borrow().contains(&real))
    }

    fn warn(&self, warning: Problem) {
        crate::files::warn(warning);
    }

    fn live_catalog(
        &self,
        address: &Address,
        folder: &str,
        timeout: Duration,
    ) -> Result<Catalog, Problem> {
        if !self.allow_host {
            return Err(Problem::new(
                "a live server with no `catalog` is asked for one from this machine; pass --allow-host if you trust the suite, or `pickrate record` it",
            ));
        }
        let folder = self.absolute(folder).display().to_string();
        let connector = Connector::new(address, timeout, &folder).map_err(Problem::new)?;
        tokio::task::block_in_place(|| {
            tokio::runtime::Handle::current().block_on(connector.catalog())
        })
        .map_err(Problem::new)
    }
}
