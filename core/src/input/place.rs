//! Finds the line of a value in a YAML file, for a message about it.

use std::fmt;

use saphyr::{LoadableYamlNode, MarkedYaml};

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
        let documents = MarkedYaml::load_from_str(&self.file.text).ok()?;
        let mut value = documents.first()?;
        let mut label = value;
        for step in &self.steps {
            let Some(next) = step.take(value) else { return Some(value.span.start.line()) };
            (label, value) = next;
        }
        Some(label.span.start.line())
    }

    pub(crate) fn problem(&self, message: impl fmt::Display) -> Problem {
        self.file.problem(self.line_number(), message)
    }

    /// Gives this place to a problem that has none, such as a file that this value names being missing.
    pub(crate) fn adopt(&self, problem: Problem) -> Problem {
        if problem.file.is_some() { problem } else { self.problem(problem.message) }
    }
}

impl Step {
    /// The key and the value that it leads to. A list's item is its own key.
    fn take<'a, 'y>(
        &self,
        from: &'a MarkedYaml<'y>,
    ) -> Option<(&'a MarkedYaml<'y>, &'a MarkedYaml<'y>)> {
        match self {
            Self::Item(index) => from.data.as_sequence_get(*index).map(|item| (item, item)),
            Self::Key(wanted) => {
                // A key such as `2` is read as a number.
                let unquoted = MarkedYaml::value_from_cow(wanted.clone().into());
                let is_wanted =
                    |key: &MarkedYaml<'y>| key.data.as_str() == Some(wanted) || *key == unquoted;
                from.data.as_mapping()?.iter().find(|(key, _)| is_wanted(key))
            }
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
