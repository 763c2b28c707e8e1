//! The size and speed of reports, and of the viewer.

use std::time::Duration;

use pickrate::bench::Replay;

use crate::support::Project;
use crate::support::browser::{Browser, Make};
use crate::support::viewer::Viewer;
use crate::{median, show, suite, timed};

fn megabytes(project: &Project, name: &str) -> String {
    format!("{:.2} MB", project.path(name).metadata().unwrap().len() as f64 / 1e6)
}

/// Opens `url`, and waits until `text` is on the page.
fn opens(browser: &Browser, url: &str, text: &str) -> Duration {
    timed(|| {
        browser.open(url);
        browser.shows(text);
    })
    .0
}

pub(crate) fn of_real_runs() {
    let project = Project::new();
    let running = project.start(&format!("run {} --model sim -j 4 -o r.html", suite("handoff")));
    // A command is waited for no longer than ten minutes, so each tenth is waited for in turn.
    let (time, job) = timed(|| {
        (1..10).for_each(|tenth| drop(running.wait_for(&format!("\n{}/1080 runs", 108 * tenth))));
        running.finish().ok()
    });
    println!("{}", job.stdout);
    show(
        "1,080 runs of Claude Code, 4 at once",
        format!("{time:.0?}, leaving {} containers", project.containers().len()),
    );
    show("their report", megabytes(&project, "r.html"));
    let browser = Browser::start(&project, Make::Chromium);
    let url = format!("file://{}", project.path("r.html").display());
    for (what, address, text) in [
        ("its summary", "", "Indirect"),
        ("its list of runs", "#view=runs", "1,080 runs"),
        ("a transcript", "#run=500", "Checks"),
    ] {
        let fresh = |_| {
            browser.open("about:blank");
            opens(&browser, &format!("{url}{address}"), text)
        };
        show(
            format!("from disk to {what}, in Chromium"),
            format!("{:.0?}", median((0..5).map(fresh))),
        );
    }
}

pub(crate) fn of_a_large_job() {
    let project = Project::new();
    project
        .quick(&format!("run {} --model sim --harness builtin --repeats 1", suite("handoff")))
        .ok();
    let [small, large] = [56, 556].map(|repeats| {
        let from = &project.path(".pickrate/pickrate.db");
        let into = &project.path(&format!("{repeats}.db"));
        let ran = Replay { from, into, repeats, workers: 1, slots: 256, wait: Duration::ZERO }
            .run()
            .unwrap();
        let (time, report) =
            timed(|| project.run(&format!("report --db {repeats}.db -o large.html")).ok());
        let size = megabytes(&project, "large.html");
        show(
            format!("{} runs", ran.runs),
            format!(
                "planned in {:.2?}; reported in {time:.2?} and {} MB, as {size}",
                ran.planning,
                report.peak_megabytes()
            ),
        );
        ran.planning + time
    });
    show("the larger against the smaller", format!("{:.1} times", large.div_duration_f64(small)));

    let project = project.env("PICKRATE_DB", "556.db");
    let browser = Browser::start(&project, Make::Chromium);
    let job = project.latest_job()["id"].as_str().unwrap().to_owned();
    let viewer = Viewer::start(&project);
    show(
        "view: the job's page, the first time",
        format!("{:.2?}", timed(|| viewer.get(&format!("/jobs/{job}"))).0),
    );
    for path in [
        "/".into(),
        format!("/jobs/{job}"),
        format!("/api/jobs/{job}/runs?after=99000"),
        format!("/api/jobs/{job}/runs/99999"),
    ] {
        show(
            format!("view: {}", path.replace(&job, "JOB")),
            format!("{:.0?}", median((0..5).map(|_| timed(|| viewer.get(&path)).0))),
        );
    }
    let url = viewer.url(&format!("/jobs/{job}#view=runs"));
    show(
        "view: from nothing to the list of runs, in Chromium",
        format!("{:.0?}", opens(&browser, &url, "page 1 of")),
    );
    let turn = |page| opens(&browser, &format!("{url}&page={page}"), &format!("page {page} of"));
    show(
        "view: its slowest of ten pages, in Chromium",
        format!("{:.0?}", (2..=1001).step_by(111).map(turn).max().unwrap()),
    );
}
