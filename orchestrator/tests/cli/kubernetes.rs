//! Runs in Pods, on a real cluster.

use std::collections::HashSet;
use std::fs;
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::sync::Mutex;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::cluster::{Cluster, REPOSITORY, in_a_cluster, name_of};
use crate::support::{Answer, Latch, Mock, Project, Running, engine, poll_until, prompts, say};

const RUN: &str = "run --sandbox kubernetes --json";

/// A cluster is slow to start, so one serves all these checks in turn. The first needs a node that has no image yet.
#[test(Docker, Cluster, Registry)]
fn jobs_run_in_pods() {
    let prepare = |folder: &Path| {
        save_builtin(folder);
        save_confined(folder);
        push(folder);
    };
    in_a_cluster(prepare, |cluster| {
        an_unpullable_a_pending_and_an_evicted_pod_are_named_errors(cluster);
        the_pods_of_a_killed_process_end_by_themselves_and_only_orphans_are_swept(cluster);
        pushed_images_give_the_results_of_the_process_sandbox_and_leave_no_pod(cluster);
        a_pod_is_confined_labelled_and_made_as_its_workspace_asks(cluster);
    });
}

/// The demo's agent has the image of any `builtin` that needs no shell.
fn save_builtin(folder: &Path) {
    let archive = folder.join("images.tar");
    Project::new().run(&format!("images save -o {}", archive.display())).ok().says("Wrote 1 image");
}

fn registry(project: &Project, folder: &Path, address: &str) -> Running {
    let storage = json!({"filesystem": {"rootdirectory": folder.join("registry")}});
    let config = json!({"version": "0.1", "storage": storage, "http": {"addr": address}});
    project.write("registry.yaml", config.to_string());
    let registry = project.spawn(Path::new("docker-registry"), &["serve", "registry.yaml"]);
    poll_until("the registry listens", || TcpStream::connect(address).is_ok());
    registry
}

fn push(folder: &Path) {
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    fs::write(folder.join("address"), &address).unwrap();
    let project = Project::new().env("PICKRATE_REGISTRY", &format!("{address}/team"));
    project.run("images push").refuses(3, "could not be pushed").says("connection refused");
    let _registry = registry(&project, folder, &address);
    let pushed = project.run("images push --json").ok().json();
    let name = pushed["images"][0].as_str().unwrap();
    assert!(name.starts_with(&format!("{address}/team/pickrate-test/builtin:")), "{name}");
    assert_eq!(engine::docker(&["image", "inspect", name]), None, "the name was not taken back");
}

fn pushed_images_give_the_results_of_the_process_sandbox_and_leave_no_pod(cluster: &Cluster) {
    let address = fs::read_to_string(cluster.folder.join("address")).unwrap();
    let project = Project::new().env("PICKRATE_REGISTRY", &format!("{address}/team"));
    let project = cluster.admit(project);
    let job =
        format!("run {REPOSITORY}/suites/demo --allow-outside --repeats 1 --filter class:indirect");
    let in_pods = format!("{job} --sandbox kubernetes --json");
    project.run(&in_pods).refuses(3, "error (unpullable)").says("connection refused");

    let _registry = registry(&project, &cluster.folder, &address);
    let pods = project.run(&in_pods).ok().json();
    let processes = project.quick(&job).ok().json();
    assert!(pods["rates"].as_array().unwrap().iter().any(|rate| rate["successes"] != 0));
    for table in ["rates", "comparisons", "funnels"] {
        assert_eq!(pods[table], processes[table], "{table}");
    }
    project.run("doctor --sandbox kubernetes").ok().says("with runs in the namespace default");
    assert_eq!(cluster.run_pods(), [] as [Value; 0]);
}

fn confined(mock: &Mock) -> Project {
    let rest = r#"metrics:
  confined: {command: 'test "$(id -u)" = 1000 && test ! -e /var/run/secrets && grep -q "CapBnd:.0*$" /proc/self/status && grep -q "NoNewPrivs:.1" /proc/self/status'}
  marked: {command: 'test "$MARK" = own'}
prompts:
  direct:
    - {id: plain, text: plain}
    - {id: own, text: own, workspace: {image: 'pickrate-test/own-in-a-pod:1'}}
    - {id: online, text: online, workspace: {network: true}}
    - {id: hoards, text: hoards}
harnesses: [unruly.yaml]
"#;
    let project = Project::with_agents(mock, "[{harness: unruly, model: local/m}]", rest);
    project.write("unruly.yaml", include_str!("../data/unruly.yaml"));
    // An image's name depends on its base, which must be the same outside the cluster and in it.
    project.env("PICKRATE_BASE", "host")
}

