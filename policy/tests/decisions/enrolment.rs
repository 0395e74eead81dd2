use crate::facts::*;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use pupca_policy::approval::{self, BACKDATE};
use pupca_policy::enrol::{Applicant, Decision};
use pupca_policy::hold::HoldCode;
use pupca_policy::node::{Current, State};
use pupca_policy::token::{Grant, Token};
use pupca_policy::{AltName, Identity, Node, Request, Role, Rules, Span};

const NAME: &str = "web1.example.com";

fn alt(names: &[&str]) -> Vec<AltName> {
    names.iter().map(|name| name.parse().unwrap()).collect()
}

fn token(pattern: &str, alt_names: &[&str], replace: bool) -> Result<Grant, String> {
    Ok(Grant::Token(Token {
        id: "a".into(),
        name: pattern.parse().unwrap(),
        alt_names: alt(alt_names),
        replace,
        created_at: NOW - Span::hours(1),
        expires_at: NOW + Span::hours(1),
        uses: 1,
        used: 0,
        revoked: false,
    }))
}

fn hold(decision: Decision) -> Option<HoldCode> {
    match decision {
        Decision::Hold { hold, .. } => Some(hold.code),
        Decision::Sign(_) => None,
        other => panic!("neither held nor signed: {other:?}"),
    }
}

#[test]
fn reserved_names_need_a_grant_that_spells_them_out() {
    let rules =
        Rules { reserve: vec!["compiler*".parse().unwrap()], server_names: alt(&["ca.example.com"]), ..rules("all") };
    let (asked, view) = (request(1), view(&[]));
    for name in ["puppet", "localhost", "ca.example.com", "compiler7.example.com"] {
        let node = node(name);
        let decide = |grant| hold(Applicant { grant, ..Applicant::new(&node, &asked, &rules, &view, NOW) }.decide());
        let (wildcard, exact) = (token("*", &[], false), token(name, &[], false));
        assert_eq!(decide(None), Some(HoldCode::ReservedName), "{name}");
        assert_eq!(decide(Some(&wildcard)), Some(HoldCode::ReservedName), "{name}");
        assert_eq!(decide(Some(&exact)), None, "{name}");
    }
}

#[test]
fn a_proof_grants_its_alt_names_but_none_that_covers_this_server() {
    let rules = Rules { server_names: alt(&["ca.example.com"]), ..rules("proven") };
    let proof = Identity { alt_names: alt(&["www.example.com", "puppet", "*.example.com"]), ..legacy(2, 9) };
    let (node, view) = (Node { legacy: Some(proof.clone()), ..node(NAME) }, view(&[]));
    for (name, expected) in [
        ("www.example.com", None),
        ("puppet", Some(HoldCode::AltNames)),
        ("*.example.com", Some(HoldCode::AltNames)),
        ("other.example.com", Some(HoldCode::AltNames)),
    ] {
        let asked = Request { alt_names: alt(&[name]), ..request(1) };
        let applicant = Applicant { proof: Some(&proof), ..Applicant::new(&node, &asked, &rules, &view, NOW) };
        assert_eq!(hold(applicant.decide()), expected, "{name}");
    }
}

#[test]
fn an_older_legacy_certificate_proves_nothing_once_the_newest_is_revoked() {
    let node = Node { legacy: Some(legacy(3, 8)), current: Some(current(1)), ..node(NAME) };
    let (older, asked, rules, view) = (legacy(2, 9), request(2), rules("all"), view(&[3]));
    let applicant = Applicant { proof: Some(&older), ..Applicant::new(&node, &asked, &rules, &view, NOW) };
    assert_eq!(applicant.decide(), Decision::Conflict { state: State::Signed, record: true });
}

