//! One namespace of the cluster, and the commands that act on it.

use std::path::PathBuf;
use std::process::Command;

use pupca_tests::{
    Client, PATIENCE, Process, Run, arg, eventually, poll, read, run, run_with_input, unused_port, write,
};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{image, project};

/// Where pods reach the programs that a test starts.
pub const NODE: &str = "10.200.0.1";

pub struct Namespace {
    pub name: &'static str,
    dir: TempDir,
}

/// A local port that leads to the CA's Service.
pub struct Forward {
    pub port: u16,
    _kubectl: Process,
}

impl Forward {
    pub fn client(&self) -> Client {
        Client::https(self.port)
    }
}

pub fn image_values() -> Value {
    let (repository, tag) = image::NAME.split_once(':').unwrap();
    json!({"repository": repository, "tag": tag, "pullPolicy": "Never"})
}

impl Namespace {
    pub fn new(name: &'static str) -> Self {
        let namespace = Self { name, dir: tempfile::tempdir().unwrap() };
        let labels = json!({"pod-security.kubernetes.io/enforce": "restricted", "pod-security.kubernetes.io/warn": "restricted"});
        namespace
            .apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}}));
        eventually("pods can be made", || namespace.kubectl("get serviceaccount/default").code == 0);
        namespace
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub fn file(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        write(self.path(name), content);
        arg(self.path(name))
    }

    /// A program that takes `--namespace`, with arguments that hold no spaces.
    pub fn command(&self, program: &str, args: &str) -> Command {
        let mut command = Command::new(program);
        command.args(["--namespace", self.name]).args(args.split_whitespace()).current_dir(self.dir.path());
        command
    }

    #[track_caller]
    pub fn kubectl(&self, args: &str) -> Run {
        run(&mut self.command("kubectl", args))
    }

    #[track_caller]
    pub fn get(&self, what: &str) -> Value {
        self.kubectl(&format!("get {what} --output json")).success().json()
    }

    #[track_caller]
    pub fn apply(&self, object: &Value) {
        run_with_input(&mut self.command("kubectl", "apply --filename -"), object.to_string().as_bytes()).success();
    }

    /// The objects in one of `deploy/examples`, with the image under test.
    pub fn example(&self, name: &str) -> Vec<Value> {
        let text = read(project("deploy/examples").join(name));
        let file =
            self.file(name, text.replace(&format!("localhost/pupca:{}", env!("CARGO_PKG_VERSION")), image::NAME));
        let objects =
            self.kubectl(&format!("create --dry-run=client --output json --filename {file}")).success().stdout;
        serde_json::Deserializer::from_str(&objects).into_iter().map(Result::unwrap).collect()
    }

    pub fn secret(&self, name: &str, files: &[(&str, &[u8])]) {
        let files: Vec<_> = files.iter().map(|(key, data)| format!("--from-file {}", self.file(key, data))).collect();
        self.kubectl(&format!("create secret generic {name} {}", files.join(" "))).success();
    }

    /// Stands in for a storage class: an empty folder that only root can write, for the chart's claim.
    pub fn volume(&self) -> PathBuf {
        let folder = self.path("volume");
        std::fs::create_dir(&folder).unwrap();
        let anywhere = json!([{"matchExpressions": [{"key": "kubernetes.io/os", "operator": "Exists"}]}]);
        self.apply(&json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": self.name}, "spec": {
            "capacity": {"storage": "2Gi"}, "accessModes": ["ReadWriteOnce"], "local": {"path": folder},
            "claimRef": {"namespace": self.name, "name": "pupca"},
            "nodeAffinity": {"required": {"nodeSelectorTerms": anywhere}},
        }}));
        folder
    }

    /// Runs `helm install` or `helm upgrade`, with any options in `verb`.
    #[track_caller]
    pub fn helm(&self, verb: &str, mut values: Value) {
        values["image"] = image_values();
        // All scenarios share one small node.
        values["resources"] = json!({"requests": {"cpu": "10m"}});
        let mut helm = self.command("helm", &format!("{verb} pupca --timeout 3m"));
        run(helm.arg(project("deploy/chart")).args(["--values", &self.file("values.json", values.to_string())]))
            .success();
    }

    #[track_caller]
    pub fn pupca(&self, args: &str) -> Run {
        self.kubectl(&format!("exec service/pupca -- pupca {args}"))
    }

    /// Deletes the single pod, and returns once it is gone.
    pub fn delete_pod(&self) {
        self.kubectl("delete pod pupca-0").success();
    }

    #[track_caller]
    pub fn await_ready(&self, pod: &str) {
        self.kubectl(&format!("wait pod/{pod} --for create --timeout 3m")).success();
        self.kubectl(&format!("wait pod/{pod} --for condition=Ready --timeout 3m")).success();
    }

    /// Waits until the single pod's first container has failed, and returns the reason that `kubectl describe` shows.
    #[track_caller]
    pub fn refusal(&self) -> String {
        let message = poll(PATIENCE, || {
            let pod: Value = serde_json::from_str(&self.kubectl("get pod pupca-0 --output json").stdout).ok()?;
            let provision = &pod["status"]["initContainerStatuses"][0];
            assert_ne!(provision["ready"], true, "the pod started");
            provision["lastState"]["terminated"]["message"].as_str().map(str::to_owned)
        });
        message.expect("the pod neither started nor failed")
    }

    pub fn forward(&self) -> Forward {
        let port = unused_port();
        let log = PathBuf::from(self.file(&format!("forward-{port}.log"), ""));
        let mut command = self.command("kubectl", &format!("port-forward service/pupca {port}:8140"));
        let kubectl = Process::start(&mut command, &log, &log);
        eventually("the port is forwarded", || read(&log).contains("Forwarding from"));
        Forward { port, _kubectl: kubectl }
    }
}

impl Drop for Namespace {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let logs = "logs --selector !none --all-containers --ignore-errors --prefix --tail 12";
            for args in ["get pods", "get events --field-selector type=Warning,reason!=MissingClusterDNS", logs] {
                eprintln!("--- {}: {args}\n{}", self.name, self.kubectl(args).text());
            }
        }
    }
}
