//! What would happen if a legacy node asked to enrol now.

use crate::enrol::{Applicant, Decision};
use crate::hold::HoldCode;
use crate::node::State;
use crate::{Certname, Digest, Node, Request, Rules, Time, autosign::Mode, legacy::LegacyView};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

codes! {
    Outcome {
        WouldSign = "would-sign",
        /// It is up to the autosign program, which needs a real request.
        UpToProgram = "up-to-program",
        Held = "held",
        Refused = "refused",
        Migrated = "migrated",
        NotOnLegacy = "not-on-legacy",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Forecast {
    pub certname: Certname,
    pub outcome: Outcome,
    /// Why it would be held.
    pub code: Option<HoldCode>,
    pub message: Option<String>,
}

pub struct Circumstances<'a> {
    pub rules: &'a Rules,
    pub legacy: &'a LegacyView,
    /// Whether the node would send its legacy certificate. Under `proven` nothing else could work, so it is assumed.
    pub with_proof: bool,
    pub is_alt_name: bool,
    pub listed: bool,
    pub now: Time,
}

impl Node {
    /// Supposes a new key, and the alt names and extensions of the legacy certificate: the agent's settings that made
    /// that request will make the next.
    pub fn forecast(&self, given: &Circumstances) -> Forecast {
        let forecast = |outcome, code, message: Option<&str>| Forecast {
            certname: self.name.clone(),
            outcome,
            code,
            message: message.map(Into::into),
        };
        let Some(legacy) = &self.legacy else { return forecast(Outcome::NotOnLegacy, None, None) };
        if self.state() == State::Signed && (self.conflicts.is_empty() || self.is_proven()) {
            return forecast(Outcome::Migrated, None, None);
        }
        let request = Request {
            public_key_sha256: Digest([0; 32]),
            names_itself: legacy.names_itself,
            alt_names: legacy.alt_names.clone(),
            extensions: legacy.extensions.clone(),
            foreign_extensions: Vec::new(),
            advertises_renewal: false,
            has_challenge: false,
        };
        let Circumstances { rules, legacy: view, with_proof, is_alt_name, listed, now } = *given;
        let proof =
            ((with_proof || rules.autosign.contains(&Mode::Proven)) && view.is_valid(legacy, now)).then_some(legacy);
        let applicant = Applicant { proof, is_alt_name, listed, ..Applicant::new(self, &request, rules, view, now) };
        let approving = Applicant { program: Some(&Ok(true)), ..applicant.clone() };
        match (approving.decide(), &self.pending) {
            (Decision::Hold { hold, .. }, _) => forecast(Outcome::Held, Some(hold.code), Some(&hold.message)),
            (Decision::Sign(_), _) if applicant.decide() == Decision::AskProgram => {
                forecast(Outcome::UpToProgram, None, None)
            }
            (Decision::Sign(_), _) => forecast(Outcome::WouldSign, None, None),
            (_, Some(pending)) if self.current.is_none() => forecast(
                Outcome::Held,
                Some(pending.hold.code),
                Some(&format!("A request waits already. {}", pending.hold)),
            ),
            _ if self.state() == State::Revoked => forecast(Outcome::Refused, None, Some("It is revoked on this CA.")),
            _ => forecast(Outcome::Refused, None, Some("Two keys claim the name on this CA.")),
        }
    }
}
