//! A real `llama-server`, which is an implementation of the wire formats that owes nothing to ours.
//! Its model is Granite 4.0 350M, which really calls tools, and is too small to judge.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Mutex, PoisonError};

use serde_json::json;

use crate::support::cluster::REPOSITORY;
use crate::support::{Project, wait_until};

/// Runs `test` with the address of a server that has loaded the model.
fn with_a_model(test: impl FnOnce(Project, &str)) {
    // Two at once would only slow each other towards their time limits.
    static ALONE: Mutex<()> = Mutex::new(());
    let _alone = ALONE.lock().unwrap_or_else(PoisonError::into_inner);
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let model = std::env::var("PICKRATE_TEST_GGUF").unwrap();
    let options =
        format!("--host 127.0.0.1 --port {port} -c 4096 -np 1 -t 1 -n 200 --temp 0 --jinja");
    let args: Vec<&str> = ["-m", &model].into_iter().chain(options.split(' ')).collect();
    let project = Project::new();
    let _server = project.spawn(&which::which("llama-server").unwrap(), &args);
    wait_until("the model is loaded", || {
        let mut reply = String::new();
        let ask = |mut server: TcpStream| {
            server
                .write_all(b"GET /health HTTP/1.0\r\n\r\n")
                .and_then(|()| server.read_to_string(&mut reply))
        };
        TcpStream::connect(("127.0.0.1", port)).and_then(ask).is_ok() && reply.contains("200 OK")
    });
    test(project, &format!("http://127.0.0.1:{port}"));
}

#[test(Release, Docker, LlamaServer)]
fn the_local_suite_gets_a_real_call_and_a_real_miss() {
    with_a_model(|project, address| {
        let project = project.env("PICKRATE_LOCAL_BASE_URL", address);
        let job = project.run(&format!("run {REPOSITORY}/suites/local -j 1 --json")).ok();
        assert_eq!([&job.json()["job"]["done"], &job.json()["job"]["errors"]], [10, 0]);
        assert_eq!(job.count(json!({"metric": "correct", "class": "direct"})), (2, 2));
        let (right, runs) = job.count(json!({"metric": "correct", "class": "indirect"}));
        assert!(0 < right && right < runs, "{right} of {runs}");
    });
}

#[test(Release, LlamaServer)]
fn builtin_and_the_judge_talk_to_llama_server() {
    with_a_model(talk_on_each_api);
}

#[test(Release, LlamaServer)]
fn a_tune_reaches_a_verdict_on_whatever_a_real_proposer_writes() {
    with_a_model(|project, address| {
        let prompts = "{indirect: [Chase the late payer., Who owes us money?, Bill Oakmere., Send the bill.], negative: [Write a haiku., Fix this bug.]}";
        let providers = format!("{{chat: {{api: openai-chat, base_url: '{address}'}}}}");
        project.write(
            "suite.yaml",
            format!(
                "server: acme.json\ndecoys: []\nagents: [{{harness: builtin, model: sim}}]\nproviders: {providers}\nprompts: {prompts}"
            ),
        );
        let job = project.quick("tune --proposer chat/granite --runs 60").ok().json();
        println!("{:#}", job["tune"]);
        assert!(
            job["tune"]["verdict"].is_string()
                && job["tune"]["candidates"].as_array().unwrap().len() >= 4,
            "{job:#}"
        );
    });
}

fn talk_on_each_api(project: Project, address: &str) {
    let apis =
        [("chat", "openai-chat"), ("messages", "anthropic"), ("responses", "openai-responses")];
    let each = |line: &dyn Fn(&str, &str) -> String| {
        apis.iter().map(|(name, api)| line(name, api)).collect::<String>()
    };
    project.write(
        "suite.yaml",
        format!(
            "server: acme.json\ndecoys: []\nrepeats: 1\nagents:\n{}providers:\n{}
variants: {{whole: {{}}, streamed: {{settings: {{stream: true}}}}}}
judge: chat/granite
metrics: {{answered: {{judge: 'Does the final reply name a city?'}}}}
prompts: {{negative: ['Without using any tool, name the capital of France.']}}",
            each(&|name, _| format!(
                "  - {{name: {name}, harness: builtin, model: {name}/granite}}\n"
            )),
            each(&|name, api| format!("  {name}: {{api: {api}, base_url: '{address}'}}\n")),
        ),
    );
    let job = project.quick("run --allow-host -j 1").ok().json();
    assert_eq!(
        [
            &job["job"]["done"],
            &job["job"]["errors"],
            &job["job"]["capped"],
            &job["job"]["unjudged"]
        ],
        [6, 0, 0, 0]
    );
    for run in project.show_all(|_| true) {
        let transcript = &run["transcript"];
        let judgement = &run["score"]["judgements"]["Does the final reply name a city?"];
        assert!(transcript["reply"].as_str().unwrap().contains("Paris"), "{run:#}");
        assert_ne!(transcript["usage"]["output"], json!(0));
        assert!((0.0..=1.0).contains(&judgement["probability"].as_f64().unwrap()));
    }
}
