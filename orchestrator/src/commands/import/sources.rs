//! Finds and reads the eval cases and the logs that `import` is given.

use std::collections::HashSet;
use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use pickrate_core::import::{CASE_FILES, CaseFiles, Imported, Log, SKILL_EVALS, Sought};
use pickrate_core::input::Problem;
use pickrate_core::limits;
use pickrate_core::text::{count, first_few};
use walkdir::WalkDir;

use crate::commands::output;
use crate::error::{Error, Result};
use crate::files;
use crate::paths::folder_of;

const LOG_ENDINGS: [&str; 2] = [".jsonl", ".jsonl.zst"];

/// What lies at or below the paths.
#[derive(Default)]
pub(super) struct Sources {
    /// Each case's folder.
    pub cases: Vec<PathBuf>,
    pub logs: Vec<Log>,
    pub skill_evals: Vec<PathBuf>,
}

pub(super) fn find(paths: &[PathBuf]) -> Result<Sources> {
    let Sources { mut cases, mut logs, mut skill_evals } = Sources::default();
    let mut unread = Vec::new();
    for path in paths {
        let before = logs.len();
        let mut found_a_case = false;
        for entry in WalkDir::new(path)
            .sort_by_file_name()
            .into_iter()
            .filter_entry(|entry| entry.file_name() != "node_modules")
        {
            let entry = entry.map_err(|error| {
                files::unreadable(error.path().unwrap_or(path).to_owned().as_path(), &error.into())
            })?;
            let file = entry.path();
            if CASE_FILES.iter().any(|name| entry.file_name() == *name) {
                found_a_case = true;
                cases.extend(
                    Some(folder_of(file).to_owned()).filter(|folder| !cases.contains(folder)),
                );
            } else if entry.file_name() == SKILL_EVALS {
                found_a_case = true;
                skill_evals.push(file.to_owned());
            } else if file.is_file() && entry.depth() == 0 {
                logs.extend(Some(read_log(file)?).filter(|log| log.is_recognised));
            } else if file.is_file()
                && LOG_ENDINGS.iter().any(|ending| file.to_string_lossy().ends_with(ending))
            {
                match read_log(file) {
                    Ok(log) if log.is_recognised => logs.push(log),
                    Ok(_) => {
                        unread.push(format!("{} is no log of Claude Code or Codex", file.display()))
                    }
                    Err(cause) => unread.push(cause.to_string()),
                }
            }
        }
        if !found_a_case && logs.is_empty() && !unread.is_empty() {
            return Err(Error::Usage(describe_the_unread(unread)));
        }
        if !found_a_case && logs.len() == before {
            return Err(Error::Usage(format!(
                "`{}` has no eval case (a prompt.md, case.yaml or evals.json) and no log of Claude Code or Codex; a trigger file needs no import, only `prompts: FILE`",
                path.display()
            )));
        }
    }
    if !unread.is_empty() && !logs.is_empty() {
        output::warn(describe_the_unread(unread));
    }
    Ok(Sources { cases, logs: Log::with_sub_agents_credited(logs), skill_evals })
}

fn describe_the_unread(causes: Vec<String>) -> String {
    format!("{} could not be read: {}", count(causes.len(), "file"), first_few(causes, 3, "; "))
}

fn read_log(path: &Path) -> Result<Log, Problem> {
    let unreadable = |error| files::unreadable(path, &error);
    let file = fs::File::open(path).map_err(unreadable)?;
    let mut reader = BufReader::<Box<dyn Read>>::new(
        match path.extension().is_some_and(|ending| ending == "zst") {
            true => Box::new(zstd::Decoder::new(file).map_err(unreadable)?),
            false => Box::new(file),
        },
    );
    let mut log = Log::default();
    for number in 1.. {
        let mut line = Vec::new();
        match (&mut reader)
            .take(limits::LOG_LINE_BYTES as u64)
            .read_until(b'\n', &mut line)
            .map_err(unreadable)?
        {
            0 => break,
            limits::LOG_LINE_BYTES => {
                return Err(Problem::new(format!(
                    "{}:{number}: the line is over the limit of {} MiB",
                    path.display(),
                    limits::LOG_LINE_BYTES >> 20
                )));
            }
            _ => log.read_line(&String::from_utf8_lossy(&line)),
        }
    }
    Ok(log)
}

/// The cases' prompts, and what could not be carried over.
pub(super) fn convert(
    folders: &[PathBuf],
    subject: Option<&Sought>,
) -> Result<(Vec<Imported>, Vec<String>)> {
    let mut prompts = Vec::new();
    let mut left_out = Vec::new();
    let mut ids = HashSet::new();
    for folder in folders {
        let stem =
            |path: &Path| path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let [prompt, case] = CASE_FILES.map(|name| {
            Some(folder.join(name))
                .filter(|path| path.is_file())
                .map(|path| files::read(&path))
                .transpose()
        });
        let pages = WalkDir::new(folder.join("graders"))
            .max_depth(1)
            .sort_by_file_name()
            .into_iter()
            .flatten();
        let pages =
            pages.filter(|entry| entry.path().extension().is_some_and(|ending| ending == "md"));
        let graders = pages
            .map(|entry| Ok((stem(entry.path()), files::read(entry.path())?)))
            .collect::<Result<_>>()?;
        let folder_name = stem(&std::path::absolute(folder).unwrap_or_default());
        let files = CaseFiles {
            folder_name,
            prompt: prompt?,
            case: case?,
            graders,
            has_mocks: folder.join("mocks").is_dir(),
        };
        let mut converted = files.convert(subject)?;
        left_out.extend(
            converted.left_out.iter().map(|what| format!("in {}, {what}", folder.display())),
        );
        // Cases in different folders may have one name.
        converted.prompt.id.take_if(|id| !ids.insert(id.clone()));
        prompts.push(converted.prompt);
    }
    Ok((prompts, left_out))
}
