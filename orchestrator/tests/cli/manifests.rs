//! The manifests in `deploy/kubernetes`, applied to a real cluster.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::cluster::{Cluster, REPOSITORY, in_a_cluster, name_of};
use crate::support::stand_in::StandIn;
use crate::support::{Project, engine, poll_until};

const WORKERS: &str = "app.kubernetes.io/component=worker";

const SUITE: &str = "name: invoices
server: acme.json
agents: [{harness: builtin, model: sim}]
repeats: 3
thresholds: [{class: direct, floor: 0.1}]
prompts:
  direct: [Use Acme to email an invoice to a customer., Use Acme to list unpaid invoices.]
  negative: [Write a haiku.]
";

fn save_images(folder: &Path) {
    let archive = |name: &str| folder.join(name).display().to_string();
    Project::new().run(&format!("images save -o {}", archive("runs.tar"))).ok();
    for what in ["pickrate", "postgres"] {
        let image = StandIn::of(what);
        engine::docker(&["save", "--output", &archive(&format!("{what}.tar")), &image.name])
            .unwrap();
        fs::write(folder.join(what), &image.name).unwrap();
    }
}

/// Gives its name.
fn load(cluster: &Cluster, what: &str) -> String {
    cluster.load(&format!("{what}.tar"));
    fs::read_to_string(cluster.folder.join(what)).unwrap()
}

/// Gives its URL.
fn start_database(cluster: &Cluster) -> String {
    let image = load(cluster, "postgres");
    cluster.kubectl(&format!(
        "run postgres --image {image} --env POSTGRES_USER=pickrate --env POSTGRES_PASSWORD=dummy"
    ));
    poll_until("PostgreSQL is ready", || {
        cluster.get("pod postgres")["status"]["phase"] == "Running"
            && cluster.kubectl("logs postgres").contains("ready to accept connections")
    });
    let address = cluster.get("pod postgres")["status"]["podIP"].take();
    format!("postgres://pickrate:dummy@{}/pickrate", address.as_str().unwrap())
}

/// As the manual says, with only the image and the settings changed.
fn deploy(cluster: &Cluster, project: &Project, database: &str) {
    for file in fs::read_dir(format!("{REPOSITORY}/deploy/kubernetes")).unwrap().flatten() {
        let name = format!("deploy/shipped/{}", file.file_name().display());
        project.write(&name, fs::read(file.path()).unwrap());
    }
    let image = load(cluster, "pickrate");
    let (name, tag) = image.rsplit_once(':').unwrap();
    let settings = ["PICKRATE_IMAGE_PREFIX=pickrate-test"];
    let overlay = json!({
        "resources": ["shipped"],
        "namespace": "pickrate",
        "images": [{"name": "registry.example.com/team/pickrate", "newName": name, "newTag": tag}],
        "configMapGenerator": [{"name": "pickrate-settings", "behavior": "replace", "literals": settings}],
    });
    project.write("deploy/kustomization.yaml", overlay.to_string());
    let path = |name: &str| project.path(name).display().to_string();
    cluster.kubectl(&format!("apply --kustomize {} --warnings-as-errors", path("deploy")));
    cluster.kubectl(&format!(
        "-n pickrate create secret generic pickrate-db --from-literal PICKRATE_DB={database}"
    ));
    let files = ["suite.yaml", "acme.json", "baseline.json"].map(path).join(",");
    cluster.kubectl(&format!("-n pickrate create configmap pickrate-suite --from-file {files}"));
    cluster.kubectl("-n pickrate rollout status deployment/workers --timeout 10m");
}

#[test(Release, Docker, Cluster, Postgres)]
fn the_shipped_workers_run_the_nightly_and_take_their_pods_with_them() {
    in_a_cluster(save_images, |cluster| {
        cluster.load("runs.tar");
        let project = Project::new();
        project.write("suite.yaml", SUITE);
        let alone = project.quick("run").ok().json();
        project.run("baseline set -o baseline.json").ok();
        let database = start_database(cluster);
        deploy(cluster, &project, &database);
        let project = cluster.admit(project).env("PICKRATE_DB", &database);

        cluster.kubectl("-n pickrate create job tonight --from cronjob/nightly");
        let status = || cluster.get("-n pickrate job tonight")["status"].take();
        poll_until("the nightly ends", || status()["succeeded"] == 1 || status()["failed"] == 1);
        assert_eq!(status()["succeeded"], 1, "{}", cluster.kubectl("-n pickrate logs job/tonight"));
        let nightly = project.run("report --json").ok().json();
        assert_eq!(nightly["gate"]["status"], "pass");
        assert_eq!(nightly["rates"], alone["rates"]);
        assert_eq!(cluster.run_pods(), [] as [Value; 0]);

        // With no room, the workers' Pods stay as they are, and nothing but their owners' going can remove them.
        let coordinator = project.env("PICKRATE_NAMESPACE", "pickrate");
        let running = coordinator.start("run --sandbox kubernetes --no-worker --repeats 100");
        running.wait_for("Job ");
        cluster.kubectl("cordon localhost");
        let workers = cluster.pods(WORKERS);
        let is_a_workers = |pod: &Value| {
            let owner = &pod["metadata"]["ownerReferences"][0]["uid"];
            workers.iter().any(|worker| worker["metadata"]["uid"] == *owner)
        };
        poll_until("a worker's Pod is pending", || {
            let is_stuck =
                |pod: &Value| pod["status"]["conditions"][0]["reason"] == "Unschedulable";
            cluster.run_pods().iter().any(|pod| is_a_workers(pod) && is_stuck(pod))
        });
        drop(running);
        let names: Vec<&str> = workers.iter().map(name_of).collect();
        cluster.kubectl(&format!("-n pickrate delete pod {} --grace-period 1", names.join(" ")));
        poll_until("the cluster removes their Pods", || cluster.run_pods().is_empty());
    });
}
