//! The arguments of `worker`.

use std::net::SocketAddr;

use clap::{Args, ValueEnum};

use super::Sandbox;

#[derive(Args)]
pub(crate) struct WorkerArgs {
    /// Runs at once; the default is what this machine's free memory and cores allow
    #[arg(short, long, value_name = "N", env = "PICKRATE_JOBS", default_value_t = crate::capacity::slots(), value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub jobs: u16,
    /// Where runs happen. A worker with containers takes any job that was made for containers
    #[arg(long, default_value = "docker")]
    pub sandbox: Sandbox,
    /// Also take jobs that use this machine: for an outside judge, a live server, a network, or a shell in the process sandbox
    #[arg(long)]
    pub allow_host: bool,
    /// The form of the log, on stderr
    #[arg(long, default_value = "text")]
    pub log: Log,
    /// Serve /healthz and /metrics here, as in 127.0.0.1:9357
    #[arg(long, value_name = "ADDRESS:PORT")]
    pub listen: Option<SocketAddr>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Log {
    Text,
    Json,
}
