//! Fetches a run's files from the worker, and writes them.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::{fs, io};

use hyper::client::conn::http2::SendRequest;
use pickrate_core::folder::{Entry, Mode};

use crate::tunnel::{self, Body, Orders, tell};

/// Gives the files in `orders` their bytes.
pub(crate) async fn fetch(orders: &Orders, worker: &SendRequest<Body>) -> io::Result<()> {
    if orders.contents().next().is_none() {
        return Ok(());
    }
    let all = tell(worker, tunnel::FILES, &()).await?;
    let mut rest = &all[..];
    for content in orders.contents() {
        let own = rest.split_off(..content.size());
        content.fill(own.ok_or_else(|| io::Error::other("the worker sent too few bytes"))?.into());
    }
    Ok(())
}

/// Writes an entry and its parent folders, in place of any file or link that is there.
pub(crate) fn write(path: &Path, entry: &Entry) -> io::Result<()> {
    match entry {
        Entry::File { content, mode } => {
            let bytes = content.bytes().ok_or_else(|| io::Error::other("it was not fetched"))?;
            write_bytes(path, bytes, *mode)
        }
        Entry::Link(target) => {
            make_room(path).and_then(|()| std::os::unix::fs::symlink(target, path))
        }
        Entry::EmptyFolder => fs::create_dir_all(path),
    }
}

pub(crate) fn write_text(path: &Path, text: &str) -> io::Result<()> {
    write_bytes(path, text.as_bytes(), Mode::USUAL.for_running(text.as_bytes()))
}

fn write_bytes(path: &Path, bytes: &[u8], mode: Mode) -> io::Result<()> {
    make_room(path)?;
    fs::write(path, bytes)?;
    fs::set_permissions(path, fs::Permissions::from_mode(mode.bits()))
}

fn make_room(path: &Path) -> io::Result<()> {
    // Usually nothing is there. If something cannot be removed, the write says so.
    drop(fs::remove_file(path));
    path.parent().map_or(Ok(()), fs::create_dir_all)
}
