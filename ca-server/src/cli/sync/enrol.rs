//! Getting a compiler's first certificate.

use super::remote::{Remote, refusal};
use super::{Args, ssldir::is_for};
use crate::files;
use crate::pki::{Certificate, LocalKey, Signer, pem};
use anyhow::Result;
use der::Encode;
use pupca_policy::AltName;
use rcgen::{Attribute, CertificateParams, DistinguishedName, DnType};

const CHALLENGE_PASSWORD: &[u64] = &[1, 2, 840, 113549, 1, 9, 7];

/// Finds or asks for this key's certificate.
///
/// A pod that comes back with an empty ssldir finds its name held by its own lost key, which no request can replace. It
/// then takes a name derived from its new key, so the cost is the same however many lives the pod has had.
pub(super) async fn attempt(remote: &Remote, args: &Args, key: &LocalKey) -> Result<Certificate> {
    let (host, domain) = args.certname.split_at(args.certname.find('.').unwrap_or(args.certname.len()));
    for name in [args.certname.to_string(), format!("{host}-{:.10}{domain}", key.public_key().hash().to_string())] {
        match remote.certificate(&name).await? {
            Some(certificate) if is_for(&certificate, key) => return Ok(certificate),
            Some(_) => continue,
            None if remote.pending(&name).await?.is_some_and(|other| other.key != *key.public_key()) => continue,
            None => {}
        }
        let token = args.token_file.as_deref().map(files::read_text).transpose()?;
        let token = token.as_deref().map(str::trim);
        // A service-account token is a JWT, which begins with `{"` in base64.
        let (bearer, challenge) =
            if token.is_some_and(|token| token.starts_with("eyJ")) { (token, None) } else { (None, token) };
        let sent = remote.submit(&name, request(&name, &args.alt_names, challenge, key)?, bearer).await;
        let advice = format!("{name} is not signed yet; `pupca show {name}` on the CA says why");
        return match (remote.certificate(&name).await?, sent) {
            (Some(certificate), _) if is_for(&certificate, key) => Ok(certificate),
            (_, Ok(())) => Err(refusal(advice)),
            (_, Err(error)) => Err(error.context(advice)),
        };
    }
    Err(refusal(format!("other keys hold {} and the name derived from it; empty the ssldir", args.certname)))
}

fn request(name: &str, alt_names: &[AltName], challenge: Option<&str>, key: &LocalKey) -> Result<String> {
    let mut params = CertificateParams::new(alt_names.iter().map(|name| name.host().to_string()).collect::<Vec<_>>())?;
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, name);
    let attribute = |text| {
        let values = der::asn1::SetOfVec::try_from([der::asn1::Utf8StringRef::new(text)?])?.to_der()?;
        der::Result::Ok(Attribute { oid: CHALLENGE_PASSWORD, values })
    };
    let attributes = challenge.into_iter().map(attribute).collect::<der::Result<_>>()?;
    Ok(pem::encode(pem::REQUEST, params.serialize_request_with_attributes(key.pair(), attributes)?.der().to_vec()))
}
