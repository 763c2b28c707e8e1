//! PostgreSQL in place of the SQLite file.

use std::path::Path;

use serde_json::json;

use crate::support::postgres::{PASSWORD, Postgres};
use crate::support::viewer::Viewer;
use crate::support::{Mock, Project, prompts};

#[test(Postgres)]
fn every_command_works_on_it_and_none_prints_its_password() {
    let postgres = Postgres::with(&[], |_| {});
    let mock = Mock::new(|seen| seen.uses_acme_if(!seen.mentions("Worse")));
    let project =
        Project::on(&mock, &prompts([0, 12, 0])).env("PICKRATE_DB", &postgres.url("127.0.0.1"));
    project.run("report").refuses(2, "no jobs yet in postgres://127.0.0.1:");
    let first = project.quick("run").ok().json()["job"]["id"].take();
    project.run("baseline set").ok();
    project.edit("acme.json", "Invoices and payments.", "Worse");
    let gated = project.quick("run --rerun-baseline").exits(1);
    assert_eq!(gated.json()["gate"]["checks"][0]["control"]["cause"], "your_change");
    for command in [
        "jobs",
        "show 1",
        "rescore --suite .",
        "run --dry-run",
        "doctor --sandbox process",
        "report -o r.html",
    ] {
        let ran = project.run(command);
        assert!(
            ran.code <= Some(1) && !(ran.stdout.clone() + &ran.stderr).contains(PASSWORD),
            "{command}: {ran:?}"
        );
    }
    assert!(
        Viewer::start(&project)
            .get(&format!("/jobs/{}/trend", first.as_str().unwrap()))
            .contains("instructions")
    );
    assert!(!project.path(".pickrate/pickrate.db").exists());

    for (url, code, cause) in [
        (
            postgres.url("127.0.0.1").replace(PASSWORD, "wrong-secret"),
            3,
            "password authentication failed",
        ),
        (
            "postgres://u:wrong-secret@127.0.0.1:1/d".into(),
            3,
            "postgres://127.0.0.1:1/d cannot be opened",
        ),
        ("postgres://u:wrong-secret@h:port/d".into(), 2, "--db takes"),
        ("mysql://u:wrong-secret@h/d".into(), 2, "--db takes"),
    ] {
        assert!(
            !project
                .run(&format!("jobs --db {url}"))
                .refuses(code, cause)
                .stderr
                .contains("wrong-secret")
        );
    }
}

#[test(Postgres, Openssl)]
fn tls_is_used_and_the_servers_certificate_is_checked() {
    let project = Project::new();
    let request =
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2";
    let script = format!(
        "{request} -subj /CN=ca -keyout ca.key -out ca.crt && {request} -subj /CN=other -keyout other.key -out other.crt &&
         {request} -subj /CN=localhost -CA ca.crt -CAkey ca.key -keyout server.key -out server.crt \
         -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:false"
    );
    project.spawn(Path::new("/bin/sh"), &["-c", &script]).finish().ok();
    let postgres = Postgres::with(&["ssl=on"], |data| {
        for file in ["server.key", "server.crt"] {
            std::fs::copy(project.path(file), data.join(file)).unwrap();
        }
        std::fs::write(data.join("pg_hba.conf"), "hostssl all all all scram-sha-256\n").unwrap();
    });
    let jobs = |options: &str| {
        project.run(&format!("jobs --json --db {}?{options}", postgres.url("localhost")))
    };
    assert_eq!(jobs("sslmode=verify-full&sslrootcert=ca.crt").ok().json()["jobs"], json!([]));
    jobs("sslmode=verify-full&sslrootcert=other.crt").refuses(3, "certificate");
    jobs("sslmode=disable").refuses(3, "no encryption");
}

#[test(Postgres)]
fn a_command_with_no_job_never_takes_another_repositorys() {
    let postgres = Postgres::with(&[], |_| {});
    let mock = Mock::new(|seen| seen.uses_acme_if(true));
    let [ours, theirs, unrun] = ["ours", "theirs", "unrun"].map(|name| {
        let project = Project::on(&mock, &format!("name: {name}\n{}", prompts([1, 0, 0])))
            .env("PICKRATE_DB", &postgres.url("127.0.0.1"));
        project.write(".git/HEAD", "");
        project
    });
    let job = ours.quick("run").ok().json()["job"]["id"].take();
    unrun.run("cancel").refuses(2, "has no job of this folder's suite");
    theirs.quick("run").ok();
    assert_eq!(ours.run("report --json").ok().json()["job"]["id"], job);
    let elsewhere = Project::on(&mock, &format!("name: ours\n{}", prompts([1, 0, 0])))
        .env("PICKRATE_DB", &postgres.url("127.0.0.1"));
    assert_eq!(elsewhere.run("report --json").ok().json()["job"]["id"], job);
    ours.write("suite.yaml", "broken: [");
    ours.run("cancel").refuses(2, "has jobs of several suites");
}

#[test(Postgres, PgBouncer)]
fn a_job_runs_through_a_default_pgbouncer() {
    let postgres = Postgres::with(&[], |_| {});
    let mock = Mock::new(|seen| seen.uses_acme_if(true));
    let project = Project::on(&mock, &format!("repeats: 2\n{}", prompts([2, 0, 0])));
    let direct = postgres.url("127.0.0.1");
    let (start, end) = direct.rsplit_once(':').unwrap();
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let settings = format!(
        "[databases]\npostgres = host=127.0.0.1 port={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\n",
        end.trim_end_matches("/postgres")
    );
    project.write("bouncer.ini", settings + "unix_socket_dir =\nauth_file = users.txt\n");
    project.write("users.txt", format!("\"pickrate\" \"{}\"\n", PASSWORD));
    let user = if rustix::process::geteuid().is_root() { "--user=nobody" } else { "--verbose" };
    let bouncer = project.spawn("pgbouncer".as_ref(), &[user, "bouncer.ini"]);
    bouncer.wait_for("process up");
    let job = project.quick(&format!("run --db {start}:{port}/postgres")).ok();
    assert_eq!(job.count(json!({"metric": "used"})), (4, 4));
}
