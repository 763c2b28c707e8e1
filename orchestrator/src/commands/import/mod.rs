//! `import`: prompts and tasks from what people already have. It sends nothing, unless a model is named.

mod history;
mod sources;

use std::path::{Path, PathBuf};

use pickrate_core::import::{self, Converted, Form, Imported, Log, Sought};
use pickrate_core::job::RunId;
use pickrate_core::results::SCHEMA;
use pickrate_core::task::prompt::Class;
use pickrate_core::text::{brief, count, guarded};
use pickrate_worker::provider::Secrets;
use serde_json::json;

use super::{Context, output};
use crate::cli::ImportArgs;
use crate::error::{Error, Exit, Result};
use crate::paths::{folder_of, relative};
use crate::{files, redact, suites};
use sources::Sources;

#[derive(Default)]
struct Found {
    prompts: Vec<Imported>,
    left_out: Vec<String>,
    notes: Vec<String>,
}

pub(super) async fn import(context: &Context, args: &ImportArgs) -> Result<Exit> {
    let form = Form::of(&args.output.to_string_lossy())?;
    let file = args.output.display();
    if args.output.symlink_metadata().is_ok() {
        return Err(Error::Usage(format!(
            "{file} exists, and import overwrites nothing; choose another name"
        )));
    }
    let for_tasks = match form {
        Form::Yaml => Ok(()),
        _ => Err(Error::Usage(format!("only a .yaml file can hold tasks, and {file} is none"))),
    };
    if let Some(repository) = &args.history.git {
        for_tasks?;
        return history::import(context, repository, &args.history, &args.output).await;
    }
    let sources = sources::find(&args.paths)?;
    let found = match (&args.run, &sources.skill_evals[..]) {
        (Some(run), _) => of_a_run(context, run).await?,
        (_, [evals]) if sources.cases.is_empty() && sources.logs.is_empty() => {
            for_tasks?;
            return of_skill_evals(context, evals, &args.output);
        }
        _ => of_the_sources(sources, args.subject.as_ref())?,
    };
    write(context, found, form, &args.output)
}

async fn of_a_run(context: &Context, wanted: &RunId) -> Result<Found> {
    let (store, job) = context.find_job(Some(&wanted.job.0)).await?;
    let id = RunId { job, ..wanted.clone() };
    let suite = store.inputs(&id.job).await?.suite;
    let record = store.run(&id).await?;
    let prompt = &suite.prompts[record.run.prompt];
    if prompt.task.is_some() {
        let task = &prompt.id;
        return Err(Error::Usage(format!(
            "run {id} is of a task, which is a case already; run it alone with `--filter id:{task}`"
        )));
    }
    if record.score.is_none() {
        return Err(Error::Usage(format!("run {id} has not ended")));
    }
    let Converted { prompt, left_out } = import::case_of(prompt, &store.transcript(&id).await?);
    Ok(Found { prompts: vec![prompt], left_out, notes: Vec::new() })
}

fn of_skill_evals(context: &Context, evals: &Path, output: &Path) -> Result<Exit> {
    // Its paths start at the skill's folder, which holds its own.
    let folders = [folder_of(evals).join(".."), folder_of(evals).to_owned()];
    let locate = |path: &str| {
        let found: PathBuf = folders
            .iter()
            .find_map(|folder| folder.join(path).canonicalize().ok().filter(|own| own.is_file()))?;
        relative(&found, folder_of(output)).ok()
    };
    let tasks = import::tasks_in(&files::read(evals)?, locate)?;
    output::write(output, Secrets::from_env().scrub_text(&import::tasks_file(&tasks)).as_bytes())?;
    let file = output.display();
    let json = json!({"schema": SCHEMA, "file": file.to_string(), "tasks": tasks.len()});
    output::answer(&context.global, &json, || {
        let tasks = count(tasks.len(), "task");
        redact::safe(format!(
            "Wrote {tasks} to {file}.\nPut `tasks: {file}` in your suite, with a `judge` for their expectations.\n"
        ))
    })?;
    Ok(Exit::Done)
}

fn of_the_sources(
    Sources { cases, logs, skill_evals }: Sources,
    subject: Option<&String>,
) -> Result<Found> {
    if cases.is_empty() && logs.is_empty() {
        let all =
            Vec::from_iter(skill_evals.iter().map(|path| path.display().to_string())).join(", ");
        return Err(Error::Usage(format!(
            "these are for several skills, so name one: {}",
            brief(&all, 600)
        )));
    }
    let here = suites::here().map(|here| Sought::of(&here.suite.variants[0].server));
    let subject = match subject {
        Some(name) => here.filter(|here| here.name == *name).or(Some(Sought::named(name))),
        None => here,
    };
    let (mut prompts, mut left_out) = sources::convert(&cases, subject.as_ref())?;
    left_out.extend(
        skill_evals
            .iter()
            .map(|path| format!("{}, which holds tasks: import it alone", path.display())),
    );
    let mut notes = Vec::new();
    if !logs.is_empty() {
        let mined = import::mine(&logs, &subject.map_or_else(|| only_subject(&logs), Ok)?);
        let read = count(mined.read, "prompt");
        let masked = count(mined.masked, "prompt");
        notes.push(format!(
            "The logs hold {read}. What looks like a secret was masked in {masked}; look for any \
             that is left."
        ));
        prompts.extend(mined.prompts);
    }
    if prompts.is_empty() {
        return Err(Error::Usage(format!(
            "no prompt in these logs led to the subject, or came near it. {}",
            seen_in(&logs)
        )));
    }
    Ok(Found { prompts, left_out, notes })
}

fn write(context: &Context, found: Found, form: Form, output: &Path) -> Result<Exit> {
    let Found { prompts, mut left_out, mut notes } = found;
    let file = output.display();
    let cut = prompts.iter().filter(|prompt| form != Form::Yaml && prompt.needs_yaml()).count();
    left_out.extend((cut > 0).then(|| {
        format!(
            "the checks and follow-ups of {}: only a .yaml file holds them",
            count(cut, "prompt")
        )
    }));
    if form == Form::Csv && prompts.iter().any(|prompt| guarded(&prompt.text) != prompt.text) {
        notes.push(
            "A prompt that a spreadsheet would run as a formula starts with `'`, which the agent \
             would see. A .yaml file needs no such mark."
                .into(),
        );
    }
    output::write(output, Secrets::from_env().scrub_text(&form.write(&prompts)).as_bytes())?;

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
