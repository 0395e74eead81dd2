//! A journal: as it is, and with each line numbered and hashed, so that its events are read and applied.
#![no_main]

use pupca::ledger::{Head, Snapshot, record};
use pupca_policy::Node;

fn chained(input: &[u8]) -> Vec<u8> {
    let (mut journal, mut hash) = (Vec::new(), Head::EMPTY.hash);
    for (members, seq) in input.split(|byte| *byte == b'\n').filter(|line| !line.is_empty()).zip(1..) {
        let covered = [format!(r#"{{"v":1,"seq":{seq}"#).as_bytes(), members].concat();
        hash = pupca::pki::sha256(&[&hash.0, covered.as_slice()].concat());
        journal.extend(covered);
        journal.extend(format!(",\"hash\":\"{hash}\"}}\n").bytes());
    }
    journal
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    _ = record::scan(input, |_, _| Ok(()));
    let file = tempfile::NamedTempFile::new_in("/dev/shm").expect("a scratch file");
    std::fs::write(&file, chained(input)).expect("writing the journal");
    let Ok(snapshot) = Snapshot::read(file.path(), |_| Ok(())) else { return };
    for node in snapshot.nodes.values() {
        let row = postcard::to_stdvec(node).expect("a node fits the index");
        postcard::from_bytes::<Node>(&row).expect("a row of the index can be read");
        _ = (node.state(), node.is_proven(), node.revocable(snapshot.state.crl_changed_at));
        _ = node.current.as_ref().map(|current| snapshot.der(current.place));
    }
});
