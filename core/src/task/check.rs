//! Metrics, and the three-valued logic of the checks they are made of.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::input::matcher::Fields;
use crate::input::{Globs, Pattern};
use crate::task::prompt::{Class, Prompt};

/// The metric that is made of each prompt's own `expect` items.
pub const CORRECT: &str = "correct";

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Metric {
    pub name: String,
    pub check: Check,
    pub want: Want,
    /// Whether only held-out prompts are scored by it. A tune sets this, to pay the judge in its final alone.
    pub is_for_held_out_only: bool,
}

impl Metric {
    pub fn new(name: &str, check: Check, want: Want) -> Self {
        Self { name: name.to_owned(), check, want, is_for_held_out_only: false }
    }

    pub fn is_of_tasks(&self) -> bool {
        self.check.contains(&|check| *check == Check::Verified)
    }

    /// Whether it can be read in the middle of a run. The judge, the workspace and the state are seen only at the end.
    pub fn can_be_read_midway(&self, prompt: &Prompt) -> bool {
        let needs_the_end = |check: &Check| {
            matches!(
                check,
                Check::Judge(_)
                    | Check::File(..)
                    | Check::Command(..)
                    | Check::State(_)
                    | Check::Changed(_)
                    | Check::Verified
            )
        };
        let expected = || prompt.expect.iter().any(|check| check.contains(&needs_the_end));
        !self
            .check
            .contains(&|check| needs_the_end(check) || (*check == Check::Expected && expected()))
    }

    /// Whether the metric counts `prompt`. One that expects nothing is left out of `correct` and of metrics built on it,
    /// and only tasks are verified.
    pub fn applies_to(&self, prompt: &Prompt) -> bool {
        (prompt.holdout || !self.is_for_held_out_only)
            && (prompt.task.is_some() || !self.is_of_tasks())
            && (!prompt.expect.is_empty()
                || !self.check.contains(&|check| *check == Check::Expected))
    }
}

/// Which way a metric should move.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Want {
    /// Higher on direct and indirect prompts, lower on negative ones, and neither on tasks.
    Use,
    Higher,
    Lower,
    None,
}

impl Want {
    /// Whether a higher rate is better in `class`, if either way is.
    pub fn higher_is_better(self, class: Class) -> Option<bool> {
        match self {
            Self::Use => (class != Class::Task).then_some(class != Class::Negative),
            Self::Higher => Some(true),
            Self::Lower => Some(false),
            Self::None => None,
        }
    }
}

/// A yes/no question about a run. References to other metrics are already replaced by their checks.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Check {
    Called(Calls),
    /// A list of `Called` and `Shell` checks, which must be met in this order. Other calls may come between them.
    InOrder(Vec<Check>),
    Searched(Option<Text>),
    Shell(Text),
    Reply(Text),
    /// A file's path, and text that it must hold. With no text, the file need only exist.
    File(String, Option<Text>),
    /// A line for the shell, and the status it must exit with.
    Command(String, i32),
    State(Fields),
    /// The agent added, changed or removed a file that matches.
    Changed(Globs),
    /// The task's hidden tests pass.
    Verified,
    Judge(String),
    /// All of the prompt's `expect` items.
    Expected,
    Not(Box<Check>),
    All(Vec<Check>),
    Any(Vec<Check>),
}

impl Check {
    /// Any call of the server under test.
    pub fn any_call() -> Self {
        Self::called(vec![ToolPattern::Own(None)])
    }

    /// Any call of one of `tools`.
    pub fn called(tools: Vec<ToolPattern>) -> Self {
        Self::Called(Calls::of(tools))
    }

    /// The run's first call is of the server under test.
    pub fn picked_first() -> Self {
        Self::Called(Calls { first: true, ..Calls::of(vec![ToolPattern::Own(None)]) })
    }

    /// This check and all the checks within it, at any depth.
    pub fn all_within(&self) -> Vec<&Check> {
        [self].into_iter().chain(self.children().iter().flat_map(Self::all_within)).collect()
    }

    /// The questions to the judge within this check.
    pub fn questions(&self) -> impl Iterator<Item = &str> {
        self.all_within().into_iter().filter_map(|check| {
            if let Self::Judge(question) = check { Some(&**question) } else { None }
        })
    }

    /// The harnesses' own tools that this check, or one within it, asks for by name.
    pub fn builtins(&self) -> impl Iterator<Item = &str> {
        self.all_within().into_iter().flat_map(Self::tools).filter_map(|tool| {
            if let ToolPattern::Builtin(name) = tool { name.as_deref() } else { None }
        })
    }

    pub fn children(&self) -> &[Check] {
        match self {
            Self::Not(check) => std::slice::from_ref(check),
            Self::All(checks) | Self::Any(checks) | Self::InOrder(checks) => checks,
            _ => &[],
        }
    }

    /// The tools that it asks about, if it is a check on calls.
    pub fn tools(&self) -> &[ToolPattern] {
        if let Self::Called(calls) = self { &calls.tools } else { &[] }
    }

