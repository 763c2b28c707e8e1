//! The arguments of `worker`.

use std::net::SocketAddr;

use clap::{Args, ValueEnum};

use super::Sandbox;
use super::jobs::Slots;

#[derive(Args)]
pub(crate) struct WorkerArgs {
    #[command(flatten)]
    pub slots: Slots,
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
