//! A file as text, and what can be wrong in one.

use std::fmt;

use crate::{limits, text};

#[derive(Clone, Debug)]
pub struct File {
    /// The file's name in error messages.
    pub name: String,
    pub text: String,
    /// The encoding in which it was read, if it is not Unicode.
    guessed_encoding: Option<&'static str>,
}

impl File {
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self { name: name.into(), text: text.into(), guessed_encoding: None }
    }

    pub fn decode(name: impl Into<String>, bytes: &[u8]) -> Result<Self, Problem> {
        Self::decode_within(limits::FILE_BYTES, name, bytes)
    }

    pub fn decode_within(
        limit: usize,
        name: impl Into<String>,
        bytes: &[u8],
    ) -> Result<Self, Problem> {
        let mut file = Self::new(name, "");
        if bytes.len() > limit {
            let message = format!("the file is over the limit of {} MiB", limit >> 20);
            return Err(file.problem(None, message));
        }
        (file.text, file.guessed_encoding) =
            super::encoding::decode(bytes).map_err(|error| file.problem(None, error))?;
        // A few words of Chinese can pass for Korean, and garbled prompts would be paid for. Windows-1252 is let
        // through, since a Western spreadsheet saves it.
        match file.encoding_warning() {
            Some(doubt) if !file.is_as_in_windows_1252(bytes) => Err(doubt),
            _ => Ok(file),
        }
    }

    fn is_as_in_windows_1252(&self, bytes: &[u8]) -> bool {
        let beyond_ascii = |text: &str| String::from_iter(text.chars().filter(|c| !c.is_ascii()));
        beyond_ascii(&self.text) == beyond_ascii(&encoding_rs::WINDOWS_1252.decode(bytes).0)
    }

    /// For a file that is not Unicode, a warning with the first line that depends on the encoding.
    pub fn encoding_warning(&self) -> Option<Problem> {
        let encoding = self.guessed_encoding?;
        let line = self.text.find(|c: char| !c.is_ascii()).map(|offset| self.line_at(offset));
        Some(self.problem(
            line,
            format!(
                "this is not Unicode, and was read as {encoding}, which is a guess; save it as \
                 UTF-8"
            ),
        ))
    }

    pub fn problem(&self, line: Option<usize>, message: impl fmt::Display) -> Problem {
        let excerpt = line.and_then(|line| self.text.lines().nth(line.checked_sub(1)?));
        // A line with an address is not quoted, since the address may hold a password or a key.
        let excerpt =
            excerpt.filter(|line| !line.contains("://")).map(|line| text::brief(line, 100));
        Problem { file: Some(self.name.clone()), line, message: message.to_string(), excerpt }
    }

    pub(crate) fn line_at(&self, offset: usize) -> usize {
        1 + self.text.as_bytes().iter().take(offset).filter(|byte| **byte == b'\n').count()
    }
}

/// What is wrong with the input, where, and what to do about it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Problem {
    pub file: Option<String>,
    pub line: Option<usize>,
    pub message: String,
    pub excerpt: Option<String>,
}

impl Problem {
    /// A problem that lies in no file, such as one with a flag.
    pub fn new(message: impl fmt::Display) -> Self {
        Self { file: None, line: None, message: message.to_string(), excerpt: None }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(f, "{file}:{line}: {}", self.message)?,
            (Some(file), None) => write!(f, "{file}: {}", self.message)?,
            (None, _) => f.write_str(&self.message)?,
        }
        match (self.line, &self.excerpt) {
            (Some(line), Some(excerpt)) if !excerpt.is_empty() => {
                write!(f, "\n  {line} | {excerpt}")
            }
            _ => Ok(()),
        }
    }
}
