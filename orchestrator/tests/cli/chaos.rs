//! One job through all that can go wrong between machines.

use std::path::Path;
use std::process::Command;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::postgres::Postgres;
use crate::support::project::EXECUTABLE;
use crate::support::{Project, wait_until};

/// A network namespace, joined to this one by a link of its own.
struct Machine {
    name: String,
    /// This side's address on that link.
    gateway: String,
}

#[track_caller]
fn ip(words: &str) {
    assert!(Command::new("ip").args(words.split(' ')).status().unwrap().success(), "ip {words}");
}

impl Machine {
    fn new(number: u32) -> Self {
        let id = std::process::id();
        // From the range that is set aside for tests of networks.
        let name = format!("pr{id}-{number}");
        let network = format!("198.{}.{}", 18 + id / 256 % 2, id % 256);
        let machine = Self { name, gateway: format!("{network}.{}", 4 * number + 1) };
        let Self { name, gateway } = &machine;
        ip(&format!("netns add {name}"));
        ip(&format!("link add {name} type veth peer name eth0 netns {name}"));
        ip(&format!("address add {gateway}/30 dev {name}"));
        ip(&format!("-n {name} address add {network}.{}/30 dev eth0", 4 * number + 2));
        ip(&format!("-n {name} link set eth0 up"));
        machine.link("up");
        machine
    }

    fn link(&self, state: &str) {
        ip(&format!("link set {} {state}", self.name));
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        for part in ["link", "netns"] {
            drop(Command::new("ip").args([part, "delete", &self.name]).status());
        }
    }
}

#[test(Docker, Postgres, Namespaces)]
fn a_job_survives_lost_frozen_and_cut_off_workers_a_restart_and_its_coordinators_death() {
    let machines = [0, 1, 2].map(Machine::new);
    let addresses = machines
        .iter()
        .fold("listen_addresses=127.0.0.1".to_owned(), |all, machine| all + "," + &machine.gateway);
    let mut postgres = Postgres::with(&[&addresses], |_| {});
    let project =
        Project::new().env("PICKRATE_DB", &postgres.url("127.0.0.1")).env("PICKRATE_LEASE", "8s");
    let suite = format!("{}/demo --repeats 13", env!("CARGO_MANIFEST_DIR"));
    let start = |machine: &Machine| {
        let args = [
            "netns",
            "exec",
            &machine.name,
            EXECUTABLE,
            "worker",
            "-j",
            "3",
            "--db",
            &postgres.url(&machine.gateway),
        ];
        let worker = project.spawn(Path::new("ip"), &args);
        (worker.wait_for("worker=\"")[..8].to_owned(), worker)
    };
    let [killed, frozen, cut] = machines.each_ref().map(start);
    let coordinator = project.start(&format!("run {suite} --no-worker"));
    coordinator.wait_for("left to `pickrate worker`");

    let listing = || {
        // Each look starts a process, and two cores are busy.
        std::thread::sleep(std::time::Duration::from_millis(200));
        project.run("jobs --json").ok().json()
    };
    let load = |id: &str| {
        listing()["workers"]
            .as_array()
            .unwrap()
            .iter()
            .find(|worker| worker["id"] == id)
            .map(|w| w["running"].as_u64().unwrap())
    };
    let done = || listing()["jobs"][0]["done"].as_u64().unwrap();
    let goes_on = |id: &str| {
        let before = done();
        wait_until("more runs end", || done() >= before + 15 && load(id) > Some(0));
    };
    goes_on(&killed.0);
    killed.1.signal(Signal::KILL);
    killed.1.finish();

    goes_on(&frozen.0);
    frozen.1.freeze();
    wait_until("the frozen worker's lease runs out", || load(&frozen.0).is_none());
    goes_on(&cut.0);
    frozen.1.signal(Signal::CONT);

    goes_on(&frozen.0);
    machines[2].link("down");
    wait_until("the cut-off worker's lease runs out", || load(&cut.0).is_none());
    goes_on(&frozen.0);
    machines[2].link("up");

    goes_on(&cut.0);
    postgres.restart(|| drop(project.run("jobs").exits(3)));
    goes_on(&frozen.0);
    coordinator.signal(Signal::KILL);
    assert_eq!(coordinator.finish().code, None, "it was still at work");
    let survived = project.run("resume --no-worker --json").ok().json();

    assert_eq!([&survived["job"]["done"], &survived["job"]["errors"]], [624, 0]);
    let (results, lost): (Vec<i64>, i64) =
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let pool = sqlx::PgPool::connect(&postgres.url("127.0.0.1")).await.unwrap();
            let results = sqlx::query_scalar(
                "SELECT count(*) FROM attempts WHERE outcome NOT SIMILAR TO \
                 '(lost|halted|error)%' GROUP BY run",
            );
            let lost = sqlx::query_scalar(
                "SELECT count(DISTINCT worker) FROM attempts WHERE outcome = 'lost with its \
                 worker'",
            );
            (results.fetch_all(&pool).await.unwrap(), lost.fetch_one(&pool).await.unwrap())
        });
    assert!(results == [1; 624] && lost >= 2, "{lost} workers lost runs: {results:?}");
    wait_until("no container is left", || project.containers().is_empty());
    for (_, worker) in [frozen, cut] {
        worker.signal(Signal::TERM);
        worker.finish().ok();
    }
    let alone = Project::new().quick(&format!("run {suite}")).ok().json();
    let numbers = |job: &Value| json!([job["rates"], job["comparisons"], job["funnels"]]);
    assert_eq!(numbers(&survived), numbers(&alone));
}
