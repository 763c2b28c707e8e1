//! Finding a job among many, and reaching the viewer with a token and through a proxy.

use std::net::{TcpListener, TcpStream};
use std::path::Path;

use serde_json::json;

use super::job_url;
use crate::support::browser::{Browser, Make};
use crate::support::postgres::Postgres;
use crate::support::viewer::Viewer;
use crate::support::{Mock, Project, prompts, say, wait_until};

in_both_browsers!(jobs_are_found_by_name_and_kind_and_a_link_survives_signing_in);

const TOKEN: &str = "a-token-of-enough-length";

fn sign_in(browser: &Browser, token: &str) {
    browser.shows("needs its token").type_in("[name=token]", token).click("form button");
}

fn jobs_are_found_by_name_and_kind_and_a_link_survives_signing_in(make: Make) {
    let mock = Mock::new(|seen| seen.uses_acme_if(true));
    let name = "a-long-name-for-the-billing-server-in-staging";
    let project = Project::on(&mock, &format!("name: {name}\n{}", prompts([0, 1, 0])))
        .env("PICKRATE_VIEW_TOKEN", TOKEN);
    project.write("new.md", "New.");
    ["run --model sim", "ab --instructions new.md"]
        .iter()
        .for_each(|words| drop(project.quick(words).ok()));
    project.edit("suite.yaml", "staging", "production");
    project.quick("run").ok();
    let browser = Browser::start(&project, make);
    let viewer = Viewer::start(&project);
    browser.open(&format!("{}#view=runs&run=1", job_url(&project, &viewer)));
    sign_in(&browser, "wrong");
    sign_in(browser.shows("That is not this viewer's token"), &format!("{TOKEN} "));
    assert_eq!(
        browser.shows("Succeeded").value("location.search + location.hash"),
        "#view=runs&run=1"
    );

    let project = project.env("PICKRATE_VIEW_TOKEN", "another-token-of-enough-length");
    let other = Viewer::start(&project);
    browser.open(&other.url("/"));
    sign_in(&browser, "another-token-of-enough-length");
    browser.shows("production").open(&viewer.url("/"));
    assert_eq!(browser.texts("#jobs .badge"), ["A/B", "simulated"]);
    assert_eq!(
        browser.value(
            "[...document.querySelector('[name=before]').options].map(job => \
             job.text.split('-').pop())"
        ),
        json!(["choose a job", "production", "staging", "staging"])
    );
    browser
        .type_in("[name=find]", "STAGING")
        .click("[name=sort] [value=oldest]")
        .click("#find button")
        .shows("2 of 3 jobs");
    assert_eq!(browser.texts("#jobs .badge"), ["simulated", "A/B"]);
    browser.click("[name=show] [value=real]").click("#find button").shows("1 of 3 jobs");
}

#[test(Chromium, Postgres, Nginx, Openssl)]
fn a_label_is_given_on_postgres_behind_nginx_with_tls_once_the_host_is_passed_on() {
    let mock = Mock::new(|_| say(r#"{"probability": 1}"#));
    let database = Postgres::with(&[], |_| {});
    let project = Project::on(
        &mock,
        &format!(
            "judge: chat/j\nmetrics: {{polite: {{judge: Is it polite?}}}}\n{}",
            prompts([0, 2, 0])
        ),
    );
    let project =
        project.env("PICKRATE_DB", &database.url("127.0.0.1")).env("PICKRATE_VIEW_TOKEN", TOKEN);
    let job = project.quick("run").ok().json()["job"]["id"].take();
    let viewer = Viewer::start(&project);
    let certificate =
        "req -x509 -newkey rsa:2048 -nodes -subj /CN=127.0.0.1 -keyout key.pem -out cert.pem";
    project.spawn(Path::new("openssl"), &Vec::from_iter(certificate.split(' '))).finish().ok();
    let ports = [(); 2]
        .map(|()| TcpListener::bind("127.0.0.1:0").unwrap())
        .map(|free| free.local_addr().unwrap().port());
    let servers =
        ports.iter().zip(["", "proxy_set_header Host $http_host;"]).map(|(port, host)| {
            format!(
                "server {{ listen 127.0.0.1:{port} ssl; location / {{ proxy_pass {}; \
                 proxy_set_header X-Forwarded-Proto https; {host} }} }}",
                viewer.url("")
            )
        });
    let folders = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|kind| format!("{kind}_temp_path temp;"))
        .concat();
    let http = format!(
        "access_log off; {folders} ssl_certificate cert.pem; ssl_certificate_key key.pem; {}",
        String::from_iter(servers)
    );
    project.write(
        "nginx.conf",
        format!("daemon off; master_process off; pid pid; events {{}} http {{ {http} }}"),
    );
    let _proxy = project.spawn(
        Path::new("nginx"),
        &["-p", project.path("").to_str().unwrap(), "-c", "nginx.conf", "-e", "stderr"],
    );
    wait_until("nginx listens", || TcpStream::connect(("127.0.0.1", ports[1])).is_ok());

    let browser = Browser::start(&project, Make::Chromium);
    browser.open(&format!("https://127.0.0.1:{}/", ports[0]));
    sign_in(&browser, TOKEN);
    browser.shows("complete");
    for (port, answer) in
        ports.iter().zip(["set `proxy_set_header Host $http_host;`", "1 labelled"])
    {
        browser.open(&format!("https://127.0.0.1:{port}/jobs/{}/label", job.as_str().unwrap()));
        browser.type_in("#labelling [name=by]", "a-test").click("h1");
        browser.until("document.body.hasAttribute('data-ready')").press("y").shows(answer);
    }
}

#[test]
fn every_bad_request_to_the_api_gets_an_error_as_json() {
    let mock = Mock::new(|seen| seen.uses_acme_if(true));
    let project = Project::on(&mock, &prompts([0, 1, 0]));
    let job = project.quick("run").ok().json()["job"]["id"].take();
    let viewer = Viewer::start(&project);
    let job = format!("GET /api/jobs/{}", job.as_str().unwrap());
    let requests = [
        (format!("{job}/runs/one"), "A: b", 400),
        (format!("{job}/runs?limit=-1"), "A: b", 400),
        ("GET /api/nothing".into(), "A: b", 404),
        ("GET /api/".into(), "A: b", 404),
        ("POST /api/jobs".into(), "A: b", 405),
        (job, "Host: evil.example", 403),
    ];
    for (line, header, status) in requests {
        let reply = viewer.send(&line, &[header], "");
        let error = serde_json::from_str::<serde_json::Value>(&reply.body).unwrap()["error"].take();
        assert!(
            reply.status == status
                && error.as_str().is_some_and(|cause| !cause.is_empty() && !cause.contains('<')),
            "{line}: {}",
            reply.body
        );
    }
}
