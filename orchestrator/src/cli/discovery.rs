//! The commands that need no job: `init`, `record`, `search`, `see` and `lint`.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use pickrate_core::discovery::lint::Rule;
use pickrate_core::job::RunId;
use pickrate_core::wire::model::Api;

use super::jobs::renaming;
use super::{Outputs, Sandbox};

#[derive(Args)]
#[command(next_help_heading = "The server")]
pub(crate) struct ServerArgs {
    /// A catalog file or a URL; with --from, a name in that file. `init`, `see` and `lint` also take the folder of a skill or plugin or an AGENTS.md, and `search`, `see` and `lint` a suite
    pub server: Option<String>,
    /// The command that starts a stdio server
    #[arg(last = true, conflicts_with_all = ["server", "from"])]
    pub command: Vec<String>,
    /// Take the server from a file with `mcpServers`, such as .mcp.json
    #[arg(long, value_name = "FILE")]
    pub from: Option<PathBuf>,
    /// Send this HTTP header, as in "X-Api-Key: …"; may repeat
    #[arg(long = "header", short = 'H', value_name = "NAME: VALUE")]
    pub headers: Vec<String>,
    /// Send this bearer token
    #[arg(long, env = "PICKRATE_BEARER_TOKEN", hide_env_values = true, value_name = "TOKEN")]
    pub bearer: Option<String>,
    /// How long to wait for each of a live server's answers
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = time)]
    pub timeout: Duration,
    /// The name that harnesses are given for it, such as plugin:acme:acme [default: its own]
    #[arg(long, alias = "server-name")]
    pub name: Option<String>,
}

#[derive(Args)]
pub(crate) struct InitArgs {
    /// The folder to write the catalog and suite.yaml in
    #[arg(short = 'o', long = "output", alias = "dir", value_name = "FOLDER", default_value = ".")]
    pub folder: PathBuf,
    /// The harness of the suite's agent, as in claude-code or codex@0.177.3 [default: builtin]
    #[arg(long, conflicts_with = "more")]
    pub harness: Option<String>,
    /// Start from a command-line tool, by running PROGRAM --help
    #[arg(long, value_name = "PROGRAM", conflicts_with_all = ["server", "from", "command"])]
    pub cli: Option<PathBuf>,
    /// Have --model draft about this many more indirect prompts for the suite in FOLDER, with some of the other classes
    #[arg(long, value_name = "N", requires = "model", conflicts_with_all = ["server", "from", "command", "cli"])]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=1000))]
    pub more: Option<u16>,
    /// Have PROVIDER/MODEL draft the prompts. A provider of your own is at PICKRATE_<PROVIDER>_BASE_URL
    #[arg(long)]
    pub model: Option<String>,
    /// The API of a provider of your own
    #[arg(long, default_value = "openai-chat", value_parser = api)]
    pub api: Api,
    #[command(flatten)]
    pub server: ServerArgs,
}

#[derive(Args)]
pub(crate) struct ImportArgs {
    /// Files or folders of `claude plugin eval` cases or of Claude Code's and Codex's conversation logs, or skill-creator's evals.json
    #[arg(required_unless_present_any = ["git", "run"], value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Write this run's prompt as a case
    #[arg(long, conflicts_with_all = ["paths", "subject"])]
    pub run: Option<RunId>,
    /// The .yaml, .csv or .jsonl file to write. Only YAML holds checks and follow-ups
    #[arg(short, long, value_name = "FILE")]
    pub output: PathBuf,
    /// The server, skill, plugin or program whose prompts to find in logs [default: that of this folder's suite]
    #[arg(long, value_name = "NAME")]
    pub subject: Option<String>,
    #[command(flatten)]
    pub history: HistoryArgs,
}

#[derive(Args)]
#[command(next_help_heading = "Tasks from a repository's history")]
pub(crate) struct HistoryArgs {
    /// Write a task for each commit whose own tests fail before it and pass with it
    #[arg(long, value_name = "REPO", requires = "test", conflicts_with_all = ["paths", "subject", "run"])]
    pub git: Option<PathBuf>,
    /// The line for the shell that runs the tests
    #[arg(long, value_name = "LINE", requires = "git")]
    pub test: Option<String>,
    /// Take the commits after this one [default: the latest 200]
    #[arg(long, value_name = "REF", requires = "git")]
    pub since: Option<String>,
    /// A container image that has what the tests need
    #[arg(long, requires = "git")]
    pub image: Option<String>,
    /// Take these files for tests too, written as in a .gitignore; may repeat
    #[arg(long, value_name = "PATTERN", requires = "git")]
    pub test_files: Vec<String>,
    /// Have PROVIDER/MODEL turn each message into a request
    #[arg(long, requires = "git")]
    pub model: Option<String>,
    /// The API of a provider of your own
    #[arg(long, default_value = "openai-chat", value_parser = api)]
    pub api: Api,
    /// Where the tests run
    #[arg(long, default_value = "docker")]
    pub sandbox: Sandbox,
    /// Let the tests run on this machine, in the process sandbox
    #[arg(long)]
    pub allow_host: bool,
}

#[derive(Args)]
pub(crate) struct RecordArgs {
    /// The catalog file [default: stdout]
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Write nothing, and exit 1 with a diff if the server has drifted from the file
    #[arg(long, requires = "output")]
    pub check: bool,
    #[command(flatten)]
    pub server: ServerArgs,
}