fn save_confined(folder: &Path) {
    let project = confined(&Mock::new(|_| say("no")));
    let suite = project.read("suite.yaml");
    let own = "pickrate-test/own-in-a-pod:1";
    let archive = folder.join("confined.tar");
    let save = format!("images save -o {}", archive.display());
    project.edit("suite.yaml", &format!("image: '{own}'"), "");
    project.run(&save).ok().says("Wrote 1 image");
    let base = engine::docker(&["images", "--quiet", "pickrate-test/base-host"]).unwrap();
    let dockerfile = format!("FROM {}\nENV MARK=own\n", base.lines().next().unwrap());
    project.write("image/Dockerfile", dockerfile);
    let context = project.path("image").display().to_string();
    engine::docker(&["build", "--quiet", "--tag", own, &context]).unwrap();
    project.write("suite.yaml", suite);
    project.run(&save).ok().says("Wrote 2 images");
}

fn a_pod_is_confined_labelled_and_made_as_its_workspace_asks(cluster: &Cluster) {
    cluster.load("confined.tar");
    let latch = Latch::default();
    let mock = Mock::new({
        let latch = latch.clone();
        move |seen| {
            latch.pass();
            seen.uses_acme_if(seen.prompt() == "hoards")
        }
    });
    let project = cluster.admit(confined(&mock)).env("PICKRATE_POD", "limits: {memory: 600Mi}");
    let running = project.start(&format!("{RUN} --allow-host -j 4"));
    latch.wait_until_holding(4);
    let pods = cluster.run_pods();
    let job = project.latest_job()["id"].take();
    for pod in &pods {
        let labels = &pod["metadata"]["labels"];
        let spec = &pod["spec"];
        assert!(labels["pickrate.job"] == job && labels["pickrate.store"].is_string(), "{pod}");
        assert!(spec["activeDeadlineSeconds"].as_u64().unwrap() > 600, "{pod}");
        assert_eq!(spec["containers"][0]["resources"]["limits"]["memory"], "600Mi");
        assert_eq!(cluster.kubectl(&format!("logs {}", name_of(pod))), "");
    }
    let with_network = |value| cluster.pods(&format!("pickrate.network={value}")).len();
    assert_eq!((with_network("true"), with_network("false")), (1, 3));
    latch.open();
    running.finish().ok();

    let outcome = |row: &Value| {
        let seen = json!([row["cause"], row["metrics"]["confined"], row["metrics"]["marked"]]);
        (row["prompt_id"].as_str().unwrap().to_owned(), seen)
    };
    assert_eq!(
        project.rows().iter().map(outcome).collect::<Value>(),
        json!({
            "plain": [null, "yes", "no"],
            "own": [null, "yes", "yes"],
            "online": [null, "yes", "no"],
            "hoards": ["memory", "yes", "unsettled"],
        })
    );
}

fn an_unpullable_a_pending_and_an_evicted_pod_are_named_errors(cluster: &Cluster) {
    let mock = Mock::new({
        let cluster = cluster.clone();
        move |_| {
            cluster.run_pods().iter().for_each(|pod| cluster.evict(pod));
            Answer::Stall
        }
    });
    let project = || cluster.admit(Project::on(&mock, &prompts([1, 0, 0])));
    let hurried = || project().env("PICKRATE_STARTUP_TIMEOUT", "2s");
    project().run(RUN).refuses(3, "error (unpullable)").says("`pickrate images save`");
    cluster.load("images.tar");

    let nowhere = "nodeSelector: {pool: none}";
    hurried().env("PICKRATE_POD", nowhere).run(RUN).refuses(3, "error (pending)");
    let waiting = project().env("PICKRATE_POD", nowhere).env("PICKRATE_STARTUP_TIMEOUT", "1h");
    let running = waiting.start(RUN);
    poll_until("a Pod is pending", || !cluster.run_pods().is_empty());
    running.signal(Signal::INT);
    running.finish().exits(130);

    cluster.kubectl("create quota full --hard pods=0");
    poll_until("the quota counts", || cluster.get("quota full")["status"]["used"].is_object());
    poll_until("the quota is enforced", || {
        let tried = hurried().env("PICKRATE_POD", nowhere).run(RUN);
        tried.refuses(3, "error (pending)").stderr.contains("exceeded quota: full")
    });
    cluster.kubectl("delete quota full");

    project().env("PICKRATE_NAMESPACE", "absent").run(RUN).refuses(3, "\"absent\" not found");
    project().env("PICKRATE_OWNER_POD", "absent").run(RUN).refuses(2, "has no such Pod");

    let evicted = project();
    assert_eq!(evicted.run(RUN).exits(3).count(json!({})), (0, 0));
    let row = evicted.rows().remove(0);
    assert_eq!(json!([row["ending"], row["cause"]]), json!(["error", "evicted"]));
    assert_eq!(mock.seen().len(), 3, "the run has three attempts");
    assert_eq!(cluster.run_pods(), [] as [Value; 0]);
}

