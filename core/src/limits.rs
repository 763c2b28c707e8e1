//! The bounds on input and on what a run may produce that `docs/limits.md` states for users.

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

/// Any one file that a suite is made of.
pub const FILE_BYTES: usize = 16 * MIB;
/// A baseline's file. One of format 1 holds the bytes of every workspace.
pub const BASELINE_BYTES: usize = 512 * MIB;
pub const YAML_DEPTH: usize = 64;
/// Values in a YAML file once its aliases are expanded.
pub const YAML_VALUES: usize = 1_000_000;
/// Text in a YAML file once its aliases are expanded.
pub const YAML_TEXT_BYTES: usize = 2 * FILE_BYTES;

pub const PROMPTS: usize = 50_000;
pub const PROMPT_BYTES: usize = 512 * KIB;
/// The messages in a prompt's `then`, and those that a simulated user may write.
pub const FOLLOW_UPS: usize = 20;
pub const SIMULATED_FOLLOW_UPS: usize = 5;
/// The files of one skill or plugin, or of a server that runs inside the container.
pub const SUBJECT_BYTES: usize = 32 * MIB;
/// One line of a conversation log.
pub const LOG_LINE_BYTES: usize = 64 * MIB;
pub const TOOLS_A_SERVER: usize = 2_000;
pub const DECOYS: usize = 1_000;
pub const VARIANTS: usize = 100;
pub const RUNS_A_JOB: usize = 1_000_000;
pub const TURNS: u32 = 1_000;
/// Checks in one metric, counting those of the metrics it refers to.
pub const CHECKS_A_METRIC: usize = 1_000;

pub const QUERIES: usize = 100_000;
pub const QUERY_BYTES: usize = 64 * KIB;

/// One request from a harness to the model.
pub const REQUEST_BYTES: usize = 32 * MIB;
/// One reply from the model, as sent, with any stream framing.
pub const REPLY_BYTES: usize = 32 * MIB;
/// One message from a harness to a stub.
pub const MCP_MESSAGE_BYTES: usize = 4 * MIB;
/// One message from a live server.
pub const LIVE_MESSAGE_BYTES: usize = 64 * MIB;
/// What a harness may print in one run.
pub const HARNESS_OUTPUT_BYTES: usize = 64 * MIB;
/// Model requests of every kind that a run may make for each turn it is allowed.
pub const REQUESTS_A_TURN: u32 = 10;
/// Searches and tool calls in one run.
pub const ACTIONS_A_RUN: usize = 5_000;

/// One text, argument list or result in a transcript. The final reply is always kept whole.
pub const TRANSCRIPT_ITEM_BYTES: usize = 64 * KIB;
/// All such items in one transcript.
pub const TRANSCRIPT_BYTES: usize = 8 * MIB;

/// A result that a `replies` file makes.
pub const RESULT_BYTES: usize = 16 * MIB;
/// A stub's state, as JSON.
pub const STATE_BYTES: usize = 4 * MIB;

/// The entries, at any depth, that are taken from one folder.
pub const FILES_A_FOLDER: usize = 100_000;
/// The distinct files of all of a suite's workspaces.
pub const WORKSPACE_BYTES: usize = 512 * MIB;
/// The start of a workspace's file that a check sees.
pub const CHECKED_FILE_BYTES: usize = MIB;
/// Files and commands that the checks on one prompt look at.
pub const INSPECTIONS: usize = 20;
/// The paths that are kept of those that a run changed.
pub const CHANGED_PATHS: usize = 10_000;
/// A run's diff. Files that do not fit are left out of it whole, so that the rest still applies.
pub const DIFF_BYTES: usize = MIB;
/// What is carried from an agent's container to that of a Harbor task's verifier.
pub const ARTIFACT_BYTES: usize = 64 * MIB;
