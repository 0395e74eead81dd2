//! Nothing acknowledged is lost to `kill -9` or to a power cut.

use pupca_tests::{Pupca, eventually, unused_port};

use crate::shim::Shim;
use crate::volume::Volume;
use crate::workload::{Promises, Target, while_repeating};
use crate::{WATCHED, scaled};

/// `verify` reads the whole journal each round, so a long run starts a new CA this often.
const ROUNDS_FOR_A_CA: usize = 20;

/// Calls `crash` at a random moment under mixed load.
fn crash_under_load(target: Target, crash: impl FnOnce()) -> Promises {
    let (promises, targets, wanted) = (Promises::default(), [target], fastrand::usize(5..40));
    while_repeating(
        |number| promises.persevere(&targets, number),
        || {
            eventually("the server has done some work", || promises.count() >= wanted);
            crash();
        },
    );
    promises
}

/// Runs rounds that each end with a restarted server, checking each round's promises, and then all of them again.
fn endure<T>(rounds: usize, site: &mut T, server: fn(&mut T) -> &mut Pupca, crash: fn(&mut T)) {
    let all = Promises::default();
    for _ in 0..rounds {
        let promises = crash_under_load(Target::from(&*server(site)), || crash(site));
        server(site).start();
        promises.check(server(site));
        all.extend(promises);
    }
    all.check(server(site));
    println!("{rounds} rounds kept {} acknowledged enrolments and revocations", all.writes());
}

#[test]
fn kill_9_under_load_loses_nothing() {
    for _ in 0..scaled(1, 200 / ROUNDS_FOR_A_CA) {
        let mut pupca = Pupca::empty();
        // Clients go on calling while it is down, so no other test's server may be given its port.
        pupca.set_port(unused_port());
        pupca.cli(&["init", "--key-type", "p256"]).success();
        endure(scaled(5, ROUNDS_FOR_A_CA), &mut pupca.serving(WATCHED), |pupca| pupca, Pupca::kill);
    }
}

#[test]
#[ignore = "needs root, mkfs.ext4 and a loop device"]
fn a_power_cut_under_load_loses_nothing() {
    let mut volume = Volume::new();
    volume.pupca.restart_with(WATCHED);
    endure(scaled(3, 20), &mut volume, |volume| &mut volume.pupca, Volume::cut_power);
}

#[test]
#[ignore = "needs root, mkfs.ext4 and a loop device"]
fn without_the_sync_the_same_power_cut_loses_promises() {
    let mut volume = Volume::new();
    let shim = Shim::install(&mut volume.pupca);
    volume.pupca.restart_with(WATCHED);
    shim.skip_syncs();
    let promises = crash_under_load(Target::from(&volume.pupca), || volume.cut_power());
    shim.mend();
    volume.pupca.start();
    let lost = promises.broken(&volume.pupca).len();
    println!("{lost} of {} promises were lost", promises.count());
    assert!(lost > 0, "the simulated power cut cannot show a missing sync");
}

#[test]
#[ignore = "needs root, mkfs.ext4 and a loop device"]
fn a_record_left_unsynced_by_a_crash_is_synced_before_it_is_served() {
    let mut volume = Volume::new();
    let shim = Shim::install(&mut volume.pupca);
    volume.pupca.restart_with(WATCHED);
    shim.skip_syncs();
    volume.pupca.enrol("web1");
    volume.pupca.kill();
    shim.mend();

    volume.pupca.start();
    let served = volume.pupca.client().certificate("web1").unwrap();
    volume.cut_power();
    volume.pupca.start();
    assert_eq!(volume.pupca.client().certificate("web1").map(|cert| cert.der), Some(served.der));
}
