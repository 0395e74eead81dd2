//! Replicas on PostgreSQL, what both back ends must do alike, and the operations port.

mod chaos;
mod joining;
mod ops;
mod outage;
mod site;
mod store;
#[path = "../faults/workload.rs"]
#[expect(dead_code, reason = "the fault tests use the rest")]
mod workload;
