//! Conversations in the shapes that each harness sends, put through the recorder and the stand-in models.

use pickrate_core::discovery::see::{Sight, Visible};
use pickrate_core::harness::{Agent, Dialect, Discovery, Lane, Setup, ToolIndex};
use pickrate_core::server::ToolRef;
use pickrate_core::server::catalog::{Catalog, Server};
use pickrate_core::suite::Suite;
use pickrate_core::transcript::{Action, Call, Ending, Recorder};
use pickrate_core::wire::model::{Api, Model};
use pickrate_core::wire::{Item, Reply, Request, ToolName, ToolResult};
use pickrate_stubs::{Move, sim};
use serde_json::{Value, json};

use crate::harness;

/// One with which the simulated model tries a search even when it sees no server.
const SEED: u64 = 2;
const SERVER: &str = "post-room";
const PROMPT: &str = "Have the post room track my parcel.";
const TRACK: &str = "Track a parcel.\nSays \"lost\" if nobody has seen it.";

fn server() -> Server {
    let tool = |name, about| json!({"name": name, "description": about, "inputSchema": {"type": "object"}});
    let tools = [tool("parcel_track", TRACK), tool("stamp_search", "Find stamps.")];
    let catalog = json!({"instructions": "Letters and parcels.", "tools": tools});
    Server { name: SERVER.into(), catalog: Catalog::parse(&catalog.to_string()).unwrap() }
}

fn track() -> ToolRef {
    ToolRef::mcp(SERVER, "parcel_track")
}

fn dialect(written: &str) -> Dialect {
    harness(written).manifest.dialect
}

/// A first request in Chat Completions. A tool is its name, and perhaps after a space one parameter.
fn chat(system: &str, tools: &[&str]) -> Request {
    let tool = |tool: &&str| {
        let (name, parameter) = tool.split_once(' ').unwrap_or((tool, "input"));
        let about = if name.ends_with("parcel_track") { TRACK } else { "One of its own." };
        let schema = json!({"type": "object", "properties": {parameter: {"type": "string"}}});
        json!({"type": "function", "function": {"name": name, "description": about, "parameters": schema}})
    };
    let messages = json!([{"role": "system", "content": system}, {"role": "user", "content": [{"type": "text", "text": PROMPT}]}]);
    let body = json!({"model": "m", "messages": messages, "tools": tools.iter().map(tool).collect::<Value>()});
    Api::OpenaiChat.read_request(body.to_string().as_bytes()).unwrap()
}

/// The simulated model, talking to a harness whose part the test plays.
struct Talk {
    written: &'static str,
    dialect: Dialect,
    first: Request,
    request: Request,
    recorder: Recorder,
}

impl Talk {
    fn new(written: &'static str, request: Request) -> Self {
        let dialect = dialect(written);
        let mut recorder = Recorder::new(&dialect, [&server()]);
        recorder.request(Lane::Main, &request);
        Self { written, dialect, first: request.clone(), request, recorder }
    }

    /// The model must make just this call, and is shown `result`.
    #[track_caller]
    fn turn(&mut self, name: &str, arguments: Value, result: &str) {
        let reply = sim::reply(&self.request, &self.dialect, Default::default(), SEED);
        let calls: Vec<_> =
            reply.calls.iter().map(|call| (call.name.flat(), &call.arguments)).collect();
        assert_eq!(calls, [(name.to_owned(), &arguments)], "{}", reply.text);
        self.recorder.reply(Lane::Main, &reply, Default::default());
        if result == "In transit." {
            self.recorder.stub_call(
                &track(),
                &json!({}),
                &json!({"content": [{"text": result}]}),
                false,
            );
        }
        let result = ToolResult {
            call_id: reply.calls[0].id.clone(),
            text: result.into(),
            ..Default::default()
        };
        self.request.items.extend([Item::Reply(reply), Item::Result(result)]);
        self.recorder.request(Lane::Main, &self.request);
    }

