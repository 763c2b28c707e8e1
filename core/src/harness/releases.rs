//! The order of a harness's releases, and how far a pinned one is behind.

use std::collections::BTreeSet;

/// A lag of this many releases is far. Makers release several times a week, and what a harness
/// shows its model changes over weeks.
const FAR: u64 = 10;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lag {
    pub newest: String,
    /// Whether `newest` has a higher major version, or is ten or more releases ahead.
    pub is_far: bool,
}

impl Lag {
    /// `None` if no release in `listed` is newer than `pinned`. Previews, such as `1.2.0-rc.1`, are passed over.
    pub fn of<'a>(pinned: &str, listed: impl IntoIterator<Item = &'a str>) -> Option<Self> {
        let pinned = numbers(pinned.split('-').next()?)?;
        let newer: BTreeSet<Vec<u64>> =
            listed.into_iter().filter_map(numbers).filter(|other| *other > pinned).collect();
        let newest = newer.last()?;
        // A mirror may list only some releases, so the gap between the numbers counts too.
        let gap = newest.iter().zip(&pinned).find(|(new, old)| new != old);
        let releases = gap.map_or(0, |(new, old)| new - old).max(newer.len() as u64);
        Some(Self {
            newest: newest.iter().map(u64::to_string).collect::<Vec<_>>().join("."),
            is_far: newest[0] > pinned[0] || releases >= FAR,
        })
    }
}

/// `first`, the `listed` releases after it in order, and `last`. `None` unless `first` is the older. Previews are passed over.
pub fn releases_between(first: &str, last: &str, listed: &[String]) -> Option<Vec<String>> {
    let [from, to] = [first, last].map(|end| numbers(end.split('-').next()?));
    let (from, to) = from.zip(to).filter(|(from, to)| from < to)?;
    let numbered = listed.iter().filter_map(|version| Some((numbers(version)?, version.as_str())));
    let between = BTreeSet::from_iter(numbered.filter(|(own, _)| from < *own && *own < to));
    let all =
        [first].into_iter().chain(between.into_iter().map(|(_, version)| version)).chain([last]);
    Some(all.map(str::to_owned).collect())
}

fn numbers(version: &str) -> Option<Vec<u64>> {
    version.split('.').map(|part| part.parse().ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lag(pinned: &str, listed: &str) -> Option<(String, bool)> {
        Lag::of(pinned, listed.split(' ')).map(|lag| (lag.newest, lag.is_far))
    }

    #[test]
    fn ten_releases_or_a_major_version_are_far() {
        assert_eq!(lag("2.1.9", "2.1.18 2.1.10"), Some(("2.1.18".into(), false)));
        assert_eq!(lag("2.1.9", "2.1.19 2.1.10"), Some(("2.1.19".into(), true)));
        assert_eq!(lag("1.9.0", "2.0.0"), Some(("2.0.0".into(), true)));
        let patches = (0..10).map(|patch| format!("0.2.{patch}")).collect::<Vec<_>>().join(" ");
        assert_eq!(lag("0.1.0", &patches), Some(("0.2.9".into(), true)));
    }

    #[test]
    fn previews_and_older_releases_are_not_newer() {
        assert_eq!(lag("1.2.3", "1.2.3 0.9.0 9.0.0-rc.1 1.2.3-linux-x64 2.0.0b1"), None);
    }
}
