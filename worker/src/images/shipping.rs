//! Images for a cluster, whose workers have no engine to build them with.
//!
//! Such an image is named after its recipe and pickrate's version, so that a worker can name what
//! another machine built.

use std::path::Path;
use std::process::Stdio;

use bollard::query_parameters::{RemoveImageOptions, TagImageOptions};
use futures_util::TryStreamExt;
use indexmap::IndexMap;
use pickrate_core::harness::Harness;
use pickrate_core::job::Recipe;
use pickrate_core::suite::Suite;
use pickrate_core::{digest, text};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use super::cache::Hold;
use super::{HARNESS_FOLDER, ImageError, Images, Needs, Observer, doing};
use crate::sandbox::{Engine, EngineError, Image, NO_REGISTRY, Sandbox};
use crate::setting;

/// Reads `PICKRATE_REGISTRY`, where a cluster pulls from: a host and any path, such as `registry.example.com/team`.
fn registry() -> Result<Option<String>, ImageError> {
    let Some(written) = setting("PICKRATE_REGISTRY") else { return Ok(None) };
    let registry = written.trim_end_matches('/');
    let fits = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '.' | '-' | '_' | ':'))
    };
    match registry.split('/').all(fits) {
        true => Ok(Some(registry.to_owned())),
        false => Err(ImageError::Setting(
            "PICKRATE_REGISTRY must be a host and any path, in lower case and with no scheme, such as registry.example.com/team",
        )),
    }
}

/// Where images are sent.
#[derive(Clone, Copy)]
pub enum Destination<'a> {
    /// The registry that `PICKRATE_REGISTRY` names.
    Registry,
    /// A file, as `docker save` writes it.
    Archive(&'a Path),
}

impl Images {
    /// What a cluster calls the image for `recipe`. Nothing is built or looked for.
    pub(super) async fn named(
        &self,
        harness: &Harness,
        recipe: &Recipe,
    ) -> Result<Image, ImageError> {
        let (_, pickrate) = self.relay_layer().await?;
        let registry = registry()?.unwrap_or_else(|| NO_REGISTRY.to_owned());
        // The command is part of the name, since it differs between a static executable and others.
        let content = serde_json::json!([recipe, pickrate]).to_string();
        let id = format!(
            "{registry}/{}/{}:{}-{}",
            self.repository,
            harness.manifest.name.to_lowercase(),
            env!("CARGO_PKG_VERSION"),
            &digest::hex(&[content.as_bytes()])[..16]
        );
        Ok(Image {
            id,
            harness: HARNESS_FOLDER.to_owned(),
            pickrate,
            has_a_base: recipe.base != pickrate_core::job::Base::None,
            _in_use: None,
        })
    }
}

/// Builds images on the Docker engine, and sends them to where a cluster can get them.
pub struct Shipper<'a> {
    engine: Engine,
    images: Images,
    destination: Destination<'a>,
}

impl<'a> Shipper<'a> {
    pub async fn new(
        destination: Destination<'a>,
        executable: &Path,
        observer: Observer,
    ) -> Result<Self, ImageError> {
        if registry()?.is_none() && matches!(destination, Destination::Registry) {
            return Err(ImageError::Setting(
                "there is no registry to push to; set PICKRATE_REGISTRY, such as to registry.example.com/team",
            ));
        }
        let engine = Engine::connect().await?;
        let images = Images::new(&Sandbox::Docker(engine.clone()), executable, observer)?;
        Ok(Self { engine, images, destination })
    }

    /// Sends every image that a job of `suite` would ask a cluster for, and returns their names.
    pub async fn ship(&self, suite: &Suite) -> Result<Vec<String>, ImageError> {
        let Self { engine, images, destination } = self;
        let images = images.for_the_tasks_of(suite);
        let mut built = IndexMap::new();
        for harness in suite.agents.iter().map(|agent| &agent.harness) {
            // Choose the base with no engine, as the cluster does: a fallback to another base would change the name.
            let recipe = images.settle(harness, Needs::of(suite), None).await?;
            let own = suite
                .own_images()
                .into_iter()
                .map(|(image, has_a_harness)| recipe.on(image, has_a_harness));
            for recipe in [recipe.clone()].into_iter().chain(own) {
                let name = images.named(harness, &recipe).await?.id;
                built.insert(name, images.docker_image(engine, harness, &recipe).await?);
            }
        }
        let names: Vec<&str> = built.keys().map(String::as_str).collect();
        // The images carry these names only while they are sent, so two processes must not ship at once.
        let locking = doing(format!("writing to {}", images.cache.entry("").display()));
        let _lending = images.cache.lock("shipping", Hold::Alone).await.map_err(locking)?;
        let sent = async {
            for (name, image) in &built {
                tag(engine, &image.id, name).await?;
            }
            match destination {
                Destination::Archive(path) => self.save(&names, path).await,
                Destination::Registry => self.push(&names).await,
            }
        };
        let sent = sent.await;
        // Remove the names again, since `clean` could not remove an image that has a second name.
        for name in &names {
            drop(engine.docker.remove_image(name, None::<RemoveImageOptions>, None).await);
        }
        sent.map(|()| built.into_keys().collect())
    }

    /// Pushes with the `docker` command, which knows the user's logins and credential helpers.
    async fn push(&self, names: &[&str]) -> Result<(), ImageError> {
        for name in names {
            (self.images.observer)(&format!("Pushing {name}"), None);
            let mut docker = Command::new("docker");
            docker.args(["push", "--quiet", name]).stdin(Stdio::null()).kill_on_drop(true);
            let output = docker.output().await.map_err(doing("starting the `docker` command"))?;
            if !output.status.success() {
                let cause = text::brief(&String::from_utf8_lossy(&output.stderr), 600);
                return Err(ImageError::Push { name: (*name).to_owned(), cause });
            }
        }
        Ok(())
    }

    async fn save(&self, names: &[&str], path: &Path) -> Result<(), ImageError> {
        let activity = format!("Writing {}", path.display());
        (self.images.observer)(&activity, None);
        let writing = || doing(format!("writing {}", path.display()));
        let mut file = tokio::fs::File::create(path).await.map_err(writing())?;
        let docker = self.engine.docker.clone().with_timeout(std::time::Duration::from_secs(3600));
        let mut archive = std::pin::pin!(docker.export_images(names));
        while let Some(bytes) = archive.try_next().await.map_err(EngineError::from)? {
            file.write_all(&bytes).await.map_err(writing())?;
        }
        file.flush().await.map_err(writing())
    }
}

async fn tag(engine: &Engine, id: &str, name: &str) -> Result<(), EngineError> {
    let (repo, tag) = name.rsplit_once(':').unwrap_or((name, "latest"));
    let options = TagImageOptions { repo: Some(repo.to_owned()), tag: Some(tag.to_owned()) };
    Ok(engine.docker.tag_image(id, Some(options)).await?)
}
