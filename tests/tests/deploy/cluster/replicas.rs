//! The helmfile example: replicas on PostgreSQL, and compilers that enrol by service account.

use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::Command;
use std::thread;

use certs_fixtures::{Cadir, Cert, Crl, Key, Request, YEAR, now};
use pupca_tests::postgres::Postgres;
use pupca_tests::{Call, eventually, read, run};
use serde_json::{Value, json};

use super::namespace::{NODE, Namespace, image_values};
use crate::project;

pub fn helmfile_starts_replicas_that_enrol_compilers() {
    let site = Namespace::new("puppet");
    let postgres = Postgres::running_with_tls();
    relay(postgres.port());
    let url = format!("{}?hostaddr={NODE}", postgres.database());
    let chain = Cadir::two_tier().chain;
    let signing = json!({"tls.crt": chain[0].cert.pem(), "tls.key": chain[0].key.pem(), "ca.crt": chain[1].cert.pem()});
    let private = json!({
        "secrets": {"pupca-database": {"uri": url}, "pupca-signing-ca": signing},
        "database": {"ca": read(postgres.ca_file())},
        "ca": {"parentCrls": chain[1].crl(1, &[], now() + 5 * YEAR).pem()},
        "image": image_values(), "resources": {"requests": {"cpu": "10m"}}, "shutdownDelaySeconds": 2,
    });
    run(Command::new("cp").arg("-r").arg(project("deploy")).arg(site.path("deploy"))).success();
    site.file("deploy/helmfile/values.private.yaml", private.to_string());
    let mut helmfile = Command::new("helmfile");
    helmfile.arg("sync").current_dir(site.path("deploy/helmfile")).env("HELMFILE_UPGRADE_NOTICE_DISABLED", "true");
    run(&mut helmfile).success();
    assert_eq!(site.get("deployment pupca")["status"]["readyReplicas"], 2);

    let agent = site.forward().client().enrol("web1.example.com");
    site.kubectl("rollout restart deployment/pupca").success();
    site.kubectl("rollout status deployment/pupca --timeout 3m").success();
    eventually("the old pods are gone", || replicas(&site).len() == 2);
    for replica in replicas(&site) {
        let name = replica["metadata"]["name"].as_str().unwrap();
        site.kubectl(&format!("exec {name} -- pupca list")).success().says("web1.example.com");
    }

    let ssldir = start_compiler(&site);
    let pod = site.get("pods --selector app=compiler")["items"][0]["metadata"]["name"].as_str().unwrap().to_owned();
    let certificate = Cert::from_pem(&read(ssldir.join(format!("certs/{pod}.pem"))));
    assert!(certificate.is_for(&Key::from_pem(&read(ssldir.join(format!("private_keys/{pod}.pem"))))));
    assert!(certificate.alt_names().iter().any(|name| name.ends_with("puppet.example.com")), "{certificate:?}");

    site.pupca("revoke web1.example.com").success();
    eventually("the sidecar has the CRL", || Crl::from_pem(&read(ssldir.join("crl.pem"))).revokes(&agent.cert));
    eventually("the CRL is published", || {
        Crl::from_pem(site.get("configmap pupca-trust")["data"]["ca.crl"].as_str().unwrap()).revokes(&agent.cert)
    });

    only_the_right_token_enrols(&site);
}

fn replicas(site: &Namespace) -> Vec<Value> {
    site.get("pods --selector app.kubernetes.io/name=pupca")["items"].as_array().unwrap().clone()
}

/// Runs the example's pod with a container that only waits in the server's place, and returns its ssldir.
fn start_compiler(site: &Namespace) -> std::path::PathBuf {
    let mut objects = site.example("compilers.yaml");
    objects[1]["spec"]["replicas"] = 1.into();
    let pod = &mut objects[1]["spec"]["template"]["spec"];
    pod["containers"][0]["image"] = "localhost/idle:test".into();
    pod["hostAliases"] = json!([{"ip": replicas(site)[0]["status"]["podIP"], "hostnames": ["pupca"]}]);
    // A folder on the node's disk, unlike one in memory, can be seen from here.
    pod["volumes"][0]["emptyDir"] = json!({});
    objects.iter().for_each(|object| site.apply(object));
    site.kubectl("rollout status deployment/compiler --timeout 3m").success();
    let uid = &site.get("pods --selector app=compiler")["items"][0]["metadata"]["uid"];
    let pods = std::path::PathBuf::from(std::env::var_os("KUBECONFIG").unwrap()).with_file_name("kubelet/pods");
    pods.join(uid.as_str().unwrap()).join("volumes/kubernetes.io~empty-dir/ssl")
}

fn only_the_right_token_enrols(site: &Namespace) {
    let elsewhere = Namespace::new("elsewhere");
    elsewhere.kubectl("create serviceaccount compiler").success();
    let token = |site: &Namespace, args: &str| site.kubectl(&format!("create token {args}")).success().stdout;
    let right = token(site, "compiler --audience pupca");
    let forward = site.forward();
    let enrols = |request: Request, token: &str| {
        let call =
            Call::submit(&request.name, request.pem()).header("Authorization", &format!("Bearer {}", token.trim()));
        assert!([200, 400].contains(&forward.client().send(&call).status));
        forward.client().certificate(&request.name).is_some()
    };
    for (name, token, reason) in [
        ("compiler-other-account", token(site, "default --audience pupca"), "puppet/default"),
        ("compiler-other-namespace", token(&elsewhere, "compiler --audience pupca"), "elsewhere/compiler"),
        ("compiler-other-audience", token(site, "compiler --audience vault"), "audience"),
        ("compiler-api-audience", token(site, "compiler"), "audience"),
        ("compiler-cut-short", right[..right.len() - 9].to_owned(), "refused"),
        ("outside-the-pattern", right.clone(), "no rule"),
    ] {
        assert!(!enrols(Request::new(name), &token), "{name} was signed");
        site.pupca(&format!("show {name}")).success().says(reason);
    }
    assert!(!enrols(Request::new("compiler-greedy").alt_names(["vault.example.com"]), &right));
    assert!(enrols(Request::new("compiler-right"), &right));
}

/// Makes a loopback port reachable from pods, at the node's address.
fn relay(port: u16) {
    let listener = TcpListener::bind((NODE, port)).unwrap();
    let pump = |mut from: TcpStream, mut to: TcpStream| {
        thread::spawn(move || (std::io::copy(&mut from, &mut to), to.shutdown(Shutdown::Both)));
    };
    thread::spawn(move || {
        for pod in listener.incoming().flatten() {
            let Ok(server) = TcpStream::connect(("127.0.0.1", port)) else { return };
            pump(pod.try_clone().unwrap(), server.try_clone().unwrap());
            pump(server, pod);
        }
    });
}
