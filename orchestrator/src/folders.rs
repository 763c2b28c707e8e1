//! The one reader of the folders that runs get: workspaces, skills, plugins and servers' files.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use ignore::WalkBuilder;
use pickrate_core::folder::{Content, Entry, Folder, Mode, stays_inside};
use pickrate_core::input::Problem;
use pickrate_core::limits;
use pickrate_core::stored::BASELINE_START;
use pickrate_core::suite::Selection;
use pickrate_reports::{html, is_a_trajectory};
use walkdir::WalkDir;

use crate::files::{read_past, unreadable};
use crate::git::{self, GitError};

/// The real paths of this process's own files, which no run may get.
static OWN_FILES: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

/// Keeps a file or folder, such as an `--env-file`, out of every folder that this process reads.
pub(crate) fn withhold_always(path: &Path) {
    OWN_FILES.lock().unwrap_or_else(PoisonError::into_inner).extend(path.canonicalize());
}

pub(crate) fn with_own_files(withheld: &BTreeSet<PathBuf>) -> BTreeSet<PathBuf> {
    &*OWN_FILES.lock().unwrap_or_else(PoisonError::into_inner) | withheld
}

/// Whether `real`, or a folder that it is in, is left out of the folder at `root`.
pub(crate) fn is_withheld(real: &Path, root: &Path, withheld: &BTreeSet<PathBuf>) -> bool {
    let mut within = real.ancestors().take_while(|part| !root.starts_with(part));
    within.any(|part| is_never_taken(part) || withheld.contains(part))
}

/// Whether a file is a baseline, a report or an exported run. They hold the suite's checks, and what hidden tests printed.
pub(crate) fn holds_the_checks(content: &Content) -> bool {
    content.bytes().is_some_and(|bytes| {
        bytes.starts_with(BASELINE_START.as_bytes())
            || html::is_a_page(bytes)
            || is_a_trajectory(bytes)
    })
}

/// Whether a suite may read the file at this real path. `.git` is refused since CI leaves a token there.
pub(crate) fn is_in_the_project(real: &Path, project: &Path) -> bool {
    real.strip_prefix(project).is_ok_and(|rest| rest.iter().all(|part| part != ".git"))
}

pub(crate) fn outside_the_project(shown: &str, project: &Path) -> Problem {
    Problem::new(format!(
        "`{shown}` is outside the project at {}; move it in, or pass --allow-outside",
        project.display()
    ))
}

/// Reads a plain file with its mode. One over `limit` is cut just past it.
pub(crate) fn read_file(path: &Path, limit: usize) -> Result<Entry, Problem> {
    let about = fs::metadata(path).map_err(|error| unreadable(path, &error))?;
    Ok(Entry::file(read_past(path, limit)?, Mode(about.permissions().mode())))
}

/// Walks what git does not ignore below `root`. Outside a repository, `.gitignore` files count all the same.
pub(crate) fn walk(root: &Path) -> WalkBuilder {
    let mut walk = WalkBuilder::new(root);
    walk.hidden(false).ignore(false).require_git(git::repository(root).is_some());
    walk.filter_entry(|entry| !is_never_taken(entry.path()));
    walk
}

fn is_never_taken(path: &Path) -> bool {
    path.ends_with(".git") || path.ends_with(".pickrate")
}

/// Reads one folder.
pub(crate) struct FolderReader<'a> {
    /// The folder as the suite names it.
    pub written: &'a str,
    pub selection: &'a Selection,
    /// The folder that every file must lie in. `None` allows any file.
    pub project: Option<&'a Path>,
    /// The real paths of the suite's own files that are left out.
    pub withheld: &'a BTreeSet<PathBuf>,
    /// The files that have been read so far, by digest. Folders that have one in common share its bytes.
    pub contents: &'a RefCell<HashMap<String, Content>>,
}

/// What has been read of a folder.
#[derive(Default)]
pub(crate) struct Taken {
    pub folder: Folder,
    /// The real path of each file.
    pub sources: Vec<PathBuf>,
    entries: usize,
    bytes: usize,
    /// The folders that are being walked, the outermost first. Each but the first was reached through a link.
    roots: Vec<PathBuf>,
}

