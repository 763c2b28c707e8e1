//! From a harness to something a sandbox can start.
//!
//! An image is base + harness + relay, each tagged by its content. The relay comes last, so a new
//! `pickrate` rebuilds a few megabytes and not a harness's hundreds.

mod base;
mod build;
mod cache;
mod client;
mod first_run;
mod layer;
mod package;
mod relay;
mod relay_build;
mod releases;
mod runtime;
mod shipping;

pub use build::Listed;
pub use releases::{all_versions, lag};
pub use shipping::{Destination, Shipper};

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, io};

use pickrate_core::folder::Folder;
use pickrate_core::harness::{Harness, Package};
use pickrate_core::job::{Base, Recipe};
use pickrate_core::suite::Suite;
use pickrate_relay::tunnel;

use crate::sandbox::{Engine, EngineError, Image, Sandbox};
use crate::setting;
use cache::{Cache, Hold};
use layer::Layer;

/// Builds share this lock, so that `clean` cannot remove a parent image before its child exists to keep it.
const BUILDING: &str = "building";

const HARNESS_FOLDER: &str = "/opt/harness";

#[derive(Debug, thiserror::Error)]
pub enum ImageError {
    #[error(transparent)]
    Engine(#[from] EngineError),
    #[error(
        "{package} is fetched with `{client}`, which is not installed; install it{} and try again", if *.client == "pip" { " or `uv`," } else { "" }
    )]
    NoClient { package: String, client: &'static str },
    #[error("`{client}` could not fetch {package}: {output}")]
    Download { package: String, client: &'static str, output: String },
    #[error(
        "{package} has the SHA-256 {found}, and should have {wanted}; nothing from it was run. Check the mirror it came from"
    )]
    Checksum { package: String, found: String, wanted: String },
    /// Both of the sources for one version failed.
    #[error("{0}\nIts other source failed too: {1}")]
    Both(Box<Self>, Box<Self>),
    #[error("the image {tag} could not be built: {cause}")]
    Build { tag: String, cause: String },
    #[error("the image {name} could not be pushed: {cause}")]
    Push { name: String, cause: String },
    #[error(
        "runs need a relay built for Linux, and {0}. Put this version's Linux `pickrate-relay` beside `pickrate`, or install pickrate again from a checkout"
    )]
    NoRelay(&'static str),
    #[error("{0}")]
    Setting(&'static str),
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

/// A progress callback. It is given what is under way and, for a transfer, the bytes done and the total.
pub type Observer = Arc<dyn Fn(&str, Option<(u64, u64)>) + Send + Sync>;

/// What a suite asks of an image's base.
#[derive(Clone, Copy, Debug, Default)]
pub struct Needs<'a> {
    pub image: Option<&'a str>,
    /// Whether a shell is needed even with `builtin`, which has no use for one itself.
    pub shell: bool,
}

impl<'a> Needs<'a> {
    pub fn of(suite: &'a Suite) -> Self {
        Self { image: suite.workspace.image.as_deref(), shell: suite.needs_a_shell() }
    }
}

#[derive(Clone)]
pub struct Images {
    sandbox: Sandbox,
    /// The `pickrate` executable, beside which a relay is looked for.
    executable: PathBuf,
    /// The prefix of every image's tag: `pickrate`, or `PICKRATE_IMAGE_PREFIX`.
    repository: String,
    cache: Cache,
    observer: Observer,
    /// See [`Suite::builds`].
    builds: BTreeMap<String, Folder>,
}

impl Images {
    pub fn new(
        sandbox: &Sandbox,
        executable: &Path,
        observer: Observer,
    ) -> Result<Self, ImageError> {
        Ok(Self {
            sandbox: sandbox.clone(),
            executable: executable.to_owned(),
            repository: repository()?,
            cache: Cache::locate(),
            observer,
            builds: BTreeMap::new(),
        })
    }

    /// The same, able to build the images of `suite`'s tasks.
    pub fn for_the_tasks_of(&self, suite: &Suite) -> Self {
        Self { builds: suite.builds.clone(), ..self.clone() }
    }

    /// Settles all that a job must freeze: the base, and the checksum of a version that no manifest lists.
    pub async fn recipe(&self, harness: &Harness, needs: Needs<'_>) -> Result<Recipe, ImageError> {
        let mut recipe = self.settle(harness, needs, self.sandbox.engine()).await?;
        if matches!(self.sandbox, Sandbox::Process) {
            recipe.base = Base::None;
        }
        Ok(recipe)
    }

    async fn settle(
        &self,
        harness: &Harness,
        needs: Needs<'_>,
        engine: Option<&Engine>,
    ) -> Result<Recipe, ImageError> {
        let package = self.pinned(harness.packages(env::consts::ARCH)).await?;
        let base = match needs.image {
            Some(image) => Base::Own { image: image.to_owned() },
            None if needs.shell || !harness.is_builtin() => {
                base::choose(engine, &self.observer).await?
            }
            None => Base::None,
        };
        Ok(Recipe {
            architecture: env::consts::ARCH.to_owned(),
            base,
            package,
            tunnel: tunnel::VERSION,
        })
    }

    /// The first of `candidates` that has a checksum, or that can be fetched to find it.
    async fn pinned(&self, candidates: Vec<Package>) -> Result<Option<Package>, ImageError> {
        let mut failures = Vec::new();
        for package in candidates {
            if package.sha256.is_some() {
                return Ok(Some(package));
            }
            match package::fetch(&package, &self.cache, &self.observer).await {
                Ok(found) => return Ok(Some(Package { sha256: Some(found.sha256), ..package })),
                Err(error @ (ImageError::Download { .. } | ImageError::NoClient { .. })) => {
                    failures.push(error);
                }
                Err(other) => return Err(other),
            }
        }
        let both = |first, second| ImageError::Both(Box::new(first), Box::new(second));
        failures.into_iter().reduce(both).map_or(Ok(None), Err)
    }

    /// Returns the image for `recipe`, and builds whatever is missing. For a cluster it only works out the name, since
    /// a [`Shipper`] provides the image.
    pub async fn image(&self, harness: &Harness, recipe: &Recipe) -> Result<Image, ImageError> {
        if recipe.architecture != env::consts::ARCH {
            let needs = recipe.architecture.clone();
            return Err(ImageError::Foreign { needs, has: env::consts::ARCH.to_owned() });
        }
        match &self.sandbox {
            Sandbox::Docker(engine) => self.docker_image(engine, harness, recipe).await,
            Sandbox::Kubernetes(_) => self.named(harness, recipe).await,
            Sandbox::Process => self.on_the_host(recipe).await,
        }
    }

    async fn on_the_host(&self, recipe: &Recipe) -> Result<Image, ImageError> {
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
            pickrate: vec![self.relay_for_the_host()?.display().to_string()],
            has_a_base: false,
            _in_use: None,
        })
    }

    fn builder<'a>(&'a self, engine: &'a Engine) -> build::Builder<'a> {
        let Self { repository, cache, observer, .. } = self;
        build::Builder { engine, repository, cache, observer }
    }

    async fn docker_image(
        &self,
        engine: &Engine,
        harness: &Harness,
        recipe: &Recipe,
    ) -> Result<Image, ImageError> {
        let locking = || doing(format!("writing to {}", self.cache.entry("").display()));
        let _building = self.cache.lock(BUILDING, Hold::Shared).await.map_err(locking())?;
        let builder = self.builder(engine);
        let name = harness.manifest.name.to_lowercase();
        let mut parent = base::image(&builder, &recipe.base, &self.builds).await?;
        let origin = match recipe.base {
            Base::Own { .. } => Some(engine.origin(&parent).await?),
            _ => None,
        };
        if let Some(package) = &recipe.package {
            let content =
                format!("{} {}", package.sha256.as_deref().unwrap_or_default(), package.layout());
            let files = async {
                let files = package::fetch(package, &self.cache, &self.observer).await?.files;
                let layer = Layer::of_folder(&files, HARNESS_FOLDER);
                let mut layer = layer.map_err(doing(format!("reading {}", files.display())))?;
                first_run::make_room(package, &mut layer);
                Ok(layer)
            };
            let dockerfile = build::layering(&parent)
                + &runtime::build_steps(package)
                + &first_run::build_steps(package);
            parent = builder.image(&format!("harness-{name}"), dockerfile, &content, files).await?;
        }
        let (mut layer, pickrate) = self.relay_layer().await?;
        origin.iter().for_each(|origin| {
            layer.text(tunnel::ORIGIN_FILE, &serde_json::json!(origin).to_string())
        });
        let content = layer.digest().map_err(doing("reading the relay"))?;
        let id = builder.layered(&name, &parent, &content, async { Ok(layer) }).await?;
        let in_use = self.cache.lock(&id, Hold::Shared).await.map_err(locking())?;
        Ok(Image {
            id,
            harness: HARNESS_FOLDER.to_owned(),
            pickrate,
            has_a_base: recipe.base != Base::None,
            _in_use: Some(in_use.into()),
        })
    }
}

