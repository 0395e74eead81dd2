//! A journal folded into memory, for commands that read it beside a running server.

use super::record::{self, Record};
use super::{Result, State};
use anyhow::Context;
use pupca_policy::{Certname, Node, Time, node::Place};
use std::{collections::BTreeMap, fs::File, io::BufReader, path::Path};

pub struct Snapshot {
    pub state: State,
    pub nodes: BTreeMap<Certname, Node>,
    file: File,
}

impl Snapshot {
    /// Reads and checks the whole journal, as far as its last whole operation. `each` sees every record.
    pub fn read(journal: &Path, mut each: impl FnMut(&Record) -> anyhow::Result<()>) -> anyhow::Result<Self> {
        let file = File::open(journal).with_context(|| format!("cannot read {}", journal.display()))?;
        let (mut state, mut nodes) = (State::new(), BTreeMap::new());
        let head = record::scan(BufReader::new(&file), |records, _| {
            records.iter().try_for_each(|record| {
                let node = record
                    .name
                    .as_ref()
                    .map(|name| nodes.entry(name.clone()).or_insert_with(|| Node::new(name.clone())));
                state.apply(record, node, Time(0));
                each(record)
            })
        });
        state.head = head.with_context(|| journal.display().to_string())?;
        nodes.retain(|_, node| !node.is_empty());
        Ok(Self { state, nodes, file })
    }

    pub fn der(&self, place: Place) -> Result<Vec<u8>> {
        super::read_der(&self.file, place)
    }
}
