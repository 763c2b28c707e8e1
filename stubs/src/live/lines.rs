//! A stdio server whose lines are carried by something else, such as a sandbox's relay.

use std::io;
use std::sync::Arc;

use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use tokio::sync::{Mutex, mpsc};

use super::{Clues, message_in};

/// A line of the server's output or, as an error, its last words.
pub type Heard = Result<String, String>;

#[derive(Clone)]
pub struct Lines {
    to_server: mpsc::Sender<String>,
    from_server: Arc<Mutex<mpsc::Receiver<Heard>>>,
}

impl Lines {
    pub fn new(to_server: mpsc::Sender<String>, from_server: mpsc::Receiver<Heard>) -> Self {
        Self { to_server, from_server: Arc::new(from_server.into()) }
    }

    pub(super) fn transport(
        &self,
        clues: Clues,
    ) -> impl Transport<RoleClient, Error = io::Error> + use<> {
        Carried { lines: self.clone(), clues }
    }
}

struct Carried {
    lines: Lines,
    clues: Clues,
}

impl Transport<RoleClient> for Carried {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let to_server = self.lines.to_server.clone();
        async move {
            to_server.send(serde_json::to_string(&message)? + "\n").await.map_err(io::Error::other)
        }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        let mut from_server = self.lines.from_server.lock().await;
        loop {
            let line =
                from_server.recv().await?.map_err(|last| self.clues.add(last.as_bytes())).ok()?;
            if let Some(message) = message_in(line.trim_end().as_bytes(), &self.clues) {
                return Some(message);
            }
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
