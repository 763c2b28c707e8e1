//! Where packages and bases come from.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::{Answer, Mock, Project, prompts};

fn archive(files: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let mut tar =
        tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
    for (path, content) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        header.set_mode(0o644);
        tar.append_data(&mut header, format!("package/{path}"), &content[..]).unwrap();
    }
    tar.into_inner().unwrap().finish().unwrap()
}

fn about(name: &str) -> Value {
    json!({"name": name, "version": "1.2.3"})
}

/// It prints `version`, or else hands over to its arguments.
fn program(version: &str) -> Vec<u8> {
    format!("#!/bin/sh\nif [ \"$1\" = --version ]; then echo {version}; else exec \"$@\"; fi\n")
        .into()
}

fn tarball(version: &str) -> Vec<u8> {
    archive(&[("package.json", about("tiny").to_string().into()), ("tiny", program(version))])
}

/// The real `npm` against a registry on loopback that has 1.2.3 of `tiny` and of `helper`, and nothing else.
fn with_registry(tarball: Vec<u8>, versions: &str) -> (Project, Mock, Arc<Mutex<Vec<u8>>>) {
    let served = Arc::new(Mutex::new(tarball));
    let current = served.clone();
    let mock = Mock::new(move |seen| match seen.uri.as_str() {
        path @ ("/tiny" | "/helper") => {
            let name = &path[1..];
            let mut release = about(&path[1..]);
            release["dist"] = json!({"tarball": format!("http://{}{path}.tgz", seen.headers["host"].to_str().unwrap())});
            Answer::json(200, json!({"name": name, "versions": {"1.2.3": release}}))
        }
        "/helper.tgz" => Answer::Bytes(archive(&[
            ("package.json", about("helper").to_string().into()),
            ("run", program("1.2.3")),
        ])),
        "/tiny.tgz" => Answer::Bytes(current.lock().unwrap().clone()),
        uri if uri.starts_with("/v1/") => seen.uses_acme_if(true),
        _ => Answer::error(404, "not_found", "Not found"),
    });
    let project = Project::with_agents(
        &mock,
        "[{harness: tiny@1.2.3, model: local/m}]",
        &format!("harnesses: tiny.yaml\n{}", prompts([1, 0, 0])),
    );
    let builtin = include_str!("../../../images/builtin/harness.yaml");
    let manifest = builtin
        .replace("name: builtin", "name: tiny")
        .replace("command: [", "version_args: [--version]\ncommand: ['${harness}/tiny', ");
    project.write(
        "tiny.yaml",
        format!(
            "{manifest}sources: [{{registry: npm, package: tiny, folder: package, any_version: \
             true, versions: {versions}}}]"
        ),
    );
    let [cache, npm_cache] = ["cache", "npm"].map(|name| project.path(name).display().to_string());
    let project = project.npm_registry(&mock.url);
    (project.env("PICKRATE_CACHE", &cache).env("npm_config_cache", &npm_cache), mock, served)
}

#[test(Npm)]
fn an_unlisted_version_is_installed_and_its_checksum_frozen_in_the_job() {
    let (project, _mock, served) = with_registry(tarball("1.2.3"), "{}");
    let job = project.quick("run --allow-host").ok();
    assert_eq!(job.count(json!({})), (1, 1));
    assert_eq!(
        job.json()["agents"][0]["recipe"]["package"]["sha256"],
        hex::encode(Sha256::digest(tarball("1.2.3")))
    );

    *served.lock().unwrap() = tarball("1.2.3 altered");
    ["cache", "npm"]
        .into_iter()
        .for_each(|cache| std::fs::remove_dir_all(project.path(cache)).unwrap());
    project.run("resume --allow-host").refuses(3, "nothing from it was run");
}

