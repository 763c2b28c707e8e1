//! The arguments of the commands that make, finish and compare jobs.

use std::path::PathBuf;

use clap::{Args, Subcommand, ValueEnum};
use pickrate_core::job::SandboxKind;
use pickrate_core::limits;
use pickrate_core::suite::{Filter, Overrides};
use pickrate_reports::Format;

#[derive(Args)]
pub(crate) struct DemoArgs {
    /// Where runs happen [default: docker if an engine answers, else process]
    #[arg(long)]
    pub sandbox: Option<Sandbox>,
    #[command(flatten)]
    pub execution: Execution,
}

#[derive(Args)]
pub(crate) struct RunArgs {
    #[command(flatten)]
    pub job: NewJob,
    /// Compare with the suite's baseline and thresholds, and exit 1 on a regression
    #[arg(long)]
    pub gate: bool,
    /// Gate against this baseline file, not the one pinned in the database
    #[arg(long, value_name = "FILE")]
    pub baseline: Option<PathBuf>,
    /// Gate, and after a regression run the baseline's own configuration again, to tell your change from the model's
    #[arg(long)]
    pub rerun_baseline: bool,
    /// Gate, and end a class after a third or two thirds of its repeats if it looks no worse than in the baseline
    #[arg(long)]
    pub stop_early: bool,
}

#[derive(Args)]
#[command(mut_arg("harnesses", |arg| arg.hide(true).conflicts_with("good")))]
#[command(mut_arg("ablate", |arg| arg.hide(true).conflicts_with("good")))]
#[command(mut_arg("no_sharing", |arg| arg.hide(true)))]
#[command(mut_arg("repeats", |arg| arg.help("Runs of each prompt at each end, and at each of the two neighbours")))]
pub(crate) struct BisectArgs {
    /// A release on which the rate is good, as in claude-code@2.1.296
    #[arg(value_name = "HARNESS@GOOD")]
    pub good: String,
    /// A later release on which it is bad
    #[arg(value_name = "HARNESS@BAD")]
    pub bad: String,
    #[command(flatten)]
    pub job: NewJob,
    /// The rate that fell [default: indirect or task, and its first metric]
    #[arg(long, value_name = "CLASS:METRIC")]
    pub on: Option<String>,
}

#[derive(Args)]
pub(crate) struct BaselineArgs {
    /// Jobs of one suite, whose runs are counted together [default: the latest]
    #[arg(value_name = "JOB")]
    pub jobs: Vec<String>,
    /// Take the suite's latest N jobs that ran all of it in full
    #[arg(long, value_name = "N", conflicts_with = "jobs", value_parser = clap::value_parser!(u16).range(1..))]
    pub last: Option<u16>,
    /// Also write it to a file that can be committed, for `run --baseline FILE`
    #[arg(short, long, alias = "baseline", value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Pin it even if it is filtered, incomplete or an A/B
    #[arg(long)]
    pub force: bool,
}

#[derive(Args)]
#[command(group(clap::ArgGroup::new("tools").args(["catalog", "against"])))]
pub(crate) struct AbArgs {
    #[command(flatten)]
    pub job: NewJob,
    /// The new instructions: of a server, a skill, a program or an AGENTS.md
    #[arg(long, value_name = "FILE")]
    pub instructions: Option<PathBuf>,
    /// The new catalog
    #[arg(long, value_name = "FILE")]
    pub catalog: Option<PathBuf>,
    /// Take the control's wording from this commit or branch. If the wording is the same, nothing is run
    #[arg(long, value_name = "GIT_REF", conflicts_with_all = ["instructions", "variants"])]
    pub against: Option<String>,
    /// Compare with a control that is without the subject
    #[arg(long, conflicts_with_all = ["instructions", "tools", "variants", "ablate"])]
    pub without: bool,
    /// Leave out each section of the wording in turn, and say what that does to success and to cost
    #[arg(long, conflicts_with_all = ["instructions", "tools", "variants", "ablate", "without", "on", "margin"])]
    pub sections: bool,
    /// What became of a tool in the new wording; `OLD=` if it is gone
    #[arg(long, value_name = "OLD=NEW", requires = "tools", value_parser = renaming)]
    pub renamed: Vec<(String, Option<String>)>,
    /// The variant to compare with [default: the suite's first]
    #[arg(long, value_name = "NAME")]
    pub control: Option<String>,
    /// The one comparison that may stop the job, such as task:cost [default: indirect or task, and its first metric]
    #[arg(long, value_name = "CLASS:METRIC")]
    pub on: Option<String>,
    /// Also stop once the change is shown to be within this many points. A saving may bring a fall this large [default: 5]
    #[arg(long, value_name = "POINTS", value_parser = points, conflicts_with = "ablate")]
    pub margin: Option<f64>,
}

