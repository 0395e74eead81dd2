//! `pupca sync` against a real pupca.

mod compiler;

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::process::Command;

use certs_fixtures::{Cadir, Cert, Crl, DAY, Key, Request};
use pupca_tests::{Process, Pupca, Run, arg, eventually, read, run, write};

/// A compiler's pod: an ssldir, the CA's bundle, and a clock of its own.
struct Pod {
    home: Pupca,
    args: Vec<String>,
}

impl Pod {
    const NAME: &str = "compiler-0.example.com";

    fn new(ca: &Pupca) -> Self {
        let home = Pupca::empty();
        let trust = home.file("trust.pem", ca.client().bundle());
        let args = ["sync", "--server", &ca.url(), "--ca", &trust, "--ssldir", "ssl", "--certname", Self::NAME];
        Self { args: args.map(String::from).into(), home }
    }

    fn command(&self, extra: &[&str]) -> Command {
        let mut command = self.home.command(&[]);
        command.args(&self.args).args(extra).env("PUPCA_INTERVAL", "1s").env("PUPCA_KEY_TYPE", "p256");
        command
    }

    #[track_caller]
    fn once(&self, extra: &[&str]) -> Run {
        run(self.command(extra).args(["--once", "--wait", "0s"]))
    }

    fn sidecar(&self) -> Process {
        let log = self.home.path("stderr.log");
        Process::start(&mut self.command(&[]), &log, &log)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.home.path("ssl").join(name)
    }

    fn certificate(&self) -> Cert {
        Cert::from_pem(&read(self.path(&format!("certs/{}.pem", Self::NAME))))
    }

    fn crl(&self) -> Crl {
        Crl::from_pem(&read(self.path("crl.pem")))
    }
}

#[test]
fn it_writes_an_ssldir_and_keeps_its_identity() {
    let ca = Pupca::autosigning();
    let pod = Pod::new(&ca);
    pod.once(&[]).success();

    let key = pod.path("private_keys/compiler-0.example.com.pem");
    assert!(pod.certificate().is_for(&Key::from_pem(&read(&key))));
    assert_eq!(key.metadata().unwrap().mode() & 0o027, 0);
    assert_eq!(read(pod.path("certs/ca.pem")), ca.client().bundle());
    assert_eq!(read(pod.path("crl.pem")), ca.client().crl_chain());

    let (certificate, journal) = (pod.certificate(), ca.journal());
    pod.once(&[]).success();
    assert_eq!((pod.certificate().der, ca.journal()), (certificate.der, journal));
}

#[test]
fn a_revocation_arrives_by_rename_and_the_inventory_shows_it() {
    let ca = Pupca::autosigning();
    let (agent, pod) = (ca.enrol("web1"), Pod::new(&ca));
    pod.once(&[]).success();
    // Holding the old file open keeps its inode from being used again.
    let before = std::fs::File::open(pod.path("crl.pem")).unwrap();
    let sidecar = pod.sidecar();

    ca.cli(&["revoke", "web1"]).success();
    eventually("the CRL arrives", || pod.crl().revokes(&agent.cert));
    let after = pod.path("crl.pem").symlink_metadata().unwrap();
    assert!(after.is_file() && after.ino() != before.metadata().unwrap().ino());
    let number = ca.client().crl().number().to_string();
    eventually("the inventory shows it", || reported_crl(&ca) == number);
    assert!(sidecar.stop().success());
}

fn reported_crl(ca: &Pupca) -> String {
    ca.node(Pod::NAME)["check_in"]["crl_number"].as_str().unwrap_or_default().into()
}

#[test]
fn a_pod_that_comes_back_empty_takes_another_name_and_leaves_the_first_alone() {
    let ca = Pupca::autosigning();
    let first = Pod::new(&ca);
    first.once(&[]).success();
    let record = ca.node(Pod::NAME);

    let names = [Pod::new(&ca), Pod::new(&ca)].map(|pod| {
        pod.once(&[]).success();
        let certificate = pod.certificate();
        // Losing only the certificate costs no further name.
        std::fs::remove_dir_all(pod.path("certs")).unwrap();
        pod.once(&[]).success();
        assert_eq!(pod.certificate().der, certificate.der);
        certificate.name()
    });
    assert_ne!(names[0], names[1]);
    assert!(names.iter().all(|name| name.starts_with("compiler-0-") && name.ends_with(".example.com")), "{names:?}");
    assert_eq!(ca.node(Pod::NAME), record, "not even a conflict is recorded");
    assert_eq!(ca.nodes().len(), 3);
}

#[test]
fn a_request_that_waits_under_its_name_does_not_keep_it_out() {
    let ca = Pupca::autosigning();
    ca.client().submit(&Request::new(Pod::NAME).alt_names(["puppet"]));
    let pod = Pod::new(&ca);
    pod.once(&[]).success();
    assert_ne!(pod.certificate().name(), Pod::NAME);
}

