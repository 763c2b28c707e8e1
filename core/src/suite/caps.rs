//! The keys that bound a run: `max_turns` and `timeout`.

use std::time::Duration;

use crate::input::{At, Problem};
use crate::limits;

pub(super) const LONGEST_TIMEOUT: Duration = Duration::from_secs(24 * 3600);

pub(super) const VERIFIER_TIME: Duration = Duration::from_secs(600);

/// The most that a run may take.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Caps {
    pub turns: u32,
    pub time: Duration,
}

impl Caps {
    pub(super) const OF_PROMPTS: Self = Self { turns: 10, time: Duration::from_secs(600) };
    pub(super) const OF_TASKS: Self = Self { turns: 100, time: Duration::from_secs(1800) };
}

/// Reads the `max_turns` of the keys at `at`.
pub(super) fn max_turns(raw: Option<u32>, at: &At<'_>) -> Result<Option<u32>, Problem> {
    raw.map(|turns| within(turns, limits::TURNS, "max_turns", at)).transpose()
}

/// Reads the `timeout` of the keys at `at`.
pub(super) fn timeout(raw: Option<&str>, at: &At<'_>) -> Result<Option<Duration>, Problem> {
    let parse = |raw| {
        let parsed = humantime::parse_duration(raw).ok();
        parsed.filter(|timeout| !timeout.is_zero() && *timeout <= LONGEST_TIMEOUT).ok_or_else(
            || {
                at.key("timeout").problem(
                    "`timeout` must be a time of up to 24h, with its unit, such as 90s or 10m",
                )
            },
        )
    };
    raw.map(parse).transpose()
}

pub(super) fn within(value: u32, most: u32, key: &str, at: &At<'_>) -> Result<u32, Problem> {
    match (1..=most).contains(&value) {
        true => Ok(value),
        false => Err(at.key(key).problem(format!("`{key}` must be from 1 to {most}"))),
    }
}
