//! `import --git`: a task for each commit whose own tests fail before it and pass with it.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use pickrate_core::digest;
use pickrate_core::folder::Entry;
use pickrate_core::import::{self, CommitBrief};
use pickrate_core::input::Globs;
use pickrate_core::results::SCHEMA;
use pickrate_core::task::prompt::Prompt;
use pickrate_core::text::{brief, count, first_few};
use pickrate_worker::provider::Secrets;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::cli::HistoryArgs;
use crate::commands::author::Author;
use crate::commands::{Context, launcher, output};
use crate::error::{Error, Exit, Result};
use crate::git::GitError;
use crate::history::{self, Commit, History, Split};
use crate::paths::{folder_of, relative};
use crate::signals::Signals;
use crate::{redact, suites};

const PROGRESS_FILE: &str = "progress.json";
/// If the tests cannot start for this many commits, the first that are tried, the fault is taken to be the command's.
const UNSTARTED: usize = 3;

/// What became of each commit so far, keyed by its task's id. It is kept in a file, for an import that is stopped.
#[derive(Default, Serialize, Deserialize)]
struct Progress {
    /// A digest of the flags that the outcomes depend on.
    flags: String,
    outcomes: BTreeMap<String, Outcome>,
}

#[derive(Clone, Serialize, Deserialize)]
enum Outcome {
    /// With its prompt.
    Kept(String),
    /// With the reason.
    Dropped(String),
}

impl Progress {
    fn has_kept_any(&self) -> bool {
        self.outcomes.values().any(|outcome| matches!(outcome, Outcome::Kept(_)))
    }
}

struct Candidate {
    task: Value,
    brief: CommitBrief,
}

struct Import<'a> {
    args: &'a HistoryArgs,
    history: History,
    /// The repository, and the hidden folder for tests and solutions, as a suite beside the output names them.
    repository: String,
    store: String,
    beside: &'a Path,
}

pub(super) async fn import(
    context: &Context,
    repository: &Path,
    args: &HistoryArgs,
    file: &Path,
) -> Result<Exit> {
    let author = args.model.as_deref().map(|name| Author::new(name, args.api)).transpose()?;
    let import = Import::new(repository, args, file)?;
    let commits = import.commits()?;
    let mut progress = import.progress();
    import.save(&progress)?;
    let mut candidates = IndexMap::new();
    for (id, commit) in &commits {
        match import.candidate(id, commit, progress.outcomes.get(id))? {
            Ok(candidate) => drop(candidates.insert(id.clone(), candidate)),
            Err(why) => drop(progress.outcomes.insert(id.clone(), Outcome::Dropped(why))),
        }
    }
    output::note(format!(
        "Of {}, {} could be tasks.",
        count(commits.len(), "commit"),
        candidates.len()
    ));
    match import.try_out(&candidates, author.as_ref(), &mut progress, file).await {
        Err(error) if error.exit() == Exit::Interrupted => {
            output::note("Stopped. The same command goes on from here.");
            return Ok(Exit::Interrupted);
        }
        Err(error) if error.exit() == Exit::BadInput && !progress.has_kept_any() => {
            import.tidy(candidates.keys());
            return Err(error);
        }
        tried => tried?,
    }

    let mut tasks = Vec::new();
    let mut dropped = IndexMap::new();
    for id in commits.keys() {
        match &progress.outcomes[id] {
            Outcome::Kept(text) => {
                let mut task = candidates[id].task.clone();
                task["text"] = json!(text);
                tasks.push(task);
            }
            Outcome::Dropped(why) => drop(dropped.insert(id, why)),
        }
    }
    if !tasks.is_empty() {
        output::write(
            file,
            Secrets::from_env().scrub_text(&import::tasks_file(&tasks)).as_bytes(),
        )?;
    }
    import.tidy(dropped.keys().copied());
    import.report(context, tasks.len(), &dropped, file)
}

impl<'a> Import<'a> {
    fn new(repository: &Path, args: &'a HistoryArgs, file: &'a Path) -> Result<Self> {
        let root = history::root_of(repository).ok_or_else(|| {
            Error::Usage(format!("--git: `{}` is not in a git repository", repository.display()))
        })?;
        let test_files =
            (!args.test_files.is_empty()).then(|| Globs::new(&args.test_files)).transpose();
        let test_files = test_files
            .map_err(|cause| Error::Usage(format!("--test-files: {cause}")))?
            .unwrap_or_default();
        // Test runners pass over a hidden folder, where they would take its copies for the project's own tests.
        let usual = format!(".{}", file.file_stem().unwrap_or_default().display());
        let beside = folder_of(file);
        // A folder that holds no stopped import is another's, such as that of an earlier file of tasks.
        let is_free = |name: &String| {
            let folder = beside.join(name);
            ![".git", ".pickrate"].contains(&&**name)
                && (!folder.exists() || folder.join(PROGRESS_FILE).exists())
        };
        let mut names = [usual.clone()].into_iter().chain((2..).map(|n| format!("{usual}-{n}")));
        let store = names.find(is_free).expect("the names never end");
        Ok(Self {
            args,
            repository: relative(&root, beside)?,
            history: History { root, test_files },
            store,
            beside,
        })
    }

