//! Slow, idle, huge and malformed input is refused within bounded memory, while agents are still served.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;

use flate2::{Compression, write::GzEncoder};
use pupca_tests::fixtures::{Request, asn1, to_pem};
use pupca_tests::{CA, Call, Client, Connection, PATIENCE, Pupca, in_parallel};

use crate::{WATCHED, allow_many_files, check_memory};

/// The server's places for connections.
const PLACES: usize = 1024;

fn begin(client: &Client, bytes: impl AsRef<[u8]>) -> Connection {
    let mut connection = client.connect().unwrap();
    connection.write(bytes.as_ref()).unwrap();
    connection
}

fn upload_head(framing: &str) -> String {
    format!("PUT {CA}/certificate_request/slow HTTP/1.1\r\nHost: localhost\r\n{framing}\r\n\r\n")
}

/// What the server sent before it closed the connection.
#[track_caller]
fn until_closed(mut stream: impl Read) -> String {
    let mut answer = Vec::new();
    let kind = stream.read_to_end(&mut answer).err().map(|error| error.kind());
    assert!(!matches!(kind, Some(ErrorKind::WouldBlock | ErrorKind::TimedOut)), "the connection was left open");
    String::from_utf8_lossy(&answer).into_owned()
}

#[test]
fn stalled_connections_are_closed_while_agents_enrol() {
    allow_many_files();
    let pupca = Pupca::autosigning();
    let (tls, plain) = (pupca.client(), Client::http(pupca.port()));
    let half_a_hello = [[0x16, 3, 1, 0x3f, 0].as_slice(), &[1; 16_000]].concat();
    let half_the_headers = format!("GET / HTTP/1.1\r\nX: {}", "x".repeat(30_000));
    let half_a_body = upload_head("Content-Length: 65536") + &"x".repeat(65_000);
    let kinds = [(&plain, b"".as_slice()), (&plain, &half_a_hello), (&tls, b""), (&tls, half_the_headers.as_bytes())];
    // An unfinished body is what holds the most memory, so every place gets one.
    let costliest = std::iter::repeat_n((&tls, half_a_body.as_bytes()), PLACES);
    let all = kinds.into_iter().cycle().take(100).chain(costliest);
    let stalled: Vec<_> = all.map(|(client, bytes)| begin(client, bytes)).collect();
    pupca.enrol("web1");
    for connection in stalled {
        let answer = until_closed(connection.stream);
        assert!(answer.is_empty() || answer.contains("did not arrive whole in time"), "{answer}");
    }
    check_memory(&pupca);
}

#[test]
fn dripping_bytes_does_not_keep_a_connection_open() {
    let pupca = Pupca::autosigning();
    let mut hello = TcpStream::connect(("127.0.0.1", pupca.port())).unwrap();
    hello.write_all(&[0x16, 3, 1, 0x3f, 0]).unwrap();
    let mut headers = begin(&pupca.client(), "GET / HTTP/1.1\r\nX: ");
    let mut body = begin(&pupca.client(), upload_head("Content-Length: 65536"));
    let closed = pupca_tests::poll(PATIENCE, || {
        (hello.write_all(b"x").is_err() & headers.write(b"x").is_err() & body.write(b"x").is_err()).then_some(())
    });
    assert!(closed.is_some());
}

#[test]
fn busy_kept_alive_connections_do_not_keep_agents_out() {
    allow_many_files();
    let pupca = Pupca::autosigning();
    let (client, call) = (pupca.client(), Call::new("GET", "/status/v1/simple"));
    let mut busy = Vec::new();
    let keep_busy = |busy: &mut Vec<Connection>| busy.retain_mut(|connection| connection.send(&call).is_ok());
    for number in 0..PLACES {
        busy.push(client.connect().unwrap());
        if number % 256 == 0 {
            keep_busy(&mut busy);
        }
    }
    std::thread::scope(|scope| {
        let agent = scope.spawn(|| client.enrol("web1"));
        let served = pupca_tests::poll(PATIENCE / 2, || {
            keep_busy(&mut busy);
            agent.is_finished().then_some(())
        });
        busy.clear();
        assert!(served.is_some(), "the agent never got a place");
    });
}

#[test]
fn a_body_in_tiny_chunks_takes_no_more_memory_than_its_size() {
    const SENDERS: usize = 16;
    let pupca = Pupca::autosigning();
    pupca.enrol("web1");
    let (before, client) = (check_memory(&pupca), pupca.client());
    let unfinished = upload_head("Transfer-Encoding: chunked") + &"1\r\nx\r\n".repeat(60_000);
    let mut senders = in_parallel(SENDERS, |_| begin(&client, &unfinished));
    senders.iter_mut().for_each(|sender| _ = sender.receive(false).unwrap().expect(400));
    let grown = check_memory(&pupca) - before;
    assert!(grown < SENDERS * 512, "{SENDERS} connections took {grown} KiB");
}

#[test]
fn huge_headers_and_bodies_are_refused() {
    let pupca = Pupca::autosigning();
    let (client, admin, megabyte) = (pupca.client(), pupca.admin(), "x".repeat(1 << 20));
    in_parallel(16, |number| {
        client.send(&Call::new("GET", "/").header("X", &megabyte)).expect(431);
        let long_path = client.get(&format!("/{megabyte}"));
        assert!([414, 431].contains(&long_path.status), "{long_path:?}");
        client.send(&(0..2000).fold(Call::new("GET", "/"), |call, _| call.header("X", "x"))).expect(431);
        client.send(&Call::submit("big", megabyte.as_str())).expect(413).says("64 KiB");
        let announced = upload_head("Content-Length: 1000000000000");
        let chunked = upload_head("Transfer-Encoding: chunked") + "FFFFFFFF\r\n" + &megabyte[..100_000];
        for upload in [announced, chunked] {
            begin(&client, upload).receive(false).unwrap().expect(413);
        }
        client.enrol(&format!("web{number}"));
    });
    admin.send(&Call::new("POST", "/api/v1/revoke").body("application/json", megabyte.repeat(17))).expect(413);
    check_memory(&pupca);
}

