//! Files, which jobs and baselines hold by their digests.
//!
//! Jobs before format 3, and baselines of format 1, hold each file whole: in base64, or as text in a [`Setup`].

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Stored;
use crate::folder::{Content, Entry, Folder, Mode};
use crate::harness::{Discovery, Setup, Transport};

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub enum EntryForm<Whole> {
    File {
        sha256: String,
        size: usize,
        mode: u32,
    },
    Link {
        link: String,
    },
    EmptyFolder {
        empty_folder: bool,
    },
    #[serde(skip_serializing)]
    Whole(Whole),
}

type FolderForm<Whole> = BTreeMap<String, EntryForm<Whole>>;

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct Base64(Vec<u8>);

impl TryFrom<String> for Base64 {
    type Error = base64::DecodeError;

    fn try_from(encoded: String) -> Result<Self, Self::Error> {
        BASE64_STANDARD.decode(encoded).map(Self)
    }
}

impl From<Base64> for Vec<u8> {
    fn from(decoded: Base64) -> Self {
        decoded.0
    }
}

fn to_form<Whole>(folder: &Folder) -> FolderForm<Whole> {
    let form = |entry: &Entry| match entry {
        Entry::File { content, mode } => EntryForm::File {
            sha256: content.digest().to_owned(),
            size: content.size(),
            mode: mode.bits(),
        },
        Entry::Link(target) => EntryForm::Link { link: target.clone() },
        Entry::EmptyFolder => EntryForm::EmptyFolder { empty_folder: true },
    };
    folder.entries().map(|(path, entry)| (path.clone(), form(entry))).collect()
}

fn from_form(form: FolderForm<impl Into<Vec<u8>>>) -> Folder {
    let entries = form.into_iter().map(|(path, form)| {
        let entry = match form {
            EntryForm::File { sha256, size, mode } => {
                Entry::File { content: Content::unfilled(sha256, size), mode: Mode(mode) }
            }
            EntryForm::Link { link } => Entry::Link(link),
            EntryForm::EmptyFolder { .. } => Entry::EmptyFolder,
            EntryForm::Whole(whole) => Entry::file(whole.into(), Mode::USUAL),
        };
        (path, entry)
    });
    entries.collect()
}

impl Stored for Folder {
    type Form = FolderForm<Base64>;

    fn to_form(&self) -> Self::Form {
        to_form(self)
    }

    fn from_form(form: Self::Form) -> Self {
        from_form(form)
    }
}

#[derive(Serialize, Deserialize)]
pub struct SetupForm {
    discovery: Option<Discovery>,
    transport: Option<Transport>,
    env: IndexMap<String, String>,
    args: Vec<String>,
    settings: Map<String, Value>,
    files: FolderForm<String>,
    skills: FolderForm<String>,
}

impl Stored for Setup {
    type Form = SetupForm;

    fn to_form(&self) -> SetupForm {
        let Self { discovery, transport, env, args, settings, files, skills } = self.clone();
        let [files, skills] = [&files, &skills].map(to_form);
        SetupForm { discovery, transport, env, args, settings, files, skills }
    }

    fn from_form(form: SetupForm) -> Self {
        let SetupForm { discovery, transport, env, args, settings, files, skills } = form;
        let [files, skills] = [files, skills].map(from_form);
        Self { discovery, transport, env, args, settings, files, skills }
    }
}
