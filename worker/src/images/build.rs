//! Images in the engine: finding, pulling, building and removing them.

use std::collections::HashMap;
use std::io::{self, Seek};
use std::time::Duration;

use bollard::errors::Error;
use bollard::query_parameters::{
    BuildImageOptions, CreateImageOptions, ListImagesOptions, RemoveImageOptions,
};
use futures_util::{StreamExt, TryStreamExt};
use pickrate_core::{digest, text};
use pickrate_relay::tunnel::Origin;
use tokio_util::io::ReaderStream;

use super::cache::{Cache, Hold};
use super::layer::{Context, Layer};
use super::{ImageError, Observer, doing};
use crate::sandbox::ENVIRONMENT;
use crate::sandbox::{Engine, EngineError};
use crate::{causes, setting};

/// Marks pickrate's images. Images built on them inherit the label, so the repository's name is checked as well.
const LABEL: &str = "pickrate.image";

/// A registry that sends nothing for this long is taken not to answer.
const PULL_STALL: Duration = Duration::from_secs(60);

pub(super) struct Builder<'a> {
    pub engine: &'a Engine,
    pub repository: &'a str,
    pub cache: &'a Cache,
    pub observer: &'a Observer,
}

impl Builder<'_> {
    /// Puts `layer` on `parent` and returns the image's id. `content` identifies the layer, which is made only if needed.
    pub(super) async fn layered(
        &self,
        name: &str,
        parent: &str,
        content: &str,
        layer: impl Future<Output = Result<Layer, ImageError>>,
    ) -> Result<String, ImageError> {
        self.image(name, layering(parent), content, layer).await
    }

    pub(super) async fn image(
        &self,
        name: &str,
        dockerfile: String,
        content: &str,
        layer: impl Future<Output = Result<impl Context, ImageError>>,
    ) -> Result<String, ImageError> {
        let hash = digest::hex(&[dockerfile.as_bytes(), content.as_bytes()]);
        let repository = self.repository;
        let tag = format!("{repository}/{name}:{}", &hash[..16]);
        let dockerfile = format!("{dockerfile}LABEL {LABEL}={repository}\n");
        if let Some(id) = self.engine.image_id(&tag).await? {
            return Ok(id);
        }
        let writing =
            || doing(format!("writing the files for {tag} to {}", self.cache.entry("").display()));
        let _lock =
            self.cache.lock(&format!("image-{name}"), Hold::Alone).await.map_err(writing())?;
        if let Some(id) = self.engine.image_id(&tag).await? {
            return Ok(id);
        }
        let layer = layer.await?;
        let activity = format!("Building the image {repository}/{name}");
        (self.observer)(&activity, None);
        let mut context = tempfile::tempfile_in(self.cache.entry("")).map_err(writing())?;
        let written = tokio::task::spawn_blocking(move || {
            layer.write_context(&dockerfile, io::BufWriter::with_capacity(1 << 20, &context))?;
            let length = context.stream_position()?;
            context.rewind().map(|()| (context, length))
        });
        let (context, length) =
            written.await.map_err(io::Error::other).flatten().map_err(writing())?;

        let observer = self.observer.clone();
        let mut sent = 0;
        let upload = ReaderStream::with_capacity(tokio::fs::File::from_std(context), 1 << 20)
            .inspect_ok(move |chunk| {
                sent += chunk.len() as u64;
                observer(&activity, (sent < length).then_some((sent, length)));
            });
        let options = BuildImageOptions {
            t: Some(tag.clone()),
            rm: true,
            forcerm: true,
            // Only the builds of a base and of the relay download anything.
            networkmode: match name.starts_with("base-") || name == super::relay_build::BUILD_IMAGE
            {
                true => setting("PICKRATE_BUILD_NETWORK"),
                false => Some("none".to_owned()),
            },
            ..Default::default()
        };
        let docker = self.engine.docker.clone().with_timeout(Duration::from_secs(3600));
        let mut steps = docker.build_image(options, None, Some(bollard::body_try_stream(upload)));
        let mut log = text::Excerpt::new(0, 500);
        let failed = |cause: String| ImageError::Build { tag: tag.clone(), cause };
        while let Some(step) = steps.next().await {
            let tail = || text::one_line(&console::strip_ansi_codes(&log.to_string()));
            let step = step.map_err(|error| failed(format!("{} {}", explain(&error), tail())))?;
            log.add(step.stream.unwrap_or_default().as_bytes());
        }
        self.engine
            .image_id(&tag)
            .await?
            .ok_or_else(|| failed("the engine reported no error and kept no image".into()))
    }
}

