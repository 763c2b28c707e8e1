//! The arguments of `jobs`, `view` and `label`.

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Subcommand};
use pickrate_core::results::labels;

use super::JobArg;

#[derive(Subcommand)]
pub(crate) enum JobsCommand {
    /// Give a job a name, which lists show beside its id; "" removes it
    Name { job: String, text: String },
    /// Delete jobs with their runs and labels. A baseline and a running job are refused
    Delete {
        #[arg(required = true, value_name = "JOB")]
        jobs: Vec<String>,
    },
    /// Delete all the old jobs, but for baselines and those that are running
    Prune {
        /// Such as 90d, or 12h
        #[arg(long, value_name = "AGE", value_parser = age)]
        older_than: Duration,
        /// List the jobs, and delete none
        #[arg(long)]
        dry_run: bool,
    },
}

#[derive(Args)]
pub(crate) struct ViewArgs {
    /// The address to listen on; any but loopback needs a token
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1", value_parser = address)]
    pub host: IpAddr,
    /// 0 takes any that is free
    #[arg(long, default_value_t = 7357)]
    pub port: u16,
    /// A secret of 16 or more letters, digits, `-` and `_` that every request must carry
    #[arg(long, env = "PICKRATE_VIEW_TOKEN", hide_env_values = true)]
    pub token: Option<String>,
}

#[derive(Args)]
pub(crate) struct LabelArgs {
    #[command(flatten)]
    pub job: JobArg,
    /// Who or what gives the labels: a person's name, or a model's
    #[arg(long, value_name = "NAME", value_parser = labels::labeller)]
    pub by: Option<String>,
    /// Runs to label [default: 20]; with --export, runs to add with an empty label [default: 20 if there are no labels yet, else 0]
    #[arg(long, value_name = "N")]
    pub count: Option<usize>,
    /// Write the labels to a CSV file
    #[arg(long, value_name = "FILE", conflicts_with = "import")]
    pub export: Option<PathBuf>,
    /// Read labels from a CSV file with the columns run, question, label and by
    #[arg(long, value_name = "FILE", conflicts_with = "count")]
    pub import: Option<PathBuf>,
}

fn address(written: &str) -> Result<IpAddr, &'static str> {
    let written = if written == "localhost" { "127.0.0.1" } else { written };
    written.parse().map_err(|_| "expected an IP address, such as 127.0.0.1 or 0.0.0.0")
}

/// `3m` is minutes, and whoever meant months would lose nearly every job.
fn age(written: &str) -> Result<Duration, String> {
    match written.trim().strip_suffix('m') {
        Some(_) => Err("write `min` for minutes, or `months`".to_owned()),
        None => humantime::parse_duration(written)
            .map_err(|error| format!("{error}; expected an age such as 90d")),
    }
}
