//! A Puppet Server CA held in memory and written out as its cadir.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use crate::{Cert, Crl, DAY, Identity, Issuer, Key, KeyType, Leaf, Request, YEAR, format_time, now, to_pem};

/// Whether a copy of the cadir includes the private keys.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Keys {
    Included,
    Omitted,
}

#[derive(Clone)]
pub struct Cadir {
    /// The signing CA first and the root last.
    pub chain: Vec<Issuer>,
    /// When the CRLs expire.
    pub crl_next_update: i64,
    holds_root_key: bool,
    next_serial: u128,
    inventory: String,
    signed: BTreeMap<String, (u128, Cert)>,
    requests: BTreeMap<String, String>,
    revoked: Vec<u128>,
}

impl Cadir {
    /// What `puppetserver ca setup` makes, but with P-256 keys. Every one has the same CA names.
    pub fn two_tier() -> Self {
        Self::two_tier_with(KeyType::P256)
    }

    /// Real Puppet Server can sign only with an RSA CA.
    pub fn two_tier_with(kind: KeyType) -> Self {
        let root = Issuer::root(ca("Puppet Root CA: 5f0c1e2d3b4a69", kind, 1));
        let signer = root.intermediate(ca("Puppet CA: puppet.example.com", kind, 2));
        Self { holds_root_key: true, ..Self::from_chain(vec![signer, root]) }
    }

    /// One self-signed CA, which takes serial 1 in its own inventory.
    pub fn single_tier(kind: KeyType) -> Self {
        let profile = ca("Puppet CA: puppet.example.com", kind, 1);
        let mut cadir = Self::from_chain(vec![Issuer::root(profile.clone())]);
        cadir.record(profile);
        cadir
    }

    /// An imported CA, below a company's issuing CA and root. The cadir holds neither of their keys.
    pub fn under_corporate_root(kind: KeyType) -> Self {
        let root = Issuer::root(ca("Example Root CA", KeyType::P384, 0x7a11));
        let issuing = root.intermediate(ca("Example Issuing CA", KeyType::P256, 0x7a12));
        let signer = issuing.intermediate(ca("Puppet CA: puppet.example.com", kind, 0x7a13));
        Self::from_chain(vec![signer, issuing, root])
    }

    /// Any chain, signing CA first: for example an expired one.
    pub fn from_chain(chain: Vec<Issuer>) -> Self {
        let (inventory, signed, requests, revoked) = Default::default();
        let crl_next_update = now() + 5 * YEAR;
        Self { chain, crl_next_update, holds_root_key: false, next_serial: 1, inventory, signed, requests, revoked }
    }

    /// Issues a certificate for a name or a [`Leaf`]. It replaces the name's file and revokes nothing.
    pub fn issue(&mut self, leaf: impl Into<Leaf>) -> Identity {
        let (serial, leaf) = self.record(leaf.into());
        let name = leaf.name.clone();
        let identity = self.chain[0].issue(leaf);
        self.requests.remove(&name);
        self.signed.insert(name, (serial, identity.cert.clone()));
        identity
    }

    /// Issues a certificate that only `inventory.txt` remembers.
    pub fn issue_inventory_only(&mut self, leaf: impl Into<Leaf>) -> Identity {
        let (_, leaf) = self.record(leaf.into());
        self.chain[0].issue(leaf)
    }

    pub fn add_request(&mut self, request: &Request) {
        self.requests.insert(request.name.clone(), request.pem());
    }

    /// Revokes the certificate on file for `name`. The file stays.
    pub fn revoke(&mut self, name: &str) {
        self.revoke_serial(self.signed[name].0);
    }

    pub fn revoke_serial(&mut self, serial: u128) {
        self.revoked.push(serial);
    }

    /// Removes the name's files without revoking.
    pub fn delete(&mut self, name: &str) {
        self.signed.remove(name);
        self.requests.remove(name);
    }

