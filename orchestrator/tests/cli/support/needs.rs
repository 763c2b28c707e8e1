//! What a test needs beside Rust. Without it the test is ignored, or in CI, fails.

use std::env;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Need {
    /// More than a quick test may take. Every machine has it.
    Time,
    /// It guards only a release, so `.ci/release` runs it.
    Release,
    Docker,
    /// Root, and the programs that `scripts/local-cluster` lists.
    Cluster,
    /// Debian's `docker-registry`.
    Registry,
    PgBouncer,
    /// Docker Compose of this major version.
    Compose(u32),
    /// A Debian image in `PICKRATE_DEBIAN_IMAGE`, to build the default base on.
    Debian,
    /// An image with Rust in `PICKRATE_RUST_IMAGE`, to build the relay in.
    RustImage,
    /// Where the base from the host looks for it.
    Git,
    Pip,
    /// Python, with the means to make a virtual environment.
    Venv,
    Npm,
    /// With `chromedriver`.
    Chromium,
    /// With `geckodriver`.
    Firefox,
    Nginx,
    /// `jq` and `curl`, as a GitHub runner has them.
    Runner,
    Postgres,
    /// Root, and the `ip` command.
    Namespaces,
    Openssl,
    /// The `script` command.
    Terminal,
    Micromamba,
    /// In `PICKRATE_TEST_HARBOR`, a Python that has the package `harbor`.
    Harbor,
    /// `llama-server` on the path, and Granite 4.0 350M in `PICKRATE_TEST_GGUF`.
    LlamaServer,
}

impl Need {
    pub(crate) fn is_met(self) -> bool {
        match self {
            Self::Time => true,
            Self::Release => env::var_os("PICKRATE_TEST_RELEASE").is_some(),
            Self::Docker => super::engine::docker(&["version"]).is_some(),
            Self::Cluster => super::cluster::can_be_started(),
            Self::Registry => which::which("docker-registry").is_ok(),
            Self::PgBouncer => which::which("pgbouncer").is_ok(),
            Self::Compose(major) => compose(major).is_some(),
            Self::Debian => env::var_os("PICKRATE_DEBIAN_IMAGE").is_some(),
            Self::RustImage => env::var_os("PICKRATE_RUST_IMAGE").is_some(),
            Self::Git => which::which_in("git", Some("/usr/bin:/bin"), "/").is_ok(),
            Self::Pip => which::which("pip3").or_else(|_| which::which("pip")).is_ok(),
            Self::Venv => std::process::Command::new("python3")
                .args(["-c", "import ensurepip"])
                .output()
                .is_ok_and(|ran| ran.status.success()),
            Self::Chromium => which::which("chromedriver").is_ok(),
            Self::Firefox => {
                which::which("geckodriver").is_ok() && super::browser::firefox().is_some()
            }
            Self::Nginx => which::which("nginx").is_ok(),
            Self::Runner => which::which("jq").and(which::which("curl")).is_ok(),
            Self::Postgres => super::postgres::programs().is_some(),
            Self::Namespaces => rustix::process::geteuid().is_root() && which::which("ip").is_ok(),
            Self::Openssl => which::which("openssl").is_ok(),
            Self::Terminal => which::which("script").is_ok(),
            Self::Npm => which::which("npm").is_ok(),
            Self::Harbor => env::var_os("PICKRATE_TEST_HARBOR").is_some(),
            Self::Micromamba => which::which("micromamba").is_ok(),
            Self::LlamaServer => {
                which::which("llama-server").is_ok() && env::var_os("PICKRATE_TEST_GGUF").is_some()
            }
        }
    }
}

/// The first `docker-compose` of that major version on the path.
pub(crate) fn compose(major: u32) -> Option<std::path::PathBuf> {
    which::which_all("docker-compose").ok()?.find(|program| {
        let ran = std::process::Command::new(program).args(["version", "--short"]).output();
        ran.is_ok_and(|ran| ran.stdout.starts_with(format!("{major}.").as_bytes()))
    })
}
