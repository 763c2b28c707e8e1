//! One container a run, with nothing but its image and the attached stream.

use std::io;

use bollard::container::LogOutput;
use bollard::models::{ContainerCreateBody, HostConfig, HostConfigLogConfig, ResourcesUlimits};
use bollard::query_parameters::{
    AttachContainerOptions, CreateContainerOptions, UploadToContainerOptions,
};
use futures_util::StreamExt;
use pickrate_core::transcript::{Fault, FaultKind};
use tokio_util::io::StreamReader;

use super::{Engine, Handle, Instance, RelayErrors, Request, Stream, disk};
use crate::causes;
use crate::sandbox::{ENVIRONMENT, HOME};

/// Threads count as well.
const PROCESSES: i64 = 512;

/// What the engine writes for a container with a network of its own.
const HOSTS: &str = "127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost ip6-loopback\n";

/// A container that is yet to be made.
pub(super) struct Container {
    config: ContainerCreateBody,
    /// The engine leaves `/etc/hosts` empty where networking is off, and an agent's programs expect `localhost`.
    needs_hosts: bool,
}

impl Container {
    pub(super) fn of(request: &Request<'_>) -> Self {
        Self {
            config: config(request),
            needs_hosts: request.image.has_a_base && !request.rights.network,
        }
    }
}

pub(super) async fn start(
    engine: Engine,
    Container { config, needs_hosts }: Container,
) -> Result<(Stream, Instance), Fault> {
    let fault = |step: &str, error| {
        FaultKind::Engine.because(format!("the container could not be {step}: {}", causes(&error)))
    };
    let docker = &engine.docker;
    let created = docker.create_container(None::<CreateContainerOptions>, config).await;
    let id = created.map_err(|error| fault("created", error))?.id;
    let started = async {
        if needs_hosts {
            let options =
                UploadToContainerOptions { path: "/etc".to_owned(), ..Default::default() };
            docker
                .upload_to_container(
                    &id,
                    Some(options),
                    bollard::body_full(hosts_archive()?.into()),
                )
                .await?;
        }
        // Attached first, so that nothing the relay writes is missed.
        let options = AttachContainerOptions {
            stream: true,
            stdin: true,
            stdout: true,
            stderr: true,
            ..Default::default()
        };
        let attached = docker.attach_container(&id, Some(options)).await?;
        docker.start_container(&id, None).await.map(|()| attached)
    };
    let attached = match started.await {
        Ok(attached) => attached,
        Err(error) => {
            drop(engine.remove_container(&id).await);
            return Err(fault("started", error));
        }
    };
    let complaints = RelayErrors::default();
    let instance =
        Instance { handle: Handle::Container(engine, id), complaints: complaints.clone() };
    let output = attached.output.filter_map(move |frame| {
        std::future::ready(match frame {
            Ok(LogOutput::StdErr { message }) => {
                complaints.add(&message);
                None
            }
            frame => Some(frame.map(LogOutput::into_bytes).map_err(io::Error::other)),
        })
    });
    Ok((tokio::io::join(Box::pin(StreamReader::new(output)), attached.input), instance))
}

fn hosts_archive() -> io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(Vec::new());
    let mut header = tar::Header::new_gnu();
    header.set_mode(0o644);
    header.set_size(HOSTS.len() as u64);
    archive.append_data(&mut header, "hosts", HOSTS.as_bytes())?;
    archive.into_inner()
}

fn config(&Request { image, labels, rights, .. }: &Request<'_>) -> ContainerCreateBody {
    let network = rights.network;
    ContainerCreateBody {
        image: Some(image.id.clone()),
        entrypoint: Some(image.internal(&["relay"])),
        cmd: Some(Vec::new()),
        env: Some(ENVIRONMENT.map(|(name, value)| format!("{name}={value}")).into()),
        user: Some(format!("{0}:{0}", rights.user())),
        working_dir: Some(HOME.to_owned()),
        labels: Some(labels.pairs().collect()),
        // Loopback still works, and a container starts far sooner than with `NetworkMode: none` alone.
        network_disabled: Some(!network),
        // With these and `auto_remove`, a worker that dies takes its running containers with it.
        open_stdin: Some(true),
        stdin_once: Some(true),
        attach_stdin: Some(true),
        attach_stdout: Some(true),
        attach_stderr: Some(true),
        host_config: Some(HostConfig {
            auto_remove: Some(true),
            network_mode: Some(if network { "bridge" } else { "none" }.to_owned()),
            // With no base there is no program to use `/dev/shm`, and the engine is spared a mount.
            ipc_mode: (!image.has_a_base).then(|| "none".to_owned()),
            cap_drop: Some(vec!["ALL".to_owned()]),
            cap_add: rights.capabilities(),
            security_opt: Some(vec!["no-new-privileges".to_owned()]),
            memory: Some(rights.memory_bytes),
            memory_swap: Some(rights.memory_bytes),
            pids_limit: Some(PROCESSES),
            ulimits: Some(vec![ResourcesUlimits {
                name: Some("fsize".to_owned()),
                soft: Some(disk::FILE_BYTES),
                hard: Some(disk::FILE_BYTES),
            }]),
            // Otherwise the engine writes the whole tunnel to disk.
            log_config: Some(HostConfigLogConfig { typ: Some("none".to_owned()), config: None }),
            ..HostConfig::default()
        }),
        ..ContainerCreateBody::default()
    }
}
