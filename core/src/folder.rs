//! The files that a run gets: a workspace, a skill, a plugin or a server's own.
//!
//! A file is known by the digest of its bytes. Jobs and baselines hold only that, and the store holds the bytes once.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use crate::digest;

/// A file's bytes, or only their digest until [`Content::fill`] is called.
#[derive(Clone, Serialize, Deserialize)]
pub struct Content {
    sha256: String,
    size: usize,
    #[serde(skip)]
    bytes: OnceLock<Arc<[u8]>>,
}

impl Content {
    pub fn new(bytes: impl Into<Arc<[u8]>>) -> Self {
        let bytes = bytes.into();
        Self { sha256: digest::sha256(&bytes), size: bytes.len(), bytes: bytes.into() }
    }

    pub(crate) fn unfilled(sha256: String, size: usize) -> Self {
        Self { sha256, size, bytes: OnceLock::new() }
    }

    pub fn digest(&self) -> &str {
        &self.sha256
    }

    pub fn size(&self) -> usize {
        self.size
    }

    pub fn bytes(&self) -> Option<&Arc<[u8]>> {
        self.bytes.get()
    }

    /// Gives it the bytes that have its digest.
    pub fn fill(&self, bytes: Arc<[u8]>) {
        self.bytes.get_or_init(|| bytes);
    }
}

impl PartialEq for Content {
    fn eq(&self, other: &Self) -> bool {
        self.sha256 == other.sha256
    }
}

impl fmt::Debug for Content {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes with the SHA-256 {}", self.size, self.sha256)
    }
}

/// A file's permission bits. Two are equal if the owner's are, since the others differ between checkouts.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Mode(pub u32);

impl Mode {
    pub const USUAL: Self = Self(0o644);

    pub fn bits(self) -> u32 {
        self.0 & 0o777
    }

    /// This mode, made executable if `bytes` are a script or a program.
    pub fn for_running(self, bytes: &[u8]) -> Self {
        let is_a_program = bytes.starts_with(b"#!") || bytes.starts_with(b"\x7fELF");
        Self(self.bits() | if is_a_program { (self.0 & 0o444) >> 2 } else { 0 })
    }
}

