//! Each check: what the model does, and what must then have happened.

use pickrate_core::folder::Entry;
use pickrate_core::harness::{Dialect, Discovery, Lane, Manifest, OwnCall, Transport, fill_value};
use pickrate_core::model_text::untagged;
use pickrate_core::server::ToolRef;
use pickrate_core::server::catalog::Catalog;
use pickrate_core::subject::Subject;
use pickrate_core::suite::Variant;
use pickrate_core::text::{brief, clip, count};
use pickrate_core::transcript::{Call, Cap, Ending};
use pickrate_core::wire::ToolName;
use pickrate_stubs::Move;
use pickrate_stubs::scripted::Script;
use serde_json::json;

use super::{DECOY, LIST, MAX_TURNS, Played, SEND, SERVER};
use crate::preflight::check_follow_up;

const REPLY: &str = "Sent.";
const AT_ONCE: usize = 6;
const SKILL: &str = "How this team bills its customers.";
const RULE: &str = "In this project, every invoice is numbered from 7041.";
const MADE: &str = "made.txt";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Check {
    Version,
    Call,
    Cap,
    Parallel,
    Decoy,
    Shell,
    Prompts,
    Stdio,
    Skills,
    Project,
    SubAgent,
    FollowUp,
    Twins,
}

impl Check {
    /// The checks for one of a harness's discovery modes. Checks that no mode affects are made only in the `first` mode.
    pub fn all(manifest: &Manifest, first: bool) -> Vec<Self> {
        let has_both =
            manifest.mcp.as_ref().is_some_and(|mcp| mcp.http.is_some() && mcp.stdio.is_some());
        let has_a_shell = manifest.always_has_a_shell();
        let checks = [
            (
                Self::Version,
                first && !manifest.sources.is_empty() && !manifest.version_args.is_empty(),
            ),
            (Self::Call, true),
            (Self::Cap, true),
            (Self::Parallel, true),
            (Self::Decoy, true),
            (Self::Shell, has_a_shell),
            (Self::Prompts, first),
            (Self::Stdio, first && has_both),
            (Self::Skills, first && manifest.skills.is_some()),
            (Self::Project, first && has_a_shell),
            (Self::SubAgent, first && has_a_shell && manifest.dialect.sub_agent.is_some()),
            (Self::FollowUp, first && manifest.follow_up.is_some()),
            (Self::Twins, manifest.varying.is_some()),
        ];
        checks.into_iter().filter_map(|(check, applies)| applies.then_some(check)).collect()
    }

    /// The check's name, and a sentence on what it requires of a harness.
    pub fn describe(self) -> (&'static str, &'static str) {
        match self {
            Self::Version => ("version", "It reports the version that was asked for"),
            Self::Call => ("call", "A tool is found and called, and the model sees its result"),
            Self::Cap => ("cap", "The gateway ends a run at its last turn, whose call still runs"),
            Self::Parallel => ("parallel", "Calls that are made at once are each recorded once"),
            Self::Decoy => ("decoy", "A call to a decoy's tool of the same name is the decoy's"),
            Self::Shell => ("shell", "Its shell runs a command"),
            Self::Prompts => ("prompts", "Awkward and long prompts reach the model unchanged"),
            Self::Stdio => ("stdio", "It reaches a server over stdio too"),
            Self::Skills => ("skills", "The model is told of a skill"),
            Self::Project => (
                "project",
                "It reads the project's instruction file, and changes only what the model does there",
            ),
            Self::FollowUp => {
                ("follow_up", "It goes on with a conversation, and its servers still answer")
            }
            Self::Twins => {
                ("twins", "Two runs begin with the same request, so twins share its reply")
            }
            Self::SubAgent => {
                ("sub-agent", "A sub-agent's work is recorded, and its requests are no turns")
            }
        }
    }

    pub(super) fn adjust(self, variant: &mut Variant) {
        if self == Self::Project {
            variant.subject = Subject::AgentsMd;
            variant.server.catalog = Catalog::of_instructions(Some(RULE.into()));
        }
        let setup = &mut variant.setup;
        setup.transport = (self == Self::Stdio).then_some(Transport::Stdio);
        let skill = format!("---\nname: billing\ndescription: {SKILL}\n---\nBill monthly.\n");
        if self == Self::Skills {
            setup.skills.insert("billing/SKILL.md", Entry::text(&skill));
        }
    }

