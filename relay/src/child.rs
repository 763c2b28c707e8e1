//! The harness as the relay's child: its files, its output, and how it ends.

use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::path::Path;

use std::{fs, io};

use pickrate_core::harness::Launch;
use pickrate_core::limits;
use rustix::process::{Pid, Signal, WaitOptions, WaitStatus, getpid, kill_process_group};
use tokio::io::AsyncWriteExt;
use tokio::net::unix::pipe;
use tokio::signal::unix::{SignalKind, signal};

use crate::files;
use crate::site::Site;
use crate::tail::Tail;
use crate::tunnel::Exit;

pub(crate) struct Child {
    pid: Pid,
    output: Tail,
    exits: tokio::signal::unix::Signal,
}

impl Child {
    pub(crate) fn start(launch: &Launch, site: &Site) -> io::Result<Self> {
        let (program, args) =
            launch.command.split_first().ok_or_else(|| io::Error::other("the command is empty"))?;
        let (prompt, mut to_child) =
            io::pipe().and_then(|(read, write)| Ok((read, sender(write)?)))?;
        let (from_child, output) = io::pipe()?;
        let exits = signal(SignalKind::child())?;
        let mut command = site.command(program);
        command.args(args).envs(&launch.env).process_group(0);
        if let Some(programs) = &launch.programs {
            let path = launch.env.get("PATH").cloned().or(std::env::var("PATH").ok());
            command.env("PATH", format!("{programs}:{}", path.unwrap_or_default()));
        }
        let child = command.stdin(prompt).stdout(output.try_clone()?).stderr(output).spawn();
        let child = child.map_err(|error| io::Error::other(format!("{program}: {error}")))?;
        // When memory runs out, the kernel is to choose the harness and not the relay.
        drop(fs::write(format!("/proc/{}/oom_score_adj", child.id()), "1000"));
        let stdin = launch.stdin.clone();
        tokio::spawn(async move { to_child.write_all(stdin.as_bytes()).await });
        Ok(Self { pid: Pid::from_child(&child), output: Tail::of(from_child)?, exits })
    }

    /// Waits for the harness to end, and kills it if `stop` comes first or it prints too much.
    pub(crate) async fn wait(mut self, stop: impl Future) -> io::Result<Exit> {
        let mut stop = std::pin::pin!(stop);
        let mut stopped = false;
        let mut open = true;
        let mut printed = 0;
        let status = loop {
            tokio::select! {
                read = self.output.read(), if open => {
                    let read = read?;
                    printed += read;
                    open = read > 0 && printed <= limits::HARNESS_OUTPUT_BYTES;
                }
                _ = &mut stop, if !stopped => stopped = true,
                _ = self.exits.recv() => if let Some(status) = reap(self.pid) { break status },
            }
            if stopped || printed > limits::HARNESS_OUTPUT_BYTES {
                let _ = kill_process_group(self.pid, Signal::KILL);
            }
        };
        Ok(Exit {
            how: match status.terminating_signal() {
                Some(signal) => format!("was killed by signal {signal}"),
                None => format!("exited with status {}", status.exit_status().unwrap_or_default()),
            },
            succeeded: status.exit_status() == Some(0),
            output: self.output.finish()?.0,
            flooded: printed > limits::HARNESS_OUTPUT_BYTES,
            out_of_memory: cgroup_counted(
                "oom_kill",
                ["memory.events", "memory/memory.oom_control"],
            ),
            out_of_processes: cgroup_counted("max", ["pids.events", "pids/pids.events"]),
        })
    }
}

pub(crate) fn install(launch: &Launch, site: &Site) -> io::Result<()> {
    let place = |path: &str| site.place(path);
    launch.removed.iter().for_each(|path| files::remove(&place(path)));
    launch.files.iter().try_for_each(|(path, text)| files::write_text(&place(path), text))?;
    launch.installed.entries().try_for_each(|(path, entry)| files::write(&place(path), entry))?;
    for (path, text) in &launch.appended {
        let mut file = fs::File::options().append(true).create(true).open(place(path))?;
        let gap = if file.metadata()?.len() > 0 { "\n\n" } else { "" };
        io::Write::write_all(&mut file, format!("{gap}{text}\n").as_bytes())?;
    }
    let installed = launch.installed.entries().map(|(path, _)| path);
    site.hand_over(launch.files.keys().chain(installed).map(|path| place(path)));
    Ok(())
}

fn sender(pipe: impl Into<OwnedFd>) -> io::Result<pipe::Sender> {
    pipe::Sender::from_owned_fd(pipe.into())
}

/// Reaps every child that has ended, and returns the harness's status if it is among them. Orphans become the relay's
/// children, and count against the limit on processes.
fn reap(harness: Pid) -> Option<WaitStatus> {
    let ended = std::iter::from_fn(|| rustix::process::wait(WaitOptions::NOHANG).ok().flatten());
    ended.filter(|(pid, _)| *pid == harness).map(|(_, status)| status).last()
}

/// Whether a counter of the container's cgroup, in version 2 or 1, is above zero. Outside a container
/// the counters would be the whole machine's.
fn cgroup_counted(counter: &str, files: [&str; 2]) -> bool {
    let counted = |line: &str| {
        line.split_once(' ').is_some_and(|(name, count)| name == counter && count != "0")
    };
    let read = |file| fs::read_to_string(Path::new("/sys/fs/cgroup").join(file)).ok();
    getpid().is_init() && files.into_iter().filter_map(read).any(|text| text.lines().any(counted))
}