fn have_ended(cluster: &Cluster) -> bool {
    let has_ended =
        |pod: &Value| matches!(pod["status"]["phase"].as_str(), Some("Succeeded" | "Failed"));
    cluster.run_pods().iter().all(has_ended)
}

fn the_pods_of_a_killed_process_end_by_themselves_and_only_orphans_are_swept(cluster: &Cluster) {
    let latch = Latch::default();
    let mock = Mock::new({
        let latch = latch.clone();
        move |seen| {
            latch.pass();
            seen.uses_acme_if(true)
        }
    });
    let project = cluster.admit(Project::on(&mock, &prompts([2, 0, 0])));
    let clean = || project.run("clean --sandbox kubernetes --json").ok().json();
    let running = project.start(RUN);
    latch.wait_until_holding(2);
    assert_eq!(clean()["containers"], 0);

    running.signal(Signal::KILL);
    running.finish();
    poll_until("the Pods end", || have_ended(cluster));
    assert_eq!(cluster.run_pods().len(), 2);
    poll_until("the Pods are swept", || clean()["containers"] == 2);
    assert_eq!(cluster.run_pods(), [] as [Value; 0]);

    latch.open();
    assert_eq!(project.run("resume --json").ok().count(json!({})), (2, 2));
}

fn kubeconfig(server: &str) -> String {
    let config = json!({
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "c"}}],
        "clusters": [{"name": "c", "cluster": {"server": server}}],
    });
    config.to_string()
}

/// A real cluster gives this answer only when it loses a race, so a mock plays its API.
#[test(Time)]
fn a_pod_whose_creation_meets_a_conflict_is_asked_for_again() {
    let asked_for = Mutex::new(HashSet::new());
    let api = Mock::new(move |seen| {
        let Ok(pod) = serde_json::from_slice::<Value>(&seen.body) else {
            return Answer::json(200, json!({"metadata": {}, "items": []}));
        };
        let is_new = asked_for.lock().unwrap().insert(pod["metadata"]["name"].to_string());
        let code = if is_new { 409 } else { 403 };
        let reason = if is_new { "Conflict" } else { "Forbidden" };
        let message = if is_new { "the quota was modified" } else { "the second answer" };
        Answer::json(
            code,
            json!({"status": "Failure", "code": code, "reason": reason, "message": message}),
        )
    });
    let project = Project::new().env("KUBECONFIG", "kubeconfig");
    project.write("kubeconfig", kubeconfig(&api.url));
    project.run("demo --sandbox kubernetes").refuses(3, "the second answer");
}

#[test]
fn a_cluster_that_is_missing_or_badly_set_is_named() {
    let project = || Project::new().env("KUBECONFIG", "kubeconfig");
    let demo = "demo --sandbox kubernetes";
    project().run(demo).refuses(3, "no Kubernetes cluster is configured").says("KUBECONFIG");
    project()
        .env("PICKRATE_POD", "hostNetwork: true")
        .run(demo)
        .refuses(2, "unknown field `hostNetwork`");
    project().run("images push").refuses(2, "set PICKRATE_REGISTRY");
    let with_a_scheme = project().env("PICKRATE_REGISTRY", "https://registry.example.com");
    with_a_scheme.run("images push").refuses(2, "with no scheme");

    let stopped = project();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = format!("https://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().for_each(drop));
    stopped.write("kubeconfig", kubeconfig(&server));
    stopped.run(demo).refuses(3, &format!("no Kubernetes cluster answers at {server}"));
}
