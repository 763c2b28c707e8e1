//! The list of jobs, the comparison of two, and the trend of many.

use serde_json::json;

use super::job_url;
use crate::support::browser::{Browser, Make};
use crate::support::viewer::Viewer;
use crate::support::{Mock, Project, prompts};

/// It uses the server where it should, unless the instructions are worse: then it leaves the indirect prompts.
fn worsens() -> Mock {
    Mock::new(|seen| {
        let prompt = seen.prompt();
        seen.uses_acme_if(
            prompt.starts_with('d') || (prompt.starts_with('i') && !seen.mentions("Worse")),
        )
    })
}

fn run(project: &Project) -> String {
    project.quick("run").ok().json()["job"]["id"].as_str().unwrap().to_owned()
}

#[test(Chromium)]
fn compare_offers_one_suites_latest_jobs_in_order_and_keeps_what_was_picked() {
    let mock = worsens();
    let project = Project::on(&mock, &prompts([0, 12, 0]));
    let first = run(&project);
    let good = run(&project);
    project.edit("acme.json", "Invoices and payments.", "Worse");
    let bad = run(&project);
    project.run(&format!("jobs name {bad} after-the-edit")).ok();
    project.write("suite.yaml", project.read("suite.yaml") + "name: another\n");
    run(&project);
    let browser = Browser::start(&project, Make::Chromium);
    let viewer = Viewer::start(&project);
    let picks = "[...document.querySelectorAll('#compare select')].map(select => select.value)";

    browser.open(&viewer.url("/?sort=oldest"));
    assert_eq!(browser.value(picks), json!([good, bad]));
    browser.value(&format!("document.querySelector('[name=before]').value = '{first}'"));
    browser.click("#compare button").shows("Gate: regressed").shows(": after-the-edit");
    assert_eq!(browser.texts(".facts")[0].matches(" UTC.").count(), 2);
    assert_eq!(browser.back().shows("oldest first").value(picks), json!([first, bad]));
    let in_order = browser.shows("oldest first").click("#compare button").shows("Gate: regressed");
    assert!(!in_order.texts("main").concat().contains("older than its baseline"));
    browser.open(&viewer.url(&format!("/compare?before={bad}&after={good}")));
    browser.shows("This job is older than its baseline, so a gain here is a loss since then.");

    for (find, jobs) in
        [("complete+another", 1), ("%22complete+another%22", 0), ("%22after-the-edit%22", 1)]
    {
        browser.open(&viewer.url(&format!("/?find={find}")));
        assert_eq!(browser.texts("#jobs tbody tr").len(), jobs, "{find}");
    }
    let refusal = viewer.send("GET /?sort=sideways", &[], "");
    assert!(
        refusal.status == 400 && refusal.body.contains("<h1>Bad Request</h1>"),
        "{}",
        refusal.body
    );
}

#[test(Chromium)]
fn a_trend_follows_a_renamed_variant_and_a_moved_suite_and_marks_only_what_fell() {
    let mock = worsens();
    let project = Project::on(&mock, &format!("variants: {{old: {{}}}}\n{}", prompts([12, 12, 0])));
    run(&project);
    project.edit("suite.yaml", "old: {}", "new: {}");
    for file in ["suite.yaml", "acme.json"] {
        project.write(&format!("moved/{file}"), project.read(file));
    }
    project.quick("run moved/suite.yaml").ok();
    let moved = project.latest_job()["id"].take();
    project.run(&format!("baseline set {}", moved.as_str().unwrap())).ok();
    project.edit("moved/acme.json", "Invoices and payments.", "Worse");
    project.quick("run moved/suite.yaml --gate").exits(1);

    let browser = Browser::start(&project, Make::Chromium);
    let viewer = Viewer::start(&project);
    browser.open(&format!("{}/trend", job_url(&project, &viewer)));
    browser.shows("the variant's name: old → new").shows("the suite's file: ");
    let drawn = "[...document.querySelectorAll('.cards:not(.amounts) .chart')].map(chart => ['polyline', 'a circle', '.regressed'].map(part => chart.querySelectorAll(part).length))";
    assert_eq!(browser.value(drawn), json!([[1, 3, 0], [1, 3, 1]]));
    assert!(browser.texts(".amounts .regressed").is_empty());
    assert_eq!(browser.texts(".badge.bad"), ["gate: regressed"]);
}
