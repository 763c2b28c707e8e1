//! The workspace as the agent found it, and what is not as it was.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::Read;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ignore::gitignore::Gitignore;
use ignore::{DirEntry, WalkBuilder};
use pickrate_core::folder::{Entry, Folder, Mode};

use crate::site::Site;

/// Folders that are never compared, even where no `.gitignore` names them.
const NEVER_COMPARED: [&str; 3] = [".git", "__pycache__", "node_modules"];
/// The most that is kept in memory: of one file, and of all. Any other is known by its size and time alone.
pub(crate) const FILE_BYTES: u64 = 8 << 20;
const ALL_BYTES: u64 = 512 << 20;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum State {
    File {
        bytes: Vec<u8>,
        is_executable: bool,
    },
    Link(String),
    /// A file that is too large to keep, or cannot be read.
    Unread {
        size: u64,
        modified: [i64; 2],
    },
}

impl State {
    /// `None` if nothing is there, or nothing that git would track.
    pub(crate) fn at(path: &Path, most_bytes: u64) -> Option<Self> {
        let about = path.symlink_metadata().ok()?;
        if about.is_symlink() {
            return Some(Self::Link(fs::read_link(path).ok()?.to_string_lossy().into_owned()));
        }
        let read = || {
            let mut bytes = Vec::with_capacity(about.len() as usize);
            fs::File::open(path).ok()?.take(most_bytes).read_to_end(&mut bytes).ok()?;
            Some(Self::File { bytes, is_executable: about.permissions().mode() & 0o100 != 0 })
        };
        let unread =
            Self::Unread { size: about.len(), modified: [about.mtime(), about.mtime_nsec()] };
        about.is_file().then(|| (about.len() <= most_bytes).then(read).flatten().unwrap_or(unread))
    }

    /// What writes it again. `None` if it was not kept.
    pub(crate) fn entry(&self) -> Option<Entry> {
        match self {
            Self::File { bytes, is_executable } => Some(Entry::file(
                &bytes[..],
                if *is_executable { Mode(0o755) } else { Mode::USUAL },
            )),
            Self::Link(target) => Some(Entry::Link(target.clone())),
            Self::Unread { .. } => None,
        }
    }
}

pub(crate) struct Snapshot {
    site: Site,
    files: BTreeMap<PathBuf, State>,
    /// The `.gitignore` files as they were, the innermost first, so that the agent can hide nothing by writing one.
    rules: Arc<[Gitignore]>,
    /// The ignored files and folders that checks name.
    watched: Vec<PathBuf>,
    /// The files within those that would be compared anyway.
    given_and_watched: BTreeSet<PathBuf>,
}

/// A file that is not as it was.
pub(crate) struct Changed<'a> {
    pub path: String,
    pub before: Option<&'a State>,
    /// Whether git ignores it, and it is compared only because a check names it.
    pub is_only_watched: bool,
    place: PathBuf,
}

impl Changed<'_> {
    /// It is read when it is asked for, since the agent's files could fill the memory.
    pub(crate) fn after(&self) -> Option<State> {
        State::at(&self.place, FILE_BYTES)
    }

    pub(crate) fn is_deleted(&self) -> bool {
        State::at(&self.place, 0).is_none()
    }
}

impl Snapshot {
    /// The files that the suite gave, which count even if git ignores them.
    pub(crate) fn paths_of(given: &Folder) -> BTreeSet<PathBuf> {
        given.entries().map(|(path, _)| path.into()).collect()
    }

