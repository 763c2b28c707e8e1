//! `login` and `logout`, against the official SDK's server.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::{Answer, Mock, Project, mcp, prompts, seen_by_the_model};

#[test(Venv)]
fn a_login_serves_record_and_live_calls_is_refreshed_and_stays_out_of_the_project() {
    let state = tempfile::tempdir().unwrap();
    let mock = Mock::new(|seen| seen.uses_acme_if(true));
    let project = Project::on(&mock, &format!("repeats: 3\n{}", prompts([1, 0, 0])));
    project.write("browser", "#!/bin/sh\ncurl --silent --location \"$1\"\n");
    fs::set_permissions(project.path("browser"), fs::Permissions::from_mode(0o755)).unwrap();
    let browser = project.path("browser").display().to_string();
    let project =
        project.env("BROWSER", &browser).env("XDG_STATE_HOME", state.path().to_str().unwrap());
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/oauth_server.py");
    let server = project.spawn(&mcp::installed(&project).join("python"), &[script]);
    let url = server.wait_for("Listening at ");
    let url = url.trim();

    project.run(&format!("record {url} -o live.json")).refuses(2, "pickrate login URL");
    let login = project.run(&format!("login {url} --json")).ok().says("Log in at http://127.0.0.1");
    let file = login.json()["file"].as_str().unwrap().to_owned();
    assert!(file.starts_with(state.path().to_str().unwrap()));
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
    project.run(&format!("record {url} -o live.json")).ok();

    project.edit(
        "suite.yaml",
        "server: acme.json",
        &format!("server: {{name: acme, catalog: live.json, live: '{url}'}}"),
    );
    assert_eq!(
        project.quick("run --allow-host -j 1").ok().count(json!({"metric": "used"})),
        (3, 3)
    );
    server.wait_for("refreshed");
    for run in project.show_all(|_| true) {
        assert!(seen_by_the_model(&run)[0].contains("Sent 42 with [redacted]"), "{run}");
    }
    assert!(mock.seen().iter().all(|seen| !seen.mentions("granted-")));

    let other = mcp::serving(json!([{"name": "a"}]));
    project.run(&format!("record {}/mcp -o other.json", other.url)).ok();
    assert!(other.seen().iter().all(|seen| !seen.headers.contains_key("authorization")));

    project.write(
        "browser",
        "#!/bin/sh\ncurl --silent \"$(echo \"$1\" | sed -E 's/.*redirect_uri=([^&]*).*/\\1/; s/%3A/:/g; s,%2F,/,g')?error=access_denied\"\n",
    );
    project.run(&format!("login {url}")).refuses(2, "the server answered “access_denied”");
    project.run(&format!("logout {url}")).ok().says("forgotten");
    project.run(&format!("record {url} -o live.json")).refuses(2, "pickrate login URL");
}

#[test]
fn a_login_where_none_is_offered_says_so() {
    let server = Mock::new(|_| Answer::error(404, "not_found", "No"));
    let project = Project::new().env("BROWSER", "false");
    project.run(&format!("login {}/mcp", server.url)).refuses(2, "names no server to log in at");
    project.run("login mcp.example.com").refuses(2, "must start with http");
}
