//! What happened in one attempt.

use std::collections::BTreeMap;

use serde_json::Value;

use super::Stored;
use crate::harness::{Discovery, Lane};
use crate::input::matcher::Fields;
use crate::server::ToolRef;
use crate::task::changes::{Changes, Edit};
use crate::task::verifier::Verification;
use crate::task::workspace::{Findings, Ran};
use crate::transcript::{
    Action, Call, Cap, Ending, Fault, FaultKind, Flaw, Receipt, Search, Sharing, Transcript, Turn,
};
use crate::wire::model::Usage;

structs! {
    Transcript {
        format: u32,
        discovery: Option<Discovery>,
        turns: Vec<Turn>,
        reply: Option<String>,
        ending: Ending,
        usage: Usage,
        cost_usd: Option<f64>,
        seconds: f64,
        cuts: Vec<String>,
        state: Fields,
        workspace: Findings,
        #[serde(default)]
        discarded_replies: u32,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        sharing: Option<Sharing>,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        was_settled_early: bool,
    }
    Sharing {
        first_reply: u64,
        all_replies: u64,
        requests: u32,
        saved_usd: Option<f64>,
    }

    Turn {
        lane: Lane,
        model: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        follow_up: Option<String>,
        #[serde(default, skip_serializing_if = "String::is_empty")]
        reasoning: String,
        text: String,
        actions: Vec<Action>,
        usage: Usage,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        flaw: Option<Flaw>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        receipt: Option<Receipt>,
    }
    Receipt {
        time: u64,
        cost_usd: Option<f64>,
        conversation: u64,
    }

    Search {
        tool: ToolRef,
        query: String,
        results: Option<Vec<ToolRef>>,
    }

    Call {
        tool: ToolRef,
        arguments: Value,
        result: Option<Value>,
        seen: Option<String>,
        failed: bool,
        result_bytes: Option<usize>,
        seen_bytes: Option<usize>,
        cut: bool,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        is_a_means: bool,
    }

    ToolRef {
        server: Option<String>,
        name: String,
    }

    Usage {
        input: u64,
        output: u64,
        cache_read: u64,
        cache_write: u64,
    }

    Fault {
        kind: FaultKind,
        detail: String,
    }

    Findings {
        files: BTreeMap<String, Option<String>>,
        commands: BTreeMap<String, Ran>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        changes: Option<Changes>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        verification: Option<Verification>,
    }
    Changes {
        files: BTreeMap<String, Edit>,
        is_cut: bool,
        diff: String,
        not_in_the_diff: Vec<String>,
    }
    Verification {
        ran: Ran,
        reward: Option<f64>,
        put_back: Vec<String>,
    }

    Ran {
        status: Option<i32>,
        output: String,
    }
}

enums! {
    Lane { Main, Subtask, Side, }
    Edit { Added, Modified, Deleted, }

    Flaw { Refusal, Filter, UnknownFinish, PromptCut, }

    #[serde(tag = "type")]
    Action { Search(search: Search), Call(call: Call), }

    #[serde(tag = "type")]
    Ending { Finished, Capped { cap: Cap }, Error(fault: Fault), }

    Cap { Turns, Time, Context, Requests, Output, Memory, Processes, Disk, Messages, Fault, }

    FaultKind {
        Provider,
        Engine,
        Pending,
        Evicted,
        Unpullable,
        Tunnel,
        Setup,
        Server,
        User,
        Worker,
        Crash,
        Hang,
    }
}
