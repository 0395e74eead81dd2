//! The calls that other clients make, with their headers, in their order, and the answers that they rely on.

use certs_fixtures::{Cert, Crl, DAY, Identity, Request};
use pupca_tests::{CA, Call, Pupca};
use serde_json::json;

fn call(method: &str, route: &str) -> Call {
    Call::new(method, &format!("{CA}/{route}"))
}

#[test]
fn an_8x_agent_enrols_refreshes_and_renews_for_a_year() {
    let pupca = Pupca::serve(&["--autosign", "all", "--renewal-ttl", "90d"]);
    let agent = |call: Call| call.header("X-Puppet-Version", "8.28.1").header("Accept", "text/plain");
    drop(pupca.client().connect().unwrap());
    let bundle = pupca.client().send(&agent(call("GET", "certificate/ca"))).expect(200);
    let version = bundle.header("x-puppet-version");
    assert!(version.is_none_or(|version| version >= "5.3.4"), "an agent would take a compiler here for {version:?}");
    let verifying = || pupca.client().trusting(&bundle.text(), pupca.now());
    let (mut crl, mut refreshed) = (verifying().crl(), pupca.now());
    let mut identity = verifying().enrol(Request::new("web").auto_renew());
    let doomed = pupca.enrol("doomed").cert;

    let (mut renewals, mut unchanged) = (0, 0);
    for fortnight in 0..26 {
        pupca.advance_clock(14 * DAY);
        pupca_tests::eventually("the server's certificate is valid", || verifying().connect().is_ok());
        if fortnight == 10 {
            pupca.admin().set_state("doomed", "revoked").expect(204);
        }
        let client = verifying().presenting(&identity);
        let ca = client.get_if_modified("certificate/ca", refreshed);
        assert!(ca.status == 304 || ca.expect(200).text() == bundle.text());
        match client.get_if_modified("certificate_revocation_list/ca", refreshed) {
            answer if answer.status == 304 => unchanged += 1,
            answer => crl = Crl::from_pem(&answer.expect(200).text()),
        }
        refreshed = pupca.now();
        assert_eq!(crl.revokes(&doomed), fortnight >= 10);
        if identity.cert.not_after() - pupca.now() < 30 * DAY {
            let renewal = agent(call("POST", "certificate_renewal")).body("text/plain", "");
            identity = Identity { cert: Cert::from_pem(&client.send(&renewal).expect(200).text()), ..identity };
            renewals += 1;
        }
        assert!(identity.cert.is_for(&identity.key) && pupca.client_as(&identity).is_accepted());
    }
    assert_eq!(renewals, 5);
    assert!(unchanged >= 20, "only {unchanged} polls got a 304");
}

#[test]
fn foremans_proxy_lists_signs_and_cleans() {
    let pupca = Pupca::serve(&[]);
    let proxy = pupca.client_as(&pupca.generate("zproxy", &["--role", "admin"]));
    let send = |call: Call| proxy.send(&call.header("Accept", "application/json"));
    let desire =
        |name, state| send(call("PUT", &format!("certificate_status/{name}")).json(json!({"desired_state": state})));
    let requests = ["signed", "waiting"].map(Request::new);
    requests.iter().for_each(|request| drop(pupca.client().submit(request).expect(200)));
    desire("signed", "signed").expect(204);

    let cert = pupca.client().collect(&requests[0]).cert;
    let list = send(call("GET", "certificate_statuses/foreman")).expect(200).json();
    assert_eq!([&list[0]["state"], &list[1]["name"]], ["requested", "signed"]);
    assert_eq!(
        [&list[1]["fingerprint"], &list[1]["serial_number"]],
        [&json!(cert.fingerprint()), &json!(cert.serial())]
    );
    for (name, revoking, deleting) in [("signed", 204, 204), ("waiting", 409, 204), ("nobody", 404, 404)] {
        desire(name, "revoked").expect(revoking);
        send(call("DELETE", &format!("certificate_status/{name}"))).expect(deleting);
    }
    assert_eq!(send(call("GET", "certificate_statuses/foreman")).json().as_array().unwrap().len(), 1);
    assert!(pupca.client().crl().revokes(&cert));
}

#[test]
fn the_openvox_operator_enrols_signs_and_cleans() {
    let pupca = Pupca::serve(&["--allow-alt-names"]);
    let operator = pupca.client_as(&pupca.generate("operator", &["--role", "admin"]));
    let call = |method, route: &str| call(method, &format!("{route}?environment=production"));
    let request = Request::new("server").alt_names(["server", "puppet.example.svc"]);
    let submit = |request: &Request| {
        pupca.client().send(&call("PUT", "certificate_request/server").body("text/plain", request.pem()))
    };
    pupca.client().send(&call("GET", "certificate/ca")).expect(200);
    submit(&request).expect(200);
    submit(&Request::new("server")).expect(400).says("already has a requested certificate");
    pupca.client().send(&call("GET", "certificate/server")).expect(404);
    operator.send(&call("PUT", "certificate_status/server").json(json!({"desired_state": "signed"}))).expect(204);
    let cert = Cert::from_pem(&pupca.client().send(&call("GET", "certificate/server")).expect(200).text());
    assert_eq!(cert.alt_names(), ["puppet.example.svc", "server"]);
    operator.send(&call("PUT", "clean").json(json!({"certnames": ["server"]}))).expect(200);
    let crl = pupca.client().send(&call("GET", "certificate_revocation_list/ca")).expect(200);
    assert!(Crl::from_pem(&crl.text()).revokes(&cert));
}

#[test]
fn the_2_7_cli_sends_json_headers_on_everything_over_one_connection() {
    let pupca = Pupca::serve(&[]);
    let mut cli = pupca.client_as(&pupca.generate("ops", &["--role", "admin"])).connect().unwrap();
    let mut send = |call: Call, body: &str| {
        cli.send(&call.header("Accept", "application/json").body("application/json", body)).unwrap().expect(200)
    };
    pupca.client().submit(&Request::new("web")).expect(200);
    assert_eq!(send(Call::new("GET", "/status/v1/simple/ca"), "").text(), "running");
    assert!(send(Call::new("GET", "/status/v1/services"), "").json()["ca"]["service_version"].is_string());
    assert_eq!(send(call("GET", "certificate_statuses/any_key?state=requested"), "").json()[0]["name"], "web");
    assert_eq!(send(call("POST", "sign/all"), "{}").json()["signed"], json!(["web"]));
    assert_eq!(Cert::from_pem(&send(call("GET", "certificate/web"), "").text()).name(), "web");
}
