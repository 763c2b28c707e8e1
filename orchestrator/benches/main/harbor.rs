//! pickrate against Harbor, on one task in one engine, with an agent that does nothing.
//!
//! It needs all of `harbor` beside the Python in `PICKRATE_TEST_HARBOR`, Docker's Compose plugin, and `PICKRATE_DEBIAN_IMAGE`.

use std::env;
use std::path::Path;

use serde_json::json;

use crate::support::Project;
use crate::{show, timed};

const RUNS: u64 = 40;

pub(crate) fn measure() {
    let harbor = Path::new(&env::var("PICKRATE_TEST_HARBOR").unwrap()).with_file_name("harbor");
    let project = Project::new().env("HARBOR_TELEMETRY", "off");
    let dockerfile = format!("FROM {}\nWORKDIR /app\n", env::var("PICKRATE_DEBIAN_IMAGE").unwrap());
    project.write("task/environment/Dockerfile", dockerfile);
    project.write("task/task.toml", "");
    project.write("task/instruction.md", "Make a file called answer.");
    project
        .write("task/tests/test.sh", "#!/bin/sh\nls | grep -c answer > /logs/verifier/reward.txt");
    project
        .write("suite.yaml", "agents: [{harness: builtin, model: sim}]\ntasks: [{harbor: task}]");
    let ours = |runs: u64| {
        let job = project.run(&format!("run --allow-host --json -j 4 --repeats {runs}")).ok();
        assert_eq!(job.count(json!({})), (0, runs));
    };
    let theirs = |runs: u64| {
        let words = format!("run -p task -a nop -n 4 -k {runs} -o jobs --job-name of-{runs} -q");
        project.spawn(&harbor, &Vec::from_iter(words.split(' '))).finish().ok();
        let trials = std::fs::read_dir(project.path(&format!("jobs/of-{runs}"))).unwrap().flatten();
        assert_eq!(
            trials.filter(|trial| trial.path().join("verifier/reward.txt").exists()).count() as u64,
            runs
        );
    };
    // Neither side's first build is counted.
    ours(1);
    theirs(1);
    let ours = timed(|| ours(RUNS)).0;
    let theirs = timed(|| theirs(RUNS)).0;
    show(
        "40 runs of a Harbor task, 4 at a time",
        format!("{ours:.1?} against {theirs:.1?}: {:.2} times", ours.div_duration_f64(theirs)),
    );
}
