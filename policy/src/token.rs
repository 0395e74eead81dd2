//! Enrolment tokens and service-account rules: an admin's approval, given in advance.

use crate::{AltName, Certname, Digest, Invalid, Pattern, Time};
use serde::{Deserialize, Serialize};
use std::str::FromStr;
use utoipa::ToSchema;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Token {
    pub id: String,
    /// The certnames that it may enrol.
    pub name: Pattern,
    pub alt_names: Vec<AltName>,
    /// Whether it may take a name from the key that has it.
    pub replace: bool,
    pub created_at: Time,
    pub expires_at: Time,
    pub uses: u32,
    pub used: u32,
    pub revoked: bool,
}

/// A token with the SHA-256 of its secret.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StoredToken {
    pub token: Token,
    pub hash: Digest<32>,
}

/// `NAMESPACE/NAME=PATTERN[=ALT+ALT]`: what pods of one Kubernetes service account may enrol.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AccountRule {
    /// `NAMESPACE/NAME`.
    pub account: String,
    pub name: Pattern,
    pub alt_names: Vec<AltName>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Grant {
    Token(Token),
    Account(AccountRule),
}

impl Token {
    /// Why it can no longer be used.
    pub fn lapse(&self, now: Time) -> Option<&'static str> {
        let lapses = [(self.revoked, "revoked"), (self.used >= self.uses, "spent"), (now > self.expires_at, "expired")];
        lapses.into_iter().find_map(|(holds, why)| holds.then_some(why))
    }

    pub fn grant(&self, name: &Certname, now: Time) -> Result<Grant, String> {
        match self.lapse(now) {
            Some(why) => Err(format!("token {} is {why}", self.id)),
            None if self.name.matches(name) => Ok(Grant::Token(self.clone())),
            None => Err(format!("token {} is only for {}", self.id, self.name)),
        }
    }
}

impl AccountRule {
    pub fn grant(rules: &[Self], account: &str, name: &Certname) -> Result<Grant, String> {
        let rule = rules.iter().find(|rule| rule.account == account && rule.name.matches(name));
        rule.cloned().map(Grant::Account).ok_or_else(|| format!("no rule gives service account {account} this name"))
    }
}

impl FromStr for AccountRule {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let mut parts = text.splitn(3, '=').map(str::trim);
        let (Some(account), Some(name)) = (parts.next().filter(|account| account.contains('/')), parts.next()) else {
            return Err(Invalid::new(text, "is not a rule like NAMESPACE/NAME=PATTERN[=ALT+ALT]"));
        };
        let alt_names =
            parts.flat_map(|names| names.split_terminator('+')).map(str::parse).collect::<Result<_, _>>()?;
        Ok(Self { account: account.into(), name: name.parse()?, alt_names })
    }
}

impl Grant {
    pub fn alt_names(&self) -> &[AltName] {
        match self {
            Self::Token(token) => &token.alt_names,
            Self::Account(rule) => &rule.alt_names,
        }
    }

    /// Whether the admin spelt out this very name.
    pub fn singles_out(&self, name: &Certname) -> bool {
        let (Self::Token(Token { name: pattern, .. }) | Self::Account(AccountRule { name: pattern, .. })) = self;
        pattern.literal().is_some() && pattern.matches(name)
    }

    /// When a token that may replace a key was made.
    pub fn replaces_since(&self) -> Option<Time> {
        match self {
            Self::Token(token) if token.replace => Some(token.created_at),
            _ => None,
        }
    }
}
