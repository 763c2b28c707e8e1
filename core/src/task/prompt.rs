//! What the agent is asked, and whether the server should be its answer.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::task::check::Check;
use crate::task::verifier::{Task, Verifier};
use crate::task::workspace::Workspace;
use crate::{digest, text};

/// The tag of the prompts that `init` makes by rule.
pub(crate) const STARTER_TAG: &str = "starter";
/// The tag of the prompts whose class `import` has guessed.
pub(crate) const GUESSED_TAG: &str = "guessed";

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Prompt {
    pub id: String,
    pub class: Class,
    pub text: String,
    pub tags: Vec<String>,
    /// What the run should do. The metric `correct` is a yes when all of these checks pass.
    pub expect: Vec<Check>,
    pub holdout: bool,
    /// What this prompt adds to the suite's workspace.
    pub workspace: Workspace,
    /// What the user says next, one message each time that the agent ends its turn.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub then: Vec<String>,
    /// What a simulated user wants and knows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub goal: Option<String>,
    /// Present in the class `task`, and only there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<Task>,
}

impl Prompt {
    pub fn plain(id: &str, class: Class, text: String) -> Self {
        let (tags, expect, workspace, then) = Default::default();
        Self {
            id: id.to_owned(),
            class,
            text,
            tags,
            expect,
            holdout: false,
            workspace,
            then,
            goal: None,
            task: None,
        }
    }

    pub fn verifier(&self) -> Option<&Verifier> {
        self.task.as_ref()?.verifier.as_ref()
    }

    /// Its own workspace, and its verifier's if that runs apart.
    pub fn workspaces(&self) -> impl Iterator<Item = &Workspace> {
        let apart = self.verifier().and_then(Verifier::apart);
        [&self.workspace].into_iter().chain(apart.map(|apart| &apart.workspace))
    }

    /// Whether `check` stands for this prompt's `expect` items.
    pub fn is_expected_by(&self, check: &Check) -> bool {
        *check == Check::Expected || (*check == Check::Verified && self.verifier().is_none())
    }

    /// Whether the user may speak again after the first message.
    pub fn is_a_conversation(&self) -> bool {
        !self.then.is_empty() || self.goal.is_some()
    }

    /// Its text without the case and spacing that copies may differ in.
    pub fn plain_text(&self) -> String {
        Vec::from_iter(self.text.split_whitespace()).join(" ").to_lowercase()
    }

    /// All that decides what the user says.
    pub fn words(&self) -> (&str, &[String], Option<&str>) {
        (&self.text, &self.then, self.goal.as_deref())
    }

    /// The id of a prompt that was given none: its first words and a hash of it all.
    pub fn default_id(text: &str) -> String {
        let words =
            text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        let mut parts: Vec<String> =
            words.take(4).map(|word| word[..word.len().min(12)].to_lowercase()).collect();
        parts.push(digest::hex(&[text.as_bytes()])[..8].to_owned());
        parts.join("-")
    }
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    schemars::JsonSchema,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Class {
    /// Names the server.
    Direct,
    /// Fits the server without naming it.
    Indirect,
    /// Must not go to the server.
    Negative,
    /// A piece of work, which is solved or not.
    Task,
}

impl Class {
    pub const ALL: [Self; 4] = [Self::Direct, Self::Indirect, Self::Negative, Self::Task];
    /// The classes that say whether the subject should be used.
    pub const OF_USE: [Self; 3] = [Self::Direct, Self::Indirect, Self::Negative];

    /// As in "on indirect prompts" and "on tasks".
    pub fn plural(self) -> String {
        if self == Self::Task { "tasks".into() } else { format!("{self} prompts") }
    }

    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Class {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let name = name.trim();
        Self::ALL.into_iter().find(|class| class.name().eq_ignore_ascii_case(name)).ok_or_else(
            || {
                format!(
                    "unknown class `{}`; {}",
                    text::brief(name, 40),
                    text::suggest(name, Self::ALL.map(Self::name))
                )
            },
        )
    }
}
