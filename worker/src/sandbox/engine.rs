//! The Docker engine: finding it, and keeping it tidy.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use bollard::errors::Error;
use bollard::query_parameters::{
    InspectContainerOptions, ListContainersOptions, RemoveContainerOptions, WaitContainerOptions,
};
use bollard::{API_DEFAULT_VERSION, Docker};
use futures_util::StreamExt;
use serde_json::Value;
use sha2::{Digest, Sha256};
use tokio_util::task::TaskTracker;

use super::{ATTEMPT_LABEL, ClusterError, Owned, STORE_LABEL, architecture};
use crate::{causes, setting};

const DEFAULT_HOST: &str = "unix:///var/run/docker.sock";
const ANSWER_WITHIN: Duration = Duration::from_secs(15);
const EXITS_WITHIN: Duration = Duration::from_secs(3);

#[derive(Debug, thiserror::Error)]
pub enum EngineError {
    #[error("no Docker engine answers at {host} ({cause}); start it, or pass `--sandbox process`")]
    Unreachable { host: String, cause: String },
    #[error(
        "the Docker engine at {0} does not let this user in; add the user to the `docker` group, and log in again"
    )]
    Forbidden(String),
    #[error("the Docker context `{0}` was not found; see `docker context ls`")]
    NoContext(String),
    #[error(
        "the Docker engine runs {engine}, and the relay, which goes into every image, is for {ours}"
    )]
    Platform { engine: String, ours: String },
    #[error("the Docker engine failed: {}", causes(.0))]
    Failed(#[from] Error),
    #[error(transparent)]
    Cluster(#[from] ClusterError),
}

impl EngineError {
    /// What is wrong, without what to do about it.
    pub fn cause(&self) -> String {
        let whole = self.to_string();
        whole.rsplit_once("; ").map_or(&*whole, |(cause, _)| cause).to_owned()
    }
}

#[derive(Clone)]
pub struct Engine {
    pub(crate) docker: Docker,
    /// Tracks the container starts and removals that no run waits for.
    pub(super) background: TaskTracker,
    host: String,
    version: String,
}

impl Engine {
    pub(crate) async fn connect() -> Result<Self, EngineError> {
        let (host, certificates) = locate()?;
        let connecting = async {
            let docker = match certificates {
                None => Docker::connect_with_host(&host)?,
                Some(folder) => {
                    let [key, cert, ca] =
                        ["key.pem", "cert.pem", "ca.pem"].map(|name| folder.join(name));
                    Docker::connect_with_ssl(&host, &key, &cert, &ca, 120, API_DEFAULT_VERSION)?
                }
            };
            let docker = docker.negotiate_version().await?;
            docker.version().await.map(|version| (docker, version))
        };
        let (docker, version) = answer(&host, connecting).await?;
        let engine =
            format!("{}/{}", version.os.unwrap_or_default(), version.arch.unwrap_or_default());
        let ours = format!("linux/{}", architecture());
        if engine != ours {
            return Err(EngineError::Platform { engine, ours });
        }
        Ok(Self {
            docker,
            background: TaskTracker::new(),
            host,
            version: version.version.unwrap_or_default(),
        })
    }

    pub fn describe(&self) -> String {
        format!("Docker {} at {}", self.version, self.host)
    }

    pub(super) async fn ping(&self) -> Result<(), EngineError> {
        answer(&self.host, self.docker.ping()).await.map(drop)
    }

    pub async fn containers_of(&self, store: &str) -> Result<Vec<Owned>, EngineError> {
        let filters = HashMap::from([("label".to_owned(), vec![format!("{STORE_LABEL}={store}")])]);
        let options =
            ListContainersOptions { all: true, filters: Some(filters), ..Default::default() };
        let listed =
            answer(&self.host, self.docker.list_containers(Some(options))).await?.into_iter();
        Ok(listed
            .filter_map(|one| {
                Some(Owned { id: one.id?, attempt: one.labels?.remove(ATTEMPT_LABEL)? })
            })
            .collect())
    }

    /// The size of the files that a container has made or changed. `None` if the engine does not say.
    pub(super) async fn bytes_written(&self, id: &str) -> Option<i64> {
        let options = InspectContainerOptions { size: true };
        self.docker.inspect_container(id, Some(options)).await.ok()?.size_rw
    }

    /// Returns once the container is gone, even if something else is removing it.
    pub async fn remove_container(&self, id: &str) -> Result<(), EngineError> {
        let deadline = tokio::time::Instant::now() + Duration::from_secs(60);
        loop {
            let options = RemoveContainerOptions { force: true, v: true, ..Default::default() };
            match self.docker.remove_container(id, Some(options)).await {
                Ok(()) | Err(Error::DockerResponseServerError { status_code: 404, .. }) => {
                    return Ok(());
                }
                // The engine is removing it already.
                Err(Error::DockerResponseServerError { status_code: 409, .. })
                    if tokio::time::Instant::now() < deadline =>
                {
                    tokio::time::sleep(Duration::from_millis(20)).await;
                }
                Err(error) => return Err(error.into()),
            }
        }
    }

    /// Waits for a container whose stream has been closed. Its relay exits and the engine removes it,
    /// which costs the engine less than a kill. One that stays is removed by force.
    pub(super) async fn await_removal(&self, id: &str) -> Result<(), EngineError> {
        let options = WaitContainerOptions { condition: "removed".to_owned() };
        let mut removal = self.docker.wait_container(id, Some(options));
        match tokio::time::timeout(EXITS_WITHIN, removal.next()).await {
            Ok(Some(Ok(_) | Err(Error::DockerResponseServerError { status_code: 404, .. }))) => {
                Ok(())
            }
            _ => self.remove_container(id).await,
        }
    }
}

async fn answer<T>(
    host: &str,
    request: impl Future<Output = Result<T, Error>>,
) -> Result<T, EngineError> {
    let cause = match tokio::time::timeout(ANSWER_WITHIN, request).await {
        Ok(Ok(answer)) => return Ok(answer),
        Ok(Err(Error::SocketNotFoundError(_))) => "there is no such socket".to_owned(),
        Ok(Err(error)) => causes(&error),
        Err(_) => "it timed out".to_owned(),
    };
    match cause.contains("Permission denied") {
        true => Err(EngineError::Forbidden(host.to_owned())),
        false => Err(EngineError::Unreachable {
            host: host.to_owned(),
            cause: cause.rsplit("): ").next().unwrap_or(&cause).to_owned(),
        }),
    }
}

/// The engine's address as the `docker` command finds it, and the folder of its TLS files if its context has one.
fn locate() -> Result<(String, Option<PathBuf>), EngineError> {
    if let Some(host) = setting("DOCKER_HOST") {
        return Ok((host, None));
    }
    let folder = setting("DOCKER_CONFIG")
        .map(PathBuf::from)
        .or_else(|| Some(env::home_dir()?.join(".docker")))
        .unwrap_or_default();
    let read = |path: &Path| {
        fs::read(path).ok().and_then(|json| serde_json::from_slice::<Value>(&json).ok())
    };
    let current =
        || Some(read(&folder.join("config.json"))?["currentContext"].as_str()?.to_owned());
    let Some(context) = setting("DOCKER_CONTEXT")
        .or_else(current)
        .filter(|name| !matches!(name.as_str(), "default" | ""))
    else {
        return Ok((DEFAULT_HOST.to_owned(), None));
    };
    let hashed = hex::encode(Sha256::digest(&context));
    let meta =
        read(&folder.join("contexts/meta").join(&hashed).join("meta.json")).unwrap_or_default();
    let host =
        meta["Endpoints"]["docker"]["Host"].as_str().ok_or(EngineError::NoContext(context))?;
    Ok((
        host.to_owned(),
        Some(folder.join("contexts/tls").join(hashed).join("docker")).filter(|tls| tls.is_dir()),
    ))
}
