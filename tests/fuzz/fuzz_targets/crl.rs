//! A CRL, as PEM and as DER. Every entry that can be read must be fit for pupca's own CRL.
#![no_main]

use pupca::ledger::{Event, Revocation};
use pupca::pki::{Crl, crl::encode_entry};
use pupca_fuzz::survives_the_journal;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let crls = Crl::parse_all(input).into_iter().flatten().chain(Crl::parse(input.into()));
    for (serial, revoked_at) in crls.flat_map(|crl| crl.entries) {
        encode_entry(serial, revoked_at, &mut Vec::new()).expect("an entry that was read can be written");
        survives_the_journal(Event::Revoked(Revocation { serial, revoked_at, not_after: None }));
    }
});