#[test(Npm)]
fn a_package_with_the_wrong_checksum_or_version_is_refused() {
    let pinned = format!("{{1.2.3: {{sha256: {{{}: abc}}}}}}", std::env::consts::ARCH);
    let (project, _mock, _) = with_registry(tarball("1.2.3"), &pinned);
    project.quick("run --allow-host").refuses(3, "and should have abc");
    let (project, _mock, _) = with_registry(tarball("1.2.30"), "{}");
    project.quick("run --allow-host").refuses(3, "does not hold that version");
}

#[test(Npm)]
fn a_program_that_is_compressed_with_brotli_is_installed_whole() {
    // One block that is stored as it is, and an empty last one.
    let program = program("1.2.3");
    let header = ((program.len() as u32 - 1) << 4 | 1 << 20).to_le_bytes();
    let compressed = [&header[..3], &program, &[3]].concat();
    let files = [("package.json", about("tiny").to_string().into()), ("tiny.br", compressed)];
    let (project, _mock, _) = with_registry(archive(&files), "{}");
    project.edit("tiny.yaml", "folder: package", "folder: package, brotli: [tiny.br]");
    assert_eq!(project.quick("run --allow-host").ok().count(json!({})), (1, 1));
}

#[test(Docker, Npm, Micromamba)]
fn a_package_with_a_runtime_gets_node_and_its_dependencies_and_none_of_its_scripts_is_run() {
    let mut tiny = about("tiny");
    tiny["dependencies"] = json!({"helper": "1.2.3"});
    tiny["scripts"] = json!({"postinstall": "exit 1", "prepare": "exit 1"});
    let (project, _mock, _) =
        with_registry(archive(&[("package.json", tiny.to_string().into())]), "{}");
    project.edit("tiny.yaml", "folder: package", "runtime: 24.16.0");
    // Node reads the version from the package, and the dependency runs the rest.
    let ask = "['${harness}/node_modules/helper/run', '${harness}/bin/node', -p, \"require('${harness}/node_modules/tiny/package.json').version\"]";
    project.edit("tiny.yaml", "[--version]", ask);
    project.edit(
        "tiny.yaml",
        "['${harness}/tiny', ",
        "[sh, '${harness}/node_modules/helper/run', ",
    );
    assert_eq!(project.run("run --json").ok().count(json!({})), (1, 1));
}

#[test(Npm)]
fn claude_code_falls_back_to_npm_for_a_version_that_no_wheel_holds() {
    let (project, mock, _) = with_registry(Vec::new(), "{}");
    project
        .quick("run --allow-host --harness claude-code@2.1.296")
        .refuses(3, "`npm` could not fetch @anthropic-ai/claude-code-linux-")
        .says("2.1.296");
    assert!(mock.seen()[0].uri.contains("claude-code-linux-"), "{}", mock.seen()[0].uri);
}

#[test(Docker)]
fn where_no_registry_answers_the_base_comes_from_the_host_and_the_job_says_so() {
    let mock = Mock::new(|seen| {
        if seen.uri.starts_with("/v1/chat") {
            seen.uses_acme_if(true)
        } else {
            Answer::error(404, "not_found", "No")
        }
    });
    let project = Project::with_agents(
        &mock,
        "[{harness: unruly, model: local/m}]",
        &format!("harnesses: unruly.yaml\n{}", prompts([1, 0, 0])),
    );
    project.write("unruly.yaml", include_str!("../data/unruly.yaml"));
    let project = project.env(
        "PICKRATE_DEBIAN_IMAGE",
        &format!("{}/debian:slim", mock.url.trim_start_matches("http://")),
    );
    let project = project.env("PICKRATE_BASE", "auto");
    let job = project
        .run("run --json")
        .ok()
        .says("Pulling 127.0.0.1")
        .says("assembled from the host's shell");
    assert_eq!(
        (job.count(json!({})), &job.json()["agents"][0]["recipe"]["base"]["type"]),
        ((1, 1), &json!("host"))
    );
    project.env("PICKRATE_BASE", "debian").run("run").refuses(3, "it could not be pulled");
}

