//! A full disk, and a failure of each write and sync in turn.

use pupca_tests::fixtures::Request;
use pupca_tests::{Pupca, eventually};

use crate::WATCHED;
use crate::shim::{FOR_GOOD, Shim};
use crate::volume::Volume;
use crate::workload::Promises;

const CAUSE: &str = "Input/output error";

/// Enrols, renews, revokes and cleans a new node.
fn whole_life(promises: &Promises, pupca: &Pupca) -> Result<(), crate::workload::Outage> {
    promises.live(&[pupca.into()], fastrand::u64(..) | 7)
}

#[track_caller]
fn expect_recovery(promises: &Promises, pupca: &Pupca) {
    eventually("it is ready again", || pupca.ops().get("/readyz").status == 200);
    whole_life(promises, pupca).unwrap();
}

/// Calls `scenario` with the first call to fail, from 1 up, until it makes fewer calls than that. Gives their number.
fn each_call_in_turn(mut scenario: impl FnMut(u64) -> u64) -> u64 {
    (1..500).find(|&first| scenario(first) < first).expect("the calls have no end") - 1
}

#[test]
fn each_write_and_sync_of_an_operation_may_fail() {
    let mut pupca = Pupca::serve(WATCHED);
    let (shim, promises) = (Shim::install(&mut pupca), Promises::default());
    pupca.restart();
    let kept = pupca.enrol("kept");
    for is_lasting in [false, true] {
        let calls = each_call_in_turn(|first| {
            let logged = pupca.logs().len();
            shim.fail(first, if is_lasting { FOR_GOOD } else { first });
            let Err(outage) = whole_life(&promises, &pupca) else {
                let calls = shim.mend();
                assert!(calls < first, "the failure of call {first} went unreported");
                return calls;
            };
            outage.expect("an answer").says("storage failed");
            assert!(pupca.logs()[logged..].contains(CAUSE));
            if is_lasting {
                pupca.ops().get("/readyz").expect(503);
                pupca.ops().get("/livez").expect(200);
                pupca.cli(&["health"]).exits(1);
                pupca.client().submit(&Request::new("late")).expect(503);
                assert!(pupca.client().certificate("late").is_none());
                assert!(pupca.client_as(&kept).is_accepted());
            }
            let calls = shim.mend();
            expect_recovery(&promises, &pupca);
            calls
        });
        assert!(calls >= 8, "four operations each write and sync, but there were {calls} calls");
    }
    pupca.kill();
    pupca.start();
    promises.check(&pupca);
}

#[test]
fn a_crash_while_the_disk_fails_loses_nothing() {
    let mut pupca = Pupca::serve(WATCHED);
    let (shim, promises) = (Shim::install(&mut pupca), Promises::default());
    pupca.restart();
    each_call_in_turn(|first| {
        shim.fail(first, FOR_GOOD);
        _ = whole_life(&promises, &pupca);
        pupca.kill();
        let calls = shim.mend();
        pupca.start();
        calls
    });
    expect_recovery(&promises, &pupca);
    promises.check(&pupca);
}

#[test]
fn each_write_and_sync_of_a_stop_and_a_start_may_fail() {
    let mut pupca = Pupca::serve(WATCHED);
    let (shim, promises) = (Shim::install(&mut pupca), Promises::default());
    pupca.restart();
    let calls = each_call_in_turn(|first| {
        whole_life(&promises, &pupca).unwrap();
        shim.fail(first, FOR_GOOD);
        assert!(pupca.stop().success());
        let started = pupca.try_start();
        let calls = shim.mend();
        if let Err(refusal) = started {
            refusal.exits(2).says(CAUSE);
            pupca.start();
        }
        expect_recovery(&promises, &pupca);
        calls
    });
    assert!(calls > 0);
    promises.check(&pupca);
}

#[test]
fn each_write_and_sync_of_init_may_fail() {
    let mut pupca = Pupca::empty();
    let shim = Shim::install(&mut pupca);
    let calls = each_call_in_turn(|first| {
        shim.fail(first, FOR_GOOD);
        let run = pupca.cli(&["init", "--key-type", "p256"]);
        let calls = shim.mend();
        if run.code != 0 {
            run.exits(2).says(CAUSE);
            // It left either no CA or a whole one.
            let again = pupca.cli(&["init", "--key-type", "p256"]);
            if again.code != 0 {
                again.says("there is a CA here already");
            }
        }
        pupca.generate(&format!("web{first}"), &["--key-type", "p256"]);
        pupca.cli(&["verify"]).success();
        std::fs::remove_dir_all(pupca.data_dir()).unwrap();
        calls
    });
    assert!(calls > 0);
}

#[test]
#[ignore = "needs root, mkfs.ext4 and a loop device"]
fn a_full_disk_stops_writes_until_there_is_room() {
    let (mut volume, promises) = (Volume::new(), Promises::default());
    volume.pupca.restart_with(WATCHED);
    let (kept, revoked) = (volume.pupca.enrol("kept"), volume.pupca.enrol("revoked"));
    volume.pupca.admin().set_state("revoked", "revoked").expect(204);

    let endings: [Option<fn(&mut Pupca)>; 3] = [None, Some(Pupca::kill), Some(|it| assert!(it.stop().success()))];
    for ending in endings {
        let pupca = &volume.pupca;
        volume.fill();
        // The journal's last block still has room for a record or two.
        let outage = (0..50).find_map(|_| whole_life(&promises, pupca).err()).expect("the disk is full");
        outage.expect("an answer").says("no space is left");
        pupca.ops().get("/readyz").expect(503);
        assert!(pupca.logs().contains("No space left on device"));
        assert_eq!(pupca.client().certificate("kept").unwrap().der, kept.cert.der);
        assert!(pupca.client().crl().revokes(&revoked.cert));

        let refusal = ending.and_then(|end| {
            end(&mut volume.pupca);
            volume.pupca.try_start().err()
        });
        volume.make_room();
        if let Some(refusal) = refusal {
            refusal.exits(2).says("No space left on device");
            volume.pupca.start();
        }
        expect_recovery(&promises, &volume.pupca);
        promises.check(&volume.pupca);
    }
}
