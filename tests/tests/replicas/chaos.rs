//! Three replicas under load, while they and their database come and go.

use std::collections::{BTreeSet, HashMap};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use pupca_tests::fixtures::Request;
use pupca_tests::{Call, Client, eventually, in_parallel};
use serde_json::json;

use crate::site::Site;
use crate::workload::{Promises, Target, attempt, issued, while_repeating};

/// Requests, of which at most one may be signed, and whether each was answered with 200.
type Race = Vec<(Request, bool)>;

/// Sends one request to each replica at once: for one name with different keys, or for several on one token.
fn race(targets: &[Target], number: u64, for_token: bool) -> Option<Race> {
    let order = Call::new("POST", "/api/v1/tokens").json(json!({"name": "*.token.test"}));
    let token = match for_token {
        true => Some(attempt(&fastrand::choice(targets)?.admin, &order).ok()?.expect(200).json()),
        false => None,
    };
    Some(in_parallel(targets.len(), |place| {
        let request = match token.as_ref().and_then(|made| made["token"].as_str()) {
            Some(token) => Request::new(format!("n{number}-{place}.token.test")).challenge_password(token),
            None => Request::new(format!("n{number}.auto.test")),
        };
        let answer = attempt(&targets[place].agent, &Call::submit(&request.name, request.pem()));
        (request, answer.is_ok_and(|answer| answer.status == 200))
    }))
}

/// Checks a race against all that the CA has ever issued for its names. False if nobody won.
fn has_one_winner(client: &Client, issued: &HashMap<String, Vec<String>>, race: &Race) -> bool {
    let names = BTreeSet::from_iter(race.iter().map(|(request, _)| &request.name));
    let winners = names.iter().filter_map(|name| issued.get(*name)).flatten().count();
    assert!(winners <= 1, "{winners} winners among {names:?}");
    for (request, _) in race.iter().filter(|(_, accepted)| *accepted) {
        assert_eq!(winners, 1, "no winner among {names:?}");
        // A request that the token had no use left for is accepted too, and waits.
        if issued.contains_key(&request.name) {
            client.collect(request);
        }
    }
    winners == 1
}

#[test]
#[ignore = "needs PostgreSQL"]
fn nothing_is_lost_or_granted_twice_while_replicas_are_killed_and_the_database_restarts() {
    let mut site = Site::on_postgres(3);
    let targets: Vec<_> = site.servers.iter().map(Target::from).collect();
    let (promises, races) = (Promises::default(), Mutex::new([Vec::new(), Vec::new()]));
    let job = |number| match fastrand::usize(..20) {
        kind @ (0 | 1) => {
            let race = race(&targets, number, kind == 1);
            races.lock().unwrap()[kind].extend(race);
        }
        _ => promises.persevere(&targets, number),
    };
    while_repeating(job, || {
        for round in 1..=10 {
            eventually("200 more writes are acknowledged", || promises.writes() >= 200 * round);
            if round % 3 == 0 {
                if round == 6 {
                    site.postgres().stop()
                } else {
                    site.postgres().crash()
                }
                site.postgres().start();
            } else {
                let victim = &mut site.servers[fastrand::usize(..3)];
                victim.kill();
                victim.start();
            }
        }
    });

    eventually("all have the database", || targets.iter().all(|it| it.admin.get("/api/v1/ca").status == 200));
    site.check_agreement();
    promises.check(site.at(0));
    let (races, issued) = (races.into_inner().unwrap(), issued(site.at(1)));
    let won = races.map(|races| races.iter().filter(|race| has_one_winner(&targets[1].agent, &issued, race)).count());
    assert!(won.iter().all(|won| *won >= 10), "too few races were run: {won:?}");
    println!("{} writes acknowledged; races for a name and for a token: {won:?}", promises.writes());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_rolling_restart_fails_no_enrolment() {
    let mut site = Site::on_postgres(3);
    for pupca in &mut site.servers {
        pupca.args.push("--shutdown-delay=2s".into());
        pupca.kill();
        pupca.start();
    }
    let replicas: Vec<_> = site.servers.iter().map(|pupca| (pupca.ops(), pupca.client())).collect();
    // Like a load balancer, it gives each connection to any replica that is ready.
    let is_ready = |ops: &Client| ops.try_send(&Call::new("GET", "/readyz")).is_ok_and(|answer| answer.status == 200);
    let balanced = || {
        let picks = std::iter::repeat_with(|| fastrand::choice(&replicas).unwrap());
        picks.take(1000).find(|(ops, _)| is_ready(ops)).map(|(_, client)| client).expect("a ready replica")
    };
    let enrolled = AtomicUsize::new(0);
    let enrol = |number| {
        let request = Request::new(format!("n{number}.auto.test"));
        balanced().bundle();
        balanced().crl_chain();
        balanced().submit(&request).expect(200);
        balanced().collect(&request);
        enrolled.fetch_add(1, SeqCst);
    };
    while_repeating(enrol, || {
        for pupca in &mut site.servers {
            pupca.restart();
            let so_far = enrolled.load(SeqCst);
            eventually("more agents have enrolled", || enrolled.load(SeqCst) >= so_far + 20);
        }
    });
    println!("{enrolled:?} agents enrolled");
    assert_eq!(site.at(0).nodes().len(), enrolled.into_inner());
    site.check_agreement();
}
