//! Results as people and programs read them: terminal, HTML, Markdown, JUnit, JSON, CSV and JSON Lines.
//!
//! What a report says is written once, as a [`Document`]; the terminal, Markdown and HTML only lay it
//! out. Users' text reaches each format through one escaping function, so it stays text.

pub mod discovery;
pub mod figures;
pub mod html;
pub mod labels;
pub mod terminal;

mod atif;
mod conversation;
mod decisions;
mod document;
mod json;
mod junit;
mod listing;
mod markdown;
mod repeats;
mod rows;
mod sections;

pub use atif::{Trajectory, is_a_trajectory};
pub use conversation::Conversation;
pub use decisions::{shortfall, too_much_left_out};
pub use document::{Block, Document, Table, Tone};
pub use json::json;
pub use listing::{JobLine, TotalSpend, WorkerLine, workers};
pub use repeats::Repeat;
pub use rows::row;
pub use sections::judging::agreement;
pub use sections::{agents, changes, comparison, describe_gap, in_full, summary};

use std::path::Path;

use pickrate_core::job::Job;
use pickrate_core::results::Results;
use pickrate_core::tally::{Label, RunRecord};

/// All that a report is made from.
#[derive(Clone, Copy)]
pub struct Report<'a> {
    pub job: &'a Job,
    pub results: &'a Results,
    pub runs: &'a [RunRecord],
    pub labels: &'a [Label],
    /// Where a page finds the runs' transcripts.
    pub transcripts: html::Transcripts<'a>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Html,
    Markdown,
    Junit,
    Json,
    Csv,
    JsonLines,
}

#[derive(Debug, thiserror::Error)]
pub enum RenderError {
    #[error("a template failed: {0:?}")]
    Template(#[from] tera::Error),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error(transparent)]
    Csv(#[from] csv::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl Format {
    pub fn of(path: &Path) -> Result<Self, &'static str> {
        match path
            .extension()
            .map(|extension| extension.to_string_lossy().to_lowercase())
            .as_deref()
        {
            Some("html" | "htm") => Ok(Self::Html),
            Some("md") => Ok(Self::Markdown),
            Some("xml") => Ok(Self::Junit),
            Some("json") => Ok(Self::Json),
            Some("csv") => Ok(Self::Csv),
            Some("jsonl") => Ok(Self::JsonLines),
            _ => Err("the extension picks the format: .html, .md, .xml (JUnit), .json, .csv or \
                     .jsonl"),
        }
    }

    /// Whether the format can hold something other than a job's results.
    pub fn takes_any_document(self) -> bool {
        matches!(self, Self::Html | Self::Markdown | Self::Json)
    }

    /// Renders `document` as HTML or Markdown. Any other format gets `json`.
    pub fn render_document(
        self,
        document: &Document,
        json: &impl serde::Serialize,
    ) -> Result<Vec<u8>, RenderError> {
        Ok(match self {
            Self::Html => html::document(document, html::Place::File)?,
            Self::Markdown => markdown::render(document),
            _ => serde_json::to_string_pretty(json)? + "\n",
        }
        .into())
    }

    pub fn render(self, report: Report<'_>) -> Result<Vec<u8>, RenderError> {
        Ok(match self {
            Self::Html => html::job(report)?.into(),
            Self::Markdown => markdown::render(&sections::pull_request(report)).into(),
            Self::Junit => junit::render(report.results)?.into(),
            Self::Json => (serde_json::to_string_pretty(&json(report.results))? + "\n").into(),
            Self::Csv => rows::csv(report)?,
            Self::JsonLines => rows::json_lines(report).into(),
        })
    }
}
