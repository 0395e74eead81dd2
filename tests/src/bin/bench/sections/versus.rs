//! pupca and Puppet Server on the same cadir and the same work.

use pupca_tests::Pupca;

use crate::cryptography::Floor;
use crate::estate::Estate;
use crate::plan::Plan;
use crate::report::{MIB, Target, Unit, heading, row, table};
use crate::server::Server;
use crate::work::{CLIENTS, Figure, Figures, measure};

/// How many times better than Puppet Server.
const RATIOS: [(Figure, f64); 7] = [
    (Figure::EnrolmentCpu, 28.0),
    (Figure::Enrolments, 15.0),
    (Figure::PollCpu, 30.0),
    (Figure::LookUps, 30.0),
    (Figure::Revoke, 15.0),
    (Figure::RevokeAndFetch, 5.0),
    (Figure::List, 100.0),
];
const OVER_CRYPTOGRAPHY: Target = Target::AtMost(1.5, Unit::Times);

pub fn beside(plan: &Plan) {
    let estate = Estate::new(plan.estate, plan.key_type);
    let floor = Floor::measure(&estate.issuer());
    let [pupca, puppet] = measure(plan, [Server::adopting(&estate, Pupca::empty()), Server::puppet(&estate)]);
    let fairness = "Puppet Server has its package's heap and logs, and the full JIT. Its memory and start include its \
                    compiler, with one JRuby.";
    heading("Beside Puppet Server", format_args!("{} {fairness}", method(plan, &estate)));
    report(&pupca, &puppet, &floor);
}

pub fn alone(plan: &Plan) {
    let estate = Estate::new(plan.estate, plan.key_type);
    let floor = Floor::measure(&estate.issuer());
    let [pupca] = measure(plan, [Server::adopting(&estate, Pupca::empty())]);
    heading("pupca alone", method(plan, &estate));
    report(&pupca, &Figures::new(), &floor);
}

fn method(plan: &Plan, estate: &Estate) -> String {
    format!(
        "The estate is {}. An enrolment is four TLS connections and four requests, with a key of its own, X25519, no \
         resumption and no compression, {CLIENTS} at a time. Look-ups are for random names. Revocations come one at a \
         time on an open connection. Each figure is the median of {} rounds, after warming up.",
        estate.describe(),
        plan.rounds
    )
}

fn report(pupca: &Figures, puppet: &Figures, floor: &Floor) {
    table(&["Work", "Puppet Server", "pupca", "Ratio", "Target", "Met"]);
    for (figure, &ours) in pupca {
        let ((label, unit), theirs) = (figure.describe(), puppet.get(figure).copied());
        let ratio = theirs.map(|theirs| if matches!(unit, Unit::PerSecond) { ours / theirs } else { theirs / ours });
        let ratio = ratio.filter(|_| !matches!(figure, Figure::GeneratorCpu | Figure::WrkCpu));
        let verdict = match (figure, RATIOS.iter().find(|(each, _)| each == figure).zip(ratio)) {
            (Figure::Memory, _) => Target::AtMost(30.0 * MIB, unit).judge(ours),
            (Figure::Start, _) => Target::within(0.08).judge(ours),
            (_, Some(((_, least), ratio))) => Target::AtLeast(*least, Unit::Times).judge(ratio),
            (_, None) => Target::None.judge(ours),
        };
        let cells =
            [theirs.map(|theirs| unit.show(theirs)), Some(unit.show(ours)), ratio.map(|by| Unit::Times.show(by))];
        row(label, cells.map(Option::unwrap_or_default).into_iter().chain(verdict));
    }
    let over = |figures: &Figures| figures.get(&Figure::EnrolmentCpu).map(|cpu| cpu / floor.enrolment());
    let cells = [over(puppet), over(pupca), None].map(|by| by.map(|by| Unit::Times.show(by)).unwrap_or_default());
    let verdict = OVER_CRYPTOGRAPHY.judge(pupca[&Figure::EnrolmentCpu] / floor.enrolment());
    row("Server CPU per enrolment, over the bare cryptography", cells.into_iter().chain(verdict));

    let [whole, handshake, verification, signature] =
        [floor.enrolment(), floor.handshake, floor.verification, floor.signature].map(|time| Unit::Seconds.show(time));
    println!(
        "\nThe bare cryptography took {whole}: the server's side of four handshakes at {handshake} each, a verification \
         at {verification} and a signature at {signature}."
    );
}