    /// Whether it asks about the subject's own calls or state, which an arm without the subject cannot have.
    pub fn needs_the_subject(&self) -> bool {
        self.contains(&|check| {
            matches!(check, Self::State(_))
                || check.tools().iter().any(|tool| matches!(tool, ToolPattern::Own(_)))
        })
    }

    pub fn contains(&self, wanted: &impl Fn(&Check) -> bool) -> bool {
        wanted(self) || self.children().iter().any(|child| child.contains(wanted))
    }
}

/// Describes the check in words, without the checks within it.
impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Called(calls) => calls.fmt(f),
            Self::InOrder(_) => f.write_str("in this order"),
            Self::Searched(None) => f.write_str("searched"),
            Self::Searched(Some(text)) => write!(f, "a search {text}"),
            Self::Shell(text) => write!(f, "a shell command {text}"),
            Self::Reply(text) => write!(f, "the reply {text}"),
            Self::File(path, None) => write!(f, "the file {path} exists"),
            Self::File(path, Some(text)) => write!(f, "the file {path} {text}"),
            Self::Command(line, status) => write!(f, "`{line}` exits with {status}"),
            Self::State(fields) => write!(f, "the server's state has {}", json!(fields)),
            Self::Changed(paths) => write!(f, "changed {paths}"),
            Self::Verified => f.write_str("the task is solved"),
            Self::Judge(question) => write!(f, "judge: {question}"),
            Self::Expected => f.write_str("all that the prompt expects"),
            Self::Not(_) => f.write_str("not"),
            Self::All(_) => f.write_str("all of"),
            Self::Any(_) => f.write_str("any of"),
        }
    }
}

/// Which calls count, and how many there must be.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Calls {
    pub tools: Vec<ToolPattern>,
    pub with: Fields,
    pub failed: Option<bool>,
    /// Whether only the run's first call counts.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub first: bool,
    pub min: usize,
    pub max: Option<usize>,
}

impl Calls {
    fn of(tools: Vec<ToolPattern>) -> Self {
        Self { tools, with: Fields::new(), failed: None, first: false, min: 1, max: None }
    }
}

impl fmt::Display for Calls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tools: Vec<String> = self.tools.iter().map(ToString::to_string).collect();
        write!(f, "called {}", tools.join(" or "))?;
        if self.first {
            f.write_str(" first")?;
        }
        if !self.with.is_empty() {
            write!(f, " with {}", json!(self.with))?;
        }
        if let Some(failed) = self.failed {
            f.write_str(if failed { " and failed" } else { " with success" })?;
        }
        match (self.min, self.max) {
            (1, None) => Ok(()),
            (min, None) => write!(f, ", {min} times or more"),
            (min, Some(max)) if min == max => write!(f, ", {}", crate::text::count(min, "time")),
            (min, Some(max)) => write!(f, ", {min} to {max} times"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Text {
    /// The text contains this, ignoring case.
    Contains(String),
    Regex(Pattern),
}

impl Text {
    pub fn is_in(&self, text: &str) -> bool {
        match self {
            Self::Contains(part) => text.to_lowercase().contains(&part.to_lowercase()),
            Self::Regex(pattern) => pattern.is_match(text),
        }
    }

    /// Where its first match at or after `start` ends.
    pub fn end_in(&self, text: &str, start: usize) -> Option<usize> {
        let pattern = match self {
            Self::Contains(part) => &Pattern::new(&format!("(?i){}", regex::escape(part))).ok()?,
            Self::Regex(pattern) => pattern,
        };
        // Not the longest match, which with `.*` would swallow the commands after it.
        pattern.regex().shortest_match_at(text, start)
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Contains(part) => write!(f, "contains “{part}”"),
            Self::Regex(pattern) => write!(f, "matches /{}/", pattern.as_str()),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolPattern {
    /// A tool of the server under test, by its name in the control. `None` matches any of its tools.
    Own(Option<String>),
    Decoy {
        server: String,
        tool: Option<String>,
    },
    Builtin(Option<String>),
}

impl fmt::Display for ToolPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Own(tool) => f.write_str(tool.as_deref().unwrap_or("any tool of the server")),
            Self::Decoy { server, tool } => {
                write!(f, "{server}/{}", tool.as_deref().unwrap_or("*"))
            }
            Self::Builtin(tool) => write!(f, "builtin/{}", tool.as_deref().unwrap_or("*")),
        }
    }
}

/// Kleene's logic: in this order, `all` is the minimum and `any` the maximum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Truth {
    No,
    Unknown,
    Yes,
}

impl Truth {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl From<bool> for Truth {
    fn from(yes: bool) -> Self {
        if yes { Self::Yes } else { Self::No }
    }
}

impl std::ops::Not for Truth {
    type Output = Self;

    fn not(self) -> Self {
        match self {
            Self::No => Self::Yes,
            Self::Unknown => Self::Unknown,
            Self::Yes => Self::No,
        }
    }
}
