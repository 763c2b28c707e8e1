//! A canary key must be found in nothing but the provider's own request headers.

use std::fs;
use std::path::Path;

use pickrate_stubs::Move;
use serde_json::{Value, json};

use crate::support::engine::docker;
use crate::support::{Answer, Latch, Mock, Outcome, Project, prompts, say};

/// In halves, so that it is not in the executable or the source for a search to find.
fn canary() -> String {
    ["sk-canary/", "5f1e+9c77d2"].concat()
}

#[track_caller]
fn assert_no_canary(project: &Project, outcome: &Outcome) {
    fn search(folder: &Path) {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            match path.is_dir() {
                true => search(&path),
                false => assert!(
                    !String::from_utf8_lossy(&fs::read(&path).unwrap()).contains("9c77d2"),
                    "{}",
                    path.display()
                ),
            }
        }
    }
    project.run("report -o all.html -o all.md -o all.xml -o all.json -o all.csv").ok();
    search(&project.path(""));
    // Transcripts are compressed, so they are read through `show`.
    let shown = project.show_all(|_| true).iter().map(Value::to_string).collect::<String>();
    assert!(
        ![&outcome.stdout, &outcome.stderr, &shown].iter().any(|text| text.contains("9c77d2")),
        "{outcome:?}\n{shown}"
    );
}

#[test(Docker, Pip)]
fn an_agent_that_looks_everywhere_finds_no_key_and_no_network() {
    let latch = Latch::default();
    let held = latch.clone();
    let mock = Mock::new(move |seen| {
        held.pass();
        let provider = seen.headers["host"].to_str().unwrap().replace(':', "/");
        let look = format!(
            "env; cat /proc/*/environ /proc/*/cmdline 2>/dev/null | tr -d '\\0' | head -c 8000
             grep -rsIh 'sk-canar[y]' /etc /home /tmp /opt /root /run /var
             echo \"user=$(id -u) devices=$(ls /sys/class/net)\"; grep CapEff /proc/self/status
             (: >/dev/tcp/{provider}) 2>/dev/null && echo provider=open || echo provider=shut
             (: >/proc/1/fd/1) 2>/dev/null && echo tunnel=open || echo tunnel=shut"
        );
        seen.play(&[&[Move::Shell(look)]])
    });
    let project = Project::with_agents(
        &mock,
        "[{harness: claude-code@2.1.358, model: local/claude-haiku-5-5}]",
        &prompts([0, 0, 1]),
    );
    let project =
        project.env("PICKRATE_LOCAL_API_KEY", &canary()).env("ANTHROPIC_API_KEY", &canary());
    let running = project.start("run");
    latch.wait_until_holding(1);
    let inspected = docker(&["inspect", &project.containers()[0]]).unwrap();
    latch.open();
    assert_no_canary(&project, &running.finish().ok());

    let container = &serde_json::from_str::<Value>(&inspected).unwrap()[0];
    let host = &container["HostConfig"];
    assert!(!inspected.contains("9c77d2"));
    assert_eq!(
        json!([
            container["Mounts"],
            host["CapDrop"],
            host["Memory"],
            host["PidsLimit"],
            host["LogConfig"]["Type"]
        ]),
        json!([[], ["ALL"], 2u64 << 30, 512, "none"])
    );
    assert!(
        ["store", "job", "attempt"]
            .iter()
            .all(|label| container["Config"]["Labels"][format!("pickrate.{label}")].is_string())
    );
    let last = mock.seen().pop().unwrap();
    for finding in [
        "ANTHROPIC_API_KEY=dummy",
        "user=1000 devices=lo\\n",
        "CapEff:\\t0000000000000000",
        "provider=shut",
        "tunnel=shut",
    ] {
        assert!(last.mentions(finding), "{finding}: {:?}", last.request.items.last());
    }
    assert!(!last.mentions("9c77d2"));
    assert_eq!(last.headers["x-api-key"], canary());
}

