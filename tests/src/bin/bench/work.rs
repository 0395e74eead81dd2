//! The work that every CA is given, and the figures that come of it.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;
use std::time::{Duration, SystemTime};

use certs_fixtures::Crl;
use pupca_tests::{CA, Call, in_parallel, run, write};
use serde::Deserialize;
use serde_json::json;

use crate::estate::{node_name, serial};
use crate::machine::CpuMeter;
use crate::plan::Plan;
use crate::report::{Unit, progress};
use crate::requests::{self, Prepared};
use crate::server::{Server, Stop};
use crate::timing::{median, shared_out, timed};
use crate::wire::{CRL, ask, get};

/// Enough to keep a server busy while some of them wait for its disk.
pub const CLIENTS: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Figure {
    EnrolmentCpu,
    EnrolmentCpuWithoutCrl,
    GeneratorCpu,
    Enrolments,
    PollCpu,
    LookUps,
    LookUpCpu,
    WrkCpu,
    Revoke,
    RevokeAndFetch,
    List,
    Memory,
    Start,
    StartAfterCrash,
    Adoption,
}

pub type Figures = BTreeMap<Figure, f64>;
type Samples = Vec<(Figure, f64)>;

impl Figure {
    pub fn describe(self) -> (&'static str, Unit) {
        match self {
            Self::EnrolmentCpu => ("Server CPU per enrolment", Unit::Seconds),
            Self::EnrolmentCpuWithoutCrl => ("The same apart from the CRL's bytes (a 304)", Unit::Seconds),
            Self::GeneratorCpu => ("The load generator's CPU per enrolment", Unit::Seconds),
            Self::Enrolments => ("Enrolments per second", Unit::PerSecond),
            Self::PollCpu => ("Server CPU per CRL poll (new connection, 304)", Unit::Seconds),
            Self::LookUps => ("GET certificate, kept alive, per second (wrk)", Unit::PerSecond),
            Self::LookUpCpu => ("Server CPU per such look-up", Unit::Seconds),
            Self::WrkCpu => ("wrk's own CPU per look-up", Unit::Seconds),
            Self::Revoke => ("Revoke, acknowledged", Unit::Seconds),
            Self::RevokeAndFetch => ("Revoke, and fetch the new CRL", Unit::Seconds),
            Self::List => ("List every status", Unit::Seconds),
            Self::Memory => ("Resident memory after all this", Unit::Bytes),
            Self::Start => ("Start to ready", Unit::Seconds),
            Self::StartAfterCrash => ("Start to ready after `kill -9`", Unit::Seconds),
            Self::Adoption => ("Adopt the cadir", Unit::Seconds),
        }
    }
}

/// Gives each server the same work. They take turns, so that a slow spell of the machine falls on them all.
pub fn measure<const N: usize>(plan: &Plan, mut servers: [Server; N]) -> [Figures; N] {
    let requests = requests::prepared(plan);
    let has_jvm = servers.iter().any(|server| server.replicas().is_empty());
    let mut samples: [Samples; N] = std::array::from_fn(|_| Vec::new());
    let mut in_rounds = |what: &str, warm_rounds: usize, work: &dyn Fn(&Server, usize) -> Samples| {
        progress(what);
        rustix::fs::sync();
        for round in 0..warm_rounds + plan.rounds {
            for (server, samples) in servers.iter().zip(&mut samples) {
                samples.extend(work(server, round).into_iter().filter(|_| round >= warm_rounds));
            }
        }
    };
    let batches: Vec<_> = requests.chunks(plan.enrolments_per_round).collect();
    in_rounds("enrolling", plan.warm_rounds, &|server, round| {
        enrolments(server, batches[2 * round], batches[2 * round + 1])
    });
    in_rounds("polling the CRL", plan.warm_rounds, &|server, _| polls(server, plan.polls_per_round));
    in_rounds("looking up", if has_jvm { plan.warm_rounds } else { 1 }, &|server, _| {
        look_ups(server, plan.look_up_seconds_per_round)
    });
    in_rounds("revoking", plan.warm_rounds, &|server, round| revocations(server, plan.revocations_per_round, round));
    in_rounds("listing", 1, &|server, _| vec![(Figure::List, listing(server))]);

    progress("restarting");
    for (server, samples) in servers.iter_mut().zip(&mut samples) {
        samples.push((Figure::Memory, server.resident_bytes()));
        samples.extend(server.adoption.map(|seconds| (Figure::Adoption, seconds)));
        if server.replicas().is_empty() {
            // One start of the JVM is long enough to be steady.
            samples.push((Figure::Start, server.restart(Stop::Crash)));
            continue;
        }
        for (figure, stop) in [(Figure::StartAfterCrash, Stop::Crash), (Figure::Start, Stop::Clean)] {
            for _ in 0..plan.rounds {
                samples.push((figure, server.restart(stop)));
                check_look_up(server);
            }
        }
    }
    samples.map(|samples| {
        let of = |figure| samples.iter().filter(move |(each, _)| *each == figure).map(|(_, value)| *value);
        samples.iter().map(|(figure, _)| (*figure, median(of(*figure)))).collect()
    })
}

