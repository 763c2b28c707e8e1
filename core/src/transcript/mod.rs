//! What happened in one attempt, in the same terms for every harness.
//!
//! [`stored`](crate::stored) has the form in which transcripts are kept. A change that an older reader would misread needs a new [`FORMAT`].

mod allowance;
mod attribution;
mod recorder;
mod script;
mod sent;

pub use recorder::Recorder;

use std::fmt;

use serde::Serialize;
use serde_json::Value;

use crate::harness::{Discovery, Lane};
use crate::input::matcher::Fields;
use crate::server::ToolRef;
use crate::task::workspace::Findings;
use crate::wire::model::Usage;

pub const FORMAT: u32 = 3;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Transcript {
    pub format: u32,
    /// The mode of the first main-loop request.
    pub discovery: Option<Discovery>,
    /// Every answered request, in the order of the answers.
    pub turns: Vec<Turn>,
    /// The final reply, whole. Only a finished run has one.
    pub reply: Option<String>,
    pub ending: Ending,
    pub usage: Usage,
    /// `None` where a request had no price.
    pub cost_usd: Option<f64>,
    /// The run's duration, not counting start-up, back-off and retries.
    pub seconds: f64,
    /// Notes on what was left out of the transcript to keep within the limits.
    pub cuts: Vec<String>,
    /// The keys of the stub's state that the run changed.
    pub state: Fields,
    pub workspace: Findings,
    /// How many replies failed after the model may have begun them, and were asked for again. The
    /// model may have chosen differently in those.
    pub discarded_replies: u32,
    /// Present if the run was made together with twins.
    #[serde(skip)]
    pub sharing: Option<Sharing>,
    /// Whether `stop: settled` ended the run.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub was_settled_early: bool,
}

/// What a run had in common with its twins, which are the runs of its agent, prompt and repeat in other variants.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sharing {
    /// Stands for the main loop's first reply. Twins that shared it have the same number.
    pub first_reply: u64,
    /// Stands for all the replies to the agent and its sub-agents. Twins that never parted have the same number.
    pub all_replies: u64,
    /// How many of its requests a twin paid for, and what they cost. The cost is `None` if one had no price.
    pub requests: u32,
    pub saved_usd: Option<f64>,
}

impl Transcript {
    /// An attempt that failed before its harness asked for anything.
    pub fn failed(fault: Fault) -> Self {
        Self {
            format: FORMAT,
            discovery: None,
            turns: Vec::new(),
            reply: None,
            ending: Ending::Error(fault),
            usage: Usage::default(),
            cost_usd: Some(0.0),
            seconds: 0.0,
            cuts: Vec::new(),
            state: Fields::new(),
            workspace: Findings::default(),
            discarded_replies: 0,
            sharing: None,
            was_settled_early: false,
        }
    }

    /// Whether the attempt failed in a way that the model's choices may have caused. Another attempt would choose anew.
    pub fn may_have_failed_by_its_choices(&self) -> bool {
        let Ending::Error(fault) = &self.ending else { return false };
        fault.kind == FaultKind::Provider || self.main_turns().next().is_some()
    }

    /// The run as it stood when the user first spoke again. `None` if the user never did.
    pub fn at_the_first_follow_up(&self) -> Option<Self> {
        let turns =
            self.turns[..self.turns.iter().position(|turn| turn.follow_up.is_some())?].to_vec();
        let last = turns.iter().rfind(|turn| turn.lane == Lane::Main)?;
        let reply = Some(crate::model_text::without_thinking(&last.text).to_owned());
        Some(Self { turns, reply, ending: Ending::Finished, ..self.clone() })
    }

    /// The turns that count towards the cap.
    pub fn main_turns(&self) -> impl Iterator<Item = &Turn> {
        self.turns.iter().filter(|turn| turn.lane == Lane::Main)
    }

    pub fn actions(&self) -> impl Iterator<Item = &Action> {
        self.turns.iter().flat_map(|turn| &turn.actions)
    }

    pub fn searches(&self) -> impl Iterator<Item = &Search> {
        self.actions().filter_map(Action::search)
    }

    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        self.actions().filter_map(Action::call)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Turn {
    pub lane: Lane,
    /// The model, as the provider names it.
    pub model: String,
    /// The user's message that this turn answers, if it came after the prompt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub follow_up: Option<String>,
    /// What the provider showed of the model's thinking.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reasoning: String,
    pub text: String,
    pub actions: Vec<Action>,
    pub usage: Usage,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flaw: Option<Flaw>,
    /// Transcripts of formats 1 and 2 have none.
    #[serde(skip)]
    pub receipt: Option<Receipt>,
}

/// What the gateway noted of a turn beside its content.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Receipt {
    /// When it was answered, in milliseconds of Unix time.
    pub time: u64,
    pub cost_usd: Option<f64>,
    /// The same for all the turns of one sub-agent.
    pub conversation: u64,
}

