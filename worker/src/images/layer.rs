//! The files that one step adds to an image.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use pickrate_core::digest;
use pickrate_core::folder::{self, Folder};
use sha2::{Digest, Sha256};
use tar::{EntryType, Header};
use walkdir::WalkDir;

/// What an image is built from, beside its Dockerfile.
pub(super) trait Context: Send + 'static {
    /// Writes a tar archive with `dockerfile` in it.
    fn write_context(&self, dockerfile: &str, to: impl Write) -> io::Result<()>;
}

/// The entries, keyed by absolute path in the image. Their parent folders are implied.
#[derive(Default)]
pub(super) struct Layer(BTreeMap<String, Entry>);

enum Entry {
    Copy(PathBuf),
    Text(String),
    Link(String),
    /// An empty folder that anyone may write in.
    ScratchFolder,
}

impl Layer {
    pub(super) fn of_folder(folder: &Path, at: &str) -> io::Result<Self> {
        let mut layer = Self::default();
        for entry in WalkDir::new(folder).min_depth(1) {
            let entry = entry?;
            let within = entry.path().strip_prefix(folder).map_err(io::Error::other)?;
            let path = format!("{at}/{}", within.display());
            match entry.file_type() {
                kind if kind.is_dir() => {}
                kind if kind.is_symlink() => {
                    layer.link(&path, &fs::read_link(entry.path())?.to_string_lossy())
                }
                _ => layer.copy(path, entry.into_path()),
            }
        }
        Ok(layer)
    }

    pub(super) fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    pub(super) fn copy(&mut self, path: String, from: PathBuf) {
        self.0.insert(path, Entry::Copy(from));
    }

    pub(super) fn text(&mut self, path: &str, text: &str) {
        self.0.insert(path.to_owned(), Entry::Text(text.to_owned()));
    }

    pub(super) fn link(&mut self, path: &str, target: &str) {
        self.0.insert(path.to_owned(), Entry::Link(target.to_owned()));
    }

    pub(super) fn scratch_folder(&mut self, path: &str) {
        self.0.insert(path.to_owned(), Entry::ScratchFolder);
    }

    pub(super) fn digest(&self) -> io::Result<String> {
        let mut parts = Vec::new();
        for (path, entry) in &self.0 {
            let content = match entry {
                Entry::Copy(from) => sha256(from)?,
                Entry::Text(text) => text.clone(),
                Entry::Link(target) => target.clone(),
                Entry::ScratchFolder => String::new(),
            };
            parts.extend([path.clone(), content]);
        }
        Ok(digest::hex(&parts.iter().map(String::as_bytes).collect::<Vec<_>>()))
    }
}

/// The layer's files lie below `root/`.
impl Context for Layer {
    fn write_context(&self, dockerfile: &str, to: impl Write) -> io::Result<()> {
        let text = |text: &str| header(EntryType::Regular, 0o644, text.len() as u64);
        let mut tar = tar::Builder::new(to);
        tar.append_data(&mut text(dockerfile), "Dockerfile", dockerfile.as_bytes())?;
        let folders: BTreeSet<&Path> =
            self.0.keys().flat_map(|path| Path::new(path).ancestors().skip(1)).collect();
        for folder in folders {
            tar.append_data(
                &mut header(EntryType::Directory, 0o755, 0),
                format!("root{}", folder.display()),
                io::empty(),
            )?;
        }
        for (path, entry) in &self.0 {
            let path = format!("root{path}");
            match entry {
                Entry::Copy(from) => {
                    let file = File::open(from)?;
                    let about = file.metadata()?;
                    let mode = if about.permissions().mode() & 0o111 == 0 { 0o644 } else { 0o755 };
                    tar.append_data(
                        &mut header(EntryType::Regular, mode, about.len()),
                        path,
                        file,
                    )?;
                }
                Entry::Text(content) => {
                    tar.append_data(&mut text(content), path, content.as_bytes())?
                }
                Entry::Link(target) => {
                    tar.append_link(&mut header(EntryType::Symlink, 0o777, 0), path, target)?
                }
                Entry::ScratchFolder => tar.append_data(
                    &mut header(EntryType::Directory, 0o1777, 0),
                    path,
                    io::empty(),
                )?,
            }
        }
        tar.into_inner()?.flush()
    }
}

/// A task's own folder, as it is.
impl Context for Folder {
    fn write_context(&self, dockerfile: &str, to: impl Write) -> io::Result<()> {
        let mut context = self.clone();
        context.insert("Dockerfile", folder::Entry::text(dockerfile));
        let mut tar = tar::Builder::new(to);
        for (path, entry) in context.entries() {
            match entry {
                folder::Entry::File { content, mode } => {
                    let bytes = content
                        .bytes()
                        .ok_or_else(|| io::Error::other(format!("`{path}` is missing")))?;
                    tar.append_data(
                        &mut header(EntryType::Regular, mode.bits(), bytes.len() as u64),
                        path,
                        &bytes[..],
                    )
                }
                folder::Entry::Link(target) => {
                    tar.append_link(&mut header(EntryType::Symlink, 0o777, 0), path, target)
                }
                folder::Entry::EmptyFolder => {
                    tar.append_data(&mut header(EntryType::Directory, 0o755, 0), path, io::empty())
                }
            }?;
        }
        tar.into_inner()?.flush()
    }
}

fn header(kind: EntryType, mode: u32, size: u64) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_size(size);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(0);
    header
}

pub(super) fn sha256(path: &Path) -> io::Result<String> {
    let mut file = File::open(path)?;
    let mut hasher = Sha256::new();
    let mut buffer = vec![0; 1 << 18];
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hex::encode(hasher.finalize())),
            read => hasher.update(&buffer[..read]),
        }
    }
}

/// The shared libraries and the loader that `programs` need. A static program needs none.
pub(super) fn libraries(programs: &[PathBuf]) -> io::Result<BTreeSet<PathBuf>> {
    let listing = Command::new("ldd")
        .args(programs)
        .output()
        .map_err(|error| io::Error::other(format!("ldd: {error}")))?;
    let listing = String::from_utf8_lossy(&listing.stdout);
    let paths =
        listing.lines().filter(|line| line.starts_with('\t')).flat_map(str::split_whitespace);
    Ok(paths.filter(|word| word.starts_with('/')).map(PathBuf::from).collect())
}
