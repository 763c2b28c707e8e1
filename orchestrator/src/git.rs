//! The files of an earlier commit.

use std::path::Path;
use std::process::Command;
use std::{fs, io};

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

/// Writes a commit of `folder`'s repository to a scratch folder. The repository's own files and index stay as they are.
pub(crate) fn check_out(folder: &Path, commit: &str) -> Result<TempDir, GitError> {
    let root = folder
        .ancestors()
        .find(|folder| folder.join(".git").exists())
        .ok_or(GitError::NoRepository)?;
    let checkout = tempfile::tempdir()?;
    // The folder also marks the checkout as a project, outside which a suite may read nothing.
    let index = checkout.path().join(".git");
    fs::create_dir(&index)?;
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
