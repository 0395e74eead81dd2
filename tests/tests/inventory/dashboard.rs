//! The dashboard: who may see it, what it shows, and using it in a browser.

use crate::{Background, estate};
use pupca_tests::{Call, Client, Pupca, Response, run};
use std::collections::BTreeSet;
use std::process::Command;

const PAGES: [&str; 6] = ["", "roles", "nodes", "held", "expiry", "history"];

pub struct Dashboard {
    command: Background,
    url: String,
    token: String,
    client: Client,
}

impl Dashboard {
    pub fn start(pupca: &Pupca, args: &[&str]) -> Self {
        let mut command = Background::start(pupca, &[&["dashboard"], args].concat());
        let url = command.line_with("Dashboard on ").rsplit(' ').next().unwrap().to_owned();
        let (port, token) =
            url.strip_prefix("http://127.0.0.1:").unwrap().trim_end_matches('/').split_once('/').unwrap();
        Self { command, token: token.into(), client: Client::http(port.parse().unwrap()), url }
    }

    #[track_caller]
    pub fn get(&self, page: &str) -> Response {
        self.client.get(&format!("/{}/{page}", self.token))
    }

    /// Runs one scenario of `browser.py`.
    pub fn in_chromium(&self, scenario: &str) {
        run(Command::new("python3").args(["-c", include_str!("browser.py"), scenario, &self.url])).success();
    }
}

fn links(page: &Response) -> Vec<String> {
    let link = |rest: &str| rest.split('"').next().unwrap().replace("&amp;", "&").replace("./", "");
    page.text().split(" href=\"").skip(1).map(link).filter(|link| !link.starts_with('#')).collect()
}

fn nodes_on(page: &Response) -> Vec<String> {
    links(page).iter().filter_map(|link| link.strip_prefix("node?name=")).map(String::from).collect()
}

#[test]
fn only_the_token_and_a_loopback_host_get_in() {
    let pupca = Pupca::autosigning();
    pupca.enrol("web1");
    let [dashboard, other] = [(); 2].map(|()| Dashboard::start(&pupca, &[]));
    let (client, token) = (&dashboard.client, &dashboard.token);
    assert_eq!(token.len(), 32);
    for path in [
        "/",
        "/nodes",
        "/style.css",
        &format!("/{}/nodes", other.token),
        &format!("/{}/nodes", &token[..31]),
        &format!("/nodes?{token}"),
    ] {
        assert!(!client.get(path).expect(403).text().contains(token));
    }
    let with_host = |host| client.send(&Call::new("GET", &format!("/{token}/nodes")).header("Host", host));
    for host in ["example.com", "localhost.example.com", "127.0.0.1.example.com:80", "192.0.2.1", ""] {
        with_host(host).expect(403);
    }
    for host in ["localhost:9000", "127.0.0.1", "[::1]:9000"] {
        with_host(host).expect(200).says("web1");
    }
    client.send(&Call::new("POST", &format!("/{token}/nodes"))).expect(405);
    assert_eq!(client.get(&format!("/{token}")).expect(303).header("location"), Some(&*format!("/{token}/")));

    for page in PAGES.map(|page| dashboard.get(page).expect(200)) {
        assert!(page.header("content-security-policy").unwrap().starts_with("default-src 'none';"));
        assert_eq!([page.header("referrer-policy"), page.header("set-cookie")], [Some("no-referrer"), None]);
        assert!(![token, "<script", "//"].iter().any(|unwanted| page.text().contains(unwanted)), "{page:?}");
    }
    assert!(dashboard.command.process.stop().success());
}

#[test]
fn it_does_not_start_off_loopback_or_without_a_ca() {
    let pupca = Pupca::empty();
    pupca.cli(&["dashboard", "--listen", "0.0.0.0:0"]).exits(2).says("must be a loopback address");
    pupca.cli(&["dashboard"]).exits(2).says("there is no CA");
}

