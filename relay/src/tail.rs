//! What is kept of a process's output: its end, and for a suite's command its start too.

use std::fs::File;
use std::io::{self, PipeReader, Read};

use pickrate_core::text::Excerpt;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;

/// How much is kept of either end.
pub(crate) const BYTES: usize = 2_000;

pub(crate) struct Tail {
    output: pipe::Receiver,
    buffer: Vec<u8>,
    kept: Excerpt,
}

impl Tail {
    pub(crate) fn of(output: PipeReader) -> io::Result<Self> {
        let output = pipe::Receiver::from_owned_fd(output.into())?;
        Ok(Self { output, buffer: vec![0; 64 * 1024], kept: Excerpt::new(0, BYTES) })
    }

    /// Keeps the start as well, which is where a compiler or a test run names its first failure.
    pub(crate) fn with_the_start(output: PipeReader, bytes: usize) -> io::Result<Self> {
        Ok(Self { kept: Excerpt::new(bytes, bytes), ..Self::of(output)? })
    }

    /// Reads more output, and returns how many bytes came: 0 once the pipe is closed.
    pub(crate) async fn read(&mut self) -> io::Result<usize> {
        let read = self.output.read(&mut self.buffer).await?;
        self.kept.add(&self.buffer[..read]);
        Ok(read)
    }

    /// Returns what was kept, including what is waiting in the pipe, and the pipe itself. It does not wait for the pipe
    /// to close, since the process's own children can hold it open.
    pub(crate) fn finish(mut self) -> io::Result<(String, File)> {
        let mut pipe = File::from(self.output.into_nonblocking_fd()?);
        let read = pipe.read(&mut self.buffer).unwrap_or(0);
        self.kept.add(&self.buffer[..read]);
        Ok((self.kept.to_string(), pipe))
    }
}
