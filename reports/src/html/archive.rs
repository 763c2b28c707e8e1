//! The transcripts that a report carries with it: all of them, or as fair a sample as fits.

use std::collections::HashMap;
use std::io::Write;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::Compression;
use flate2::write::GzEncoder;
use pickrate_core::suite::Suite;
use pickrate_core::tally::RunRecord;
use pickrate_core::text::clip;
use serde_json::Value;

use crate::{Conversation, RenderError};

const RUNS: usize = 3_000;
/// The limit on the compressed transcripts. Base64 makes them a third larger.
const PACKED_BYTES: usize = 6_000_000;
/// The limit before compression, since a browser must unpack and parse it all to open the first run.
const PLAIN_BYTES: usize = 60_000_000;
const TEXT_BYTES: usize = 8_000;
const DIFF_BYTES: usize = 100_000;

/// JSON Lines of conversations, gzipped, in base64.
#[derive(Debug, Default)]
pub struct Archive {
    pub(super) packed: String,
    pub(super) runs: Vec<u32>,
}

pub struct Packer {
    encoder: GzEncoder<Vec<u8>>,
    plain_bytes: usize,
    runs: Vec<u32>,
}

impl Default for Packer {
    fn default() -> Self {
        let encoder = GzEncoder::new(Vec::new(), Compression::default());
        Self { encoder, plain_bytes: 0, runs: Vec::new() }
    }
}

impl Packer {
    /// Orders the ended runs by taking in turn from each agent, variant, class, ending and cause,
    /// so that a sample has examples of each.
    pub fn order<'a>(suite: &Suite, runs: &'a [RunRecord]) -> Vec<&'a RunRecord> {
        let mut taken: HashMap<_, usize> = HashMap::new();
        let mut place = |record: &'a RunRecord| {
            let run = record.run;
            let score = record.score.as_ref().filter(|_| !record.is_rerun(suite))?;
            let cause = score.funnel.miss.as_ref().map(|miss| miss.cause);
            let kind = (
                run.agent,
                run.variant,
                suite.prompts[run.prompt].class,
                score.ending.name(),
                cause,
            );
            let before = taken.entry(kind).or_default();
            *before += 1;
            Some((*before, record))
        };
        let mut placed: Vec<_> = runs.iter().filter_map(&mut place).collect();
        placed.sort_by_key(|(turn, _)| *turn);
        placed.into_iter().map(|(_, record)| record).collect()
    }

    pub fn is_full(&self) -> bool {
        self.runs.len() >= RUNS
            || self.encoder.get_ref().len() >= PACKED_BYTES
            || self.plain_bytes >= PLAIN_BYTES
    }

    pub fn add(&mut self, number: u32, conversation: &Conversation<'_>) -> Result<(), RenderError> {
        let mut json = serde_json::to_value(conversation)?;
        shorten(&mut json);
        let line = format!("{json}\n");
        self.plain_bytes += line.len();
        self.runs.push(number);
        Ok(self.encoder.write_all(line.as_bytes())?)
    }

    pub fn finish(self) -> Result<Archive, RenderError> {
        Ok(Archive { packed: BASE64_STANDARD.encode(self.encoder.finish()?), runs: self.runs })
    }
}

fn shorten(value: &mut Value) {
    match value {
        Value::String(text) if text.len() > TEXT_BYTES => *text = clip(text, TEXT_BYTES),
        Value::Array(items) => items.iter_mut().for_each(shorten),
        Value::Object(fields) => fields.iter_mut().for_each(|(key, value)| match value {
            Value::String(diff) if key == "diff" => *diff = clip(diff, DIFF_BYTES),
            other => shorten(other),
        }),
        _ => {}
    }
}
