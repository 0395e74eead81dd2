//! A certificate, as a bundle and as the DER that any TLS client may present.
#![no_main]

use pupca::ledger::Event;
use pupca::pki::{Certificate, Chain};
use pupca_fuzz::survives_the_journal;
use pupca_policy::Time;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    _ = Chain::parse(input, None).map(|chain| chain.check(true, Time(0)));
    if let Ok(certificate) = Certificate::parse(input.into()) {
        _ = certificate.verified(&certificate);
        survives_the_journal(Event::LegacySeen(certificate.identity(certificate.key.id())));
    }
});
