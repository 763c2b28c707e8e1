//! One module for each command, or for a few that belong together. Nothing outside this folder prints.

pub(crate) mod output;

mod ab;
mod author;
mod baseline;
mod bisect;
mod clean;
mod compare;
mod configs;
mod cost_range;
mod doctor;
mod dry_run;
mod editors;
mod export;
mod gate_costs;
mod housekeeping;
mod images;
mod import;
mod init;
mod job_reporter;
mod label;
mod lint;
mod live_check;
mod login;
mod pilot;
mod progress;
mod read;
mod record;
mod recording;
mod releases;
mod rescore;
mod run;
mod servers;
mod study;
mod tune;
mod view;
mod worker;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use pickrate_core::job::{JobId, SandboxKind};
use pickrate_core::results::Results;
use pickrate_core::stats::GateStatus;
use pickrate_core::tally::Status;
use pickrate_reports::html::{Archive, Transcripts};
use pickrate_reports::{Document, Format, Report};
use pickrate_stubs::live::TokenFile;
use tokio::runtime::Builder;
use tokio::sync::OnceCell;

use crate::cli::{BaselineCommand, Cli, Command, Global, Outputs};
use crate::coordinator::Coordinator;
use crate::discovery::Launcher;
use crate::error::{Error, Exit, Result};
use crate::signals::Signals;
use crate::store::{Location, Store, StoredJob};
use crate::{folders, reading, setup, suites};

/// Runs the command that the process's arguments name.
pub(crate) fn execute() -> Result<Exit> {
    crate::files::on_warning(output::warn);
    let Cli { command, global } = match Cli::read() {
        cli if cli.global.env_file.is_empty() => cli,
        cli => {
            // A variable that is set is kept, so the last file is loaded first. Flags take defaults from variables.
            cli.global.env_file.iter().rev().try_for_each(|path| crate::env_file::load(path))?;
            Cli::read()
        }
    };
    let runtime = Builder::new_multi_thread()
        .enable_all()
        .build()
        .map_err(|error| Error::Machine(format!("pickrate could not start: {error}")))?;
    let context =
        Context { location: Location::parse(&global.db)?, global, store: OnceCell::new() };
    let own_files = context.location.own_files().into_iter().chain(TokenFile::folder());
    own_files.for_each(|path| folders::withhold_always(&path));
    let exit = runtime.block_on(async {
        let exit = context.execute(command).await;
        if let Some(store) = context.store.get() {
            store.close().await;
        }
        exit
    });
    // An abandoned download or a read of stdin must not hold up the exit.
    runtime.shutdown_background();
    exit
}

/// What every command is given.
struct Context {
    global: Global,
    location: Location,
    store: OnceCell<Store>,
}

impl Context {
    async fn execute(&self, command: Command) -> Result<Exit> {
        match command {
            Command::Demo(args) => run::demo(self, args).await,
            Command::Init(args) => init::init(self, args).await,
            Command::Import(args) => import::import(self, &args).await,
            Command::Export { job, output } => {
                export::export(self, job.job.as_deref(), &output).await
            }
            Command::Record(args) => record::record(self, args).await,
            Command::Login(args) => login::login(self, args).await,
            Command::Logout { url } => login::logout(self, &url),
            Command::Lint(args) => lint::lint(self, args).await,
            Command::Search(args) => study::search(self, args).await,
            Command::See(args) => study::see(self, args).await,
            Command::Run(args) => run::run(self, args).await,
            Command::Ab(args) => ab::ab(self, args).await,
            Command::Tune(args) => tune::tune(self, args).await,
            Command::Resume(args) => run::resume(self, args).await,
            Command::Cancel(args) => run::cancel(self, args).await,
            Command::Rescore(args) => rescore::rescore(self, args).await,
            Command::Baseline(BaselineCommand::Set(args)) => baseline::set(self, args).await,
            Command::Bisect(args) => bisect::bisect(self, args).await,
            Command::Compare(args) => compare::compare(self, args).await,
            Command::Jobs { command: None } => read::jobs(self).await,
            Command::Jobs { command: Some(command) } => housekeeping::change(self, command).await,
            Command::Report(args) => read::report(self, args).await,
            Command::Show { run, diff } => read::show(self, run, diff).await,
            Command::View(args) => view::view(self, args).await,
            Command::Label(args) => label::label(self, args).await,
            Command::Images(args) => images::images(self, args).await,
            Command::Worker(args) => worker::worker(self, args).await,
            Command::Doctor(args) => doctor::doctor(self, args).await,
            Command::Clean { sandbox } => clean::clean(self, sandbox.into()).await,
            Command::Schema { of } => editors::schema(of),
            Command::Completions { shell } => editors::completions(shell),
        }
    }

