//! Delays: of reads and probes while many agents enrol, and of an enrolment while the legacy CA hangs.

use std::net::TcpListener;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use certs_fixtures::{Cadir, Request};
use pupca_tests::{Call, Pupca, in_parallel};

use crate::estate::{Estate, node_name};
use crate::plan::Plan;
use crate::report::{Target, Unit, grouped, heading, judged_row, progress, row, table};
use crate::requests::{self, Prepared};
use crate::server::Server;
use crate::timing::{median, quantile, shared_out, timed, worst};
use crate::wire::{ask, get};
use crate::work::Enrolment;

const PROBES: [&str; 4] = [
    "GET certificate, kept alive",
    "GET certificate, new connection",
    "`/status/v1/simple`, new connection",
    "`/readyz`, new connection",
];
const PROBE_PAUSE: Duration = Duration::from_millis(10);

pub fn run(plan: &Plan) {
    let (estate, requests) = (Estate::new(plan.estate, plan.key_type), requests::prepared(plan));
    let mut pupca = Pupca::empty();
    pupca.args = ["--ops-listen", "127.0.0.1:0"].map(String::from).into();
    let server = Server::adopting(&estate, pupca);
    progress("enrolling in storms");
    let batches = requests.chunks(requests.len() / plan.storms.len());
    let storms: Vec<_> =
        plan.storms.iter().zip(batches).map(|(&agents, batch)| storm(&server, agents, batch)).collect();

    let each = grouped(requests.len() / plan.storms.len());
    heading("During an enrolment storm", format_args!("In each storm, {each} agents enrol on {}.", estate.describe()));
    table(&["Work", "Agents at once", "Samples", "Median", "Slowest", "p99", "Target", "Met"]);
    for (agents, (_, probes)) in plan.storms.iter().zip(&storms) {
        for (label, samples) in PROBES.iter().zip(probes) {
            let [middle, slowest, p99] = [0.5, 1.0, 0.99].map(|share| quantile(samples.iter().copied(), share));
            let times = [middle, slowest, p99].map(|time| Unit::Seconds.show(time));
            let counts = [*agents, samples.len()].map(grouped);
            row(label, counts.into_iter().chain(times).chain(Target::within(0.025).judge(p99)));
        }
    }
    let rates: Vec<_> = storms.iter().map(|(rate, _)| Unit::PerSecond.show(*rate)).collect();
    println!("\nThe storms ran at {} enrolments per second.", rates.join(" and "));
    drop(server);
    hanging_legacy(plan);
}

/// Enrolments per second, and the times that each of [`PROBES`] took meanwhile.
fn storm(server: &Server, agents: usize, requests: &[Prepared]) -> (f64, Vec<Vec<f64>>) {
    let (enrolment, is_over) = (Enrolment::new(server), AtomicBool::new(false));
    let (seconds, certificates, probes) = std::thread::scope(|scope| {
        let probes = scope.spawn(|| in_parallel(PROBES.len(), |kind| probe(server, kind, &is_over)));
        let enrol = || shared_out(agents, requests.len(), |number| enrolment.run(number, &requests[number]));
        let enrolled = scope.spawn(move || timed(enrol)).join();
        is_over.store(true, Ordering::Relaxed);
        let (seconds, certificates) = enrolled.expect("every agent enrols");
        (seconds, certificates, probes.join().expect("every probe is answered"))
    });
    requests.iter().zip(certificates).for_each(|(request, certificate)| request.check(&certificate));
    (requests.len() as f64 / seconds, probes)
}

fn probe(server: &Server, kind: usize, is_over: &AtomicBool) -> Vec<f64> {
    let (mut kept_alive, ops, mut samples) = (server.connect(0), server.replicas()[0].ops(), Vec::new());
    while samples.is_empty() || !is_over.load(Ordering::Relaxed) {
        std::thread::sleep(PROBE_PAUSE);
        let name = node_name(fastrand::usize(..server.estate.certificates));
        let (certificate, look_up) = (server.estate.certificate(&name), get(&format!("certificate/{name}")));
        let (seconds, _) = timed(|| match kind {
            0 => ask(&mut kept_alive, &look_up, 200).says(&certificate),
            1 => ask(&mut server.connect(0), &look_up, 200).says(&certificate),
            2 => ask(&mut server.connect(0), &Call::new("GET", "/status/v1/simple"), 200).says("running"),
            _ => ops.get("/readyz").expect(200),
        });
        samples.push(seconds);
    }
    samples
}

fn hanging_legacy(plan: &Plan) {
    progress("enrolling while the legacy CA hangs");
    let mut pupca = Pupca::autosigning();
    let enrol = |pupca: &Pupca, number| {
        let request = Request::new(node_name(number));
        timed(|| pupca.enrol(&request)).0
    };
    let usual = median((0..5).map(|number| enrol(&pupca, number)));
    // The kernel accepts connections for it, and nothing ever answers them.
    let legacy = TcpListener::bind("127.0.0.1:0").expect("a loopback port");
    let url = format!("https://{}", legacy.local_addr().expect("its address"));
    let bundle = pupca.file("legacy.pem", Cadir::two_tier().bundle());
    pupca.restart_with(&["--autosign", "all", "--legacy-url", &url, "--legacy-ca", &bundle]);
    let slowest = worst((5..5 + 4 * plan.rounds).map(|number| {
        std::thread::sleep(Duration::from_millis(500));
        enrol(&pupca, number)
    }));
    heading("While the legacy CA hangs", "`--legacy-url` names a server that accepts connections and never answers.");
    table(&["Work", "Time", "Target", "Met"]);
    judged_row("The longest delay of an enrolment", (slowest - usual).max(0.0), Unit::Seconds, Target::within(2.0));
}
