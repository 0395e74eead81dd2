//! OpenSSL as the client: the OpenVoxDB container's hand-written requests, and older TLS offers.

use std::process::Command;

use certs_fixtures::{Cert, Request, captured_request};
use pupca_tests::{CA, Pupca, run_with_input};

/// Sends HTTP/1.0 with bare LF line ends, and returns the status and body. An unclean TLS close fails it.
#[track_caller]
fn exchange(pupca: &Pupca, options: &[&str], first_line: &str, body: Option<&str>) -> (u16, String) {
    let rest = match body {
        Some(body) => format!("Content-Type: text/plain\nContent-Length: {}\n\n{body}\n", body.len()),
        None => "\n".to_owned(),
    };
    let mut openssl = Command::new("openssl");
    openssl.args(["s_client", "-quiet", "-ign_eof", "-connect", &format!("127.0.0.1:{}", pupca.port())]).args(options);
    let request = format!("{first_line} HTTP/1.0\nHost: localhost\n{rest}");
    let answer = run_with_input(&mut openssl, request.as_bytes()).success().stdout;
    let (head, body) = answer.split_once("\r\n\r\n").unwrap_or_else(|| panic!("no CRLF headers in {answer:?}"));
    assert!(!head.to_lowercase().contains("-encoding:"), "{head}");
    (head.split(' ').nth(1).unwrap().parse().unwrap(), body.to_owned())
}

#[test]
#[ignore = "needs openssl"]
fn the_openvoxdb_container_enrols_over_http_1_0_with_bare_line_feeds() {
    let pupca = Pupca::serve(&[]);
    assert_eq!(exchange(&pupca, &[], "GET /status/v1/simple", None), (200, "running".into()));
    let (_, bundle) = exchange(&pupca, &[], &format!("GET {CA}/certificate/ca"), None);
    let verify = ["-CAfile", &pupca.file("ca.pem", &bundle), "-verify_return_error", "-verify_hostname", "localhost"];
    let send = |method, route, body| exchange(&pupca, &verify, &format!("{method} {CA}/{route}"), body);
    assert_eq!(send("GET", "certificate/ca", None), (200, bundle));
    assert_eq!(send("GET", "certificate_revocation_list/ca", None), (200, pupca.client().crl_chain()));

    let (certificate, upload) = ("certificate/openvoxdb.example.com", "certificate_request/openvoxdb.example.com");
    let (request, rival) = (captured_request("openssl-container"), Request::new("openvoxdb.example.com").pem());
    assert_eq!(send("GET", certificate, None).0, 404);
    assert_eq!(send("PUT", upload, Some(request.trim_end())), (200, String::new()));
    let gives_up_on = "openvoxdb.example.com already has a requested certificate; ignoring certificate request";
    assert_eq!(send("PUT", upload, Some(&rival)), (400, gives_up_on.into()));
    assert_eq!(send("GET", certificate, None).0, 404);
    pupca.cli(&["sign", "openvoxdb.example.com"]).success();
    assert_eq!(Cert::from_pem(&send("GET", certificate, None).1).name(), "openvoxdb.example.com");
}

#[test]
#[ignore = "needs openssl"]
fn each_group_and_suite_that_an_agents_openssl_may_insist_on_works() {
    let pupca = Pupca::serve(&[]);
    for options in [
        &["-tls1_3", "-groups", "X25519"][..],
        &["-tls1_3", "-groups", "P-256"],
        &["-tls1_3", "-groups", "P-384"],
        &["-tls1_3", "-sigalgs", "rsa_pss_rsae_sha256"],
        &["-tls1_3", "-ciphersuites", "TLS_AES_256_GCM_SHA384"],
        &["-tls1_3", "-ciphersuites", "TLS_CHACHA20_POLY1305_SHA256"],
        &["-tls1_2", "-cipher", "ECDHE-ECDSA-AES256-GCM-SHA384"],
        &["-tls1_2", "-cipher", "ECDHE-RSA-AES128-GCM-SHA256"],
        &["-tls1_2", "-cipher", "ECDHE-RSA-CHACHA20-POLY1305", "-noservername"],
        &["-tls1_2", "-groups", "P-384"],
    ] {
        assert_eq!(exchange(&pupca, options, "GET /status/v1/simple", None).0, 200, "{options:?}");
    }
}
