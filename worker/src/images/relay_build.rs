//! Builds a Linux relay in the engine, for a `pickrate` that was built from source on another system.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use bollard::models::ContainerCreateBody;
use bollard::query_parameters::{
    CreateContainerOptions, DownloadFromContainerOptions, RemoveImageOptions,
};
use futures_util::TryStreamExt;

use super::build::Builder;
use super::cache::Hold;
use super::layer::Layer;
use super::relay::can_serve;
use super::{ImageError, Images, base, doing};
use crate::sandbox::{Engine, EngineError};
use crate::setting;

/// The name of the image in which it is built.
pub(super) const BUILD_IMAGE: &str = "relay-build";
const RUST_IMAGE: &str = concat!("rust:", env!("CARGO_PKG_RUST_VERSION"), "-bookworm");

impl Images {
    /// The relay is kept in the cache, so the checkout is needed only the first time.
    pub(super) async fn built_relay(&self) -> Result<PathBuf, ImageError> {
        let name = format!("{}-{}", pickrate_relay::STAMP.replace(' ', "-"), env::consts::ARCH);
        let path = self.cache.entry(&name);
        let writing = || doing(format!("writing {}", path.display()));
        let _lock = self.cache.lock(&name, Hold::Alone).await.map_err(writing())?;
        if path.is_file() {
            return Ok(path);
        }
        let engine = self
            .sandbox
            .engine()
            .ok_or(ImageError::NoRelay("there is no engine to build one in"))?;
        let sources =
            sources().map_err(|_| ImageError::NoRelay("the checkout to build one from is gone"))?;
        let relay = build(&self.builder(engine), sources).await?;
        if !can_serve(&relay) {
            return Err(ImageError::NoRelay("the checkout has changed since pickrate was built"));
        }
        let scratch = self.cache.scratch().map_err(writing())?;
        let partial = scratch.path().join("relay");
        fs::write(&partial, relay)
            .and_then(|()| {
                fs::set_permissions(&partial, std::os::unix::fs::PermissionsExt::from_mode(0o755))
            })
            .and_then(|()| fs::rename(&partial, &path))
            .map_err(writing())?;
        Ok(path)
    }
}

/// The relay and the core, from the checkout that this was compiled in.
fn sources() -> io::Result<Layer> {
    let checkout = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let mut layer = Layer::default();
    for folder in ["core", "relay"] {
        layer.extend(Layer::of_folder(&checkout.join(folder), &format!("/source/{folder}"))?);
    }
    for file in ["Cargo.toml", "Cargo.lock"] {
        layer.copy(format!("/source/{file}"), checkout.join(file).canonicalize()?);
    }
    Ok(layer)
}

async fn build(builder: &Builder<'_>, sources: Layer) -> Result<Vec<u8>, ImageError> {
    let rust = setting("PICKRATE_RUST_IMAGE").unwrap_or_else(|| RUST_IMAGE.to_owned());
    let parent = base::find_or_pull(builder, &rust).await?;
    let (profile, folder) =
        if cfg!(debug_assertions) { ("dev", "debug") } else { ("release", "release") };
    let dockerfile = format!(
        "FROM {parent}\nCOPY root/ /\nWORKDIR /source\n\
         RUN sed -i 's/^members = .*/members = [\"relay\"]/' Cargo.toml \
         && cargo rustc --quiet --profile {profile} --target-dir /target --package pickrate-relay \
            --bin standalone-relay --features standalone \
            -- -C target-feature=+crt-static \
         && mv /target/{folder}/standalone-relay /relay && rm -r /target\n"
    );
    let content = sources.digest().map_err(doing("reading the checkout"))?;
    let image = builder.image(BUILD_IMAGE, dockerfile, &content, async { Ok(sources) }).await?;
    let archive = copy_out(builder.engine, &image, "/relay").await;
    drop(builder.engine.docker.remove_image(&image, None::<RemoveImageOptions>, None).await);
    only_file(&archive?).map_err(doing("copying the relay out of the engine"))
}

/// A file of an image, as a tar archive.
async fn copy_out(engine: &Engine, image: &str, path: &str) -> Result<Vec<u8>, EngineError> {
    let config = ContainerCreateBody {
        image: Some(image.to_owned()),
        cmd: Some(vec![path.to_owned()]),
        ..Default::default()
    };
    let id = engine.docker.create_container(None::<CreateContainerOptions>, config).await?.id;
    let options = DownloadFromContainerOptions { path: path.to_owned() };
    let archive = engine
        .docker
        .download_from_container(&id, Some(options))
        .map_ok(Vec::from)
        .try_concat()
        .await;
    engine.remove_container(&id).await?;
    Ok(archive?)
}

fn only_file(archive: &[u8]) -> io::Result<Vec<u8>> {
    let mut archive = tar::Archive::new(archive);
    let mut bytes = Vec::new();
    let mut file = archive.entries()?.next().ok_or(io::ErrorKind::UnexpectedEof)??;
    io::copy(&mut file, &mut bytes).map(|_| bytes)
}
