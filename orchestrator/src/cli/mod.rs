//! The command line. Its names are a promise: add to them, and never change one.

mod discovery;
mod images;
mod jobs;
mod reading;
mod worker;

pub(crate) use discovery::{
    HistoryArgs, ImportArgs, InitArgs, LintArgs, LoginArgs, RecordArgs, SearchArgs, SeeArgs,
    ServerArgs, StudyArgs,
};
pub(crate) use images::{CheckArgs, ImagesArgs, ImagesCommand, ShipArgs};
pub(crate) use jobs::{
    AbArgs, BaselineArgs, BaselineCommand, BisectArgs, CompareArgs, DemoArgs, DoctorArgs,
    Execution, JobArg, NewJob, Outputs, ReportArgs, RescoreArgs, ResumeArgs, RunArgs, Sandbox,
    TuneArgs,
};
pub(crate) use reading::{JobsCommand, LabelArgs, ViewArgs};
pub(crate) use worker::{Log, WorkerArgs};

use std::ffi::OsString;
use std::path::PathBuf;

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Args, Parser, Subcommand, ValueEnum};
use pickrate_core::job::RunId;

/// Measures whether coding agents find an MCP server's tools, use them when they should,
/// and leave them alone when they should not.
#[derive(Parser)]
#[command(version, max_term_width = 100, after_help = AFTER_HELP)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub global: Global,
}

impl Cli {
    /// From the process's arguments. It exits on `--help` and on bad usage.
    pub(crate) fn read() -> Self {
        let args = Vec::from_iter(std::env::args_os());
        Self::try_parse_from(&args).unwrap_or_else(|mut error| {
            if error.kind() == ErrorKind::UnknownArgument
                && let Some(program) = Self::command_without_dashes(&args)
            {
                let tip =
                    format!("to start `{program}` as the server, write `-- {program} ARGS…` last");
                error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
            }
            error.exit()
        })
    }

    /// The program before which a `--` would make sense of `args`, as in `init python server.py`.
    fn command_without_dashes(args: &[OsString]) -> Option<String> {
        let mends = |place: &usize| {
            let (before, command) = args.split_at(*place);
            which::which(&command[0]).is_ok()
                && Self::try_parse_from([before, &["--".into()], command].concat()).is_ok()
        };
        (2..args.len()).find(mends).map(|place| args[place].to_string_lossy().into_owned())
    }
}

const AFTER_HELP: &str = "\
Examples:
  pickrate demo                             an example that needs no key
  pickrate init -- python server.py         start a suite from your server
  pickrate search --offline                 rank its tools as harnesses would
  pickrate run --model sim                  try ./suite.yaml for free
  pickrate ab --instructions new.md         compare a new wording with the old
  pickrate tune --proposer sim --model sim  search for a better wording
  pickrate run --gate -o summary.md         check for a regression

Exit codes: 0 done, 1 a check failed, 2 bad usage or input, 3 incomplete, 130 interrupted.";

