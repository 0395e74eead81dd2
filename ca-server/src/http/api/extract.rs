//! The parts of an API request. The caller comes first in every handler, so nothing else is read for a stranger.

use super::Context;
use crate::authority::{Error, Peer, Result};
use crate::http::answer::{self, ADMIN_BODY};
use axum::extract::{FromRequest, FromRequestParts, Path, Request};
use axum::http::request::Parts;
use pupca_policy::{Invalid, access::Action};
use serde::de::{DeserializeOwned, MapAccess, Visitor, value::MapAccessDeserializer};
use serde::{Deserialize, Deserializer};
use std::{marker::PhantomData, sync::Arc};

const DEFAULT_LIMIT: usize = 100;
pub(super) const MAX_LIMIT: usize = 1000;

/// The caller is a reader or an admin.
pub(super) struct Reader;

/// The caller is an admin, whom the history names so.
pub(super) struct Admin(pub String);

/// The one variable part of the path.
pub(super) struct Named<T>(pub T);

#[derive(Deserialize)]
#[serde(transparent, bound = "T: DeserializeOwned")]
pub(super) struct Body<T>(#[serde(deserialize_with = "object")] pub T);

/// The query string, as paging and the rest. An unknown parameter is an error.
pub(super) struct Query<P, F>(pub P, pub F);

pub(super) fn peer(parts: &Parts) -> &Peer {
    parts.extensions.get::<Arc<Peer>>().map_or(&Peer::Anonymous, |peer| peer)
}

pub(super) fn limit(asked: Option<usize>) -> Result<usize> {
    match asked.unwrap_or(DEFAULT_LIMIT) {
        limit @ 1..=MAX_LIMIT => Ok(limit),
        _ => Err(Invalid(format!("limit must be from 1 to {MAX_LIMIT}")).into()),
    }
}

impl FromRequestParts<Context> for Reader {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, context: &Context) -> Result<Self> {
        context.authority.admit(peer(parts), Action::Read).await.map(|_| Self)
    }
}

impl FromRequestParts<Context> for Admin {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, context: &Context) -> Result<Self> {
        context.authority.admit(peer(parts), Action::Administer).await.map(|caller| Self(caller.actor()))
    }
}

impl<T: DeserializeOwned + Send> FromRequestParts<Context> for Named<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, context: &Context) -> Result<Self> {
        let Path(value) = Path::from_request_parts(parts, context).await.map_err(|why| Invalid(why.body_text()))?;
        Ok(Self(value))
    }
}

impl<T: DeserializeOwned> FromRequest<Context> for Body<T> {
    type Rejection = Error;

    async fn from_request(request: Request, _: &Context) -> Result<Self> {
        answer::read_json(request.into_body(), ADMIN_BODY).await
    }
}

/// serde would also read a struct from an array of its fields, which the OpenAPI document does not offer.
pub(super) fn object<'de, D: Deserializer<'de>, T: Deserialize<'de>>(input: D) -> Result<T, D::Error> {
    struct Fields<T>(PhantomData<T>);

    impl<'de, T: Deserialize<'de>> Visitor<'de> for Fields<T> {
        type Value = T;

        fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<T, A::Error> {
            T::deserialize(MapAccessDeserializer::new(fields))
        }
    }

    input.deserialize_map(Fields(PhantomData))
}

impl<P: DeserializeOwned, F: DeserializeOwned> FromRequestParts<Context> for Query<P, F> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &Context) -> Result<Self> {
        fn parse<T: DeserializeOwned>(pairs: &[&str]) -> Result<T, Invalid> {
            serde_urlencoded::from_str(&pairs.join("&")).map_err(|why| Invalid(format!("The query is wrong: {why}")))
        }
        let is_paging = |pair: &&str| matches!(pair.split('=').next(), Some("limit" | "cursor" | "order" | "wait"));
        // `?limit=&cursor=` asks for the defaults. An empty filter is an error, since it would match too much.
        let pairs =
            parts.uri.query().unwrap_or_default().split('&').filter(|pair| !matches!(*pair, "limit=" | "cursor="));
        let (paging, rest): (Vec<_>, Vec<_>) = pairs.partition(is_paging);
        Ok(Self(parse(&paging)?, parse(&rest)?))
    }
}

/// For a route that takes no parameters of one kind.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Nothing {}
