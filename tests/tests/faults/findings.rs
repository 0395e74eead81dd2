//! What the fuzz targets in tests/fuzz have found.

use pupca::migration::inventory_txt;
use pupca::pki::Certificate;
use pupca_tests::fixtures::{Issuer, Leaf};

#[test]
fn an_inventory_time_before_1970_reads_as_it_will_be_recorded() {
    let lines = inventory_txt::parse(b"0x02 2027-01-01T18:02:09UTC 1016-01-01T18:02:09UTC /CN=web1\n").unwrap();
    assert_eq!(inventory_txt::parse(lines[0].to_string().as_bytes()).unwrap(), lines);
}

#[test]
fn a_certificate_that_never_expires_reads_as_it_will_be_recorded() {
    let mut der = Issuer::root(Leaf::new("CA").valid(0, 253_370_764_800)).cert.der;
    let at = der.windows(15).position(|window| window == b"99990101000000Z").unwrap();
    // RFC 5280, section 4.1.2.5.
    der[at..at + 15].copy_from_slice(b"99991231235959Z");
    let not_after = Certificate::parse(der).unwrap().not_after;
    assert_eq!(not_after.to_string().parse().ok(), Some(not_after));
}