#[derive(Args)]
#[command(group(clap::ArgGroup::new("source").args(["proposer", "candidates"]).required(true).multiple(true)))]
#[command(mut_arg("repeats", |arg| arg.help("Runs of each sealed prompt in the final [default: 3]")))]
#[command(mut_arg("variants", |arg| arg.help("The variant to start from [default: the suite's first]")))]
#[command(mut_arg("ablate", |arg| arg.hide(true).conflicts_with("source")))]
pub(crate) struct TuneArgs {
    #[command(flatten)]
    pub job: NewJob,
    /// The PROVIDER/MODEL that proposes wordings, or sim, which builds them by rule and is free
    #[arg(long, value_name = "MODEL")]
    pub proposer: Option<String>,
    /// Wordings of your own: instructions (.md, .txt) or catalogs (.json)
    #[arg(long = "candidate", value_name = "FILE", num_args = 1..)]
    pub candidates: Vec<PathBuf>,
    /// The most agent runs in all, the final included
    #[arg(long, value_name = "N", value_parser = clap::builder::RangedU64ValueParser::<usize>::new().range(1..=limits::RUNS_A_JOB as u64))]
    pub runs: Option<usize>,
    /// Let candidates rename tools
    #[arg(long)]
    pub rename: bool,
}

/// What `run`, `ab` and `tune` share.
#[derive(Args)]
pub(crate) struct NewJob {
    /// A suite's file, or a folder that holds suite.yaml
    #[arg(default_value = ".")]
    pub suite: PathBuf,
    /// Runs of each prompt, for each agent and variant
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub repeats: Option<u32>,
    /// Fixes the order of runs, the stubs' answers and the simulated model
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// Replace every agent's harness, as in claude-code@2.1.358; may repeat
    #[arg(long = "harness", value_name = "HARNESS")]
    pub harnesses: Vec<String>,
    /// Replace every agent's model with PROVIDER/MODEL, or with sim, which is free; may repeat
    #[arg(long = "model", value_name = "MODEL")]
    pub models: Vec<String>,
    /// Replace the judge
    #[arg(long, value_name = "MODEL")]
    pub judge: Option<String>,
    /// Keep only this agent; may repeat
    #[arg(long = "agent", value_name = "NAME")]
    pub agents: Vec<String>,
    /// Keep only this variant; may repeat
    #[arg(long = "variant", value_name = "NAME")]
    pub variants: Vec<String>,
    /// Keep only the prompts with this class:NAME, tag:NAME or id:NAME; may repeat
    #[arg(long = "filter", value_name = "FILTER")]
    pub filters: Vec<Filter>,
    /// Add an arm for each kind of thing that a variant changes; every round is then run
    #[arg(long)]
    pub ablate: bool,
    /// Print the number of runs, what they can detect, and their likely cost and time; run nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Stop, resumably, once this many dollars are spent
    #[arg(long, value_name = "USD", value_parser = dollars)]
    pub budget: Option<f64>,
    /// Pay for every request, even where two variants send the model the same one
    #[arg(long)]
    pub no_sharing: bool,
    /// Write what a live server answered to a `replies` file
    #[arg(long, value_name = "FILE")]
    pub save_replies: Option<PathBuf>,
    /// Where runs happen
    #[arg(long, default_value = "docker")]
    pub sandbox: Sandbox,
    /// Let the suite read files outside its project
    #[arg(long)]
    pub allow_outside: bool,
    #[command(flatten)]
    pub execution: Execution,
}

impl NewJob {
    pub(crate) fn trust(&self) -> crate::suites::Trust {
        crate::suites::Trust { outside: self.allow_outside, host: self.execution.allow_host }
    }

    pub(crate) fn overrides(&self) -> Overrides {
        Overrides {
            harnesses: self.harnesses.clone(),
            models: self.models.clone(),
            judge: self.judge.clone(),
            repeats: self.repeats,
            seed: self.seed,
            agents: self.agents.clone(),
            variants: self.variants.clone(),
            filters: self.filters.clone(),
        }
    }
}

#[derive(Args)]
pub(crate) struct Slots {
    /// Runs at once; the default is what this machine's free memory and cores allow
    #[arg(short, long, value_name = "N", env = "PICKRATE_JOBS")]
    #[arg(default_value_t = crate::capacity::slots())]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub jobs: u16,
}

/// What is up to the process that works on a job, and is not frozen in it.
#[derive(Args)]
pub(crate) struct Execution {
    #[command(flatten)]
    pub slots: Slots,
    /// Let the suite use this machine: for an outside judge, a live server, a network, or a shell in the process sandbox
    #[arg(long)]
    pub allow_host: bool,
    /// Leave the runs to `pickrate worker` processes, and need no keys here
    #[arg(long)]
    pub no_worker: bool,
    #[command(flatten)]
    pub outputs: Outputs,
}

#[derive(Args)]
pub(crate) struct Outputs {
    /// Write the results to a .html, .md, .xml (JUnit), .json, .csv or .jsonl file; may repeat
    #[arg(short = 'o', long = "output", value_name = "FILE", value_parser = output)]
    pub files: Vec<(PathBuf, Format)>,
    /// Print the whole report, and not only its first screen
    #[arg(long)]
    pub all: bool,
}

