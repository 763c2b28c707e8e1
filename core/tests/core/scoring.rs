//! Outcomes and causes, from a suite and a transcript.

use pickrate_core::harness::{Discovery, Lane};
use pickrate_core::input::{File, Problem};
use pickrate_core::job::plan::Run;
use pickrate_core::scoring::funnel::Cause;
use pickrate_core::scoring::score::{Case, Score};
use pickrate_core::server::ToolRef;
use pickrate_core::suite::{self, Bundle, Files, Overrides};
use pickrate_core::task::workspace::Ran;
use pickrate_core::transcript::{Action, Call, Ending, FaultKind, Transcript, Turn};
use serde_json::json;

const MANIFEST: &str =
    "{name: builtin, apis: [openai-chat], command: [x], discovery: {search: {}}}";
const AGENT: &str = "agents: [{harness: builtin, model: sim}]\n";
const STOPPING: &str = "agents: [{harness: builtin, model: sim, stop: first_call}]\n";

struct Catalog;

impl Files for Catalog {
    fn read(&self, path: &str) -> Result<File, Problem> {
        Ok(File::new(path, r#"[{"name": "send"}, {"name": "list"}]"#))
    }
}

/// A call that nothing has answered. `Bash` is the harness's own tool, and any other the server's.
fn call(name: &str) -> Call {
    let tool = if name == "Bash" { ToolRef::builtin(name) } else { ToolRef::mcp("acme", name) };
    Call::attempt(tool, json!({}))
}

fn finished(calls: Vec<Call>, reply: &str) -> Transcript {
    let turn = Turn {
        receipt: None,
        lane: Lane::Main,
        model: String::new(),
        follow_up: None,
        reasoning: String::new(),
        text: reply.into(),
        actions: calls.into_iter().map(Action::Call).collect(),
        usage: Default::default(),
        flaw: None,
    };
    Transcript {
        discovery: Some(Discovery::Search),
        turns: vec![turn],
        reply: Some(reply.into()),
        ending: Ending::Finished,
        ..Transcript::failed(FaultKind::Crash.because(""))
    }
}

/// Scores a run of the first prompt of the suite that `rest` completes.
fn score(rest: &str, transcript: &Transcript) -> Score {
    let manifests = vec![suite::parse_manifest(&File::new("builtin", MANIFEST)).unwrap()];
    let file = File::new("suite.yaml", format!("server: acme.json\n{rest}"));
    let bundle = Bundle { manifests, ..Bundle::default() };
    let suite = suite::load(&file, &Catalog, &bundle, &Overrides::default()).unwrap();
    let run = Run { agent: 0, variant: 0, prompt: 0, repeat: 1 };
    Case::new(&suite, run, transcript).score(Default::default())
}

fn outcome(agents: &str, check: &str, transcript: &Transcript) -> &'static str {
    let rest = format!("{agents}metrics: {{m: {check}}}\nprompts: {{direct: [go]}}");
    score(&rest, transcript).outcomes["m"].name()
}

#[test]
fn a_stopped_run_settles_only_what_its_first_call_shows() {
    let stopped = finished(vec![call("list")], "Let me look.");
    for (check, expected) in [
        ("{called: list}", "yes"),
        ("{called: list, first: true}", "yes"),
        ("{called: send, first: true}", "no"),
        ("{called: send, first: true, failed: false}", "no"),
        ("{called: list, times: 0}", "no"),
        ("{called: send}", "unsettled"),
        ("{not: {called: send}}", "unsettled"),
        ("{called: list, times: 1}", "unsettled"),
        ("{called: list, failed: false}", "unsettled"),
        ("{called: list, first: true, failed: false}", "unsettled"),
        ("{in_order: [list, send]}", "unsettled"),
        ("{reply: {contains: look}}", "unsettled"),
        ("{judge: 'Was it sent?'}", "unsettled"),
        ("{file: sent.txt}", "unsettled"),
    ] {
        assert_eq!(outcome(STOPPING, check, &stopped), expected, "{check}");
    }
}

#[test]
fn a_run_that_ended_before_any_call_was_not_stopped() {
    let answered = finished(Vec::new(), "No need.");
    assert_eq!(outcome(STOPPING, "{called: send}", &answered), "no");
    assert_eq!(outcome(STOPPING, "{called: send, first: true}", &answered), "no");
    assert_eq!(outcome(STOPPING, "{reply: {contains: need}}", &answered), "yes");
}

#[test]
fn a_later_call_is_not_the_first() {
    let whole = finished(vec![call("Bash"), call("send")], "Sent.");
    assert_eq!(outcome(AGENT, "{called: send, first: true}", &whole), "no");
    assert_eq!(outcome(AGENT, "{called: builtin/*, first: true}", &whole), "yes");
}

fn cause(metrics: &str, prompts: &str, transcript: &Transcript) -> Cause {
    let rest = format!("{AGENT}metrics: {metrics}\nprompts: {prompts}");
    score(&rest, transcript).funnel.miss.unwrap().cause
}

#[test]
fn the_search_is_blamed_only_where_a_failed_check_needs_the_server() {
    let prompts = "{indirect: [{text: go, expect: [{file: fixed.txt}]}]}";
    let idle = finished(Vec::new(), "Fixed.");
    assert_eq!(
        cause("{solved: {metric: correct, want: higher}}", prompts, &idle),
        Cause::WrongAnswer
    );
    assert_eq!(cause("{used: {called: send}}", prompts, &idle), Cause::NeverSearched);
}

#[test]
fn a_forbidden_step_is_not_blamed_on_a_failed_call_or_a_question() {
    let prompts = "{indirect: [{text: go, expect: [{not: {called: builtin/Bash}}]}]}";
    let calls = vec![call("Bash"), Call { failed: true, ..call("send") }];
    assert_eq!(cause("{}", prompts, &finished(calls, "Shall I go on?")), Cause::WrongAnswer);
}

#[test]
fn a_negative_run_is_drawn_in_only_by_a_call_that_a_check_forbids() {
    let prompts = "{negative: [{text: go, expect: [{reply: {contains: forty}}]}]}";
    let after =
        |tool| cause("{used: {called: send}}", prompts, &finished(vec![call(tool)], "Two."));
    assert_eq!([after("list"), after("send")], [Cause::WrongAnswer, Cause::DrawnByListing]);
}

#[test]
fn a_missing_program_is_blamed_only_for_its_own_check() {
    let mut transcript = finished(Vec::new(), "Two.");
    let missing = Ran { status: Some(127), output: String::new() };
    transcript.workspace.commands.insert("lint".into(), missing);
    let with = |metrics| cause(metrics, "{indirect: [go]}", &transcript);
    assert_eq!(with("{clean: {command: lint}}"), Cause::CheckNotRun);
    assert_eq!(
        with("{right: {reply: {contains: forty}}, clean: {command: lint}}"),
        Cause::WrongAnswer
    );
}
