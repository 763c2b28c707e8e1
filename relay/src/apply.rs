//! Applies a task's solution, which is a patch, to the current folder. The image need not have git.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::{fs, io};

use diffy::patch_set::{FileMode, FileOperation, FilePatch, ParseOptions, PatchKind, PatchSet};
use pickrate_core::folder::{Entry, Mode, check_relative};

use crate::files;

pub(crate) fn apply(patch: &[u8]) -> io::Result<()> {
    let starts_a_file = |line: &[u8]| line.starts_with(b"diff --git ");
    let is_gits = patch.split(|byte| *byte == b'\n').any(starts_a_file);
    let options = if is_gits { ParseOptions::gitdiff() } else { ParseOptions::unidiff() };
    let parts = PatchSet::parse_bytes(patch, options).collect::<Result<Vec<_>, _>>();
    let parts = parts.map_err(|error| io::Error::other(format!("this is not a patch: {error}")))?;
    // Deletions come first, since a file may take the place of a folder.
    let (deletions, others): (Vec<_>, Vec<_>) =
        parts.iter().partition(|part| part.operation().is_delete());
    deletions.into_iter().chain(others).try_for_each(apply_to_a_file)
}

fn apply_to_a_file(part: &FilePatch<'_, [u8]>) -> io::Result<()> {
    let is_prefixed = !part.operation().is_rename() && !part.operation().is_copy();
    let operation = part.operation().strip_prefix(is_prefixed.into());
    let (from, to) = match &operation {
        FileOperation::Create(to) => (None, Some(to)),
        FileOperation::Delete(from) => (Some(from), None),
        FileOperation::Modify { original: from, modified: to }
        | FileOperation::Rename { from, to }
        | FileOperation::Copy { from, to } => (Some(from), Some(to)),
    };
    let [from, to] = [from, to].map(|path| path.map(|path| Path::new(OsStr::from_bytes(path))));
    let name = to.or(from).unwrap_or(Path::new("")).display();
    let failed = |cause: &dyn std::fmt::Display| {
        io::Error::other(format!("the patch does not apply to `{name}`: {cause}"))
    };
    for path in from.iter().chain(&to) {
        check_relative(&path.to_string_lossy()).map_err(|cause| failed(&cause))?;
    }
    let (old, old_mode) =
        from.map_or(Ok((Vec::new(), FileMode::Regular)), read).map_err(|error| failed(&error))?;
    let new = match part.patch() {
        PatchKind::Text(hunks) => diffy::apply_bytes(&old, hunks).map_err(|error| failed(&error)),
        PatchKind::Binary(change) => change.apply(&old).map_err(|error| failed(&error)),
    }?;
    let removed = from.filter(|_| !operation.is_copy());
    removed.into_iter().for_each(files::remove);
    let entry = match part.new_mode().copied().unwrap_or(old_mode) {
        FileMode::Regular => Entry::file(new, Mode::USUAL),
        FileMode::Executable => Entry::file(new, Mode(0o755)),
        FileMode::Symlink => Entry::Link(String::from_utf8_lossy(&new).into_owned()),
        FileMode::Gitlink => return Err(failed(&"it is a submodule")),
    };
    to.map_or(Ok(()), |to| files::write(to, &entry))?;
    // As git does, it leaves no folder empty.
    let folders = removed.into_iter().flat_map(|path| path.ancestors().skip(1));
    folders.for_each(|folder| drop(fs::remove_dir(folder)));
    Ok(())
}

fn read(path: &Path) -> io::Result<(Vec<u8>, FileMode)> {
    if let Ok(target) = fs::read_link(path) {
        return Ok((target.as_os_str().as_bytes().into(), FileMode::Symlink));
    }
    let is_executable = path.metadata()?.permissions().mode() & 0o100 != 0;
    Ok((fs::read(path)?, if is_executable { FileMode::Executable } else { FileMode::Regular }))
}
