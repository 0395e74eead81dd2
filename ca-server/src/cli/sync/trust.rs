//! What a compiler trusts, and which fetched bundle and CRLs may take its place.

use crate::pki::{Certificate, Chain, Crl};
use anyhow::{Context, Result, ensure};
use pupca_policy::{Serial, Time};

pub(super) struct Trust {
    pub chain: Chain,
    /// The signing CA's CRL. An ssldir may have lost it.
    crl: Option<Crl>,
}

impl Trust {
    /// Takes, of `crls`, the newest that each CA in the chain signed.
    pub fn new(mut chain: Chain, crls: &[Crl]) -> Self {
        chain.merge_crls(crls);
        Self { crl: Crl::newest_by(chain.signer(), crls).cloned(), chain }
    }

    /// Checks what was fetched against what is `held`. The signing key never changes, and no CRL goes back or away.
    pub fn verified(bundle: &[u8], crls: &[u8], held: Option<&Self>, now: Time) -> Result<Self> {
        let chain = Chain::parse(bundle, held.map(|held| held.chain.signer().key.id()));
        let chain = chain.context("the bundle served is not this ssldir's CA's")?;
        let mut new = Self::new(chain, &Crl::parse_all(crls).context("the CRL served")?);
        let crl = new.crl.as_ref().context("the CRL served is not signed by the CA")?;
        ensure!(crl.next_update.is_none_or(|expiry| expiry >= now), "the CRL served has expired");
        if let Some(held) = held {
            let ends_in_root = |trust: &Self| trust.chain.certificates.last().is_some_and(Certificate::is_root);
            ensure!(ends_in_root(&new) || !ends_in_root(held), "the bundle served does not reach a root");
            ensure!(
                held.crl.as_ref().is_none_or(|held| held.age_rank() <= crl.age_rank()),
                "the CRL served (number {}) is older than this ssldir's ({}); if the CA was restored from a backup, \
                 repeat the revocations that it lost and replace this pod",
                new.crl_number().decimal(),
                held.crl_number().decimal()
            );
            new.chain.merge_crls(&held.chain.ancestor_crls);
        }
        Ok(new)
    }

    pub fn has_crl(&self) -> bool {
        self.crl.is_some()
    }

    pub fn crl_number(&self) -> Serial {
        self.crl.as_ref().and_then(|crl| crl.number).unwrap_or(Serial::from(0))
    }

    pub fn revokes(&self, certificate: &Certificate) -> bool {
        self.crl.iter().flat_map(|crl| &crl.entries).any(|(serial, _)| *serial == certificate.serial)
    }

    /// Only the chain, so that a stray certificate in the bundle is not trusted.
    pub fn bundle(&self) -> String {
        self.chain.certificates.iter().map(Certificate::pem).collect()
    }

    pub fn crls(&self) -> String {
        self.crl.iter().chain(&self.chain.ancestor_crls).map(Crl::pem).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use certs_fixtures::{Cadir, DAY, YEAR, now};

    fn crl(ca: &Cadir, depth: usize, number: u128) -> String {
        ca.chain[depth].crl(number, &[], now() + YEAR).pem()
    }

    /// What becomes of an offer to an ssldir that holds the CA's CRLs numbered 5.
    fn offer(ca: &Cadir, bundle: &str, crls: &str) -> Result<Trust, String> {
        let held =
            Trust::verified(ca.bundle().as_bytes(), (crl(ca, 0, 5) + &crl(ca, 1, 5)).as_bytes(), None, Time(now()));
        Trust::verified(bundle.as_bytes(), crls.as_bytes(), Some(&held.unwrap()), Time(now()))
            .map_err(|e| format!("{e:#}"))
    }

    #[test]
    fn what_would_weaken_a_compiler_is_refused() {
        let (ca, other) = (Cadir::two_tier(), Cadir::two_tier());
        for (bundle, crls, why) in [
            (other.bundle(), crl(&other, 0, 9), "not this ssldir's"),
            (ca.chain[0].cert.pem(), crl(&ca, 0, 9), "does not reach a root"),
            (ca.bundle(), crl(&other, 0, 9), "not signed by the CA"),
            (ca.bundle(), crl(&ca, 1, 9), "not signed by the CA"),
            (ca.bundle(), crl(&ca, 0, 4), "older"),
            (ca.bundle(), ca.chain[0].crl(9, &[], now() - DAY).pem(), "expired"),
            (ca.bundle(), crl(&ca, 0, 9)[..200].into(), "cut off"),
            (ca.bundle(), String::new(), "no PEM block"),
        ] {
            let refusal = offer(&ca, &bundle, &crls).err().expect(why);
            assert!(refusal.contains(why), "{refusal}");
        }
    }

    #[test]
    fn strangers_are_left_out_and_the_roots_crl_only_moves_forward() {
        let (ca, other) = (Cadir::two_tier(), Cadir::two_tier());
        for (root_crl, kept) in [(String::new(), 5), (crl(&ca, 1, 4), 5), (crl(&other, 1, 9), 5), (crl(&ca, 1, 6), 6)] {
            let trust = offer(&ca, &(ca.bundle() + &other.bundle()), &(crl(&ca, 0, 7) + &root_crl)).unwrap();
            let numbers: Vec<_> = certs_fixtures::Crl::all(&trust.crls()).iter().map(|crl| crl.number()).collect();
            assert_eq!((trust.bundle(), numbers), (ca.bundle(), vec![7, kept]));
        }
    }
}
