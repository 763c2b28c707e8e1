//! `import`: prompts from eval cases and conversation logs. It reads the paths that it is given, and sends nothing.

use std::collections::HashSet;
use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use pickrate_core::import::{self, CASE_FILES, CaseFiles, Form, Imported, Log, Sought};
use pickrate_core::input::Problem;
use pickrate_core::limits;
use pickrate_core::results::SCHEMA;
use pickrate_core::task::prompt::Class;
use pickrate_core::text::{brief, count, guarded};
use pickrate_worker::provider::Secrets;
use serde_json::json;
use walkdir::WalkDir;

use super::{Context, output};
use crate::cli::ImportArgs;
use crate::error::{Error, Exit, Result};
use crate::paths::folder_of;
use crate::{files, redact, suites};

pub(super) fn import(context: &Context, args: &ImportArgs) -> Result<Exit> {
    let form = Form::of(&args.output.to_string_lossy())?;
    let file = args.output.display();
    if args.output.symlink_metadata().is_ok() {
        return Err(Error::Usage(format!(
            "{file} exists, and import overwrites nothing; choose another name"
        )));
    }
    let (cases, logs) = find(&args.paths)?;
    let here = suites::here().map(|here| Sought::of(&here.suite.variants[0].server));
    let subject = match &args.subject {
        Some(name) => here.filter(|here| here.name == *name).or(Some(Sought::named(name))),
        None => here,
    };
    let (mut prompts, mut left_out) = convert(&cases, subject.as_ref())?;
    let mut notes = Vec::new();
    if !logs.is_empty() {
        let mined = import::mine(&logs, &subject.map_or_else(|| only_subject(&logs), Ok)?);
        let read = count(mined.read, "prompt");
        let masked = count(mined.masked, "prompt");
        notes.push(format!("The logs hold {read}. What looks like a secret was masked in {masked}; look for any that is left."));
        prompts.extend(mined.prompts);
    }
    if prompts.is_empty() {
        return Err(Error::Usage(format!(
            "no prompt in these logs led to the subject, or came near it. {}",
            seen_in(&logs)
        )));
    }
    let cut = prompts.iter().filter(|prompt| form != Form::Yaml && prompt.needs_yaml()).count();
    left_out.extend((cut > 0).then(|| {
        format!(
            "the checks and follow-ups of {}: only a .yaml file holds them",
            count(cut, "prompt")
        )
    }));
    if form == Form::Csv && prompts.iter().any(|prompt| guarded(&prompt.text) != prompt.text) {
        notes.push("A prompt that a spreadsheet would run as a formula starts with `'`, which the agent would see. A .yaml file needs no such mark.".into());
    }
    output::write(&args.output, Secrets::from_env().scrub_text(&form.write(&prompts)).as_bytes())?;

    let guessed = prompts.iter().filter(|prompt| prompt.is_guessed()).count();
    let json = json!({"schema": SCHEMA, "file": file.to_string(), "prompts": prompts.len(), "guessed": guessed, "left_out": left_out});
    output::answer(&context.global, &json, || {
        let classes = Class::OF_USE.map(|class| {
            format!("{} {class}", prompts.iter().filter(|prompt| prompt.class == class).count())
        });
        let mut lines = vec![format!(
            "Wrote {} to {file}: {}.",
            count(prompts.len(), "prompt"),
            classes.join(", ")
        )];
        lines.extend(notes);
        lines.extend(
            (guessed > 0).then(|| {
                format!("The class of {guessed} is a guess, and they are tagged `guessed`.")
            }),
        );
        lines.extend(left_out.iter().map(|what| format!("Not carried over: {what}.")));
        redact::safe(format!(
            "{}\nReview the file, and then put `prompts: {file}` in your suite.\n",
            lines.join("\n")
        ))
    })?;
    Ok(Exit::Done)
}

/// The folders of the cases, and the logs, at or below `paths`.
fn find(paths: &[PathBuf]) -> Result<(Vec<PathBuf>, Vec<Log>)> {
    let mut cases = Vec::new();
    let mut logs = Vec::new();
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
            } else if file.is_file()
                && (entry.depth() == 0 || file.extension().is_some_and(|ending| ending == "jsonl"))
            {
                logs.extend(Some(read_log(file)?).filter(|log| log.is_recognised));
            }
        }
        if !found_a_case && logs.len() == before {
            return Err(Error::Usage(format!(
                "`{}` has no eval case (a prompt.md or case.yaml) and no log of Claude Code or Codex; a trigger file needs no import, only `prompts: FILE`",
                path.display()
            )));
        }
    }
    Ok((cases, logs))
}

fn read_log(path: &Path) -> Result<Log, Problem> {
    let unreadable = |error| files::unreadable(path, &error);
    let mut reader = BufReader::new(fs::File::open(path).map_err(unreadable)?);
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
fn convert(folders: &[PathBuf], subject: Option<&Sought>) -> Result<(Vec<Imported>, Vec<String>)> {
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

fn only_subject(logs: &[Log]) -> Result<Sought> {
    match import::subjects_in(logs)[..] {
        [only] => Ok(Sought::named(only)),
        _ => Err(Error::Usage(format!(
            "say whose prompts to look for, with --subject NAME. {}",
            seen_in(logs)
        ))),
    }
}

fn seen_in(logs: &[Log]) -> String {
    match import::subjects_in(logs).join(", ") {
        none if none.is_empty() => "The logs show no server or skill in use".to_owned(),
        names => format!("The logs show these in use: {}", brief(&names, 600)),
    }
}
