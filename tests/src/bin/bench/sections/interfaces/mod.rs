//! Every API query, dashboard page and command, on a small estate and a large one.

mod api;
mod commands;
mod dashboard;

use std::sync::atomic::{AtomicUsize, Ordering};

use certs_fixtures::Request;

use crate::estate::node_name;
use crate::migrated::{self, Migrated};
use crate::plan::Plan;
use crate::report::{Target, Unit, grouped, heading, progress, row, table};
use crate::timing::median;

const SMALL: usize = 100;

/// A label, the seconds that it took, and its target.
type Timing = (String, f64, Target);
type Timer = fn(&Site) -> Vec<Timing>;

/// A migrated estate, and the values that the lists' `{placeholders}` have in it.
struct Site {
    migrated: Migrated,
    values: Vec<(&'static str, String)>,
    rounds: usize,
    requests: AtomicUsize,
}

pub fn run(plan: &Plan) {
    let sites = [SMALL, 10 * plan.estate].map(|nodes| Site::new(Migrated::serve(nodes), plan.rounds));
    let method = "A change to the CA comes before each sample, so that no answer is one kept from before. \
                  Each query includes its own TLS connection. \
                  `{node}` is the last node, `{middle}` the middle one.";
    let parts: [(&str, Timer); 3] =
        [("API query", api::time), ("Command", commands::time), ("Dashboard page", dashboard::time)];
    heading("The API, the dashboard and the commands", format_args!("{} {method}", migrated::METHOD));
    for (title, time) in parts {
        progress(format_args!("timing each {title}"));
        // The commands leave a backup and a whole cadir for the kernel to write out.
        rustix::fs::sync();
        let [small, large] = sites.each_ref().map(time);
        let sizes = sites.each_ref().map(|site| format!("{} nodes", grouped(site.migrated.nodes)));
        table(&[title, &sizes[0], &sizes[1], "Target", "Met"]);
        for ((label, small, target), (_, large, _)) in small.into_iter().zip(large) {
            let times = [small, large].map(|time| Unit::Seconds.show(time));
            row(&format!("`{label}`"), times.into_iter().chain(target.judge(small.max(large))));
        }
    }
}

impl Site {
    fn new(migrated: Migrated, rounds: usize) -> Self {
        let node = node_name(migrated.nodes - 1);
        let current = &migrated.pupca.node(&node)["current"];
        let text = |field: &str| current[field].as_str().expect("a certificate").to_owned();
        let values = vec![
            ("{node}", node),
            ("{middle}", node_name(migrated.nodes / 2)),
            ("{serial}", text("serial")),
            ("{fingerprint}", text("fingerprint")),
            ("{legacy}", pupca_tests::arg(&migrated.legacy)),
        ];
        Self { migrated, values, rounds, requests: AtomicUsize::new(0) }
    }

    fn fill(&self, template: &str) -> String {
        self.values.iter().fold(template.to_owned(), |text, (placeholder, value)| text.replace(placeholder, value))
    }

    /// The median of `sample`. Each follows a new request, which is held for its alt name, and is given its name.
    fn sample(&self, rounds: usize, sample: impl Fn(&str) -> f64) -> f64 {
        median((0..rounds).map(|_| {
            let name = format!("waiting{}.example.com", self.requests.fetch_add(1, Ordering::Relaxed));
            self.migrated.pupca.client().submit(&Request::new(&name).alt_names([format!("alias.{name}")])).expect(400);
            sample(&name)
        }))
    }

    /// Asserts that an answer holds the fragment that shows it to be the right one.
    fn check(&self, label: &str, answer: &[u8], fragment: &str) {
        let (answer, fragment) = (String::from_utf8_lossy(answer), self.fill(fragment));
        assert!(answer.contains(&fragment), "no {fragment:?} in the answer to {label}:\n{answer:.2000}");
    }
}
