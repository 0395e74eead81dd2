//! The same work on a larger estate.

use certs_fixtures::KeyType;
use pupca_tests::Pupca;

use crate::estate::Estate;
use crate::plan::Plan;
use crate::report::{MIB, Target, Unit, grouped, heading, row, table};
use crate::server::Server;
use crate::work::{Figure, measure};

/// How much dearer work may get, if it should not depend on the estate's size.
const SLACK: f64 = 1.25;

pub fn tenfold(plan: &Plan) {
    compare(plan, "Ten times the estate", 10, plan.key_type, |figure| match figure {
        Figure::EnrolmentCpuWithoutCrl | Figure::LookUpCpu | Figure::Revoke => Target::AtMost(SLACK, Unit::Times),
        Figure::List => Target::AtMost(10.0 * SLACK, Unit::Times),
        Figure::Memory => Target::AtMost(100.0 * MIB, Unit::Bytes),
        Figure::StartAfterCrash => Target::within(3.0),
        Figure::Adoption => Target::within(30.0),
        _ => Target::None,
    });
}

/// Under a P-256 CA, because a million RSA-4096 signatures take half an hour of CPU.
pub fn hundredfold(plan: &Plan) {
    compare(plan, "A hundred times the estate", 100, KeyType::P256, |_| Target::None);
}

fn compare(plan: &Plan, title: &str, factor: usize, key_type: KeyType, target: fn(Figure) -> Target) {
    let estates = [plan.estate, factor * plan.estate].map(|certificates| Estate::new(certificates, key_type));
    let [small, large] = measure(plan, estates.each_ref().map(|estate| Server::adopting(estate, Pupca::empty())));
    heading(title, format_args!("The same work on {}, and on {}.", estates[0].describe(), estates[1].describe()));
    table(&["Work", &grouped(estates[0].certificates), &grouped(estates[1].certificates), "Ratio", "Target", "Met"]);
    for (&figure, &value) in &large {
        let ((label, unit), ratio, target) = (figure.describe(), value / small[&figure], target(figure));
        let verdict = target.judge(if matches!(target, Target::AtMost(_, Unit::Times)) { ratio } else { value });
        row(label, [unit.show(small[&figure]), unit.show(value), Unit::Times.show(ratio)].into_iter().chain(verdict));
    }
}