/// The Dockerfile that puts a layer on `parent`.
pub(super) fn layering(parent: &str) -> String {
    format!("FROM {parent}\nCOPY root/ /\n")
}

/// Returns the image's id.
pub(super) async fn pull(
    engine: &Engine,
    image: &str,
    observer: &Observer,
) -> Result<String, ImageError> {
    let failed = |cause: String| ImageError::Build {
        tag: image.to_owned(),
        cause: format!("it could not be pulled: {cause}"),
    };
    let activity = format!("Pulling {image}");
    observer(&activity, None);
    // With no tag, the engine would pull every tag there is.
    let tag =
        (!image.rsplit('/').next().unwrap_or(image).contains(':')).then(|| "latest".to_owned());
    let options =
        CreateImageOptions { from_image: Some(image.to_owned()), tag, ..Default::default() };
    let mut steps = engine.docker.create_image(Some(options), None, None);
    while let Some(step) = tokio::time::timeout(PULL_STALL, steps.next())
        .await
        .map_err(|_| failed("it timed out".into()))?
    {
        let progress = step.map_err(|error| failed(explain(&error)))?.progress_detail;
        observer(
            &activity,
            progress.and_then(|bytes| Some((bytes.current? as u64, bytes.total? as u64))),
        );
    }
    engine.image_id(image).await?.ok_or_else(|| failed("the engine kept no image".into()))
}

fn explain(error: &Error) -> String {
    match error {
        Error::DockerStreamError { error } => error.clone(),
        other => causes(other),
    }
}

/// One of pickrate's own images.
#[derive(Clone, Debug)]
pub struct Listed {
    pub id: String,
    pub tag: String,
}

impl Engine {
    pub(super) async fn origin(&self, image: &str) -> Result<Origin, EngineError> {
        let config = self.docker.inspect_image(image).await?.config.unwrap_or_default();
        let variables = config.env.iter().flatten().filter_map(|entry| entry.split_once('='));
        let hidden = variables.filter(|(name, _)| ENVIRONMENT.iter().any(|(own, _)| own == name));
        Ok(Origin {
            variables: hidden.map(|(name, value)| (name.to_owned(), value.to_owned())).collect(),
            user: config.user.unwrap_or_default(),
            folder: config.working_dir.unwrap_or_default(),
            entry_point: config.entrypoint.unwrap_or_default(),
        })
    }

    pub(super) async fn image_id(&self, name: &str) -> Result<Option<String>, EngineError> {
        match self.docker.inspect_image(name).await {
            Ok(image) => Ok(image.id),
            Err(Error::DockerResponseServerError { status_code: 404, .. }) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    /// Lists pickrate's images in `repository`, the newest first.
    pub(super) async fn images(&self, repository: &str) -> Result<Vec<Listed>, EngineError> {
        let filters = HashMap::from([("label".to_owned(), vec![format!("{LABEL}={repository}")])]);
        let mut images = self
            .docker
            .list_images(Some(ListImagesOptions { filters: Some(filters), ..Default::default() }))
            .await?;
        images.sort_by_key(|image| std::cmp::Reverse((image.created, image.size)));
        let ours = |image: bollard::models::ImageSummary| {
            let tag = image.repo_tags.into_iter().find(|tag| is_in(repository, tag))?;
            Some(Listed { id: image.id, tag })
        };
        Ok(images.into_iter().filter_map(ours).collect())
    }

    /// Returns `false` if the image is already gone, or a container or another image still needs it.
    pub(super) async fn remove_image(&self, image: &Listed) -> Result<bool, EngineError> {
        // Remove by id. Given a tag, the engine would untag an image that others are built on.
        match self.docker.remove_image(&image.id, None::<RemoveImageOptions>, None).await {
            Ok(_) => Ok(true),
            Err(Error::DockerResponseServerError { status_code: 404 | 409, .. }) => Ok(false),
            Err(error) => Err(error.into()),
        }
    }
}

/// Podman puts a registry before a name that has none.
fn is_in(repository: &str, tag: &str) -> bool {
    ["", "docker.io/", "localhost/"]
        .iter()
        .any(|registry| tag.starts_with(&format!("{registry}{repository}/")))
}

#[cfg(test)]
mod tests {
    use super::is_in;

    #[test]
    fn an_image_is_ours_under_podmans_names_too_and_not_in_another_registry() {
        let tags = ["", "localhost/", "docker.io/", "example.org/", "not-"];
        let found = tags.map(|start| is_in("pickrate", &format!("{start}pickrate/codex:1")));
        assert_eq!(found, [true, true, true, false, false]);
    }
}
