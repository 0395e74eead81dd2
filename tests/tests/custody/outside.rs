//! `ca csr` and `ca install`.

use certs_fixtures::{Cert, Crl, DAY, Issuer, Key, Leaf, YEAR, from_pem, now};
use der::{Decode, Encode};
use pupca_tests::lab::Agent;
use pupca_tests::{Pupca, Run, read};
use x509_cert::request::CertReq;

use crate::openssl;

const NAME: &str = "Puppet CA: example.com";

/// Runs `ca csr`, checks the request, and gives the profile of a certificate for it.
fn request(pupca: &Pupca, args: &[&str]) -> Leaf {
    let printed = pupca.cli(&[&["ca", "csr"], args].concat()).success().stdout;
    let info = CertReq::from_der(&from_pem(&printed)[0]).unwrap().info;
    let key = Key::from_pem(&read(pupca.data_dir().join("keys/ca.key")));
    assert_eq!(info.public_key.to_der().unwrap(), key.public_der());
    Leaf::new(String::from(info.subject.common_name().unwrap().unwrap())).key(&key)
}

/// Gives `ca install` each flag with a file of that content.
fn install(pupca: &Pupca, files: &[(&str, &str)]) -> Run {
    let args: Vec<_> = files.iter().flat_map(|(flag, text)| [format!("--ca-{flag}"), pupca.file(flag, text)]).collect();
    pupca.cli(&["ca", "install"].into_iter().chain(args.iter().map(String::as_str)).collect::<Vec<_>>())
}

fn under(root: &Issuer, crl_lasts: i64) -> (Pupca, Leaf) {
    let pupca = Pupca::empty();
    let profile = request(&pupca, &["--key-type", "p256", "--ca-name", NAME]).serial(2);
    let (cert, crl) = (root.intermediate(profile.clone()).cert.pem(), root.crl(1, &[], now() + crl_lasts).pem());
    install(&pupca, &[("cert", &cert), ("chain", &root.cert.pem()), ("crl", &crl)]).success();
    (pupca.serving(&["--autosign", "all"]), profile)
}

#[test]
fn a_new_ca_is_made_only_from_a_whole_chain() {
    let (mut pupca, root) = (Pupca::empty(), Issuer::root(Leaf::new("Example Root")));
    let issuing = root.intermediate(Leaf::new("Example Issuing").serial(2));
    let ours = issuing.intermediate(request(&pupca, &["--key-type", "p256", "--ca-name", NAME]).serial(3)).cert;
    request(&pupca, &[]);
    pupca.try_start().unwrap_err().says("there is no CA");
    pupca.cli(&["init"]).exits(2).says("pupca ca install");

    let (cert, chain) = (ours.pem(), root.cert.pem() + &issuing.cert.pem());
    let crls = |revoked: &[u128], until| root.crl(1, &[], until).pem() + &issuing.crl(1, revoked, until).pem();
    let current = crls(&[], now() + YEAR);
    let cases = [
        (
            issuing.intermediate(Leaf::new(NAME)).cert.pem(),
            chain.clone(),
            current.clone(),
            "is for the CA's private key",
        ),
        (cert.clone(), issuing.cert.pem(), current.clone(), "the issuer of \"Example Issuing\" is missing"),
        (
            cert.clone(),
            chain.clone(),
            issuing.crl(1, &[], now() + YEAR).pem(),
            "the CRL of \"Example Root\" is missing",
        ),
        (cert.clone(), chain.clone(), crls(&[], now() - DAY), "has expired"),
        (cert.clone(), chain.clone(), crls(&[3], now() + YEAR), "has revoked"),
    ];
    for (cert, chain, crls, complaint) in cases {
        install(&pupca, &[("cert", &cert), ("chain", &chain), ("crl", &crls)]).exits(2).says(complaint);
    }
    let from_windows = format!("\u{feff}Issued by IT\r\n{}", cert.replace('\n', "\r\n"));
    install(&pupca, &[("cert", &from_windows), ("chain", &chain), ("crl", &current)]).success();

    let pupca = pupca.serving(&["--autosign", "all"]);
    assert_eq!(Cert::all(&pupca.client().bundle()), [ours, issuing.cert.clone(), root.cert.clone()]);
    assert_eq!(Crl::all(&pupca.client().crl_chain()).len(), 3);
    assert!(pupca.client_as(&pupca.enrol("web1")).trusting(&pupca.client().bundle(), now()).is_accepted());
}