#[test]
fn deeply_nested_der_and_json_are_refused() {
    let pupca = Pupca::autosigning();
    let nest = |depth| (0..depth).fold(Vec::new(), |inner, _| asn1::sequence(&[inner]));
    let indefinite = [0x30, 0x80].repeat(20_000);
    for der in [nest(10_000), indefinite] {
        pupca.client().send(&Call::submit("deep", to_pem("CERTIFICATE REQUEST", &der))).expect(400).says("DER");
        let crl = Call::new("PUT", &format!("{CA}/certificate_revocation_list/ca"));
        pupca.admin().send(&crl.body("text/plain", to_pem("X509 CRL", &der))).expect(400).says("DER");
    }
    // A well-signed request may hide the same in an extension. This one is no usable alt name.
    pupca.client().submit(&Request::new("deep").raw_extension("2.5.29.17", false, &nest(4000))).expect(400);
    assert!(pupca.client().certificate("deep").is_none());

    let agent = pupca.client_as(&pupca.enrol("web1"));
    for (client, method, path, opening) in [
        (&agent, "POST", "/api/v1/nodes/web1/check-in", r#"{"side":"current","probe":{"more":"#),
        (&pupca.admin(), "POST", "/api/v1/revoke", r#"{"names":"#),
        (&pupca.admin(), "PUT", "/puppet-ca/v1/clean", r#"{"unknown":"#),
    ] {
        for level in ["[", r#"{"a":"#] {
            let body = opening.to_owned() + &level.repeat(60_000 / level.len());
            client.send(&Call::new(method, path).body("application/json", body)).expect(400).says("JSON");
        }
    }
    pupca.enrol("web2");
    check_memory(&pupca);
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::best());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// A tar header, whatever its path is.
fn header(kind: tar::EntryType, path: &str, size: u64) -> Vec<u8> {
    let mut header = tar::Header::new_gnu();
    header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
    header.set_entry_type(kind);
    header.set_size(size);
    header.set_cksum();
    header.as_bytes().to_vec()
}

#[test]
fn a_tarball_that_expands_without_end_or_climbs_out_is_refused() {
    use tar::EntryType::{GNULongName, Regular};
    let pupca = Pupca::autosigning();
    let (journal, two_gibibytes) = (pupca.journal(), gzip(&vec![0; 1 << 20]).repeat(2048));
    let bomb = |kind, path, size| [gzip(&header(kind, path, size)).as_slice(), &two_gibibytes].concat();
    for (tarball, why) in [
        (bomb(Regular, "ca/unknown", 1 << 40), "expands to over"),
        (bomb(Regular, "ca/inventory.txt", 100 << 20), "expands to over"),
        (bomb(Regular, "ca/signed/web1.pem", 1 << 30), "over 1 MiB"),
        (bomb(GNULongName, "././@LongLink", 1 << 30), "over 1 MiB"),
        ([header(Regular, "../escaped", 0), vec![0; 1024]].concat(), "may not hold"),
    ] {
        let file = pupca.file("in/cadir.tar.gz", &tarball);
        let upload = Call::new("POST", "/api/v1/legacy/import").body("application/octet-stream", tarball);
        pupca.admin().send(&upload).expect(400).says(why);
        pupca.cli(&["init", "--data-dir", "in/new", "--from-cadir", &file]).exits(2).says(why);
    }
    assert!(["escaped", "in/escaped"].iter().all(|place| !pupca.path(place).exists()));
    assert_eq!(pupca.journal(), journal);
    pupca.enrol("web1");
    check_memory(&pupca);
}

#[test]
fn refused_and_conflicting_requests_stop_leaving_traces() {
    let pupca = Pupca::serve(&[WATCHED, &["--max-pending", "3", "--reserve", "held*"]].concat());
    pupca.enrol("taken");
    let (client, held) = (pupca.client(), Request::new("held"));
    let flood = || {
        let mut connection = client.connect().unwrap();
        let mut send = |call: Call| connection.send(&call).unwrap().status;
        for _ in 0..40 {
            let fresh = format!("held{}", fastrand::u64(..));
            let mut submit = |request: Request| send(Call::submit(&request.name, request.pem()));
            assert_eq!(submit(held.clone().extension("pp_role", &fresh)), 200);
            assert_eq!(submit(Request::new("held")), 400);
            assert_eq!(submit(Request::new("taken")), 400);
            assert_eq!(submit(Request::new(&fresh).signed_by(&held.key)), 400);
            assert!([200, 429].contains(&submit(Request::new(&fresh))));
            assert_eq!(send(Call::submit(&fresh, "nonsense")), 400);
            for path in ["", "/api/v1", "/api/v1/nodes", CA, "/puppet-ca/v1/certificate", "/status/v1"] {
                assert!(send(Call::new("GET", &format!("{path}/{fresh}"))) >= 400);
            }
            assert_eq!(send(Call::new(&fresh, &format!("{CA}/certificate_status/taken"))), 403);
            until_closed(begin(&Client::http(pupca.port()), format!("GET /{fresh} HTTP/1.1\r\n\r\n")).stream);
        }
        let series = pupca.ops().get("/metrics").expect(200).text().lines().count();
        (pupca.journal().len(), pupca.logs().len(), series)
    };
    assert_eq!(flood(), flood(), "the journal, the log and the metrics");
    assert_eq!(pupca.nodes().len(), 1 + 3);
    pupca.enrol("web1");
}
