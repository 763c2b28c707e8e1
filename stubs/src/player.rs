//! Plays one run's replies: in the worker, or in a process of its own where a template computes.
//!
//! A template can make values of any size and take any time, and a worker is shared between jobs.

use std::io::{self, BufRead, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use pickrate_core::input::matcher::Fields;
use pickrate_core::server::replies::{PlayError, Played, Player, Replies};
use rustix::process::{Resource, Rlimit, Signal, setrlimit};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};

const MEMORY_BYTES: u64 = 1 << 30;
/// The time limit for answering one call.
const TIME: Duration = Duration::from_secs(20);

/// What a call was answered with, and the state's changes so far.
type Answer = (Result<Played, PlayError>, Fields);

pub(crate) enum GuardedPlayer {
    Here(Player),
    /// The replies need a process of their own, which is started at the first call.
    Unstarted(Replies, u64),
    Apart(Process),
    Failed,
}

pub(crate) struct Process {
    child: Child,
    input: ChildStdin,
    output: Lines<BufReader<ChildStdout>>,
}

impl GuardedPlayer {
    pub(crate) fn new(replies: Replies, seed: u64) -> Self {
        if replies.computes() {
            Self::Unstarted(replies, seed)
        } else {
            Self::Here(Player::new(replies, seed))
        }
    }

    pub(crate) async fn call(
        &mut self,
        tool: &str,
        arguments: &Value,
    ) -> Result<(Played, Fields), String> {
        let (next, answer) = match std::mem::replace(self, Self::Failed) {
            Self::Here(mut player) => {
                let answer = (player.call(tool, arguments), player.changes());
                (Self::Here(player), answer)
            }
            Self::Failed => return Err("a template has failed in this run already".into()),
            Self::Unstarted(replies, seed) => {
                let started = Process::start(&replies, seed).await;
                let process = started
                    .map_err(|error| format!("the templates could not be started: {error}"))?;
                process.ask(tool, arguments).await?
            }
            Self::Apart(process) => process.ask(tool, arguments).await?,
        };
        *self = next;
        Ok((answer.0.map_err(|error| error.to_string())?, answer.1))
    }
}

impl Process {
    async fn start(replies: &Replies, seed: u64) -> io::Result<Self> {
        // On Linux, `/proc/self/exe` still works after an upgrade has replaced the executable.
        let mut command = match cfg!(target_os = "linux") {
            true => Command::new("/proc/self/exe"),
            false => Command::new(std::env::current_exe()?),
        };
        command.args(["internal", "replies"]).env_clear().process_group(0).kill_on_drop(true);
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let pipes = child.stdin.take().zip(child.stdout.take());
        let (mut input, output) = pipes.ok_or_else(|| io::Error::other("it has no pipes"))?;
        input.write_all(&line(&(replies, seed))?).await?;
        Ok(Self { child, input, output: BufReader::new(output).lines() })
    }

    async fn ask(
        mut self,
        tool: &str,
        arguments: &Value,
    ) -> Result<(GuardedPlayer, Answer), String> {
        let exchange = async {
            self.input.write_all(&line(&(tool, arguments)).ok()?).await.ok()?;
            serde_json::from_str(&self.output.next_line().await.ok()??).ok()
        };
        match tokio::time::timeout(TIME, exchange).await {
            Ok(Some(answer)) => Ok((GuardedPlayer::Apart(self), answer)),
            // `wait` does not hang, since the process ends when its input is closed.
            Ok(None) => {
                drop(self.input);
                Err(self.child.wait().await.map_or_else(|error| error.to_string(), why_it_ended))
            }
            Err(_) => Err(format!("a template went over the limit of {} s", TIME.as_secs())),
        }
    }
}

/// Why the process gave no answer. A Rust program aborts when it is refused memory.
fn why_it_ended(status: ExitStatus) -> String {
    match status.signal() == Some(Signal::ABORT.as_raw()) {
        true => format!("a template went over the limit of {} GiB of memory", MEMORY_BYTES >> 30),
        false => format!("the process that runs the templates ended early, with {status}"),
    }
}

fn line(value: &impl serde::Serialize) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(value)?;
    line.push(b'\n');
    Ok(line)
}

/// The child process, `pickrate internal replies`. It ends when its input does, or at its limit on
/// CPU time if its worker has died.
pub fn play_replies() -> io::Result<()> {
    for (resource, most) in
        [(Resource::Data, MEMORY_BYTES), (Resource::Cpu, 600), (Resource::Core, 0)]
    {
        // This fails only where a lower limit is in force already.
        let _ = setrlimit(resource, Rlimit { current: Some(most), maximum: Some(most) });
    }
    let mut lines = io::stdin().lock().lines();
    let (replies, seed) = serde_json::from_str(&lines.next().transpose()?.unwrap_or_default())?;
    let mut player = Player::new(replies, seed);
    for call in lines {
        let (tool, arguments): (String, Value) = serde_json::from_str(&call?)?;
        let answer: Answer = (player.call(&tool, &arguments), player.changes());
        io::stdout().write_all(&line(&answer)?)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_abort_is_blamed_on_memory() {
        let by = |signal: Signal| why_it_ended(ExitStatus::from_raw(signal.as_raw()));
        assert_eq!(by(Signal::ABORT), "a template went over the limit of 1 GiB of memory");
        assert!(by(Signal::KILL).ends_with("ended early, with signal: 9 (SIGKILL)"));
    }
}
