//! What a test needs beside Rust. Without it the test is skipped and listed, or in CI, fails.

use std::io::Write;
use std::{env, fs};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Need {
    Docker,
    /// Root, and the programs that `scripts/local-cluster` lists.
    Cluster,
    /// Debian's `docker-registry`.
    Registry,
    /// Docker Compose of this major version.
    Compose(u32),
    Pip,
    /// Python, with the means to make a virtual environment.
    Venv,
    Npm,
    /// With `chromedriver`.
    Chromium,
    Postgres,
    /// Root, and the `ip` command.
    Namespaces,
    Openssl,
    /// The `script` command.
    Terminal,
    Micromamba,
    /// `llama-server` on the path, and a model in `PICKRATE_TEST_GGUF`.
    LlamaServer,
}

/// Whether the calling test must return at once.
pub(crate) fn lacks(needs: &[Need]) -> bool {
    if env::var_os("PICKRATE_TEST_QUICK").is_some() {
        skip("not quick");
        return true;
    }
    let has = |need: &&Need| match need {
        Need::Docker => super::engine::docker(&["version"]).is_some(),
        Need::Cluster => super::cluster::can_be_started(),
        Need::Registry => which::which("docker-registry").is_ok(),
        Need::Compose(major) => compose(*major).is_some(),
        Need::Pip => which::which("pip3").or_else(|_| which::which("pip")).is_ok(),
        Need::Venv => std::process::Command::new("python3")
            .args(["-c", "import ensurepip"])
            .output()
            .is_ok_and(|ran| ran.status.success()),
        Need::Chromium => which::which("chromedriver").is_ok(),
        Need::Postgres => super::postgres::programs().is_some(),
        Need::Namespaces => rustix::process::geteuid().is_root() && which::which("ip").is_ok(),
        Need::Openssl => which::which("openssl").is_ok(),
        Need::Terminal => which::which("script").is_ok(),
        Need::Npm => which::which("npm").is_ok(),
        Need::Micromamba => which::which("micromamba").is_ok(),
        Need::LlamaServer => {
            which::which("llama-server").is_ok() && env::var_os("PICKRATE_TEST_GGUF").is_some()
        }
    };
    let Some(missing) = needs.iter().find(|need| !has(need)) else { return false };
    assert!(env::var_os("PICKRATE_TEST_STRICT").is_none(), "no {missing:?}");
    skip(&format!("no {missing:?}"));
    true
}

/// The first `docker-compose` of that major version on the path.
pub(crate) fn compose(major: u32) -> Option<std::path::PathBuf> {
    which::which_all("docker-compose").ok()?.find(|program| {
        let ran = std::process::Command::new(program).args(["version", "--short"]).output();
        ran.is_ok_and(|ran| ran.stdout.starts_with(format!("{major}.").as_bytes()))
    })
}

/// Lists the calling test as skipped.
pub(crate) fn skip(why: &str) {
    let line = format!("{}: {why}\n", std::thread::current().name().unwrap_or("a test"));
    match env::var_os("PICKRATE_TEST_SKIPPED") {
        Some(list) => {
            fs::File::options().append(true).open(list).unwrap().write_all(line.as_bytes()).unwrap()
        }
        // Straight to stderr, since the runner hides what a passing test prints.
        None => std::io::stderr().write_all(format!("SKIPPED {line}").as_bytes()).unwrap(),
    }
}
