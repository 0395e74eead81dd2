//! The API's queries, asked by a reader over TLS. Filters that match little or nothing are the worst case.

use pupca_tests::Call;

use super::{Site, Timing};
use crate::report::Target;
use crate::timing::timed;
use crate::wire::ask;

const NOTHING: &str = r#""items":[]"#;
const FIRST: &str = "node0000000.";

/// A path below `/api/v1/`, with the body of a POST after a space, and a fragment of the right answer.
const QUERIES: &[(&str, &str)] = &[
    ("nodes", FIRST),
    ("nodes?limit=1000", FIRST),
    ("nodes?cursor={middle}", "\"proven\""),
    ("nodes?order=expiry", "\"proven\""),
    ("nodes?order=expiry&verdict=unsafe&limit=1000", "legacy-revoked"),
    ("nodes?state=requested", "waiting0."),
    ("nodes?state=revoked", NOTHING),
    ("nodes?name=*nowhere*", NOTHING),
    ("nodes?extension=pp_role%3Dweb", FIRST),
    ("nodes?extension=pp_role%3Dnone", NOTHING),
    ("nodes?expires_within=30d", NOTHING),
    ("nodes?side=legacy", NOTHING),
    ("nodes?continuity=unproven&name=node*", NOTHING),
    ("nodes?verdict=unsafe&limit=1000", "probe-failed"),
    ("nodes?reason=flapping", NOTHING),
    ("nodes?compiler=true", NOTHING),
    ("nodes?unseen_for=30d", NOTHING),
    ("nodes/{node}", "{serial}"),
    ("nodes/{node}/certificates", "{serial}"),
    ("certificates?serial={serial}", "{node}"),
    ("certificates?fingerprint={fingerprint}", "{node}"),
    (r#"select {"names":["{node}","*nowhere*"]}"#, "{serial}"),
    ("summary", "probe-failed"),
    ("summary?extension=pp_role%3Dweb", "\"web\""),
    ("history", "ca-installed"),
    ("history?order=newest&limit=1000", "waiting0."),
    ("history?name={node}", "{serial}"),
    ("history?kind=cleaned", NOTHING),
    ("history?actor=cert:nobody", NOTHING),
    ("history?since=2100-01-01T00:00:00Z", NOTHING),
    ("legacy", "can_retire"),
    (r#"migrate-check {"limit":1000}"#, FIRST),
    ("ca", "crl_number"),
    ("tokens", "[]"),
    ("openapi.json", "/api/v1/nodes"),
];

pub fn time(site: &Site) -> Vec<Timing> {
    let pupca = &site.migrated.pupca;
    let reader = pupca.client_as(&pupca.generate("reader", &["--role", "reader"]));
    let query = |&(query, fragment): &(&str, &str)| {
        let path = site.fill(&format!("/api/v1/{query}"));
        let call = match path.split_once(' ') {
            Some((path, body)) => Call::new("POST", path).body("application/json", body),
            None => Call::new("GET", &path),
        };
        let seconds = site.sample(site.rounds, |_| {
            let (seconds, answer) = timed(|| ask(&mut reader.connect().expect("a connection"), &call, 200));
            site.check(query, &answer.body, fragment);
            seconds
        });
        (query.to_owned(), seconds, Target::within(0.1))
    };
    let mut timings: Vec<_> = QUERIES.iter().map(query).collect();
    // Later scrapes reuse the first one's count.
    let (seconds, _) = timed(|| pupca.ops().get("/metrics").expect(200).says("pupca_nodes"));
    timings.push(("/metrics".to_owned(), seconds, Target::None));
    timings
}
