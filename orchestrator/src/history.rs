//! Splits a repository's commits into tests and the rest. It only reads the repository.

use std::path::{Path, PathBuf};

use pickrate_core::folder::{Entry, Folder};
use pickrate_core::input::Globs;
use pickrate_core::subject::INSTRUCTION_FILES;
use pickrate_core::task::test_files::is_a_test;
use pickrate_core::{import, limits};

use crate::commits::{self, Difference, Kind};
use crate::git::{self, Blobs, GitError};

/// How many commits are looked at, unless a first one is named.
pub(crate) const LATEST: usize = 200;
/// So that git's command line can hold their paths.
const MOST_FILES: usize = 200;

pub(crate) struct History {
    pub root: PathBuf,
    /// The files that are tests, beside the usual ones.
    pub test_files: Globs,
}

pub(crate) struct Commit {
    pub id: String,
    pub parents: Vec<String>,
    pub message: String,
}

pub(crate) struct Split {
    /// The tests that the commit adds or changes, as it leaves them.
    pub tests: Folder,
    pub removed_tests: Vec<String>,
    pub changes_to_tests: String,
    /// All its other changes, as a patch.
    pub solution: Vec<u8>,
}

impl History {
    pub(crate) fn is_shallow(&self) -> Result<bool, GitError> {
        Ok(git::output(&self.root, &["rev-parse", "--is-shallow-repository"])?.starts_with(b"true"))
    }

    /// The newest first, merges aside.
    pub(crate) fn commits(&self, since: Option<&str>) -> Result<Vec<Commit>, GitError> {
        let head = git::id_of(&self.root, "HEAD", "commit")?;
        let range = match since {
            Some(name) => format!("^{}", git::id_of(&self.root, name, "commit")?),
            None => format!("--max-count={LATEST}"),
        };
        let words = [
            "rev-list",
            "--no-merges",
            "--encoding=UTF-8",
            "--format=%P%n%B%x00",
            &range,
            &head,
            "--",
        ];
        let listed = git::output(&self.root, &words)?;
        let commit = |entry: &str| {
            let (id, rest) = entry.trim_start().strip_prefix("commit ")?.split_once('\n')?;
            let (parents, message) = rest.split_once('\n')?;
            let parents = parents.split_whitespace().map(str::to_owned).collect();
            Some(Commit { id: id.to_owned(), parents, message: message.to_owned() })
        };
        Ok(String::from_utf8_lossy(&listed).split('\0').filter_map(commit).collect())
    }

    /// The inner error is why the commit makes no task, as a clause.
    pub(crate) fn split(&self, commit: &Commit) -> Result<Result<Split, String>, GitError> {
        let [parent] = &commit.parents[..] else {
            return Ok(Err("the repository has no commit before it".into()));
        };
        let changed = commits::differences(&self.root, Some(parent), &commit.id)?;
        let is_named = self.test_files.matcher();
        // A run may lack the project's instruction files, and a patch of one would then not apply.
        let instructs =
            |path: &str| INSTRUCTION_FILES.iter().any(|own| Path::new(path).starts_with(own));
        let (tests, others): (Vec<_>, Vec<_>) = changed
            .iter()
            .filter(|own| !instructs(&own.path))
            .partition(|own| is_a_test(&own.path) || is_named(&own.path));
        let flaws = [
            (tests.iter().all(|own| own.kind == Kind::Nothing), "it adds and changes no test"),
            (!others.iter().any(|own| import::is_source(&own.path)), "it changes no source"),
            (
                changed.iter().any(|own| own.kind == Kind::Submodule),
                "it changes a submodule, which runs do not get",
            ),
            (tests.iter().any(|own| own.kind == Kind::Link), "one of its tests is a link"),
            (changed.len() > MOST_FILES, &format!("it changes over {MOST_FILES} files")),
        ];
        if let Some((_, why)) = flaws.into_iter().find(|(is_so, _)| *is_so) {
            return Ok(Err(why.to_owned()));
        }
        let patch = |files: &[&Difference], form: &str| {
            let words = [
                "--literal-pathspecs",
                "diff-tree",
                "-r",
                "--no-renames",
                form,
                parent,
                &commit.id,
                "--",
            ];
            git::output(
                &self.root,
                &Vec::from_iter(words.into_iter().chain(files.iter().map(|own| &*own.path))),
            )
        };
        let mut split = Split {
            tests: Folder::default(),
            removed_tests: Vec::new(),
            changes_to_tests: String::from_utf8_lossy(&patch(&tests, "--patch")?).into_owned(),
            solution: patch(&others, "--binary")?,
        };
        let too_large = || {
            Ok(Err(format!(
                "its patch or one of its tests is over {} MiB",
                limits::FILE_BYTES >> 20
            )))
        };
        let mut blobs = Blobs::of(&self.root)?;
        for test in tests {
            let Kind::File(mode) = test.kind else {
                split.removed_tests.push(test.path.clone());
                continue;
            };
            match blobs.read(&test.id, limits::FILE_BYTES)? {
                bytes if bytes.len() > limits::FILE_BYTES => return too_large(),
                bytes => split.tests.insert(&test.path, Entry::file(bytes, mode)),
            }
        }
        if split.solution.len() > limits::FILE_BYTES { too_large() } else { Ok(Ok(split)) }
    }
}

/// The top of the repository that `folder` is in.
pub(crate) fn root_of(folder: &Path) -> Option<PathBuf> {
    git::repository(&folder.canonicalize().ok()?).map(Path::to_owned)
}
