//! `pupca show`.

use super::output::{self, Table, joined, optional, say};
use super::{Context, Exit, client::node_path, list};
use crate::http::api::model::{Certificate, CertificateQuery, Identity, Node};
use anyhow::Result;
use pupca_policy::{Certname, Fingerprint, Serial, Time};
use std::collections::BTreeSet;

/// Show a node's legacy and current identity side by side, or find a certificate
#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("what").required(true)), after_help = "\
Examples:
  pupca show web1.example.com
  pupca show web1.example.com --certificates
  pupca show --serial 5F3A91C04D2E7B11")]
pub struct Args {
    /// A certname
    #[arg(group = "what")]
    name: Option<Certname>,
    /// List every certificate that the name has had
    #[arg(long, requires = "name")]
    certificates: bool,
    /// Find the certificates with this serial, in hex
    #[arg(long, group = "what")]
    serial: Option<Serial>,
    /// Find the certificate with this SHA-256 fingerprint
    #[arg(long, group = "what")]
    fingerprint: Option<Fingerprint>,
}

/// Two whole hashes do not fit side by side, so each takes two rows.
fn halves(hash: Option<impl ToString>) -> [String; 2] {
    let hash = hash.map(|hash| hash.to_string()).unwrap_or_default();
    let (first, second) = hash.split_at(hash.len().div_ceil(2));
    [first.into(), second.into()]
}

fn identities(node: &Node, now: Time) -> Table {
    let mut table = Table::new(&["", "LEGACY", "CURRENT"]);
    let sides = [node.legacy.as_ref(), node.current.as_ref()];
    let mut row = |label: &str, cell: &dyn Fn(&Identity) -> String| {
        let [legacy, current] = sides.map(|side| side.map(cell).unwrap_or_default());
        table.row([label.into(), legacy, current]);
    };
    row("status", &|side| side.status(now).into());
    row("serial", &|side| side.serial.to_string());
    row("issuer key", &|side| side.issuer_key_id.to_string());
    row("not before", &|side| side.not_before.to_string());
    row("not after", &|side| side.not_after.to_string());
    for (half, label) in ["fingerprint", " "].into_iter().enumerate() {
        row(label, &|side| halves(side.fingerprint)[half].clone());
    }
    for (half, label) in ["public key", " "].into_iter().enumerate() {
        row(label, &|side| halves(side.public_key_sha256)[half].clone());
    }
    row("alt names", &|side| joined(&side.alt_names, " "));
    for oid in sides.iter().flatten().flat_map(|side| side.extensions.keys()).collect::<BTreeSet<_>>() {
        row(&oid.to_string(), &|side| optional(side.extensions.get(oid)));
    }
    table
}

fn print_node(node: &Node, now: Time) -> Result<()> {
    let mut facts = Table::new(&[]);
    let mut fact =
        |label: &str, value: Option<String>| value.into_iter().for_each(|value| facts.row([label.into(), value]));
    fact("certname", Some(node.certname.to_string()));
    fact("state", Some(node.state.to_string()));
    fact("role", node.role.map(|role| role.to_string()));
    fact("enrolled", node.enrolled_at.zip(node.origin).map(|(at, origin)| format!("{at} ({origin})")));
    fact("side", node.side.map(|side| side.to_string()));
    fact("continuity", Some(node.continuity.to_string()));
    let last_seen = node.check_in.as_ref().map(|check_in| check_in.last_seen);
    fact("last check-in", last_seen.map(|at| format!("{at} ({} ago)", (now - at).rough())));
    fact("has CRL", node.check_in.as_ref().and_then(|check_in| Some(check_in.crl_number?.into())));
    node.conflicts.iter().for_each(|key| fact("also asked for by key", Some(key.to_string())));
    if let Some(request) = &node.request {
        fact("requested", Some(request.requested_at.to_string()));
        fact("request's key", Some(request.public_key_sha256.to_string()));
        request.alt_names.iter().for_each(|name| fact("request's alt name", Some(name.to_string())));
        request.extensions.iter().for_each(|(oid, value)| fact(&format!("request's {oid}"), Some(value.clone())));
    }
    fact("rollback", Some(node.rollback.verdict.to_string()));
    facts.print()?;
    for reason in &node.rollback.reasons {
        say(format_args!("  {}: {}", reason.code, reason.message))?;
        say(format_args!("    Fix: {}", reason.fix))?;
    }
    if node.legacy.is_some() || node.current.is_some() {
        say("")?;
        identities(node, now).print()?;
    }
    list::print_advice(node)
}

fn print_certificates(certificates: &[Certificate], now: Time) -> Result<()> {
    let mut table = Table::new(&["NAME", "CA", "SERIAL", "STATUS", "NOT AFTER", "RECORDED", "BY", "REASON"]);
    for Certificate { certname, ca, identity, recorded_at, actor, reason, .. } in certificates {
        let cells: [&dyn ToString; 8] = [
            &optional(certname.as_ref()),
            ca,
            &identity.serial,
            &identity.status(now),
            &identity.not_after,
            recorded_at,
            actor,
            reason,
        ];
        table.row(cells.map(ToString::to_string));
    }
    table.print()
}

impl Args {
    pub async fn run(self, cx: &Context) -> Result<Exit> {
        let (client, Self { name, serial, fingerprint, .. }) = (cx.client().await?, &self);
        let certificates: Vec<Certificate> = match name {
            Some(name) if self.certificates => client.get(&node_path(name, "/certificates")).await?,
            Some(name) => {
                let node: Node = client.get(&node_path(name, "")).await?;
                return if cx.globals.json { output::json(&node) } else { print_node(&node, cx.clock.now()) }
                    .map(|()| Exit::Done);
            }
            None => {
                client
                    .query("/api/v1/certificates", &CertificateQuery { serial: *serial, fingerprint: *fingerprint })
                    .await?
            }
        };
        match certificates.as_slice() {
            _ if cx.globals.json => output::json(&certificates)?,
            [] => output::note("No such certificate is on record. See `pupca list`."),
            _ => print_certificates(&certificates, cx.clock.now())?,
        }
        Ok(Exit::failed_if(certificates.is_empty()))
    }
}