impl FolderReader<'_> {
    /// `root` is the folder's real path.
    pub(crate) fn read(&self, root: &Path) -> Result<Taken, Problem> {
        let mut taken = Taken::default();
        self.add_folder(root, Path::new(""), &mut taken)?;
        let mut within = fs::read_dir(root).map_err(|error| unreadable(root, &error))?.flatten();
        if taken.folder.is_empty()
            && within.any(|entry| is_ignored(&entry.path(), root).unwrap_or(false))
        {
            return Err(Problem::new(format!(
                "git ignores all that is in `{}`, so a run would get none of it; stop ignoring it, or name each file",
                self.written
            )));
        }
        Ok(taken)
    }

    /// Adds what is below `root` at `place` within the folder.
    fn add_folder(&self, root: &Path, place: &Path, taken: &mut Taken) -> Result<(), Problem> {
        let found = match self.selection {
            Selection::Whole => self.all_below(root)?,
            _ => self.selected_below(root, place)?,
        };
        taken.roots.push(root.to_owned());
        for real in found {
            self.add(&real, &place.join(real.strip_prefix(root).unwrap_or(&real)), taken)?;
        }
        taken.roots.pop();
        Ok(())
    }

    fn all_below(&self, root: &Path) -> Result<Vec<PathBuf>, Problem> {
        let withheld = with_own_files(self.withheld);
        let top = git::repository(root).or(self.project).unwrap_or(root);
        let is_wanted = |entry: &walkdir::DirEntry| {
            let name = entry.file_name().to_string_lossy();
            let could_hold_keys = (name.starts_with(".env") || name.ends_with(".env"))
                && is_ignored(entry.path(), top).unwrap_or(true);
            !could_hold_keys && name != ".pickrate" && !withheld.contains(entry.path())
        };
        let walked = WalkDir::new(root).min_depth(1).into_iter().filter_entry(is_wanted);
        let paths = walked.map(|entry| entry.map(walkdir::DirEntry::into_path));
        paths
            .collect::<Result<_, _>>()
            .map_err(|error| self.problem(format!("cannot be read: {error}")))
    }

    /// What the selection takes below `root`, which stands at `place`, less what git ignores.
    fn selected_below(&self, root: &Path, place: &Path) -> Result<Vec<PathBuf>, Problem> {
        let place_of = {
            let root = root.to_owned();
            let place = place.to_owned();
            move |real: &Path| place.join(real.strip_prefix(&root).unwrap_or(real))
        };
        let is_wanted = {
            let withheld = with_own_files(self.withheld);
            let root = root.to_owned();
            let selection = self.selection.clone();

            move |real: &Path| {
                !is_withheld(real, &root, &withheld) && selection.takes(&place_of(real))
            }
        };
        let walked = walk(root)
            .filter_entry({
                let is_wanted = is_wanted.clone();
                move |entry| is_wanted(entry.path())
            })
            .build();
        let mut found = Vec::new();
        let mut matching = git::Matching::default();
        // The walk knows the usual rules, and spares us large folders. Only git knows all of its configuration.
        for entry in walked {
            let entry = entry.map_err(|error| self.problem(format!("cannot be read: {error}")))?;
            let is_a_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
            if entry.depth() == 0 || (is_a_folder && entry.path().join(".git").exists()) {
                matching.add(entry.path()).map_err(|error| self.unasked(&error))?;
            }
            found.extend((entry.depth() > 0).then(|| entry.into_path()));
        }
        found.retain(|real| !real.ancestors().any(|part| matching.ignored.contains(part)));
        found.extend(
            matching
                .tracked
                .into_iter()
                .filter(|real| is_wanted(real) && real.symlink_metadata().is_ok()),
        );
        Ok(found)
    }

    fn add(&self, real: &Path, place: &Path, taken: &mut Taken) -> Result<(), Problem> {
        let failed = |error| unreadable(real, &error);
        let kind = real.symlink_metadata().map_err(failed)?.file_type();
        let entry = if kind.is_symlink() {
            match self.kept_link(real, place, &taken.roots[0]) {
                Some(target) => Entry::Link(target),
                None => return self.follow(real, place, taken),
            }
        } else if kind.is_dir() {
            match fs::read_dir(real).map_err(failed)?.next() {
                None => Entry::EmptyFolder,
                Some(_) => return Ok(()),
            }
        } else if kind.is_file() {
            self.shared(read_file(real, self.selection.most_bytes() - taken.bytes)?)
        } else {
            return Err(
                self.problem(format!("holds `{}`, which is not a plain file", place.display()))
            );
        };
        if let Some(content) = entry.content() {
            if holds_the_checks(content) {
                return Ok(());
            }
            taken.bytes += content.size();
            taken.sources.push(real.to_owned());
        }
        self.selection
            .check_size(taken.bytes)
            .map_err(|excess| self.problem(format!("is {excess}")))?;
        taken.entries += 1;
        if taken.entries > limits::FILES_A_FOLDER {
            return Err(self.problem(format!("holds over {} files", limits::FILES_A_FOLDER)));
        }
        let misnamed =
            || self.problem(format!("holds `{}`, whose name is not UTF-8", place.display()));
        taken.folder.insert(place.to_str().ok_or_else(misnamed)?, entry);
        Ok(())
    }

    fn shared(&self, entry: Entry) -> Entry {
        let Entry::File { content, mode } = entry else { return entry };
        let mut contents = self.contents.borrow_mut();
        Entry::File {
            content: contents.entry(content.digest().to_owned()).or_insert(content).clone(),
            mode,
        }
    }

    /// The target of a link that stays one: it leads to a part of the folder at `root` that is taken too.
    fn kept_link(&self, real: &Path, place: &Path, root: &Path) -> Option<String> {
        let written = fs::read_link(real).ok()?.into_os_string().into_string().ok()?;
        let is_taken = match real.canonicalize() {
            Ok(target) => {
                target.strip_prefix(root).is_ok_and(|target| self.selection.takes(target))
            }
            // A link to nothing may be meant for what the set-up makes.
            Err(_) => true,
        };
        let is_in_its_place = root.join(place) == real;
        (self.selection.keeps_links()
            && is_in_its_place
            && is_taken
            && stays_inside(place.to_str()?, &written))
        .then_some(written)
    }

    /// Takes what a link leads to in its place, by the same rules as if it lay there.
    fn follow(&self, link: &Path, place: &Path, taken: &mut Taken) -> Result<(), Problem> {
        let shown = Path::new(self.written).join(place).display().to_string();
        let real = link.canonicalize().map_err(|error| {
            Problem::new(format!("the link `{shown}` cannot be followed: {error}"))
        })?;
        if let Some(project) = self.project.filter(|project| !is_in_the_project(&real, project)) {
            return Err(outside_the_project(&shown, project));
        }
        let is_withheld = is_withheld(&real, &taken.roots[0], &with_own_files(self.withheld));
        let top = git::repository(&real).or(self.project).or(real.parent()).unwrap_or(&real);
        if is_withheld || is_ignored(&real, top).map_err(|error| self.unasked(&error))? {
            return Ok(());
        }
        if !real.is_dir() {
            return self.add(&real, place, taken);
        }
        if link.starts_with(&real) || taken.roots.iter().any(|root| root.starts_with(&real)) {
            return Err(Problem::new(format!(
                "the link `{shown}` leads to a folder that holds it"
            )));
        }
        self.add_folder(&real, place, taken)
    }

    fn unasked(&self, error: &GitError) -> Problem {
        self.problem(format!(
            "cannot be read, since only git can say which of its files to leave out, and {error}"
        ))
    }

    fn problem(&self, predicate: String) -> Problem {
        Problem::new(format!("`{}` {predicate}", self.written))
    }
}

/// Whether git ignores `real`. With no git to ask, it goes by the rules between `top` and it.
fn is_ignored(real: &Path, top: &Path) -> Result<bool, GitError> {
    let target = real.to_owned();
    let mut on_the_way =
        walk(top).filter_entry(move |entry| target.starts_with(entry.path())).build();
    Ok(git::ignores(real)?
        .unwrap_or_else(|| !on_the_way.any(|entry| entry.is_ok_and(|entry| entry.path() == real))))
}
