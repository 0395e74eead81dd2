//! What real clients' requests get, and what is in an issued certificate.

use certs_fixtures::{Cert, Crl, DAY, Key, KeyType, Request, YEAR, captured_request, from_pem, now};
use pupca_tests::{Call, Pupca, assert_about};

#[test]
fn ordinary_captured_requests_are_signed_for_their_own_keys() {
    let pupca = Pupca::autosigning();
    for (file, host) in [
        ("agent7-rsa4096", "rsa4096"),
        ("agent7-rsa2048", "rsa2048"),
        ("agent7-extensions", "extensions"),
        ("agent7-attributes", "attributes"),
        ("agent8-rsa4096-renew", "rsa4096-renew"),
        ("agent8-ec-p256", "ec-p256"),
        ("agent8-ec-p384", "ec-p384"),
        ("agent8-ec-p521", "ec-p521"),
        ("ca-cli-generate", "ca-cli"),
        ("openssl-container", "openvoxdb"),
        ("openssl-sha1", "sha1"),
    ] {
        let (name, request) = (format!("{host}.example.com"), captured_request(file));
        assert_eq!(pupca.client().send(&Call::submit(&name, request.clone())).expect(200).text(), "");
        let cert = pupca.client().certificate(&name).unwrap_or_else(|| panic!("{file} was not signed"));
        let key = cert.public_der();
        assert!(from_pem(&request)[0].windows(key.len()).any(|bytes| bytes == key), "{file} got another key");
        assert_eq!((cert.name(), cert.alt_names()), (name.clone(), vec![name]));
    }
    let cert = pupca.client().certificate("extensions.example.com").unwrap();
    assert_eq!(cert.extension("pp_datacenter").unwrap(), "Zürich-東京");
    for copied in ["pp_role", "pp_uuid", "1.3.6.1.4.1.34380.1.2.7"] {
        assert!(cert.extension(copied).is_some(), "{copied} is missing");
    }
    let attribute = |name, oid| pupca.client().certificate(name).unwrap().raw_extension(oid);
    assert_eq!(attribute("attributes.example.com", "1.3.6.1.4.1.34380.1.2.99"), None);
    assert_eq!(attribute("rsa4096-renew.example.com", "pp_auth_auto_renew"), None);
}

#[test]
fn captured_requests_that_ask_for_power_are_held_with_their_reason() {
    let pupca = Pupca::autosigning();
    let names = "extra subject alternative names (IP:192.0.2.10, IP:2001:db8:0:0:0:0:0:10, DNS:www.example.com)";
    for (file, host, code, text) in [
        ("agent7-alt-names", "alt-names", "alt-names", names),
        ("agent7-cli-auth", "cli-auth", "authorization-extensions", "contains an authorization extension"),
        ("openssl-container-alt-names", "openvoxdb-alt", "alt-names", "(DNS:puppetdb.example.com, DNS:db.example.com)"),
    ] {
        let (name, request) = (format!("{host}.example.com"), captured_request(file));
        pupca.client().send(&Call::submit(&name, request.clone())).expect(400).says(text);
        assert_eq!(pupca.client().certificate(&name), None);
        assert_eq!(from_pem(&pupca.client().pending(&name).unwrap()), from_pem(&request));
        assert_eq!(pupca.held_for(&name), code);
        pupca.cli(&["list"]).success().says(&name).says(text);
    }
}

#[test]
fn a_certificate_is_a_backdated_five_year_leaf_with_a_large_serial() {
    let pupca = Pupca::autosigning();
    for kind in [KeyType::P256, KeyType::P384, KeyType::Rsa2048] {
        let request = Request::new(format!("{kind:?}").to_lowercase()).key(&Key::generate(kind)).auto_renew();
        let identity = pupca.enrol(&request);
        assert_about(identity.cert.not_before(), now() - DAY);
        assert_about(identity.cert.not_after(), now() + 5 * YEAR);
        assert!((1 << 32..1 << 63).contains(&identity.cert.serial()));
        assert_eq!(identity.cert.raw_extension("2.5.29.19").unwrap(), [0x30, 0], "basicConstraints is not CA:FALSE");
        assert!(pupca.client_as(&identity).is_accepted());
    }
}

#[test]
fn a_new_ca_has_two_tiers_each_with_a_backdated_fifteen_year_crl() {
    let pupca = Pupca::autosigning();
    let bundle = Cert::all(&pupca.client().bundle());
    let [signer, root] = [0, 1].map(|depth| bundle[depth].parse().tbs_certificate().clone());
    assert_eq!((bundle.len(), signer.issuer(), root.issuer()), (2, root.subject(), root.subject()));
    let crls = Crl::all(&pupca.client().crl_chain());
    assert_eq!(crls.len(), 2);
    for (crl, ca) in crls.iter().zip([signer, root]) {
        assert_eq!(&crl.parse().tbs_cert_list.issuer, ca.subject());
        assert!(crl.this_update() < now() - 600, "a slow clock would find the CRL not yet valid");
        assert_about(crl.next_update(), now() + 15 * YEAR);
    }
}

#[test]
fn neither_certificates_nor_the_crl_are_cut_short_at_the_cas_expiry() {
    let pupca = Pupca::autosigning();
    pupca.advance_clock(14 * YEAR);
    assert_about(pupca.enrol("late").cert.not_after(), pupca.now() + 5 * YEAR);
    pupca.admin().set_state("late", "revoked").expect(204);
    assert_about(pupca.client().crl().next_update(), pupca.now() + 15 * YEAR);
}
