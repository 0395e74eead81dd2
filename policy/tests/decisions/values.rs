use crate::facts::seeded;
use proptest::prelude::*;
use pupca_policy::autosign::List;
use pupca_policy::{AltName, Certname, Fingerprint, PuppetOid, Serial, Span, Time, printable};

#[test]
fn new_certnames_are_host_names() {
    for good in ["a", "web-1.example.com", "_srv.example", &["a"; 127].join(".")] {
        assert!(Certname::strict(good).is_ok(), "{good}");
    }
    for bad in ["", "ca", "Web", "../x", "a..b", "a.", "-a", "a-.b", "a b", "*.a", "é", "a\0", &"a".repeat(254)] {
        assert!(Certname::strict(bad).is_err(), "{bad}");
    }
}

#[test]
fn an_odd_recorded_name_is_one_shell_word() {
    assert_eq!("a;b'c".parse::<Certname>().unwrap().shell(), r"'a;b'\''c'");
}

#[test]
fn lists_match_as_puppet_does() {
    let list: List =
        "\u{feff}# hosts\r\nA.example.org \r\n\r\n*.example.com\n*x.example.net\nweb*.io\nb.io # c\n".parse().unwrap();
    for name in ["a.example.org", "example.com", "deep.er.example.com", "y.example.net"] {
        assert!(list.matches(name), "{name}");
    }
    for name in ["b.a.example.org", "badexample.com", "web1.io", "b.io"] {
        assert!(!list.matches(name), "{name}");
    }
    assert_eq!(list.skipped, [6, 7]);
    assert!("#!/bin/sh\n".parse::<List>().is_err());
}

#[test]
fn only_oids_strictly_under_puppets_arcs_are_puppets() {
    assert_eq!("1.3.6.1.4.1.34380.1.1.13".parse(), Ok(PuppetOid::ROLE));
    for other in ["1.3.6.1.4.1.34380.1.1", "1.3.6.1.4.1.34380.1.4.1", "1.3.6.1.4.1.34380.1.10.1", "2.5.29.19"] {
        assert!(other.parse::<PuppetOid>().is_err(), "{other}");
    }
}

#[test]
fn addresses_print_as_puppet_prints_them() {
    assert_eq!("2001:DB8::10".parse::<AltName>().unwrap().puppet(), "IP:2001:db8:0:0:0:0:0:10");
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn serials_agree_with_integers(a: u128, b: u128, shift in 0..128u32) {
        let (a, serial) = (a >> shift, |n: u128| Serial::new(&n.to_be_bytes()).unwrap());
        prop_assert_eq!(serial(a).decimal(), a.to_string());
        prop_assert_eq!(format!("{a:x}").parse(), Ok(serial(a)));
        prop_assert_eq!(serial(a).to_string().parse(), Ok(serial(a)));
        prop_assert_eq!(serial(a).cmp(&serial(b)), a.cmp(&b));
    }

    #[test]
    fn values_read_back_from_their_text(seconds in 0..Time::MAX.0, span in 0..i64::from(u32::MAX), hash: [u8; 32]) {
        let fingerprint = Fingerprint(pupca_policy::Digest(hash));
        prop_assert_eq!(Time(seconds).to_string().parse(), Ok(Time(seconds)));
        prop_assert_eq!(Span(span).to_string().parse(), Ok(Span(span)));
        prop_assert_eq!(fingerprint.to_string().parse(), Ok(fingerprint));
    }

    /// Whatever a certificate holds as a DNS name goes into the journal, and must come out the same.
    #[test]
    fn any_alt_name_reads_back(text in "[a-zA-Z0-9.*:\\-é \n]{0,12}") {
        let name = AltName::dns(&text);
        prop_assert_eq!(serde_json::from_str::<AltName>(&serde_json::to_string(&name).unwrap()).unwrap(), name);
    }

    #[test]
    fn printable_text_has_no_controls(characters in prop::collection::vec(any::<char>(), 0..20)) {
        prop_assert!(!printable(&String::from_iter(characters)).contains(char::is_control));
    }
}
