//! The arguments of `images`.

use std::path::PathBuf;

use clap::{Args, Subcommand};

use super::Sandbox;

#[derive(Args)]
pub(crate) struct ImagesArgs {
    #[command(subcommand)]
    pub command: Option<ImagesCommand>,
}

#[derive(Subcommand)]
pub(crate) enum ImagesCommand {
    /// Put a harness through the conformance test, with no key, and exit 1 if a check fails
    Check(CheckArgs),
    /// Build the images that a suite needs in Kubernetes, and push them to PICKRATE_REGISTRY
    Push(ShipArgs),
    /// Build the images that a suite needs in Kubernetes, and write an archive for nodes to load
    Save {
        /// The archive, as `docker save` writes it
        #[arg(short, long, value_name = "FILE")]
        output: PathBuf,
        #[command(flatten)]
        images: ShipArgs,
    },
}

#[derive(Args)]
pub(crate) struct ShipArgs {
    /// The suite whose images they are [default: ./suite.yaml if there is one, else the demo]
    pub suite: Option<PathBuf>,
    /// Replace every agent's harness, as in `run`; may repeat
    #[arg(long = "harness", value_name = "HARNESS")]
    pub harnesses: Vec<String>,
    /// Accept a suite that runs commands on this machine. None is run
    #[arg(long)]
    pub allow_host: bool,
    /// Let the suite read files outside its project
    #[arg(long)]
    pub allow_outside: bool,
}

#[derive(Args)]
pub(crate) struct CheckArgs {
    /// NAME or a manifest's FILE.yaml, with @VERSION for any but its first listed version
    pub harness: String,
    /// Check only this discovery mode; may repeat [default: each that it has]
    #[arg(long, value_name = "MODE")]
    pub discovery: Vec<String>,
    /// Write each check's run to this folder, as ATIF
    #[arg(short, long, value_name = "FOLDER")]
    pub output: Option<PathBuf>,
    /// Where runs happen
    #[arg(long, default_value = "docker")]
    pub sandbox: Sandbox,
    /// Let the harness run on this machine, in the process sandbox
    #[arg(long)]
    pub allow_host: bool,
}
