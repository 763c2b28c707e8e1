//! `images`: which harnesses there are, whether one behaves as its manifest says, and their images for a cluster.

use std::path::Path;

use pickrate_core::harness::Agent;
use pickrate_core::harness::{Discovery, Harness, Manifest};
use pickrate_core::results::SCHEMA;
use pickrate_core::suite::{Overrides, harness_or_listed, parse_manifest};
use pickrate_core::text::count;
use pickrate_core::wire::model::Model;
use pickrate_reports::Trajectory;
use pickrate_reports::{Block, Document, Table, terminal};
use pickrate_worker::harnesses::{RUN_IN_CI, bundled};
use pickrate_worker::images::{Destination, Shipper};
use serde::Serialize;
use serde_json::json;

use super::{Context, output, progress};
use crate::cli::{CheckArgs, ImagesArgs, ImagesCommand, ShipArgs};
use crate::error::{Error, Exit, Result};
use crate::setup::own_executable;
use crate::signals::Signals;
use crate::{files, suites};

pub(super) async fn images(context: &Context, args: ImagesArgs) -> Result<Exit> {
    match args.command {
        None => list(context),
        Some(ImagesCommand::Check(args)) => check(context, args).await,
        Some(ImagesCommand::Push(args)) => ship(context, args, Destination::Registry).await,
        Some(ImagesCommand::Save { output, images }) => {
            ship(context, images, Destination::Archive(&output)).await
        }
    }
}

/// One version of a harness, as `pickrate images` lists it.
#[derive(Serialize)]
struct Row {
    harness: String,
    name: String,
    version: Option<String>,
    registry: Option<String>,
    package: Option<String>,
    /// The package's checksum for this machine's architecture.
    sha256: Option<String>,
    apis: Vec<&'static str>,
    discovery: Vec<String>,
    run_in_ci: bool,
}

fn rows(manifest: &Manifest) -> Vec<Row> {
    let row = |version: Option<&str>| {
        let harness = Harness { manifest: manifest.clone(), version: version.map(str::to_owned) };
        let written = harness.to_string();
        let package = harness.package(std::env::consts::ARCH);
        Row {
            run_in_ci: RUN_IN_CI.contains(&written.as_str()),
            harness: written,
            name: manifest.name.clone(),
            version: harness.version,
            registry: package.as_ref().map(|package| package.registry.to_string()),
            sha256: package.as_ref().and_then(|package| package.sha256.clone()),
            package: package.map(|package| package.name),
            apis: manifest.apis.iter().map(|api| api.name()).collect(),
            discovery: manifest.discovery.keys().map(ToString::to_string).collect(),
        }
    };
    match manifest.sources.is_empty() {
        true => vec![row(None)],
        false => manifest.listed_versions().into_iter().map(Some).map(row).collect(),
    }
}

fn list(context: &Context) -> Result<Exit> {
    let rows: Vec<Row> = bundled().iter().flat_map(rows).collect();
    output::answer(&context.global, &json!({"schema": SCHEMA, "harnesses": rows}), || {
        let mut table = Table::new(
            "",
            &["Harness", "Run for real in CI", "From", "Checksum", "Discovery", "API"],
        );
        for row in &rows {
            let checksum = if row.sha256.is_some() { "pinned" } else { "not pinned" };
            table.push([
                row.harness.clone(),
                if row.run_in_ci { "yes" } else { "no" }.to_owned(),
                row.registry.clone().unwrap_or_else(|| "pickrate".into()),
                if row.package.is_some() { checksum } else { "" }.to_owned(),
                row.discovery.join(", "),
                if row.apis.len() > 1 { "any".to_owned() } else { row.apis.concat() },
            ]);
        }
        let note = "pickrate's own tests start each version that is marked \"yes\". Any other exact version can be named too; \
            try it first with `pickrate images check NAME@VERSION`.";
        let blocks = table.block().into_iter().chain([Block::Note(note.into())]).collect();
        terminal::render(&Document { title: "Harnesses".into(), blocks })
    })?;
    Ok(Exit::Done)
}

