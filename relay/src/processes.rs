//! Ends what an agent left running.

use std::fs;

use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process, waitpid};

/// The relay's children. Orphans are among them, and so every process below it has one of these above it.
pub(crate) fn children() -> Vec<Pid> {
    let child = |entry: fs::DirEntry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let stat = fs::read(entry.path().join("stat")).ok()?;
        // A program's name may hold anything, and is followed by its state and its parent.
        let parent =
            String::from_utf8_lossy(&stat).rsplit(") ").next()?.split(' ').nth(1)?.parse().ok();
        (parent == Some(getpid().as_raw_pid())).then_some(pid)
    };
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(child).collect()
}

/// Kills every process below the relay, but for `spared` and those below them. It takes a loop, since each process
/// that is killed hands its own children up to the relay.
pub(crate) fn kill_all_but(spared: &[Pid]) {
    loop {
        let mut killed = children();
        killed.retain(|pid| !spared.contains(pid) && kill_process(*pid, Signal::KILL).is_ok());
        if killed.is_empty() {
            return;
        }
        for pid in killed {
            let _ = waitpid(Some(pid), WaitOptions::empty());
        }
    }
}
