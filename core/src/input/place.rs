//! Finds the line of a value in a YAML file, for a message about it.

use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::{File, Problem};

/// A place in a YAML file: the keys and list positions that lead to a value.
#[derive(Clone, Debug)]
pub(crate) struct At<'a> {
    pub(crate) file: &'a File,
    steps: Vec<Step>,
    /// For a file that is not YAML, the line itself.
    line: Option<usize>,
}

#[derive(Clone, Debug, PartialEq)]
enum Step {
    Key(String),
    Item(usize),
}

impl<'a> At<'a> {
    pub(crate) fn root(file: &'a File) -> Self {
        Self { file, steps: Vec::new(), line: None }
    }

    pub(crate) fn line(file: &'a File, line: usize) -> Self {
        Self { line: Some(line), ..Self::root(file) }
    }

    pub(crate) fn key(&self, key: &str) -> Self {
        self.then(Step::Key(key.to_owned()))
    }

    pub(crate) fn item(&self, index: usize) -> Self {
        self.then(Step::Item(index))
    }

    fn then(&self, step: Step) -> Self {
        let mut next = self.clone();
        next.steps.push(step);
        next
    }

    /// The line of the last key or item, or of the nearest value around it that the file has.
    /// The file is parsed again for this, since serde keeps no positions.
    pub(crate) fn line_number(&self) -> Option<usize> {
        if self.line.is_some() {
            return self.line;
        }
        let yaml = serde_yaml::Deserializer::from_str(&self.file.text);
        Some(Seek(&self.steps).deserialize(yaml).err()?.location()?.line())
    }

    pub(crate) fn problem(&self, message: impl fmt::Display) -> Problem {
        self.file.problem(self.line_number(), message)
    }

    /// Gives this place to a problem that has none, such as a file that this value names being missing.
    pub(crate) fn adopt(&self, problem: Problem) -> Problem {
        if problem.file.is_some() { problem } else { self.problem(problem.message) }
    }
}

/// Follows the steps as far as the file has them, and fails there, because only an error tells its position.
/// A scalar or an empty value fails by itself.
struct Seek<'a>(&'a [Step]);

impl<'de> DeserializeSeed<'de> for Seek<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Seek<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map or a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        if let [Step::Item(index), rest @ ..] = self.0 {
            (0..*index).try_for_each(|_| items.next_element::<IgnoredAny>().map(drop))?;
            items.next_element_seed(Seek(rest))?;
        }
        Err(de::Error::custom("here"))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        if let [Step::Key(wanted), rest @ ..] = self.0 {
            let key = SeekKey { wanted, is_last: rest.is_empty() };
            while let Some(is_wanted) = entries.next_key_seed(key)? {
                match is_wanted {
                    true => entries.next_value_seed(Seek(rest))?,
                    false => _ = entries.next_value::<IgnoredAny>()?,
                }
            }
        }
        Err(de::Error::custom("here"))
    }
}

/// Says whether a key is the one wanted. If that is the last step, it fails at the key.
#[derive(Clone, Copy)]
struct SeekKey<'a> {
    wanted: &'a str,
    is_last: bool,
}

impl<'de> DeserializeSeed<'de> for SeekKey<'_> {
    type Value = bool;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<bool, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl Visitor<'_> for SeekKey<'_> {
    type Value = bool;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E: de::Error>(self, key: &str) -> Result<bool, E> {
        match key == self.wanted {
            true if self.is_last => Err(E::custom("here")),
            is_wanted => Ok(is_wanted),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_place_is_on_the_line_of_its_key_or_item_or_of_what_would_hold_it() {
        let text = "# notes\nname: é\nvariants:\n  old: {}\n  2:\n    tools:\n      - a\n\n      - {b: 1,\n         c: 2}\n";
        let file = File::new("suite.yaml", text);
        let variants = At::root(&file).key("variants");
        let tools = variants.key("2").key("tools");
        let places = [
            At::root(&file),
            variants.clone(),
            variants.key("2"),
            variants.key("gone"),
            tools.item(1),
            tools.item(1).key("c"),
            tools.item(5),
        ];
        assert_eq!(places.map(|place| place.line_number().unwrap()), [2, 3, 5, 4, 9, 10, 7]);
    }
}
