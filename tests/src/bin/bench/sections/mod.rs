//! The parts of the report. Each holds its own targets.

mod interfaces;
mod postgres;
mod scale;
mod storm;
mod versus;

use crate::plan::Plan;

pub struct Section {
    pub name: &'static str,
    pub about: &'static str,
    pub by_default: bool,
    pub run: fn(&Plan),
}

pub const SECTIONS: &[Section] = &[
    Section {
        name: "versus",
        about: "beside Puppet Server (needs puppetserver)",
        by_default: true,
        run: versus::beside,
    },
    Section { name: "alone", about: "the same work without Puppet Server", by_default: false, run: versus::alone },
    Section { name: "scale", about: "ten times the estate", by_default: true, run: scale::tenfold },
    Section { name: "million", about: "a hundred times the estate", by_default: false, run: scale::hundredfold },
    Section { name: "postgres", about: "replicas (needs PostgreSQL)", by_default: true, run: postgres::run },
    Section { name: "storm", about: "reads in a storm; a hanging legacy CA", by_default: true, run: storm::run },
    Section { name: "interfaces", about: "the API, CLI and dashboard", by_default: true, run: interfaces::run },
];
