//! Runs a suite's command to its end, within a time.

use std::io::{self, Read};
use std::time::Duration;

use pickrate_core::text;
use pickrate_core::workspace::Ran;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::process::Command;

const TAIL_BYTES: usize = 2_000;

/// What it leaves running in the background stays, unless it runs out of time or is abandoned.
pub(crate) async fn run(mut command: Command, time: Duration) -> io::Result<Ran> {
    let (reader, writer) = io::pipe()?;
    let mut child = command.process_group(0).stdout(writer.try_clone()?).stderr(writer).spawn()?;
    drop(command);
    let mut group = Group(child.id().and_then(|id| Pid::from_raw(id as i32)));
    let mut output = pipe::Receiver::from_owned_fd(reader.into())?;
    let (mut buffer, mut tail, mut open) = (vec![0; 64 * 1024], Vec::new(), true);
    let mut keep = |bytes: &[u8]| {
        tail.extend_from_slice(bytes);
        tail.drain(..tail.len().saturating_sub(TAIL_BYTES));
    };
    let mut deadline = std::pin::pin!(tokio::time::sleep(time));
    let status = loop {
        tokio::select! {
            read = output.read(&mut buffer), if open => {
                let read = read?;
                keep(&buffer[..read]);
                open = read > 0;
            }
            status = child.wait() => {
                group.0 = None;
                break status?.code();
            }
            () = &mut deadline => break None,
        }
    };
    let mut rest = std::fs::File::from(output.into_nonblocking_fd()?);
    let read = rest.read(&mut buffer).unwrap_or(0);
    keep(&buffer[..read]);
    // A server that it started would die of a closed pipe.
    let mut rest = pipe::Receiver::from_file(rest)?;
    tokio::spawn(async move { tokio::io::copy(&mut rest, &mut tokio::io::sink()).await });
    Ok(Ran { status, output: String::from_utf8_lossy(&tail).into_owned() })
}

struct Group(Option<Pid>);

impl Drop for Group {
    fn drop(&mut self) {
        self.0.iter().for_each(|group| _ = kill_process_group(*group, Signal::KILL));
    }
}

/// How a command that had to succeed did not.
pub(crate) fn flaw(ran: &io::Result<Ran>) -> Option<String> {
    let (how, output) = match ran {
        Ok(Ran { status: Some(0), .. }) => return None,
        Ok(Ran { status: Some(status), output }) => {
            (format!("exited with status {status}"), output)
        }
        Ok(Ran { status: None, output }) => ("was killed, or took too long".to_owned(), output),
        Err(error) => return Some(format!("could not be started: {error}")),
    };
    Some(if output.trim().is_empty() {
        how
    } else {
        format!("{how}: {}", text::brief(output, TAIL_BYTES))
    })
}
