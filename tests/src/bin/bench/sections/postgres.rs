//! Replicas that share a journal in PostgreSQL.

use std::time::Duration;

use certs_fixtures::Crl;
use pupca_tests::postgres::Postgres;
use pupca_tests::{PATIENCE, Pupca, arg, poll};

use crate::estate::{Estate, node_name};
use crate::plan::Plan;
use crate::report::{Target, Unit, grouped, heading, judged_row, progress, row, table};
use crate::server::Server;
use crate::timing::{median, timed, worst};
use crate::wire::{CRL, Dialler, ask, get};
use crate::work::{measure, revocation};

pub fn run(plan: &Plan) {
    let (postgres, estate) = (Postgres::running(), Estate::new(plan.estate, plan.key_type));
    let [one, two] = measure(plan, [1, 2].map(|replicas| cluster(&postgres, &estate, replicas).0));
    let large = Estate::new(10 * plan.estate, plan.key_type);
    let (server, joined) = cluster(&postgres, &large, 2);
    progress("revoking across replicas");
    let delays: Vec<_> = (0..plan.revocations_per_round).map(|number| enforcement(&server, number)).collect();

    let method = "PostgreSQL has its default settings and shares the cores. CPU is the sum over the replicas, without \
                  the database's; memory is the larger replica's.";
    heading("On PostgreSQL", format_args!("The same work on {}. {method}", estate.describe()));
    table(&["Work", "One replica", "Two replicas"]);
    for (figure, &value) in &one {
        let (label, unit) = figure.describe();
        row(label, [unit.show(value), unit.show(two[figure])]);
    }
    table(&[&format!("On {} certificates", grouped(large.certificates)), "Time", "Target", "Met"]);
    judged_row("Adopt the cadir", server.adoption.expect("an adoption"), Unit::Seconds, Target::within(30.0));
    judged_row("A new replica is ready", joined, Unit::Seconds, Target::within(15.0));
    let label = "From sending a revocation until the other replica enforces it";
    judged_row(&format!("{label}, median"), median(delays.clone()), Unit::Seconds, Target::None);
    judged_row(&format!("{label}, slowest of {}", delays.len()), worst(delays), Unit::Seconds, Target::within(1.0));
}

/// Replicas on a new database, and the seconds that the last to join took.
fn cluster<'a>(postgres: &Postgres, estate: &'a Estate, replicas: usize) -> (Server<'a>, f64) {
    let (url, key) = (postgres.database(), arg(estate.cadir().join("ca_key.pem")));
    let replica = || Pupca::empty().with_env("PUPCA_DATABASE_URL", &url);
    let mut server = Server::adopting(estate, replica());
    let joined = (1..replicas).fold(0.0, |_, _| server.add(replica().with_env("PUPCA_CA_KEY", &key)));
    (server, joined)
}

/// Until the second replica refuses the certificate on a connection that is open already, and lists it in its CRL.
fn enforcement(server: &Server, number: usize) -> f64 {
    let (first, second) = (&server.replicas()[0], &server.replicas()[1]);
    let name = node_name(server.estate.certificates + number);
    let victim = first.enrol(&name);
    let mut connection = Dialler::new(&server.estate.issuer().cert, Some(victim.clone())).connect(second.port());
    ask(&mut connection, &get("expirations"), 200);
    let mut admin = server.connect_as_admin();
    let (seconds, crl) = timed(|| {
        ask(&mut admin, &revocation(&name), 204);
        let is_refused = || (connection.send(&get("expirations")).expect("an answer").status == 403).then_some(());
        poll(PATIENCE, is_refused).expect("the other replica refuses the certificate");
        ask(&mut connection, &get(CRL), 200)
    });
    assert!(Crl::from_pem(&crl.text()).revokes(&victim.cert), "the other replica's CRL lacks {name}");
    // Lets both fall idle, as they are when a real revocation comes.
    std::thread::sleep(Duration::from_millis(50));
    seconds
}
