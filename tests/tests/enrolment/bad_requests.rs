//! Uploads that must be refused with their cause, leaving nothing behind.

use certs_fixtures::{Key, Request, to_pem};
use pupca_tests::{CA, Call, Pupca};

#[track_caller]
fn assert_refused(pupca: &Pupca, call: &Call, status: u16, cause: &str) {
    let before = pupca.journal();
    pupca.client().send(call).expect(status).says(cause);
    assert_eq!(pupca.journal(), before, "a refused upload was recorded");
    assert!(pupca.nodes().is_empty());
}

#[test]
fn a_body_that_is_not_one_sound_request_is_refused() {
    let pupca = Pupca::autosigning();
    let good = Request::new("node");
    let (pem, der) = (good.pem(), good.der());
    let block = |der: &[u8]| to_pem("CERTIFICATE REQUEST", der).into_bytes();
    for (body, cause) in [
        (Vec::new(), "PEM"),
        (b"hello".to_vec(), "PEM"),
        (der.to_vec(), "PEM"),
        (pupca.client().bundle().into_bytes(), "CERTIFICATE REQUEST"),
        (pem.as_bytes()[..pem.len() / 2].to_vec(), "cut off"),
        (pem.replacen("\nMI", "\n!!", 1).into_bytes(), "base64"),
        (pem.repeat(2).into_bytes(), "one is expected"),
        (block(b"not DER"), "certificate request"),
        (block(&der[..der.len() - 9]), "certificate request"),
        (block(&[der, b"extra"].concat()), "certificate request"),
        (good.clone().signed_by(&Key::p256()).pem().into_bytes(), "does not correspond to the signing key"),
        (good.clone().extension("pp_role", "a").extension("pp_role", "b").pem().into_bytes(), "twice"),
    ] {
        assert_refused(&pupca, &Call::submit("node", body), 400, cause);
    }
    pupca.enrol(&good);
}

#[test]
fn no_corruption_of_one_byte_gets_a_request_signed_or_stored() {
    let pupca = Pupca::autosigning();
    let (request, before) = (Request::new("node").extension("pp_role", "web"), pupca.journal());
    let mut connection = pupca.client().connect().unwrap();
    for at in 0..request.der().len() {
        let mut der = request.der().to_vec();
        der[at] ^= 0x41;
        let answer = connection.send(&Call::submit("node", to_pem("CERTIFICATE REQUEST", &der))).unwrap();
        assert_eq!(answer.status, 400, "byte {at}: {answer:?}");
    }
    assert_eq!(pupca.journal(), before);
}

#[test]
fn a_body_over_64_kib_is_refused_and_one_at_the_limit_is_not() {
    let pupca = Pupca::autosigning();
    let pem = Request::new("node").pem();
    let padded = |size: usize| Call::submit("node", format!("{pem}{}", "\n".repeat(size - pem.len())));
    assert_refused(&pupca, &padded(64 * 1024 + 1), 413, "64 KiB");
    pupca.client().send(&padded(64 * 1024)).expect(200);
}

#[test]
fn a_bad_certname_is_refused() {
    let pupca = Pupca::autosigning();
    let long = ["a".repeat(60).as_str(); 5].join(".")[..254].to_owned();
    let format = "format is invalid";
    for (name, in_path, cause) in [
        ("../x", "..%2Fx", format),
        ("..", "%2E%2E", format),
        ("Web.example.com", "Web.example.com", "must be lower case"),
        ("ca", "ca", "reserved"),
        (&long, &long, "253"),
        ("a b", "a%20b", format),
        ("a\nb", "a%0Ab", format),
        ("a\0b", "a%00b", format),
        ("*.example.com", "*.example.com", format),
        ("-a", "-a", format),
        ("a..b", "a..b", format),
        ("trailing.", "trailing.", format),
        ("zürich", "z%C3%BCrich", format),
        ("other", "node", "does not match requested key"),
        ("../x", "node", "does not match requested key"),
    ] {
        assert_refused(&pupca, &Call::submit(in_path, Request::new(name).pem()), 400, cause);
    }
    assert_refused(&pupca, &Call::submit("../x", Request::new("../x").pem()), 400, format);
    pupca.client().get(&format!("{CA}/certificate/..%2Fkeys%2Fca")).expect(404);
    pupca.enrol(&long[..253]);
    pupca.enrol("under_score.0-9");
}

#[test]
fn a_request_reads_the_same_however_it_was_saved() {
    let pupca = Pupca::autosigning();
    let forms: [fn(String) -> String; 6] = [
        |pem| pem.replace('\n', "\r\n"),
        |pem| format!("\u{feff}{pem}"),
        |pem| pem.replace('\n', " \n\n"),
        |pem| pem.trim_end().to_owned(),
        |pem| format!("Certificate Request:\n    Data: …\n{pem}\nRegards\n"),
        |pem| pem.replace("CERTIFICATE REQUEST", "NEW CERTIFICATE REQUEST"),
    ];
    for (number, form) in forms.iter().enumerate() {
        let request = Request::new(format!("form{number}"));
        pupca.client().send(&Call::submit(&request.name, form(request.pem()))).expect(200);
        pupca.client().collect(&request);
    }
}
