//! Gathers what a Harbor task hands to a verifier in another container.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use ignore::WalkBuilder;
use pickrate_core::folder::{Entry, Folder, Mode, stays_inside};
use pickrate_core::input::Globs;
use pickrate_core::limits;
use pickrate_core::task::harbor::Artifact;

/// Their files, folders and the links that stay inside them, by absolute path. As in Harbor, one that is missing is passed over.
pub(crate) fn gather(artifacts: &[Artifact]) -> Result<Folder, String> {
    let mut gathered = Folder::default();
    let mut bytes = 0;
    for Artifact { source, exclude } in artifacts {
        let is_excluded = Globs::new(exclude).unwrap_or_default().matcher();
        for found in WalkBuilder::new(source).standard_filters(false).build().flatten() {
            let Some((path, about)) = found.path().to_str().zip(found.metadata().ok()) else {
                continue;
            };
            if found.depth() > 0 && is_excluded(&path[source.len()..]) {
                continue;
            }
            bytes += about.len();
            if bytes > limits::ARTIFACT_BYTES as u64 {
                return Err(format!(
                    "the artifacts are over the limit of {} MiB",
                    limits::ARTIFACT_BYTES >> 20
                ));
            }
            if about.is_dir() {
                gathered.insert(path, Entry::EmptyFolder);
            } else if let Some(target) = fs::read_link(path).ok().filter(|_| found.depth() > 0) {
                let target = target.to_string_lossy().into_owned();
                if stays_inside(path[source.len()..].trim_start_matches('/'), &target) {
                    gathered.insert(path, Entry::Link(target));
                }
            } else if about.is_file() {
                let content = fs::read(path)
                    .map_err(|error| format!("the artifact `{path}` could not be read: {error}"))?;
                gathered.insert(path, Entry::file(content, Mode(about.permissions().mode())));
            }
        }
    }
    Ok(gathered)
}
