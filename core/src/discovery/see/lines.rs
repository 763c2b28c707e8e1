//! Which lines of an instruction file reached the model. A harness may drop some from its middle.

use crate::text::count;
use crate::wire::Request;

/// A shorter line, such as a code fence or a heading, could be the harness's own.
const TELLING_BYTES: usize = 24;

pub struct Lines {
    /// The numbers of the lines that the request lacks.
    missing: Vec<usize>,
    all: usize,
}

impl Lines {
    pub fn of(file: &str, request: &Request) -> Self {
        // Harnesses wrap, indent and escape the text.
        let letters = |text: &str| String::from_iter(text.chars().filter(|c| c.is_alphanumeric()));
        let shown =
            String::from_iter(request.context().map(|text| letters(&super::unescaped(text))));
        let lines = (1..).zip(file.lines().map(|line| letters(&super::unescaped(line))));
        let mut lines = Vec::from_iter(lines.filter(|(_, line)| !line.is_empty()));
        let longest = lines.iter().map(|(_, line)| line.len()).max().unwrap_or(0);
        lines.retain(|(_, line)| line.len() >= TELLING_BYTES.min(longest) || !shown.contains(line));
        let missing = lines.iter().filter(|(_, line)| !shown.contains(line));
        Self { missing: missing.map(|(number, _)| *number).collect(), all: lines.len() }
    }

    pub fn are_all_missing(&self) -> bool {
        self.missing.len() == self.all
    }

    pub fn are_all_shown(&self) -> bool {
        self.missing.is_empty()
    }

    /// A phrase to follow the harness's name, if any line is missing.
    pub fn unshown(&self) -> Option<String> {
        let first = self.missing.first()?;
        Some(format!(
            "kept {} of the instruction file from the model, the first of them line {first}",
            count(self.missing.len(), "line")
        ))
    }
}
