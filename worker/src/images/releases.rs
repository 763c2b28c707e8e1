//! Asks the registries, through their ordinary clients, which versions of a harness there are.

use std::env;
use std::time::Duration;

use futures_util::future::{join_all, try_join_all};
use pickrate_core::harness::{Harness, Lag, Package, Registry};

use super::client::{Client, words};
use super::{ImageError, doing};
use crate::setting;

/// How long a registry is given to answer.
const PATIENCE: Duration = Duration::from_secs(15);

/// How far `harness` is behind, if it is. `None` where there is nothing to ask, or asking is switched off.
pub async fn lag(harness: &Harness) -> Option<Result<Option<Lag>, ImageError>> {
    let version = harness.version.as_ref()?;
    match setting("PICKRATE_RELEASE_CHECK").as_deref() {
        None | Some("on") => {}
        Some("off") => return None,
        Some(_) => {
            return Some(Err(ImageError::Setting("PICKRATE_RELEASE_CHECK can be on or off")));
        }
    }
    // Only sources marked `any_version` use the harness's own version numbers.
    let sources = harness.manifest.sources.iter().filter(|source| source.any_version);
    let asked = sources.map(|source| versions(source.package(version, env::consts::ARCH)));
    let (lists, failures): (Vec<_>, Vec<_>) =
        join_all(asked).await.into_iter().partition(Result::is_ok);
    let listed: Vec<String> = lists.into_iter().flatten().flatten().collect();
    let lag = Lag::of(version, listed.iter().map(String::as_str));
    match failures.into_iter().find_map(Result::err) {
        // The registry that did not answer may be the one that is ahead.
        Some(failure) if lag.is_none() => Some(Err(failure)),
        _ => (!listed.is_empty()).then_some(Ok(lag)),
    }
}

/// Every version of `harness` that its manifest or its registries list.
pub async fn all_versions(harness: &Harness) -> Result<Vec<String>, ImageError> {
    let version = harness.version.as_deref().unwrap_or_default();
    let sources = harness.manifest.sources.iter().filter(|source| source.any_version);
    let asked = sources.map(|source| versions(source.package(version, env::consts::ARCH)));
    let mut all = try_join_all(asked).await?.concat();
    all.extend(harness.manifest.listed_versions().into_iter().map(str::to_owned));
    Ok(all)
}

async fn versions(Package { registry, name, .. }: Package) -> Result<Vec<String>, ImageError> {
    let (client, args) = match registry {
        Registry::Npm => {
            let options = words("view --json --loglevel=error --fetch-retries=0");
            (Client::Npm, [options, vec![name.clone(), "versions".into()]].concat())
        }
        Registry::Pypi => {
            let options = words("index versions --no-input --retries=0 --ignore-requires-python");
            (Client::Pip, [options, vec![name.clone()]].concat())
        }
    };
    let what = format!("the versions of {name}");
    let failed = |output: &str| ImageError::Download {
        package: what.clone(),
        client: client.name(),
        output: output.to_owned(),
    };
    // npm would take settings from the folder that it is run in.
    let folder = tempfile::tempdir().map_err(doing("making a scratch folder"))?;
    let printed = tokio::time::timeout(PATIENCE, client.run(&what, folder.path(), &args))
        .await
        .map_err(|_| failed("it timed out"))??;
    let list = match registry {
        Registry::Npm => Some(printed.as_str()),
        Registry::Pypi => printed.lines().find_map(|line| line.strip_prefix("Available versions:")),
    };
    let words = list.unwrap_or_default().split(|c: char| c.is_whitespace() || "[],\"".contains(c));
    let listed: Vec<String> = words.filter(|word| !word.is_empty()).map(str::to_owned).collect();
    if listed.is_empty() { Err(failed("it listed none")) } else { Ok(listed) }
}
