//! Fetches a maker's package with the ordinary client, so that the user's mirror settings apply.
//! Nothing in a package is run on the host: wheels are only unpacked, and npm's scripts are off.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use pickrate_core::digest;
use pickrate_core::harness::{Package, Registry};

use super::cache::{Cache, Hold};
use super::client::{Client, pip_download, words};
use super::layer::sha256;
use super::{ImageError, Observer, doing, runtime};

pub(super) struct Unpacked {
    /// The checksum of the downloaded archive.
    pub sha256: String,
    pub files: PathBuf,
}

pub(super) async fn fetch(
    package: &Package,
    cache: &Cache,
    observer: &Observer,
) -> Result<Unpacked, ImageError> {
    let title = format!("{} {}", package.name, package.release);
    let identity =
        format!("{:?} {title} {} {}", package.registry, package.layout(), std::env::consts::ARCH);
    let name = format!(
        "{}-{}",
        title.replace(['@', '/', ' '], "-").trim_start_matches('-'),
        &digest::hex(&[identity.as_bytes()])[..8]
    );
    let entry = cache.entry(&name);
    let writing = || doing(format!("writing {}", entry.display()));
    let verify = |found: String| match &package.sha256 {
        Some(wanted) if *wanted != found => {
            Err(ImageError::Checksum { package: title.clone(), found, wanted: wanted.clone() })
        }
        _ => Ok(found),
    };

    let _lock = cache.lock(&name, Hold::Alone).await.map_err(writing())?;
    if let Ok(found) = fs::read_to_string(entry.join("sha256")) {
        return Ok(Unpacked { sha256: verify(found)?, files: entry.join("files") });
    }
    observer(&format!("Downloading {title}"), None);
    let download = cache.scratch().map_err(writing())?;
    let unpacked = cache.scratch().map_err(writing())?;
    let archive = download_into(download.path(), package, &title).await?;
    let found = verify(sha256(&archive).map_err(writing())?)?;

    let owned = package.clone();
    let files = unpacked.path().join("files");
    if let Some(version) = package.runtime {
        runtime::install(package, version, &archive, &files, cache, observer).await?;
    } else {
        observer(&format!("Unpacking {title}"), None);
        let unpacking = tokio::task::spawn_blocking(move || unpack(&archive, &owned, &files));
        unpacking
            .await
            .map_err(io::Error::other)
            .flatten()
            .map_err(doing(format!("unpacking {title}")))?;
    }
    fs::write(unpacked.path().join("sha256"), &found)
        .and_then(|()| fs::rename(unpacked.path(), &entry))
        .map_err(writing())?;
    Ok(Unpacked { sha256: found, files: entry.join("files") })
}

async fn download_into(
    folder: &Path,
    package: &Package,
    title: &str,
) -> Result<PathBuf, ImageError> {
    let Package { name, release, .. } = package;
    let (client, args) = match package.registry {
        Registry::Pypi => (
            Client::Pip,
            [pip_download(package.runtime), words("--no-deps"), vec![format!("{name}=={release}")]]
                .concat(),
        ),
        Registry::Npm => (
            Client::Npm,
            [words("pack --ignore-scripts --loglevel=error"), vec![format!("{name}@{release}")]]
                .concat(),
        ),
    };
    client.run(title, folder, &args).await?;
    let downloaded =
        fs::read_dir(folder).ok().and_then(|mut files| Some(files.next()?.ok()?.path()));
    downloaded.ok_or_else(|| ImageError::Download {
        package: title.to_owned(),
        client: client.name(),
        output: "it saved no file".into(),
    })
}

/// Takes the plain files below the package's `folder`, and no links.
pub(super) fn unpack(archive: &Path, package: &Package, into: &Path) -> io::Result<()> {
    let place = |path: &Path, mode: u32, content: &mut dyn Read| {
        let inside =
            |path: &&Path| path.components().all(|part| matches!(part, Component::Normal(_)));
        let Some(path) = path.strip_prefix(&package.folder).ok().filter(inside) else {
            return Ok(());
        };
        let (path, mut content): (_, Box<dyn Read>) =
            match package.brotli.iter().any(|file| path == file) {
                true => (
                    into.join(path).with_extension(""),
                    Box::new(brotli_decompressor::Decompressor::new(content, 1 << 16)),
                ),
                false => (into.join(path), Box::new(content)),
            };
        fs::create_dir_all(path.parent().unwrap_or(into))?;
        // Some archives lose the execute bits, so programs are also told by their first bytes.
        let mut start = Vec::new();
        content.by_ref().take(4).read_to_end(&mut start)?;
        let runs = mode & 0o111 != 0 || start == b"\x7fELF" || start.starts_with(b"#!");
        io::copy(&mut start.chain(content), &mut File::create(&path)?)?;
        fs::set_permissions(path, fs::Permissions::from_mode(if runs { 0o755 } else { 0o644 }))
    };
    let file = io::BufReader::new(File::open(archive)?);
    match package.registry {
        Registry::Pypi => {
            let mut wheel = zip::ZipArchive::new(file)?;
            for index in 0..wheel.len() {
                let mut entry = wheel.by_index(index)?;
                if let Some(path) = entry.enclosed_name().filter(|_| entry.is_file()) {
                    place(&path, entry.unix_mode().unwrap_or(0), &mut entry)?;
                }
            }
        }
        Registry::Npm => {
            for entry in tar::Archive::new(flate2::bufread::GzDecoder::new(file)).entries()? {
                let mut entry = entry?;
                if entry.header().entry_type().is_file() {
                    let path = entry.path()?.into_owned();
                    let mode = entry.header().mode()?;
                    place(&path, mode, &mut entry)?;
                }
            }
        }
    }
    if into.is_dir() {
        Ok(())
    } else {
        Err(io::Error::other(format!("it has no files in `{}`", package.folder)))
    }
}
