//! The registries' ordinary clients, which apply the user's mirror settings.

use std::path::Path;
use std::process::Stdio;

use pickrate_core::harness::Runtime;
use pickrate_core::text;
use tokio::process::Command;

use super::{ImageError, doing};
use crate::setting;

/// The oldest C libraries that a wheel may be built for. Debian's is newer than all of them.
const PLATFORMS: [&str; 4] =
    ["manylinux_2_17", "manylinux2014", "manylinux_2_24", "manylinux_2_28"];

#[derive(Clone, Copy, Debug)]
pub(super) enum Client {
    Pip,
    Npm,
    Micromamba,
}

impl Client {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Pip => "pip",
            Self::Npm => "npm",
            Self::Micromamba => "micromamba",
        }
    }

    fn command(self) -> Option<Command> {
        let find = |name| which::which(name).ok().map(Command::new);
        match self {
            Self::Pip => find("pip3").or_else(|| find("pip")).or_else(|| find("uv").map(pip_by_uv)),
            _ => find(self.name()),
        }
    }

    /// Runs the client with `args` in `folder`, and returns what it printed. `what` names the download in errors.
    pub(super) async fn run(
        self,
        what: &str,
        folder: &Path,
        args: &[String],
    ) -> Result<String, ImageError> {
        let client = self.name();
        let package = what.to_owned();
        let Some(mut command) = self.command() else {
            return Err(ImageError::NoClient { package, client });
        };
        command.args(args).current_dir(folder).stdin(Stdio::null()).kill_on_drop(true);
        command.env("MAMBA_ADD_PIP_AS_PYTHON_DEPENDENCY", "false");
        let output = command.output().await.map_err(doing(format!("starting {client}")))?;
        if output.status.success() {
            return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
        }
        let said = text::brief(&String::from_utf8_lossy(&output.stderr), 100_000);
        Err(ImageError::Download { package, client, output: text::clip(&said, 600) })
    }
}

/// uv cannot download a wheel without installing it, so it is made to fetch and run pip, with uv's own mirror.
fn pip_by_uv(mut uv: Command) -> Command {
    uv.args(words("tool run --quiet --from=pip python -m pip"));
    let mirror =
        ["PIP_INDEX_URL", "UV_DEFAULT_INDEX", "UV_INDEX_URL"].into_iter().find_map(setting);
    uv.envs(mirror.map(|address| ("PIP_INDEX_URL", address)));
    uv
}

pub(super) fn words(line: &str) -> Vec<String> {
    line.split(' ').map(str::to_owned).collect()
}

/// The arguments for `pip download`. It takes wheels only: to read a source package's requirements, pip would run it.
pub(super) fn pip_download(python: Option<Runtime>) -> Vec<String> {
    let mut args = words("download --quiet --no-input --only-binary=:all: --dest=.");
    args.extend(PLATFORMS.map(|tag| format!("--platform={tag}_{}", std::env::consts::ARCH)));
    args.extend(python.map(|python| format!("--python-version={python}")));
    args
}