#[test(Npm)]
fn an_unlisted_version_comes_from_the_first_source_that_has_it() {
    let (project, _mock, _) = with_registry(tarball("1.2.3"), "{}");
    project.edit(
        "tiny.yaml",
        "sources: [",
        "sources: [{registry: npm, package: absent, any_version: true}, ",
    );
    let job = project.quick("run --allow-host").ok().json();
    assert_eq!(job["agents"][0]["recipe"]["package"]["name"], "tiny");
    project
        .quick("run --allow-host --harness tiny@1.2.4")
        .refuses(3, "could not fetch absent 1.2.4")
        .says("could not fetch tiny 1.2.4");
}

#[test(Docker, Npm)]
fn what_a_first_run_leaves_is_in_the_image() {
    let (project, _mock, _) = with_registry(tarball("1.2.3"), "{}");
    let first_run = "first_run: [cp, '${harness}/tiny', '${harness}/first-run/copy']";
    project.edit("tiny.yaml", "folder: package", &format!("folder: package, {first_run}"));
    project.edit(
        "tiny.yaml",
        "command: ['${harness}/tiny', ",
        "command: ['${harness}/first-run/copy', ",
    );
    assert_eq!(project.run("run --json").ok().count(json!({})), (1, 1));
}

/// Whether `command` succeeds in a run on `base`.
fn succeeds_on(base: &str, command: &str) -> bool {
    let mock = Mock::new(|seen| seen.uses_acme_if(true));
    let rest = format!("metrics: {{ran: {{command: {}}}}}\n{}", json!(command), prompts([1, 0, 0]));
    let job = Project::on(&mock, &rest).env("PICKRATE_BASE", base).run("run --json").ok();
    job.count(json!({"metric": "ran"})) == (1, 1)
}

const COMMIT: &str =
    "git init -q && git -c user.name=A -c user.email=a@example.test commit --allow-empty -m A";

#[test(Docker, Debian)]
fn the_debian_base_has_a_developers_tools() {
    let others =
        "rg --version && curl --version && python3 --version && test -s /etc/debian_version";
    assert!(succeeds_on("debian", &format!("{COMMIT} && {others}")));
}

#[test(Docker, Git)]
fn the_base_from_the_host_has_git_and_no_python() {
    assert!(succeeds_on("host", &format!("{COMMIT} && ! command -v python3")));
}

#[test(Docker, Npm)]
fn grok_build_finds_the_certificates_that_it_needs_in_the_base_from_the_host() {
    let project = Project::new().env("PICKRATE_BASE", "host");
    let seen = project.run("see acme.json --harness grok-build --json").ok().json();
    assert_eq!(seen["sights"][0]["tools"][0]["visible"], "after_search");
}

#[test(Venv)]
fn a_machine_with_uv_and_no_pip_can_fetch_a_harness() {
    let project = Project::new();
    project
        .spawn(
            "sh".as_ref(),
            &["-c", "python3 -m venv venv && venv/bin/pip install --quiet uv==0.14.0"],
        )
        .finish()
        .ok();
    std::fs::create_dir(project.path("bin")).unwrap();
    for program in ["uv", "python3"] {
        std::os::unix::fs::symlink(
            project.path(&format!("venv/bin/{program}")),
            project.path("bin").join(program),
        )
        .unwrap();
    }
    let [path, cache, uv_cache] =
        ["bin", "cache", "uv"].map(|name| project.path(name).display().to_string());
    let mut project = project
        .env("PATH", &path)
        .env("PICKRATE_CACHE", &cache)
        .env("UV_CACHE_DIR", &uv_cache)
        .env("UV_NATIVE_TLS", "true");
    if let Ok(mirror) = std::env::var("PIP_INDEX_URL") {
        project = project.env("UV_DEFAULT_INDEX", &mirror);
    }
    project
        .run("see acme.json --harness claude-code@2.1.358 --sandbox process --allow-host")
        .ok()
        .says("invoice_send");
}
