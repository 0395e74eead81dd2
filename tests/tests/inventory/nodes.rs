//! Listing, filtering, paging and counting nodes, and finding certificates.

use crate::{column, estate};
use certs_fixtures::{Cadir, Cert, DAY, Keys, Leaf, Request};
use pupca_tests::{Client, Pupca};
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};

fn seconds(time: &Value) -> Option<i64> {
    Some(time.as_str()?.parse::<jiff::Timestamp>().unwrap().as_second())
}

fn expiry(node: &Value) -> Option<i64> {
    seconds(&node["current"]["not_after"]).filter(|_| node["current"]["revoked"] == false)
}

fn extension<'a>(node: &'a Value, name: &str) -> &'a Value {
    let holder = ["current", "legacy", "request"].into_iter().find(|side| !node[side].is_null()).unwrap();
    &node[holder]["extensions"][name]
}

/// Every page of a listing. `between` is told each page's names before the next is asked for.
fn walk(client: &Client, query: &str, mut between: impl FnMut(&[String])) -> Vec<String> {
    let (mut names, mut cursor) = (Vec::new(), String::new());
    loop {
        let page = client.get(&format!("/api/v1/nodes?{query}&cursor={cursor}")).expect(200).json();
        let these = column(&page["items"], "certname");
        between(&these);
        names.extend(these);
        let Some(next) = page["next"].as_str() else { return names };
        cursor = next.into();
    }
}

#[test]
fn each_filter_selects_the_same_nodes_in_the_api_the_summary_and_the_cli() {
    let pupca = estate().serving(&[]);
    let (nodes, now) = (pupca.nodes(), pupca.now());
    assert_eq!(nodes.len(), 500);
    let check = |query: &str, wanted: &dyn Fn(&Value) -> bool| {
        let expected = column(&nodes.iter().filter(|node| wanted(node)).cloned().collect(), "certname");
        assert!((1..500).contains(&expected.len()), "{query} tells nothing apart");
        assert_eq!(walk(&pupca.admin(), &format!("{query}&limit=90"), |_| ()), expected, "{query}");
        assert_eq!(pupca.admin().get(&format!("/api/v1/summary?{query}")).json()["nodes"], expected.len(), "{query}");
        let flag = |pair: &str| match pair.split_once('=').unwrap() {
            ("compiler", _) => "--compilers".into(),
            (name, value) => format!("--{}={value}", name.replace('_', "-")),
        };
        let listed = pupca_tests::run(pupca.command(&["list", "--json"]).args(query.split('&').map(flag)));
        assert_eq!(column(&listed.success().json(), "certname"), expected, "{query}");
    };
    for (field, values) in [
        ("state", &["requested", "signed", "revoked", "legacy-only"][..]),
        ("side", &["legacy", "current"]),
        ("continuity", &["proven", "unproven", "none"]),
    ] {
        values.iter().for_each(|value| check(&format!("{field}={value}"), &|node| node[field] == *value));
    }
    for verdict in ["safe", "unverified", "unsafe", "not-migrated", "not-applicable"] {
        check(&format!("verdict={verdict}"), &|node| node["rollback"]["verdict"] == verdict);
    }
    for code in ["legacy-revoked", "probe-failed", "key-conflict", "silent", "legacy-expiring"] {
        check(&format!("reason={code}"), &|node| column(&node["rollback"]["reasons"], "code").contains(&code.into()));
    }
    let name = |node: &Value| node["certname"].as_str().unwrap().to_owned();
    check("name=web*", &|node| name(node).starts_with("web"));
    check("name=*.FRA.example.com", &|node| name(node).contains(".fra."));
    check("name=compiler-?", &|node| name(node).starts_with("compiler-"));
    check("name=alice", &|node| name(node) == "alice");
    check("extension=pp_role=db", &|node| extension(node, "pp_role") == "db");
    check("extension=1.3.6.1.4.1.34380.1.1.13=lb", &|node| extension(node, "pp_role") == "lb");
    check("extension=pp_role=web,pp_datacenter=ams&side=current", &|node| {
        extension(node, "pp_role") == "web" && extension(node, "pp_datacenter") == "ams" && node["side"] == "current"
    });
    check("expires_within=30d", &|node| expiry(node).is_some_and(|at| at <= now + 30 * DAY));
    let edge = &pupca.node("db005.nyc.example.com")["current"]["not_after"];
    let (text, edge) = (edge.as_str().unwrap(), seconds(edge).unwrap());
    check(&format!("expires_after={text}"), &|node| expiry(node).is_some_and(|at| at >= edge));
    check(&format!("expires_before={text}"), &|node| expiry(node).is_some_and(|at| at < edge));
    check("compiler=true", &|node| name(node).starts_with("compiler-"));
    check("unseen_for=5h", &|node| seconds(&node["check_in"]["last_seen"]).is_some_and(|at| at < now - 5 * 3600));
}