fn repository() -> Result<String, ImageError> {
    let name = setting("PICKRATE_IMAGE_PREFIX").unwrap_or_else(|| "pickrate".into());
    match name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-') {
        true => Ok(name),
        false => Err(ImageError::Setting(
            "PICKRATE_IMAGE_PREFIX can hold lower-case letters, digits and `-`",
        )),
    }
}

/// pickrate's own images, the newest first.
pub async fn list(engine: &Engine) -> Result<Vec<Listed>, ImageError> {
    Ok(engine.images(&repository()?).await?)
}

/// Removes pickrate's own images, except those in `keep`, those that a live job on this machine
/// holds, and those that any of these is built on. Returns what it removed.
pub async fn remove_unused(
    engine: &Engine,
    keep: &HashSet<String>,
) -> Result<Vec<Listed>, ImageError> {
    let cache = Cache::locate();
    let locking = || doing(format!("writing to {}", cache.entry("").display()));
    let _no_building = cache.lock(BUILDING, Hold::Alone).await.map_err(locking())?;
    let mut removed = Vec::new();
    // An image can go only after those built on it.
    loop {
        let before = removed.len();
        for image in list(engine).await?.into_iter().filter(|image| !keep.contains(&image.id)) {
            if cache.try_lock(&image.id, Hold::Alone).map_err(locking())?.is_some()
                && engine.remove_image(&image).await?
            {
                removed.push(image);
            }
        }
        if removed.len() == before {
            return Ok(removed);
        }
    }
}
