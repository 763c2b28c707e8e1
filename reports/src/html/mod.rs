//! Pages. Each holds its own styles and script, and its policy lets a browser fetch nothing else.

mod archive;
mod cards;
mod index;
mod job;
mod labelling;
mod panels;
mod race;
mod tasks;
mod trend;
mod viewer;

pub use archive::{Archive, Packer};
pub use job::job;
pub use labelling::{LabelAddress, Labelling, labelling};
pub use trend::trend;
pub use viewer::{JobFilter, jobs, sign_in};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Serialize;
use sha2::{Digest, Sha256};
use tera::{Context, Tera};

use crate::RenderError;
use crate::document::{Document, printable};

macro_rules! embedded {
    ($($name:literal),* $(,)?) => {
        [$(($name, include_str!(concat!("../../templates/", $name)))),*]
    };
}

/// Where a page is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    File,
    Viewer,
}

#[derive(Clone, Copy)]
pub enum Transcripts<'a> {
    Within(&'a Archive),
    /// The viewer serves them.
    Served,
}

pub fn document(document: &Document, place: Place) -> Result<String, RenderError> {
    render("document.html", document, place)
}

/// Whether `bytes` are a page that pickrate wrote.
pub fn is_a_page(bytes: &[u8]) -> bool {
    let head = String::from_utf8_lossy(&bytes[..bytes.len().min(200)]);
    head.starts_with("<!doctype html>")
        && head.contains(r#"<meta name="generator" content="pickrate">"#)
}

fn render(template: &str, content: &impl Serialize, place: Place) -> Result<String, RenderError> {
    let styles = embedded![
        "styles/base.css",
        "styles/blocks.css",
        "styles/summary.css",
        "styles/runs.css",
        "styles/viewer.css",
        "styles/phone.css"
    ];
    let script = script();
    let mut context = Context::from_serialize(content)?;
    context.insert("style", &styles.map(|(_, style)| style).concat());
    context.insert("script_hash", &BASE64_STANDARD.encode(Sha256::digest(&script)));
    context.insert("script", &script);
    context.insert("served", &(place == Place::Viewer));
    // In two steps, since tera loses track of macros that call each other in a template that extends another.
    let templates = templates()?;
    context.insert("content", &templates.render(template, &context)?);
    Ok(templates.render("layout.html", &context)?)
}

/// Joins the script's modules into one, since a file opened from disk can import nothing. They share one scope.
fn script() -> String {
    let modules = embedded![
        "scripts/dom.js",
        "scripts/address.js",
        "scripts/job.js",
        "scripts/filters.js",
        "scripts/grid.js",
        "scripts/list.js",
        "scripts/conversation.js",
        "scripts/reader.js",
        "scripts/morph.js",
        "scripts/live.js",
        "scripts/labels.js",
        "scripts/main.js",
    ];
    let lines = modules.iter().flat_map(|(_, module)| module.lines());
    let lines = lines.filter(|line| !line.starts_with("import "));
    lines.flat_map(|line| [line.strip_prefix("export ").unwrap_or(line), "\n"]).collect()
}

/// Every template escapes what it is given, in a way that suits both HTML and XML.
pub(crate) fn templates() -> tera::Result<Tera> {
    let mut tera = Tera::default();
    tera.add_raw_templates(embedded![
        "blocks.html",
        "document.html",
        "job.html",
        "jobs.html",
        "junit.xml",
        "label.html",
        "layout.html",
        "sign_in.html",
        "summary.html",
        "tasks.html",
        "trend.html",
    ])?;
    tera.set_escape_fn(|text| {
        let marks =
            [("&", "&amp;"), ("<", "&lt;"), (">", "&gt;"), ("\"", "&quot;"), ("'", "&#39;")];
        marks.into_iter().fold(printable(text), |text, (mark, entity)| text.replace(mark, entity))
    });
    Ok(tera)
}