    pub fn clean(&mut self, name: &str) {
        self.revoke(name);
        self.delete(name);
    }

    pub fn certificate(&self, name: &str) -> Option<&Cert> {
        self.signed.get(name).map(|(_, cert)| cert)
    }

    /// The text of `ca_crt.pem`.
    pub fn bundle(&self) -> String {
        self.chain.iter().map(|issuer| issuer.cert.pem()).collect()
    }

    /// The signing CA's CRL.
    pub fn crl(&self) -> Crl {
        self.chain[0].crl(self.revoked.len() as u128, &self.revoked, self.crl_next_update)
    }

    /// The text of `ca_crl.pem`.
    pub fn crl_chain(&self) -> String {
        let ancestors = self.chain[1..].iter().map(|issuer| issuer.crl(0, &[], self.crl_next_update));
        std::iter::once(self.crl()).chain(ancestors).map(|crl| crl.pem()).collect()
    }

    /// Writes the cadir, replacing the certificates and requests of any earlier copy in `dir`.
    pub fn write(&self, dir: impl AsRef<Path>, keys: Keys) {
        let dir = dir.as_ref();
        for folder in ["signed", "requests"].map(|name| dir.join(name)) {
            if folder.exists() {
                fs::remove_dir_all(&folder).expect("removing the earlier copy");
            }
            fs::create_dir_all(folder).expect("creating the cadir");
        }
        for (path, text) in self.files(keys) {
            fs::write(dir.join(path), text).expect("writing the cadir");
        }
    }

    /// What `tar czf - ca` would print.
    pub fn tarball(&self, keys: Keys) -> Vec<u8> {
        let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
        for (path, text) in self.files(keys) {
            let mut header = tar::Header::new_gnu();
            header.set_size(text.len() as u64);
            header.set_mode(0o640);
            header.set_mtime(now() as u64);
            archive.append_data(&mut header, format!("ca/{path}"), text.as_bytes()).expect("archiving");
        }
        archive.into_inner().and_then(|gzip| gzip.finish()).expect("archiving")
    }

    /// Each file's relative path and text.
    pub fn files(&self, keys: Keys) -> impl Iterator<Item = (String, String)> {
        let signer = &self.chain[0].key;
        let mut top = vec![
            ("ca_crt.pem", self.bundle()),
            ("ca_crl.pem", self.crl_chain()),
            ("ca_pub.pem", to_pem("PUBLIC KEY", &signer.public_der())),
            ("inventory.txt", self.inventory.clone()),
            ("serial", format!("{:04X}", self.next_serial)),
        ];
        if keys == Keys::Included {
            top.push(("ca_key.pem", signer.puppet_pem()));
            top.extend(self.holds_root_key.then(|| ("root_key.pem", self.chain[1].key.puppet_pem())));
        }
        let signed = self.signed.iter().map(|(name, (_, cert))| (format!("signed/{name}.pem"), cert.pem()));
        let requests = self.requests.iter().map(|(name, pem)| (format!("requests/{name}.pem"), pem.clone()));
        top.into_iter().map(|(path, text)| (path.to_owned(), text)).chain(signed).chain(requests)
    }

    /// Gives the leaf the next serial unless it has one, and adds its line to the inventory.
    fn record(&mut self, leaf: Leaf) -> (u128, Leaf) {
        let serial = leaf.serial.unwrap_or(self.next_serial);
        if serial == self.next_serial {
            self.next_serial += 1;
        }
        let [from, to] = [leaf.validity.0, leaf.validity.1].map(|time| format_time("%Y-%m-%dT%H:%M:%SUTC", time));
        self.inventory += &format!("0x{serial:04X} {from} {to} /CN={}\n", leaf.name);
        (serial, leaf.serial(serial))
    }
}

fn ca(name: &str, kind: KeyType, serial: u128) -> Leaf {
    Leaf::new(name).key(&Key::generate(kind)).serial(serial).valid(now() - DAY, now() + 15 * YEAR)
}
