//! The instruction files that pickrate put in the working folder. A task's try-out had none of them, so its verifier must
//! not find them either: it may check that nothing but the answer was added.

use pickrate_core::subject::INSTRUCTION_FILES;

use crate::files;
use crate::site::Site;
use crate::snapshot::{FILE_BYTES, State};

/// Each of [`INSTRUCTION_FILES`] at one moment.
pub(crate) struct InstructionFiles(Vec<Option<State>>);

impl InstructionFiles {
    pub(crate) fn at(site: &Site) -> Self {
        Self(INSTRUCTION_FILES.map(|name| State::at(&site.folder.join(name), FILE_BYTES)).into())
    }
}

pub(crate) struct Installed {
    pub before: InstructionFiles,
    pub after: InstructionFiles,
}

impl Installed {
    /// A file that the agent has changed is its work, and stays.
    pub(crate) fn undo(&self, site: &Site) {
        let now = InstructionFiles::at(site);
        for (place, name) in INSTRUCTION_FILES.into_iter().enumerate() {
            let [before, after, now] =
                [&self.before, &self.after, &now].map(|files| &files.0[place]);
            if before != after && after == now {
                let entry = before.as_ref().and_then(State::entry);
                drop(files::replace(&site.folder, name, entry.as_ref()));
            }
        }
    }
}
