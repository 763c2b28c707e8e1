//! An outside program as the judge: the question as JSON on its stdin, a probability on its stdout.

use std::io;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use pickrate_core::scoring::judge::{Question, read_stated};
use pickrate_core::text;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;

/// How much is kept of each end of the command's stdout, and of its stderr.
const KEPT_BYTES: usize = 32 * 1024;

pub(super) async fn ask(
    words: &[String],
    folder: &Path,
    question: &Question,
    patience: Duration,
) -> Result<f64, String> {
    let (status, output, errors) =
        match tokio::time::timeout(patience, run(words, folder, question)).await {
            Ok(ran) => ran.map_err(|error| {
                format!("the judge's command could not be run in {}: {error}", folder.display())
            })?,
            Err(_) => {
                return Err(format!(
                    "the judge's command took over {}",
                    humantime::format_duration(patience)
                ));
            }
        };
    if !status.success() {
        return Err(format!("the judge's command ended with {status}: {errors}"));
    }
    read_stated(&output).ok_or_else(|| {
        format!(
            "the judge's command printed no probability from 0 to 1: {}",
            text::clip(&output, 4096)
        )
    })
}

async fn run(
    words: &[String],
    folder: &Path,
    question: &Question,
) -> io::Result<(std::process::ExitStatus, String, String)> {
    let (program, args) = words.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let mut command = Command::new(program);
    // The command gets its own process group, so that the first Ctrl-C, which lets running work finish, does not kill it.
    command.args(args).current_dir(folder).process_group(0).kill_on_drop(true);
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let input = child.stdin.take();
    let output = child.stdout.take();
    let errors = child.stderr.take();
    let write = async {
        if let Some(mut input) = input {
            // A failed write is ignored, since the command need not read its input.
            drop(input.write_all((question.to_json() + "\n").as_bytes()).await);
        }
    };
    let ((), output, errors) = tokio::join!(write, excerpt_of(output), excerpt_of(errors));
    Ok((child.wait().await?, output?, errors?))
}

async fn excerpt_of(pipe: Option<impl AsyncRead + Unpin>) -> io::Result<String> {
    let mut pipe = pipe.ok_or(io::ErrorKind::BrokenPipe)?;
    let mut kept = text::Excerpt::new(KEPT_BYTES, KEPT_BYTES);
    let mut buffer = vec![0; KEPT_BYTES];
    loop {
        match pipe.read(&mut buffer).await? {
            0 => return Ok(kept.to_string()),
            read => kept.add(&buffer[..read]),
        }
    }
}
