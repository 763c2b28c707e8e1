//! A running `pickrate view`, and plain requests to it.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::Value;

use super::{Project, Running};

pub(crate) struct Viewer {
    /// `127.0.0.1:PORT`
    pub host: String,
    _process: Option<Running>,
}

pub(crate) struct Fetched {
    pub status: u16,
    pub head: String,
    pub body: String,
}

impl Viewer {
    pub(crate) fn start(project: &Project) -> Self {
        let process = project.start("view --port 0");
        process.wait_for("Ctrl-C");
        let host = process.wait_for("http://").split('/').next().unwrap().to_owned();
        Self { host, _process: Some(process) }
    }

    /// Any server of pickrate's, at `host`.
    pub(crate) fn of(host: String, process: Running) -> Self {
        Self { host, _process: Some(process) }
    }

    /// One that something else started.
    pub(crate) fn at(host: &str) -> Self {
        Self { host: host.to_owned(), _process: None }
    }

    pub(crate) fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.host)
    }

    /// `line` is a method and a path. A `Host` among `headers` replaces the true one.
    pub(crate) fn send(&self, line: &str, headers: &[&str], form: &str) -> Fetched {
        let host = format!("Host: {}", self.host);
        let host =
            Some(&*host).filter(|_| !headers.iter().any(|header| header.starts_with("Host:")));
        let headers: String =
            headers.iter().copied().chain(host).map(|header| format!("{header}\r\n")).collect();
        let mut stream = TcpStream::connect(&self.host).unwrap();
        let kind = "Content-Type: application/x-www-form-urlencoded";
        let request = format!(
            "{line} HTTP/1.0\r\n{headers}{kind}\r\nContent-Length: {}\r\n\r\n{form}",
            form.len()
        );
        stream.write_all(request.as_bytes()).unwrap();
        let mut reply = String::new();
        stream.read_to_string(&mut reply).unwrap();
        let (head, body) = reply.split_once("\r\n\r\n").unwrap();
        Fetched {
            status: head[9..12].parse().unwrap(),
            head: head.to_owned(),
            body: body.to_owned(),
        }
    }

    #[track_caller]
    pub(crate) fn get(&self, path: &str) -> String {
        let fetched = self.send(&format!("GET {path}"), &[], "");
        assert_eq!(fetched.status, 200, "{path}");
        fetched.body
    }

    #[track_caller]
    pub(crate) fn json(&self, path: &str) -> Value {
        serde_json::from_str(&self.get(path)).unwrap()
    }
}