    /// The run was in `mode`, each search found just `found`, the one call arrived, and `see` reads the whole description.
    #[track_caller]
    fn ends(self, mode: Discovery, found: &[&[ToolRef]], visible: Visible) {
        assert!(sim::reply(&self.request, &self.dialect, Default::default(), SEED).is_final());
        let transcript = self.recorder.transcript(Ending::Finished, 0.0);
        let searches: Vec<_> =
            transcript.searches().map(|search| search.results.as_deref().unwrap()).collect();
        assert_eq!((transcript.discovery, &searches[..]), (Some(mode), found));
        let calls = transcript.calls().filter(|call| !self.dialect.is_script(&call.tool));
        let calls: Vec<_> = calls.map(|call| (&call.tool, call.result.is_some())).collect();
        assert_eq!(calls, [(&track(), true)]);

        let suite = Suite::around(server(), Vec::new());
        let agent = Agent::new(
            "a".into(),
            harness(self.written),
            Model::Sim { alias: None },
            Setup::default(),
        );
        let agent = agent.unwrap();
        let installation = suite.installation(&agent, &suite.variants[0]).unwrap();
        let sight =
            Sight::read(&installation, &agent, &suite.variants[0], &self.first, &[self.request]);
        let tool = &sight.tools[0];
        assert_eq!((tool.visible, tool.description.shown), (visible, TRACK.len()));
    }
}

const INSTRUCTIONS: &str = "<mcp_instructions>\n  <server name=\"post-room\">\n    Letters and parcels.\n  </server>\n</mcp_instructions>";

#[test]
fn opencode_1_and_cline_offer_the_tools_up_front() {
    for (written, system, name) in [
        ("opencode@1.19.5", INSTRUCTIONS, "post-room_parcel_track"),
        ("cline@3.0.76", "Help.", "post-room__parcel_track"),
    ] {
        let mut talk = Talk::new(written, chat(system, &["read", name]));
        talk.turn(name, json!({}), "In transit.");
        talk.ends(Discovery::Eager, &[], Visible::Whole);
    }
}

#[test]
fn opencode_2_searches_and_calls_from_scripts() {
    let catalogue = "- post-room (2 tools, 1 shown)\n  - tools[\"post-room\"].stamp_search({\n  year: number,\n}): Promise<unknown> // Find stamps.";
    let mut talk = Talk::new(
        "opencode@2.2.5",
        chat(&format!("{catalogue}\n{INSTRUCTIONS}"), &["shell", "execute code"]),
    );
    let path = "tools[\"post-room\"].parcel_track";
    let signature = format!(
        "{path}({{\n  /** Such as id: string */\n  rush: boolean,\n  note?: string,\n}}): Promise<unknown>"
    );
    let items = json!({"items": [{"path": path, "description": TRACK, "signature": signature}], "remaining": 0, "next": null});
    let search = "return await search({query: \"post room parcel track room letters\"})";
    talk.turn("execute", json!({"code": search}), &format!("{items:#}"));
    talk.turn(
        "execute",
        json!({"code": format!("return await {path}({{\"rush\":true}})")}),
        "In transit.",
    );
    talk.ends(Discovery::Code, &[&[track()]], Visible::AfterSearch);
}

#[test]
fn a_script_that_calls_a_tool_named_search_is_no_search() {
    let script = dialect("opencode@2.2.5").script_tool.unwrap();
    let scripts = ["tools.a.stamp_search({})", "tools.a.search({})", "const r = await search({})"];
    assert_eq!(scripts.map(|text| script.is_search(text)), [false, false, true]);
}

#[test]
fn pi_searches_and_calls_from_scripts() {
    let system = "<codemode>\n- mcp__post_room: Letters and parcels.\n</codemode>";
    let mut talk = Talk::new("pi@1.10.0", chat(system, &["bash", "codemode code"]));
    let name = "tools.mcp__post_room__parcel_track";
    let printed = format!(
        "Output:\n\n// mcp__post_room\n// {}\n{name}(args: {{ rush: boolean /* Hurry */ }}): Promise<{{ isError?: boolean }}>;",
        TRACK.replace('\n', "\n// ")
    );
    let search = "return await api({query: \"post room parcel track room letters\"})";
    talk.turn("codemode", json!({"code": search}), &printed);
    talk.turn(
        "codemode",
        json!({"code": format!("return await {name}({{\"rush\":true}})")}),
        "In transit.",
    );
    talk.ends(Discovery::Code, &[&[track()]], Visible::AfterSearch);
}

