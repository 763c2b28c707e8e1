//! Carries a run's files from the worker and to it, and writes them.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::{fs, io};

use bytes::BytesMut;
use http_body_util::BodyExt;
use hyper::client::conn::http2::SendRequest;
use pickrate_core::folder::{Content, Entry, Folder, Mode};

use crate::tunnel::{Body, post, post_bytes};

/// Gives `contents` their bytes, which the worker sends from `path` one after another.
pub(crate) async fn fetch(
    contents: Vec<&Content>,
    path: &str,
    worker: &SendRequest<Body>,
) -> io::Result<()> {
    if contents.is_empty() {
        return Ok(());
    }
    let mut body = post(worker, path, &()).await?.into_body();
    let mut received = BytesMut::new();
    for content in contents {
        while received.len() < content.size() {
            let frame = body
                .frame()
                .await
                .ok_or_else(|| io::Error::other("the worker sent too few bytes"))?;
            received.extend_from_slice(
                &frame.map_err(io::Error::other)?.into_data().unwrap_or_default(),
            );
        }
        content.fill(received.split_to(content.size())[..].into());
    }
    Ok(())
}

/// Posts a line with the JSON of `folder`, and then the bytes of its files.
pub(crate) async fn send(
    folder: &Result<Folder, String>,
    path: &str,
    worker: &SendRequest<Body>,
) -> io::Result<()> {
    let mut body = serde_json::to_vec(folder)?;
    body.push(b'\n');
    let contents = folder.iter().flat_map(Folder::files).filter_map(|(_, content)| content.bytes());
    contents.for_each(|bytes| body.extend_from_slice(bytes));
    post_bytes(worker, path, body).await.map(drop)
}

/// Removes whatever is at `path`. If it cannot be removed, a write there says so.
pub(crate) fn remove(path: &Path) {
    drop(fs::remove_file(path).or_else(|_| fs::remove_dir_all(path)));
}

/// Like [`write`], where the agent has been: it may have put a link, a file or a closed folder in the way.
pub(crate) fn replace(root: &Path, path: &str, entry: Option<&Entry>) -> io::Result<()> {
    let mut place = root.to_owned();
    for part in Path::new(path) {
        match place.symlink_metadata() {
            Ok(about) if about.is_dir() => {
                drop(fs::set_permissions(
                    &place,
                    fs::Permissions::from_mode(about.permissions().mode() | 0o700),
                ));
            }
            _ if entry.is_none() => return Ok(()),
            _ => remove(&place),
        }
        place.push(part);
    }
    if entry != Some(&Entry::EmptyFolder) {
        remove(&place);
    }
    entry.map_or(Ok(()), |entry| write(&place, entry))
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