async fn check(context: &Context, args: CheckArgs) -> Result<Exit> {
    let harness = named(&args.harness)?;
    let modes = modes(&harness, &args.discovery)?;
    let launcher = super::launcher(args.sandbox.into(), args.allow_host, Signals::listen()?)?;
    let name = harness.manifest.name.clone();
    let agent = Agent::new(name, harness.clone(), Model::Sim { alias: None }, Default::default())?;
    let checks = launcher.conform(&agent, &modes).await?;
    drop(launcher);
    for check in &checks {
        if let Some((folder, run)) = args.output.as_ref().zip(check.run.as_ref()) {
            let id = &format!("{}-{}", check.discovery, check.check);
            let trajectory = Trajectory {
                id,
                agent: &agent,
                prompt: &run.prompt,
                transcript: &run.transcript,
                about: json!(check),
            };
            super::export::write(&trajectory, folder)?;
        }
    }
    let failed = checks.iter().filter(|check| !check.passed).count();
    let json = json!({"schema": SCHEMA, "harness": harness.to_string(), "passed": failed == 0, "checks": checks});
    output::answer(&context.global, &json, || {
        let mut table = Table::new("", &["Discovery", "Check", "Result", "~Asks"]);
        let mut causes = Vec::new();
        for check in &checks {
            let mode = check.discovery.to_string();
            let result = if check.passed { "passed" } else { "FAILED" };
            table.push([&mode, check.check, result, check.asks].map(str::to_owned));
            causes.extend(
                check
                    .cause
                    .iter()
                    .map(|cause| Block::Text(format!("{} ({mode}) failed: {cause}", check.check))),
            );
        }
        let total =
            format!("{} of {} passed.", checks.len() - failed, count(checks.len(), "check"));
        let blocks = table.block().into_iter().chain(causes).chain([Block::Text(total)]).collect();
        terminal::render(&Document { title: format!("Conformance of {harness}"), blocks })
    })?;
    Ok(if failed == 0 { Exit::Done } else { Exit::CheckFailed })
}

async fn ship(context: &Context, args: ShipArgs, destination: Destination<'_>) -> Result<Exit> {
    let overrides = Overrides { harnesses: args.harnesses, ..Overrides::default() };
    let trust = suites::Trust { outside: args.allow_outside, host: args.allow_host };
    let suite = match args.suite.or_else(|| suites::find(Path::new("."))) {
        Some(path) => suites::load(&path, &overrides, trust)?.suite,
        None => suites::demo(&overrides)?.suite,
    };
    let shipping = async {
        let shipper =
            Shipper::new(destination, &own_executable()?, progress::preparation()).await?;
        Ok(shipper.ship(&suite).await?)
    };
    let names = Signals::listen()?.unless_interrupted(shipping).await?;
    output::answer(&context.global, &json!({"schema": SCHEMA, "images": names}), || {
        let images = count(names.len(), "image");
        let list = names.join("\n  ");
        match destination {
            Destination::Registry => format!("Pushed {images}.\n  {list}\n"),
            Destination::Archive(path) => {
                format!("Wrote {images} to {}.\n  {list}\n", path.display())
            }
        }
    })?;
    Ok(Exit::Done)
}

fn named(written: &str) -> Result<Harness> {
    let is_a_file = |name: &str| name.ends_with(".yaml") || name.ends_with(".yml");
    let (name, version) = match written.rsplit_once('@') {
        Some((name, version)) if !is_a_file(written) => (name, Some(version)),
        _ => (written, None),
    };
    let own = is_a_file(name).then(|| parse_manifest(&files::read(name.as_ref())?)).transpose()?;
    let name = own.as_ref().map_or(name, |manifest| &manifest.name).to_owned();
    let manifests = own.map_or_else(bundled, |manifest| vec![manifest]);
    let written = version.map_or(name.clone(), |version| format!("{name}@{version}"));
    Ok(harness_or_listed(&written, &manifests)?)
}

fn modes(harness: &Harness, asked: &[String]) -> Result<Vec<Discovery>> {
    let own = || harness.manifest.discovery.keys().copied();
    let names: Vec<String> = own().map(|mode| mode.to_string()).collect();
    match asked.iter().find(|mode| !names.contains(mode)) {
        Some(other) => Err(Error::Usage(format!(
            "{harness} has no {other} discovery; it has {}",
            names.join(" and ")
        ))),
        None => {
            Ok(own().filter(|mode| asked.is_empty() || asked.contains(&mode.to_string())).collect())
        }
    }
}