#[test]
fn a_scripts_call_that_the_harness_refuses_is_a_failed_call_and_one_that_it_skips_is_none() {
    let name = "tools.mcp__post_room__parcel_track";
    for (shown, calls) in
        [("Validation failed: `rush` is required", vec![true]), ("Output:", vec![])]
    {
        let system = "<codemode>\n- mcp__post_room: Letters and parcels.\n</codemode>";
        let mut talk = Talk::new("pi@1.10.0", chat(system, &["bash", "codemode code"]));
        let search = "return await api({query: \"post room parcel track room letters\"})";
        let found =
            format!("// mcp__post_room\n// Track a parcel.\n{name}(args: {{}}): Promise<{{}}>;");
        talk.turn("codemode", json!({"code": search}), &found);
        talk.turn("codemode", json!({"code": format!("return await {name}({{}})")}), shown);

        let transcript = talk.recorder.transcript(Ending::Finished, 0.0);
        let tracked = transcript.calls().filter(|call| call.tool == track());
        assert_eq!(Vec::from_iter(tracked.map(|call| call.failed)), calls, "{shown}");
    }
}

#[test]
fn pi_loads_deferred_tools_with_a_search() {
    let system = "- mcp__post_room (tool_search)";
    let name = "mcp__post_room__parcel_track";
    let mut talk = Talk::new("pi@1.10.0", chat(system, &["bash", "tool_search query"]));
    talk.turn(
        "tool_search",
        json!({"query": "post room track parcel room"}),
        &format!("One more tool:\n- {name}: Track a parcel."),
    );
    talk.request.tools.extend(chat("", &[name]).tools);
    talk.turn(name, json!({}), "In transit.");
    talk.ends(Discovery::Search, &[&[track()]], Visible::AfterSearch);
}

#[test]
fn grok_build_calls_through_one_tool() {
    let mut talk =
        Talk::new("grok-build@1.0.41", chat("Help.", &["search_tool query", "use_tool"]));
    talk.request
        .items
        .push(Item::User("<system-reminder>One server is up.</system-reminder>".into()));
    let hit = json!({"tool_name": "post-room__parcel_track", "description": TRACK, "score": 2.5, "input_schema": {}});
    let found = json!({"results": [{"server": SERVER, "tools": [hit]}], "total_hidden_tools": 2, "status": "ready"});
    talk.turn("search_tool", json!({"query": "post room track parcel"}), &found.to_string());
    talk.turn(
        "use_tool",
        json!({"tool_name": "post-room__parcel_track", "tool_input": {}}),
        "In transit.",
    );
    talk.ends(Discovery::Search, &[&[track()]], Visible::AfterSearch);
}

