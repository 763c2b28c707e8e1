//! Black-box tests of the `pickrate` executable, each in a scratch folder with a cleared environment.
//!
//! Only the model is simulated. Tests that need an engine, pip, npm or a model server use the real one.
//! They name it, as in `#[test(Docker, Pip)]`, and are ignored where it is missing.
#![cfg(test)]

#[macro_use]
extern crate pickrate_test_attribute;

mod runner;
mod support;

mod ab;
mod action;
mod against;
mod basics;
mod bisect;
mod causes;
mod chaos;
mod compose;
mod configs;
mod conformance;
mod conversations;
mod cost;
mod crowds;
mod decisions;
mod elsewhere;
mod endings;
mod experiments;
mod export;
mod fidelity;
mod flaws;
mod folders;
mod gate;
mod gemini;
mod guide;
mod harbor;
mod harnesses;
mod history;
mod housekeeping;
mod images;
mod import;
mod inputs;
mod inside;
mod interruption;
mod judging;
mod known_rate;
mod kubernetes;
mod labels;
mod late_work;
mod layers;
mod library;
mod limits;
mod lint;
mod live;
mod live_check;
mod live_protocol;
mod local_model;
mod logs;
mod manifests;
mod manual;
mod oauth;
mod pages;
mod picks;
mod plugins;
mod postgres;
mod provider_faults;
mod providers;
mod record;
mod relay;
mod released;
mod releases;
mod replies;
mod reports;
mod run_faults;
mod savings;
mod screens;
mod search;
mod secrets;
mod see;
mod slips;
mod subjects;
mod suites;
mod tasks;
mod tune;
mod twins;
mod viewer;
mod workers;
mod workspaces;

fn main() -> std::process::ExitCode {
    runner::run()
}
