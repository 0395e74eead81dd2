//! Migrations of a real agent between a real legacy server and a real compiler.

mod guards;
mod lab;
mod module;
mod reality;
mod relay;
mod runbook;

use std::process::Command;

#[test]
#[ignore = "needs puppet"]
fn the_edits_to_puppet_conf_are_effective_and_reversible() {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/migration/real/conf_test.rb");
    pupca_tests::run(Command::new("ruby").args(["-W0", script])).success().says(" 0 failures, 0 errors");
}
