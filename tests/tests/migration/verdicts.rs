//! Each hazard of a rollback, and its reason code.

use pupca_tests::fixtures::{Cadir, DAY, Issuer, Leaf, Request, YEAR, now};
use serde_json::json;

use crate::estate::{Estate, WEB, check_in, probed};

#[test]
fn a_node_is_safe_only_on_fresh_evidence_from_both_itself_and_legacy() {
    let mut estate = Estate::new("all");
    estate.known(WEB);
    assert_eq!(estate.verdict(WEB), "not-migrated");
    let current = estate.pupca.enrol(WEB);
    assert_eq!(estate.verdict(WEB), "unverified no-probe");
    check_in(&estate.pupca, &current, probed(true)).expect(200);
    assert_eq!(estate.verdict(WEB), "safe");

    estate.pupca.advance_clock(DAY + 60);
    assert_eq!(estate.verdict(WEB), "unverified no-probe legacy-view-stale silent");
    check_in(&estate.pupca, &current, probed(true)).expect(200);
    assert_eq!(estate.verdict(WEB), "unverified legacy-view-stale");
    estate.import();
    assert_eq!(estate.verdict(WEB), "safe");
}

#[test]
fn revoking_or_cleaning_on_legacy_outweighs_a_good_probe() {
    for (change, expected) in [
        (Cadir::revoke as fn(&mut Cadir, &str), "unsafe legacy-revoked"),
        (Cadir::clean, "unsafe legacy-revoked"),
        (Cadir::delete, "safe"),
    ] {
        let mut estate = Estate::new("all");
        let legacy = estate.known(WEB);
        estate.migrate(&legacy);
        change(&mut estate.legacy, WEB);
        estate.import();
        assert_eq!(estate.verdict(WEB), expected);
    }
}

#[test]
fn the_legacy_certificate_its_ca_and_its_crl_each_warn_and_then_expire() {
    let soon = now() + 20 * DAY;
    for expiring in ["certificate", "root", "crl"] {
        let until = |what| if what == expiring { soon } else { now() + 5 * YEAR };
        let root = Issuer::root(Leaf::new("Root").serial(1).valid(now() - DAY, until("root")));
        let mut estate = Estate::new("all");
        estate.legacy = Cadir::from_chain(vec![root.intermediate(Leaf::new("Signer").serial(2)), root]);
        estate.legacy.crl_next_update = until("crl");
        let legacy = estate.known(Leaf::new(WEB).valid(now() - DAY, until("certificate")));
        let current = estate.migrate(&legacy);
        assert_eq!(estate.verdict(WEB), "safe legacy-expiring", "{expiring}");

        estate.pupca.advance_clock(21 * DAY);
        estate.import();
        check_in(&estate.pupca, &current, probed(true)).expect(200);
        assert_eq!(estate.verdict(WEB), "unsafe legacy-expired", "{expiring}");
    }
}

#[test]
fn a_legacy_name_given_to_another_key_is_unsafe_until_the_node_holds_that_key() {
    let mut estate = Estate::new("all");
    let first = estate.known(WEB);
    let current = estate.migrate(&first);

    estate.known(Leaf::new(WEB).key(&first.key));
    assert_eq!(estate.verdict(WEB), "safe");

    estate.legacy.delete(WEB);
    let second = estate.known(WEB);
    for (held, expected) in [(&first, "unsafe legacy-rekeyed"), (&second, "safe")] {
        let mut report = probed(true);
        report["legacy_key_sha256"] = json!(held.key.public_sha256());
        check_in(&estate.pupca, &current, report).expect(200);
        assert_eq!(estate.verdict(WEB), expected);
    }
}

#[test]
fn a_node_born_here_has_no_way_back_whatever_it_reports() {
    let mut estate = Estate::new("all");
    let born_here = estate.pupca.enrol("new.example.com");
    assert_eq!(estate.verdict("new.example.com"), "not-applicable");

    estate.known(WEB);
    check_in(&estate.pupca, &born_here, probed(true)).expect(200);
    assert_eq!(estate.verdict("new.example.com"), "unsafe no-legacy-identity");
    assert_eq!(estate.continuity("new.example.com"), "none");
}

#[test]
fn services_and_compilers_are_not_migrating_agents() {
    let mut estate = Estate::new("all");
    estate.known(WEB);
    estate.pupca.generate("puppetdb.example.com", &[]);
    let compiler = estate.pupca.enrol("compiler.example.com");
    check_in(&estate.pupca, &compiler, json!({"side": "current", "probe": null, "crl_number": "0"})).expect(200);
    for name in ["puppetdb.example.com", "compiler.example.com"] {
        assert_eq!(estate.verdict(name), "not-applicable");
    }
}

#[test]
fn a_node_revoked_only_here_is_fixed_by_revoking_it_on_legacy() {
    for (command, verdict) in [("revoke", "unsafe"), ("clean", "not-migrated")] {
        let mut estate = Estate::new("all");
        let legacy = estate.known(WEB);
        estate.migrate(&legacy);
        estate.pupca.cli(&[command, WEB]).success();
        assert_eq!(estate.verdict(WEB), format!("{verdict} revoked-here-only"));
        estate.pupca.cli(&["rollback-check", WEB]).says("puppetserver ca revoke --certname web.example.com");

        estate.legacy.revoke(WEB);
        estate.import();
        assert!(!estate.verdict(WEB).contains("revoked-here-only"));
    }
}

#[test]
fn an_admin_can_clear_a_conflict() {
    let mut estate = Estate::new("all");
    estate.known(WEB);
    estate.pupca.enrol(WEB);
    assert!(!estate.gets_signed(&Request::new(WEB), None));
    estate.pupca.cli(&["rollback-check"]).exits(1).says("key-conflict").says("pupca clear-conflict web.example.com");
    estate.pupca.cli(&["clear-conflict", WEB]).success();
    assert_eq!(estate.verdict(WEB), "unverified no-probe");
}
