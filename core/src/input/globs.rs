//! Patterns for paths in a workspace, written as the lines of a `.gitignore` are.

use std::fmt;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Globs(Vec<String>);

impl Globs {
    pub fn new(lines: &[String]) -> Result<Self, String> {
        // To git, `./a` matches nothing.
        let anchored = |line: &String| line.strip_prefix("./").map(|rest| format!("/{rest}"));
        let lines = lines.iter().map(|line| anchored(line).unwrap_or(line.clone()));
        let globs = Self(lines.collect());
        if globs.0.iter().any(|line| line.split('/').any(|part| part == "..")) {
            return Err("a pattern cannot reach outside the workspace with `..`".into());
        }
        let built = globs.build().map_err(|error| error.to_string())?;
        match built.num_ignores() == 0 || built.len() < globs.0.len() {
            true => Err("expected a pattern such as `src/**` or `*.lock`".into()),
            false => Ok(globs),
        }
    }

    /// A function that says whether a file's path, or a folder that it lies in, matches.
    pub fn matcher(&self) -> impl Fn(&str) -> bool + use<> {
        let built = self.build().unwrap_or_else(|_| Gitignore::empty());
        move |path| {
            built.matched_path_or_any_parents(path.trim_start_matches('/'), false).is_ignore()
        }
    }

    /// What each pattern starts with before its first wildcard: `generated` for `generated/**`.
    pub fn starts(&self) -> impl Iterator<Item = String> {
        let start = |line: &String| {
            let parts = line.split('/').filter(|part| !part.is_empty());
            Vec::from_iter(parts.take_while(|part| !part.contains(['*', '?', '[', '{', '!'])))
                .join("/")
        };
        self.0.iter().map(start).filter(|start| !start.is_empty())
    }

    fn build(&self) -> Result<Gitignore, ignore::Error> {
        let mut builder = GitignoreBuilder::new(".");
        for line in &self.0 {
            builder.add_line(None, line)?;
        }
        builder.build()
    }
}

impl fmt::Display for Globs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.join(", "))
    }
}
