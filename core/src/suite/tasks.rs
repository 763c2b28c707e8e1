//! A suite's tasks, from its own file or from one of their own.

use std::collections::HashSet;
use std::time::Duration;

use super::format::{self, TextOr};
use super::metrics::Resolver;
use super::{Files, caps, nulls, prompts, workspace};
use crate::folder::{Folder, check_relative};
use crate::input::{At, File, Globs, Problem, yaml};
use crate::task::prompt::{Class, Prompt};
use crate::task::verifier::{Solution, Task, Verifier};

const VERIFIER_TIME: Duration = Duration::from_secs(600);

/// The tasks as they are written.
#[derive(Default)]
pub(super) struct Written {
    /// Their own file, if they have one.
    file: Option<File>,
    /// The keys that a task shares with any prompt, and in the same order its others.
    prompts: Vec<format::Prompt>,
    others: Vec<TaskKeys>,
}

struct TaskKeys {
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
        for TaskKeys { verify, solution, .. } in &written.others {
            let tests = verify.iter().flat_map(|verify| &verify.files);
            let patch = solution.iter().flat_map(|solution| &solution.patch);
            tests.chain(patch).for_each(|path| files.withhold(path));
        }
        Ok(written)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.prompts.is_empty()
    }

    fn add(&mut self, task: format::Task) {
        let format::Task {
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
        self.others.push(TaskKeys { verify, solution, max_turns, timeout });
    }

    /// `at` is the suite's key, and `beside` are its other prompts.
    pub(super) fn resolve(
        &self,
        at: &At<'_>,
        beside: &[Prompt],
        files: &dyn Files,
        workspaces: &workspace::Reader<'_>,
        checks: &mut Resolver<'_>,
    ) -> Result<Vec<Prompt>, Problem> {
        let at = self.file.as_ref().map_or(at.clone(), At::root);
        let entries = self.prompts.iter().enumerate();
        let entries =
            Vec::from_iter(entries.map(|(index, raw)| (Class::Task, raw, at.item(index))));
        prompts::refuse_accidental_comments(&entries, &at)?;
        let mut tasks = prompts::collect(entries, workspaces, checks)?.unwrap_or_default();
        let taken = HashSet::<&String>::from_iter(beside.iter().map(|prompt| &prompt.id));
        for (index, (prompt, raw)) in tasks.iter_mut().zip(&self.others).enumerate() {
            let at = at.item(index);
            if taken.contains(&prompt.id) {
                return Err(at.key("id").problem(format!(
                    "a prompt has the id `{}` too; give the task its own",
                    prompt.id
                )));
            }
            if raw.verify.is_none() && (prompt.expect.is_empty() || raw.solution.is_some()) {
                return Err(at.problem("nothing says when this task is solved; give it `verify: {files: FOLDER, run: LINE}`"));
            }
            let verifier =
                raw.verify.as_ref().map(|raw| verifier(raw, &at.key("verify"), workspaces));
            let solution =
                raw.solution.as_ref().map(|raw| solution(raw, &at.key("solution"), files));
            prompt.task = Some(Task {
                verifier: verifier.transpose()?,
                solution: solution.transpose()?,
                max_turns: caps::max_turns(raw.max_turns, &at)?,
                timeout: caps::timeout(raw.timeout.as_deref(), &at)?,
                makes_its_program: false,
            });
        }
        Ok(tasks)
    }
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
        check_relative(path).map_err(|message| at.key("remove").item(index).problem(message))?;
    }
    let files =
        raw.files.as_ref().map(|path| workspaces.folder(path, &at.key("files"))).transpose()?;
    if files.as_ref().is_some_and(Folder::is_empty) {
        return Err(at.key("files").problem("the folder of hidden tests is empty"));
    }
    let keep = (!raw.keep.0.is_empty()).then(|| Globs::new(&raw.keep.0)).transpose();
    Ok(Verifier {
        files: files.unwrap_or_default(),
        remove: raw.remove.0.clone(),
        run: raw.run.clone(),
        timeout: caps::timeout(raw.timeout.as_deref(), at)?.unwrap_or(VERIFIER_TIME),
        keep: keep.map_err(|message| at.key("keep").problem(message))?.unwrap_or_default(),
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
