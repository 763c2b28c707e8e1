//! The things that only Linux can do for the relay. Elsewhere it runs only in the process
//! sandbox, which isolates nothing.

use std::io;

/// Keeps the agent, which runs as the same user, from opening the tunnel through `/proc`.
pub(crate) fn hide_streams() -> io::Result<()> {
    #[cfg(target_os = "linux")]
    rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable)?;
    Ok(())
}

/// A process whose parent has ended becomes the relay's child, so that the relay can end it.
pub(crate) fn adopt_orphans() -> io::Result<()> {
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    Ok(())
}

/// Goes on as this user and group. Root stays the saved user, so the relay can return to it, and what it starts cannot.
pub(crate) fn act_as(user: u32, group: u32, other_groups: &[u32]) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    {
        use rustix::process::{Gid, Uid};
        use rustix::thread::{set_thread_groups, set_thread_res_gid, set_thread_res_uid};
        set_thread_res_uid(Uid::ROOT, Uid::ROOT, Uid::ROOT)?;
        set_thread_groups(&Vec::from_iter(other_groups.iter().copied().map(Gid::from_raw)))?;
        let [user, root] = [user, 0].map(Uid::from_raw);
        let group = Gid::from_raw(group);
        set_thread_res_gid(group, group, group)?;
        set_thread_res_uid(user, user, root)?;
    }
    #[cfg(not(target_os = "linux"))]
    let _ = (user, group, other_groups);
    hide_streams()
}
