//! The decision on a submitted request: who may have the name, whether anything approves, and what stands in the way.

use crate::approval::{Profile, joined};
use crate::hold::{Hold, HoldCode};
use crate::node::{Origin, Pending, State};
use crate::{AltName, Approved, Extension, Identity, Node, Request, Rules, Span, Time};
use crate::{autosign::Mode, legacy::LegacyView, token::Grant};

/// Anybody can send requests, so what they can add to the journal for one name is bounded.
const MAX_CONFLICTS: usize = 4;
const MAX_REVISIONS: u8 = 16;

/// The facts about one request.
#[derive(Clone)]
pub struct Applicant<'a> {
    pub node: &'a Node,
    pub request: &'a Request,
    pub rules: &'a Rules,
    pub legacy: &'a LegacyView,
    /// False if the legacy CA should have been asked about the name and did not answer.
    pub legacy_answered: bool,
    /// The caller's valid legacy certificate for this name.
    pub proof: Option<&'a Identity>,
    /// What a token or service account that came with the request allows, or why it was refused.
    pub grant: Option<&'a Result<Grant, String>>,
    /// Whether the certname is an extra alt name on a live certificate.
    pub is_alt_name: bool,
    pub listed: bool,
    /// The policy program's answer, once it has been asked.
    pub program: Option<&'a Result<bool, String>>,
    pub now: Time,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Decision {
    /// Issue this, and revoke whatever the name had.
    Sign(Box<Approved>),
    /// `approved` says that autosign would have signed it, but for the hold.
    Hold { hold: Hold, approved: bool, proven: bool },
    /// The certificate on file is for this key, and is now proven.
    Confirm,
    /// The certificate on file is for this key.
    Duplicate(State),
    /// The name belongs to another key. `record` says whether that is news.
    Conflict { state: State, record: bool },
    /// Run the policy program, then ask again.
    AskProgram,
}

impl<'a> Applicant<'a> {
    /// A request that comes with nothing in its favour.
    pub fn new(node: &'a Node, request: &'a Request, rules: &'a Rules, legacy: &'a LegacyView, now: Time) -> Self {
        let (proof, grant, program, is_alt_name, listed) = Default::default();
        Self { node, request, rules, legacy, legacy_answered: true, proof, grant, is_alt_name, listed, program, now }
    }

    pub fn decide(&self) -> Decision {
        if let Some(decision) = self.check_ownership() {
            return decision;
        }
        let has_program = self.rules.autosign.iter().any(|mode| matches!(mode, Mode::Exec(_)));
        let origin = self.approver();
        if origin.is_none() && has_program && self.program.is_none() {
            return Decision::AskProgram;
        }
        let checks = self.request.vet(&self.node.name, |name| self.grants(name), false, None);
        let hold = match (checks.and_then(|()| self.check_name(self.proof().is_some())), origin) {
            (Ok(()), Some(origin)) => {
                return Decision::Sign(Box::new(Approved(self.profile(origin, self.rules.ttl_for(self.request)))));
            }
            (Ok(()), None) => self.unapproved(),
            (Err(hold), _) => hold,
        };
        Decision::Hold { hold, approved: origin.is_some(), proven: self.is_proven() }
    }

    /// Whether holding the request would change the record, and may.
    pub fn is_news(&self, hold: &Hold, proven: bool) -> bool {
        self.own_pending().is_none_or(|pending| {
            let changed = pending.request != *self.request || pending.hold != *hold;
            proven && !pending.proven || changed && pending.revisions < MAX_REVISIONS
        })
    }

    fn own_pending(&self) -> Option<&Pending> {
        self.node
            .pending
            .as_deref()
            .filter(|pending| pending.request.public_key_sha256 == self.request.public_key_sha256)
    }

    /// Puppet Server 7 revokes only the certificate on file, so an older one proves nothing once that is revoked.
    fn proof(&self) -> Option<&Identity> {
        self.proof.filter(|_| !self.is_revoked_on_legacy())
    }

    fn is_proven(&self) -> bool {
        self.proof().is_some() || self.own_pending().is_some_and(|pending| pending.proven)
    }

    fn is_revoked_on_legacy(&self) -> bool {
        self.node.legacy.as_ref().is_some_and(|legacy| self.legacy.is_revoked(legacy))
    }

    fn grant(&self) -> Option<&Grant> {
        self.grant?.as_ref().ok()
    }

    /// A second key never replaces the first by asking.
    fn check_ownership(&self) -> Option<Decision> {
        let (node, key) = (self.node, self.request.public_key_sha256);
        let replace_token = self.grant().and_then(Grant::replaces_since);
        let may_take = match &node.current {
            Some(current) if current.identity.has_key(key) => {
                let confirms = self.proof().is_some() && current.revoked_at.is_none();
                return Some(if confirms { Decision::Confirm } else { Decision::Duplicate(node.state()) });
            }
            // An admin made it for a person or a service, so it is no squatter's.
            Some(current) if current.identity.role().is_some() => false,
            Some(current) => match current.revoked_at {
                // Only the admin's later word overrides a revocation.
                Some(revoked_at) => replace_token.is_some_and(|created_at| created_at >= revoked_at),
                None => replace_token.is_some() || self.proof().is_some() && current.origin != Origin::Generated,
            },
            None => {
                node.pending.is_none()
                    || self.own_pending().is_some()
                    || replace_token.is_some()
                    || self.proof().is_some()
            }
        };
        let record = node.conflicts.len() < MAX_CONFLICTS && !node.conflicts.contains(&key);
        (!may_take).then_some(Decision::Conflict { state: node.state(), record })
    }

