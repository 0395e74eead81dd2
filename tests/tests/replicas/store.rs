//! What a store must do, whichever back end it has. On PostgreSQL, the calls are spread over two replicas.

use pupca_tests::fixtures::Request;
use pupca_tests::{Pupca, eventually, in_parallel};
use serde_json::json;

use crate::site::Site;

macro_rules! on_both_back_ends {
    ($($case:ident),* $(,)?) => {
        mod file {
            $(#[test]
            fn $case() {
                super::$case(super::Site::on_a_file());
            })*
        }
        mod postgres {
            $(#[test]
            #[ignore = "needs PostgreSQL"]
            fn $case() {
                super::$case(super::Site::on_postgres(2));
            })*
        }
    };
}

on_both_back_ends![
    an_acknowledged_write_is_read_at_once,
    a_race_has_only_as_many_winners_as_places,
    everything_survives_a_stop_a_crash_and_the_loss_of_the_index,
];

fn an_acknowledged_write_is_read_at_once(site: Site) {
    for number in 0..20 {
        let (here, there, name) = (site.at(number), site.at(number + 1), format!("n{number}.test"));
        let request = Request::new(&name);
        here.client().submit(&request).expect(200);
        assert!(there.client().pending(&name).is_some());
        there.admin().set_state(&name, "signed").expect(204);
        let identity = here.client().collect(&request);
        assert!(there.client_as(&identity).is_accepted());

        let crl_before = there.client().crl();
        here.admin().set_state(&name, "revoked").expect(204);
        assert!(!there.client_as(&identity).is_accepted());
        let crl = there.client().crl();
        assert!(crl.revokes(&identity.cert));
        assert_eq!(crl.number(), crl_before.number() + 1);
    }
    site.check_agreement();
}

fn a_race_has_only_as_many_winners_as_places(mut site: Site) {
    for pupca in &mut site.servers {
        pupca.args.push("--max-pending=20".into());
        pupca.restart();
    }
    let race = |request: &(dyn Fn(usize) -> Request + Sync)| {
        let outcomes = in_parallel(12, |number| {
            let request = request(number);
            (site.at(number).client().submit(&request).status, request)
        });
        outcomes.into_iter().filter(|(status, _)| *status == 200).map(|(_, request)| request).collect::<Vec<_>>()
    };

    let winners = race(&|_| Request::new("one.auto.test"));
    assert_eq!(winners.len(), 1);
    site.at(1).client().collect(&winners[0]);

    let token = site.token(3);
    let accepted = race(&|number| Request::new(format!("n{number}.token.test")).challenge_password(&token));
    let signed = accepted.iter().filter(|request| site.at(1).client().certificate(&request.name).is_some());
    assert_eq!((accepted.len(), signed.count()), (12, 3));

    // The nine that the token had no use left for are waiting.
    assert_eq!(race(&|number| Request::new(format!("n{number}.test"))).len(), 20 - 9);
    site.check_agreement();
}

fn everything_survives_a_stop_a_crash_and_the_loss_of_the_index(mut site: Site) {
    let awkward = "back\\slash \\N \"quoted\" 'tab\t' \n\\.\n é \u{0}";
    let kept = site.at(0).enrol(Request::new("kept.auto.test").extension("pp_role", awkward));
    let names: Vec<_> = (0..30).map(|number| format!("n{number}.auto.test")).collect();
    names.iter().zip(0..).for_each(|(name, number)| _ = site.at(number).enrol(name));
    site.at(1).admin().post_json("/api/v1/clean", json!({"names": names})).expect(200);
    site.at(0).client().submit(&Request::new("waiting.test")).expect(200);
    let token = site.token(1);
    let report = json!({"side": "current", "probe": null});
    let node = site.at(0).client_as(&kept).post_json("/api/v1/nodes/kept.auto.test/check-in", report).expect(200);
    eventually("the check-in is known everywhere", || site.at(1).node("kept.auto.test") == node.json());

    let view = |pupca: &Pupca| {
        let (history, crl) = (pupca.admin().get("/api/v1/history?limit=1000").expect(200).json(), pupca.client().crl());
        (pupca.nodes(), history, crl.number(), crl.serials())
    };
    let before = view(site.at(1));
    assert_eq!((before.0.len(), before.3.len()), (2, 30));
    assert_eq!(before.0[0]["current"]["extensions"]["pp_role"], awkward);
    let lose_index = |pupca: &mut Pupca| {
        pupca.stop();
        std::fs::remove_dir_all(pupca.data_dir().join("index")).unwrap();
    };
    for end in [|pupca: &mut Pupca| _ = pupca.stop(), Pupca::kill, lose_index] {
        site.servers.iter_mut().for_each(end);
        for pupca in &mut site.servers {
            pupca.start();
            assert_eq!(view(pupca), before);
        }
    }
    site.at(1).enrol(Request::new("late.token.test").challenge_password(&token));
    site.at(0).cli(&["verify"]).success();
}
