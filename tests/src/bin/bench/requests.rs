//! Agents' requests, each with an RSA key of its own.
//!
//! An RSA-4096 key takes most of a second to generate. So a few are generated, and their primes are paired in every
//! way. Such keys keep no secret, but cost a server exactly what any others do.

use certs_fixtures::asn1::{sequence, tlv};
use certs_fixtures::{Cert, Key, KeyType, Request, from_pem, to_pem};
use der::{Decode, asn1::UintRef};
use num_bigint::{BigInt, Sign};
use pupca_tests::{read, write};
use serde::{Deserialize, Serialize};

use crate::plan::Plan;
use crate::timing::shared_out;
use crate::{cache, estate, machine};

#[derive(Serialize, Deserialize)]
pub struct Prepared {
    pub name: String,
    pub pem: String,
    key_sha256: String,
}

impl Prepared {
    /// Asserts that `certificate` answers this request.
    pub fn check(&self, certificate: &str) {
        let certificate = Cert::from_pem(certificate);
        assert_eq!(certificate.name(), self.name);
        assert_eq!(certs_fixtures::sha256_hex(&certificate.public_der()), self.key_sha256, "the key of {}", self.name);
    }
}

pub fn prepared(plan: &Plan) -> Vec<Prepared> {
    let dir = cache::folder(&format!("requests-{}-{:?}", plan.requests, plan.key_type), |dir| {
        write(dir.join("requests.json"), serde_json::to_vec(&generate(plan.requests, plan.key_type)).expect("JSON"));
    });
    serde_json::from_str(&read(dir.join("requests.json"))).expect("the cached requests")
}

fn generate(count: usize, key_type: KeyType) -> Vec<Prepared> {
    let keys = (2 * count).isqrt() / 2 + 2;
    let primes = shared_out(machine::cores(), keys, |_| primes_of(&Key::generate(key_type))).concat();
    let pairs: Vec<_> = (0..primes.len()).flat_map(|first| (0..first).map(move |second| (first, second))).collect();
    shared_out(machine::cores(), count, |number| {
        let key = key_from(&primes[pairs[number].0], &primes[pairs[number].1]);
        let name = format!("agent{number:05}.example.com");
        let pem = Request::new(&name).key(&key).extension("pp_role", estate::role(number)).pem();
        Prepared { name, pem, key_sha256: key.public_sha256() }
    })
}

/// The fields of a private key are in RFC 8017, A.1.2.
fn primes_of(key: &Key) -> [BigInt; 2] {
    let der = from_pem(&key.puppet_pem()).remove(0);
    let fields = Vec::<UintRef>::from_der(&der).expect("an RSA key");
    [4, 5].map(|field| BigInt::from_bytes_be(Sign::Plus, fields[field].as_bytes()))
}

fn key_from(p: &BigInt, q: &BigInt) -> Key {
    let (e, p_less, q_less) = (BigInt::from(65_537), p - 1, q - 1);
    let d = e.modinv(&(&p_less * &q_less)).expect("primes that suit the exponent");
    let coefficient = q.modinv(p).expect("distinct primes");
    let fields = [&BigInt::ZERO, &(p * q), &e, &d, p, q, &(&d % p_less), &(&d % q_less), &coefficient];
    Key::from_pem(&to_pem("RSA PRIVATE KEY", &sequence(&fields.map(|field| tlv(0x02, field.to_signed_bytes_be())))))
}