#[derive(Args)]
#[command(next_help_heading = "Options of every command")]
pub(crate) struct Global {
    /// Where jobs and their runs are kept: a SQLite file, or a postgres:// address
    #[arg(long, global = true, env = "PICKRATE_DB", hide_env_values = true, value_name = "FILE|URL", default_value = crate::store::DEFAULT_PATH)]
    pub db: PathBuf,
    /// Print one JSON document on stdout
    #[arg(long, global = true)]
    pub json: bool,
    /// Read variables, such as keys, from this file. Those that are set already win
    #[arg(long, global = true, value_name = "FILE")]
    pub env_file: Vec<PathBuf>,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Run the embedded example, which needs no key, and write its report
    Demo(DemoArgs),
    /// Start a suite from a server, a catalog, a skill, a plugin, a command-line tool or an AGENTS.md
    #[command(
        after_help = "Examples:\n  pickrate init -- python server.py\n  pickrate init https://example.com/mcp -o evals\n  pickrate init skills/proofs\n  pickrate init --cli acme\n  pickrate init AGENTS.md"
    )]
    Init(InitArgs),
    /// Write prompts or tasks from eval cases, conversation logs, a run or a repository's history
    #[command(
        after_help = "Examples:\n  pickrate import evals -o prompts.yaml\n  pickrate import ~/.codex/sessions --subject acme -o prompts.yaml\n  pickrate import --git . --test pytest -o tasks.yaml"
    )]
    Import(ImportArgs),
    /// Save a live server's catalog, or check that it has not changed
    #[command(
        after_help = "Examples:\n  pickrate record -o acme.json -- python server.py\n  pickrate record -o acme.json --check --from .mcp.json acme"
    )]
    Record(RecordArgs),
    /// Log in to a hosted server that uses OAuth, for `init`, `record` and live calls
    #[command(after_help = "Examples:\n  pickrate login https://mcp.example.com/mcp")]
    Login(LoginArgs),
    /// Forget a server's OAuth token
    #[command(after_help = "Examples:\n  pickrate logout https://mcp.example.com/mcp")]
    Logout {
        /// The server's address
        url: String,
    },
    /// Check the wording of a server, skill, plugin or AGENTS.md
    #[command(
        after_help = "Examples:\n  pickrate lint acme.json --max-warn 0\n  pickrate lint --why no-hints"
    )]
    Lint(LintArgs),
    /// Try queries in harnesses' tool searches, with no key
    #[command(
        after_help = "Examples:\n  pickrate search --offline --queries queries.tsv\n  pickrate search --from-job --instructions new.md"
    )]
    Search(SearchArgs),
    /// Show what each harness lets the model see of a server, skill or plugin, with no key
    #[command(after_help = "Example:\n  pickrate see acme.json --results")]
    See(SeeArgs),
    /// Run a suite
    #[command(
        after_help = "Examples:\n  pickrate run --model sim --repeats 1\n  pickrate run --dry-run\n  pickrate run --gate --budget 20 -o summary.md"
    )]
    Run(RunArgs),
    /// Compare the control with a new wording, and stop as soon as there is a verdict
    #[command(
        after_help = "Examples:\n  pickrate ab --instructions new.md\n  pickrate ab --against main\n  pickrate ab --without\n  pickrate ab --catalog next.json --renamed old_name=new_name"
    )]
    Ab(AbArgs),
    /// Find a better wording, and prove it on prompts that it never saw
    #[command(
        after_help = "Examples:\n  pickrate tune --proposer anthropic/claude-haiku-5-5 --budget 20\n  pickrate tune --candidate a.md b.md --dry-run"
    )]
    Tune(TuneArgs),
    /// Finish a job from its frozen inputs, and try its failed runs again
    #[command(after_help = "Example:\n  pickrate resume --budget 40")]
    Resume(ResumeArgs),
    /// Stop a running job; it can be resumed
    Cancel(JobArg),
    /// Ask the judge about unjudged runs, or apply changed metrics, without running an agent
    #[command(after_help = "Example:\n  pickrate rescore --suite .")]
    Rescore(RescoreArgs),
    /// Pin what `run --gate` compares with
    #[command(subcommand)]
    Baseline(BaselineCommand),
    /// Find the harness release at which a rate fell
    #[command(after_help = "Examples:\n  pickrate bisect claude-code@2.1.296 claude-code@2.1.358")]
    Bisect(BisectArgs),
    /// Check one job against another, as the gate would, or compare two agents
    #[command(
        after_help = "Examples:\n  pickrate compare baseline.json a1b2c3d4\n  pickrate compare --agents sonnet haiku"
    )]
    Compare(CompareArgs),
    /// List jobs, the latest first, or name or delete them
    #[command(
        after_help = "Examples:\n  pickrate jobs name a1b2c3d4 \"before the rename\"\n  pickrate jobs prune --older-than 90d"
    )]
    Jobs {
        #[command(subcommand)]
        command: Option<JobsCommand>,
    },
    /// Print or write a job's results
    #[command(after_help = "Example:\n  pickrate report -o report.html -o runs.csv")]
    Report(ReportArgs),
    /// Write a job's runs as ATIF, a file each, for trace viewers and notebooks
    #[command(after_help = "Example:\n  pickrate export -o traces")]
    Export {
        #[command(flatten)]
        job: JobArg,
        /// The folder to write them in
        #[arg(short, long, value_name = "FOLDER")]
        output: PathBuf,
    },
    /// Print one run's transcript and score
    Show {
        /// JOB-NUMBER, or a number in the latest job
        run: RunId,
        /// Print only the agent's changes, as a patch that `git apply` takes
        #[arg(long)]
        diff: bool,
    },
    /// Serve every job's report, live progress, comparisons and trends to a browser
    View(ViewArgs),
    /// Answer the judge's questions yourself for a sample of runs, to learn how far it can be trusted
    #[command(
        after_help = "Examples:\n  pickrate label --by me\n  pickrate label --export labels.csv --count 40"
    )]
    Label(LabelArgs),
    /// List the harnesses and which of them CI has run for real, or check one
    Images(ImagesArgs),
    /// Make the runs of any job in the database, until stopped
    #[command(
        after_help = "Example:\n  pickrate worker --db postgres://db.example.com/pickrate -j 16"
    )]
    Worker(WorkerArgs),
    /// Check the engine, images, database and keys, and make a simulated run of each harness
    Doctor(DoctorArgs),
    /// Remove this database's orphaned containers, and pickrate's images that no live job uses
    Clean {
        /// Where to look. In Kubernetes, only Pods are removed
        #[arg(long, default_value = "docker")]
        sandbox: Sandbox,
    },
    /// Print the JSON Schema of a file that you write, for your editor
    #[command(after_help = "Example:\n  pickrate schema > suite.schema.json")]
    Schema {
        #[arg(default_value = "suite")]
        of: SchemaOf,
    },
    /// Print a shell's completions
    #[command(after_help = "Example:\n  source <(pickrate completions bash)")]
    Completions { shell: clap_complete::Shell },
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum SchemaOf {
    Suite,
    Replies,
}
