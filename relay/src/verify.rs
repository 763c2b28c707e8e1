//! Runs a task's verifier on the agent's work, with the tests that the suite gave and no others.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Instant;
use std::{fs, io};

use hyper::client::conn::http2::SendRequest;
use pickrate_core::task::harbor::{self, Rewarding};
use pickrate_core::task::verifier::{Verification, Verifier};
use pickrate_core::task::workspace::Ran;

use crate::site::Site;
use crate::snapshot::Changed;
use crate::tunnel::{self, Body, tell};
use crate::{files, shell};

/// How much is kept of either end of its output.
const OUTPUT_BYTES: usize = 8_000;
const LISTED: usize = 100;

/// Fetches the verifier and runs it. `None` if the task has none.
pub(crate) async fn verify(
    site: &Site,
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
    if let Some(rewarding) = &verifier.rewarding {
        return Ok(Some(for_a_reward(site, &verifier, rewarding).await.unwrap_or_else(unstarted)));
    }
    let puts_back = verifier.puts_back();
    let undone = Vec::from_iter(
        changed.iter().filter(|file| !file.is_only_watched && puts_back(&file.path)),
    );
    let ran = async {
        lay_out_the_tests(&site.folder, &undone, &verifier)?;
        let ran =
            shell::run_keeping(OUTPUT_BYTES, site.shell(&verifier.run), verifier.timeout).await?;
        let reward = (!ran.did_not_start()).then(|| f64::from(ran.status == Some(0)));
        let put_back = undone.iter().take(LISTED).map(|file| file.path.clone()).collect();
        Ok(Verification { ran, reward, put_back })
    };
    Ok(Some(ran.await.unwrap_or_else(unstarted)))
}

fn unstarted(error: io::Error) -> Verification {
    let ran = Ran { status: None, output: format!("it could not be started: {error}") };
    Verification { ran, reward: None, put_back: Vec::new() }
}

/// Runs a Harbor task's verifier, after removing any reward that the agent wrote.
async fn for_a_reward(
    site: &Site,
    verifier: &Verifier,
    rewarding: &Rewarding,
) -> io::Result<Verification> {
    let [json, text] = ["json", "txt"]
        .map(|ending| Path::new(harbor::VERIFIER_LOGS).join(format!("reward.{ending}")));
    [&json, &text].into_iter().for_each(|path| files::remove(path));
    verifier.files.entries().try_for_each(|(path, entry)| {
        files::replace(Path::new(harbor::TESTS), path, Some(entry))
    })?;
    drop(fs::set_permissions(
        Path::new(harbor::TESTS).join("test.sh"),
        fs::Permissions::from_mode(0o755),
    ));
    let site = site.with(rewarding.user.as_deref(), &rewarding.variables)?;
    site.act_as_its_user()?;
    let began = Instant::now();
    let ran = shell::run_keeping(OUTPUT_BYTES, site.shell(&verifier.run), verifier.timeout).await?;
    let written = [json, text]
        .into_iter()
        .find(|path| path.is_file())
        .and_then(|path| fs::read_to_string(path).ok());
    let reward = if ran.status.is_none() && began.elapsed() >= verifier.timeout {
        Some(0.0)
    } else {
        written.as_deref().and_then(harbor::reward_in)
    };
    Ok(Verification { ran, reward, put_back: Vec::new() })
}

fn lay_out_the_tests(root: &Path, undone: &[&Changed<'_>], verifier: &Verifier) -> io::Result<()> {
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