#[test]
fn the_certificate_is_renewed_while_the_server_runs() {
    let root = Issuer::root(Leaf::new("Example Root").valid(now() - DAY, now() + 30 * YEAR));
    let (pupca, profile) = under(&root, 20 * YEAR);
    let veteran = pupca.enrol("veteran");
    pupca.cli(&["ca", "csr", "--ca-name", "Another name"]).exits(2).says("leave out --ca-name");
    let renamed =
        root.intermediate(Leaf::new("Another name").key(&Key::from_pem(&read(pupca.data_dir().join("keys/ca.key")))));
    install(&pupca, &[("cert", &renamed.cert.pem())]).exits(1).says("must keep the subject");
    install(&pupca, &[("cert", &root.intermediate(Leaf::new(NAME)).cert.pem())])
        .exits(2)
        .says("must answer the request");
    install(&pupca, &[("cert", &root.intermediate(profile.expired()).cert.pem())]).exits(1).says("is valid only");

    let renewed = root.intermediate(request(&pupca, &[]).serial(9).valid(now() - DAY, now() + 12 * YEAR)).cert;
    install(&pupca, &[("cert", &renewed.pem())]).success().says("Update ca_fingerprint");
    let bundle = pupca.client().bundle();
    assert_eq!(Cert::all(&bundle), [renewed, root.cert]);
    assert!(pupca.client_as(&veteran).trusting(&bundle, now()).is_accepted());
}

#[test]
fn a_roots_short_lived_crl_is_watched_and_replaced() {
    let root = Issuer::root(Leaf::new("Example Root"));
    let (pupca, _) = under(&root, 30 * DAY);
    pupca.cli(&["ca", "status"]).success();
    pupca.advance_clock(25 * DAY + 60);
    pupca.cli(&["ca", "status"]).exits(1).says("The CRL of \"Example Root\" expires in 4d");

    let newer = root.crl(3, &[50], now() + 90 * DAY);
    install(&pupca, &[("crl", &newer.pem())]).success();
    install(&pupca, &[("crl", &root.crl(2, &[], now() + YEAR).pem())]).success().says("Nothing changed");
    let stranger = Issuer::root(Leaf::new("Example Root")).crl(9, &[], now() + YEAR);
    install(&pupca, &[("crl", &stranger.pem())]).exits(1).says("No CRL given was issued by a CA in this chain");
    assert_eq!(Crl::all(&pupca.client().crl_chain())[1], newer);
    pupca.cli(&["ca", "status"]).success();
    Pupca::empty().cli(&["ca", "install", "--ca-crl", &pupca.file("crl", newer.pem())]).exits(2).says("there is no CA");
}

/// The commands are those in docs/keys.md.
#[test]
#[ignore = "needs puppet and openssl"]
fn a_real_agent_enrols_under_an_openssl_root() {
    let pupca = Pupca::empty();
    pupca.file("puppet-ca.csr", pupca.cli(&["ca", "csr", "--key-type", "rsa2048"]).success().stdout);
    pupca.file("index", "");
    pupca.file("root.conf", "[ca]\ndefault_ca = root\n[root]\ndatabase = index\ndefault_md = sha256\n");
    for command in [
        "req -x509 -newkey rsa:2048 -noenc -subj /O=Example/CN=Root -days 7300 -keyout root.key -out root.pem",
        "x509 -req -in puppet-ca.csr -CA root.pem -CAkey root.key -copy_extensions copy -days 5475 -out puppet-ca.pem",
        "ca -gencrl -config root.conf -cert root.pem -keyfile root.key -crldays 5475 -out root.crl",
    ] {
        openssl(&pupca, command).success();
    }
    pupca
        .cli(&["ca", "install", "--ca-cert", "puppet-ca.pem", "--ca-chain", "root.pem", "--ca-crl", "root.crl"])
        .success();
    let pupca = pupca.serving(&["--autosign", "all"]);
    let agent = Agent::new("web1", pupca.port());
    agent.bootstrap().success();
    agent.puppet(&["ssl", "verify"]).success().says("Verified CA certificate 'CN=Root,O=Example'");
    assert_eq!(Crl::all(&read(agent.path("ssl/crl.pem"))).len(), 2);
}