    pub(crate) fn take(
        site: &Site,
        mut paths: BTreeSet<PathBuf>,
        named: &BTreeSet<String>,
    ) -> Self {
        let root = &site.folder;
        let found = Vec::from_iter(paths_in(site, walk(site).git_ignore(true)));
        let folders = found
            .iter()
            .map(|path| root.join(path).join(".gitignore"))
            .filter(|file| file.is_file());
        let mut rules = Vec::from_iter(folders.map(|file| Gitignore::new(file).0));
        rules.sort_by(|a, b| b.path().cmp(a.path()));
        paths.extend(found);
        let is_hidden = |path: &PathBuf| {
            let mut above = rules.iter().filter(|own| path.starts_with(own.path()));
            above.any(|own| own.matched_path_or_any_parents(path, true).is_ignore())
        };
        let watched = Vec::from_iter(named.iter().map(|path| root.join(path)).filter(is_hidden));
        let is_watched =
            |path: &&PathBuf| watched.iter().any(|own| root.join(path).starts_with(own));
        let given_and_watched = paths.iter().filter(is_watched).cloned().collect();
        paths.extend(all_within(site, &watched));
        let mut room = ALL_BYTES;
        let file = |path: PathBuf| {
            let state = State::at(&root.join(&path), FILE_BYTES.min(room))?;
            room -= if let State::File { bytes, .. } = &state { bytes.len() as u64 } else { 0 };
            Some((path, state))
        };
        Self {
            site: site.clone(),
            files: paths.into_iter().filter_map(file).collect(),
            rules: rules.into(),
            watched,
            given_and_watched,
        }
    }

    pub(crate) fn changed(&self) -> Vec<Changed<'_>> {
        let rules = self.rules.clone();
        let mut walk = walk(&self.site);
        walk.filter_entry(move |entry| is_compared(entry) && !is_ignored(&rules, entry));
        let found = paths_in(&self.site, &walk).chain(all_within(&self.site, &self.watched));
        let paths = BTreeSet::from_iter(self.files.keys().cloned().chain(found));
        let changed = |path: PathBuf| {
            let before = self.files.get(&path);
            let place = self.site.folder.join(&path);
            let most_bytes =
                if matches!(before, Some(State::File { .. })) { FILE_BYTES } else { 0 };
            let is_changed = State::at(&place, most_bytes).as_ref() != before;
            let is_only_watched = self.watched.iter().any(|own| place.starts_with(own))
                && !self.given_and_watched.contains(&path);
            let path = path.to_string_lossy().into_owned();
            is_changed.then_some(Changed { path, before, is_only_watched, place })
        };
        paths.into_iter().filter_map(changed).collect()
    }
}

fn walk(site: &Site) -> WalkBuilder {
    let mut walk = WalkBuilder::new(&site.folder);
    // In a home folder, the hidden files are the harness's.
    walk.standard_filters(false).require_git(false).hidden(site.home.starts_with(&site.folder));
    walk.filter_entry(is_compared);
    walk
}

fn paths_in<'a>(site: &'a Site, walk: &WalkBuilder) -> impl Iterator<Item = PathBuf> + use<'a> {
    walk.build()
        .flatten()
        .filter_map(|entry| Some(entry.path().strip_prefix(&site.folder).ok()?.to_owned()))
}

fn all_within<'a>(site: &'a Site, places: &'a [PathBuf]) -> impl Iterator<Item = PathBuf> + 'a {
    places.iter().flat_map(|place| paths_in(site, WalkBuilder::new(place).standard_filters(false)))
}

fn is_compared(entry: &DirEntry) -> bool {
    !NEVER_COMPARED.iter().any(|name| entry.file_name() == *name)
}

/// A hidden folder that has gained a `.gitignore`, such as `.venv` or `.pytest_cache`, is a tool's own.
fn is_ignored(rules: &[Gitignore], entry: &DirEntry) -> bool {
    let path = entry.path();
    let is_a_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
    let is_a_tools = is_a_folder
        && entry.file_name().as_encoded_bytes().starts_with(b".")
        && path.join(".gitignore").is_file()
        && rules.iter().all(|own| own.path() != path);
    let above = rules.iter().filter(|own| path != own.path() && path.starts_with(own.path()));
    is_a_tools
        || above
            .map(|own| own.matched(path, is_a_folder))
            .find(|own| !own.is_none())
            .is_some_and(|own| own.is_ignore())
}
