//! What a harness's shell finds around it: a slim Debian, or where none can be pulled, the host's own tools.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::{Path, PathBuf};

use pickrate_core::folder::Folder;
use pickrate_core::job::Base;

use super::build::{self, Builder};
use super::layer::{self, Layer};
use super::{ImageError, Observer, doing};
use crate::sandbox::Engine;
use crate::setting;

const DOCKERFILE: &str = include_str!("../../images/base/Dockerfile");
const DEBIAN_IMAGE: &str = "debian:bookworm-slim";
const NEEDS_A_NETWORK: &str = "It installs Debian's packages. If the engine's containers cannot reach them, \
    set PICKRATE_BUILD_NETWORK=host, or PICKRATE_BASE=host for a base that needs none.";
const HOST_NAME: &str = "base-host";

/// The programs that are copied from the host, if it has them. Claude Code's shell tool needs bash itself.
const HOST_PROGRAMS: &str = "bash sh awk base64 basename cat chmod cmp comm cp cut date dd diff dirname du echo env \
    expr false find git grep gzip head id kill ln ls mkdir mktemp mv nohup od paste printenv printf ps pwd readlink \
    realpath rg rm rmdir sed seq setsid sha256sum sleep sort stat tail tar tee test timeout touch tr true uname uniq wc \
    whoami xargs yes";
/// The libraries that harnesses link, but that the programs above might not bring along.
const HOST_LIBRARIES: [&str; 8] = [
    "libatomic.so.1",
    "libstdc++.so.6",
    "libm.so.6",
    "libdl.so.2",
    "librt.so.1",
    "libpthread.so.0",
    "libutil.so.1",
    "libgcc_s.so.1",
];

/// Where Debian's, Red Hat's and SUSE's families keep their CA certificates. The image gets them at the first path.
/// Without any, Grok Build opens no HTTP connection, even on loopback.
const CERTIFICATES: [&str; 3] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
];
/// Copied from the host, since `git init` warns without its templates.
const GIT_TEMPLATES: &str = "/usr/share/git-core/templates";

/// Chooses the base: by default Debian if the engine has or can pull it, and else the host's tools. Debian is assumed
/// if there is no engine to try it on, or no Linux host to fall back on.
pub(super) async fn choose(
    engine: Option<&Engine>,
    observer: &Observer,
) -> Result<Base, ImageError> {
    let image = setting("PICKRATE_DEBIAN_IMAGE").unwrap_or_else(|| DEBIAN_IMAGE.to_owned());
    let debian = match setting("PICKRATE_BASE").as_deref() {
        Some("debian") => true,
        Some("host") if cfg!(target_os = "linux") => false,
        Some("host") => return Err(ImageError::Setting("PICKRATE_BASE=host needs a Linux host")),
        None | Some("auto") => match engine.filter(|_| cfg!(target_os = "linux")) {
            Some(engine) => {
                engine.image_id(&image).await?.is_some()
                    || build::pull(engine, &image, observer).await.is_ok()
            }
            None => true,
        },
        Some(_) => return Err(ImageError::Setting("PICKRATE_BASE can be auto, debian or host")),
    };
    Ok(if debian { Base::Debian { image } } else { Base::Host })
}

/// Builds or pulls the base, and returns the name to put after `FROM`.
pub(super) async fn image(
    builder: &Builder<'_>,
    base: &Base,
    builds: &BTreeMap<String, Folder>,
) -> Result<String, ImageError> {
    match base {
        Base::None => Ok("scratch".to_owned()),
        Base::Host => {
            let reading = || doing("gathering the host's shell and core utilities");
            let layer = host_layer().map_err(reading())?;
            builder
                .layered(HOST_NAME, "scratch", &layer.digest().map_err(reading())?, async {
                    Ok(layer)
                })
                .await
        }
        Base::Own { image } if let Some(context) = builds.get(image) => {
            let dockerfile = context.file("Dockerfile").and_then(|content| content.bytes());
            let dockerfile =
                format!("{}\n", String::from_utf8_lossy(dockerfile.map_or(&[], |bytes| bytes)));
            builder.image("base-task", dockerfile, image, async { Ok(context.clone()) }).await
        }
        Base::Own { image } => find_or_pull(builder, image).await,
        Base::Debian { image } => {
            let parent = find_or_pull(builder, image).await?;
            let dockerfile =
                DOCKERFILE.replace("ARG DEBIAN_IMAGE", &format!("ARG DEBIAN_IMAGE={parent}"));
            let built =
                builder.image("base-debian", dockerfile, "", async { Ok(Layer::default()) });
            built.await.map_err(|error| match error {
                ImageError::Build { tag, cause } => {
                    ImageError::Build { tag, cause: format!("{cause}\n{NEEDS_A_NETWORK}") }
                }
                other => other,
            })
        }
    }
}

pub(super) async fn find_or_pull(builder: &Builder<'_>, image: &str) -> Result<String, ImageError> {
    match builder.engine.image_id(image).await? {
        Some(id) => Ok(id),
        None => build::pull(builder.engine, image, builder.observer).await,
    }
}

fn host_layer() -> io::Result<Layer> {
    let mut layer = match Path::new(GIT_TEMPLATES) {
        templates if templates.is_dir() => Layer::of_folder(templates, GIT_TEMPLATES)?,
        _ => Layer::default(),
    };
    if let Some(bundle) = CERTIFICATES.into_iter().map(PathBuf::from).find(|path| path.is_file()) {
        layer.copy(CERTIFICATES[0].to_owned(), bundle);
    }
    // Some systems have one program under all these names.
    let mut programs: HashMap<PathBuf, &str> = HashMap::new();
    for name in HOST_PROGRAMS.split_whitespace() {
        let found = ["/usr/bin", "/bin"]
            .into_iter()
            .find_map(|folder| Path::new(folder).join(name).canonicalize().ok());
        let Some(program) = found else { continue };
        match programs.get(&program) {
            Some(first) => layer.link(&format!("/usr/bin/{name}"), first),
            None => {
                layer.copy(format!("/usr/bin/{name}"), program.clone());
                programs.insert(program, name);
            }
        }
    }
    if !programs.values().any(|name| *name == "bash") {
        return Err(io::Error::other("the host has no bash"));
    }
    let libraries = layer::libraries(&programs.into_keys().collect::<Vec<_>>())?;
    let libc = libraries.iter().find(|path| path.ends_with("libc.so.6"));
    let beside_libc =
        libc.into_iter().flat_map(|libc| HOST_LIBRARIES.map(|name| libc.with_file_name(name)));
    for library in libraries.iter().cloned().chain(beside_libc.filter(|path| path.exists())) {
        layer.copy(library.display().to_string(), library);
    }
    layer.link("/bin", "usr/bin");
    layer.text(
        "/etc/passwd",
        "root:x:0:0::/root:/bin/bash\nagent:x:1000:1000::/home/agent:/bin/bash\n",
    );
    layer.text("/etc/group", "root:x:0:\nagent:x:1000:\n");
    Ok(layer)
}
