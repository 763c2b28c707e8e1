//! The real `docker-compose.yml`, on stand-ins for its two images.

use std::path::PathBuf;

use serde_json::Value;

use crate::support::cluster::REPOSITORY;
use crate::support::engine::{containers, docker};
use crate::support::stand_in::StandIn;
use crate::support::viewer::Viewer;
use crate::support::{Outcome, Project, needs, poll_until};

const TOKEN: &str = "a-token-for-the-tests";

/// It is taken down, with its volumes, when this is dropped.
struct Stack {
    project: Project,
    compose: PathBuf,
    name: String,
}

impl Stack {
    fn run(&self, words: &str) -> Outcome {
        let words = format!("--project-name {} {words}", self.name);
        self.project.spawn(&self.compose, &words.split(' ').collect::<Vec<_>>()).finish()
    }

    /// What `docker inspect` says of each of its containers.
    fn containers(&self) -> Vec<Value> {
        let ids = containers(&format!("com.docker.compose.project={}", self.name));
        let inspect = |id: &String| docker(&["inspect", "--format", "{{json .}}", id]);
        ids.iter().filter_map(inspect).map(|json| serde_json::from_str(&json).unwrap()).collect()
    }

    fn up(&self, workers: usize) {
        self.run(&format!("up --detach --no-build --scale worker={workers}")).ok();
        poll_until("every service is healthy", || {
            let all = self.containers();
            assert!(all.iter().all(|one| one["RestartCount"] == 0), "{}", self.run("logs").stdout);
            all.iter().filter(|one| one["State"]["Health"]["Status"] == "healthy").count()
                == 2 + workers
        });
    }
}

impl Drop for Stack {
    fn drop(&mut self) {
        self.run("down --volumes --timeout 5");
    }
}

fn runs_the_demo(major: u32) {
    let images = ["pickrate", "postgres"].map(StandIn::of);
    let project = Project::new()
        .env("PICKRATE_IMAGE", &images[0].name)
        .env("POSTGRES_IMAGE", &images[1].name)
        // The engine chooses free ones.
        .env("POSTGRES_PORT", "0")
        .env("VIEWER_PORT", "0");
    project.write(
        "docker-compose.yml",
        std::fs::read(format!("{REPOSITORY}/docker-compose.yml")).unwrap(),
    );
    let name = format!("pickrate-test-{:08x}", rand::random::<u32>());
    let stack = Stack { project, compose: needs::compose(major).unwrap(), name };

    let token = format!("PICKRATE_VIEW_TOKEN={TOKEN}\n");
    stack.project.write(".env", &token);
    assert_ne!(stack.run("up --detach --no-build").says("choose a password").code, Some(0));
    stack.project.write(".env", format!("{token}POSTGRES_PASSWORD=dummy/p@ss:word\n"));
    stack.up(2);
    let published = stack.containers().into_iter().flat_map(|container| {
        let ports = container["NetworkSettings"]["Ports"].as_object().unwrap().clone();
        ports.into_values().flat_map(|bindings| bindings.as_array().cloned().unwrap_or_default())
    });
    assert_eq!(published.map(|port| port["HostIp"].clone()).collect::<Vec<_>>(), ["127.0.0.1"; 2]);

    let demo = stack.run("run --rm -T pickrate demo --no-worker --json").ok().json();
    assert_eq!(demo["rates"], stack.project.quick("demo").ok().json()["rates"]);
    let job = demo["job"]["id"].as_str().unwrap();
    assert_eq!(containers(&format!("pickrate.job={job}")), [""; 0]);

    // The volume keeps the job.
    stack.run("down").ok();
    stack.up(0);
    let viewer = Viewer::at(stack.run("port viewer 7357").ok().stdout.trim());
    assert_eq!(viewer.send("GET /", &[], "").status, 401);
    let page = viewer.send("GET /", &[&format!("Authorization: Bearer {TOKEN}")], "");
    assert!(page.status == 200 && page.body.contains(job), "{}", page.body);
}

#[test(Release, Docker, Postgres, Compose(1))]
fn compose_1_runs_the_demo() {
    runs_the_demo(1);
}

#[test(Docker, Postgres, Compose(2))]
fn compose_2_runs_the_demo() {
    runs_the_demo(2);
}