    fn approver(&self) -> Option<Origin> {
        let on = |mode| self.rules.autosign.contains(&mode);
        let approvals = [
            (matches!(self.grant(), Some(Grant::Token(_))), Origin::Token),
            (matches!(self.grant(), Some(Grant::Account(_))), Origin::ServiceAccount),
            (on(Mode::Proven) && self.proof().is_some(), Origin::Proof),
            (on(Mode::All), Origin::Autosign),
            (self.listed, Origin::List),
            (self.program == Some(&Ok(true)), Origin::Program),
        ];
        approvals.into_iter().find_map(|(approves, origin)| approves.then_some(origin))
    }

    fn unapproved(&self) -> Hold {
        match (self.grant, self.program) {
            (Some(Err(why)), _) => HoldCode::TokenRefused.because(format!("Its credential was refused: {why}.")),
            (_, Some(Err(why))) => HoldCode::ProgramFailed.because(format!("The autosign program {why}.")),
            _ if self.rules.autosign.iter().all(|mode| *mode == Mode::Off) => {
                HoldCode::NotApproved.because("Autosign is off.")
            }
            _ => HoldCode::NotApproved.because("No autosign mode approved it."),
        }
    }

    fn grants(&self, name: &AltName) -> bool {
        let by_proof = |proof: &Identity| {
            let had_it = proof.alt_names.contains(name) || *name == AltName::dns(&self.node.name);
            let covers = |reserved: &AltName| match name {
                AltName::Dns(name) => name.strip_prefix('*').is_some_and(|domain| reserved.host().ends_with(domain)),
                _ => false,
            };
            had_it && !self.rules.reserves(&name.host()) && !self.rules.server_names.iter().any(covers)
        };
        self.grant().is_some_and(|grant| grant.alt_names().contains(name)) || self.proof().is_some_and(by_proof)
    }

    /// The legacy certificate's extensions, which the new one should match.
    fn inheritance(&self) -> impl Iterator<Item = &Extension> {
        let legacy = self.node.legacy.as_ref().filter(|legacy| legacy.fingerprint.is_some()).or(self.proof);
        legacy.into_iter().flat_map(|legacy| &legacy.extensions).filter(|extension| !extension.oid.is_authorization())
    }

    fn asked_for(&self, inherited: &Extension) -> Option<&Extension> {
        self.request.extensions.iter().find(|asked| asked.oid == inherited.oid)
    }

    /// What stands between this name and any automatic signature.
    pub(crate) fn check_name(&self, proven: bool) -> Result<(), Hold> {
        let name = &self.node.name;
        let singled_out = self.grant().is_some_and(|grant| grant.singles_out(name));
        if (self.is_alt_name || self.rules.reserves(name)) && !singled_out && !self.grants(&AltName::dns(name)) {
            let whose = if self.is_alt_name { "an alt name on a live certificate" } else { "kept for servers" };
            return Err(HoldCode::ReservedName.because(format!("The name {name} is reserved: it is {whose}.")));
        }
        if self.is_revoked_on_legacy() {
            return Err(HoldCode::LegacyRevoked.because(format!("The legacy CA has revoked {name}.")));
        }
        let change = |old: &Extension| {
            let new = self.asked_for(old).filter(|new| new.value != old.value)?;
            Some(format!("{} from {:?} to {:?}", old.oid, old.value, new.value))
        };
        let changes = joined(self.inheritance().filter_map(change));
        if !changes.is_empty() {
            return Err(HoldCode::ExtensionChanged.because(format!("It changes the legacy certificate's {changes}.")));
        }
        if !self.rules.autosign.contains(&Mode::Proven) {
            return Ok(());
        }
        let admin_meant_it = singled_out || self.grant().is_some_and(|grant| grant.replaces_since().is_some());
        let judged = |proof: &Identity| self.legacy.source(proof.issuer_key_id).is_some_and(|s| s.seen_at().is_some());
        let unjudged = match self.proof {
            Some(proof) => !judged(proof),
            None if proven || admin_meant_it => false,
            None if self.node.legacy.is_some() => {
                let why = format!("The legacy CA knows {name}, and the request did not come with that certificate.");
                return Err(HoldCode::ProofRequired.because(why));
            }
            None => self.grant().is_none() && !(self.legacy_answered && self.legacy.is_known()),
        };
        if unjudged {
            let why = "The legacy CA has not said who holds this name. See `pupca legacy status`.";
            return Err(HoldCode::LegacyUnreachable.because(why));
        }
        Ok(())
    }

    pub(crate) fn profile(&self, origin: Origin, ttl: Span) -> Profile {
        let mut profile = Profile::new(&self.node.name, self.request.public_key_sha256, origin, ttl, self.now);
        profile.add_alt_names(&self.request.alt_names);
        if let Some(Grant::Account(rule)) = self.grant() {
            profile.add_alt_names(&rule.alt_names);
        }
        profile.carried_over = self.inheritance().filter(|old| self.asked_for(old).is_none()).cloned().collect();
        profile.extensions = [self.request.extensions.as_slice(), &profile.carried_over].concat();
        profile.proven = self.is_proven();
        profile
    }
}
