//! Builders, so that a test states only what is special about its case.

use proptest::test_runner::{Config, RngSeed};
use pupca_policy::legacy::{LegacyCa, LegacySource, LegacyView};
use pupca_policy::node::{Current, Origin, OtherHashes, Place};
use pupca_policy::{Digest, Extension, Fingerprint, Identity, KeyId, Node, Request, Rules, Span, Time};
use std::sync::Arc;

pub const NOW: Time = Time(1_800_000_000);
pub const LEGACY_CA: KeyId = Digest([1; 20]);
const OUR_CA: KeyId = Digest([2; 20]);

pub fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(8140), failure_persistence: None, cases: 2000, ..Config::default() }
}

pub fn extension(oid: &str, value: &str) -> Extension {
    Extension { oid: oid.parse().unwrap(), value: value.into() }
}

pub fn request(key: u8) -> Request {
    Request {
        public_key_sha256: Digest([key; 32]),
        names_itself: false,
        alt_names: Vec::new(),
        extensions: Vec::new(),
        foreign_extensions: Vec::new(),
        advertises_renewal: false,
        has_challenge: false,
    }
}

pub fn legacy(serial: u64, key: u8) -> Identity {
    Identity {
        fingerprint: Some(Fingerprint(Digest([key; 32]))),
        public_key_sha256: Some(Digest([key; 32])),
        ..Identity::unfiled(LEGACY_CA, serial.into(), NOW - Span::years(1), NOW + Span::years(4))
    }
}

pub fn current(key: u8) -> Current {
    Current {
        identity: Identity { issuer_key_id: OUR_CA, ..legacy(1 << 40, key) },
        hashes: OtherHashes { sha1: Digest([0; 20]), sha512: Digest([0; 64]) },
        place: Place::default(),
        origin: Origin::Autosign,
        enrolled_at: NOW - Span::minutes(10),
        proven: false,
        revoked_at: None,
    }
}

pub fn node(name: &str) -> Node {
    Node::new(name.parse().unwrap())
}

pub fn rules(modes: &str) -> Rules {
    Rules { autosign: modes.split(',').map(|mode| mode.parse().unwrap()).collect(), ..Rules::default() }
}

/// A legacy CA that was imported just now.
pub fn view(revoked: &[u64]) -> LegacyView {
    let ca = LegacyCa {
        key_id: LEGACY_CA,
        subject: "Puppet CA: old".into(),
        certificate: String::new(),
        not_after: NOW + Span::years(10),
        crl_next_update: Some(NOW + Span::years(5)),
    };
    let revoked = Arc::new(revoked.iter().map(|serial| (*serial).into()).collect());
    LegacyView { sources: vec![LegacySource { revoked, imported_at: Some(NOW), ..LegacySource::new(ca) }] }
}