/// What the provider did to a turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Flaw {
    Refusal,
    Filter,
    UnknownFinish,
    /// The provider counted far fewer tokens than were sent, so it may have cut the prompt.
    PromptCut,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum Action {
    Search(Search),
    Call(Call),
}

impl Action {
    pub fn tool(&self) -> &ToolRef {
        match self {
            Self::Search(search) => &search.tool,
            Self::Call(call) => &call.tool,
        }
    }

    pub fn search(&self) -> Option<&Search> {
        if let Self::Search(search) = self { Some(search) } else { None }
    }

    pub fn call(&self) -> Option<&Call> {
        if let Self::Call(call) = self { Some(call) } else { None }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Search {
    /// The harness's tool that made the search.
    pub tool: ToolRef,
    /// The search's query or, in code mode, its whole script.
    pub query: String,
    /// The tools found, in the order that the model saw them. `None` if the run ended before it saw them.
    pub results: Option<Vec<ToolRef>>,
}

/// A call to an MCP tool or to one of the harness's own.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Call {
    pub tool: ToolRef,
    pub arguments: Value,
    /// What the stub answered, if the call reached one.
    pub result: Option<Value>,
    /// What the model was then shown.
    pub seen: Option<String>,
    pub failed: bool,
    /// The sizes of `result` and `seen`, before either was clipped for the transcript.
    pub result_bytes: Option<usize>,
    pub seen_bytes: Option<usize>,
    /// Whether the harness showed the model only part of the result.
    pub cut: bool,
    /// Whether this call of one of the harness's own tools is how the agent reached the subject, as by loading its skill.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_a_means: bool,
}

impl Call {
    pub fn is_answered(&self) -> bool {
        self.result.is_some() || self.seen.is_some()
    }

    /// A call that nothing has answered yet.
    pub fn attempt(tool: ToolRef, arguments: Value) -> Self {
        let result = None;
        let seen = None;
        let result_bytes = None;
        let seen_bytes = None;
        Self {
            tool,
            arguments,
            result,
            seen,
            failed: false,
            result_bytes,
            seen_bytes,
            cut: false,
            is_a_means: false,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum Ending {
    Finished,
    /// The agent reached a limit, such as on turns or time. The run is scored as it stands.
    Capped {
        cap: Cap,
    },
    /// The attempt failed. It counts as missing data, never as a "no".
    Error(Fault),
}

impl Ending {
    /// `finished`, `capped` or `error`.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Finished => "finished",
            Self::Capped { .. } => "capped",
            Self::Error(_) => "error",
        }
    }

    /// The name of the cap or fault that ended the attempt, or `None` if it finished.
    pub fn cause(&self) -> Option<&'static str> {
        match self {
            Self::Finished => None,
            Self::Capped { cap } => Some(cap.name()),
            Self::Error(fault) => Some(fault.kind.name()),
        }
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Finished => f.write_str("finished"),
            Self::Capped { cap } => write!(f, "capped ({})", cap.name()),
            Self::Error(fault) => write!(f, "error ({}): {}", fault.kind.name(), fault.detail),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Cap {
    Turns,
    Time,
    Context,
    Requests,
    Output,
    Memory,
    Processes,
    Disk,
    /// The simulated user had sent as many messages as it may, and was not done.
    Messages,
    /// The provider or the harness failed after every metric was settled.
    Fault,
}

impl Cap {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, thiserror::Error)]
#[error("{detail}")]
pub struct Fault {
    pub kind: FaultKind,
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum FaultKind {
    Provider,
    Engine,
    /// The run's Pod found no room in the cluster in time.
    Pending,
    /// The cluster took the run's Pod away.
    Evicted,
    /// The image of the run's Pod could not be pulled.
    Unpullable,
    Tunnel,
    /// A stub was never listed, or the discovery mode was not the job's.
    Setup,
    /// A live server could not be reached, or reset.
    Server,
    /// The simulated user gave no usable answer.
    User,
    /// The run's worker died, or was stopped.
    Worker,
    Crash,
    Hang,
}

impl FaultKind {
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Whether the sandbox failed, and not anything in it or behind the gateway.
    pub fn is_of_the_sandbox(self) -> bool {
        matches!(
            self,
            Self::Engine | Self::Pending | Self::Evicted | Self::Unpullable | Self::Tunnel
        )
    }

    pub fn because(self, detail: impl fmt::Display) -> Fault {
        Fault { kind: self, detail: crate::text::clip(&detail.to_string(), 4096) }
    }
}
