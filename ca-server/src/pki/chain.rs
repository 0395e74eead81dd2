//! A signing CA, its ancestors, and their CRLs.

use super::{Certificate, Crl, Result};
use pupca_policy::{Invalid, KeyId, Time};

#[derive(Debug, Clone)]
pub struct Chain {
    /// The bundle exactly as it is served. Agents pin a hash of these bytes.
    pub bundle: String,
    /// The signing CA first, then each one's issuer, as far as the bundle goes.
    pub certificates: Vec<Certificate>,
    /// The ancestors' CRLs, in the same order.
    pub ancestor_crls: Vec<Crl>,
}

fn issuer_of<'a>(child: &Certificate, all: &'a [Certificate]) -> Option<&'a Certificate> {
    let issuers = all.iter().filter(|parent| parent.key != child.key && child.is_issued_by(parent));
    issuers.max_by_key(|parent| parent.not_after)
}

impl Chain {
    /// The chain of the CA with key `signer`. Without one, that of the first CA that issued no other in the bundle.
    pub fn parse(bundle: &[u8], signer: Option<KeyId>) -> Result<Self> {
        let all = Certificate::parse_all(bundle)?;
        let is_parent = |ca: &Certificate| all.iter().any(|child| child.key != ca.key && child.is_issued_by(ca));
        let first = all.iter().find(|ca| signer.map_or_else(|| !is_parent(ca), |id| ca.key.id() == id));
        let first = first.ok_or_else(|| Invalid("no certificate in the bundle is for the CA's private key".into()))?;
        if !first.is_ca || !first.may_sign {
            let needs = "it needs CA:TRUE, and the key usages keyCertSign and cRLSign";
            return Err(Invalid(format!("{:?} is not a CA certificate: {needs}", first.common_name)));
        }
        let path = std::iter::successors(Some(first), |child| issuer_of(child, &all).filter(|_| !child.is_root()));
        let certificates = path.take(all.len()).cloned().collect();
        Ok(Self { bundle: String::from_utf8_lossy(bundle).into(), certificates, ancestor_crls: Vec::new() })
    }

    pub fn signer(&self) -> &Certificate {
        &self.certificates[0]
    }

    pub fn ancestors(&self) -> &[Certificate] {
        &self.certificates[1..]
    }

    /// The value for an agent's `ca_fingerprint`, which takes no colons.
    pub fn fingerprint(&self) -> String {
        const_hex::encode_upper(super::sha256(self.bundle.as_bytes()).0)
    }

    pub fn not_after(&self) -> Time {
        self.certificates.iter().map(|ca| ca.not_after).fold(Time::MAX, Time::min)
    }

    pub fn crl_of(&self, ancestor: &Certificate) -> Option<&Crl> {
        Crl::newest_by(ancestor, &self.ancestor_crls)
    }

    /// Keeps, for each ancestor, the newest of its present CRL and those `offered`. Others are passed over.
    pub fn merge_crls(&mut self, offered: &[Crl]) {
        let newest = |ancestor| Crl::newest_by(ancestor, offered.iter().chain(&self.ancestor_crls)).cloned();
        self.ancestor_crls = self.ancestors().iter().filter_map(newest).collect();
    }

    pub fn ancestor_crls_pem(&self) -> String {
        self.ancestor_crls.iter().map(Crl::pem).collect()
    }

    /// Reads a CRL chain as Puppet serves it. The ancestors' are kept, and the signing CA's own is given.
    pub fn take_crls(&mut self, text: &[u8]) -> Result<Crl> {
        let crls = Crl::parse_all(text)?;
        self.merge_crls(&crls);
        let own = Crl::newest_by(self.signer(), &crls).cloned();
        own.ok_or_else(|| Invalid(format!("no CRL there was signed by {:?}", self.signer().common_name)))
    }

    /// With a bundle of just the chain, in order and without repeats.
    pub fn tidied(self) -> Self {
        Self { bundle: self.certificates.iter().map(Certificate::pem).collect(), ..self }
    }

    /// Checks what an agent will: the chain is in date and ends in a root, and every ancestor has a current CRL that
    /// spares its child.
    pub fn check(&self, needs_crls: bool, now: Time) -> Result<()> {
        if let Some(last) = self.certificates.last().filter(|last| !last.is_root()) {
            let name = &last.common_name;
            return Err(Invalid(format!("the issuer of {name:?} is missing; supply every certificate up to the root")));
        }
        if let Some(ca) = self.certificates.iter().find(|ca| !(ca.not_before..=ca.not_after).contains(&now)) {
            return Err(Invalid(format!(
                "{:?} is valid only from {} to {}",
                ca.common_name, ca.not_before, ca.not_after
            )));
        }
        for (child, parent) in self.certificates.iter().zip(self.ancestors()) {
            let name = &parent.common_name;
            let fault = match self.crl_of(parent) {
                None if needs_crls => format!(
                    "the CRL of {name:?} is missing, and agents check a CRL for every CA in the chain; have that CA \
                     issue one (it may be empty) and supply it as PEM with --ca-crl"
                ),
                Some(crl) if crl.next_update.is_some_and(|expiry| expiry < now) => {
                    format!("the CRL of {name:?} has expired; supply a current one with --ca-crl")
                }
                Some(crl) if crl.entries.iter().any(|(serial, _)| *serial == child.serial) => {
                    format!("{name:?} has revoked {:?}", child.common_name)
                }
                _ => continue,
            };
            return Err(Invalid(fault));
        }
        Ok(())
    }

    /// Checks that all that was issued under `old` stays valid under this chain.
    pub fn check_successor_of(&self, old: &Self, now: Time) -> Result<()> {
        let (new_ca, old_ca) = (self.signer(), old.signer());
        if new_ca.subject != old_ca.subject
            || old_ca.key_identifier.is_some() && new_ca.key_identifier != old_ca.key_identifier
        {
            let name = &old_ca.common_name;
            return Err(Invalid(format!("the new CA certificate must keep the subject and key id of {name:?}")));
        }
        // A site that has done without its ancestors' CRLs may go on so.
        self.check(old.ancestor_crls.len() == old.ancestors().len(), now)
    }
}
