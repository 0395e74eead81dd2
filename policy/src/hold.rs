//! Why a request waits for an admin.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

codes! {
    HoldCode {
        /// No autosign mode approved it.
        NotApproved = "not-approved",
        TokenRefused = "token-refused",
        ProgramFailed = "program-failed",
        AltNames = "alt-names",
        AuthorizationExtensions = "authorization-extensions",
        ForbiddenExtensions = "forbidden-extensions",
        ReservedName = "reserved-name",
        LegacyRevoked = "legacy-revoked",
        ExtensionChanged = "extension-changed",
        ProofRequired = "proof-required",
        LegacyUnreachable = "legacy-unreachable",
        /// It was pending on the CA that was adopted.
        Adopted = "adopted",
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema, thiserror::Error)]
#[error("{message}")]
pub struct Hold {
    pub code: HoldCode,
    pub message: String,
}

impl HoldCode {
    pub fn because(self, message: impl Into<String>) -> Hold {
        Hold { code: self, message: message.into() }
    }
}
