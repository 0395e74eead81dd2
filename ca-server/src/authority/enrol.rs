//! What an agent can do: ask for a certificate, and renew it.

use super::{Authority, Error, Result, retry, revocations, tokens};
use crate::ledger::{Event, Expect, Operation};
use crate::migration;
use crate::pki::{self, Certificate, request::Csr};
use pupca_policy::access::{Caller, Denied};
use pupca_policy::enrol::{Applicant, Decision};
use pupca_policy::node::Origin;
use pupca_policy::{Certname, Invalid, Refusal, approval, hold::Hold, token::Grant};
use tokio::sync::OnceCell;

/// A certificate request as it arrived.
pub struct Submission<'a> {
    pub caller: &'a Caller,
    pub name: &'a str,
    pub pem: &'a [u8],
    /// A Kubernetes service-account token.
    pub bearer: Option<&'a str>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Enrolment {
    Signed,
    /// `approved` says that autosign would have signed it, but for the hold.
    Held {
        hold: Hold,
        approved: bool,
    },
}

/// The facts that take an outside call. They are gathered once, however often the decision is made again.
struct Inquiry<'a> {
    submission: &'a Submission<'a>,
    name: Certname,
    csr: Csr,
    legacy_answered: bool,
    account: Option<Result<Grant, String>>,
    program: OnceCell<Result<bool, String>>,
}

impl Authority {
    pub async fn enrol(&self, submission: &Submission<'_>) -> Result<Enrolment> {
        let csr = Csr::verified(submission.pem)?;
        if csr.common_name != submission.name {
            let (subject, key) = (&csr.common_name, submission.name);
            return Err(Invalid(format!("Instance name {subject:?} does not match requested key {key:?}")).into());
        }
        let name = Certname::strict(submission.name)?;
        let legacy_answered = match &self.live {
            Some(live) => live.consult(&name).await,
            None => true,
        };
        let account = match (&self.kubernetes, submission.bearer) {
            (Some(kubernetes), Some(bearer)) => Some(kubernetes.grant(bearer, &name).await?),
            _ => None,
        };
        let inquiry = Inquiry { submission, name, csr, legacy_answered, account, program: OnceCell::new() };
        retry(|| self.judge(&inquiry)).await
    }

    async fn judge(&self, inquiry: &Inquiry<'_>) -> Result<Enrolment> {
        let Inquiry { submission: Submission { caller, pem, .. }, name, csr, .. } = inquiry;
        let (index, now) = (self.ledger.index()?, self.clock.now());
        let (mut node, view) = (index.node(name)?, migration::view(&self.ledger, &index));
        let mut operation = Operation::by(caller.actor()).given(&node);
        // The legacy CRL may have been refreshed since the caller was identified.
        let proof = match caller {
            Caller::Legacy(credential) if !view.is_revoked(&credential.identity) => Some(&credential.identity),
            _ => None,
        };
        if let Some(proof) = proof.filter(|proof| node.would_learn(proof)) {
            operation = operation.with(Event::LegacySeen(proof.clone()).about(name, "presented as proof"));
            node.learn(proof.clone());
        }
        let token = csr.challenge.as_deref().and_then(|challenge| tokens::grant(&index.state(), challenge, name, now));
        let is_alt_name = index.state().is_alt_name(name, now);
        let mut applicant = Applicant {
            legacy_answered: inquiry.legacy_answered,
            proof,
            grant: token.as_ref().or(inquiry.account.as_ref()),
            is_alt_name,
            listed: self.autosign.lists(name),
            ..Applicant::new(&node, &csr.request, &self.rules, &view, now)
        };
        loop {
            let (outcome, reason, answer) = match applicant.decide() {
                Decision::AskProgram => {
                    applicant.program = Some(inquiry.program.get_or_init(|| self.autosign.ask(name, pem)).await);
                    continue;
                }
                Decision::Sign(approved) => {
                    let (reason, token) = match applicant.grant {
                        Some(Ok(Grant::Token(token))) => (format!("token {}", token.id), Some(token.id.clone())),
                        Some(Ok(Grant::Account(rule))) => (format!("service account {}", rule.account), None),
                        _ => (autosign_reason(approved.origin).into(), None),
                    };
                    operation.expects.extend(token.clone().map(Expect::TokenHasUse));
                    if node.current.is_some() {
                        operation.changes.extend(revocations(
                            &node,
                            &format!("replaced by another key: {reason}"),
                            now,
                        ));
                    }
                    self.issue(&approved, &csr.key, token, reason, operation).await?;
                    self.count("signed", approved.origin.code());
                    return Ok(Enrolment::Signed);
                }
                Decision::Hold { hold, approved, proven } => {
                    if node.pending.is_none() {
                        self.check_room(index.state().pending.len())?;
                        operation.expects.push(Expect::PendingBelow(self.rules.max_pending));
                    }
                    if applicant.is_news(&hold, proven) {
                        operation = operation.with(requested(name, csr, hold.clone(), proven));
                    }
                    ("held", hold.code.code(), Ok(Enrolment::Held { hold, approved }))
                }
                Decision::Confirm => {
                    if !node.is_proven() {
                        operation =
                            operation.with(Event::Confirmed {}.about(name, "the legacy key vouched for this key"));
                    }
                    ("confirmed", Origin::Proof.code(), Ok(Enrolment::Signed))
                }
                Decision::Duplicate(state) => ("refused", "duplicate", Err(Refusal::Taken(name.clone(), state).into())),
                Decision::Conflict { state, record } => {
                    if record {
                        let conflict = Event::Conflict { public_key_sha256: csr.request.public_key_sha256 };
                        operation =
                            operation.with(conflict.about(name, format!("another key asked for a {state} name")));
                    }
                    ("refused", "key-conflict", Err(Refusal::Taken(name.clone(), state).into()))
                }
            };
            self.ledger.commit(operation).await?;
            self.count(outcome, reason);
            return answer;
        }
    }

