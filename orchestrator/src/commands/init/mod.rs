//! `init`: a catalog, and a suite that runs at once.

mod more;
mod subject;

use std::path::{Path, PathBuf};

use futures_util::future::join_all;
use pickrate_core::discovery::starter;
use pickrate_core::results::SCHEMA;
use pickrate_core::suite::{harness_named, harness_or_listed};
use pickrate_core::text::count;
use pickrate_worker::{harnesses, images};
use serde_json::json;

use super::author::Author;
use super::{Context, output, releases};
use crate::cli::InitArgs;
use crate::error::{Error, Exit, Result};
use crate::paths::relative;
use crate::signals::Signals;
use crate::suites::{SubjectKind, SubjectPath};
use crate::{redact, suites};
use subject::{Start, create, taken, within};

pub(super) async fn init(context: &Context, args: InitArgs) -> Result<Exit> {
    if let Some((wanted, model)) = args.more.zip(args.model.as_deref()) {
        return more::draft(context, &args.folder, wanted.into(), &Author::new(model, args.api)?)
            .await;
    }
    if let Some(existing) = suites::find(&args.folder) {
        return Err(taken(&existing));
    }
    let signals = Signals::listen()?;
    let author = args.model.as_deref().map(|name| Author::new(name, args.api)).transpose()?;
    let harness = args.harness.as_deref().map(pinned).transpose()?;
    if let Some(file) =
        args.server.subject().filter(|found| found.kind == SubjectKind::InstructionFile)
    {
        return of_an_instruction_file(context, &file, &args, harness.as_deref());
    }
    let start = signals.unless_interrupted(Start::find(&args)).await?;
    let drafts = match &author {
        Some(author) => signals.unless_interrupted(author.draft(&start.brief)).await?,
        None => start.brief.starters(),
    };
    let suite = starter::suite_file(
        &start.named,
        &drafts,
        author.as_ref().map(|author| (&author.model, author.api)),
        harness.as_deref(),
    );
    start.save()?;
    let suite_path = save_the_suite(&args.folder, &suite)?;
    let json = json!({
        "schema": SCHEMA, "suite": suite_path.to_string_lossy(), "catalog": start.source.to_string_lossy(),
        "tools": start.tools, "prompts": drafts.len(),
    });
    output::answer(&context.global, &json, || {
        let kind = if author.is_some() { "model-written prompt" } else { "starter prompt" };
        redact::safe(format!(
            "{} has {}, and {} has {}.\n\n{}",
            start.source.display(),
            count(start.tools, start.part_noun()),
            suite_path.display(),
            count(drafts.len(), kind),
            next_steps(&args.folder, start.is_a_server(), harness.is_some()),
        ))
    })?;
    // The suite is written, so a signal only ends the wait.
    signals.drain.run_until_cancelled(warn_of_old_harnesses()).await;
    Ok(Exit::Done)
}

fn save_the_suite(folder: &Path, suite: &str) -> Result<PathBuf> {
    let schema_path = within(folder, starter::SCHEMA_FILE);
    let suite_path = within(folder, "suite.yaml");
    if schema_path.symlink_metadata().is_err() {
        create(&schema_path, &format!("{:#}\n", pickrate_core::suite::suite_schema()))?;
    }
    create(&suite_path, suite).map(|()| suite_path)
}

fn of_an_instruction_file(
    context: &Context,
    file: &SubjectPath,
    args: &InitArgs,
    harness: Option<&str>,
) -> Result<Exit> {
    if args.model.is_some() {
        return Err(Error::Usage(
            "--model drafts prompts for a tool, and an instruction file is tried on tasks".into(),
        ));
    }
    if !file.path.exists() {
        return Err(Error::Usage(format!(
            "there is no file `{}`; write your instructions for agents there first, or try `pickrate demo`",
            file.path.display()
        )));
    }
    let size = file.read(&Default::default(), false)?.size();
    // `.claude/CLAUDE.md` and `.github/copilot-instructions.md` are for the folder above theirs.
    let mut folders = file.path.ancestors().skip(1);
    let project = folders.find(|folder| {
        !folder.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
    });
    let project = relative(&Path::new(".").join(project.unwrap_or(Path::new(""))), &args.folder)?;
    let suite = starter::suite_of_tasks(&relative(&file.path, &args.folder)?, &project, harness);
    let suite_path = save_the_suite(&args.folder, &suite)?;
    let json = json!({"schema": SCHEMA, "suite": suite_path.to_string_lossy(), "catalog": file.path.to_string_lossy(), "tools": 0, "prompts": 1});
    output::answer(&context.global, &json, || {
        let steps = next_steps(&args.folder, false, true);
        redact::safe(format!(
            "{} has {size}, and {} has a starter task.\n\n{steps}",
            file.path.display(),
            suite_path.display()
        ))
    })?;
    Ok(Exit::Done)
}

/// Warns if a harness that the new suite suggests is far behind. Each was the newest when this pickrate was released.
async fn warn_of_old_harnesses() {
    let manifests = harnesses::bundled();
    let warn = async |(written, _)| {
        let harness = harness_named(written, &manifests).ok()?;
        let lag = images::lag(&harness).await?.ok()?.filter(|lag| lag.is_far)?;
        Some(releases::describe(&harness, &lag) + ".")
    };
    join_all(starter::SUGGESTED_AGENTS.map(warn))
        .await
        .into_iter()
        .flatten()
        .for_each(output::warn);
}

fn next_steps(folder: &Path, is_a_server: bool, has_a_harness: bool) -> String {
    let folder =
        if folder == Path::new(".") { String::new() } else { format!(" {}", folder.display()) };
    let look =
        if is_a_server { format!("search{folder} --offline") } else { format!("see{folder}") };
    let harnesses = if has_a_harness { "" } else { " --harness claude-code --harness codex" };
    format!(
        "Next, with no key:\n  pickrate lint{folder}\n  pickrate {look}{harnesses}\n  pickrate run{folder}\n"
    )
}

/// A harness with its version, as a suite must name it.
fn pinned(written: &str) -> Result<String> {
    let harness = harness_or_listed(written, &harnesses::bundled());
    Ok(harness.map_err(|cause| Error::Usage(format!("--harness: {cause}")))?.to_string())
}
