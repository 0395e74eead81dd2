//! A large Puppet Server cadir, generated once on every core.

use std::path::{Path, PathBuf};

use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use certs_fixtures::asn1::{self, BOOLEAN, CONTEXT, IA5_STRING, OCTET_STRING, UTF8_STRING};
use certs_fixtures::asn1::{bit_string, integer, oid, sequence, tlv};
use certs_fixtures::{Cadir, Cert, DAY, Identity, Issuer, Key, KeyType, Keys, Leaf, YEAR, now, to_pem};
use pupca_tests::{read, write};

use crate::cryptography::Signer;
use crate::report::grouped;
use crate::timing::shared_out;
use crate::{cache, machine};

const ADMIN: &str = "admin.example.com";
const ROLES: [&str; 7] = ["web", "db", "cache", "queue", "mail", "build", "proxy"];
/// One certificate in this many is revoked.
const REVOKED_EVERY: usize = 5;

pub struct Estate {
    pub certificates: usize,
    pub key_type: KeyType,
    dir: PathBuf,
}

pub fn node_name(number: usize) -> String {
    format!("node{number:07}.example.com")
}

pub fn role(number: usize) -> &'static str {
    ROLES[number % ROLES.len()]
}

/// The admin has the first.
pub fn serial(number: usize) -> u128 {
    number as u128 + 2
}

impl Estate {
    pub fn new(certificates: usize, key_type: KeyType) -> Self {
        let dir =
            cache::folder(&format!("estate-{certificates}-{key_type:?}"), |dir| generate(dir, certificates, key_type));
        Self { certificates, key_type, dir }
    }

    pub fn describe(&self) -> String {
        let (certificates, revoked) = (grouped(self.certificates), grouped(self.certificates / REVOKED_EVERY));
        format!("{certificates} certificates and {revoked} CRL entries under {}", ca_of(self.key_type))
    }

    pub fn cadir(&self) -> PathBuf {
        self.dir.join("ca")
    }

    pub fn issuer(&self) -> Issuer {
        let file = |name| read(self.cadir().join(name));
        Issuer { cert: Cert::from_pem(&file("ca_crt.pem")), key: Key::from_pem(&file("ca_key.pem")) }
    }

    pub fn admin(&self) -> Identity {
        Identity {
            cert: Cert::from_pem(&self.certificate(ADMIN)),
            key: Key::from_pem(&read(self.dir.join("admin.key"))),
        }
    }

    pub fn certificate(&self, name: &str) -> String {
        read(self.cadir().join(format!("signed/{name}.pem")))
    }

    /// The numbers of the nodes that are not revoked, in a fixed order that jumps all over the estate.
    pub fn unrevoked(&self) -> Vec<usize> {
        let mut numbers: Vec<_> = (0..self.certificates).filter(|number| number % REVOKED_EVERY != 0).collect();
        fastrand::Rng::with_seed(1).shuffle(&mut numbers);
        numbers
    }
}

fn ca_of(key_type: KeyType) -> &'static str {
    match key_type {
        KeyType::P256 => "a P-256 CA",
        KeyType::P384 => "a P-384 CA",
        KeyType::Rsa2048 => "an RSA-2048 CA",
        KeyType::Rsa4096 => "an RSA-4096 CA",
    }
}

fn generate(dir: &Path, certificates: usize, key_type: KeyType) {
    let (mut cadir, ca) = (Cadir::two_tier_with(key_type), dir.join("ca"));
    let admin = cadir.issue(Leaf::new(ADMIN).key(&Key::generate(key_type)).cli_auth());
    write(dir.join("admin.key"), admin.key.pem());
    (0..certificates).step_by(REVOKED_EVERY).for_each(|number| cadir.revoke_serial(serial(number)));
    cadir.write(&ca, Keys::Included);

    let (signer, issuer) = (Signer::new(&cadir.chain[0].key), cadir.chain[0].cert.subject_der());
    let authority_key_id = admin.cert.raw_extension("2.5.29.35").expect("the CA's key id");
    let lines = shared_out(machine::cores(), certificates, |number| {
        let not_before = now() - DAY - fastrand::i64(0..4 * YEAR);
        let (name, validity) = (node_name(number), [not_before, not_before + 5 * YEAR]);
        let body = node_certificate(number, validity, &signer.algorithm(), &issuer, &authority_key_id);
        let signature = bit_string(0, &signer.sign(&body));
        let der = sequence(&[body, signer.algorithm(), signature]);
        std::fs::write(ca.join(format!("signed/{name}.pem")), to_pem("CERTIFICATE", &der)).expect("writing the cadir");
        let [from, to] = validity.map(|time| jiff::Timestamp::from_second(time).expect("a time").strftime("%FT%TUTC"));
        format!("0x{:04X} {from} {to} /CN={name}\n", serial(number))
    });
    write(ca.join("inventory.txt"), read(ca.join("inventory.txt")) + &lines.concat());
    write(ca.join("serial"), format!("{:04X}", serial(certificates)));
}

/// What Puppet Server signs for an agent. The RSA-4096 modulus is random, because these nodes never use their keys.
fn node_certificate(number: usize, validity: [i64; 2], algorithm: &[u8], issuer: &[u8], issuer_key: &[u8]) -> Vec<u8> {
    let mut modulus = [0; 513];
    fastrand::fill(&mut modulus[1..]);
    modulus[1] |= 0x80;
    modulus[512] |= 1;
    let (name, key) = (node_name(number), sequence(&[tlv(0x02, modulus), integer(65_537)]));
    let plain = |id, value: &[u8]| sequence(&[oid(id), tlv(OCTET_STRING, value)]);
    let critical = |id, value: &[u8]| sequence(&[oid(id), tlv(BOOLEAN, [0xff]), tlv(OCTET_STRING, value)]);
    let extensions = [
        plain("2.16.840.1.113730.1.13", &tlv(IA5_STRING, "Puppet Server Internal Certificate")),
        plain("2.5.29.35", issuer_key),
        plain("2.5.29.14", &tlv(OCTET_STRING, digest(&SHA1_FOR_LEGACY_USE_ONLY, &key))),
        critical("2.5.29.19", &sequence(&[])),
        critical("2.5.29.37", &sequence(&["1.3.6.1.5.5.7.3.1", "1.3.6.1.5.5.7.3.2"].map(oid))),
        critical("2.5.29.15", &bit_string(5, &[0xa0])),
        plain("2.5.29.17", &sequence(&[tlv(0x82, &name)])),
        plain("1.3.6.1.4.1.34380.1.1.13", &tlv(UTF8_STRING, role(number))),
    ];
    sequence(&[
        tlv(CONTEXT, integer(2)),
        integer(serial(number)),
        algorithm.to_vec(),
        issuer.to_vec(),
        sequence(&validity.map(asn1::time)),
        asn1::name(&name),
        sequence(&[sequence(&[oid("1.2.840.113549.1.1.1"), tlv(0x05, [])]), bit_string(0, &key)]),
        tlv(CONTEXT + 3, sequence(&extensions)),
    ])
}
