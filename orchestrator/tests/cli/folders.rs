//! What a run gets of a folder, and what the database and a baseline keep of it.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, SeedableRng};
use serde_json::json;

use crate::support::postgres::Postgres;
use crate::support::{Mock, Project, prompts};

const SECRET: &str = "made-up-9f3a77c1b2";
const SKILL: &str = "---\nname: bills\ndescription: Use it for bills.\n---\nThe body.\n";

fn idle() -> Mock {
    Mock::new(|seen| seen.play(&[]))
}

fn git(project: &Project, words: &str) {
    let line = format!("git -c user.name=test -c user.email=test@example.com {words}");
    project.spawn("/bin/sh".as_ref(), &["-c", &line]).finish().ok();
}

/// A project whose one run lists its workspace, as `KIND MODE PATH TARGET`.
fn listing(mock: &Mock, workspace: &str) -> Project {
    let list = r"find . -mindepth 1 -printf '%y %m %P %l\\n'";
    let rest = format!(
        "workspace: {workspace}\nmetrics: {{listed: {{command: \"{list}\"}}}}\nprompts: prompts.csv"
    );
    let project = Project::on(mock, &rest);
    project.write("prompts.csv", "id,class,text\nd0,direct,Go\n");
    project
}

/// The files, links and folders of that run's workspace, sorted.
fn listed(project: &Project, flags: &str) -> Vec<String> {
    project.quick(&format!("run --allow-host {flags}")).ok();
    let commands = project.show("d0")["transcript"]["workspace"]["commands"].take();
    let output = commands.as_object().unwrap().values().next().unwrap()["output"].as_str().unwrap();
    let mut lines = Vec::from_iter(output.lines().map(|line| line.trim().to_owned()));
    lines.sort();
    lines
}

fn files(listed: &[String]) -> Vec<&str> {
    listed.iter().filter(|line| line.starts_with('f')).map(|line| &line[6..]).collect()
}

fn random_bytes(length: usize, seed: u64) -> Vec<u8> {
    let mut bytes = vec![0; length];
    Xoshiro256PlusPlus::seed_from_u64(seed).fill_bytes(&mut bytes);
    bytes
}

#[test]
fn links_modes_and_empty_folders_survive() {
    let mock = idle();
    let project = listing(&mock, "shop");
    for (name, mode) in [("tool", 0o755), ("private", 0o600), ("docs/frozen", 0o444)] {
        project.write(&format!("shop/{name}"), "text");
        fs::set_permissions(
            project.path(&format!("shop/{name}")),
            fs::Permissions::from_mode(mode),
        )
        .unwrap();
    }
    project.write("common/shared.txt", "text");
    fs::set_permissions(project.path("common/shared.txt"), fs::Permissions::from_mode(0o644))
        .unwrap();
    fs::create_dir(project.path("shop/empty")).unwrap();
    for (name, target) in
        [("manual", "docs"), ("docs/up", "../tool"), ("later", "made"), ("common", "../common")]
    {
        symlink(target, project.path(&format!("shop/{name}"))).unwrap();
    }
    let listed = listed(&project, "");
    let folders = listed.iter().filter(|line| line.starts_with('d')).map(|line| &line[6..]);
    assert_eq!(Vec::from_iter(folders), ["common", "docs", "empty"]);
    let expected = [
        "f 444 docs/frozen",
        "f 600 private",
        "f 644 common/shared.txt",
        "f 755 tool",
        "l 777 docs/up ../tool",
        "l 777 later made",
        "l 777 manual docs",
    ];
    assert_eq!(listed[3..], expected);

    for (target, refusal) in
        [("/etc", "`shop/out` is outside the project"), ("..", "leads to a folder that holds it")]
    {
        symlink(target, project.path("shop/out")).unwrap();
        project.run("run --dry-run").refuses(2, refusal);
        fs::remove_file(project.path("shop/out")).unwrap();
    }
}

#[test]
fn a_run_gets_neither_the_suite_nor_its_keys_and_records() {
    let mock = idle();
    let project = listing(&mock, ".").env("PICKRATE_DB", "jobs/own.db");
    project.write("keys.txt", format!("PAYMENTS_SECRET={SECRET}\n"));
    assert_eq!(files(&listed(&project, "--env-file keys.txt")), ["acme.json"]);
    project.run("baseline set -o baseline.json").ok();
    // The test's own reading of the last run.
    fs::remove_file(project.path("rows.jsonl")).unwrap();
    assert_eq!(files(&listed(&project, "--env-file keys.txt")), ["acme.json"]);
}

#[test(Git)]
fn what_git_ignores_reaches_no_run_unless_it_is_named() {
    let mock = idle();
    let project = listing(&mock, "{folder: shop, files: {named: {file: shop/named.log}}}");
    for name in
        [".env", "shop/.env", "shop/app.py", "shop/build/out", "shop/named.log", "shop/tracked.log"]
    {
        project.write(name, SECRET);
    }
    symlink("../.env", project.path("shop/settings")).unwrap();
    project.write(".gitignore", ".env\nbuild/\n*.log\n");
    assert_eq!(files(&listed(&project, "")), ["app.py", "named"], "outside a repository");
    git(&project, "init --quiet");
    git(&project, "add --force shop/tracked.log");
    assert_eq!(files(&listed(&project, "")), ["app.py", "named", "tracked.log"]);

    project.write("shop/build/.gitignore", "*\n");
    project.edit("suite.yaml", "folder: shop", "folder: shop/build");
    project.run("run --dry-run").refuses(2, "git ignores all that is in `shop/build`");
}