#[test]
fn only_a_token_made_after_a_revocation_overrides_it() {
    let (asked, rules, view, grant) = (request(2), rules("off"), view(&[]), token(NAME, &[], true));
    for (revoked_ago, is_signed) in [(Span::hours(2), true), (Span::minutes(1), false)] {
        let node = Node { current: Some(Current { revoked_at: Some(NOW - revoked_ago), ..current(1) }), ..node(NAME) };
        let applicant = Applicant { grant: Some(&grant), ..Applicant::new(&node, &asked, &rules, &view, NOW) };
        assert_eq!(matches!(applicant.decide(), Decision::Sign(_)), is_signed);
    }
}

#[test]
fn renewal_never_lengthens_an_admins_life() {
    let mut held = current(1);
    (held.identity.not_before, held.identity.not_after) = (NOW - BACKDATE, NOW + Span::hours(1));
    let life = |held: &Current| {
        let node = Node { current: Some(held.clone()), ..node(NAME) };
        approval::renew(&node, &held.identity, None, &Rules::default(), NOW).unwrap().unwrap().not_after - NOW
    };
    assert_eq!(life(&held), Span::years(5));
    held.identity.extensions.push(Role::Admin.extension());
    assert_eq!(life(&held), Span::hours(1));
}

#[test]
fn renewing_in_a_loop_stops_making_certificates() {
    let mut held = current(1);
    held.identity.not_before = NOW - BACKDATE;
    let earlier = (0..32).map(|serial| (serial.into(), NOW + Span::years(1))).collect();
    let node = Node { current: Some(held.clone()), earlier, ..node(NAME) };
    let renew = |now| approval::renew(&node, &held.identity, None, &Rules::default(), now).unwrap();
    assert!(renew(NOW).is_none());
    assert!(renew(NOW + Span::days(60)).is_some());
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn no_automatic_signature_breaks_a_rule(
        modes in select(vec!["off", "all", "proven", "all,proven", "list:f", "exec:f,proven"]),
        names in subsequence(vec!["a.example.com", "b.example.com", "192.0.2.1"], 0..=1),
        oids in subsequence(vec!["pp_role", "pp_zone", "pp_auth_role", "pp_cli_auth"], 0..=1),
        holder in prop::option::of((1u8..=2, any::<bool>())),
        (is_legacy, legacy_revoked, has_proof, listed) in any::<(bool, bool, bool, bool)>(),
        replace in prop::option::of(any::<bool>()),
    ) {
        let asked = Request { alt_names: alt(&names), extensions: oids.iter().map(|oid| extension(oid, "true")).collect(), ..request(1) };
        let old = Identity {
            alt_names: alt(&["a.example.com"]),
            extensions: vec![extension("pp_role", "web"), Role::Admin.extension()],
            ..legacy(2, 9)
        };
        let node = Node {
            legacy: is_legacy.then(|| old.clone()),
            current: holder.map(|(key, revoked)| Current { revoked_at: revoked.then_some(NOW), ..current(key) }),
            ..node(NAME)
        };
        let (rules, view) = (rules(modes), view(if legacy_revoked { &[2] } else { &[] }));
        let (proof, grant) = ((is_legacy && has_proof).then_some(&old), replace.map(|r| token("web*", &["b.example.com"], r)));
        let applicant = Applicant { proof, grant: grant.as_ref(), listed, program: Some(&Ok(true)), ..Applicant::new(&node, &asked, &rules, &view, NOW) };

        if let Decision::Sign(approved) = applicant.decide() {
            prop_assert!(approved.extensions.iter().all(|extension| !extension.oid.is_authorization()));
            for name in &approved.alt_names {
                let host = name.host();
                prop_assert!(host == "a.example.com" && proof.is_some() || host == "b.example.com" && grant.is_some());
            }
            let may_replace = proof.is_some() || replace == Some(true);
            prop_assert!(holder.is_none_or(|(key, revoked)| key == 2 && !revoked && may_replace));
            if is_legacy {
                prop_assert!(!legacy_revoked);
                prop_assert!(approved.extensions.contains(&extension("pp_role", "web")));
                prop_assert!(!modes.contains("proven") || may_replace);
            }
            prop_assert_eq!(approved.proven, proof.is_some());
        }
    }
}
