//! The check that the fuzz targets share.

use pupca::ledger::{Event, Head};
use pupca_policy::Time;

/// Asserts that what a reader accepted comes back from the journal as it went in.
pub fn survives_the_journal(event: Event) {
    let (changes, mut line) = ([event.because("fuzzed")], Vec::new());
    { Head::EMPTY }.write("fuzzer", &changes, Time(0), &mut line).expect("the event can be written");
    assert_eq!({ Head::EMPTY }.read(&line).expect("the event can be read back").event, changes[0].event);
}
