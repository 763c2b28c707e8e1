//! A server as a child process. Lines of its output that are not JSON-RPC are passed over.

use std::io;
use std::process::Stdio as Piped;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use indexmap::IndexMap;
use pickrate_core::limits;
use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::sync::Mutex;
use tokio::task::JoinHandle;
use tokio_util::codec::{AnyDelimiterCodec, FramedRead};

use super::{Cause, Clues, message_in};

/// How long a server is given to exit once its input is closed, and its stderr to drain once it has exited.
const GRACE: Duration = Duration::from_millis(500);

pub(super) struct Stdio {
    child: Child,
    group: Option<Pid>,
    input: Arc<Mutex<Option<ChildStdin>>>,
    lines: FramedRead<ChildStdout, AnyDelimiterCodec>,
    errors: Arc<Mutex<Option<JoinHandle<()>>>>,
    clues: Clues,
}

impl Stdio {
    pub(super) fn start(
        command: &[String],
        env: &IndexMap<String, String>,
        inherits: bool,
        folder: Option<&str>,
        clues: Clues,
    ) -> Result<Self, Cause> {
        let (program, args) = command.split_first().ok_or("the command is empty")?;
        let mut command = Command::new(program);
        if !inherits {
            command.env_clear();
        }
        // The server gets its own process group, so that what a launcher such as `npx` starts is ended with it.
        command
            .args(args)
            .envs(env)
            .process_group(0)
            .stdin(Piped::piped())
            .stdout(Piped::piped())
            .stderr(Piped::piped());
        folder.iter().for_each(|folder| _ = command.current_dir(folder));
        let mut child = command.spawn().map_err(|error| {
            let is_a_file = std::path::Path::new(program).is_file();
            let hint =
                if is_a_file { "; put what runs it first, such as `python` or `node`" } else { "" };
            format!("it could not be started: {error}{hint}")
        })?;
        let (output, mut errors) =
            child.stdout.take().zip(child.stderr.take()).ok_or("it has no pipes")?;
        let heard = clues.clone();
        let errors = tokio::spawn(async move {
            let mut buffer = [0; 4096];
            while let Ok(read @ 1..) = errors.read(&mut buffer).await {
                heard.add(&buffer[..read]);
            }
        });
        Ok(Self {
            group: child.id().and_then(|id| Pid::from_raw(id as i32)),
            input: Arc::new(Mutex::new(child.stdin.take())),
            lines: FramedRead::new(
                output,
                AnyDelimiterCodec::new_with_max_length(
                    b"\n".into(),
                    Vec::new(),
                    limits::LIVE_MESSAGE_BYTES,
                ),
            ),
            errors: Arc::new(Mutex::new(Some(errors))),
            child,
            clues,
        })
    }
}

async fn last_words(errors: &Mutex<Option<JoinHandle<()>>>) {
    if let Some(errors) = errors.lock().await.take() {
        drop(tokio::time::timeout(GRACE, errors).await);
    }
}

impl Transport<RoleClient> for Stdio {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let input = self.input.clone();
        let errors = self.errors.clone();
        async move {
            let line = serde_json::to_string(&message)? + "\n";
            let written = input
                .lock()
                .await
                .as_mut()
                .ok_or(io::ErrorKind::BrokenPipe)?
                .write_all(line.as_bytes())
                .await;
            if written.is_err() {
                last_words(&errors).await;
            }
            written
        }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        while let Some(line) = self.lines.next().await {
            let Ok(line) = line else {
                self.clues.add(
                    format!("a line over the limit of {} MiB\n", limits::LIVE_MESSAGE_BYTES >> 20)
                        .as_bytes(),
                );
                return None;
            };
            if let Some(message) = message_in(&line, &self.clues) {
                return Some(message);
            }
        }
        last_words(&self.errors).await;
        None
    }

    async fn close(&mut self) -> io::Result<()> {
        self.input.lock().await.take();
        drop(tokio::time::timeout(GRACE, self.child.wait()).await);
        Ok(())
    }
}

impl Drop for Stdio {
    fn drop(&mut self) {
        self.group.iter().for_each(|group| _ = kill_process_group(*group, Signal::KILL));
    }
}
