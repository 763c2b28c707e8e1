//! `view`: who may use it, and its JSON.

use serde_json::{Value, json};

use crate::labels::{judged, sound};
use crate::support::Project;
use crate::support::viewer::Viewer;

#[test(Time)]
fn a_foreign_host_or_origin_is_refused_and_changes_nothing() {
    let (project, _mock) = judged(sound);
    let viewer = Viewer::start(&project);
    let job = project.latest_job()["id"].take();
    let job = job.as_str().unwrap();
    for (host, status) in [
        ("localhost:1", 200),
        ("[::1]:1", 200),
        ("evil.example", 403),
        ("127.0.0.1.evil.example", 403),
    ] {
        assert_eq!(
            viewer.send("GET /api/jobs", &[&format!("Host: {host}")], "").status,
            status,
            "{host}"
        );
    }
    let form = "run=1&question=%22--+Does+it%5Cnoffer+Acme%3F%22&label=yes&by=me&skipped=0";
    let post = |header: &str, form: &str| {
        viewer.send(&format!("POST /jobs/{job}/label"), &[header], form).status
    };
    let labellers = || viewer.json(&format!("/api/jobs/{job}"))["judge"][0]["labelled_by"].take();
    let own = format!("Origin: {}", viewer.url(""));
    assert_eq!(
        [
            "Origin: http://evil.example",
            "Origin: null",
            "Origin: http://127.0.0.1:1",
            "Sec-Fetch-Site: cross-site"
        ]
        .map(|h| post(h, form)),
        [403; 4]
    );
    assert_eq!((post(&own, &form.replace("Acme", "more")), labellers()), (400, json!([])));
    assert_eq!((post(&own, form), labellers()), (303, json!(["me"])));
}

#[test]
fn any_address_but_loopback_needs_a_token_and_a_token_is_then_always_needed() {
    const TOKEN: &str = "a-token-of-enough-length";
    Project::new().run("view --host 192.0.2.1").refuses(2, "is not loopback");
    Project::new().run("view --token short").refuses(2, "16 or more");
    let project = Project::new().env("PICKRATE_VIEW_TOKEN", TOKEN);
    let viewer = Viewer::start(&project);
    let status = |headers: &[&str]| viewer.send("GET /api/jobs", headers, "").status;
    let bearer = format!("Authorization: Bearer {TOKEN}");
    let cookie = format!("Cookie: a=b; pickrate_token={TOKEN}");
    assert_eq!(
        [
            status(&[]),
            status(&[&format!("{bearer}x")]),
            status(&[&bearer]),
            status(&[&cookie, "Host: ci.example"])
        ],
        [401, 401, 200, 200]
    );
    let first = viewer.send(&format!("GET //evil.example?a=1&token={TOKEN}"), &[], "");
    assert!(
        first.head.contains("location: /evil.example?a=1\r\n") && first.head.contains("HttpOnly"),
        "{}",
        first.head
    );
    project
        .run(&format!("view --port {}", viewer.host.split(':').nth(1).unwrap()))
        .refuses(2, "--port");
}

#[test(Time)]
fn its_json_is_what_the_commands_print() {
    let (project, _mock) = judged(sound);
    let viewer = Viewer::start(&project);
    let job = project.latest_job()["id"].take();
    let path = format!("/api/jobs/{}", job.as_str().unwrap());
    for (path, command) in
        [("/api/jobs", "jobs"), (&*path, "report"), (&*format!("{path}/runs/3"), "show 3")]
    {
        assert_eq!(viewer.json(path), project.run(&format!("{command} --json")).ok().json());
    }
    let mut rows = Vec::<Value>::new();
    let mut after = json!(0);
    while !after.is_null() {
        let mut page = viewer.json(&format!("{path}/runs?limit=15&after={after}"));
        rows.append(page["runs"].as_array_mut().unwrap());
        after = page["next"].take();
    }
    assert_eq!(rows, project.rows());
    let missing = viewer.send(&format!("GET {path}/runs/41"), &[], "");
    assert!(missing.status == 404 && missing.body.contains("has no run 41"));
    assert!(
        viewer
            .send("GET /jobs/%3Cb%3E", &[], "")
            .body
            .contains("there is no job <code>&lt;b&gt;</code>")
    );

    project.edit("suite.yaml", "messages/j}", "messages/j, threshold: 0.9}");
    project.run("rescore --suite .").ok();
    assert_eq!(viewer.json(&path)["judge"][0]["yes"], 0, "a kept page gives way to new scores");
}