#[test]
fn the_pages_show_the_estate_and_their_links_lead_somewhere() {
    let pupca = estate().serving(&[]);
    let dashboard = Dashboard::start(&pupca, &[]);
    let page = |path: &str| dashboard.get(path).expect(200);
    page("").says("Moved: 258, Enrolled here, but on legacy: 11, Yet to move: 217").says("92 of 139");
    page("").says("Safe: 223, Unverified: 33, Unsafe: 17").says("Before this quarter");
    page("held").says("pupca sign lb001.fra.example.com --allow-alt-names --fingerprint");
    page("history?actor=cert:alice&kind=revoked").says("web052.fra.example.com");
    assert_eq!(nodes_on(&page("expiry"))[..2], ["puppetdb.example.com", "ci001.fra.example.com"]);
    let found =
        page("nodes?q=+ORKER0&role=worker&verdict=unsafe&reason=&extension=pp_datacenter%3Dams").says("2 nodes");
    assert_eq!(nodes_on(&found), ["worker009.ams.example.com", "worker012.ams.example.com"]);

    let node = pupca.node("worker012.ams.example.com");
    let shown =
        page("node?name=worker012.ams.example.com").says("<code>pupca clear-conflict worker012.ams.example.com");
    for value in [&node["legacy"]["fingerprint"], &node["current"]["fingerprint"], &node["conflicts"][0]] {
        shown.clone().says(value.as_str().unwrap());
    }
    let all: BTreeSet<_> = [page(""), page("roles"), shown].iter().flat_map(links).collect();
    assert!(all.len() > 40);
    for link in all {
        let text = page(&link).text();
        assert!(!text.contains("No node matches") && !text.contains("No event matches"), "{link} leads to nothing");
    }

    dashboard.get("nodes?colour=red").expect(400).says("colour");
    dashboard.get("nodes?sort=size").expect(400).says("size");
    dashboard.get("node?name=nobody").expect(404).says("Nothing is known of nobody");
    dashboard.get("elsewhere").expect(404);
}

#[test]
fn the_next_page_keeps_the_filters() {
    let pupca = estate();
    let (dashboard, mut next, mut names) =
        (Dashboard::start(&pupca, &[]), Some("nodes?role=web".to_owned()), Vec::new());
    while let Some(page) = next.map(|link| dashboard.get(&link).expect(200).says("142 nodes")) {
        names.extend(nodes_on(&page));
        next = links(&page).into_iter().find(|link| link.contains("cursor="));
    }
    let listed = pupca.cli(&["list", "--extension", "pp_role=web", "--json"]).json();
    assert_eq!(names, crate::column(&listed, "certname"));
}

#[test]
fn a_server_and_other_commands_come_and_go_beside_it() {
    let mut pupca = Pupca::empty();
    pupca.cli(&["init", "--key-type", "p256"]).success();
    let dashboard = Dashboard::start(&pupca, &[]);
    pupca_tests::in_parallel(PAGES.len(), |at| dashboard.get(PAGES[at]).expect(200));
    dashboard.get("").says("No legacy CA is known");
    pupca.generate("offline", &["--key-type", "p256"]);
    assert_eq!(nodes_on(&dashboard.get("nodes")), ["offline"]);
    pupca.restart_with(&["--autosign", "all"]);
    pupca.enrol("online");
    assert_eq!(nodes_on(&dashboard.get("nodes")), ["offline", "online"]);
    pupca.stop();
    assert_eq!(nodes_on(&dashboard.get("nodes")), ["offline", "online"]);
}

#[test]
fn from_elsewhere_it_sees_only_while_its_certificate_is_good() {
    let mut pupca = Pupca::serve(&[]);
    pupca.generate("bob", &["--role", "reader", "--key-type", "p256"]);
    let remote =
        ["--server", &pupca.url(), "--cert=generated/bob.pem", "--key=generated/bob.key", "--ca=generated/ca.pem"];
    let dashboard = Dashboard::start(&pupca, &remote);
    for page in PAGES.into_iter().chain(["node?name=bob"]) {
        dashboard.get(page).expect(200);
    }
    pupca.cli(&["revoke", "bob"]).success();
    dashboard.get("nodes").expect(403).says("revoked");
    pupca.stop();
    dashboard.get("nodes").expect(502).says("check --server");
}

#[test]
#[ignore = "needs Chromium and Playwright"]
fn a_browser_searches_filters_and_opens_a_node() {
    let pupca = estate();
    Dashboard::start(&pupca, &[]).in_chromium("tour");
}