/// What agents should be answered while they enrol.
pub struct Enrolment<'a> {
    server: &'a Server<'a>,
    bundle: Vec<u8>,
    /// `None` for agents whose copy is current.
    crl: Option<Vec<u8>>,
}

impl<'a> Enrolment<'a> {
    pub fn new(server: &'a Server) -> Self {
        let fetch = |route| ask(&mut server.connect(0), &get(route), 200);
        let crl = fetch(CRL);
        assert!(Crl::from_pem(&crl.text()).serials().contains(&serial(0)), "the CRL lacks the estate's revocations");
        Self { server, bundle: fetch("certificate/ca").body, crl: Some(crl.body) }
    }

    /// An agent's four connections and four requests. Returns the certificate, to be checked off the clock.
    pub fn run(&self, turn: usize, request: &Prepared) -> String {
        drop(self.server.connect(turn));
        let bundle = ask(&mut self.server.connect(turn), &get("certificate/ca"), 200);
        assert!(bundle.body == self.bundle, "the bundle changed");
        match &self.crl {
            Some(crl) => assert!(ask(&mut self.server.connect(turn), &get(CRL), 200).body == *crl, "the CRL changed"),
            None => poll(self.server, turn),
        }
        let mut connection = self.server.connect(turn);
        ask(&mut connection, &Call::submit(&request.name, request.pem.as_bytes()), 200);
        ask(&mut connection, &get(&format!("certificate/{}", request.name)), 200).text()
    }

    /// The server's CPU, the generator's CPU and the time that passes, for each enrolment.
    fn costs(&self, requests: &[Prepared]) -> [f64; 3] {
        let generator = CpuMeter::start(std::process::id());
        let enrol = || shared_out(CLIENTS, requests.len(), |number| self.run(number, &requests[number]));
        let (cpu, (seconds, certificates)) = self.server.cpu_during(|| timed(enrol));
        let costs = [cpu, generator.seconds(), seconds].map(|total| total / requests.len() as f64);
        requests.iter().zip(certificates).for_each(|(request, certificate)| request.check(&certificate));
        costs
    }
}

fn enrolments(server: &Server, whole: &[Prepared], without_crl: &[Prepared]) -> Samples {
    let enrolment = Enrolment::new(server);
    let [cpu, generator, seconds] = enrolment.costs(whole);
    let mut samples =
        vec![(Figure::EnrolmentCpu, cpu), (Figure::GeneratorCpu, generator), (Figure::Enrolments, 1.0 / seconds)];
    // No target compares this with Puppet Server, which would take over a minute.
    if !server.replicas().is_empty() {
        samples.push((Figure::EnrolmentCpuWithoutCrl, Enrolment { crl: None, ..enrolment }.costs(without_crl)[0]));
    }
    samples
}

/// The date is an hour ahead, which stands for a copy fetched well after the last change.
fn poll(server: &Server, turn: usize) {
    let date = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(3600));
    ask(&mut server.connect(turn), &get(CRL).header("If-Modified-Since", &date), 304);
}

fn polls(server: &Server, count: usize) -> Samples {
    let (cpu, _) = server.cpu_during(|| shared_out(CLIENTS, count, |turn| poll(server, turn)));
    vec![(Figure::PollCpu, cpu / count as f64)]
}