#[test]
fn the_summary_counts_what_the_example_did() {
    let summary = estate().cli(&["summary", "--json"]).success().json();
    let verdicts = json!({"safe": 223, "unverified": 33, "unsafe": 17, "not-migrated": 222, "not-applicable": 5});
    assert_eq!(summary["verdicts"], verdicts);
    // Of 140, 98 tried: one is held, one is revoked here, and five went back.
    assert_eq!(summary["roles"]["web"]["moved"], 92);
    assert_eq!(summary["roles"]["mail"]["remaining"], 16);
    assert_eq!(summary["held"]["alt-names"], 2);
    let expiring: u64 =
        summary["expiries"].as_object().unwrap().values().map(|due| due["current"].as_u64().unwrap()).sum();
    assert_eq!(summary["states"]["signed"], expiring);
}

#[test]
fn a_query_that_is_not_understood_is_an_error() {
    let pupca = Pupca::autosigning();
    pupca.enrol("web1");
    for (query, named) in [
        ("nodes?status=signed", "status"),
        ("nodes?state=sgned", "sgned"),
        ("nodes?state=", "requested"),
        ("nodes?name=", "certname"),
        ("nodes?state=signed&state=revoked", "duplicate"),
        ("nodes?extension=pp_rolle=web", "pp_rolle"),
        ("nodes?extension=web", "pp_role=web"),
        ("nodes?expires_within=soon", "duration"),
        ("nodes?limit=0", "1 to 1000"),
        ("nodes?limit=1001", "1 to 1000"),
        ("nodes?order=expiry&cursor=web1", "cursor"),
        ("nodes?wait=1", "wait"),
        ("summary?limit=1", "limit"),
        ("history?certname=web1", "certname"),
        ("history?wait=61", "at most 60"),
        ("certificates", "serial or a fingerprint"),
        ("tokens?name=web1", "takes no query"),
        ("nodes/web1/certificates?state=revoked", "takes no query"),
    ] {
        let answer = pupca.admin().get(&format!("/api/v1/{query}")).expect(400).says(named);
        assert_eq!(answer.header("content-type"), Some("application/problem+json"));
    }
    pupca.admin().post_json("/api/v1/select", json!({"filter": {"role": "web"}})).expect(400).says("role");
    pupca.admin().post_json("/api/v1/revoke?dry_run=true", json!({"names": ["web1"]})).expect(400);
    pupca.admin().post_json("/api/v1/revoke", json!({"names": ["web1"], "dry_run": true})).expect(400);
    pupca.admin().post_json("/api/v1/revoke", json!([["web1"]])).expect(400).says("an object");
    assert_eq!(pupca.node("web1")["state"], "signed");
}

#[test]
fn paging_neither_repeats_nor_skips_a_node_that_stays() {
    let pupca = Pupca::autosigning();
    let (client, admin) = (pupca.client(), pupca.admin());
    let stayers: Vec<_> = (0..60).map(|number| format!("n{number:02}")).collect();
    stayers.iter().for_each(|name| _ = client.enrol(name.as_str()));
    let clean = |names: &[String]| admin.post_json("/api/v1/clean", json!({"names": names})).expect(200);

    for order in ["name", "expiry"] {
        (0..60).step_by(2).for_each(|number| _ = client.enrol(format!("n{number:02}-by-{order}").as_str()));
        let (done, mut pages) = (AtomicBool::new(false), 0);
        let seen = std::thread::scope(|scope| {
            scope.spawn(|| {
                for turn in (0..300).take_while(|_| !done.load(Ordering::Relaxed)) {
                    let name = format!("n{:02}-passing", turn * 7 % 60);
                    client.enrol(name.as_str());
                    clean(&[name]);
                }
            });
            // Each page's other nodes go, often the cursor's own among them, and one arrives behind the cursor.
            let seen = walk(&admin, &format!("limit=4&order={order}"), |page| {
                clean(&page.iter().filter(|name| name.contains("-by-")).cloned().collect::<Vec<_>>());
                pages += 1;
                client.enrol(format!("a{pages}-{order}").as_str());
            });
            done.store(true, Ordering::Relaxed);
            seen
        });
        assert!(pages > 15, "{pages} pages");
        let mut stayed: Vec<_> = seen.into_iter().filter(|name| !name.contains('-')).collect();
        stayed.sort();
        assert_eq!(stayed, stayers, "by {order}");
    }
}

#[test]
fn expiry_order_is_soonest_first_however_it_is_asked_for() {
    let pupca = estate().serving(&[]);
    let mut nodes: Vec<_> = pupca.nodes().into_iter().filter(|node| expiry(node).is_some()).collect();
    nodes.sort_by_key(expiry);
    let expected = column(&nodes.into(), "certname");
    assert_eq!(walk(&pupca.admin(), "order=expiry&limit=50", |_| ()), expected);
    let list =
        |args: &[&str]| column(&pupca.cli(&[&["list", "--json", "--sort=expiry"], args].concat()).json(), "certname");
    assert_eq!(list(&[]), expected);
    assert_eq!(list(&["--limit=3"]), expected[..3]);
    assert_eq!(list(&["web*", "alice", "puppetdb*", "--limit=2"]), ["puppetdb.example.com", "alice"]);
}

