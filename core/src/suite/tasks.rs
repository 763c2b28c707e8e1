//! A suite's tasks, from its own file or from one of their own.

use std::collections::HashSet;
use std::path::Path;

use super::format::{self, TextOr};
use super::harbor::{self, HarborTask, TaskFolder, Unread};
use super::metrics::Resolver;
use super::{Files, LeftOutTask, caps, nulls, prompts, workspace};
use crate::folder::{Folder, check_relative};
use crate::input::{At, File, Globs, Problem, yaml};
use crate::task::prompt::{Class, Prompt};
use crate::task::verifier::{Solution, Task, Verifier};
use crate::{limits, text};

/// The tasks as they are written.
#[derive(Default)]
pub(super) struct Written {
    /// Their own file, if they have one.
    file: Option<File>,
    /// The keys that a task shares with any prompt, and in the same order its others.
    prompts: Vec<format::Prompt>,
    others: Vec<TaskKeys>,
}

/// The tasks that can be run, and those that cannot.
#[derive(Default)]
pub(super) struct Resolved {
    pub sound: Vec<Prompt>,
    pub left_out: Vec<LeftOutTask>,
}

struct TaskKeys {
    harbor: Option<String>,
    verify: Option<format::Verify>,
    solution: Option<format::Solution>,
    max_turns: Option<u32>,
    timeout: Option<String>,
}

impl Written {
    /// Reads the tasks, and withholds their file, hidden tests and solutions from every workspace.
    pub(super) fn read(
        raw: Option<TextOr<Vec<format::Task>>>,
        at: &At<'_>,
        files: &dyn Files,
    ) -> Result<Self, Problem> {
        let mut written = Self::default();
        let tasks = match raw {
            None => return Ok(written),
            Some(TextOr::Other(tasks)) => tasks,
            Some(TextOr::Text(path)) => {
                files.withhold(&path);
                let file =
                    written.file.insert(files.read(&path).map_err(|problem| at.adopt(problem))?);
                let tasks = yaml::parse(file)?;
                nulls::check(&At::root(file))?;
                tasks
            }
        };
        tasks.into_iter().for_each(|task| written.add(task));
        if written.is_empty() {
            return Err(at.problem("there are no tasks; list some, or leave `tasks` out"));
        }
        for TaskKeys { harbor, verify, solution, .. } in &written.others {
            let tests = verify.iter().flat_map(|verify| &verify.files);
            let patch = solution.iter().flat_map(|solution| &solution.patch);
            tests.chain(patch).chain(harbor).for_each(|path| files.withhold(path));
        }
        Ok(written)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.prompts.is_empty()
    }

    fn add(&mut self, task: format::Task) {
        let format::Task {
            harbor,
            id,
            text,
            tags,
            expect,
            holdout,
            then,
            goal,
            workspace,
            verify,
            solution,
            max_turns,
            timeout,
        } = task;
        let tool = Default::default();
        self.prompts.push(format::Prompt {
            id,
            text,
            tags,
            tool,
            expect,
            holdout,
            then,
            goal,
            workspace,
        });
        let verify = verify.map(|verify| match verify {
            TextOr::Text(run) => format::Verify { run, ..Default::default() },
            TextOr::Other(verify) => verify,
        });
        self.others.push(TaskKeys { harbor, verify, solution, max_turns, timeout });
    }

    /// `at` is the suite's key, and `beside` are its other prompts.
    pub(super) fn resolve(
        &self,
        at: &At<'_>,
        beside: &[Prompt],
        files: &dyn Files,
        workspaces: &workspace::Reader<'_>,
        checks: &mut Resolver<'_>,
    ) -> Result<Resolved, Problem> {
        let at = self.file.as_ref().map_or(at.clone(), At::root);
        let entries = self.prompts.iter().enumerate();
        let entries =
            Vec::from_iter(entries.map(|(index, raw)| (Class::Task, raw, at.item(index))));
        prompts::refuse_accidental_comments(&entries, &at)?;
        let mut resolved = Resolved::default();
        let mut ids = HashSet::<String>::from_iter(beside.iter().map(|prompt| prompt.id.clone()));
        for ((_, raw, at), keys) in entries.iter().zip(&self.others) {
            let mut tasks = Vec::new();
            let folders = keys.harbor_folders(raw, at, files)?;
            for path in &folders {
                let id = id_of(path, &folders);
                let read = TaskFolder { path, at, files, workspaces }.read().and_then(|own| {
                    let HarborTask { text, workspace, task } = own;
                    let usual = prompts::prompt(Class::Task, raw, &text, at, workspaces, checks)?;
                    Ok((Prompt { id: id.clone(), workspace, ..usual }, task))
                });
                let leave_out = |reason| resolved.left_out.push(LeftOutTask { id, reason });
                match read {
                    Ok(task) => tasks.push(task),
                    Err(Unread::Lack(what)) => leave_out(format!("it needs {what}")),
                    // One odd task does not stop a benchmark.
                    Err(Unread::Problem(problem))
                        if folders.len() > 1 && !workspaces.are_too_large() =>
                    {
                        leave_out(problem.message)
                    }
                    Err(Unread::Problem(problem)) => return Err(problem),
                }
            }
            if keys.harbor.is_none() {
                let prompt = prompts::prompt(Class::Task, raw, &raw.text, at, workspaces, checks)?;
                tasks.push((prompt, keys.own_task(raw, at, files, workspaces)?));
            }
            for (prompt, mut task) in tasks {
                if !ids.insert(prompt.id.clone()) {
                    return Err(at.key("id").problem(format!(
                        "the id `{}` stands twice; give each task its own",
                        prompt.id
                    )));
                }
                if ids.len() > limits::PROMPTS {
                    return Err(
                        at.problem(format!("there are over {} tasks and prompts", limits::PROMPTS))
                    );
                }
                task.max_turns = caps::max_turns(keys.max_turns, at)?;
                task.timeout = caps::timeout(keys.timeout.as_deref(), at)?.or(task.timeout);
                resolved.sound.push(Prompt { task: Some(task), ..prompt });
            }
        }
        if resolved.sound.is_empty() && !resolved.left_out.is_empty() {
            let reasons =
                resolved.left_out.iter().map(|task| format!("`{}`: {}", task.id, task.reason));
            return Err(at.problem(format!(
                "pickrate can run none of the tasks. {}",
                text::first_few(reasons, 5, "; ")
            )));
        }
        Ok(resolved)
    }
}

