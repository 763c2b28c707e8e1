//! A stub over stdio: the MCP server that a harness starts, which passes each line on to the relay.

use std::io;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use crate::loopback::Loopback;

pub(crate) async fn bridge(url: &str) -> io::Result<()> {
    let relay = Loopback::new();
    let mut output = tokio::io::stdout();
    let mut lines = BufReader::new(tokio::io::stdin()).lines();
    while let Some(line) = lines.next_line().await? {
        if line.trim().is_empty() {
            continue;
        }
        let (_, answer) = relay.post(url, line).await?;
        if !answer.is_empty() {
            output.write_all(&[&answer[..], b"\n"].concat()).await?;
            output.flush().await?;
        }
    }
    Ok(())
}
