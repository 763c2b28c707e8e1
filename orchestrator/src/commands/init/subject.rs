//! What `init` starts from: a server, the folder of a skill or plugin, or a program.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use indexmap::IndexMap;
use pickrate_core::discovery::starter::{Brief, Named};
use pickrate_core::input::File;
use pickrate_core::server::catalog::Listing;
use pickrate_core::subject::{PLUGIN_FILE, cli};
use pickrate_core::suite::NO_CATALOG;
use pickrate_core::text::brief;

use crate::cli::InitArgs;
use crate::commands::configs::Config;
use crate::commands::{output, servers};
use crate::error::{Error, Result};
use crate::files;

use crate::paths::{folder_of, relative};
use crate::suites::{SubjectKind, SubjectPath};

pub(super) struct Start {
    pub brief: Brief,
    /// The file or folder that has the subject's wording.
    pub source: PathBuf,
    pub tools: usize,
    pub named: Named,
    /// A file that is written with the suite.
    unsaved: Option<(PathBuf, String)>,
}

impl Start {
    pub(super) async fn find(args: &InitArgs) -> Result<Self> {
        match (&args.cli, args.server.subject()) {
            (Some(program), _) => Self::of_a_program(program, args).await,
            (None, Some(folder)) => Self::of_a_folder(&folder, args).await,
            (None, None) => {
                let found = args.server.find().await?;
                let catalog = catalog_file(&found.name);
                let source = within(&args.folder, &catalog);
                let unsaved = unless_it_is_there(&source, &found.listing)?;
                let server = found.server()?;
                let brief = Brief::new(&server);
                let tools = server.catalog.tools.len();
                Ok(Self {
                    brief,
                    source,
                    tools,
                    named: Named::Server { name: server.name, catalog },
                    unsaved,
                })
            }
        }
    }

    /// A plugin's servers are started, and their catalogs saved.
    async fn of_a_folder(found: &SubjectPath, args: &InitArgs) -> Result<Self> {
        let manifest = found.manifest()?;
        let mut catalogs = Vec::new();
        let mut paths = IndexMap::new();
        if let Some(manifest) = &manifest
            && let Some(config) =
                Config::of(&manifest.file(), &Path::new(&manifest.folder).join(PLUGIN_FILE))?
        {
            for entry in config.switched_on() {
                let name = &entry.name;
                match servers::configured(&config, entry, args.server.timeout).await {
                    Ok(server) => {
                        let file = catalog_file(&name.replace('/', "-"));
                        let path = within(&args.folder, &file);
                        unless_it_is_there(&path, &server.listing)?
                            .iter()
                            .try_for_each(|(path, text)| create(path, text))?;
                        paths.insert(name.clone(), path.display().to_string());
                        catalogs.push((name.clone(), file));
                    }
                    Err(cause) => {
                        output::warn(format!(
                            "the plugin's server `{name}` is left out: {cause}. To add it, save its catalog with `pickrate record`, and name that file under `servers`"
                        ));
                        paths.insert(name.clone(), NO_CATALOG.to_owned());
                        catalogs.push((name.clone(), NO_CATALOG.to_owned()));
                    }
                }
            }
        }
        let wording = found.read(&paths, false)?.server;
        let written = found.path.to_string_lossy();
        let folder = match written.rsplit_once('#').filter(|_| !found.path.exists()) {
            Some((marketplace, name)) => {
                format!("{}#{name}", relative(Path::new(marketplace), &args.folder)?)
            }
            None => relative(&found.path, &args.folder)?,
        };
        let named = if found.kind == SubjectKind::Plugin {
            Named::Plugin { folder, catalogs }
        } else {
            Named::Skill { folder }
        };
        Ok(Self {
            brief: Brief::new(&wording),
            source: found.path.clone(),
            tools: wording.catalog.tools.len(),
            named,
            unsaved: None,
        })
    }

    async fn of_a_program(program: &Path, args: &InitArgs) -> Result<Self> {
        let failed = |cause: &dyn std::fmt::Display| {
            Error::Usage(format!("`{} --help` {cause}", program.display()))
        };
        let mut command = tokio::process::Command::new(program);
        let ran = tokio::time::timeout(
            args.server.timeout,
            command.arg("--help").stdin(Stdio::null()).kill_on_drop(true).output(),
        )
        .await;
        let ran = ran
            .map_err(|_| failed(&"took too long"))?
            .map_err(|error| failed(&format!("could not be started: {error}")))?;
        let printed = if ran.stdout.is_empty() { &ran.stderr } else { &ran.stdout };
        let help = console::strip_ansi_codes(&File::decode("--help", printed)?.text).into_owned();
        if help.trim().is_empty() {
            return Err(failed(&"printed nothing"));
        }
        // Many programs print their usage and fail.
        let is_a_usage = help.to_lowercase().contains("usage")
            || help.contains(" --")
            || !cli::commands_in(&help).is_empty();
        if !ran.status.success() && !is_a_usage {
            return Err(failed(&format!("failed, and printed no usage: {}", brief(&help, 300))));
        }
        let name = args.server.name.clone().unwrap_or_else(|| {
            program.file_name().unwrap_or_default().to_string_lossy().into_owned()
        });
        let help_file = format!("{name}-help.txt");
        let source = within(&args.folder, &help_file);
        if source.symlink_metadata().is_ok() {
            return Err(taken(&source));
        }
        let brief = Brief::of_a_program(&name, &help);
        let tools = cli::commands_in(&help).len();
        let unsaved = Some((source.clone(), help.clone()));
        Ok(Self { brief, source, tools, named: Named::Program { name, help_file, help }, unsaved })
    }

    pub(super) fn is_a_server(&self) -> bool {
        matches!(self.named, Named::Server { .. })
    }

    pub(super) fn part_noun(&self) -> &'static str {
        match self.named {
            Named::Server { .. } => "tool",
            Named::Skill { .. } => "skill",
            Named::Plugin { .. } => "part",
            Named::Program { .. } => "command",
        }
    }

    pub(super) fn save(&self) -> Result<()> {
        self.unsaved.iter().try_for_each(|(path, text)| create(path, text))
    }
}

fn catalog_file(server: &str) -> String {
    format!("{}.json", server.replace(':', "-"))
}

/// The file to write for `listing`. One that is there with the same content, such as the file that the user named, is used as it is.
fn unless_it_is_there(path: &Path, listing: &Listing) -> Result<Option<(PathBuf, String)>> {
    match files::read(path).and_then(|file| file.listing()) {
        Ok(there) if there == *listing => Ok(None),
        _ if path.symlink_metadata().is_ok() => Err(taken(path)),
        _ => Ok(Some((path.to_owned(), listing.to_file()))),
    }
}

pub(super) fn within(folder: &Path, name: &str) -> PathBuf {
    if folder == Path::new(".") { name.into() } else { folder.join(name) }
}

pub(super) fn taken(path: &Path) -> Error {
    Error::Usage(format!(
        "{} exists, and init overwrites nothing; pass another folder with -o, before any `--`",
        path.display()
    ))
}

pub(super) fn create(path: &Path, text: &str) -> Result<()> {
    let written = fs::create_dir_all(folder_of(path))
        .and_then(|()| fs::File::create_new(path)?.write_all(text.as_bytes()));
    written.map_err(|error| {
        Error::Machine(format!("{} could not be written: {error}", path.display()))
    })
}
