//! The agent's folder: filled and set up before the harness starts, and looked at once it has ended.

use std::io::Read;
use std::time::Duration;
use std::{fs, io};

use pickrate_core::task::workspace::{COMMAND_TIME, Findings, Inspection, Ran, Workspace};
use pickrate_core::{limits, text};

use crate::site::Site;
use crate::{files, shell};

/// Writes the workspace's files and runs its set-up commands. The worker ends a set-up that takes too long.
pub(crate) async fn prepare(workspace: &Workspace, site: &Site) -> Result<(), String> {
    site.open().map_err(|error| format!("the workspace could not be made: {error}"))?;
    for (path, entry) in workspace.files.entries() {
        files::write(&site.folder.join(path), entry)
            .map_err(|error| format!("the workspace's `{path}` could not be written: {error}"))?;
    }
    if workspace.is_a_commit && !workspace.setup.is_empty() {
        commit(site).await;
    }
    for line in &workspace.setup {
        let script = stopping_at_a_failure(line, site).await;
        if let Some(flaw) = shell::flaw(&run(&script, site, Duration::from_secs(24 * 3600)).await) {
            return Err(format!("the workspace's set-up `{}` {flaw}", text::brief(line, 100)));
        }
    }
    Ok(())
}

/// Makes the workspace a repository with one commit, which holds all that is there. An image with no git gets none.
/// The first files go into one pack, since a file for each would double those that the engine must write and remove.
pub(crate) async fn commit(site: &Site) {
    const LINE: &str = "git='git -c user.name=agent -c user.email=agent@localhost -c core.looseCompression=0 -c gc.auto=0'
        if [ -e .git ]; then again=--amend; else $git init -q && $git -c core.bigFileThreshold=1 -c pack.compression=0 add -Af || exit; fi
        $git add -A && $git commit -qn --allow-empty $again -m Start";
    drop(run(LINE, site, COMMAND_TIME).await);
}

/// `script`, made to exit when any of its top-level commands fails. `set -e` would let `a && b` fail unseen.
async fn stopping_at_a_failure(script: &str, site: &Site) -> String {
    if !script.trim().contains('\n') {
        return script.to_owned();
    }
    let mut guarded = String::new();
    let mut command = String::new();
    for line in script.lines() {
        command += &format!("{line}\n");
        // Ask the shell whether the command is complete: cut off within an `if` or a here-document, it does not parse.
        let mut parse = tokio::process::Command::new("sh");
        parse.args(["-n", "-c", &format!("{{\n{command}}}")]).current_dir(&site.folder);
        if !line.ends_with('\\') && shell::flaw(&shell::run(parse, COMMAND_TIME).await).is_none() {
            guarded += &std::mem::take(&mut command);
            guarded += "pickrate_status=$?; [ $pickrate_status = 0 ] || exit $pickrate_status\n";
        }
    }
    guarded + &command
}

/// Reads the files and runs the commands that the checks need. Files come first, so that no command can change them.
pub(crate) async fn inspect(inspection: &Inspection, site: &Site) -> Result<Findings, String> {
    let read = |path: &String| {
        // Read only plain files: opening a named pipe would wait for ever.
        let file = Some(site.folder.join(path)).filter(|path| path.is_file())?;
        let mut bytes = Vec::new();
        fs::File::open(file)
            .ok()?
            .take(limits::CHECKED_FILE_BYTES as u64)
            .read_to_end(&mut bytes)
            .ok()?;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    };
    let mut findings = Findings {
        files: inspection.files.iter().map(|path| (path.clone(), read(path))).collect(),
        ..Findings::default()
    };
    // The agent may have removed the workspace's folder.
    drop(fs::create_dir_all(&site.folder));
    for line in &inspection.commands {
        let ran = run(line, site, COMMAND_TIME).await.map_err(|error| {
            format!("the check `{}` could not be started: {error}", text::brief(line, 100))
        })?;
        findings.commands.insert(line.clone(), ran);
    }
    Ok(findings)
}

async fn run(line: &str, site: &Site, time: Duration) -> io::Result<Ran> {
    shell::run(site.shell(line), time).await
}
