//! What git knows of a project: its tracked files, and those of earlier commits.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use tempfile::TempDir;

#[derive(Debug, thiserror::Error)]
pub(crate) enum GitError {
    #[error("the suite is not in a git repository")]
    NoRepository,
    #[error("the repository has no such commit or branch; a shallow clone must fetch it first")]
    NoCommit,
    #[error("git could not be run: {0}")]
    Start(#[from] io::Error),
    #[error("git failed: {0}")]
    Failed(String),
}

/// The root of the repository that `path` is in.
pub(crate) fn repository(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| folder.join(".git").exists())
}

/// What a command prints in `folder`. It is empty outside a repository, and where git fails or is not installed.
fn ask(folder: &Path, args: &[&str]) -> Vec<u8> {
    answer(folder, args).ok().flatten().map(|ran| ran.stdout).unwrap_or_default()
}

/// The files below some folders that match one of git's rules to ignore.
#[derive(Default)]
pub(crate) struct Matching {
    pub ignored: HashSet<PathBuf>,
    /// Those that git tracks all the same.
    pub tracked: Vec<PathBuf>,
}

impl Matching {
    /// Adds what the repository that `folder` is in says of it. That leaves out the repositories within it.
    pub(crate) fn add(&mut self, folder: &Path) -> Result<(), GitError> {
        let list = |which: &str| -> Result<Vec<PathBuf>, GitError> {
            let ran = answer(folder, ["ls-files", "-z", "--ignored", "--exclude-standard", which])?;
            let listed = ran.map(|ran| ran.stdout).unwrap_or_default();
            let paths = listed.split(|byte| *byte == 0).filter(|path| !path.is_empty());
            Ok(paths.map(|path| folder.join(OsStr::from_bytes(path))).collect())
        };
        // Git would list all that is in an ignored folder, but the user has named this one.
        if ignores(folder)? != Some(true) {
            self.ignored.extend(list("--others")?);
        }
        self.tracked.extend(list("--cached")?);
        Ok(())
    }
}

/// Whether git ignores the file or folder at this absolute path. `None` if there is no git to ask.
pub(crate) fn ignores(path: &Path) -> Result<Option<bool>, GitError> {
    let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else { return Ok(None) };
    if path.join(".git").exists() {
        return Ok(Some(false));
    }
    let name = Path::new(".").join(name);
    let ran = answer(folder, ["check-ignore".as_ref(), "--quiet".as_ref(), name.as_os_str()])?;
    Ok(ran.map(|ran| ran.status.success()))
}

/// Runs git in `folder`. `None` outside a repository, and where git is not installed. Status 1 is git's "no".
fn answer(
    folder: &Path,
    args: impl IntoIterator<Item = impl AsRef<OsStr>>,
) -> Result<Option<Output>, GitError> {
    if repository(folder).is_none() {
        return Ok(None);
    }
    let ran = match Command::new("git").current_dir(folder).env("LC_ALL", "C").args(args).output() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        ran => ran?,
    };
    match (ran.status.code(), String::from_utf8_lossy(&ran.stderr).trim()) {
        (Some(0 | 1), _) => Ok(Some(ran)),
        (_, cause) if cause.contains("not a git repository") => Ok(None),
        (_, cause) => Err(GitError::Failed(cause.to_owned())),
    }
}

/// The bytes of each file, in any commit of `folder`'s repository, that has one of these sizes.
pub(crate) fn files_of_sizes(folder: &Path, sizes: &HashSet<u64>) -> impl Iterator<Item = Vec<u8>> {
    let listed = ask(folder, &["cat-file", "--batch-all-objects", "--batch-check"]);
    let id = |line: &str| {
        let (id, size) = line.split_once(" blob ")?;
        sizes.contains(&size.parse().ok()?).then(|| id.to_owned())
    };
    let ids = Vec::from_iter(String::from_utf8_lossy(&listed).lines().filter_map(id));
    ids.into_iter().map(move |id| ask(folder, &["cat-file", "blob", &id]))
}

/// Writes a commit of `folder`'s repository to a scratch folder. The repository's own files and index stay as they are.
pub(crate) fn check_out(folder: &Path, commit: &str) -> Result<TempDir, GitError> {
    let root = repository(folder).ok_or(GitError::NoRepository)?;
    let checkout = tempfile::tempdir()?;
    // As a repository with the commit's index, it is a project of its own, in which git ignores nothing.
    Command::new("git")
        .current_dir(checkout.path())
        .args(["init", "--quiet"])
        .env_remove("GIT_DIR")
        .output()?;
    let index = checkout.path().join(".git");
    let git = |args: &[&str]| {
        let output = Command::new("git")
            .current_dir(root)
            .env("GIT_INDEX_FILE", index.join("index"))
            .args(args)
            .output()?;
        match (output.status.success(), String::from_utf8_lossy(&output.stderr).trim()) {
            (true, _) => Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned()),
            (false, "") => Err(GitError::NoCommit),
            (false, cause) => Err(GitError::Failed(cause.to_owned())),
        }
    };
    let id = git(&[
        "rev-parse",
        "--verify",
        "--quiet",
        "--end-of-options",
        &format!("{commit}^{{commit}}"),
    ])?;
    git(&["read-tree", "--no-sparse-checkout", &id])?;
    git(&["checkout-index", "--all", &format!("--prefix={}/", checkout.path().display())])?;
    Ok(checkout)
}
