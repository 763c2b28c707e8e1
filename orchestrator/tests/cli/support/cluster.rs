//! A throwaway Kubernetes cluster. It has a network of its own, so a test starts itself again inside it.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use serde_json::Value;
use tempfile::TempDir;

use super::Project;

const INSIDE: &str = "PICKRATE_TEST_CLUSTER";
pub(crate) const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// Debian keeps the network plugins off the path.
fn path() -> String {
    format!("{}:/usr/sbin:/usr/lib/cni", env::var("PATH").unwrap())
}

pub(super) fn can_be_started() -> bool {
    let programs = "etcd kube-apiserver kube-controller-manager kube-scheduler kubelet kubectl \
        containerd ctr runc busybox ptp ip ps unshare setpriv openssl";
    rustix::process::geteuid().is_root()
        && programs.split_whitespace().all(|name| which::which_in(name, Some(path()), "/").is_ok())
}

/// `prepare` can reach the Docker engine, and fills a folder. `test` can reach only that folder and the cluster.
pub(crate) fn in_a_cluster(prepare: impl FnOnce(&Path), test: impl FnOnce(&Cluster)) {
    if let Some(folder) = env::var_os(INSIDE) {
        return test(&Cluster { folder: folder.into() });
    }
    let folder = TempDir::new().unwrap();
    prepare(folder.path());
    let ran = Command::new(format!("{REPOSITORY}/scripts/local-cluster"))
        .arg(folder.path().join("cluster"))
        .arg("--")
        .arg(env::current_exe().unwrap())
        .args(["--exact", std::thread::current().name().unwrap()])
        .env_clear()
        .env("PATH", path())
        .env(super::COPY, "1")
        .envs([("HOME", folder.path()), (INSIDE, folder.path())])
        .output()
        .unwrap();
    let [printed, errors] = [&ran.stdout, &ran.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(ran.status.success() && printed.contains(" 1 passed"), "{printed}\n{errors}");
}

#[derive(Clone)]
pub(crate) struct Cluster {
    /// What `prepare` filled.
    pub folder: PathBuf,
}

impl Cluster {
    /// `project`, as the cluster's administrator.
    pub(crate) fn admit(&self, project: Project) -> Project {
        project.env("KUBECONFIG", &self.kubeconfig())
    }

    fn kubeconfig(&self) -> String {
        self.folder.join("cluster/kubeconfig").display().to_string()
    }

    /// Puts the images of an archive in the folder on the node.
    pub(crate) fn load(&self, archive: &str) {
        succeed(Command::new("load-image").arg(self.folder.join(archive)));
    }

    /// `words` are split at spaces.
    #[track_caller]
    pub(crate) fn kubectl(&self, words: &str) -> String {
        let mut kubectl = Command::new("kubectl");
        succeed(kubectl.args(["--kubeconfig", &self.kubeconfig()]).args(words.split_whitespace()))
    }

    #[track_caller]
    pub(crate) fn get(&self, words: &str) -> Value {
        serde_json::from_str(&self.kubectl(&format!("get {words} --output json"))).unwrap()
    }

    /// In every namespace and any state.
    pub(crate) fn pods(&self, label: &str) -> Vec<Value> {
        self.get(&format!("pods --all-namespaces --selector {label}"))["items"]
            .as_array()
            .unwrap()
            .clone()
    }

    pub(crate) fn run_pods(&self) -> Vec<Value> {
        self.pods("pickrate.attempt")
    }

    /// As `kubectl drain` does.
    pub(crate) fn evict(&self, pod: &Value) {
        let name = name_of(pod);
        let file = self.folder.join("eviction.json");
        let eviction = serde_json::json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}});
        fs::write(&file, eviction.to_string()).unwrap();
        let path = format!("/api/v1/namespaces/default/pods/{name}/eviction");
        self.kubectl(&format!("create --raw {path} --filename {}", file.display()));
    }
}

pub(crate) fn name_of(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}

/// What it printed.
#[track_caller]
pub(crate) fn succeed(command: &mut Command) -> String {
    let ran = command.output().unwrap();
    let printed = String::from_utf8_lossy(&ran.stdout).into_owned();
    assert!(ran.status.success(), "{command:?}: {printed}{}", String::from_utf8_lossy(&ran.stderr));
    printed
}
