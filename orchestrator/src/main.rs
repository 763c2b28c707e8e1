//! The `pickrate` executable: command line, store, coordinator and judge.
//!
//! This is the only crate that knows SQL, reads the user's files or prints.

mod cli;
mod commands;
mod coordinator;
mod error;
mod judge;
mod output;
mod progress;
mod signals;
mod store;
mod suites;

use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    let exit = commands::execute(cli::Cli::parse()).unwrap_or_else(|error| {
        output::error(&error);
        error.exit()
    });
    ExitCode::from(exit as u8)
}