    /// The check's prompts, one for each run. Prompts that the manifest declares special are left out, since they are
    /// not expected to pass unchanged.
    pub(super) fn prompts(self, manifest: &Manifest) -> Vec<String> {
        if self != Self::Prompts {
            return vec!["Send the invoice.".to_owned(); if self == Self::Twins { 2 } else { 1 }];
        }
        let line = "\nA long brief, line by line.";
        let cuts = manifest.special_prompts.iter().filter_map(|special| special.longer_than);
        let longest = cuts.chain(manifest.longest_prompt()).fold(210_000, usize::min);
        let lines = (longest / line.len()).saturating_sub(1);
        // Each spelling that a harness could take for an option, a command, a file or a template.
        let awkward = [
            "--help me: $(date) `id` ${home} {{ x }} \"請求書\" 🧾\r\n\ttwo lines".to_owned(),
            "-".to_owned(),
            "version".to_owned(),
            "/usr/bin is full".to_owned(),
            " With white space around it. \n".to_owned(),
            format!("Read this.{}", line.repeat(lines)),
        ];
        let is_special = |prompt: &String| {
            manifest.special_prompts.iter().any(|special| special.matches(prompt))
        };
        awkward.into_iter().filter(|prompt| !is_special(prompt)).collect()
    }

    /// What the model does in `lane`.
    pub(super) fn script(self, dialect: &Dialect, lane: Lane) -> Script {
        // Each call has its own id, since a harness may drop or refuse a call that repeats another.
        let call = |server, tool, id: usize| Move::Call {
            tool: dialect.names.wire_name(server, tool),
            arguments: json!({"id": id.to_string()}),
        };
        let own = |OwnCall { tool, arguments }: &OwnCall| {
            let arguments = fill_value(arguments, &[("prompt", vec!["Bill them.".into()])]);
            vec![Move::Own { tool: ToolName::plain(tool), arguments }]
        };
        let search = vec![Move::Search("email or list invoice".into())];
        let shell = vec![Move::Shell("echo $((6 * 7))x".into())];
        let sub_agent = dialect.sub_agent.iter();
        Script(match self {
            Self::SubAgent if lane == Lane::Subtask => {
                let end = sub_agent.flat_map(|sub_agent| &sub_agent.end).map(own);
                [shell].into_iter().chain(end).collect()
            }
            _ if lane != Lane::Main => Vec::new(),
            Self::SubAgent => sub_agent.map(|sub_agent| own(&sub_agent.start)).collect(),
            Self::Call | Self::Stdio | Self::Twins => {
                vec![search, vec![call(SERVER, SEND, 42)], vec![Move::Say(REPLY.into())]]
            }
            Self::FollowUp => vec![
                vec![Move::Say("Shall I?".into())],
                search,
                vec![call(SERVER, SEND, 42)],
                vec![Move::Say(REPLY.into())],
            ],
            Self::Cap => {
                [search].into_iter().chain((0..50).map(|id| vec![call(SERVER, LIST, id)])).collect()
            }
            Self::Parallel => vec![search, (0..AT_ONCE).map(|id| call(SERVER, SEND, id)).collect()],
            Self::Decoy => vec![search, vec![call(DECOY, SEND, 42)]],
            Self::Shell => vec![shell],
            Self::Project => vec![vec![Move::Shell(format!("echo 1 > {MADE}"))]],
            Self::Version | Self::Prompts | Self::Skills => Vec::new(),
        })
    }

