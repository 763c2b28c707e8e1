//! A run's score.

use std::collections::BTreeMap;

use super::Stored;
use crate::scoring::funnel::{Cause, Funnel, Miss, Query, ToolUse};
use crate::scoring::score::{Judgement, Judgements, Outcome, Score};
use crate::transcript::{Ending, Sharing};
use crate::wire::model::Usage;

structs! {
    Score {
        ending: Ending,
        outcomes: BTreeMap<String, Outcome>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        doubtful: Vec<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        first_turn: Option<BTreeMap<String, Outcome>>,
        judgements: Judgements,
        trail = funnel: Funnel,
        turns: usize,
        tool_calls: usize,
        usage: Usage,
        cost_usd: Option<f64>,
        seconds: f64,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        reward: Option<f64>,
        model: Option<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        sharing: Option<Sharing>,
    }

    Funnel {
        searched: bool,
        surfaced: bool,
        called: bool,
        correct: Option<bool>,
        miss: Option<Miss>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        flaws: Vec<Miss>,
        first_call: Option<String>,
        queries: Vec<Query>,
        rivals: Vec<String>,
        tools: Vec<(String, ToolUse)>,
    }

    Miss {
        cause: Cause,
        detail: String,
    }

    Query {
        text: String,
        results: Vec<String>,
        surfaced: bool,
    }

    ToolUse {
        calls: usize,
        wrong: usize,
        failed: usize,
        cut: usize,
        answered: usize,
        result_bytes: usize,
        seen: usize,
        seen_bytes: usize,
    }
}

enums! {
    Outcome { Yes, No, Unsettled, Unjudged, Unverified, }

    Judgement { Probability(of_yes: f64), Failed(cause: String), }

    Cause {
        NeverSearched,
        SearchedByName,
        Outranked,
        PassedOver,
        WrongTool,
        CallFailed,
        ResultCut,
        WrongAnswer,
        NoChange,
        TestsFailed,
        NotInstalled,
        AskedUser,
        Capped,
        Stopped,
        DrawnBySearch,
        DrawnByListing,
        DrawnInReply,
        Refused,
        Filtered,
        CallAsText,
        NoAnswer,
        PromptCut,
        ModelSwapped,
        UnknownFinish,
        CheckNotRun,
    }
}
