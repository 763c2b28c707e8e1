//! Runs a suite's command to its end, within a time.

use std::io;
use std::time::Duration;

use pickrate_core::task::workspace::Ran;
use pickrate_core::text;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::net::unix::pipe;
use tokio::process::Command;

use crate::tail::{self, Tail};

/// Runs `command` for up to `time`. What it starts in the background keeps running, unless the
/// command runs out of time or is abandoned.
pub async fn run(command: Command, time: Duration) -> io::Result<Ran> {
    run_keeping(tail::BYTES, command, time).await
}

/// The same, keeping this many `bytes` of either end of its output.
pub(crate) async fn run_keeping(
    bytes: usize,
    mut command: Command,
    time: Duration,
) -> io::Result<Ran> {
    let (reader, writer) = io::pipe()?;
    let mut child = command.process_group(0).stdout(writer.try_clone()?).stderr(writer).spawn()?;
    drop(command);
    let mut group = Group(child.id().and_then(|id| Pid::from_raw(id as i32)));
    let mut tail = Tail::with_the_start(reader, bytes)?;
    let mut open = true;
    let mut deadline = std::pin::pin!(tokio::time::sleep(time));
    let status = loop {
        tokio::select! {
            read = tail.read(), if open => open = read? > 0,
            status = child.wait() => {
                group.0 = None;
                break status?.code();
            }
            () = &mut deadline => break None,
        }
    };
    let (output, rest) = tail.finish()?;
    // Keep draining the pipe: a server that the command started would die if it were closed.
    let mut rest = pipe::Receiver::from_file(rest)?;
    tokio::spawn(async move { tokio::io::copy(&mut rest, &mut tokio::io::sink()).await });
    Ok(Ran { status, output })
}

struct Group(Option<Pid>);

impl Drop for Group {
    fn drop(&mut self) {
        self.0.iter().for_each(|group| _ = kill_process_group(*group, Signal::KILL));
    }
}

/// Says how a command failed, with what was kept of its output. `None` if it succeeded.
pub fn flaw(ran: &io::Result<Ran>) -> Option<String> {
    let (how, output) = match ran {
        Ok(Ran { status: Some(0), .. }) => return None,
        Ok(Ran { status: Some(status), output }) => {
            (format!("exited with status {status}"), output)
        }
        Ok(Ran { status: None, output }) => ("was killed, or took too long".to_owned(), output),
        Err(error) => return Some(format!("could not be started: {error}")),
    };
    Some(if output.trim().is_empty() { how } else { format!("{how}: {}", text::one_line(output)) })
}
