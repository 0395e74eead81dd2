//! The dashboard's pages, in front of a running server.

use pupca_tests::{Client, PATIENCE, Process, poll, read};

use super::{Site, Timing};
use crate::report::Target;
use crate::timing::timed;

/// A page, and a fragment of it when it is right.
const PAGES: &[(&str, &str)] = &[
    ("/", "queue"),
    ("/roles", "queue"),
    ("/nodes", "node0000000."),
    ("/nodes?q={node}", "name={node}"),
    ("/nodes?verdict=unsafe&role=web", "node0000007."),
    ("/nodes?sort=expiry", "name=node0"),
    ("/held", "waiting0."),
    ("/expiry", "name=node0"),
    ("/history", "name=waiting"),
    ("/node?name={node}", "{serial}"),
];

pub fn time(site: &Site) -> Vec<Timing> {
    let (pupca, log) = (&site.migrated.pupca, site.migrated.pupca.path("dashboard.log"));
    let mut dashboard = Process::start(&mut pupca.command(&["dashboard"]), &log, &log);
    let announced = || {
        let printed = read(&log);
        assert!(dashboard.exited().is_none(), "the dashboard stopped: {printed}");
        let (port, secret) = printed.split_once("http://127.0.0.1:")?.1.split_once("/\n")?.0.split_once('/')?;
        Some((Client::http(port.parse().ok()?), secret.to_owned()))
    };
    let (browser, secret) = poll(PATIENCE, announced).unwrap_or_else(|| panic!("no dashboard: {}", read(&log)));
    let load = |&(page, fragment): &(&str, &str)| {
        let seconds = site.sample(site.rounds, |_| {
            let (seconds, answer) = timed(|| browser.get(&site.fill(&format!("/{secret}{page}"))));
            site.check(page, &answer.expect(200).body, fragment);
            seconds
        });
        (page.to_owned(), seconds, Target::within(0.3))
    };
    PAGES.iter().map(load).collect()
}
