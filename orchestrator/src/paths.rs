//! Paths as users write them.

use std::path::Path;

use pickrate_core::input::Problem;

/// The folder that holds `path`, which is the current one for a bare name.
pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// `path`, as a suite in `folder` names it.
pub(crate) fn relative(path: &Path, folder: &Path) -> Result<String, Problem> {
    let real = |path: &Path| {
        let real = path.canonicalize().or_else(|_| std::path::absolute(path));
        real.map_err(|error| Problem::new(format!("`{}` cannot be found: {error}", path.display())))
    };
    let path = real(folder_of(path)).and_then(|above| {
        path.file_name().map_or_else(|| real(path), |name| Ok(above.join(name)))
    })?;
    let written = pathdiff::diff_paths(&path, real(folder)?).unwrap_or(path).display().to_string();
    Ok(if written.is_empty() { ".".into() } else { written })
}
