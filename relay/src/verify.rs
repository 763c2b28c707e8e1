//! Runs a task's verifier on the agent's work, with the tests that the suite gave and no others.

use std::io;

use hyper::client::conn::http2::SendRequest;
use pickrate_core::task::verifier::{Verification, Verifier};
use pickrate_core::task::workspace::Ran;

use crate::snapshot::{Changed, Snapshot};
use crate::tunnel::{self, Body, tell};
use crate::{files, shell, workspace};

/// How much is kept of either end of its output.
const OUTPUT_BYTES: usize = 8_000;
const LISTED: usize = 100;

/// Fetches the verifier and runs it. `None` if the task has none.
pub(crate) async fn verify(
    snapshot: &Snapshot,
    changed: &[Changed<'_>],
    worker: &SendRequest<Body>,
) -> io::Result<Option<Verification>> {
    let verifier: Option<Verifier> =
        serde_json::from_slice(&tell(worker, tunnel::VERIFIER, &()).await?)?;
    let Some(verifier) = verifier else { return Ok(None) };
    files::fetch(
        verifier.files.files().map(|(_, content)| content).collect(),
        tunnel::TESTS,
        worker,
    )
    .await?;
    let puts_back = verifier.puts_back();
    let undone = Vec::from_iter(changed.iter().filter(|file| puts_back(&file.path)));
    let ran = async {
        lay_out_the_tests(snapshot, &undone, &verifier)?;
        let command = workspace::command(&verifier.run, snapshot.root());
        shell::run_keeping(OUTPUT_BYTES, command, verifier.timeout).await
    };
    let (ran, reward) = match ran.await {
        Ok(ran) if ran.did_not_start() => (ran, None),
        Ok(ran @ Ran { status, .. }) => (ran, Some(f64::from(status == Some(0)))),
        Err(error) => {
            (Ran { status: None, output: format!("it could not be started: {error}") }, None)
        }
    };
    let put_back = undone.iter().take(LISTED).map(|file| file.path.clone()).collect();
    Ok(Some(Verification { ran, reward, put_back }))
}

fn lay_out_the_tests(
    snapshot: &Snapshot,
    undone: &[&Changed<'_>],
    verifier: &Verifier,
) -> io::Result<()> {
    let root = snapshot.root();
    for Changed { path, before, .. } in undone {
        let too_large = || {
            io::Error::other(format!("the agent changed `{path}`, which is too large to put back"))
        };
        let entry = before.map(|state| state.entry().ok_or_else(too_large)).transpose()?;
        files::replace(root, path, entry.as_ref())?;
    }
    verifier.remove.iter().try_for_each(|path| files::replace(root, path, None))?;
    verifier.files.entries().try_for_each(|(path, entry)| files::replace(root, path, Some(entry)))
}
