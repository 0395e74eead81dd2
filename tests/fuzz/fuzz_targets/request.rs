//! A certificate request, as an upload and as DER, and the JSON that records it.
#![no_main]

use pupca::pki::request::Csr;
use pupca_fuzz::survives_the_journal;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    _ = Csr::verified(input);
    if let Ok(csr) = Csr::parse(input.into()) {
        _ = csr.key.check_strength().map(|()| csr.key.verify(&csr.der));
        let (fingerprint, hashes) = (pupca::pki::fingerprint(input), pupca::pki::other_hashes(input));
        let hold = pupca_policy::hold::HoldCode::NotApproved.because(csr.common_name);
        let request = csr.request;
        survives_the_journal(pupca::ledger::Event::Requested { request, fingerprint, hashes, proven: false, hold });
    }
});