    fn count(&self, outcome: &'static str, reason: &'static str) {
        self.decisions.get_or_create(&[("outcome", outcome), ("reason", reason)]).inc();
    }

    fn check_room(&self, pending: usize) -> Result<()> {
        if pending < self.rules.max_pending {
            return Ok(());
        }
        self.count("refused", "too-many-pending");
        Err(Error::Busy(format!("Too many requests are pending ({pending}). An admin must sign or clean some.")))
    }

    /// Gives the caller a new certificate for its key, as PEM. The old one stays valid, so a lost answer costs nothing.
    pub async fn renew(&self, caller: &Caller) -> Result<String> {
        let Caller::Certified(credential) = caller else {
            return Err(Denied("only a certificate of this CA can be renewed".into()).into());
        };
        let held = Certificate::parse(credential.der.clone())?;
        retry(|| async {
            let node = self.node(&credential.name)?;
            let approved = approval::renew(&node, &credential.identity, held.usage(), &self.rules, self.clock.now());
            match (approved.map_err(|refusal| Denied(refusal.to_string()))?, &node.current) {
                (Some(approved), _) => {
                    let (reason, operation) = (format!("renewal of {}", held.serial), Operation::by(caller.actor()));
                    let certificate = self.issue(&approved, &held.key, None, reason, operation.given(&node)).await?;
                    self.count("signed", Origin::Renewal.code());
                    Ok(certificate.pem())
                }
                (None, Some(current)) => self.certificate_pem(current.place, current.identity.fingerprint),
                (None, None) => Err(Refusal::Superseded(node.name.clone()).into()),
            }
        })
        .await
    }
}

fn autosign_reason(origin: Origin) -> &'static str {
    match origin {
        Origin::Proof => "proof of the legacy key",
        Origin::List => "on the autosign list",
        Origin::Program => "approved by the autosign program",
        _ => "autosign",
    }
}

pub(super) fn requested(name: &Certname, csr: &Csr, hold: Hold, proven: bool) -> crate::ledger::Change {
    let (fingerprint, hashes, reason) = (pki::fingerprint(&csr.der), pki::other_hashes(&csr.der), hold.message.clone());
    let event = Event::Requested { request: csr.request.clone(), fingerprint, hashes, proven, hold };
    event.about(name, reason).with_der(tokens::mask(&csr.der))
}