/// Asserts that a certificate of the estate is served as it was on file, and returns its length.
fn check_look_up(server: &Server) -> usize {
    let name = node_name(1);
    let served = ask(&mut server.connect(0), &get(&format!("certificate/{name}")), 200).text();
    assert_eq!(served, server.estate.certificate(&name));
    served.len()
}

#[derive(Deserialize)]
struct WrkSummary {
    requests: f64,
    seconds: f64,
    bytes: f64,
    failures: u64,
    cpu: f64,
}

fn look_ups(server: &Server, seconds: usize) -> Samples {
    let (dir, ports, length) = (tempfile::tempdir().expect("a scratch folder"), server.ports(), check_look_up(server));
    write(dir.path().join("look-ups.lua"), include_str!("look-ups.lua"));
    let wrk = |replica: usize| {
        let mut wrk = Command::new("wrk");
        wrk.args(["--threads=1", "--timeout=60s", "--script=look-ups.lua", &format!("--duration={seconds}s")]);
        wrk.args([format!("--connections={CLIENTS}"), format!("https://127.0.0.1:{}", ports[replica])]);
        // OpenSSL's own default is X25519, whatever this machine prefers.
        wrk.arg(server.estate.certificates.to_string()).env("OPENSSL_CONF", "/dev/null").current_dir(dir.path());
        let printed = run(&mut wrk).success().stdout;
        let summary: WrkSummary = serde_json::from_str(printed.lines().last().unwrap_or_default()).expect("a summary");
        assert!(summary.requests > 0.0, "nothing was answered in {seconds} s; is the machine busy?");
        // The certificates differ in length by a few bytes, which the headers more than make up for.
        assert!(summary.failures == 0 && summary.bytes >= summary.requests * length as f64, "{printed}");
        summary
    };
    let (cpu, summaries) = server.cpu_during(|| in_parallel(ports.len(), wrk));
    let answered: f64 = summaries.iter().map(|summary| summary.requests).sum();
    let rate = summaries.iter().map(|summary| summary.requests / summary.seconds).sum();
    let wrk_cpu: f64 = summaries.iter().map(|summary| summary.cpu).sum();
    vec![(Figure::LookUps, rate), (Figure::LookUpCpu, cpu / answered), (Figure::WrkCpu, wrk_cpu / answered)]
}

pub fn revocation(name: &str) -> Call {
    Call::new("PUT", &format!("{CA}/certificate_status/{name}")).json(json!({"desired_state": "revoked"}))
}

/// One after another on one connection, as `puppetserver ca revoke` does.
fn revocations(server: &Server, count: usize, round: usize) -> Samples {
    let victims = &server.estate.unrevoked()[2 * count * round..][..2 * count];
    let (mut connection, mut samples, mut crls) = (server.connect_as_admin(), Vec::new(), Vec::new());
    for (done, &number) in victims.iter().enumerate() {
        let (acknowledged, _) = timed(|| ask(&mut connection, &revocation(&node_name(number)), 204));
        if done < count {
            samples.push((Figure::Revoke, acknowledged));
        } else {
            let (fetched, crl) = timed(|| ask(&mut connection, &get(CRL), 200));
            samples.push((Figure::RevokeAndFetch, acknowledged + fetched));
            crls.push((&victims[..=done], crl));
        }
    }
    for (revoked, crl) in crls {
        let listed = Crl::from_pem(&crl.text()).serials();
        assert!(revoked.iter().all(|&number| listed.binary_search(&serial(number)).is_ok()), "a revocation is missing");
    }
    samples
}

#[derive(Deserialize)]
struct Status<'a> {
    name: &'a str,
}

fn listing(server: &Server) -> f64 {
    let mut connection = server.connect_as_admin();
    let (seconds, answer) = timed(|| ask(&mut connection, &get("certificate_statuses/any_key"), 200));
    let statuses: Vec<Status> = serde_json::from_slice(&answer.body).expect("a list of statuses");
    let names: BTreeSet<_> = statuses.iter().map(|status| status.name).collect();
    assert!((0..server.estate.certificates).all(|number| names.contains(&*node_name(number))), "a node is not listed");
    seconds
}