#[test]
fn a_held_request_is_explained_and_collected_once_signed() {
    let ca = Pupca::serve(&[]);
    let pod = Pod::new(&ca);
    pod.once(&["--alt-names", "pool.example.com"]).exits(1).says("pupca show compiler-0.example.com");
    assert!(!pod.path("certs/compiler-0.example.com.pem").exists());

    let log = pod.home.path("stderr.log");
    let mut waiting = Process::start(&mut pod.command(&["--once", "--alt-names", "pool.example.com"]), &log, &log);
    eventually("it waits", || read(&log).contains("pupca show"));
    ca.cli(&["sign", Pod::NAME, "--allow-alt-names"]).success();
    assert!(waiting.wait().success());
    assert!(pod.certificate().alt_names().iter().any(|name| name.ends_with("pool.example.com")));
}

#[test]
fn an_enrolment_token_grants_the_alt_names() {
    let ca = Pupca::serve(&[]);
    let created = ca.cli(&["token", "create", "--name", "compiler-*", "--alt-names", "pool.example.com", "--json"]);
    let pod = Pod::new(&ca);
    let file = pod.home.file("token", format!("\u{feff}{}\r\n", created.success().json()["token"].as_str().unwrap()));
    pod.once(&["--token-file", &file, "--alt-names", "pool.example.com"]).success();
    assert_eq!(pod.certificate().alt_names().len(), 2);
}

#[test]
fn it_keeps_the_last_good_files_while_the_ca_is_down() {
    let mut ca = Pupca::autosigning();
    let (agent, pod, newcomer) = (ca.enrol("web1"), Pod::new(&ca), Pod::new(&ca));
    pod.once(&[]).success();
    let crl = pod.crl();
    ca.stop();

    pod.once(&[]).success().says("keeping");
    newcomer.once(&[]).exits(2).says(&ca.url());
    let _sidecar = pod.sidecar();
    eventually("it notices", || pod.home.logs().contains("keeping"));
    assert_eq!(pod.crl().der, crl.der);

    ca.start();
    ca.cli(&["revoke", "web1"]).success();
    eventually("it catches up", || pod.crl().revokes(&agent.cert));
}

#[test]
fn it_never_goes_back_to_an_older_crl() {
    let mut cadir = Cadir::two_tier();
    let agent = cadir.issue("web1");
    let (ca, behind) = (Pupca::adopt(&cadir, &["--autosign", "all"]), Pupca::adopt(&cadir, &[]));
    ca.cli(&["revoke", "web1"]).success();
    let mut pod = Pod::new(&ca);
    pod.once(&[]).success();

    pod.args[2] = behind.url();
    pod.once(&[]).success().says("older");
    assert!(pod.crl().revokes(&agent.cert));
}

#[test]
fn it_tells_nothing_to_a_server_that_it_cannot_verify() {
    let (ca, other) = (Pupca::autosigning(), Pupca::autosigning());
    let pod = Pod::new(&other);
    write(pod.home.path("trust.pem"), ca.client().bundle());
    pod.once(&[]).exits(2).says("certificate");
    assert!(other.nodes().is_empty() && !pod.path("certs/ca.pem").exists());

    let sync = ["sync", "--once", "--ssldir", "ssl", "--certname", "a"];
    pod.home.cli(&[&sync[..], &["--server", &ca.url()]].concat()).exits(2).says("--ca");
    let plain = ["--server", &ca.url().replace("https", "http"), "--ca", &arg(pod.home.path("trust.pem"))];
    pod.home.cli(&[&sync[..], &plain].concat()).exits(2).says("https");
}

#[test]
fn it_renews_when_a_third_of_the_lifetime_is_left() {
    let ca = Pupca::serve(&["--autosign", "all", "--ttl", "90d"]);
    let pod = Pod::new(&ca);
    pod.once(&[]).success();
    let first = pod.certificate();

    pod.home.advance_clock(55 * DAY);
    pod.once(&[]).success();
    assert_eq!(pod.certificate().serial(), first.serial());
    pod.home.advance_clock(10 * DAY);
    pod.once(&[]).success();
    assert_ne!(pod.certificate().serial(), first.serial());
    assert_eq!(pod.certificate().public_der(), first.public_der());
}

#[test]
fn a_revoked_compiler_does_not_enrol_again_but_still_follows_the_crl() {
    let ca = Pupca::autosigning();
    let (agent, pod) = (ca.enrol("web1"), Pod::new(&ca));
    pod.once(&[]).success();
    ca.cli(&["clean", Pod::NAME]).success();
    pod.once(&[]).exits(1).says("revoked");

    let _sidecar = pod.sidecar();
    ca.cli(&["revoke", "web1"]).success();
    eventually("the CRL arrives", || pod.crl().revokes(&agent.cert));
    assert!(ca.client().certificate(Pod::NAME).is_none());
}

#[test]
fn dead_compilers_are_cleaned_away_without_the_living_or_the_agents() {
    let ca = Pupca::autosigning();
    ca.enrol("web1");
    let [dead, living] = [Pod::new(&ca), Pod::new(&ca)];
    dead.once(&[]).success();
    living.once(&[]).success();
    ca.advance_clock(31 * DAY);
    living.once(&[]).success();

    ca.cli(&["clean", "--compilers", "--unseen-for", "30d", "--yes"]).success();
    assert_eq!(ca.client().crl().serials(), [dead.certificate().serial()]);
    let listed = ca.cli(&["list", "--compilers"]).success().says(&living.certificate().name());
    assert!(!listed.stdout.contains("web1"), "{}", listed.stdout);
}
