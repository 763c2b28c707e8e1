//! A scratch folder in which the executable is run.

use std::collections::BTreeMap;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::{env, fs};

use rustix::process::{Pid, Signal, WaitOptions, kill_process_group, waitpid};
use serde_json::{Value, json};
use tempfile::{NamedTempFile, TempDir};

use super::{Mock, engine, wait_until};

pub(crate) const EXECUTABLE: &str = env!("CARGO_BIN_EXE_pickrate");

pub(crate) struct Project {
    folder: TempDir,
    env: BTreeMap<String, String>,
}

impl Project {
    /// With `acme.json`, a server that sends invoices.
    pub(crate) fn new() -> Self {
        // What finding the engine and downloading need, and no key.
        let passes = |name: &str| {
            ["PATH", "HOME", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE"].contains(&name)
                || [
                    "PICKRATE_BASE",
                    "PICKRATE_BUILD_NETWORK",
                    "PICKRATE_DEBIAN_IMAGE",
                    "PICKRATE_RUST_IMAGE",
                ]
                .contains(&name)
                || name.eq_ignore_ascii_case("npm_config_registry")
                || ["DOCKER_", "PIP_", "PYENV_", "SSL_CERT_"]
                    .iter()
                    .any(|prefix| name.starts_with(prefix))
                || name.to_lowercase().ends_with("_proxy")
        };
        let cache = format!("{}/cache", env!("CARGO_TARGET_TMPDIR"));
        let own = [
            ("PICKRATE_CACHE", &*cache),
            ("PICKRATE_IMAGE_PREFIX", "pickrate-test"),
            ("PICKRATE_BASE", "host"),
            ("PICKRATE_BACKOFF", "2ms"),
            ("PICKRATE_JOBS", "8"),
            ("PICKRATE_RELEASE_CHECK", "off"),
            // The checkout may belong to another user.
            ("GIT_CONFIG_COUNT", "1"),
            ("GIT_CONFIG_KEY_0", "safe.directory"),
            ("GIT_CONFIG_VALUE_0", "*"),
        ];
        let own = own.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned()));
        let project = Self {
            folder: TempDir::new().unwrap(),
            env: own.chain(env::vars().filter(|(name, _)| passes(name))).collect(),
        };
        let tool = |name: &str, description: &str| json!({"name": name, "description": description, "inputSchema": {"type": "object", "properties": {"id": {"type": "string"}}}});
        let tools = [
            tool("invoice_send", "Email an invoice to a customer."),
            tool("invoice_list", "List unpaid invoices."),
        ];
        project.write(
            "acme.json",
            json!({"instructions": "Invoices and payments.", "tools": tools}).to_string(),
        );
        project
    }

    /// With a suite for `builtin` on `mock`, to which `rest` adds at least the prompts.
    pub(crate) fn on(mock: &Mock, rest: &str) -> Self {
        Self::with_agents(mock, "[{harness: builtin, model: local/m, api: openai-chat}]", rest)
    }

    pub(crate) fn with_agents(mock: &Mock, agents: &str, rest: &str) -> Self {
        let project = Self::new();
        let repeats = if rest.contains("repeats:") { "" } else { "repeats: 1\n" };
        let decoys = if rest.contains("decoys:") { "" } else { "decoys: []\n" };
        project.write(
            "suite.yaml",
            format!(
                "server: acme.json\nagents: {agents}\n{decoys}{repeats}{}{rest}",
                mock.providers()
            ),
        );
        project
    }

    pub(crate) fn env(mut self, name: &str, value: &str) -> Self {
        self.env.insert(name.to_owned(), value.to_owned());
        self
    }

    /// In place of the user's own, whose variable may be in either case.
    pub(crate) fn npm_registry(mut self, url: &str) -> Self {
        self.env.retain(|name, _| !name.eq_ignore_ascii_case("npm_config_registry"));
        self.env("npm_config_registry", url)
            .env("npm_config_update_notifier", "false")
            .env("npm_config_noproxy", "127.0.0.1")
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    #[track_caller]
    pub(crate) fn edit(&self, name: &str, old: &str, new: &str) {
        assert!(self.read(name).contains(old), "{name} has no {old}");
        self.write(name, self.read(name).replace(old, new));
    }

    /// `words` are split at spaces.
    pub(crate) fn run(&self, words: &str) -> Outcome {
        self.start(words).finish()
    }

    /// The same, in the process sandbox and with `--json`.
    pub(crate) fn quick(&self, words: &str) -> Outcome {
        self.run(&format!("{words} --sandbox process --json"))
    }

    /// For arguments with spaces in them.
    pub(crate) fn run_with(&self, args: &[&str]) -> Outcome {
        self.spawn(Path::new(EXECUTABLE), args).finish()
    }

    /// With `input` on its stdin.
    pub(crate) fn run_typing(&self, words: &str, input: &str) -> Outcome {
        self.write("typed.txt", input);
        let script = format!(r#"exec "$0" {words} <typed.txt"#);
        self.spawn(Path::new("/bin/sh"), &["-c", &script, EXECUTABLE]).finish()
    }

    pub(crate) fn start(&self, words: &str) -> Running {
        self.spawn(Path::new(EXECUTABLE), &words.split_whitespace().collect::<Vec<_>>())
    }

    pub(crate) fn spawn(&self, program: &Path, args: &[&str]) -> Running {
        let stdout = NamedTempFile::new().unwrap();
        let stderr = NamedTempFile::new().unwrap();
        let mut command = Command::new(program);
        command
            .args(args)
            .current_dir(self.folder.path())
            .env_clear()
            .envs(&self.env)
            .process_group(0)
            .stdin(Stdio::null());
        let child = command
            .stdout(stdout.reopen().unwrap())
            .stderr(stderr.reopen().unwrap())
            .spawn()
            .unwrap();
        Running { child, stdout, stderr }
    }

    /// Runs the calling test again in this folder and environment, which the library takes from its process.
    pub(crate) fn run_this_test(self) {
        let name = std::thread::current().name().unwrap().to_owned();
        let project = self.env(super::COPY, "1");
        let copy = project.spawn(&env::current_exe().unwrap(), &["--exact", &name]);
        copy.finish().ok().says("1 passed");
    }

    /// The latest job's runs, as `-o FILE.jsonl` has them.
    pub(crate) fn rows(&self) -> Vec<Value> {
        self.run("report -o rows.jsonl").ok();
        self.read("rows.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// What `show --json` says of each run of the latest job whose row `wanted` accepts.
    pub(crate) fn show_all(&self, wanted: impl Fn(&Value) -> bool) -> Vec<Value> {
        let show = |row: &Value| {
            self.run(&format!("show {} --json", row["run"].as_str().unwrap())).ok().json()
        };
        self.rows().iter().filter(|row| wanted(row)).map(show).collect()
    }

    /// The first run of a prompt.
    pub(crate) fn show(&self, prompt_id: &str) -> Value {
        self.show_all(|row| row["prompt_id"] == prompt_id && row["repeat"] == 1).remove(0)
    }

    pub(crate) fn latest_job(&self) -> Value {
        self.run("jobs --json").ok().json()["jobs"][0].take()
    }

    /// The ids of the latest job's containers, in any state.
    pub(crate) fn containers(&self) -> Vec<String> {
        engine::containers(&format!("pickrate.job={}", self.latest_job()["id"].as_str().unwrap()))
    }

    /// Waits until the latest job has exactly `count` containers, and all have started.
    pub(crate) fn running_containers(&self, count: usize) -> Vec<String> {
        let is_running = |id: &String| {
            engine::docker(&["inspect", "--format", "{{.State.Running}}", id])
                .is_some_and(|state| state.trim() == "true")
        };
        wait_until(&format!("{count} containers run"), || {
            let containers = self.containers();
            containers.len() == count && containers.iter().all(is_running)
        });
        self.containers()
    }
}

pub(crate) struct Running {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Running {
    /// To its whole group, as a terminal sends Ctrl-C.
    pub(crate) fn signal(&self, signal: Signal) {
        kill_process_group(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Returns once every thread has stopped.
    pub(crate) fn freeze(&self) {
        self.signal(Signal::STOP);
        let change = waitpid(Some(Pid::from_child(&self.child)), WaitOptions::UNTRACED).unwrap();
        assert!(change.is_some_and(|(_, status)| status.stopped()));
    }

    /// Gives what follows `text` on stderr.
    #[track_caller]
    pub(crate) fn wait_for(&self, text: &str) -> String {
        let rest = || Some(fs::read_to_string(&self.stderr).ok()?.split_once(text)?.1.to_owned());
        wait_until(text, || rest().is_some());
        rest().unwrap()
    }

    pub(crate) fn finish(mut self) -> Outcome {
        let status = format!("/proc/{}/status", self.child.id());
        let mut peak_megabytes = None;
        wait_until("the command ends", || {
            let status = fs::read_to_string(&status).unwrap_or_default();
            let peak = status.lines().find_map(|line| {
                line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse::<u64>().ok()
            });
            peak_megabytes = peak.map(|kilobytes| kilobytes / 1024).or(peak_megabytes);
            self.child.try_wait().unwrap().is_some()
        });
        let read = |file: &NamedTempFile| fs::read_to_string(file).unwrap();
        Outcome {
            code: self.child.wait().unwrap().code(),
            stdout: read(&self.stdout),
            stderr: read(&self.stderr),
            peak_megabytes,
        }
    }
}

/// A test that fails leaves nothing running.
impl Drop for Running {
    fn drop(&mut self) {
        drop(self.child.kill());
        drop(self.child.wait());
    }
}

#[derive(Debug)]
pub(crate) struct Outcome {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    pub peak_megabytes: Option<u64>,
}

impl Outcome {
    #[track_caller]
    pub(crate) fn peak_megabytes(&self) -> u64 {
        self.peak_megabytes.expect("the command's memory was never sampled")
    }

    #[track_caller]
    pub(crate) fn ok(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub(crate) fn exits(self, code: i32) -> Self {
        assert_eq!(
            self.code,
            Some(code),
            "{}\n{}",
            self.stderr,
            pickrate_core::text::clip(&self.stdout, 6000)
        );
        self
    }

    /// On either stream, wherever its lines were broken.
    #[track_caller]
    pub(crate) fn says(self, text: &str) -> Self {
        let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
        let said = format!("{}\n{}", self.stdout, self.stderr);
        assert!(
            words(&said).contains(&words(text)),
            "`{text}` is not in:\n{}",
            pickrate_core::text::clip(&said, 12_000)
        );
        self
    }

    /// One error message, and no results.
    #[track_caller]
    pub(crate) fn refuses(self, code: i32, text: &str) -> Self {
        assert_eq!(
            (
                self.stdout.as_str(),
                self.stderr.lines().filter(|line| line.starts_with("error:")).count()
            ),
            ("", 1),
            "{}",
            self.stderr
        );
        self.exits(code).says(text)
    }

    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error}: {}\n{}", self.stdout, self.stderr))
    }

    /// The one row of `table`, a JSON pointer, that has these values. Unless they name a tag, it is a whole class's.
    #[track_caller]
    pub(crate) fn row(&self, table: &str, values: Value) -> Value {
        let json = self.json();
        let fits = |row: &&Value| {
            row["tag"] == values["tag"]
                && values.as_object().unwrap().iter().all(|(key, value)| row[key] == *value)
        };
        let rows: Vec<&Value> =
            json.pointer(table).unwrap().as_array().unwrap().iter().filter(fits).collect();
        assert_eq!(rows.len(), 1, "{values} in {table}: {rows:#?}");
        rows[0].clone()
    }

    /// Successes and runs of the one rate that has these values.
    #[track_caller]
    pub(crate) fn count(&self, values: Value) -> (u64, u64) {
        let row = self.row("/rates", values);
        (row["successes"].as_u64().unwrap(), row["runs"].as_u64().unwrap())
    }
}
