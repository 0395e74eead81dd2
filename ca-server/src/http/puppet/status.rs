//! Puppet's status objects. A list of them is the largest thing that pupca sends, so they are written straight to bytes.

use super::Call;
use crate::authority::{Error, Result};
use crate::http::answer::{JSON, TEXT, respond};
use crate::ledger::{self, Index};
use axum::http::{StatusCode, header};
use axum::{body::Body, response::Response};
use pupca_policy::node::{OtherHashes, State};
use pupca_policy::{AltName, Extension, Fingerprint, Identity, Invalid, Node, access::Action};
use std::collections::BTreeMap;
use std::io::Write;
use std::sync::Arc;

/// The size of the pieces in which a list is sent.
const PIECE: usize = 64 << 10;

/// What a certificate and a request have in common.
struct Status<'a> {
    name: &'a str,
    state: State,
    fingerprint: Fingerprint,
    hashes: &'a OtherHashes,
    names_itself: bool,
    alt_names: &'a [AltName],
    extensions: &'a [Extension],
    certificate: Option<&'a Identity>,
}

impl<'a> Status<'a> {
    fn of_certificate(node: &'a Node) -> Option<Self> {
        let current = node.current.as_ref()?;
        let Identity { fingerprint, names_itself, alt_names, extensions, .. } = &current.identity;
        let (name, state, hashes, certificate) = (&*node.name, node.state(), &current.hashes, Some(&current.identity));
        Some(Self {
            name,
            state,
            fingerprint: (*fingerprint)?,
            hashes,
            names_itself: *names_itself,
            alt_names,
            extensions,
            certificate,
        })
    }

    fn of_request(node: &'a Node) -> Option<Self> {
        let pending = node.pending.as_ref()?;
        Some(Self {
            name: &node.name,
            state: State::Requested,
            fingerprint: pending.fingerprint,
            hashes: &pending.hashes,
            names_itself: pending.request.names_itself,
            alt_names: &pending.request.alt_names,
            extensions: &pending.request.extensions,
            certificate: None,
        })
    }

    fn write(&self, out: &mut Vec<u8>) -> std::io::Result<()> {
        out.extend(b"{\"name\":");
        serde_json::to_writer(&mut *out, self.name)?;
        out.extend(b",\"state\":\"");
        out.extend(self.state.code().as_bytes());
        out.extend(b"\",\"fingerprint\":\"");
        let start = out.len();
        self.fingerprint.0.write_pairs(out);
        let sha256 = start..out.len();
        out.extend(b"\",\"fingerprints\":{\"SHA1\":\"");
        self.hashes.sha1.write_pairs(out);
        out.extend(b"\",\"SHA256\":\"");
        out.extend_from_within(sha256.clone());
        out.extend(b"\",\"SHA512\":\"");
        self.hashes.sha512.write_pairs(out);
        out.extend(b"\",\"default\":\"");
        out.extend_from_within(sha256);

        let addresses = self.alt_names.iter().filter(|name| matches!(name, AltName::Ip(_))).map(AltName::puppet);
        let hosts = self.alt_names.iter().filter(|name| matches!(name, AltName::Dns(_))).map(AltName::puppet);
        let mut names: Vec<_> = addresses.collect();
        let first_host = names.len();
        names.extend(hosts.chain(self.names_itself.then(|| ["DNS:", self.name].concat())));
        out.extend(b"\"},\"dns_alt_names\":");
        serde_json::to_writer(&mut *out, &names[first_host..])?;
        out.extend(b",\"subject_alt_names\":");
        serde_json::to_writer(&mut *out, &names)?;
        out.extend(b",\"authorization_extensions\":");
        let powers = self.extensions.iter().filter(|extension| extension.oid.is_authorization());
        serde_json::to_writer(&mut *out, &powers.map(|power| (&power.oid, &power.value)).collect::<BTreeMap<_, _>>())?;
        if let Some(Identity { serial, not_before, not_after, .. }) = self.certificate {
            let (serial, from, to) = (serial.decimal(), not_before.puppet(), not_after.puppet());
            write!(out, r#","serial_number":{serial},"not_before":"{from}","not_after":"{to}""#)?;
        }
        out.push(b'}');
        Ok(())
    }
}

/// The 406 for a client that takes neither JSON nor PSON.
fn refusal(call: &Call) -> Option<Response> {
    let takes_json = |accept: &str| ["json", "pson", "*/*", "application/*"].iter().any(|kind| accept.contains(kind));
    let refuses = call.header(header::ACCEPT).is_some_and(|accept| !takes_json(accept));
    refuses.then(|| respond(StatusCode::NOT_ACCEPTABLE, TEXT, "No acceptable resource available."))
}

pub(super) async fn one(call: &Call<'_>) -> Result<Response> {
    call.admit(Action::Read).await?;
    if let Some(refusal) = refusal(call) {
        return Ok(refusal);
    }
    let (node, mut json) = (call.node()?, Vec::new());
    let status = Status::of_certificate(&node).or_else(|| Status::of_request(&node));
    status
        .ok_or_else(|| Error::NotFound("Resource not found.".into()))?
        .write(&mut json)
        .map_err(anyhow::Error::from)?;
    Ok(respond(StatusCode::OK, JSON, json))
}

pub(super) async fn all(call: &Call<'_>) -> Result<Response> {
    call.admit(Action::Read).await?;
    if call.name.is_empty() {
        return Err(Invalid("Missing URL Segment".into()).into());
    }
    if let Some(refusal) = refusal(call) {
        return Ok(refusal);
    }
    let states = [State::Requested, State::Signed, State::Revoked];
    let wanted = call
        .query
        .split('&')
        .find_map(|pair| states.into_iter().find(|state| pair.strip_prefix("state=") == Some(state.code())));
    let pieces = list(call.authority.ledger.index()?, wanted);
    Ok(respond(StatusCode::OK, JSON, Body::from_stream(futures_util::stream::iter(pieces))))
}

/// The JSON array in pieces, requests first. An error cuts the answer short, which the client sees.
fn list(index: Arc<Index>, wanted: Option<State>) -> impl Iterator<Item = ledger::Result<Vec<u8>>> + Send {
    let pending: Vec<_> = index
        .state()
        .pending
        .keys()
        .filter(|_| wanted.is_none_or(|state| state == State::Requested))
        .cloned()
        .collect();
    let certificates = (wanted != Some(State::Requested)).then(|| index.nodes(None)).into_iter().flatten();
    let requests = pending.into_iter().map(move |name| (index.node(&name), true));
    let (mut nodes, mut separator) = (Some(requests.chain(certificates.map(|node| (node, false)))), b'[');
    let mut piece = move || {
        let Some(remaining) = &mut nodes else { return Ok(None) };
        let mut out = Vec::with_capacity(PIECE + 2048);
        for (node, is_request) in remaining {
            let node = node?;
            let status = if is_request { Status::of_request(&node) } else { Status::of_certificate(&node) };
            if let Some(status) = status.filter(|status| wanted.is_none_or(|state| state == status.state)) {
                out.push(std::mem::replace(&mut separator, b','));
                status.write(&mut out)?;
            }
            if out.len() >= PIECE {
                return Ok(Some(out));
            }
        }
        out.extend(if separator == b'[' { "[]" } else { "]" }.as_bytes());
        nodes = None;
        Ok(Some(out))
    };
    std::iter::from_fn(move || piece().transpose())
}
