//! What may go into a certificate, and the approvals that an admin or a renewal gives.

use crate::hold::{Hold, HoldCode};
use crate::node::{Origin, State};
use crate::{AltName, Certname, Extension, Fingerprint, Identity, KeyHash, Node, Pattern, Role, Span, Time};
use crate::{autosign::Mode, enrol::Applicant, printable};
use serde::{Deserialize, Serialize};
use std::{fmt::Display, ops::Deref};

/// Puppet Server's allowance for agents whose clocks are slow.
pub const BACKDATE: Span = Span::days(1);
/// Puppet Server's own cap.
const MAX_TTL: Span = Span::years(50);
/// Long enough to ride out a month without the signer, given renewal at half-life.
const SERVING_TTL: Span = Span::days(90);
/// Past this many live certificates, a name is renewed only this many times in a certificate's life.
const FREE_RENEWALS: usize = 32;

/// The content of a certificate request whose signature has been verified.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub public_key_sha256: KeyHash,
    pub names_itself: bool,
    /// The alt names other than the certname.
    pub alt_names: Vec<AltName>,
    pub extensions: Vec<Extension>,
    /// The OIDs of requested extensions that are neither alt names nor Puppet's.
    pub foreign_extensions: Vec<String>,
    pub advertises_renewal: bool,
    pub has_challenge: bool,
}

/// The server's settings, as far as decisions depend on them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Rules {
    pub autosign: Vec<Mode>,
    pub server_names: Vec<AltName>,
    pub reserve: Vec<Pattern>,
    pub allow_alt_names: bool,
    pub allow_authorization_extensions: bool,
    pub ttl: Span,
    pub renewal: bool,
    pub renewal_ttl: Option<Span>,
    pub max_pending: usize,
    pub pending_ttl: Span,
}

codes! {
    /// The one side of TLS that a certificate is limited to.
    Usage {
        Server = "server",
        Client = "client",
    }
}

/// All that the signer needs to know, and the record of why.
#[derive(Debug, Clone, PartialEq)]
pub struct Profile {
    pub name: Certname,
    pub key: KeyHash,
    pub alt_names: Vec<AltName>,
    pub extensions: Vec<Extension>,
    /// The extensions that came from the legacy certificate rather than the request.
    pub carried_over: Vec<Extension>,
    pub usage: Option<Usage>,
    pub not_before: Time,
    pub not_after: Time,
    pub origin: Origin,
    pub proven: bool,
}

/// A profile that has passed the checks.
#[derive(Debug, Clone, PartialEq)]
pub struct Approved(pub(crate) Profile);

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// Clients match this text.
    #[error("{0} already has a {1} certificate; ignoring certificate request")]
    Taken(Certname, State),
    #[error("Could not find a certificate request for {0}")]
    NoRequest(Certname),
    #[error("{0}")]
    Held(Hold),
    #[error("{0} Sign it by name once you have checked it.")]
    NeedsAttention(String),
    #[error("The pending request has fingerprint {0}, not the one given.")]
    OtherFingerprint(Fingerprint),
    #[error("A certificate's lifetime must be between 1 second and 50 years.")]
    Lifetime,
    #[error("{0} is not a DNS name or an IP address, so it cannot be an alt name.")]
    UnusableAltName(String),
    #[error("The certificate on file for {0} is revoked, removed or for another key, so this one cannot be renewed.")]
    Superseded(Certname),
    #[error("This server watches that legacy CA. Start it without --legacy-url first.")]
    StillWatched,
}

/// What an admin allows when signing by hand.
#[derive(Debug, Clone, Default, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SignOptions {
    pub allow_alt_names: bool,
    pub allow_authorization_extensions: bool,
    pub ttl: Option<Span>,
    pub role: Option<Role>,
    /// Sign only if the pending request has this fingerprint.
    pub fingerprint: Option<Fingerprint>,
}

impl Deref for Approved {
    type Target = Profile;

    fn deref(&self) -> &Profile {
        &self.0
    }
}

impl Default for Rules {
    fn default() -> Self {
        Self {
            autosign: Vec::new(),
            server_names: Vec::new(),
            reserve: Vec::new(),
            allow_alt_names: false,
            allow_authorization_extensions: false,
            ttl: Span::years(5),
            renewal: true,
            renewal_ttl: None,
            max_pending: 10_000,
            pending_ttl: Span::days(30),
        }
    }
}

impl Rules {
    /// Whether `host` is one of this server's names, or is kept back by `--reserve`.
    pub fn reserves(&self, host: &str) -> bool {
        matches!(host, "puppet" | "localhost")
            || self.server_names.iter().any(|name| name.host() == host)
            || self.reserve.iter().any(|pattern| pattern.matches(host))
    }

