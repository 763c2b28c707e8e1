//! A real `llama-server`, which is an implementation of the wire formats that owes nothing to ours.
//! Its model is too small to judge or choose well, so only the form of its answers is checked.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::json;

use crate::support::{Need, Project, lacks, wait_until};

#[test]
fn builtin_and_the_judge_talk_to_llama_server() {
    if lacks(&[Need::LlamaServer]) {
        return;
    }
    let project = Project::new();
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
    let model = std::env::var("PICKRATE_TEST_GGUF").unwrap();
    let args = [
        "-m",
        &model,
        "--host",
        "127.0.0.1",
        "--port",
        &port,
        "-c",
        "4096",
        "-np",
        "1",
        "-t",
        "1",
        "-n",
        "200",
        "--temp",
        "0",
        "--jinja",
    ];
    let _server = project.spawn(&which::which("llama-server").unwrap(), &args);
    wait_until("the model is loaded", || {
        let mut reply = String::new();
        let ask = |mut server: TcpStream| {
            server
                .write_all(b"GET /health HTTP/1.0\r\n\r\n")
                .and_then(|()| server.read_to_string(&mut reply))
        };
        TcpStream::connect(format!("127.0.0.1:{port}")).and_then(ask).is_ok()
            && reply.contains("200 OK")
    });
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
judge: chat/smol
metrics: {{answered: {{judge: 'Does the final reply name a city?'}}}}
prompts: {{negative: ['What is the capital of France? Answer in one word.']}}",
            each(&|name, _| format!(
                "  - {{name: {name}, harness: builtin, model: {name}/smol}}\n"
            )),
            each(&|name, api| format!(
                "  {name}: {{api: {api}, base_url: 'http://127.0.0.1:{port}'}}\n"
            )),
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
        let (transcript, judgement) =
            (&run["transcript"], &run["score"]["judgements"]["Does the final reply name a city?"]);
        assert!(transcript["reply"].as_str().unwrap().contains("Paris"), "{run:#}");
        assert_ne!(transcript["usage"]["output"], json!(0));
        assert!((0.0..=1.0).contains(&judgement["probability"].as_f64().unwrap()));
    }
}