#[test]
fn gemini_cli_gives_calls_ids_of_its_own_and_each_result_still_finds_its_call() {
    let name = "mcp_post-room_parcel_track";
    let call = |number: u32| json!({"name": name, "args": {"number": number}});
    let parts = json!([{"functionCall": call(1)}, {"functionCall": call(2)}]);
    let reply = json!({"candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}]});
    let mut recorder = Recorder::new(&dialect("gemini-cli@0.72.0"), [&server()]);
    recorder.reply(
        Lane::Main,
        &Api::Gemini.read_reply(format!("data: {reply}\n\n").as_bytes()).unwrap(),
        Default::default(),
    );
    recorder.stub_call(&track(), &json!({"number": 1}), &json!({"content": []}), false);

    let again = |number| json!({"functionCall": {"id": format!("own_{number}"), "name": name, "args": {"number": number}}});
    let result =
        |id, response| json!({"functionResponse": {"id": id, "name": name, "response": response}});
    let contents = json!([
        {"role": "user", "parts": [{"text": "<session_context></session_context>"}, {"text": PROMPT}]},
        {"role": "model", "parts": [again(1), again(2)]},
        {"role": "user", "parts": [result("own_1", json!({"output": "In transit."})), result("own_2", json!({"error": "Lost."}))]},
    ]);
    recorder.request(
        Lane::Main,
        &Api::Gemini.read_request(json!({"contents": contents}).to_string().as_bytes()).unwrap(),
    );
    let transcript = recorder.transcript(Ending::Finished, 0.0);
    let calls: Vec<_> =
        transcript.calls().map(|call| (&call.tool, call.seen.as_deref(), call.failed)).collect();
    assert_eq!(calls, [(&track(), Some("In transit."), false), (&track(), Some("Lost."), true)]);
}

#[test]
fn a_sub_agents_result_is_not_taken_for_that_of_the_main_loops_call_with_the_same_id() {
    let dialect = dialect("opencode@1.19.5");
    let mut recorder = Recorder::new(&dialect, []);
    let mut request = chat("", &["bash command"]);
    let reply = pickrate_stubs::reply(&request, &dialect, &[Move::Shell("ls".into())]);
    let result = ToolResult {
        call_id: reply.calls[0].id.clone(),
        text: "notes".into(),
        ..Default::default()
    };
    recorder.reply(Lane::Main, &reply, Default::default());
    recorder.reply(Lane::Subtask, &reply, Default::default());
    request.items.extend([Item::Reply(reply), Item::Result(result)]);
    recorder.request(Lane::Subtask, &request);
    recorder.request(Lane::Subtask, &request);
    let transcript = recorder.transcript(Ending::Finished, 0.0);
    let seen: Vec<_> = transcript.calls().map(|call| call.seen.as_deref()).collect();
    assert_eq!(seen, [None, Some("notes")]);
}

#[test]
fn the_simulated_model_reads_gemini_clis_declarations() {
    let name = "mcp_post-room_parcel_track";
    let declared = json!([{"name": "read_file"}, {"name": name, "description": TRACK, "parametersJsonSchema": {"type": "object"}}]);
    let body = json!({"contents": [{"role": "user", "parts": [{"text": "<session_context/>"}, {"text": PROMPT}]}], "tools": [{"functionDeclarations": declared}]});
    let mut talk = Talk::new(
        "gemini-cli@0.72.0",
        Api::Gemini.read_request(body.to_string().as_bytes()).unwrap(),
    );
    talk.turn(name, json!({}), "In transit.");
    talk.ends(Discovery::Eager, &[], Visible::Whole);
}

#[test]
fn names_that_a_harness_changes_lead_back_to_their_tools() {
    let long = format!("{}_{}", "a".repeat(40), "z".repeat(40));
    let tools: Value = ["scan.Label-2", &long]
        .map(|name| json!({"name": name, "inputSchema": {"type": "object"}}))
        .into();
    let server = Server { name: "po".into(), catalog: Catalog::parse(&tools.to_string()).unwrap() };
    for (written, on_the_wire, tool) in [
        ("opencode@1.19.5", "po_scan_Label-2".to_owned(), "scan.Label-2"),
        ("opencode@2.2.5", "po.scan_Label-2".into(), "scan.Label-2"),
        ("gemini-cli@0.72.0", "mcp_po_scan.Label-2".into(), "scan.Label-2"),
        ("gemini-cli@0.72.0", format!("mcp_po_{}...{}", "a".repeat(23), "z".repeat(30)), &long),
        ("pi@1.10.0", "mcp__po__scan_Label_2".into(), "scan.Label-2"),
        ("pi@1.10.0", format!("mcp__po__{}_0123abcd", &long[..46]), &long),
        ("cline@3.0.76", "po__scan_Label-2_0123abcd".into(), "scan.Label-2"),
        ("copilot-cli@1.0.102", "po-scan-Label-2".into(), "scan.Label-2"),
        ("copilot-cli@1.0.102", format!("po-{}", &long[..61]), &long),
        ("mistral-vibe@3.0.2", "mcp_po.scan_Label_2".into(), "scan.Label-2"),
    ] {
        let index = ToolIndex::new(&dialect(written).names, [&server]);
        assert_eq!(index.resolve(&on_the_wire), ToolRef::mcp("po", tool), "{written}");
    }
}

#[test]
fn titles_and_sub_agents_take_no_turn() {
    const TURN: &str = "x-grok-turn-idx";
    type Asked<'a> = (&'a [&'a str], &'a str);
    let main = Lane::Main;
    let side = Lane::Side;
    let subtask = Lane::Subtask;
    let opencode: [Asked<'_>; 3] = [(&[], ""), (&["read"], ""), (&["read"], "x-parent-session-id")];
    let cases: [(&str, [Asked<'_>; 3], _); 6] = [
        ("opencode@1.19.5", opencode, [side, main, subtask]),
        ("opencode@2.2.5", opencode, [side, main, subtask]),
        (
            "gemini-cli@0.72.0",
            [(&[], ""), (&["read_file"], ""), (&["complete_task"], "")],
            [side, main, subtask],
        ),
        (
            "cline@3.0.76",
            [(&["editor"], ""), (&["team_spawn_teammate"], ""), (&["editor"], "")],
            [main, main, subtask],
        ),
        (
            "grok-build@1.0.41",
            [(&["spawn_subagent"], TURN), (&["use_tool"], TURN), (&["spawn_subagent"], TURN)],
            [main, subtask, main],
        ),
        (
            "grok-build@1.0.41",
            [(&["session_title"], ""), (&["use_tool"], TURN), (&[], "")],
            [side, main, side],
        ),
    ];
    for (written, requests, lanes) in cases {
        let mut recorder = Recorder::new(&dialect(written), []);
        let lane = |(tools, header): Asked<'_>| {
            recorder.lane(|name| (name == header).then_some("1"), &chat("", tools))
        };
        assert_eq!(requests.map(lane), lanes, "{written}");
    }
}

#[test]
fn a_server_that_is_still_connecting_is_noticed() {
    let pi = |line| dialect("pi@1.10.0").is_too_early(&chat(line, &["codemode"]));
    assert_eq!(
        ["- mcp__post_room (connecting: wait)", "- mcp__post_room: Letters."].map(pi),
        [true, false]
    );
    let grok = |text: &str| {
        let items = vec![Item::Result(ToolResult { text: text.into(), ..Default::default() })];
        dialect("grok-build@1.0.41").is_too_early(&Request { items, ..Request::default() })
    };
    let results = [
        r#"{"results": [], "total_hidden_tools": 0, "status": "partial"}"#,
        r#"{"refund": 4, "status": "partial"}"#,
    ];
    assert_eq!(results.map(grok), [true, false]);
}

#[test]
fn each_harnesss_shell_is_known_by_its_command_line() {
    for (written, tool) in [
        ("opencode@1.19.5", "bash command"),
        ("opencode@2.2.5", "shell command"),
        ("gemini-cli@0.72.0", "run_shell_command command"),
        ("pi@1.10.0", "bash command"),
        ("grok-build@1.0.41", "run_terminal_command command"),
        ("cline@3.0.76", "run_commands commands"),
    ] {
        let dialect = dialect(written);
        let reply: Reply =
            pickrate_stubs::reply(&chat("", &[tool]), &dialect, &[Move::Shell("ls -l".into())]);
        let mut recorder = Recorder::new(&dialect, []);
        recorder.reply(Lane::Main, &reply, Default::default());
        let transcript = recorder.transcript(Ending::Finished, 0.0);
        let calls: Vec<&Call> = transcript.actions().filter_map(Action::call).collect();
        assert_eq!(
            dialect.shell_command(&calls[0].tool, &calls[0].arguments).as_deref(),
            Some("ls -l"),
            "{written}"
        );
    }
}

#[test]
fn a_sub_agent_of_gemini_cli_is_at_work_until_its_closing_call() {
    let dialect = dialect("gemini-cli@0.72.0");
    let is_at_work_after = |tool: &str| {
        let call = Move::Own { tool: ToolName::plain(tool), arguments: json!({}) };
        let mut recorder = Recorder::new(&dialect, []);
        let reply = pickrate_stubs::reply(&chat("", &[tool]), &dialect, &[call]);
        recorder.reply(Lane::Subtask, &reply, Default::default());
        recorder.awaits_subtask()
    };
    assert_eq!(["read_file", "complete_task"].map(is_at_work_after), [true, false]);
}

#[test]
fn a_stand_in_calls_a_tool_by_the_name_that_cline_hashed() {
    let dialect = dialect("cline@3.0.76");
    let hashed = "po__scan_label_0123abcd";
    let call =
        Move::Call { tool: dialect.names.wire_name("po", "scan.label"), arguments: json!({}) };
    let reply = pickrate_stubs::reply(&chat("", &["editor", hashed]), &dialect, &[call]);
    assert_eq!(reply.calls[0].name.flat(), hashed);
}