    /// Keyed by the id that each one's task would have.
    fn commits(&self) -> Result<IndexMap<String, Commit>> {
        let since = self.args.since.as_deref();
        let unread = |error| {
            Error::Usage(format!(
                "{}: {error}",
                since.map_or("--git".into(), |name| format!("--since {name}"))
            ))
        };
        if self.history.is_shallow().map_err(unread)? {
            output::warn(
                "this is a shallow clone, which lacks its older commits; `git fetch --unshallow` gets them",
            );
        }
        let keyed = |commit: Commit| {
            let named = Prompt::default_id(commit.message.lines().next().unwrap_or_default());
            let words = named.rsplit_once('-').map_or("commit", |(words, _)| words);
            (format!("{}-{words}", &commit.id[..7]), commit)
        };
        Ok(self.history.commits(since).map_err(unread)?.into_iter().map(keyed).collect())
    }

    fn progress_file(&self) -> PathBuf {
        self.beside.join(&self.store).join(PROGRESS_FILE)
    }

    fn save(&self, progress: &Progress) -> Result<()> {
        output::write(&self.progress_file(), json!(progress).to_string().as_bytes())
    }

    fn progress(&self) -> Progress {
        let HistoryArgs { test, image, test_files, model, .. } = self.args;
        let flags = digest::sha256(
            json!([self.repository, test, image, test_files, model]).to_string().as_bytes(),
        );
        let saved = fs::read(self.progress_file())
            .ok()
            .and_then(|json| serde_json::from_slice::<Progress>(&json).ok());
        saved
            .filter(|saved| saved.flags == flags)
            .unwrap_or(Progress { flags, outcomes: BTreeMap::new() })
    }

    /// Writes the commit's tests and solution. The inner error is why it is dropped.
    fn candidate(
        &self,
        id: &str,
        commit: &Commit,
        known: Option<&Outcome>,
    ) -> Result<Result<Candidate, String>> {
        if let Some(Outcome::Dropped(why)) = known {
            return Ok(Err(why.clone()));
        }
        let unread = |error: GitError| {
            Error::Usage(format!("the commit {} cannot be read: {error}", &commit.id[..7]))
        };
        let split = match self.history.split(commit) {
            Err(GitError::Misnamed) => Err("it changes a file whose name is not UTF-8".into()),
            split => split.map_err(unread)?,
        };
        let text =
            import::prompt_in(&commit.message, self.args.model.is_some()).map_err(str::to_owned);
        let (Split { tests, removed_tests, changes_to_tests, solution }, text) =
            match split.and_then(|split| Ok((split, text?))) {
                Ok(both) => both,
                Err(why) => return Ok(Err(why)),
            };
        let [files, patch] =
            ["tests", "solution.patch"].map(|name| format!("{}/{id}/{name}", self.store));
        output::write(&self.beside.join(&patch), &solution)?;
        // The project may ignore such files as the commit's tests have, like `*.log`, and runs get none that git ignores.
        output::write(&self.beside.join(&self.store).join(id).join(".gitignore"), b"!*\n")?;
        for (path, entry) in tests.entries() {
            let Entry::File { content, mode } = entry else { continue };
            let path = self.beside.join(&files).join(path);
            output::write(&path, content.bytes().map_or(&[][..], |bytes| bytes))?;
            drop(fs::set_permissions(path, fs::Permissions::from_mode(mode.bits())));
        }
        let mut task = json!({
            "id": id,
            "text": if text.is_empty() { id } else { &text },
            "workspace": {"git": self.repository, "commit": commit.parents[0]},
            "verify": {"files": files, "run": self.args.test},
            "solution": {"patch": patch},
        });
        if let Some(image) = &self.args.image {
            task["workspace"]["image"] = json!(image);
        }
        if !self.args.test_files.is_empty() {
            task["verify"]["tests"] = json!(self.args.test_files);
        }
        if !removed_tests.is_empty() {
            task["verify"]["remove"] = json!(removed_tests);
        }
        if self.args.model.is_some() {
            task["tags"] = json!(["model-written"]);
        }
        Ok(Ok(Candidate { task, brief: CommitBrief::new(&text, &changes_to_tests) }))
    }

