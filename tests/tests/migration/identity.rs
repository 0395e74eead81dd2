//! A node is the same on both sides.

use pupca_tests::fixtures::{Leaf, Request};

use crate::estate::{Estate, WEB};

const SITE_OID: &str = "1.3.6.1.4.1.34380.1.2.7";

#[test]
fn extensions_that_the_request_lacks_are_carried_over_and_the_history_says_so() {
    let mut estate = Estate::new("all");
    let leaf = Leaf::new(WEB).extension("pp_role", "web").extension("pp_zone", "a").extension(SITE_OID, "räck 4");
    estate.known(leaf.extension("pp_auth_role", "deployer").cli_auth());

    let cert = estate.pupca.enrol(Request::new(WEB).extension("pp_zone", "a").extension("pp_region", "eu")).cert;
    for (name, value) in [("pp_role", "web"), ("pp_zone", "a"), (SITE_OID, "räck 4"), ("pp_region", "eu")] {
        assert_eq!(cert.extension(name).as_deref(), Some(value));
    }
    assert_eq!((cert.extension("pp_auth_role"), cert.extension("pp_cli_auth")), (None, None));

    let history = estate.pupca.cli(&["history", WEB]).success().stdout;
    let carried = history.to_lowercase().split_once("carried over").map(|(_, rest)| rest.to_owned());
    assert!(carried.is_some_and(|rest| rest.contains("pp_role") && !rest.contains("pp_zone")), "{history}");
}

#[test]
fn a_request_that_changes_an_extension_is_held_even_with_a_proof() {
    let mut estate = Estate::new("all,proven");
    let legacy = estate.known(Leaf::new(WEB).extension("pp_role", "web"));
    let request = Request::new(WEB).extension("pp_role", "vault");
    for proof in [None, Some(&legacy)] {
        assert!(!estate.gets_signed(&request, proof));
        assert_eq!(estate.hold(WEB), "extension-changed");
    }
    estate.pupca.cli(&["list"]).success().says(r#"pp_role from "web" to "vault""#);

    estate.pupca.cli(&["sign", WEB]).success();
    assert_eq!(estate.pupca.client().collect(&request).cert.extension("pp_role").unwrap(), "vault");
}

#[test]
fn a_name_revoked_or_cleaned_on_legacy_is_held_but_a_deleted_one_is_not() {
    let mut estate = Estate::new("all");
    for name in ["revoked", "cleaned", "deleted", "reissued"] {
        estate.legacy.issue(name);
    }
    estate.legacy.revoke("revoked");
    estate.legacy.clean("cleaned");
    estate.legacy.delete("deleted");
    estate.legacy.clean("reissued");
    estate.known("reissued");

    for name in ["revoked", "cleaned"] {
        assert!(!estate.gets_signed(&Request::new(name), None));
        assert_eq!(estate.hold(name), "legacy-revoked");
    }
    for name in ["deleted", "reissued"] {
        estate.pupca.enrol(name);
        assert_eq!(estate.verdict(name), "unverified no-probe");
    }
}

#[test]
fn a_request_held_for_its_alt_names_is_signed_once_they_are_removed() {
    let mut estate = Estate::new("all");
    estate.known(Leaf::new(WEB).alt_names(["www.example.com"]));
    let request = Request::new(WEB).alt_names(["www.example.com"]);
    assert!(!estate.gets_signed(&request, None));
    assert_eq!(estate.hold(WEB), "alt-names");
    assert!(estate.gets_signed(&Request::new(WEB).key(&request.key), None));
}