    /// Opens the database, and makes it if there is none.
    async fn store(&self) -> Result<&Store> {
        Ok(self.store.get_or_try_init(|| Store::open(&self.location)).await?)
    }

    /// Opens the database, or returns `None` if there is none yet, so that a command that only reads makes none.
    async fn existing_store(&self) -> Result<Option<&Store>> {
        if self.location.exists() { self.store().await.map(Some) } else { Ok(None) }
    }

    /// Finds the job that was named, or else the latest of this folder's suite, or else the latest of all.
    async fn find_job(&self, wanted: Option<&str>) -> Result<(&Store, JobId)> {
        let store = self
            .existing_store()
            .await?
            .ok_or_else(|| crate::store::StoreError::Empty(self.location.to_string()))?;
        if let Some(wanted) = wanted.filter(|wanted| !wanted.is_empty()) {
            return Ok((store, store.find_job(wanted).await?));
        }
        let source = suites::find(Path::new(".")).map(|file| suites::source(&file));
        let name =
            self.location.is_shared().then(suites::here).flatten().map(|here| here.suite.name);
        Ok((store, store.latest_job(source.as_deref(), name.as_deref()).await?))
    }

    /// Prints `document` of a job's results, or the JSON, and writes each of `files`.
    async fn present(
        &self,
        id: &JobId,
        document: impl Fn(Report<'_>) -> Document,
        files: &[(PathBuf, Format)],
    ) -> Result<Results> {
        let store = self.store().await?;
        let stored = store.load(id).await?;
        let results = store.results(&stored).await?;
        self.deliver(&stored, &results, document, files).await?;
        Ok(results)
    }

    /// Prints `document` or the JSON, and writes each of `files`.
    async fn deliver(
        &self,
        stored: &StoredJob,
        results: &Results,
        document: impl Fn(Report<'_>) -> Document,
        files: &[(PathBuf, Format)],
    ) -> Result<()> {
        let archive = match files.iter().any(|(_, format)| *format == Format::Html) {
            true => reading::archive(self.store().await?, stored).await?,
            false => Archive::default(),
        };
        let report = stored.report(results, Transcripts::Within(&archive));
        output::deliver(&self.global, report, &document(report), files)
    }

    /// Presents a job that this command has worked on, and gives the exit code that it has earned.
    /// An HTML report is written even if none was asked for.
    async fn conclude(&self, id: &JobId, outputs: &Outputs) -> Result<Exit> {
        let mut files = outputs.files.clone();
        if files.iter().all(|(_, format)| *format != Format::Html) {
            files.push((self.location.reports().join(format!("{id}.html")), Format::Html));
        }
        let stored = self.store().await?.load(id).await?;
        let mut results = self.store().await?.results(&stored).await?;
        tune::save_the_winner(&stored, &mut results, &self.location.reports())?;
        self.deliver(&stored, &results, outputs.report(), &files).await?;
        if let Some(gate) = results.gate.as_ref().filter(|_| results.job.status != Status::Running)
        {
            self.store().await?.set_gate(id, gate.status).await?;
        }
        if self.global.json {
            results.warnings.iter().for_each(output::warn);
        }
        Ok(exit_of(&results))
    }
}

impl Outputs {
    /// The report that the terminal gets.
    fn report(&self) -> fn(Report<'_>) -> Document {
        if self.all { pickrate_reports::in_full } else { pickrate_reports::summary }
    }
}

/// A coordinator whose events are printed. It makes no runs itself until `works` is set.
fn coordinator(store: &Store, slots: u16, allow_host: bool) -> Result<Coordinator> {
    Coordinator::new(store, slots, allow_host, Arc::new(job_reporter::JobReporter::default()))
}

/// A launcher that shows its progress, and stops at a signal.
fn launcher(sandbox: SandboxKind, allow_host: bool, signals: Signals) -> Result<Launcher> {
    let executable = setup::own_executable()?;
    let observer = progress::preparation();
    Ok(Launcher { sandbox, allow_host, executable, observer, abort: signals.drain })
}

fn exit_of(results: &Results) -> Exit {
    match (results.job.status, results.gate.as_ref().map(|gate| gate.status)) {
        (Status::Complete, None | Some(GateStatus::Pass | GateStatus::Unconfirmed)) => Exit::Done,
        (Status::Complete, Some(GateStatus::Regressed)) => Exit::CheckFailed,
        (Status::Interrupted, _) => Exit::Interrupted,
        _ => Exit::Incomplete,
    }
}