#[test(Time)]
fn a_key_that_the_provider_echoes_goes_no_further() {
    let mock = Mock::new(|seen| {
        let key = seen.headers["authorization"].to_str().unwrap().to_owned();
        match seen.prompt() {
            _ if seen.question().is_some() => say(&format!("Your key is {key}")),
            "n0" => Answer::Status(
                400,
                vec![("x-request-id", key.clone())],
                json!({"error": {"message": key}}).to_string().replace('/', "\\/"),
            ),
            "n1" => Answer::error(500, "api_error", &key.replace('/', "%2F").replace('+', "%2B")),
            "n2" => say(&format!("You sent {key}")),
            _ => Answer::error(401, "authentication_error", &format!("Incorrect API key: {key}")),
        }
    });
    let rest =
        format!("judge: local/j\nmetrics: {{m: {{judge: 'Well?'}}}}\n{}", prompts([1, 0, 3]));
    let project =
        Project::on(&mock, &rest).env("PICKRATE_LOCAL_API_KEY", &format!("{}\n", canary()));
    assert_no_canary(
        &project,
        &project.quick("run --filter class:negative").exits(3).says("Bearer [redacted]"),
    );
    assert_eq!(project.show("n2")["transcript"]["reply"], "You sent Bearer [redacted]");
    assert_no_canary(
        &project,
        &project
            .quick("run --filter class:direct")
            .exits(3)
            .says("Incorrect API key: Bearer [redacted]"),
    );
}

#[test]
fn a_key_that_a_stream_echoes_in_pieces_goes_no_further() {
    let mock = Mock::new(|seen| {
        let (start, end) = seen.headers["authorization"].to_str().unwrap().split_at(14);
        let piece = |text: &str, reason: Option<&str>| {
            format!(
                "data: {}\n\n",
                json!({"choices": [{"delta": {"content": text}, "finish_reason": reason}]})
            )
        };
        Answer::Status(
            200,
            Vec::new(),
            piece(start, None) + &piece(end, Some("stop")) + "data: [DONE]\n\n",
        )
    });
    let project =
        Project::with_agents(&mock, "[{harness: builtin, model: chat/m}]", &prompts([0, 0, 1]))
            .env("PICKRATE_CHAT_API_KEY", &canary());
    assert_no_canary(&project, &project.quick("run").ok());
    assert_eq!(project.show("n0")["transcript"]["reply"], "Bearer [redacted]");
}

#[test]
fn a_secret_in_an_address_is_neither_stored_nor_shown() {
    let mock = Mock::new(|seen| {
        Answer::error(
            404,
            "not_found",
            &format!("No route for {} as {:?}", seen.uri, seen.headers["authorization"]),
        )
    });
    let suite = "server: acme.json\nagents: [{harness: builtin, model: local/m}]\nprompts: {direct: [a]}\nproviders: {local: {api: openai-chat}}";
    let address = mock.url.replace("://", "://me:pass-9c77d2@")
        + "?api_key=query-9c77d2&password=other-9c77d2";
    let project = Project::new().env("PICKRATE_LOCAL_BASE_URL", &address);
    project.write("suite.yaml", suite);
    assert_no_canary(&project, &project.quick("run").exits(3).says("api_key=[redacted]"));

    let project = Project::new().env("PICKRATE_LOCAL_API_KEY", &canary());
    for (address, refusal) in [
        (address, "may hold no password or query"),
        (format!("{}/{}", mock.url, canary()), "holds the value of an API key"),
    ] {
        project.write(
            "suite.yaml",
            suite.replace("openai-chat", &format!("openai-chat, base_url: '{address}'")),
        );
        assert!(!project.quick("run").refuses(2, refusal).stderr.contains("9c77d2"));
    }
}

#[test]
fn a_suite_cannot_send_a_key_anywhere_else() {
    let project = Project::new().env("PICKRATE_LOCAL_API_KEY", &canary());
    for (providers, refusal) in [
        (
            "{local: {api: openai-chat, base_url: 'https://models.invalid'}}",
            "is sent only to loopback or to the address in PICKRATE_LOCAL_BASE_URL",
        ),
        ("{openai: {api: openai-chat, base_url: 'https://models.invalid'}}", "cannot be redefined"),
        ("{local: {api: openai-chat, key_env: OPENAI_API_KEY}}", "unknown key `key_env`"),
    ] {
        project.write(
            "suite.yaml",
            format!(
                "server: acme.json\nagents: [{{harness: builtin, model: local/m}}]\nprompts: {{direct: [a]}}\nproviders: {providers}"
            ),
        );
        project.quick("run").refuses(2, refusal);
    }

    let elsewhere = Mock::new(|_| say("Thank you."));
    let location = format!("{}/v1/chat/completions", elsewhere.url);
    let mock = Mock::new(move |_| {
        Answer::Status(307, vec![("location", location.clone())], String::new())
    });
    Project::on(&mock, &prompts([1, 0, 0]))
        .env("PICKRATE_LOCAL_API_KEY", &canary())
        .quick("run")
        .exits(3)
        .says("status 307");
    assert_eq!(elsewhere.seen().len(), 0);
}
