//! The instructions and settings that pickrate put in the working folder. A task's try-out had none of them, so its verifier
//! must not find them either: it may check that nothing but the answer was added.

use std::fs;
use std::path::{Path, PathBuf};

use pickrate_core::harness::Launch;
use pickrate_core::subject::INSTRUCTION_FILES;

use crate::files;
use crate::site::Site;
use crate::snapshot::{FILE_BYTES, State};

pub(crate) struct Installed {
    path: PathBuf,
    /// The nearest folder above it that was there already.
    within: PathBuf,
    before: Option<State>,
}

impl Installed {
    /// What `launch` is about to write. Other files of a variant's stay, since the agent's work may need them.
    pub(crate) fn by(launch: &Launch, site: &Site) -> Vec<Self> {
        let installed = launch.installed.entries().map(|(path, _)| path);
        let written = launch.files.keys().chain(launch.appended.keys()).chain(installed);
        let is_for_the_harness = |path: &PathBuf| {
            let within = path.strip_prefix(&site.folder).ok().and_then(Path::to_str);
            within.is_some_and(|own| own.starts_with('.') || INSTRUCTION_FILES.contains(&own))
        };
        let note = |path: PathBuf| {
            let within = path.ancestors().skip(1).find(|folder| folder.is_dir())?.to_owned();
            Some(Self { before: State::at(&path, FILE_BYTES), within, path })
        };
        written.map(|path| site.place(path)).filter(is_for_the_harness).filter_map(note).collect()
    }

    pub(crate) fn is_at(&self, path: &Path) -> bool {
        self.path == path
    }

    pub(crate) fn undo(&self) {
        let Ok(path) = self.path.strip_prefix(&self.within) else { return };
        if matches!(self.before, Some(State::Unread { .. })) {
            return;
        }
        let entry = self.before.as_ref().and_then(State::entry);
        drop(files::replace(&self.within, &path.to_string_lossy(), entry.as_ref()));
        let made = self.path.ancestors().skip(1).take_while(|folder| *folder != self.within);
        made.for_each(|folder| drop(fs::remove_dir(folder)));
    }
}