/// What `search` and `see` share.
#[derive(Args)]
#[command(mut_arg("files", |arg| arg.help("Write the results to a .html, .md or .json file; may repeat")))]
pub(crate) struct StudyArgs {
    /// As in codex or codex@0.169.0; may repeat [default: the suite's, else claude-code and codex]
    #[arg(long = "harness", value_name = "HARNESS")]
    pub harnesses: Vec<String>,
    /// The model's name that harnesses are given, which can decide how they search; may repeat. No model is called
    #[arg(long = "model", value_name = "NAME")]
    pub models: Vec<String>,
    /// Keep only this agent of the suite; may repeat
    #[arg(long = "agent", value_name = "NAME")]
    pub agents: Vec<String>,
    /// Keep only this variant of the suite; may repeat
    #[arg(long = "variant", value_name = "NAME")]
    pub variants: Vec<String>,
    /// Rivals: bundled names, `all`, `none`, catalogs, skills' folders, `mcpServers` files or URLs, each perhaps after NAME=
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    pub decoys: Vec<String>,
    /// Add a variant with these instructions
    #[arg(long, value_name = "FILE")]
    pub instructions: Option<PathBuf>,
    /// Add a variant with this catalog
    #[arg(long, value_name = "FILE")]
    pub catalog: Option<PathBuf>,
    /// What became of a tool in that catalog; `OLD=` if it is gone
    #[arg(long, value_name = "OLD=NEW", requires = "catalog", value_parser = renaming)]
    pub renamed: Vec<(String, Option<String>)>,
    /// Where harnesses run
    #[arg(long, default_value = "docker")]
    pub sandbox: Sandbox,
    /// Let a real harness run in the process sandbox
    #[arg(long)]
    pub allow_host: bool,
    /// Let the suite read files outside its project
    #[arg(long)]
    pub allow_outside: bool,
    #[command(flatten)]
    pub outputs: Outputs,
    #[command(flatten)]
    pub server: ServerArgs,
}

#[derive(Args)]
pub(crate) struct SearchArgs {
    /// Lines of TOOL[,TOOL] <tab> QUERY [<tab> GROUP]; `*` is any tool and `-` none [default: the tools' names]
    #[arg(long, value_name = "FILE")]
    pub queries: Option<PathBuf>,
    /// Take the queries that agents issued in this job [default: the latest]
    #[arg(long, value_name = "JOB", num_args = 0..=1, default_missing_value = "", conflicts_with = "queries")]
    pub from_job: Option<String>,
    /// Use pickrate's own rankers, with no Docker or download: claude-code, codex, grok-build, builtin, bm25
    #[arg(long)]
    pub offline: bool,
    /// Leave the harness's own tools out of the search
    #[arg(long)]
    pub no_builtins: bool,
    /// Exit 1 unless this share of the queries, such as 0.8 or 80%, shortlists a wanted tool in each harness and variant
    #[arg(long, value_name = "SHARE", value_parser = share)]
    pub min_shortlisted: Option<f64>,
    #[command(flatten)]
    pub study: StudyArgs,
}

#[derive(Args)]
pub(crate) struct SeeArgs {
    /// Also probe what the model gets of a tool's result, and where large ones are cut
    #[arg(long)]
    pub results: bool,
    /// Install the skill in this folder; may repeat
    #[arg(long = "skill", value_name = "FOLDER")]
    pub skills: Vec<String>,
    #[command(flatten)]
    pub study: StudyArgs,
}

#[derive(Args)]
pub(crate) struct LintArgs {
    /// Apply only these rules
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = Rule::named)]
    pub rules: Vec<&'static Rule>,
    /// Leave out these rules
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = Rule::named)]
    pub skip: Vec<&'static Rule>,
    /// Exit 1 on more warnings than this
    #[arg(long, value_name = "N")]
    pub max_warn: Option<usize>,
    /// Print every finding, and not only the gravest
    #[arg(long, conflicts_with = "quiet")]
    pub all: bool,
    /// Print only errors
    #[arg(short, long)]
    pub quiet: bool,
    /// Print the reason for a rule, and its source
    #[arg(long, value_name = "RULE", value_parser = Rule::named)]
    pub why: Option<&'static Rule>,
    /// Print every rule
    #[arg(long)]
    pub list_rules: bool,
    #[command(flatten)]
    pub server: ServerArgs,
}

fn time(written: &str) -> Result<Duration, &'static str> {
    let time = written
        .parse()
        .map(Duration::from_secs)
        .ok()
        .or_else(|| humantime::parse_duration(written).ok());
    time.filter(|time| !time.is_zero() && time.as_secs() <= 24 * 3600)
        .ok_or("expected a time of up to 24h, such as 30s")
}

fn api(written: &str) -> Result<Api, String> {
    Api::ALL
        .into_iter()
        .find(|api| api.name() == written)
        .ok_or_else(|| pickrate_core::text::suggest(written, Api::ALL.map(Api::name)))
}

/// A bare number over 1 can only be a percentage.
fn share(written: &str) -> Result<f64, &'static str> {
    let number = written.trim_end_matches('%').parse::<f64>().ok();
    let share = number
        .map(|number| if written.ends_with('%') || number > 1.0 { number / 100.0 } else { number });
    share.filter(|share| (0.0..=1.0).contains(share)).ok_or("expected a share, such as 0.8 or 80%")
}

#[derive(Args)]
pub(crate) struct LoginArgs {
    /// The server's address
    pub url: String,
    /// A client that you registered, for a server that lets none register itself
    #[arg(long, value_name = "ID")]
    pub client_id: Option<String>,
    /// The port of http://127.0.0.1:PORT/callback, to which the browser is sent back [default: any free one]
    #[arg(long)]
    pub port: Option<u16>,
}
