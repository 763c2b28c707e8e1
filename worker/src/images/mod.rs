//! From a harness to something a sandbox can start.
//!
//! An image is base + harness + relay, each tagged by its content. The relay comes last, so a new
//! `pickrate` rebuilds a few megabytes and not a harness's hundreds.

mod base;
mod build;
mod cache;
mod layer;
mod package;

pub use build::Listed;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, io};

use pickrate_core::harness::Harness;
use pickrate_core::job::{Base, Recipe};

use crate::sandbox::{Engine, EngineError, Sandbox};
use crate::tunnel;
use cache::Cache;
use layer::Layer;

pub(crate) const USER: &str = "1000:1000";
pub(crate) const HOME: &str = "/home/agent";
/// With `HOME`, all that a relay inherits.
pub(crate) const ENVIRONMENT: [(&str, &str); 2] =
    [("PATH", "/usr/local/bin:/usr/bin:/bin"), ("LANG", "C.UTF-8")];

const HARNESS_FOLDER: &str = "/opt/harness";
const RELAY_FOLDER: &str = "/opt/pickrate";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Image {
    /// The engine's id for it, or `process`.
    pub id: String,
    /// Where the harness's package is.
    pub(crate) harness: String,
    /// The command that starts the `pickrate` executable.
    pub(crate) pickrate: Vec<String>,
}

impl Image {
    pub(crate) fn relay_command(&self) -> Vec<String> {
        self.pickrate.iter().cloned().chain(["internal".into(), "relay".into()]).collect()
    }
}

#[derive(Debug, thiserror::Error)]
pub enum ImageError {
    #[error(transparent)]
    Engine(#[from] EngineError),
    #[error(
        "{package} is fetched with `{client}`, which is not installed; install it, or choose a listed version of the harness"
    )]
    NoClient { package: String, client: &'static str },
    #[error("`{client}` could not fetch {package}: {output}")]
    Download { package: String, client: &'static str, output: String },
    #[error(
        "{package} has the SHA-256 {found}, and should have {wanted}; nothing from it was run. Check the mirror it came from"
    )]
    Checksum { package: String, found: String, wanted: String },
    #[error("the image {tag} could not be built: {cause}")]
    Build { tag: String, cause: String },
    #[error("PICKRATE_BASE is `{0}`; it can be auto, debian or host")]
    BaseChoice(String),
    #[error("the job needs {needs}, and this worker has {has}")]
    Foreign { needs: String, has: String },
    #[error("{doing} failed: {cause}")]
    Io { doing: String, cause: io::Error },
}

/// Names what an I/O error interrupted.
fn doing(doing: impl Into<String>) -> impl FnOnce(io::Error) -> ImageError {
    let doing = doing.into();
    move |cause| ImageError::Io { doing, cause }
}

/// What is under way, and for a transfer the bytes done and in all.
pub type Observer = Arc<dyn Fn(&str, Option<(u64, u64)>) + Send + Sync>;

pub struct Images {
    sandbox: Sandbox,
    /// The `pickrate` executable.
    relay: PathBuf,
    cache: Cache,
    observer: Observer,
}

impl Images {
    pub fn new(sandbox: &Sandbox, relay: &Path, observer: Observer) -> Self {
        Self { sandbox: sandbox.clone(), relay: relay.to_owned(), cache: Cache::locate(), observer }
    }

    /// Settles all that a job must freeze: the base, and the checksum of a version that no manifest lists.
    pub async fn recipe(&self, harness: &Harness) -> Result<Recipe, ImageError> {
        let mut package = harness.package(env::consts::ARCH);
        if let Some(package) = package.as_mut().filter(|package| package.sha256.is_none()) {
            package.sha256 =
                Some(package::fetch(package, &self.cache, &self.observer).await?.sha256);
        }
        let base = match self.sandbox.engine().filter(|_| !harness.is_builtin()) {
            Some(engine) => base::choose(engine, &self.observer).await?,
            None => Base::None,
        };
        Ok(Recipe {
            architecture: env::consts::ARCH.to_owned(),
            base,
            package,
            tunnel: tunnel::VERSION,
        })
    }

    /// Builds whatever is missing.
    pub async fn image(&self, harness: &Harness, recipe: &Recipe) -> Result<Image, ImageError> {
        let platform =
            |architecture: &str, tunnel| format!("{architecture} with tunnel version {tunnel}");
        let (needs, has) = (
            platform(&recipe.architecture, recipe.tunnel),
            platform(env::consts::ARCH, tunnel::VERSION),
        );
        if needs != has {
            return Err(ImageError::Foreign { needs, has });
        }
        if let Some(engine) = self.sandbox.engine() {
            return self.docker_image(engine, harness, recipe).await;
        }
        let harness = match &recipe.package {
            Some(package) => package::fetch(package, &self.cache, &self.observer)
                .await?
                .files
                .display()
                .to_string(),
            None => String::new(),
        };
        Ok(Image {
            id: "process".into(),
            harness,
            pickrate: vec![self.relay.display().to_string()],
        })
    }

    async fn docker_image(
        &self,
        engine: &Engine,
        harness: &Harness,
        recipe: &Recipe,
    ) -> Result<Image, ImageError> {
        let builder = build::Builder { engine, cache: &self.cache, observer: &self.observer };
        let name = harness.manifest.name.to_lowercase();
        let mut parent = base::image(&builder, &recipe.base).await?;
        if let Some(package) = &recipe.package {
            let content =
                format!("{} {}", package.sha256.as_deref().unwrap_or_default(), package.folder);
            let files = async {
                let files = package::fetch(package, &self.cache, &self.observer).await?.files;
                Layer::of_folder(&files, HARNESS_FOLDER)
                    .map_err(doing(format!("reading {}", files.display())))
            };
            parent = builder.layered(&format!("harness-{name}"), &parent, &content, files).await?;
        }
        let (layer, pickrate) =
            relay_layer(&self.relay).map_err(doing("reading the pickrate executable"))?;
        let content = layer.digest().map_err(doing("reading the pickrate executable"))?;
        let id = builder.layered(&name, &parent, &content, async { Ok(layer) }).await?;
        Ok(Image { id, harness: HARNESS_FOLDER.to_owned(), pickrate })
    }
}

/// The executable with its own loader and libraries, so that it runs on any base or none, and the
/// command that starts it there.
fn relay_layer(executable: &Path) -> io::Result<(Layer, Vec<String>)> {
    let (mut layer, mut command) = (Layer::default(), Vec::new());
    for library in layer::libraries(&[executable.to_owned()])? {
        let name = library.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let path = format!("{RELAY_FOLDER}/{name}");
        if name.starts_with("ld-") {
            command = vec![path.clone(), "--library-path".to_owned(), RELAY_FOLDER.to_owned()];
        }
        layer.copy(path, library);
    }
    let path = format!("{RELAY_FOLDER}/pickrate");
    layer.copy(path.clone(), executable.to_owned());
    layer.scratch_folder(HOME);
    layer.scratch_folder("/tmp");
    command.push(path);
    Ok((layer, command))
}
