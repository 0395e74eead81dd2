//! Recording what a node reports of itself.

use crate::ledger::{Event, Ledger, Operation, Result, Sighting};
use pupca_policy::access::Caller;
use pupca_policy::check_in::{Effect, Probe, Report};
use pupca_policy::{Certname, KeyHash, Time, node::Side};
use serde::{Deserialize, Serialize};

/// Enough for any error of Puppet's or OpenSSL's.
const MAX_ERROR_CHARS: usize = 500;

#[derive(Debug, Clone, Serialize, Deserialize, utoipa::ToSchema)]
pub struct CheckInBody {
    pub side: Side,
    /// What the node found when it tried the other side.
    pub probe: Option<Probe>,
    /// The SHA-256 of the public key in its legacy ssldir.
    #[schema(value_type = Option<String>, pattern = "^[0-9a-f]{64}$")]
    pub legacy_key_sha256: Option<KeyHash>,
    /// The number of the CRL that it has, in decimal. Only a compiler sends it.
    #[schema(value_type = Option<String>, pattern = "^[0-9]{1,19}$")]
    pub crl_number: Option<CrlNumber>,
}

/// A string in JSON, where a large number would be rounded.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct CrlNumber(pub u64);

impl TryFrom<String> for CrlNumber {
    type Error = std::num::ParseIntError;

    fn try_from(text: String) -> std::result::Result<Self, Self::Error> {
        text.parse().map(Self)
    }
}

impl From<CrlNumber> for String {
    fn from(number: CrlNumber) -> Self {
        number.0.to_string()
    }
}

/// Records a check-in by a caller who is known to be `name`.
pub async fn record(ledger: &Ledger, caller: &Caller, name: &Certname, body: &CheckInBody, now: Time) -> Result<()> {
    let mut node = ledger.index()?.node(name)?;
    let mut operation = Operation::by(caller.actor()).given(&node);
    if let Caller::Legacy(credential) = caller
        && node.would_learn(&credential.identity)
    {
        operation =
            operation.with(Event::LegacySeen(credential.identity.clone()).about(name, "presented at a check-in"));
        node.learn(credential.identity.clone());
    }
    if node.is_empty() {
        return Ok(());
    }
    let shorten = |error: &String| error.chars().take(MAX_ERROR_CHARS).collect();
    let probe = body.probe.as_ref().map(|probe| Probe { ok: probe.ok, error: probe.error.as_ref().map(shorten) });
    let found = probe.as_ref().map_or("not probed", |probe| if probe.ok { "reachable" } else { "unreachable" });
    let reason = format!("on the {} side; the other is {found}", body.side);
    let report = Report {
        side: body.side,
        probe,
        legacy_key_sha256: body.legacy_key_sha256,
        compiler: body.crl_number.is_some(),
    };
    let effect = node.effect_of(&report, now);
    if effect == Effect::Record {
        operation = operation.with(Event::CheckedIn(report).about(name, reason));
    }
    ledger.commit(operation).await?;
    if effect != Effect::Ignore {
        ledger.seen().note(name, Sighting { at: now, crl_number: body.crl_number.map(|number| number.0) });
    }
    Ok(())
}
