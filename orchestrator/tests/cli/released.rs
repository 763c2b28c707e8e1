//! What each release stored must open whole in every later one. A folder in `tests/data/released` is never edited.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use walkdir::WalkDir;

use crate::support::Project;

const RELEASED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/released");

/// Keys may be added, and all that was there stays as it was.
#[track_caller]
fn assert_holds(now: &Value, then: &Value, path: &str) {
    match (now, then) {
        (Value::Object(_), Value::Object(fields)) => fields.iter().for_each(|(key, then)| {
            assert_holds(now.get(key).unwrap_or(&"missing".into()), then, &format!("{path}/{key}"))
        }),
        (Value::Array(now), Value::Array(then)) if now.len() == then.len() => {
            now.iter().zip(then).for_each(|(now, then)| assert_holds(now, then, path))
        }
        _ if now
            .as_f64()
            .zip(then.as_f64())
            .is_some_and(|(now, then)| (now - then).abs() < 1e-9) => {}
        _ => assert_eq!(now, then, "{path}"),
    }
}

/// A project with the files of a folder in `tests/data/released`.
fn copy_of(release: &Path) -> Project {
    let project = Project::new().env("PICKRATE_DB", "pickrate.db");
    let entries = WalkDir::new(release).into_iter().map(Result::unwrap);
    for file in entries.filter(|entry| entry.file_type().is_file()) {
        let name = file.path().strip_prefix(release).unwrap();
        project.write(name.to_str().unwrap(), fs::read(file.path()).unwrap());
    }
    project
}

#[test(Time)]
fn each_releases_database_suite_and_baseline_open_whole() {
    let releases = Vec::from_iter(fs::read_dir(RELEASED).unwrap());
    assert_eq!(releases.len(), pickrate_core::job::FORMAT as usize - 1);
    for release in releases {
        let project = copy_of(&release.unwrap().path());
        let stored = |name: &str| serde_json::from_str::<Value>(&project.read(name)).unwrap();
        let mut report = stored("report.json");
        // Their wording is no promise.
        report.as_object_mut().unwrap().remove("warnings");
        assert_holds(&project.run("report --json").ok().json(), &report, "report");
        assert_holds(&project.show_all(|_| true).into(), &stored("runs.json"), "runs");
        assert_holds(
            &project.run("rescore --suite . --json").ok().json()["rates"],
            &report["rates"],
            "rescored",
        );
        let gate =
            project.quick("run --allow-host --baseline baseline.json").ok().json()["gate"].take();
        assert!(
            gate["status"] == "pass"
                && gate["left_out"] == json!([])
                && gate["differences"] == gate["left_out"],
            "{gate}"
        );
    }
}

#[test(Time)]
fn an_earlier_releases_unfinished_job_keeps_its_files_and_its_final_still_counts() {
    let project = copy_of(&Path::new(RELEASED).join("format-2"));
    let jobs = project.run("jobs --json").ok().json()["jobs"].take();
    let [ab, tune] = [1, 2].map(|place| jobs[place]["id"].as_str().unwrap());
    project.run(&format!("jobs delete {tune}")).ok();
    let again = project.quick("tune --candidate better.md --repeats 1 --allow-host").ok();
    assert_eq!(again.json()["tune"]["sealed"]["number"], 2);

    // Rescoring stores the job's inputs anew, in the present format.
    project.run(&format!("rescore {ab} --suite .")).exits(3);
    fs::remove_dir_all(project.path("shop")).unwrap();
    let resumed = project.run(&format!("resume {ab} --allow-host --json")).ok();
    assert_eq!(
        resumed.count(json!({"metric": "ready", "variant": "new", "class": "indirect"})),
        (16, 16)
    );
}