#[test]
fn a_scan_that_several_cores_share_finds_orders_and_counts_every_node() {
    const NODES: usize = 4_500;
    let (mut cadir, mut random, now) = (Cadir::two_tier(), fastrand::Rng::with_seed(7), certs_fixtures::now());
    // Few different expiries, so that every page ends among ties.
    let mut nodes: Vec<_> = (0..NODES)
        .map(|number| (now + random.i64(1..20) * DAY, format!("n{number:04}.test"), random.u8(..9)))
        .collect();
    for (expiry, name, role) in &nodes {
        cadir.issue(Leaf::new(name).valid(now - DAY, *expiry).extension("pp_role", &format!("r{role}")));
    }
    let pupca = Pupca::adopt(&cadir, &[]);
    let (client, ours) = (pupca.admin(), "name=n*");
    let names = |nodes: &[(i64, String, u8)], wanted: fn(u8) -> bool| -> Vec<_> {
        nodes.iter().filter(|(.., role)| wanted(*role)).map(|(_, name, _)| name.clone()).collect()
    };
    let of_one_role = names(&nodes, |role| role == 3);
    assert_eq!(walk(&client, "extension=pp_role=r3&limit=400", |_| ()), of_one_role);

    let summary = client.get(&format!("/api/v1/summary?{ours}")).expect(200).json();
    assert_eq!([&summary["nodes"], &summary["states"]["signed"]], [NODES; 2]);
    assert_eq!(summary["roles"]["r3"]["sides"]["current"], of_one_role.len());

    nodes.sort();
    assert_eq!(walk(&client, &format!("{ours}&order=expiry&limit=700"), |_| ()), names(&nodes, |_| true));
}

#[test]
fn the_cli_reads_past_the_apis_largest_page() {
    let (pupca, mut legacy) = (Pupca::serve(&[]), Cadir::two_tier());
    let (names, key): (Vec<_>, _) =
        ((0..1100).map(|number| format!("n{number:04}")).collect(), certs_fixtures::Key::p256());
    names.iter().for_each(|name| _ = legacy.issue(Leaf::new(name).key(&key)));
    pupca.cli(&["legacy", "import", &pupca.file("legacy.tar.gz", legacy.tarball(Keys::Omitted))]).success();
    let listed = |args: &[&str]| column(&pupca.cli(&[args, &["--json"]].concat()).success().json(), "certname");
    assert_eq!(listed(&["list"]), names);
    assert_eq!(listed(&["list", "--limit=1001"]), names[..1001]);
    assert_eq!(listed(&["list", "--file", &pupca.file("names", names[..1050].join("\n"))]), names[..1050]);
    assert_eq!(listed(&["history", "--kind=legacy-seen"]).into_iter().collect::<BTreeSet<_>>().len(), 1100);
}

#[test]
fn every_certificate_of_a_name_can_be_found_and_one_can_be_revoked() {
    let (pupca, mut legacy) = (Pupca::autosigning(), Cadir::two_tier());
    let old = legacy.issue(Leaf::new("web1").serial(0x2a)).cert;
    pupca.cli(&["legacy", "import", &pupca.file("legacy.tar.gz", legacy.tarball(Keys::Omitted))]).success();
    let first = pupca.enrol(Request::new("web1").auto_renew());
    pupca.advance_clock(400 * DAY);
    let renewed = Cert::from_pem(&pupca.client_as(&first).renew().expect(200).text());
    let serial = format!("{:x}", first.cert.serial());
    pupca.cli(&["revoke", "--serial", &serial, "--state", "revoked"]).exits(2).says("leave out the filters");
    pupca.cli(&["revoke", "--serial", &serial]).success();
    assert!(pupca.client().crl().revokes(&first.cert) && !pupca.client().crl().revokes(&renewed));

    let all = pupca.cli(&["show", "web1", "--certificates", "--json"]).success().json();
    assert_eq!(column(&all, "ca"), ["legacy", "current", "current"]);
    assert_eq!([0, 1, 2].map(|at| all[at]["identity"]["revoked"] == true), [false, true, false]);
    assert_eq!(all[2]["pem"], renewed.pem());
    for (cert, at) in [(&old, 0), (&first.cert, 1), (&renewed, 2)] {
        let bare = cert.fingerprint().replace(':', "").to_lowercase();
        for query in [
            format!("serial={:x}", cert.serial()),
            format!("fingerprint={}", cert.fingerprint()),
            format!("fingerprint={bare}"),
        ] {
            assert_eq!(pupca.admin().get(&format!("/api/v1/certificates?{query}")).json(), json!([all[at]]), "{query}");
            pupca.cli(&["show", &format!("--{query}")]).success().says("web1");
        }
    }
    pupca.cli(&["show", "--serial", "2B"]).exits(1).says("No such certificate");
    pupca.cli(&["revoke", "--serial", "2A"]).exits(1).says("has issued no certificate");
}
