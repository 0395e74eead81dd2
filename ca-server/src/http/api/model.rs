//! The API's objects. The CLI and the dashboard read the same types.

use super::extract::object;
use crate::ledger::Kind;
use crate::migration::{check_in::CrlNumber, summary::Dependents, survey::Survey};
use pupca_policy::approval::{SignOptions, Usage};
use pupca_policy::legacy::Dependence;
use pupca_policy::node::{Continuity, Origin, Side, State};
use pupca_policy::verdict::{Reason, Verdict};
use pupca_policy::{
    AltName, Certname, Extension, Fingerprint, KeyHash, KeyId, Pattern, PuppetOid, Role, Serial, Span, Time,
};
use pupca_policy::{check_in::Probe, filter::Filter, hold::Hold, token::Token};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use utoipa::{IntoParams, ToSchema};

/// An error (RFC 9457).
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema, thiserror::Error)]
#[error("{detail}")]
pub struct Problem {
    #[serde(rename = "type")]
    pub kind: String,
    pub title: String,
    pub status: u16,
    pub detail: String,
}

impl Problem {
    pub fn new(status: axum::http::StatusCode, detail: String) -> Self {
        let title = status.canonical_reason().unwrap_or_default().into();
        Self { kind: "about:blank".into(), title, status: status.as_u16(), detail }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// The cursor for the next page, or null after the last.
    pub next: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Node {
    pub certname: Certname,
    pub state: State,
    /// Its newest certificate on a legacy CA.
    pub legacy: Option<Identity>,
    /// Its certificate on this CA.
    pub current: Option<Identity>,
    /// How and when that certificate's key was first signed.
    pub origin: Option<Origin>,
    pub enrolled_at: Option<Time>,
    pub role: Option<Role>,
    pub request: Option<Request>,
    /// Other keys that have asked for the name.
    #[schema(value_type = Vec<String>)]
    pub conflicts: Vec<KeyHash>,
    pub continuity: Continuity,
    pub side: Option<Side>,
    pub check_in: Option<CheckIn>,
    pub rollback: Rollback,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Identity {
    pub serial: Serial,
    /// Null, like the key, for a certificate known only from `inventory.txt`.
    pub fingerprint: Option<Fingerprint>,
    #[schema(value_type = Option<String>)]
    pub public_key_sha256: Option<KeyHash>,
    #[schema(value_type = String)]
    pub issuer_key_id: KeyId,
    pub not_before: Time,
    pub not_after: Time,
    pub revoked: bool,
    /// Other than the certname.
    pub alt_names: Vec<AltName>,
    #[schema(value_type = BTreeMap<String, String>)]
    pub extensions: Extensions,
}

pub type Extensions = BTreeMap<PuppetOid, String>;

/// A request that waits for an admin.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Request {
    pub fingerprint: Fingerprint,
    #[schema(value_type = String)]
    pub public_key_sha256: KeyHash,
    pub alt_names: Vec<AltName>,
    #[schema(value_type = BTreeMap<String, String>)]
    pub extensions: Extensions,
    pub requested_at: Time,
    /// Whether it came with the name's legacy certificate.
    pub proven: bool,
    pub reason: Hold,
    /// Null if nothing could sign it as it is.
    pub sign_command: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct CheckIn {
    pub side: Side,
    pub probe: Option<Probe>,
    /// When it first reported this.
    pub since: Time,
    pub last_seen: Time,
    pub compiler: bool,
    /// The CRL that a compiler has, in decimal.
    #[schema(value_type = Option<String>)]
    pub crl_number: Option<CrlNumber>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Rollback {
    pub verdict: Verdict,
    pub reasons: Vec<Reason>,
}

fn extensions(all: &[Extension]) -> Extensions {
    all.iter().map(|extension| (extension.oid.clone(), extension.value.to_string())).collect()
}

impl Identity {
    /// `signed`, `revoked` or `expired`.
    pub fn status(&self, now: Time) -> &'static str {
        match self.revoked {
            true => "revoked",
            false if self.not_after < now => "expired",
            false => "signed",
        }
    }

    pub(super) fn new(identity: &pupca_policy::Identity, revoked: bool) -> Self {
        let pupca_policy::Identity {
            serial, fingerprint, public_key_sha256, issuer_key_id, not_before, not_after, ..
        } = *identity;
        let (alt_names, extensions) = (identity.alt_names.clone(), extensions(&identity.extensions));
        Self {
            serial,
            fingerprint,
            public_key_sha256,
            issuer_key_id,
            not_before,
            not_after,
            revoked,
            alt_names,
            extensions,
        }
    }
}

impl Node {
    pub(super) fn new(node: &pupca_policy::Node, survey: &Survey) -> Self {
        let (found, current) = (survey.assess(node), node.current.as_ref());
        Self {
            certname: node.name.clone(),
            state: node.state(),
            legacy: node.legacy.as_ref().map(|legacy| Identity::new(legacy, survey.view.is_revoked(legacy))),
            current: current.map(|current| Identity::new(&current.identity, current.revoked_at.is_some())),
            origin: current.map(|current| current.origin),
            enrolled_at: current.map(|current| current.enrolled_at),
            role: current.and_then(|current| current.identity.role()),
            request: node.pending.as_ref().map(|pending| Request {
                fingerprint: pending.fingerprint,
                public_key_sha256: pending.request.public_key_sha256,
                alt_names: pending.request.alt_names.clone(),
                extensions: extensions(&pending.request.extensions),
                requested_at: pending.requested_at,
                proven: pending.proven,
                reason: pending.hold.clone(),
                sign_command: pending.request.sign_command(&node.name),
            }),
            conflicts: node.conflicts.clone(),
            continuity: node.continuity(),
            side: node.side(),
            check_in: node.check_in.as_ref().zip(survey.sighting(node)).map(|(check_in, seen)| CheckIn {
                side: check_in.side,
                probe: check_in.probe.clone(),
                since: check_in.at,
                last_seen: seen.at,
                compiler: check_in.compiler,
                crl_number: seen.crl_number.map(CrlNumber),
            }),
            rollback: Rollback {
                verdict: found.verdict,
                reasons: found.reasons().map(|code| node.explain(code, &survey.view)).collect(),
            },
        }
    }

    /// Its `pp_role`, from its certificate here, or else its legacy one or its request.
    pub fn puppet_role(&self) -> Option<&str> {
        let certified = self.current.as_ref().or(self.legacy.as_ref()).map(|identity| &identity.extensions);
        let extensions = certified.or(self.request.as_ref().map(|request| &request.extensions))?;
        extensions.get(&PuppetOid::ROLE).map(String::as_str)
    }
}

pupca_policy::codes! {
    NodeOrder {
        Name = "name",
        /// Soonest first. Only nodes with an unrevoked certificate on this CA are listed.
        Expiry = "expiry",
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct NodePaging {
    /// 100 by default.
    #[param(minimum = 1, maximum = 1000)]
    pub limit: Option<usize>,
    pub cursor: Option<String>,
    #[param(inline)]
    pub order: Option<NodeOrder>,
}

/// Nodes chosen by more names than a URL could hold.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Selection {
    /// Certnames or patterns, of which a node must match one. None means every node.
    pub names: Vec<Pattern>,
    #[serde(deserialize_with = "object")]
    pub filter: Filter,
    #[schema(minimum = 1, maximum = 1000)]
    pub limit: Option<usize>,
    pub cursor: Option<String>,
}

impl Selection {
    pub fn is_everything(&self) -> bool {
        self.names.is_empty() && self.filter == Filter::default()
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Selected<T> {
    pub items: Vec<T>,
    pub next: Option<String>,
    /// On the first page: the certnames given of which nothing is known.
    pub unknown: Vec<Certname>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct MigrateOptions {
    /// Suppose that nodes send their legacy certificate, as `pupca::migrate` does.
    pub with_proof: Option<bool>,
}

/// An entry of the audit trail.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Event {
    /// Its number, which is also a cursor.
    pub seq: u64,
    pub time: Time,
    pub kind: Kind,
    pub certname: Option<Certname>,
    /// `cert:NAME`, `legacy:NAME`, `anonymous`, `local`, `legacy-url` or `pupca`.
    pub actor: String,
    pub reason: String,
    pub serial: Option<Serial>,
    pub fingerprint: Option<Fingerprint>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct EventFilter {
    #[param(value_type = Option<String>)]
    pub name: Option<Certname>,
    pub actor: Option<String>,
    #[param(inline)]
    pub kind: Option<Kind>,
    /// At or after this time.
    #[param(value_type = Option<String>, example = "2027-01-01T00:00:00Z")]
    pub since: Option<Time>,
    /// Before this time.
    #[param(value_type = Option<String>, example = "2040-01-01T00:00:00Z")]
    pub until: Option<Time>,
}

pupca_policy::codes! {
    EventOrder {
        Oldest = "oldest",
        Newest = "newest",
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct EventPaging {
    /// 100 by default.
    #[param(minimum = 1, maximum = 1000)]
    pub limit: Option<usize>,
    /// Events after this one, in the order asked for.
    pub cursor: Option<u64>,
    /// Oldest first by default.
    #[param(inline)]
    pub order: Option<EventOrder>,
    /// To follow the history: wait up to this many seconds for an event. `next` is then never null.
    #[param(maximum = 60)]
    pub wait: Option<u8>,
}

/// A certificate on record, of either CA.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Certificate {
    /// Null for one of this server's own.
    pub certname: Option<Certname>,
    pub ca: Side,
    pub identity: Identity,
    pub recorded_at: Time,
    pub actor: String,
    pub reason: String,
    /// Null for a legacy certificate, and for one known only from `inventory.txt`.
    pub pem: Option<String>,
}

/// One of the two is required.
#[derive(Debug, Clone, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct CertificateQuery {
    /// In hex. Both CAs may have issued it.
    #[param(value_type = Option<String>, example = "2A")]
    pub serial: Option<Serial>,
    /// The SHA-256 of the certificate, with or without colons.
    #[param(value_type = Option<String>)]
    pub fingerprint: Option<Fingerprint>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SignOrder {
    pub names: Vec<Certname>,
    /// In place of names: every pending request that needs no special attention.
    pub all: bool,
    #[serde(deserialize_with = "object")]
    pub options: SignOptions,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Names {
    pub names: Vec<Certname>,
}

/// What came of acting on several names.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
pub struct Outcomes {
    pub done: Vec<Certname>,
    pub failed: Vec<Failure>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Failure {
    pub certname: Certname,
    /// The HTTP status that it would have had on its own.
    pub status: u16,
    pub detail: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct GenerateOrder {
    /// A certificate request as PEM, of which only the key is used.
    pub request: String,
    #[serde(default)]
    pub alt_names: Vec<AltName>,
    pub role: Option<Role>,
    pub usage: Option<Usage>,
    pub ttl: Option<Span>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Generated {
    pub certificate: String,
    pub bundle: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct NewToken {
    #[serde(flatten)]
    pub details: Token,
    /// The challengePassword. It is not shown again.
    pub token: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct LegacyStatus {
    pub sources: Vec<LegacySource>,
    pub dependents: BTreeMap<Dependence, Dependents>,
    /// Whether a fresh import shows that nothing needs the legacy CA but as a way back.
    pub can_retire: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct LegacySource {
    pub subject: String,
    #[schema(value_type = String)]
    pub key_id: KeyId,
    pub not_after: Time,
    pub revoked: usize,
    pub imported_at: Option<Time>,
    pub url: Option<String>,
    pub polled_at: Option<Time>,
    /// Why the last call to `url` failed.
    pub error: Option<String>,
    /// Since it was last imported or polled.
    pub age_seconds: Option<i64>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct CaStatus {
    /// The server's time.
    pub now: Time,
    /// The value for an agent's `ca_fingerprint`.
    pub fingerprint: String,
    /// The signing CA first.
    pub chain: Vec<CaLink>,
    pub bundle: String,
    pub ancestor_crls: String,
    #[schema(value_type = String)]
    pub crl_number: CrlNumber,
    /// How many legacy CAs are known.
    pub legacy_cas: usize,
    /// The journal's last record.
    pub head_seq: u64,
    pub head_hash: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct CaLink {
    pub subject: String,
    #[schema(value_type = String)]
    pub key_id: KeyId,
    pub serial: Serial,
    pub not_after: Time,
    /// Null if its CRL is missing.
    pub crl_next_update: Option<Time>,
}

/// New certificates for the CA's same key, newer CRLs of its ancestors, or both, as PEM.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CaUpdate {
    pub bundle: Option<String>,
    pub crls: Option<String>,
}
