//! Puppet's inventory.txt. What is read must read the same once exported.
#![no_main]

use pupca::ledger::Event;
use pupca::migration::inventory_txt::{Line, parse};
use pupca_fuzz::survives_the_journal;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    for line in parse(input).unwrap_or_default() {
        let Line { serial, not_before, not_after, .. } = line;
        survives_the_journal(Event::Inventoried { serial, not_before, not_after });
        assert_eq!(parse(line.to_string().as_bytes()).expect("an exported line can be read"), [line]);
    }
});