    /// Whether a request held for this reason could not be signed by `puppetserver ca sign` either.
    pub fn forbids(&self, code: HoldCode) -> bool {
        match code {
            HoldCode::AltNames => !self.allow_alt_names,
            HoldCode::AuthorizationExtensions => !self.allow_authorization_extensions,
            code => code == HoldCode::ForbiddenExtensions,
        }
    }

    pub(crate) fn ttl_for(&self, request: &Request) -> Span {
        self.renewal_ttl.filter(|_| self.renewal && request.advertises_renewal).unwrap_or(self.ttl)
    }
}

pub fn check_lifetime(ttl: Span) -> Result<Span, Refusal> {
    if (Span(1)..=MAX_TTL).contains(&ttl) { Ok(ttl) } else { Err(Refusal::Lifetime) }
}

pub fn check_alt_names(names: &[AltName]) -> Result<(), Refusal> {
    match names.iter().find(|name| matches!(name, AltName::Other(_))) {
        Some(name) => Err(Refusal::UnusableAltName(format!("{:?}", name.host()))),
        None => Ok(()),
    }
}

pub(crate) fn joined(items: impl IntoIterator<Item = impl Display>) -> String {
    printable(&items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")).into_owned()
}

impl Profile {
    pub(crate) fn new(name: &Certname, key: KeyHash, origin: Origin, ttl: Span, now: Time) -> Self {
        Self {
            name: name.clone(),
            key,
            alt_names: Vec::new(),
            extensions: Vec::new(),
            carried_over: Vec::new(),
            usage: None,
            not_before: now - BACKDATE,
            not_after: now + ttl,
            origin,
            proven: false,
        }
    }

    pub(crate) fn add_alt_names(&mut self, names: &[AltName]) {
        for name in names {
            if !self.alt_names.contains(name) && *name != AltName::dns(&self.name) {
                self.alt_names.push(name.clone());
            }
        }
    }

    fn give(&mut self, role: Option<Role>) {
        if let Some(given) = role.map(Role::extension) {
            self.extensions.retain(|extension| extension.oid != given.oid);
            self.extensions.push(given);
        }
    }
}

impl Request {
    /// Checks the content in Puppet Server's order and words, which clients show and match.
    pub(crate) fn vet(
        &self,
        name: &Certname,
        allows_name: impl Fn(&AltName) -> bool,
        allows_authorization: bool,
        role: Option<Role>,
    ) -> Result<(), Hold> {
        let allowed = |name: &AltName| !matches!(name, AltName::Other(_)) && allows_name(name);
        let mut extra: Vec<_> = self.alt_names.iter().filter(|name| !allowed(name)).collect();
        if !extra.is_empty() {
            extra.sort_by_key(|name| !matches!(name, AltName::Ip(_)));
            let names = joined(extra.into_iter().map(AltName::puppet));
            let why = format!("CSR '{name}' contains extra subject alternative names ({names}), which are disallowed.");
            return Err(HoldCode::AltNames.because(why));
        }
        let asked = || self.extensions.iter().filter(|asked| role.is_none_or(|role| role.extension() != **asked));
        if !allows_authorization && asked().any(|extension| extension.oid.is_authorization()) {
            let why = format!("CSR '{name}' contains an authorization extension, which is disallowed.");
            return Err(HoldCode::AuthorizationExtensions.because(why));
        }
        let claims = asked().filter(|extension| extension.claims_a_role()).map(|extension| extension.oid.dotted());
        let forbidden: Vec<_> = claims.chain(self.foreign_extensions.iter().cloned()).collect();
        if !forbidden.is_empty() {
            let why = format!("Found extensions that are not permitted: {}", joined(forbidden));
            return Err(HoldCode::ForbiddenExtensions.because(why));
        }
        Ok(())
    }

    /// The command with which an admin could sign it, if any could.
    pub fn sign_command(&self, name: &Certname) -> Option<String> {
        let role = Role::of(&self.extensions);
        self.vet(name, |_| true, true, role).ok()?;
        let mut command = format!("pupca sign {}", name.shell());
        if !self.alt_names.is_empty() {
            command += " --allow-alt-names";
        }
        if self.vet(name, |_| true, false, role).is_err() {
            command += " --allow-authorization-extensions";
        }
        Some(role.map_or_else(|| command.clone(), |role| format!("{command} --role {role}")))
    }
}

/// An admin signs the pending request. In `bulk`, nobody has looked at it, so a doubtful one is left waiting.
pub fn sign(applicant: &Applicant, options: &SignOptions, bulk: bool) -> Result<Approved, Refusal> {
    let Applicant { node, request, rules, .. } = applicant;
    let pending = node.pending.as_ref().ok_or_else(|| Refusal::NoRequest(node.name.clone()))?;
    if options.fingerprint.is_some_and(|expected| expected != pending.fingerprint) {
        return Err(Refusal::OtherFingerprint(pending.fingerprint));
    }
    let allows_names = options.allow_alt_names || rules.allow_alt_names;
    let allows_authorization = options.allow_authorization_extensions || rules.allow_authorization_extensions;
    request.vet(&node.name, |_| allows_names, allows_authorization, options.role).map_err(Refusal::Held)?;
    if bulk {
        applicant.check_name(pending.proven).map_err(|hold| Refusal::NeedsAttention(hold.message))?;
        if !node.conflicts.is_empty() || node.current.is_some() {
            return Err(Refusal::NeedsAttention("More than one key has asked for this name.".into()));
        }
    }
    let ttl = check_lifetime(options.ttl.unwrap_or(rules.ttl_for(request)))?;
    let mut profile = applicant.profile(Origin::Manual, ttl);
    profile.give(options.role);
    Ok(Approved(profile))
}

/// What an admin asks of `generate`.
#[derive(Debug, Clone, Default)]
pub struct Order {
    pub alt_names: Vec<AltName>,
    pub role: Option<Role>,
    pub usage: Option<Usage>,
    pub ttl: Option<Span>,
}

pub fn generate(node: &Node, key: KeyHash, order: &Order, rules: &Rules, now: Time) -> Result<Approved, Refusal> {
    if node.current.is_some() || node.pending.is_some() {
        return Err(Refusal::Taken(node.name.clone(), node.state()));
    }
    check_alt_names(&order.alt_names)?;
    let mut profile =
        Profile::new(&node.name, key, Origin::Generated, check_lifetime(order.ttl.unwrap_or(rules.ttl))?, now);
    profile.usage = order.usage;
    profile.add_alt_names(&order.alt_names);
    profile.give(order.role);
    Ok(Approved(profile))
}

/// Renews the valid certificate `held`. `None` means that the one on file is fresh enough to hand out again.
pub fn renew(
    node: &Node,
    held: &Identity,
    usage: Option<Usage>,
    rules: &Rules,
    now: Time,
) -> Result<Option<Approved>, Refusal> {
    let superseded = || Refusal::Superseded(node.name.clone());
    let key = held.public_key_sha256.ok_or_else(superseded)?;
    match &node.current {
        Some(current) if current.revoked_at.is_some() || !current.identity.has_key(key) => return Err(superseded()),
        Some(current) if node.earlier.len() >= FREE_RENEWALS => {
            let issued = current.identity.not_before + BACKDATE;
            if (now - issued).0 < (current.identity.not_after - issued).0 / FREE_RENEWALS as i64 {
                return Ok(None);
            }
        }
        None if node.earlier.iter().all(|(serial, _)| *serial != held.serial) => return Err(superseded()),
        _ => {}
    }
    let mut ttl = rules.renewal_ttl.unwrap_or(rules.ttl);
    if held.role().is_some() {
        // A short-lived admin must not be able to make itself a long-lived one.
        ttl = ttl.min(held.not_after - (held.not_before + BACKDATE)).max(Span(1));
    }
    let mut profile = Profile::new(&node.name, key, Origin::Renewal, ttl, now);
    profile.add_alt_names(&held.alt_names);
    profile.alt_names.retain(|name| !matches!(name, AltName::Other(_)));
    profile.extensions.clone_from(&held.extensions);
    profile.usage = usage;
    Ok(Some(Approved(profile)))
}

/// The certificate that this server presents. It cannot act as a client.
pub fn serving(key: KeyHash, rules: &Rules, now: Time) -> Approved {
    // A common name is at most 64 characters (RFC 5280 appendix A).
    let usable = |name: &AltName| matches!(name, AltName::Dns(name) if name.len() <= 64);
    let name =
        rules.server_names.iter().filter(|name| usable(name)).find_map(|name| Certname::strict(&name.host()).ok());
    let name = name.or_else(|| "localhost".parse().ok()).unwrap_or_default();
    let mut profile = Profile::new(&name, key, Origin::Generated, SERVING_TTL, now);
    profile.usage = Some(Usage::Server);
    profile.add_alt_names(&rules.server_names);
    Approved(profile)
}
