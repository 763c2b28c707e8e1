//! What git knows of a project: its tracked files, and those of earlier commits.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use pickrate_core::limits;
use tempfile::TempDir;

#[derive(Debug, thiserror::Error)]
pub(crate) enum GitError {
    #[error("the suite is not in a git repository")]
    NoRepository,
    #[error("the repository has no such commit or branch; a shallow clone must fetch it first")]
    NoCommit,
    #[error("git could not be run: {0}")]
    Start(#[from] io::Error),
    #[error("a file's name is not UTF-8")]
    Misnamed,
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

/// What a command that must succeed prints in the repository at `root`.
pub(crate) fn output(root: &Path, args: &[&str]) -> Result<Vec<u8>, GitError> {
    succeeded(Command::new("git").current_dir(root).env("LC_ALL", "C").args(args).output()?)
}

fn succeeded(ran: Output) -> Result<Vec<u8>, GitError> {
    match (ran.status.success(), String::from_utf8_lossy(&ran.stderr).trim()) {
        (true, _) => Ok(ran.stdout),
        (false, "") => Err(GitError::NoCommit),
        (false, cause) => Err(GitError::Failed(cause.to_owned())),
    }
}

/// The id of the `commit` or the `tree` that `name` stands for.
pub(crate) fn id_of(root: &Path, name: &str, kind: &str) -> Result<String, GitError> {
    let name = format!("{name}^{{{kind}}}");
    let id = output(root, &["rev-parse", "--verify", "--quiet", "--end-of-options", &name])?;
    Ok(String::from_utf8_lossy(&id).trim().to_owned())
}

/// Reads the files of a repository by their ids, through one process.
pub(crate) struct Blobs {
    git: std::process::Child,
    answers: BufReader<std::process::ChildStdout>,
}

impl Blobs {
    pub(crate) fn of(folder: &Path) -> io::Result<Self> {
        let mut git = Command::new("git");
        git.current_dir(folder).args(["cat-file", "--batch"]).stderr(Stdio::null());
        let mut git = git.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let answers = BufReader::new(git.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?);
        Ok(Self { git, answers })
    }

    /// A file over `limit` is cut just past it, and is the last that can be read.
    pub(crate) fn read(&mut self, id: &str, limit: usize) -> Result<Vec<u8>, GitError> {
        self.git
            .stdin
            .iter_mut()
            .try_for_each(|git| git.write_all(format!("{id}\n").as_bytes()))?;
        let mut header = String::new();
        self.answers.read_line(&mut header)?;
        let size =
            header.trim_end().split_once(" blob ").and_then(|(_, size)| size.parse::<usize>().ok());
        let size = size.ok_or_else(|| {
            GitError::Failed(format!("it lacks the object {id}, as a partial clone may"))
        })?;
        let mut bytes = vec![0; size.min(limit + 1)];
        self.answers.read_exact(&mut bytes)?;
        self.answers.read_exact(&mut [0])?;
        Ok(bytes)
    }
}

impl Drop for Blobs {
    fn drop(&mut self) {
        drop(self.git.kill().and_then(|()| self.git.wait()));
    }
}

/// The bytes of each file, in any commit of `folder`'s repository, that has one of these sizes.
pub(crate) fn files_of_sizes(
    folder: &Path,
    sizes: &HashSet<u64>,
) -> impl Iterator<Item = Vec<u8>> + use<> {
    let listed = ask(folder, &["cat-file", "--batch-all-objects", "--batch-check"]);
    let id = |line: &str| {
        let (id, size) = line.split_once(" blob ")?;
        sizes.contains(&size.parse().ok()?).then(|| id.to_owned())
    };
    let ids = Vec::from_iter(String::from_utf8_lossy(&listed).lines().filter_map(id));
    let mut blobs = Blobs::of(folder).ok();
    ids.into_iter().filter_map(move |id| blobs.as_mut()?.read(&id, limits::WORKSPACE_BYTES).ok())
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
        let mut git = Command::new("git");
        succeeded(
            git.current_dir(root).env("GIT_INDEX_FILE", index.join("index")).args(args).output()?,
        )
    };
    let id = id_of(root, commit, "commit")?;
    git(&["read-tree", "--no-sparse-checkout", &id])?;
    git(&["checkout-index", "--all", &format!("--prefix={}/", checkout.path().display())])?;
    Ok(checkout)
}
