//! What each release stored must open whole in every later one. A folder in `tests/data/released` is never edited.

use std::fs;

use serde_json::Value;

use crate::support::Project;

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

#[test]
fn each_releases_database_suite_and_baseline_open_whole() {
    let releases = Vec::from_iter(
        fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/released")).unwrap(),
    );
    assert!(!releases.is_empty());
    for release in releases {
        let project = Project::new().env("PICKRATE_DB", "pickrate.db");
        for file in fs::read_dir(release.unwrap().path()).unwrap().map(Result::unwrap) {
            project.write(file.file_name().to_str().unwrap(), fs::read(file.path()).unwrap());
        }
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
        let gate = project.quick("run --baseline baseline.json").ok().json()["gate"].take();
        assert!(
            gate["status"] == "pass"
                && gate["left_out"] == serde_json::json!([])
                && gate["differences"] == gate["left_out"],
            "{gate}"
        );
    }
}
