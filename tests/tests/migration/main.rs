//! Migration and rollback: what pupca knows of the legacy CA, whom it gives a name to, and its verdicts.

mod boundary;
mod check_ins;
mod estate;
mod identity;
mod import;
mod live_view;
mod mock_legacy;
mod proof;
mod real;
mod verdicts;
mod waves;

use pupca_tests::Pupca;

/// A node's verdict, then its reason codes, separated by spaces.
#[track_caller]
fn verdict(pupca: &Pupca, name: &str) -> String {
    let rollback = &pupca.node(name)["rollback"];
    let codes = rollback["reasons"].as_array().unwrap().iter().map(|reason| &reason["code"]);
    let words: Vec<_> = [&rollback["verdict"]].into_iter().chain(codes).map(|word| word.as_str().unwrap()).collect();
    words.join(" ")
}

/// Why a name's request is held.
#[track_caller]
fn hold(pupca: &Pupca, name: &str) -> String {
    let node = pupca.node(name);
    node["request"]["reason"]["code"].as_str().unwrap_or_else(|| panic!("nothing is held: {node}")).to_owned()
}