    /// Gives an outcome to each candidate that has none.
    async fn try_out(
        &self,
        candidates: &IndexMap<String, Candidate>,
        author: Option<&Author>,
        progress: &mut Progress,
        file: &Path,
    ) -> Result<()> {
        let open = candidates.iter().filter(|(id, _)| !progress.outcomes.contains_key(*id));
        let tasks = Vec::from_iter(open.map(|(_, candidate)| &candidate.task));
        if tasks.is_empty() {
            return Ok(());
        }
        let mut done = candidates.len() - tasks.len();
        let mut unstarted = 0;
        let mut suite = json!({"agents": [{"harness": "builtin", "model": "sim"}], "tasks": tasks, "repeats": 1});
        if let Some(image) = &self.args.image {
            suite["workspace"] = json!({"image": image});
        }
        let signals = Signals::listen()?;
        let launcher = launcher(self.args.sandbox.into(), self.args.allow_host, signals.clone())?;
        let suite = suites::of_text(&suite.to_string(), file)?;
        let observer = launcher.observer.clone();
        let tried = launcher.try_out(suite, async move |task, flaw| {
            unstarted +=
                usize::from(flaw.as_ref().is_some_and(|own| own.is_that_the_verifier_cannot_run));
            let outcome = match (flaw, author) {
                (Some(flaw), _)
                    if unstarted == done + 1 && unstarted == UNSTARTED.min(candidates.len()) =>
                {
                    let advice = "name an --image that has what it needs";
                    return Err(Error::Usage(format!(
                        "--test cannot start in the sandbox; {advice}. For {}, {}",
                        task.id, flaw.why
                    )));
                }
                (Some(flaw), _) => Outcome::Dropped(flaw.why),
                (None, Some(author)) => {
                    let asked = author.request_for(&candidates[&task.id].brief);
                    let unworded = Outcome::Dropped("the model's reply held no prompt".into());
                    signals.unless_interrupted(asked).await?.map_or(unworded, Outcome::Kept)
                }
                (None, None) => Outcome::Kept(task.text.clone()),
            };
            done += 1;
            let word = if matches!(outcome, Outcome::Kept(_)) { "Kept" } else { "Dropped" };
            observer(&format!("{done}/{} tried. {word} {}", candidates.len(), task.id), None);
            progress.outcomes.insert(task.id.clone(), outcome);
            self.save(progress)
        });
        tried.await
    }

    /// Removes the files of the tasks that are `dropped`, and the record of progress.
    fn tidy<'b>(&self, dropped: impl Iterator<Item = &'b String>) {
        let store = self.beside.join(&self.store);
        dropped.for_each(|id| drop(fs::remove_dir_all(store.join(id))));
        drop(fs::remove_file(self.progress_file()));
        drop(fs::remove_dir(store));
    }

    fn report(
        &self,
        context: &Context,
        kept: usize,
        dropped: &IndexMap<&String, &String>,
        file: &Path,
    ) -> Result<Exit> {
        let mut by_reason: IndexMap<&String, Vec<String>> = IndexMap::new();
        dropped
            .iter()
            .for_each(|(id, why)| by_reason.entry(why).or_default().push(id[..7].to_owned()));
        let reasons = by_reason.into_iter().map(|(why, ids)| {
            format!("- {} ({}): {}\n", ids.len(), first_few(ids, 4, ", "), brief(why, 300))
        });
        let reasons = format!(
            "Dropped {}{}\n{}",
            count(dropped.len(), "commit"),
            if dropped.is_empty() { '.' } else { ':' },
            String::from_iter(reasons)
        );
        if kept == 0 {
            return Err(Error::Usage(format!(
                "no commit makes a task, so nothing was written. {}",
                reasons.trim_end()
            )));
        }
        let file = file.display();
        let dropped =
            Value::from_iter(dropped.iter().map(|(id, why)| json!({"id": id, "reason": why})));
        let json =
            json!({"schema": SCHEMA, "file": file.to_string(), "tasks": kept, "dropped": dropped});
        let is_outside = self
            .beside
            .canonicalize()
            .is_ok_and(|real| !self.history.root.starts_with(suites::project_of(&real)));
        output::answer(&context.global, &json, || {
            redact::safe(format!(
                "Wrote {} to {file}, with their tests and solutions in {}.\n{reasons}Read the prompts, and then put `tasks: {file}` in a suite beside it{}.\n",
                count(kept, "task"),
                self.store,
                if is_outside {
                    ", which needs --allow-outside to read the repository"
                } else {
                    ""
                }
            ))
        })?;
        Ok(Exit::Done)
    }
}
