//! A throwaway PostgreSQL server on a free port. It uses nothing else in this folder, so the store's own tests share it.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, net};

use rustix::process::{Pid, Signal, geteuid, kill_process};
use tempfile::TempDir;

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65_534;
pub(crate) const PASSWORD: &str = "a-throwaway-password";

pub(crate) struct Postgres {
    folder: TempDir,
    port: u16,
    settings: Vec<String>,
    server: Option<Child>,
}

/// The folder of `initdb`, which Debian keeps off the path.
pub(crate) fn programs() -> Option<PathBuf> {
    let debian = fs::read_dir("/usr/lib/postgresql")
        .into_iter()
        .flatten()
        .flatten()
        .map(|version| version.path().join("bin/initdb"));
    Some(
        debian
            .filter(|initdb| initdb.exists())
            .max()
            .or_else(|| which::which("initdb").ok())?
            .parent()?
            .to_owned(),
    )
}

impl Postgres {
    /// `settings` are of the form `name=value`. `prepare` is given the data folder before the first start.
    pub(crate) fn with(settings: &[&str], prepare: impl FnOnce(&Path)) -> Self {
        let defaults = ["listen_addresses=127.0.0.1", "unix_socket_directories=", "fsync=off"];
        let settings =
            defaults.iter().chain(settings).map(|setting| format!("--{setting}")).collect();
        let mut postgres =
            Self { folder: TempDir::new().unwrap(), port: 0, settings, server: None };
        let folder = postgres.folder.path();
        let data = postgres.folder.path().join("data");
        fs::write(folder.join("password"), PASSWORD).unwrap();
        give_to_server(folder);
        let options = [
            "--username=pickrate",
            "--pwfile=password",
            "--auth=scram-sha-256",
            "--encoding=UTF8",
            "--no-sync",
        ];
        let made = postgres.command("initdb").args(options).output().unwrap();
        assert!(made.status.success(), "{}", String::from_utf8_lossy(&made.stderr));
        fs::write(data.join("pg_hba.conf"), "host all all all scram-sha-256\n").unwrap();
        prepare(&data);
        give_to_server(&data);
        // Another test may take the port between its choice and its use.
        for _ in 0..5 {
            postgres.port =
                net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
            if postgres.start() {
                return postgres;
            }
        }
        panic!("{}", fs::read_to_string(postgres.folder.path().join("log")).unwrap());
    }

    pub(crate) fn url(&self, host: &str) -> String {
        format!("postgres://pickrate:{PASSWORD}@{host}:{}/postgres", self.port)
    }

    /// As after a crash. `meanwhile` is run while it is down.
    pub(crate) fn restart(&mut self, meanwhile: impl FnOnce()) {
        self.stop();
        meanwhile();
        assert!((0..50).any(|_| self.start()), "PostgreSQL did not start again");
    }

    fn start(&mut self) -> bool {
        let log = self.folder.path().join("log");
        let mut command = self.command("postgres");
        command.args(&self.settings).arg(format!("--port={}", self.port)).stdout(Stdio::null());
        let server =
            self.server.insert(command.stderr(fs::File::create(&log).unwrap()).spawn().unwrap());
        let began = Instant::now();
        while server.try_wait().unwrap().is_none() && began.elapsed() < Duration::from_secs(300) {
            if fs::read_to_string(&log).unwrap().contains("ready to accept connections") {
                return true;
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        false
    }

    fn stop(&mut self) {
        if let Some(mut server) = self.server.take() {
            if server.try_wait().unwrap().is_none() {
                kill_process(Pid::from_child(&server), Signal::QUIT).unwrap();
            }
            server.wait().unwrap();
        }
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(programs().unwrap().join(program));
        command.env_clear().env("PGDATA", "data").current_dir(self.folder.path());
        if geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }
}

fn give_to_server(folder: &Path) {
    let paths =
        fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).chain([folder.to_owned()]);
    for path in paths.filter(|_| geteuid().is_root()) {
        std::os::unix::fs::chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.stop();
    }
}
