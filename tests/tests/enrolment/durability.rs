//! Crashes, races and damaged files.

use std::collections::HashSet;
use std::sync::Mutex;

use certs_fixtures::{Cert, Request};
use pupca_tests::{CA, Call, Client, Pupca, eventually, in_parallel, read, write};

fn try_enrol(client: &Client, request: &Request) -> std::io::Result<Cert> {
    let mut connection = client.connect()?;
    connection.send(&Call::submit(&request.name, request.pem()))?.expect(200);
    let download = Call::new("GET", &format!("{CA}/certificate/{}", request.name));
    Ok(Cert::from_pem(&connection.send(&download)?.expect(200).text()))
}

#[test]
fn a_kill_among_200_parallel_enrolments_loses_no_delivered_certificate() {
    let mut pupca = Pupca::autosigning();
    let (client, received) = (pupca.client(), Mutex::new(Vec::new()));
    // Each agent enrols name after name, so that the kill always finds enrolments under way.
    let agent = |number| {
        for round in 0..500 {
            let request = Request::new(format!("node{number}-{round}"));
            match try_enrol(&client, &request) {
                Ok(cert) => received.lock().unwrap().push(cert),
                Err(_) => return request,
            }
        }
        panic!("the server was never killed");
    };
    let interrupted = std::thread::scope(|scope| {
        let agents = scope.spawn(|| in_parallel(200, agent));
        eventually("100 certificates are delivered", || received.lock().unwrap().len() >= 100);
        pupca.kill();
        agents.join().unwrap()
    });
    pupca.start();

    let mut certs = received.into_inner().unwrap();
    for cert in &certs {
        assert_eq!(client.certificate(&cert.name()).as_ref(), Some(cert));
    }
    for request in &interrupted {
        client.submit(request);
        certs.push(client.collect(request).cert);
    }
    assert_eq!(certs.iter().map(Cert::serial).collect::<HashSet<_>>().len(), certs.len());
    assert_eq!(pupca.nodes().len(), certs.len());
}

#[test]
fn of_keys_racing_for_one_name_exactly_one_wins() {
    let pupca = Pupca::autosigning();
    for round in 0..20 {
        let rivals: Vec<_> = (0..2 + round % 7).map(|_| Request::new(format!("prize{round}"))).collect();
        let statuses = in_parallel(rivals.len(), |number| pupca.client().submit(&rivals[number]).status);
        assert_eq!(statuses.iter().filter(|&&status| status != 400).collect::<Vec<_>>(), [&200], "{statuses:?}");
        pupca.client().collect(&rivals[statuses.iter().position(|&status| status == 200).unwrap()]);
    }
}

#[test]
fn one_request_sent_many_times_at_once_gets_one_certificate() {
    let (pupca, request) = (Pupca::autosigning(), Request::new("eager"));
    in_parallel(16, |_| pupca.client().submit(&request));
    let cert = pupca.client().collect(&request).cert;
    pupca.cli(&["clean", "eager"]).success();
    assert_eq!(pupca.client().crl().serials(), [cert.serial()]);
}

#[test]
fn a_revocation_survives_a_kill_and_the_loss_of_the_index() {
    let mut pupca = Pupca::autosigning();
    let (kept, revoked) = (pupca.enrol("kept"), pupca.enrol("revoked"));
    pupca.client().submit(&Request::new("waiting").alt_names(["x"])).expect(400);
    pupca.admin().set_state("revoked", "revoked").expect(204);
    let (nodes, number) = (pupca.nodes(), pupca.client().crl().number());
    pupca.kill();
    std::fs::remove_dir_all(pupca.data_dir().join("index")).unwrap();
    pupca.start();
    assert_eq!(pupca.nodes(), nodes);
    assert_eq!(pupca.client().crl().serials(), [revoked.cert.serial()]);
    assert!(pupca.client().crl().number() >= number);
    assert!(pupca.client_as(&kept).is_accepted() && !pupca.client_as(&revoked).is_accepted());
}

#[test]
fn a_torn_last_record_is_dropped() {
    let mut pupca = Pupca::autosigning();
    let kept = pupca.enrol("kept");
    let whole = pupca.journal().trim_end_matches('\0').len();
    pupca.enrol("torn");
    pupca.kill();
    write(pupca.data_dir().join("journal.jsonl"), &pupca.journal()[..whole + 150]);
    pupca.start();
    assert_eq!(pupca.client().certificate("torn"), None);
    let again = pupca.enrol("torn");
    pupca.kill();
    pupca.start();
    assert_eq!(["kept", "torn"].map(|name| pupca.client().certificate(name)), [Some(kept.cert), Some(again.cert)]);
}

#[test]
fn damage_elsewhere_in_the_journal_stops_the_server_and_is_located() {
    let mut pupca = Pupca::autosigning();
    for name in ["first", "second", "third"] {
        pupca.enrol(name);
    }
    let (path, sound) = (pupca.data_dir().join("journal.jsonl"), pupca.journal());
    let (index, line) = sound.split_inclusive('\n').enumerate().find(|(_, line)| line.contains("second")).unwrap();
    for damaged_line in [line.replace("second", "secund"), format!("{}\n", &line[..40]), String::new()] {
        for stop in [Pupca::kill, |pupca: &mut Pupca| assert!(pupca.stop().success())] {
            stop(&mut pupca);
            let damaged = sound.replace(line, &damaged_line);
            write(&path, &damaged);
            let refusal = pupca.try_start().expect_err("the server started on a damaged journal");
            refusal.exits(2).says("journal.jsonl").says(&format!("line {}", index + 1));
            assert_eq!(read(&path), damaged, "the evidence was changed");
            write(&path, &sound);
            pupca.start();
        }
    }
    assert_eq!(pupca.nodes().len(), 3);
}

#[test]
fn a_second_server_on_the_directory_is_refused_and_harms_nothing() {
    let pupca = Pupca::autosigning();
    pupca.cli(&["serve", "--listen", "127.0.0.1:0"]).exits(2).says("in use");
    pupca.enrol("after");
    assert_eq!(pupca.node("after")["state"], "signed");
}
