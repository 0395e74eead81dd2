//! What the CA tells its clients, to be held against the journal.

use super::audit::Audit;
use crate::cli::Context;
use crate::http::api::model::{self, CaStatus, Problem};
use crate::pki::Crl;
use anyhow::Result;
use foldhash::HashSet;
use pupca_policy::node::{Side, State};
use pupca_policy::{Certname, Fingerprint, KeyHash, Node, Serial};
use std::collections::{BTreeMap, BTreeSet};

pub struct Served {
    /// The CA's status before and after the rest was fetched.
    pub first: CaStatus,
    pub last: CaStatus,
    nodes: BTreeMap<Certname, Row>,
    /// An error if the key is out of reach.
    pub crl: Result<String>,
}

/// The facts of a node that follow from the journal alone.
#[derive(PartialEq)]
struct Row {
    state: State,
    /// With whether it is revoked.
    current: Option<(Option<Fingerprint>, bool)>,
    legacy: Option<Serial>,
    request: Option<Fingerprint>,
    conflicts: Vec<KeyHash>,
    side: Option<Side>,
}

impl Row {
    fn served(node: model::Node) -> (Certname, Self) {
        let row = Self {
            state: node.state,
            current: node.current.map(|current| (current.fingerprint, current.revoked)),
            legacy: node.legacy.map(|legacy| legacy.serial),
            request: node.request.map(|request| request.fingerprint),
            conflicts: node.conflicts,
            side: node.side,
        };
        (node.certname, row)
    }

    fn recorded(node: &Node) -> Self {
        Self {
            state: node.state(),
            current: node.current.as_ref().map(|current| (current.identity.fingerprint, current.revoked_at.is_some())),
            legacy: node.legacy.as_ref().map(|legacy| legacy.serial),
            request: node.pending.as_ref().map(|pending| pending.fingerprint),
            conflicts: node.conflicts.clone(),
            side: node.side(),
        }
    }
}

impl Served {
    pub async fn fetch(cx: &Context) -> Result<Self> {
        let client = cx.client().await?;
        let first: CaStatus = client.get("/api/v1/ca").await?;
        let nodes = client.gather(|node| Some(Row::served(node))).await?;
        let crl = async {
            // This process would log the cause as a server does, and answer only that the key is unavailable.
            if client.is_in_process() {
                cx.globals.custody.open(&cx.dir, &first.parse_chain()?.signer().key).await?;
            }
            client.text("/puppet-ca/v1/certificate_revocation_list/ca").await
        };
        let crl = match crl.await {
            Err(error) if !client.is_in_process() && !error.is::<Problem>() => return Err(error),
            crl => crl,
        };
        Ok(Self { first, last: client.get("/api/v1/ca").await?, nodes, crl })
    }

    /// `audit` must have been read afterwards, so that it has all that the CA knew.
    pub fn compare(&self, audit: &Audit) -> Result<Vec<String>> {
        let mut faults = Vec::new();
        if !audit.holds(self.last.head_hash.parse()?)? {
            faults.push(format!("the journal lacks record {}, which the server has", self.last.head_seq));
        }
        let recorded = &audit.snapshot.nodes;
        let names: BTreeSet<_> = recorded.keys().chain(self.nodes.keys()).collect();
        let differs = |name: &&Certname| {
            !audit.late_names.contains(*name)
                && recorded.get(*name).map(Row::recorded).as_ref() != self.nodes.get(*name)
        };
        faults.extend(
            names.into_iter().filter(differs).map(|name| format!("the index and the journal differ on {name}")),
        );
        if let Ok(text) = &self.crl {
            match Crl::newest_by(audit.chain.signer(), &Crl::parse_all(text.as_bytes())?) {
                Some(crl) => faults.extend(self.compare_crl(crl, audit)),
                None => faults.push("the CRL was not signed by the CA".into()),
            }
        }
        Ok(faults)
    }

    fn compare_crl(&self, crl: &Crl, audit: &Audit) -> Vec<String> {
        let state = &audit.snapshot.state;
        let listed: HashSet<_> = crl.entries.iter().map(|(serial, _)| *serial).collect();
        // An expired certificate may have been dropped.
        let due =
            state.revocations.iter().filter(|revoked| revoked.not_after.is_none_or(|at| at >= state.crl_changed_at));
        let missing = due
            .map(|revoked| revoked.serial)
            .filter(|serial| !listed.contains(serial) && !audit.late_serials.contains(serial));
        let mut faults: Vec<_> =
            missing.map(|serial| format!("the CRL lacks serial {serial}, which is revoked")).collect();
        let extra = listed.iter().filter(|serial| !state.is_revoked(**serial));
        faults.extend(extra.map(|serial| format!("the CRL lists serial {serial}, which is not revoked")));
        let number = crl.number.and_then(Serial::to_u64).unwrap_or(0);
        let is_settled = audit.head().seq == self.first.head_seq;
        let lowest = if is_settled { state.crl_number } else { self.first.crl_number.0 };
        if !(lowest..=state.crl_number).contains(&number) {
            faults.push(format!("the CRL has the number {number}, and the journal says {}", state.crl_number));
        }
        faults
    }
}