#[test(Git)]
fn git_itself_is_asked_in_each_repository_and_its_failure_is_an_error() {
    let mock = idle();
    let project = listing(&mock, "{folder: shop}");
    for name in ["shop/.env", "shop/app.py", "shop/lib/local.txt", "shop/lib/sample.log"] {
        project.write(name, SECRET);
    }
    symlink("../own.env", project.path("shop/settings")).unwrap();
    project.write("own.env", SECRET);
    project.write("own-rules", "*.env\n");
    project.write("lib-rules", "local.txt\n*.log\n");
    for (folder, rules) in [(".", "own-rules"), ("shop/lib", "lib-rules")] {
        git(&project, &format!("-C {folder} init --quiet"));
        git(
            &project,
            &format!("-C {folder} config core.excludesFile {}", project.path(rules).display()),
        );
    }
    project.write("shop/lib/.git/info/exclude", "*.log\n");
    git(&project, "-C shop/lib add --force sample.log");
    assert_eq!(files(&listed(&project, "")), ["app.py", "lib/sample.log"]);

    project.write(".git/config", "[broken");
    project
        .run("run --dry-run")
        .refuses(2, "only git can say which of its files to leave out")
        .says("bad config");
}

#[test]
fn a_key_is_refused_in_every_kind_of_file_that_a_run_gets() {
    let mock = idle();
    let utf16 = Vec::from_iter(SECRET.encode_utf16().flat_map(u16::to_le_bytes));
    let places = [
        "workspace: bills",
        "decoys: [./bills]",
        "variants: {a: {skill: bills}}",
        "variants: {a: {skills: [bills]}}",
        "variants: {a: {files: {notes.txt: {file: bills/notes.txt}}}}",
    ];
    for (place, content) in
        places.into_iter().zip([&utf16[..]].into_iter().chain([SECRET.as_bytes(); 4]))
    {
        let project = Project::on(&mock, &format!("{place}\n{}", prompts([1, 0, 0])))
            .env("PICKRATE_LOCAL_API_KEY", SECRET);
        project.write("bills/SKILL.md", SKILL);
        project.write("bills/notes.txt", content);
        project.quick("run --allow-host").refuses(2, "notes.txt` holds the value of an API key");
    }
    assert!(mock.seen().is_empty());
}

#[test(Git)]
fn a_baseline_holds_no_files_and_its_rerun_finds_them_in_git_or_names_them() {
    let mock = Mock::new(|seen| match seen.mentions("Use it for bills.") {
        true => seen.play(&[&[pickrate_stubs::Move::Skill("bills".into())]]),
        false => seen.play(&[]),
    });
    let project =
        Project::on(&mock, &format!("repeats: 3\nworkspace: shop\n{}", prompts([2, 0, 0])));
    project.edit("suite.yaml", "server: acme.json", "skill: bills");
    project.write("bills/SKILL.md", SKILL.replace("The body", SECRET));
    project.write("shop/notes.txt", SECRET);
    project.quick("run").ok();
    project.run("baseline set -o baseline.json").ok();
    let baseline = project.read("baseline.json");
    assert!(!baseline.contains(SECRET) && !baseline.contains("bWFkZS11cC05ZjNh"), "{baseline}");
    git(&project, "init --quiet");
    git(&project, "add bills");

    project.write("bills/SKILL.md", SKILL.replace("for bills", "rarely"));
    fs::rename(project.path("shop/notes.txt"), project.path("moved.txt")).unwrap();
    let rerun = "run --baseline baseline.json --rerun-baseline";
    let found = project.quick(&format!("{rerun} --db first.db")).exits(1);
    assert_eq!(found.json()["gate"]["checks"][0]["control"]["cause"], "your_change");
    fs::remove_file(project.path("moved.txt")).unwrap();
    project
        .quick(&format!("{rerun} --db second.db"))
        .exits(1)
        .says("1 file of the baseline cannot be found")
        .says("notes.txt");
    assert_eq!(
        project.quick(rerun).exits(1).json()["gate"]["checks"][0]["control"]["cause"],
        "your_change"
    );
}

#[test(Time)]
fn a_tune_of_a_large_skill_holds_and_stores_its_files_once() {
    let mock = idle();
    let project = Project::on(&mock, &prompts([0, 4, 2]));
    project.edit("suite.yaml", "server: acme.json", "skill: bills");
    project.write("bills/SKILL.md", SKILL);
    (0..20).for_each(|n| project.write(&format!("bills/assets/{n}.bin"), random_bytes(500_000, n)));
    let names = Vec::from_iter((0..24).map(|n| format!("c{n}.md")));
    names
        .iter()
        .for_each(|name| project.write(name, format!("Use it for bills of the kind {name}.")));
    let tune = project.quick(&format!("tune --candidate {} --repeats 1", names.join(" "))).ok();
    assert_eq!(tune.json()["tune"]["candidates"].as_array().unwrap().len(), 24);
    assert!(tune.peak_megabytes() < 200, "{} MB", tune.peak_megabytes());
    assert!(project.path(".pickrate/pickrate.db").metadata().unwrap().len() < 15_000_000);
}

#[test(Postgres)]
fn a_remote_worker_gets_a_jobs_files_from_the_database() {
    let mock = idle();
    let server = Postgres::with(&[], |_| {});
    let rest = format!(
        "workspace: shop\nmetrics: {{there: {{file: {{path: a.txt, contains: here}}}}}}\n{}",
        prompts([2, 0, 0])
    );
    let project = Project::on(&mock, &rest).env("PICKRATE_DB", &server.url("127.0.0.1"));
    project.write("shop/a.txt", "It is here.");
    let elsewhere = Project::new().env("PICKRATE_DB", &server.url("127.0.0.1"));
    let _worker = elsewhere.start("worker --sandbox process");
    assert_eq!(project.quick("run --no-worker").ok().count(json!({})), (2, 2));
}
