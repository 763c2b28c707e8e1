//! Python or Node, with a package and its dependencies installed in it, for a harness that is not one program.

use std::path::{Path, PathBuf};
use std::{fs, io};

use pickrate_core::harness::{Package, Registry, Runtime};

use super::cache::Cache;
use super::client::{Client, pip_download, words};
use super::{HARNESS_FOLDER, ImageError, Observer, doing, package};

/// Folders that are removed from the runtime, since only compilers and readers of manuals need them.
const NOT_NEEDED: [&str; 4] = ["include", "share/man", "share/doc", "conda-meta"];

/// Installs the runtime, the package and its dependencies in `into`. `archive` is the package's own file, whose
/// checksum has been verified.
pub(super) async fn install(
    package: &Package,
    runtime: Runtime,
    archive: &Path,
    into: &Path,
    cache: &Cache,
    observer: &Observer,
) -> Result<(), ImageError> {
    let writing = || doing(format!("writing {}", into.display()));
    let scratch = cache.scratch().map_err(writing())?;
    let conda_name = if package.registry == Registry::Pypi { "python" } else { "nodejs" };
    // The platform is the container's, which on a Mac is not the host's.
    let (conda_platform, npm_cpu) = match std::env::consts::ARCH {
        "aarch64" => ("linux-aarch64", "arm64"),
        _ => ("linux-64", "x64"),
    };
    let title = format!("{conda_name} {runtime}");
    observer(&format!("Downloading {title}"), None);
    let mut args = words("create --yes --quiet --no-pyc --always-copy --override-channels");
    args.extend([
        "--channel=conda-forge".to_owned(),
        format!("--platform={conda_platform}"),
        format!("--prefix={}", into.display()),
        format!("--relocate-prefix={HARNESS_FOLDER}"),
        format!("{conda_name}=={runtime}"),
    ]);
    Client::Micromamba.run(&title, scratch.path(), &args).await?;
    NOT_NEEDED.into_iter().for_each(|folder| drop(fs::remove_dir_all(into.join(folder))));

    let title = format!("the dependencies of {} {}", package.name, package.release);
    observer(&format!("Downloading {title}"), None);
    let archive = archive.display().to_string();
    if package.registry == Registry::Npm {
        // A dependency from git would have its `prepare` script run, whatever `--ignore-scripts` says.
        let mut args = words(
            "install --ignore-scripts --git=false --no-bin-links --no-audit --no-fund --no-save --loglevel=error --prefix=.",
        );
        args.extend(words(&format!("--os=linux --libc=glibc --cpu={npm_cpu}")));
        args.push(archive);
        return Client::Npm.run(&title, into, &args).await.map(drop);
    }
    let args = [pip_download(Some(runtime)), vec![archive]].concat();
    Client::Pip.run(&title, scratch.path(), &args).await?;
    let whole = Package { folder: String::new(), ..package.clone() };
    let site = into.join(library(runtime)).join("site-packages");
    let unpacking = tokio::task::spawn_blocking(move || {
        fs::read_dir(scratch.path())?
            .try_for_each(|wheel| package::unpack(&wheel?.path(), &whole, &site))
    });
    unpacking.await.map_err(io::Error::other).flatten().map_err(writing())
}

fn library(python: Runtime) -> PathBuf {
    format!("lib/python{}", python.series()).into()
}

/// The lines of a Dockerfile that finish the installation. A run cannot write beside Python's sources,
/// and would compile all that it imports every time. Some packages hold files that do not compile.
pub(super) fn build_steps(package: &Package) -> String {
    let python = package.runtime.filter(|_| package.registry == Registry::Pypi);
    python.map_or_else(String::new, |python| {
        let library = Path::new(HARNESS_FOLDER).join(library(python));
        format!(
            "RUN {HARNESS_FOLDER}/bin/python3 -I -S -m compileall -qq -f --invalidation-mode unchecked-hash {} || true\n",
            library.display()
        )
    })
}