#[derive(Args)]
pub(crate) struct JobArg {
    /// A job's id, or the start of one [default: the latest of this folder's suite, else the latest]
    pub job: Option<String>,
}

#[derive(Args)]
pub(crate) struct ResumeArgs {
    #[command(flatten)]
    pub job: JobArg,
    /// A new budget for the whole job, counting what is spent; `none` lifts it
    #[arg(long, value_name = "USD", value_parser = budget)]
    pub budget: Option<Budget>,
    /// Also try again the failed runs that had already written to a live server
    #[arg(long)]
    pub retry_writes: bool,
    #[command(flatten)]
    pub execution: Execution,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Budget(pub Option<f64>);

#[derive(Args)]
pub(crate) struct RescoreArgs {
    #[command(flatten)]
    pub job: JobArg,
    /// Take the metrics, the judge and the prompts' expectations from this suite
    #[arg(long)]
    pub suite: Option<PathBuf>,
    /// Replace the judge
    #[arg(long, value_name = "MODEL")]
    pub judge: Option<String>,
    /// Let the suite read files outside its project
    #[arg(long)]
    pub allow_outside: bool,
    /// A new budget for the whole job, counting what is spent; `none` lifts it
    #[arg(long, value_name = "USD", value_parser = budget)]
    pub budget: Option<Budget>,
    #[command(flatten)]
    pub execution: Execution,
}

#[derive(Subcommand)]
pub(crate) enum BaselineCommand {
    /// Pin a job as its suite's baseline
    Set(BaselineArgs),
}

#[derive(Args)]
pub(crate) struct CompareArgs {
    /// The job to compare with, or a baseline file. With --agents, the one job [default: the latest]
    #[arg(required_unless_present = "agents")]
    pub before: Option<String>,
    /// The job to check
    #[arg(required_unless_present = "agents", conflicts_with = "agents")]
    pub after: Option<String>,
    /// Compare two agents of one job, prompt by prompt
    #[arg(long, num_args = 2, value_names = ["A", "B"], action = clap::ArgAction::Set)]
    pub agents: Vec<String>,
    #[command(flatten)]
    pub outputs: Outputs,
}

#[derive(Args)]
pub(crate) struct ReportArgs {
    #[command(flatten)]
    pub job: JobArg,
    /// Write what the job's live server answered to a `replies` file
    #[arg(long, value_name = "FILE")]
    pub save_replies: Option<PathBuf>,
    #[command(flatten)]
    pub outputs: Outputs,
}

#[derive(Args)]
pub(crate) struct DoctorArgs {
    /// The suite whose harnesses and keys to check [default: ./suite.yaml if there is one, else the demo]
    pub suite: Option<PathBuf>,
    /// Also make one small paid run of each agent, and ask the judge one question
    #[arg(long)]
    pub live: bool,
    /// Where runs happen
    #[arg(long, default_value = "docker")]
    pub sandbox: Sandbox,
    /// Let the suite run commands on this machine
    #[arg(long)]
    pub allow_host: bool,
    /// Let the suite read files outside its project
    #[arg(long)]
    pub allow_outside: bool,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub(crate) enum Sandbox {
    /// One container a run
    Docker,
    /// One Pod a run
    Kubernetes,
    /// A process in a scratch folder, with no isolation
    Process,
}

impl From<Sandbox> for SandboxKind {
    fn from(sandbox: Sandbox) -> Self {
        match sandbox {
            Sandbox::Docker => Self::Docker,
            Sandbox::Kubernetes => Self::Kubernetes,
            Sandbox::Process => Self::Process,
        }
    }
}

fn output(written: &str) -> Result<(PathBuf, Format), &'static str> {
    Ok((written.into(), Format::of(written.as_ref())?))
}

fn dollars(written: &str) -> Result<f64, &'static str> {
    let amount = written.trim_start_matches('$').parse().ok();
    amount
        .filter(|amount: &f64| amount.is_finite() && *amount > 0.0)
        .ok_or("expected dollars, above zero")
}

fn budget(written: &str) -> Result<Budget, &'static str> {
    Ok(Budget(if written == "none" { None } else { Some(dollars(written)?) }))
}

/// Below one, it was most likely meant as a share.
fn points(written: &str) -> Result<f64, &'static str> {
    let points =
        written.trim_end_matches('%').parse().ok().filter(|points| (1.0..=100.0).contains(points));
    points
        .map(|points: f64| points / 100.0)
        .ok_or("expected percentage points from 1 to 100, such as 10")
}

pub(super) fn renaming(written: &str) -> Result<(String, Option<String>), &'static str> {
    let (old, new) =
        written.split_once('=').ok_or("expected OLD=NEW, or OLD= for a tool that is gone")?;
    Ok((old.to_owned(), Some(new.to_owned()).filter(|new| !new.is_empty())))
}
