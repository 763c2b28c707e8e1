//! `builtin`'s shell, which it has only for tasks.

use std::io;
use std::process::Stdio;

use pickrate_core::task::workspace::COMMAND_TIME;
use pickrate_core::wire::{ToolName, ToolResult, ToolSpec};
use serde_json::json;

use crate::shell;

pub(super) const TOOL: &str = "run_in_shell";
/// How much the model sees of either end of a command's output.
const OUTPUT_BYTES: usize = 15_000;

pub(super) fn tool() -> ToolSpec {
    ToolSpec {
        name: ToolName::plain(TOOL),
        description: "Runs a command with `sh` in the project's folder, and gives its output."
            .into(),
        schema: json!({"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]}),
        ..ToolSpec::default()
    }
}

pub(super) async fn run(line: &str) -> io::Result<ToolResult> {
    let mut command = tokio::process::Command::new("sh");
    command.args(["-c", line]).stdin(Stdio::null());
    let ran = shell::run_keeping(OUTPUT_BYTES, command, COMMAND_TIME).await?;
    let ending = ran.status.map_or("was killed".into(), |status| format!("exited with {status}"));
    let text = format!("{}\n[It {ending}.]", ran.output.trim_end());
    Ok(ToolResult { text, is_error: ran.status != Some(0), ..ToolResult::default() })
}
