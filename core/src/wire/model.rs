//! Models, their APIs, and the tokens that they use.

use std::fmt;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

pub use super::price::Price;
pub use super::provider::{Auth, Provider};

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Model {
    /// The simulated model. `alias` is the name that the harness is told.
    Sim {
        alias: Option<String>,
    },
    Hosted {
        provider: Provider,
        name: String,
    },
}

impl Model {
    pub fn is_simulated(&self) -> bool {
        matches!(self, Self::Sim { .. })
    }

    /// The model's name without its provider. `None` for plain `sim`.
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Sim { alias } => alias.as_deref(),
            Self::Hosted { name, .. } => Some(name),
        }
    }

    /// The model `name` at the same provider. The simulated model has no other.
    pub fn sibling(&self, name: &str) -> Self {
        match self {
            Self::Sim { .. } => self.clone(),
            Self::Hosted { provider, .. } => {
                Self::Hosted { provider: provider.clone(), name: name.to_owned() }
            }
        }
    }

    pub fn apis(&self) -> &[Api] {
        match self {
            Self::Sim { .. } => &Api::ALL,
            Self::Hosted { provider, .. } => &provider.apis,
        }
    }
}

impl fmt::Display for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sim { alias: None } => f.write_str("sim"),
            Self::Sim { alias: Some(alias) } => write!(f, "sim/{alias}"),
            Self::Hosted { provider, name } => write!(f, "{}/{name}", provider.name),
        }
    }
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    schemars::JsonSchema,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Api {
    Anthropic,
    OpenaiChat,
    OpenaiResponses,
    Gemini,
}

impl Api {
    pub const ALL: [Self; 4] =
        [Self::OpenaiChat, Self::Anthropic, Self::OpenaiResponses, Self::Gemini];

    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// Tokens by the price they are charged at: `input` leaves out what was read from or written to the cache.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
}

impl Usage {
    /// All that the model read, cached or not.
    pub fn prompt(&self) -> u64 {
        self.input.saturating_add(self.cache_read).saturating_add(self.cache_write)
    }

    pub fn total(&self) -> u64 {
        self.prompt().saturating_add(self.output)
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input = self.input.saturating_add(other.input);
        self.output = self.output.saturating_add(other.output);
        self.cache_read = self.cache_read.saturating_add(other.cache_read);
        self.cache_write = self.cache_write.saturating_add(other.cache_write);
    }
}

impl std::iter::Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        let mut total = Self::default();
        parts.for_each(|part| total += part);
        total
    }
}