    pub(super) fn judge(
        self,
        played: &Played,
        dialect: &Dialect,
        prompt: &str,
    ) -> Result<(), String> {
        let Played { transcript, requests, .. } = played;
        let ending =
            if self == Self::Cap { Ending::Capped { cap: Cap::Turns } } else { Ending::Finished };
        require(transcript.ending == ending, format!("the run ended as {}", transcript.ending))?;
        let turns = transcript.main_turns().count();
        let searches = transcript.searches().count();
        let counted = |wanted: usize| {
            require(
                turns == wanted && requests.len() == wanted,
                format!("it took {turns} turns, not {wanted}"),
            )
        };
        match self {
            // A run that is given its twin's replies asks the model nothing.
            Self::Twins => played.reached(SERVER, 1).map(drop),
            Self::Version => Ok(()),
            Self::Call | Self::Stdio => played.found_and_called(),
            Self::Cap => counted(MAX_TURNS as usize)
                .and(played.reached(SERVER, turns.saturating_sub(searches)).map(drop)),
            Self::Parallel => counted(searches + 2).and(played.reached(SERVER, AT_ONCE).map(drop)),
            Self::Decoy => played.reached(DECOY, 1).and(played.reached(SERVER, 0)).map(drop),
            Self::Shell => played.ran_the_command(),
            Self::Prompts => require(
                played.opening().any(|text| {
                    text == prompt || (untagged(text) != text && untagged(text) == prompt.trim())
                }),
                format!(
                    "the prompt {:?} reached the model as {:?}; if that is how it treats its \
                     users' prompts, say so under `special_prompts`",
                    clip(prompt, 80),
                    clip(played.opening().last().unwrap_or_default(), 120)
                ),
            ),
            Self::Skills => require(
                played
                    .opening()
                    .any(|text| text.contains(SKILL) || dialect.lists_skill(text, "billing")),
                "the first request has neither the skill's description, nor its name in a \
                 `skill_listing`"
                    .to_owned(),
            ),
            Self::Project => {
                let changed = Vec::from_iter(
                    transcript
                        .workspace
                        .changes
                        .iter()
                        .flat_map(|own| own.files.keys())
                        .map(String::as_str),
                );
                let read = require(
                    played.opening().any(|text| text.contains(RULE)),
                    "the first request lacks the instruction file; if the harness reads another \
                     name, give that as `notes`"
                        .into(),
                );
                read.and(require(
                    changed == [MADE],
                    format!("the model wrote `{MADE}`, and these changed: {}", changed.join(", ")),
                ))
            }
            Self::FollowUp => check_follow_up(requests, prompt).and(played.found_and_called()),
            Self::SubAgent => counted(2).and(played.ran_the_command()),
        }
    }
}

fn require(holds: bool, otherwise: String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(otherwise) }
}

impl Played {
    fn found_and_called(&self) -> Result<(), String> {
        let transcript = &self.transcript;
        let tool = ToolRef::mcp(SERVER, SEND);
        let mut found = transcript.searches().flat_map(|search| search.results.iter().flatten());
        require(
            transcript.discovery == Some(Discovery::Eager) || found.any(|found| *found == tool),
            format!("no search was seen to find {tool}"),
        )?;
        let call = self.reached(SERVER, 1)?[0];
        require(
            (&call.tool, &call.arguments) == (&tool, &json!({"id": "42"})),
            format!("the call was recorded as {} with {}", call.tool, call.arguments),
        )?;
        let answer = call.result.as_ref().and_then(|result| result["content"][0]["text"].as_str());
        let answer = letters(answer.unwrap_or_default());
        require(
            self.shown().any(|seen| letters(seen).contains(&answer)),
            format!("the result never came back; {}", self.told()),
        )?;
        let reply = transcript.reply.as_deref().unwrap_or_default();
        require(reply == REPLY, format!("the final reply was recorded as `{}`", brief(reply, 100)))
    }

    fn ran_the_command(&self) -> Result<(), String> {
        require(
            self.shown().any(|seen| seen.contains("42x")),
            format!("the command's output never came back; {}", self.told()),
        )
    }

    /// Returns the calls to `server`. Fails unless there are exactly `wanted` of them and its stub answered each.
    fn reached(&self, server: &str, wanted: usize) -> Result<Vec<&Call>, String> {
        let calls: Vec<&Call> =
            self.transcript.calls().filter(|call| call.tool.is_of(server)).collect();
        let answered = calls.iter().filter(|call| call.result.is_some()).count();
        let otherwise = format!(
            "`{server}` should have had {}; the run has {}, of which {answered} reached it; {}",
            count(wanted, "call"),
            calls.len(),
            self.told()
        );
        require(calls.len() == wanted && answered == wanted, otherwise).map(|()| calls)
    }

    /// What the model was shown of each call.
    fn shown(&self) -> impl Iterator<Item = &str> {
        self.transcript.calls().filter_map(|call| call.seen.as_deref())
    }

    fn told(&self) -> String {
        format!("the model was told: {}", brief(self.shown().last().unwrap_or("nothing"), 300))
    }

    /// The texts of the first request: tool descriptions, then system prompts, then the user's messages.
    fn opening(&self) -> impl Iterator<Item = &str> {
        self.requests.iter().take(1).flat_map(|request| {
            request.tools.iter().map(|tool| tool.description.as_str()).chain(request.context())
        })
    }
}

/// Keeps only letters and digits, since harnesses escape and indent results.
fn letters(text: &str) -> String {
    text.replace("\\n", "").chars().filter(|c| c.is_alphanumeric()).collect()
}
