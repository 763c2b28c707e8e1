//! Chooses the executable that goes into every image as its relay.
//!
//! It is the `pickrate-relay` beside `pickrate`, if that is a Linux build of the same sources. Failing
//! that it is `pickrate` itself on Linux, and elsewhere one that is built in the engine.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::{env, fs};

use super::layer::{self, Layer};
use super::{ImageError, Images, doing};
use crate::sandbox::HOME;

const FOLDER: &str = "/opt/pickrate";

impl Images {
    /// The relay with its own loader and libraries, so that it runs on any base or none, and the
    /// command that starts it there.
    pub(super) async fn relay_layer(&self) -> Result<(Layer, Vec<String>), ImageError> {
        let relay = match installed(&self.executable).map_err(reading())? {
            Some(relay) => relay,
            None => self.built_relay().await?,
        };
        layer_of(relay).map_err(reading())
    }

    /// The relay of the process sandbox, which runs on this machine.
    pub(super) fn relay_for_the_host(&self) -> Result<PathBuf, ImageError> {
        let installed = installed(&self.executable).map_err(reading())?;
        Ok(installed.filter(|_| cfg!(target_os = "linux")).unwrap_or(self.executable.clone()))
    }
}

fn reading() -> impl FnOnce(io::Error) -> ImageError {
    doing("reading the pickrate executable")
}

fn installed(executable: &Path) -> io::Result<Option<PathBuf>> {
    let executable = executable.canonicalize()?;
    let beside = executable.with_file_name("pickrate-relay");
    if fs::read(&beside).is_ok_and(|bytes| can_serve(&bytes)) {
        return Ok(Some(beside));
    }
    let mut header = Vec::new();
    fs::File::open(&executable)?.take(20).read_to_end(&mut header)?;
    Ok(runs_in_a_container(&header).then_some(executable))
}

/// Whether `program` is a relay for this machine's containers, built from the same sources as this worker.
pub(super) fn can_serve(program: &[u8]) -> bool {
    runs_in_a_container(program)
        && memchr::memmem::find(program, pickrate_relay::STAMP.as_bytes()).is_some()
}

/// Whether it starts with the ELF header of this machine's architecture.
fn runs_in_a_container(program: &[u8]) -> bool {
    let machine = match env::consts::ARCH {
        "x86_64" => Some(0x3e),
        "aarch64" => Some(0xb7),
        _ => None,
    };
    program.starts_with(b"\x7fELF")
        && machine.is_none_or(|machine| program.get(18) == Some(&machine))
}

fn layer_of(relay: PathBuf) -> io::Result<(Layer, Vec<String>)> {
    let mut layer = Layer::default();
    let mut command = Vec::new();
    // Only Linux has the libraries to give, so a relay for another host is a static one.
    let libraries = match cfg!(target_os = "linux") {
        true => layer::libraries(std::slice::from_ref(&relay))?,
        false => Default::default(),
    };
    for library in libraries {
        let name = library.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let path = format!("{FOLDER}/{name}");
        if name.starts_with("ld-") {
            command = vec![path.clone(), "--library-path".to_owned(), FOLDER.to_owned()];
        }
        layer.copy(path, library);
    }
    let path = format!("{FOLDER}/pickrate");
    layer.copy(path.clone(), relay);
    layer.scratch_folder(HOME);
    layer.scratch_folder("/tmp");
    command.push(path);
    Ok((layer, command))
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn only_a_linux_relay_of_the_same_sources_is_preferred_to_the_executable() {
        let linux = &fs::read("/bin/sh").unwrap()[..20];
        let mac = &b"\xcf\xfa\xed\xfe"[..];
        let mut other_machine = linux.to_vec();
        other_machine[18] ^= 1;
        let stamped = |header: &[u8]| [header, pickrate_relay::STAMP.as_bytes()].concat();
        let stale = [linux, b"pickrate-relay 0.0.1 0123456789abcdef"].concat();
        for (executable, relay, chosen) in [
            (linux, Some(stamped(linux)), Some("pickrate-relay")),
            (linux, Some(stale.clone()), Some("pickrate")),
            (linux, Some(stamped(&other_machine)), Some("pickrate")),
            (linux, None, Some("pickrate")),
            (mac, Some(stamped(linux)), Some("pickrate-relay")),
            (mac, Some(stamped(mac)), None),
            (mac, Some(stale), None),
        ] {
            let folder = tempfile::tempdir().unwrap();
            let folder = folder.path().canonicalize().unwrap();
            fs::write(folder.join("pickrate"), executable).unwrap();
            relay.iter().for_each(|relay| fs::write(folder.join("pickrate-relay"), relay).unwrap());
            let found = installed(&folder.join("pickrate")).unwrap();
            assert_eq!(
                found,
                chosen.map(|name| folder.join(name)),
                "{executable:?} beside {relay:?}"
            );
        }
    }
}
