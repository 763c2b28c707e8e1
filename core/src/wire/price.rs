//! A price that a suite states.

use serde::{Deserialize, Serialize};

use super::Pass;
use super::model::Usage;

/// Dollars a million tokens.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    pub cache_read: Option<f64>,
    pub cache_write: Option<f64>,
    /// For writes that are kept for an hour. The default is twice `input`, as at Anthropic.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache_write_1h: Option<f64>,
    /// Dollars for one web search that the provider makes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub web_search: Option<f64>,
}

impl Price {
    /// The dollars for those of the pass's tokens that have a price here, and the tokens that have none.
    pub fn apply(&self, Pass { usage, hour_cache_writes, .. }: &Pass) -> (f64, Usage) {
        let short_writes = usage.cache_write.saturating_sub(*hour_cache_writes);
        let parts = [
            (usage.input, self.input),
            (usage.output, self.output),
            (usage.cache_read, self.cache_read.unwrap_or(0.0)),
            (short_writes, self.cache_write.unwrap_or(0.0)),
            (*hour_cache_writes, self.cache_write_1h.unwrap_or(2.0 * self.input)),
        ];
        let unpriced = Usage {
            cache_read: if self.cache_read.is_none() { usage.cache_read } else { 0 },
            cache_write: if self.cache_write.is_none() { short_writes } else { 0 },
            ..Usage::default()
        };
        (parts.into_iter().map(|(tokens, price)| tokens as f64 * price / 1e6).sum(), unpriced)
    }

    pub fn is_free(&self) -> bool {
        self.input == 0.0 && self.output == 0.0
    }

    pub(crate) fn is_valid(&self) -> bool {
        let Self { input, output, cache_read, cache_write, cache_write_1h, web_search } = *self;
        let figures =
            [Some(input), Some(output), cache_read, cache_write, cache_write_1h, web_search];
        figures.into_iter().flatten().all(|figure| figure.is_finite() && figure >= 0.0)
    }
}
