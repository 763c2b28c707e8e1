//! The real engine, seen through the `docker` command, and through a socket that a test can cut.

use std::io::{Read, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

/// What it printed, if it succeeded.
pub(crate) fn docker(args: &[&str]) -> Option<String> {
    let output =
        Command::new("docker").args(args).output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8(output.stdout).unwrap())
}

pub(crate) fn containers(label: &str) -> Vec<String> {
    docker(&["ps", "--all", "--quiet", "--filter", &format!("label={label}")])
        .unwrap()
        .lines()
        .map(str::to_owned)
        .collect()
}

/// Passes everything to the engine. To its clients, cutting it is the engine stopping.
#[derive(Default)]
pub(crate) struct Line {
    down: AtomicBool,
    /// Requests to attach are swallowed, which leaves their containers created and never started.
    pub withhold_attach: AtomicBool,
    pub withheld: AtomicUsize,
    pub refused: AtomicUsize,
    open: Mutex<Vec<UnixStream>>,
}

impl Line {
    pub(crate) fn at(socket: &Path) -> Arc<Self> {
        let host =
            docker(&["context", "inspect", "--format", "{{.Endpoints.docker.Host}}"]).unwrap();
        let engine =
            host.trim().strip_prefix("unix://").expect("the engine has a socket").to_owned();
        let listener = UnixListener::bind(socket).unwrap();
        let line = Arc::new(Self::default());
        let shared = line.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                if shared.down.load(Ordering::SeqCst) {
                    shared.refused.fetch_add(1, Ordering::SeqCst);
                    continue;
                }
                let engine = UnixStream::connect(&engine).unwrap();
                let copy = |stream: &UnixStream| stream.try_clone().unwrap();
                shared.open.lock().unwrap().extend([copy(&client), copy(&engine)]);
                for (from, to) in [(copy(&client), copy(&engine)), (engine, client)] {
                    let line = shared.clone();
                    std::thread::spawn(move || line.pump(from, to));
                }
            }
        });
        line
    }

    fn pump(&self, mut from: UnixStream, mut to: UnixStream) {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(read @ 1..) = from.read(&mut buffer) {
            let is_attach = || {
                buffer.starts_with(b"POST")
                    && String::from_utf8_lossy(&buffer[..read.min(200)]).contains("/attach")
            };
            if self.withhold_attach.load(Ordering::SeqCst) && is_attach() {
                self.withheld.fetch_add(1, Ordering::SeqCst);
            } else if to.write_all(&buffer[..read]).is_err() {
                break;
            }
        }
        drop(to.shutdown(Shutdown::Both));
    }

    pub(crate) fn cut(&self) {
        self.down.store(true, Ordering::SeqCst);
        self.open
            .lock()
            .unwrap()
            .drain(..)
            .for_each(|stream| drop(stream.shutdown(Shutdown::Both)));
    }

    pub(crate) fn restore(&self) {
        self.down.store(false, Ordering::SeqCst);
    }
}
