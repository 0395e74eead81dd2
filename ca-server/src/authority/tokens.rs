//! Enrolment tokens. A token is `pupca-ID-SECRET`, of which the ledger keeps the id and a hash.

use super::{Authority, Error, Result};
use crate::ledger::{Event, Operation, State};
use crate::pki;
use aws_lc_rs::constant_time::verify_slices_are_equal;
use pupca_policy::token::{Grant, StoredToken, Token};
use pupca_policy::{AltName, Certname, Invalid, Pattern, Span, Time, approval};
use serde::{Deserialize, Serialize};

const PREFIX: &str = "pupca-";
const ID_BYTES: usize = 6;
const SECRET_BYTES: usize = 24;
const DEFAULT_TTL: Span = Span::days(1);

#[derive(Debug, Clone, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TokenOrder {
    /// A certname, or a pattern with `*` and `?`.
    pub name: Pattern,
    /// One day by default.
    pub ttl: Option<Span>,
    /// One by default.
    #[schema(minimum = 1)]
    pub uses: Option<u32>,
    #[serde(default)]
    pub alt_names: Vec<AltName>,
    #[serde(default)]
    pub replace: bool,
}

/// What a challengePassword grants, or why not. `None` if it is not one of our tokens at all.
pub(super) fn grant(state: &State, challenge: &str, name: &Certname, now: Time) -> Option<Result<Grant, String>> {
    let (id, secret) = challenge.trim().strip_prefix(PREFIX)?.split_once('-')?;
    let is_right =
        |stored: &&StoredToken| verify_slices_are_equal(&stored.hash.0, &pki::sha256(secret.as_bytes()).0).is_ok();
    let stored = state.tokens.get(id).filter(is_right).ok_or_else(|| "the token is unknown".to_owned());
    Some(stored.and_then(|stored| stored.token.grant(name, now)))
}

/// A request with any token's secret blanked, so that it can be stored. Its signature has been checked by then.
pub(super) fn mask(der: &[u8]) -> Vec<u8> {
    let mut masked = der.to_vec();
    for start in memchr::memmem::find_iter(der, PREFIX) {
        let (id, secret) = (start + PREFIX.len(), start + PREFIX.len() + 2 * ID_BYTES + 1);
        let is_token = der.get(id..secret).is_some_and(|id| id[..2 * ID_BYTES].iter().all(u8::is_ascii_hexdigit));
        if let Some(secret) = masked.get_mut(secret..secret + 2 * SECRET_BYTES)
            && is_token
            && secret.iter().all(u8::is_ascii_hexdigit)
        {
            secret.fill(b'x');
        }
    }
    masked
}

impl Authority {
    /// The token and its text, which cannot be had again.
    pub async fn create_token(&self, actor: &str, order: TokenOrder) -> Result<(Token, String)> {
        let TokenOrder { name, ttl, uses, alt_names, replace } = order;
        approval::check_alt_names(&alt_names)?;
        if uses == Some(0) {
            return Err(Invalid("A token needs at least one use.".into()).into());
        }
        let (id, secret) =
            (const_hex::encode(pki::random::<ID_BYTES>()), const_hex::encode(pki::random::<SECRET_BYTES>()));
        let (text, reason) = (format!("{PREFIX}{id}-{secret}"), format!("token {id} for {name}"));
        let created_at = self.clock.now();
        let expires_at = created_at + approval::check_lifetime(ttl.unwrap_or(DEFAULT_TTL))?;
        let token = Token {
            id,
            name,
            alt_names,
            replace,
            created_at,
            expires_at,
            uses: uses.unwrap_or(1),
            used: 0,
            revoked: false,
        };
        let stored = StoredToken { token: token.clone(), hash: pki::sha256(secret.as_bytes()) };
        self.ledger.commit(Operation::by(actor).with(Event::TokenCreated(stored).because(reason))).await?;
        Ok((token, text))
    }

    pub fn tokens(&self) -> Result<Vec<Token>> {
        let mut tokens: Vec<_> =
            self.ledger.index()?.state().tokens.values().map(|stored| stored.token.clone()).collect();
        tokens.sort_by_key(|token| token.created_at);
        Ok(tokens)
    }

    pub async fn revoke_token(&self, actor: &str, id: &str) -> Result<Token> {
        let token = self.ledger.index()?.state().tokens.get(id).map(|stored| stored.token.clone());
        let token =
            token.ok_or_else(|| Error::NotFound("There is no token with that id. See `pupca token list`.".into()))?;
        if !token.revoked {
            let revoked = Event::TokenRevoked { id: id.into() }.because(format!("token {id}"));
            self.ledger.commit(Operation::by(actor).with(revoked)).await?;
        }
        Ok(Token { revoked: true, ..token })
    }
}
