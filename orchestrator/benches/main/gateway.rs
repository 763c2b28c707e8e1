//! What the tunnel, the gateway and the ledger add to a request.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use pickrate_stubs::Move;
use serde_json::json;

use crate::support::{Mock, Project, prompts, say};
use crate::{median, show, timed};

/// The first argument with which this program sends the requests, from within a run.
pub(crate) const PROBE: &str = "probe";

pub(crate) fn measure() {
    let mock = Mock::new(|seen| match seen.request.tools.is_empty() {
        true => say("Done."),
        false => {
            let program = std::env::current_exe().unwrap();
            let direct = seen.headers["host"].to_str().unwrap();
            seen.play(&[&[Move::Shell(format!(
                "{} {PROBE} http://{direct} $ANTHROPIC_BASE_URL",
                program.display()
            ))]])
        }
    });
    let rest = format!("max_turns: 30\n{}", prompts([1, 0, 0]));
    let project = Project::with_agents(
        &mock,
        "[{harness: claude-code@2.1.358, model: local/claude-haiku-5-5}]",
        &rest,
    );
    project.quick("run --allow-host").ok();
    show(
        "a 100 KB request and its reply, in the process sandbox",
        crate::support::seen_by_the_model(&project.show("d0"))[0].trim(),
    );
}

/// `urls` are the provider's and the gateway's.
pub(crate) fn probe(urls: &[String]) {
    let body = json!({"model": "m", "max_tokens": 9, "messages": [{"role": "user", "content": "word ".repeat(20_000)}]}).to_string();
    let request = format!(
        "POST /v1/messages HTTP/1.1\r\nHost: x\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    );
    let [direct, through] = [0, 1].map(|which| {
        let mut stream =
            BufReader::new(TcpStream::connect(urls[which].trim_start_matches("http://")).unwrap());
        stream.get_ref().set_nodelay(true).unwrap();
        let mut exchange = || {
            stream.get_mut().write_all(request.as_bytes()).unwrap();
            let head = Vec::from_iter(
                stream.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()),
            );
            assert!(head[0].contains("200"), "{head:?}");
            let length =
                head.iter().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
            stream.read_exact(&mut vec![0; length.parse().unwrap()]).unwrap();
        };
        median((0..200).map(|_| timed(&mut exchange).0))
    });
    println!(
        "{through:.2?}, straight to the provider {direct:.2?}: {:.2?} added",
        through.saturating_sub(direct)
    );
}
