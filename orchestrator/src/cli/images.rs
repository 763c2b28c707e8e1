//! The arguments of `images`.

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
}

#[derive(Args)]
pub(crate) struct CheckArgs {
    /// NAME or a manifest's FILE.yaml, with @VERSION for any but its first listed version
    pub harness: String,
    /// Check only this discovery mode; may repeat [default: each that it has]
    #[arg(long, value_name = "MODE")]
    pub discovery: Vec<String>,
    /// Where runs happen
    #[arg(long, default_value = "docker")]
    pub sandbox: Sandbox,
    /// Let the harness run on this machine, in the process sandbox
    #[arg(long)]
    pub allow_host: bool,
}