impl TaskKeys {
    fn harbor_folders(
        &self,
        raw: &format::Prompt,
        at: &At<'_>,
        files: &dyn Files,
    ) -> Result<Vec<String>, Problem> {
        let Some(path) = &self.harbor else { return Ok(Vec::new()) };
        let has_its_own = raw.id.is_some()
            || !raw.text.is_empty()
            || raw.workspace.is_some()
            || !raw.then.0.is_empty()
            || raw.goal.is_some()
            || self.verify.is_some()
            || self.solution.is_some();
        if has_its_own {
            return Err(at.problem(
                "beside `harbor`, a task takes only `tags`, `expect`, `holdout`, `max_turns` and \
                 `timeout`",
            ));
        }
        match files.folders_with(path, harbor::CONFIG_FILE).map_err(|problem| at.adopt(problem))? {
            none if none.is_empty() => {
                Err(at.problem(format!("`{path}` holds no {}", harbor::CONFIG_FILE)))
            }
            folders => Ok(folders),
        }
    }

    fn own_task(
        &self,
        raw: &format::Prompt,
        at: &At<'_>,
        files: &dyn Files,
        workspaces: &workspace::Reader<'_>,
    ) -> Result<Task, Problem> {
        if self.verify.is_none() && (raw.expect.0.is_empty() || self.solution.is_some()) {
            return Err(at.problem(
                "nothing says when this task is solved; give it `verify: {files: FOLDER, run: \
                 LINE}`",
            ));
        }
        let verifier = self.verify.as_ref().map(|raw| verifier(raw, &at.key("verify"), workspaces));
        let solution = self.solution.as_ref().map(|raw| solution(raw, &at.key("solution"), files));
        Ok(Task {
            verifier: verifier.transpose()?,
            solution: solution.transpose()?,
            ..Task::default()
        })
    }
}

/// A Harbor task's id is its folder's name, after that of the folder above if another of `all` has the same.
fn id_of(folder: &str, all: &[String]) -> String {
    let is_a_namesake =
        |other: &&String| Path::new(other).file_name() == Path::new(folder).file_name();
    let parts = if all.iter().filter(is_a_namesake).count() > 1 { 2 } else { 1 };
    let mut names = Vec::from_iter(folder.rsplit('/').take(parts));
    names.reverse();
    names.join("-")
}

fn verifier(
    raw: &format::Verify,
    at: &At<'_>,
    workspaces: &workspace::Reader<'_>,
) -> Result<Verifier, Problem> {
    if raw.run.trim().is_empty() {
        return Err(at.key("run").problem("the command is empty"));
    }
    for (index, path) in raw.remove.0.iter().enumerate() {
        let problem = |message: String| at.key("remove").item(index).problem(message);
        check_relative(path).map_err(problem)?;
        if path.contains('*') {
            return Err(problem("`remove` takes paths, and no patterns".into()));
        }
    }
    let files =
        raw.files.as_ref().map(|path| workspaces.folder(path, &at.key("files"))).transpose()?;
    if files.as_ref().is_some_and(Folder::is_empty) {
        return Err(at.key("files").problem("the folder of hidden tests is empty"));
    }
    let globs = |key: &str, lines: &[String]| match lines {
        [] => Ok(Globs::default()),
        lines => Globs::new(lines).map_err(|message| at.key(key).problem(message)),
    };
    Ok(Verifier {
        files: files.unwrap_or_default(),
        remove: raw.remove.0.clone(),
        rewarding: None,
        run: raw.run.clone(),
        timeout: caps::timeout(raw.timeout.as_deref(), at)?.unwrap_or(caps::VERIFIER_TIME),
        tests: globs("tests", &raw.tests.0)?,
        keep: globs("keep", &raw.keep.0)?,
    })
}

fn solution(raw: &format::Solution, at: &At<'_>, files: &dyn Files) -> Result<Solution, Problem> {
    match (&raw.patch, &raw.run) {
        (Some(path), None) => {
            let patch = files.file(path).map_err(|problem| at.key("patch").adopt(problem))?;
            Ok(Solution::Patch(Folder::from_iter([(Solution::PATCH.to_owned(), patch)])))
        }
        (None, Some(line)) if !line.trim().is_empty() => Ok(Solution::Run(line.clone())),
        _ => Err(at.problem("a solution is either {patch: FILE} or {run: LINE}")),
    }
}
