//! `init`: a catalog, and a suite that runs at once.

use std::fs;
use std::io::Write;
use std::path::Path;

use futures_util::future::join_all;
use pickrate_core::discovery::starter::{self, Brief, Draft};
use pickrate_core::results::SCHEMA;
use pickrate_core::suite::{harness_named, model_named};
use pickrate_core::text::count;
use pickrate_core::wire::model::{Api, Model, Provider};
use pickrate_core::wire::{AnswerForm, FailureKind, Request};
use pickrate_worker::provider::{Providers, Receipts, Secrets, Upstream};
use pickrate_worker::{Timing, harnesses, images};
use serde_json::json;

use super::{Context, output, releases};
use crate::cli::InitArgs;
use crate::error::{Error, Exit, Result};
use crate::paths::folder_of;
use crate::signals::Signals;
use crate::{files, redact, suites};

pub(super) async fn init(context: &Context, args: InitArgs) -> Result<Exit> {
    let within = |name: &str| {
        if args.folder == Path::new(".") { name.into() } else { args.folder.join(name) }
    };
    if let Some(existing) = suites::find(&args.folder) {
        return Err(taken(&existing));
    }
    let (signals, author) = (
        Signals::listen()?,
        args.model.as_deref().map(|name| Author::new(name, args.api)).transpose()?,
    );
    let found = signals.unless_interrupted(args.server.find()).await?;
    let (catalog_file, catalog) =
        (format!("{}.json", found.name.replace(':', "-")), found.listing.to_file());
    let (catalog_path, suite_path) = (within(&catalog_file), within("suite.yaml"));
    // An existing catalog with the same content, such as the file that the user named, is used as it is.
    let is_there = files::read(&catalog_path)
        .and_then(|file| file.listing())
        .is_ok_and(|there| there == found.listing);
    if catalog_path.symlink_metadata().is_ok() && !is_there {
        return Err(taken(&catalog_path));
    }

    let server = found.server()?;
    let drafts = match &author {
        Some(author) => signals.unless_interrupted(author.draft(&Brief::new(&server))).await?,
        None => Brief::new(&server).starters(),
    };
    let suite = starter::suite_file(
        &server.name,
        &catalog_file,
        &drafts,
        author.as_ref().map(|author| (&author.model, author.api)),
    );
    if !is_there {
        create(&catalog_path, &catalog)?;
    }
    let schema_path = within(starter::SCHEMA_FILE);
    if schema_path.symlink_metadata().is_err() {
        create(&schema_path, &format!("{:#}\n", pickrate_core::suite::suite_schema()))?;
    }
    create(&suite_path, &suite)?;

    let json = json!({
        "schema": SCHEMA, "suite": suite_path.to_string_lossy(), "catalog": catalog_path.to_string_lossy(),
        "tools": server.catalog.tools.len(), "prompts": drafts.len(),
    });
    output::answer(&context.global, &json, || {
        let kind = if author.is_some() { "model-written prompt" } else { "starter prompt" };
        redact::safe(format!(
            "{} has {}, and {} has {}.\n\n{}",
            catalog_path.display(),
            count(server.catalog.tools.len(), "tool"),
            suite_path.display(),
            count(drafts.len(), kind),
            next_steps(&args.folder),
        ))
    })?;
    // The suite is written, so a signal only ends the wait.
    signals.drain.run_until_cancelled(warn_of_old_harnesses()).await;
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

fn taken(path: &Path) -> Error {
    Error::Usage(format!(
        "{} exists, and init overwrites nothing; pass another folder with -o, before any `--`",
        path.display()
    ))
}

fn next_steps(folder: &Path) -> String {
    let folder =
        if folder == Path::new(".") { String::new() } else { format!(" {}", folder.display()) };
    format!(
        "Next, with no key:\n  pickrate lint{folder}\n  \
         pickrate search{folder} --offline --harness claude-code --harness codex\n  pickrate run{folder}\n"
    )
}

fn create(path: &Path, text: &str) -> Result<()> {
    let written = fs::create_dir_all(folder_of(path))
        .and_then(|()| fs::File::create_new(path)?.write_all(text.as_bytes()));
    written.map_err(|error| {
        Error::Machine(format!("{} could not be written: {error}", path.display()))
    })
}

/// The model that drafts prompts.
struct Author {
    model: Model,
    api: Api,
    upstream: Upstream,
}

impl Author {
    /// Connects to the model `written`. With no suite to define providers, one that is not built in is taken to be the
    /// user's own, and to speak `own_api`.
    fn new(written: &str, own_api: Api) -> Result<Self> {
        let own = written.split_once('/').map(|(name, _)| Provider::new(name, &[own_api]));
        let providers: Vec<Provider> = Provider::built_in().chain(own).collect();
        let model = model_named(written, &providers)
            .map_err(|cause| Error::Usage(format!("--model: {cause}")))?;
        let timing = Timing::from_env()?;
        let upstream =
            Providers::new(&Default::default(), &Secrets::from_env(), timing).upstream(&model)?;
        Ok(Self { api: model.apis()[0], model, upstream })
    }

    async fn draft(&self, brief: &Brief) -> Result<Vec<Draft>> {
        output::note(format!("Asking {} for prompts.", self.model));
        let failed = |cause: &dyn std::fmt::Display| {
            Error::Machine(format!(
                "{} drafted no prompts, so nothing was written: {cause}",
                self.model
            ))
        };
        let request = brief.request(self.model.name().unwrap_or("sim"));
        let reply = match self
            .upstream
            .ask(self.api, &request, &Receipts::default())
            .await
            .map_err(|error| failed(&error))?
        {
            // The model may have no structured output. The instructions ask for the same JSON.
            Err(failure) if failure.kind == FailureKind::Rejected => self
                .upstream
                .ask(self.api, &Request { form: AnswerForm::Free, ..request }, &Receipts::default())
                .await
                .map_err(|error| failed(&error))?,
            reply => reply,
        };
        brief.read(&reply.map_err(|failure| failed(&failure))?).map_err(|cause| failed(&cause))
    }
}