impl PartialEq for Mode {
    fn eq(&self, other: &Self) -> bool {
        self.0 & 0o700 == other.0 & 0o700
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Entry {
    File {
        content: Content,
        mode: Mode,
    },
    /// A symbolic link, by its relative target.
    Link(String),
    EmptyFolder,
}

impl Entry {
    pub fn file(bytes: impl Into<Arc<[u8]>>, mode: Mode) -> Self {
        let bytes = bytes.into();
        Self::File { mode: mode.for_running(&bytes), content: Content::new(bytes) }
    }

    pub fn text(text: &str) -> Self {
        Self::file(text.as_bytes(), Mode::USUAL)
    }

    pub fn content(&self) -> Option<&Content> {
        if let Self::File { content, .. } = self { Some(content) } else { None }
    }
}

/// Entries by their paths. None lies below another, so nothing is ever written through a link. A clone is cheap.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Folder(Arc<BTreeMap<String, Entry>>);

impl Folder {
    /// A folder with one text file.
    pub fn of_one(path: &str, text: &str) -> Self {
        Self::from_iter([(path.to_owned(), Entry::text(text))])
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn entries(&self) -> impl Iterator<Item = (&String, &Entry)> {
        self.0.iter()
    }

    /// Its plain files.
    pub fn files(&self) -> impl Iterator<Item = (&String, &Content)> {
        self.entries().filter_map(|(path, entry)| Some((path, entry.content()?)))
    }

    pub fn entry(&self, path: &str) -> Option<&Entry> {
        self.0.get(path)
    }

    pub fn file(&self, path: &str) -> Option<&Content> {
        self.entry(path)?.content()
    }

    pub fn size(&self) -> usize {
        self.files().map(|(_, content)| content.size).sum()
    }

    /// Puts `entry` at `path`, in place of whatever stands in its way.
    pub fn insert(&mut self, path: &str, entry: Entry) {
        let parts = Path::new(path).components().filter(|part| *part != Component::CurDir);
        let path = PathBuf::from_iter(parts).to_string_lossy().into_owned();
        let within = format!("{path}/");
        let below = self.0.range(within.clone()..).map(|(other, _)| other);
        let below = Vec::from_iter(below.take_while(|other| other.starts_with(&within)).cloned());
        if entry == Entry::EmptyFolder && !below.is_empty() {
            return;
        }
        let entries = Arc::make_mut(&mut self.0);
        let above = path.match_indices('/').map(|(slash, _)| &path[..slash]);
        for other in above.chain(below.iter().map(String::as_str)) {
            entries.remove(other);
        }
        entries.insert(path, entry);
    }

    /// Removes the entry at `path`, or all that is below it.
    pub fn remove(&mut self, path: &str) {
        let gone = Vec::from_iter(self.at_or_below(path).cloned());
        gone.iter().for_each(|path| drop(Arc::make_mut(&mut self.0).remove(path)));
    }

    fn at_or_below(&self, path: &str) -> impl Iterator<Item = &String> {
        let within = format!("{path}/");
        let below = self.0.range(within.clone()..).map(|(other, _)| other);
        let own = self.0.get_key_value(path).map(|(own, _)| own);
        own.into_iter().chain(below.take_while(move |other| other.starts_with(&within)))
    }

    /// A digest of all its paths and entries.
    pub fn digest(&self) -> String {
        let line = |(path, entry): (&String, &Entry)| match entry {
            Entry::File { content, mode } => {
                format!("{path}\0{:o} {}\0", mode.0 & 0o700, content.sha256)
            }
            Entry::Link(target) => format!("{path}\0link {target}\0"),
            Entry::EmptyFolder => format!("{path}\0folder\0"),
        };
        digest::sha256(String::from_iter(self.entries().map(line)).as_bytes())
    }

    /// Lays `other` over the folder at `place` within this one, which is `.` for the whole.
    pub fn add(&mut self, place: &str, other: &Self) {
        if self.is_empty() && place == "." {
            return self.clone_from(other);
        }
        for (path, entry) in other.entries() {
            self.insert(&format!("{place}/{path}"), entry.clone());
        }
    }

    /// Refuses a path or a link that leads out of the folder.
    pub fn check(&self) -> Result<(), String> {
        self.entries().try_for_each(|(path, entry)| {
            check_relative(path)?;
            match entry {
                Entry::Link(target) if !stays_inside(path, target) => {
                    Err(format!("the link `{path}` leads out of its folder"))
                }
                _ => Ok(()),
            }
        })
    }
}

impl FromIterator<(String, Entry)> for Folder {
    fn from_iter<I: IntoIterator<Item = (String, Entry)>>(entries: I) -> Self {
        let mut folder = Self::default();
        entries.into_iter().for_each(|(path, entry)| folder.insert(&path, entry));
        folder
    }
}

pub fn check_relative(path: &str) -> Result<(), String> {
    let inside = |part| matches!(part, Component::Normal(_) | Component::CurDir);
    match Path::new(path).components().all(inside) && Path::new(path).file_name().is_some() {
        true => Ok(()),
        false => Err(format!("`{path}` must be a relative path with no `..`")),
    }
}

/// Whether a link at `path` within a folder is sure to stay in it. A `..` after a name is not, since that name may be a link.
pub fn stays_inside(path: &str, target: &str) -> bool {
    let parts = || Path::new(target).components().filter(|part| *part != Component::CurDir);
    let up = parts().take_while(|part| *part == Component::ParentDir).count();
    up <= path.matches('/').count()
        && parts().skip(up).all(|part| matches!(part, Component::Normal(_)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn paths(folder: &Folder) -> Vec<&str> {
        folder.entries().map(|(path, _)| path.as_str()).collect()
    }

    #[test]
    fn nothing_lies_below_a_link_however_its_path_is_spelt() {
        let mut folder = Folder::from_iter([("a".to_owned(), Entry::Link(".".into()))]);
        folder.insert("./a//b/", Entry::text("b"));
        folder.insert("ab", Entry::text("ab"));
        folder.insert("a", Entry::EmptyFolder);
        assert_eq!(paths(&folder), ["a/b", "ab"]);
        folder.insert("a", Entry::Link("ab".into()));
        assert_eq!(paths(&folder), ["a", "ab"]);
    }

    #[test]
    fn a_path_or_link_that_could_lead_out_is_refused() {
        let is_allowed = |path: &str, target: &str| {
            Folder::from_iter([(path.to_owned(), Entry::Link(target.into()))]).check().is_ok()
        };
        assert!(is_allowed("a/b", "../c") && is_allowed("a", "./b/c"));
        for (path, target) in
            [("a", ".."), ("a", "/etc"), ("a", "b/../c"), ("/a", "b"), ("../a", "b")]
        {
            assert!(!is_allowed(path, target), "{path} -> {target}");
        }
    }

    #[test]
    fn files_differ_by_their_owners_rights_and_not_by_a_umask() {
        let with = |mode| Entry::file(&b"text"[..], Mode(mode));
        assert_eq!(with(0o644), with(0o664));
        assert_ne!(with(0o644), with(0o755));
        assert_eq!(Mode(0o640).for_running(b"#!/bin/sh").bits(), 0o750);
    }
}
