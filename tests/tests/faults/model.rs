//! Random operations and restarts, checked step by step against a simple model of the rules.
//!
//! `TEST_SEED` replays one sequence.

use std::collections::BTreeSet;

use pupca_tests::Pupca;
use pupca_tests::fixtures::{Cert, Identity, Key, Request};
use serde_json::json;

use crate::scaled;

const NAMES: [&str; 4] = ["a.test", "b.test", "c.test", "d.test"];

/// Keys are known by their place in [`World::keys`].
#[derive(Default)]
struct Node {
    pending: Option<usize>,
    current: Option<(usize, u128)>,
    /// Every certificate that the name has had.
    issued: Vec<(usize, Cert)>,
    /// The last token made for it, and whether that has a use left.
    token: Option<(String, bool)>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Step {
    Submit,
    SubmitWithToken,
    SubmitToReplace,
    NewToken,
    Sign,
    Renew,
    Revoke,
    RevokeSerial,
    Clean,
    DropRequest,
    Restart,
    Kill,
}

struct World {
    pupca: Pupca,
    random: fastrand::Rng,
    keys: [Key; 2],
    autosign: bool,
    nodes: [Node; NAMES.len()],
    revoked: BTreeSet<u128>,
    crl_number: u128,
}

impl World {
    fn next_step(&mut self) -> Step {
        use Step::*;
        let weights =
            [(Submit, 8), (SubmitWithToken, 4), (Sign, 4), (Renew, 5), (Clean, 4), (NewToken, 2), (Revoke, 2)];
        let rare = [SubmitToReplace, RevokeSerial, DropRequest, Restart, Kill];
        let steps: Vec<_> = weights.iter().flat_map(|&(step, weight)| vec![step; weight]).chain(rare).collect();
        self.random.choice(steps).unwrap()
    }

    fn take(&mut self, step: Step, n: usize) {
        let (name, admin, node) = (NAMES[n], self.pupca.admin(), &mut self.nodes[n]);
        let held = self.random.choice(&node.issued).cloned();
        match step {
            Step::Submit | Step::SubmitWithToken | Step::SubmitToReplace => self.submit(step, n),
            Step::NewToken => self.nodes[n].token = Some((self.token(name, false), true)),
            Step::Sign => {
                assert_eq!(admin.set_state(name, "signed").status == 204, node.pending.is_some());
                node.pending.into_iter().for_each(|key| self.expect_issue(n, key));
            }
            Step::Renew => {
                let Some((key, cert)) = held else { return };
                let is_live = |serial| !self.revoked.contains(&serial);
                let may = is_live(cert.serial()) && node.current.is_some_and(|it| it.0 == key && is_live(it.1));
                let holder = self.pupca.client_as(&Identity { cert, key: self.keys[key].clone() });
                holder.renew().expect(if may { 200 } else { 403 });
                if may {
                    self.expect_issue(n, key);
                }
            }
            Step::Revoke => {
                assert_eq!(admin.set_state(name, "revoked").status == 204, node.current.is_some());
                self.revoke_all(n);
            }
            Step::RevokeSerial => {
                let Some((_, cert)) = held else { return };
                admin.post_json(&format!("/api/v1/certificates/{:X}/revoke", cert.serial()), json!({})).expect(200);
                self.revoked.insert(cert.serial());
            }
            Step::Clean => {
                let is_known = node.current.take().is_some() | node.pending.take().is_some();
                let answer = admin.delete(&format!("/puppet-ca/v1/certificate_status/{name}"));
                answer.expect(if is_known { 204 } else { 404 });
                self.revoke_all(n);
            }
            Step::DropRequest => {
                let answer = admin.delete(&format!("/puppet-ca/v1/certificate_request/{name}"));
                answer.expect(if node.pending.take().is_some() { 204 } else { 404 });
            }
            Step::Restart | Step::Kill => {
                if step == Step::Kill {
                    self.pupca.kill();
                }
                self.autosign = self.random.bool();
                self.pupca.restart_with(&["--autosign", if self.autosign { "all" } else { "off" }]);
            }
        }
    }

    fn submit(&mut self, step: Step, n: usize) {
        let key = self.random.usize(..self.keys.len());
        let token = match step {
            Step::SubmitToReplace => Some((self.token(NAMES[n], true), true)),
            Step::SubmitWithToken => self.nodes[n].token.clone(),
            _ => None,
        };
        let request = Request::new(NAMES[n]).key(&self.keys[key]);
        let request = token.iter().fold(request, |request, (secret, _)| request.challenge_password(secret));
        let (node, replaces) = (&mut self.nodes[n], step == Step::SubmitToReplace);
        let may_have_it = match (node.current, node.pending) {
            (Some((holder, _)), _) => replaces && holder != key,
            (None, waiting) => replaces || waiting.is_none_or(|waiting| waiting == key),
        };
        self.pupca.client().submit(&request).expect(if may_have_it { 200 } else { 400 });
        if !may_have_it {
            return;
        }
        if !self.autosign && !token.is_some_and(|(_, usable)| usable) {
            node.pending = Some(key);
            return;
        }
        if let (Step::SubmitWithToken, Some((_, usable))) = (step, &mut node.token) {
            *usable = false;
        }
        self.revoke_all(n);
        self.expect_issue(n, key);
    }

    fn token(&self, name: &str, replace: bool) -> String {
        let made = self.pupca.admin().post_json("/api/v1/tokens", json!({"name": name, "replace": replace}));
        made.expect(200).json()["token"].as_str().unwrap().to_owned()
    }

    fn revoke_all(&mut self, n: usize) {
        self.revoked.extend(self.nodes[n].issued.iter().map(|(_, cert)| cert.serial()));
    }

    /// The serial is the one thing that the model must learn from the server.
    fn expect_issue(&mut self, n: usize, key: usize) {
        let (cert, node) = (self.pupca.client().certificate(NAMES[n]).expect("a certificate"), &mut self.nodes[n]);
        assert!(cert.is_for(&self.keys[key]));
        assert!(node.issued.iter().all(|(_, old)| old.serial() != cert.serial()), "nothing new was issued");
        (node.pending, node.current) = (None, Some((key, cert.serial())));
        node.issued.push((key, cert));
    }

    fn compare(&mut self) {
        let admin = self.pupca.admin();
        let mut expected = Vec::new();
        for (name, node) in NAMES.iter().zip(&self.nodes) {
            assert_eq!(admin.certificate(name).map(|cert| cert.serial()), node.current.map(|it| it.1), "{name}");
            let state = match node.current {
                Some((_, serial)) if self.revoked.contains(&serial) => "revoked",
                Some(_) => "signed",
                None if node.pending.is_some() => "requested",
                None => continue,
            };
            expected.push(json!([name, state, node.pending.map(|key| self.keys[key].public_sha256())]));
        }
        let nodes = self.pupca.nodes();
        let listed = nodes.iter().map(|it| json!([it["certname"], it["state"], it["request"]["public_key_sha256"]]));
        assert_eq!(listed.collect::<Vec<_>>(), expected);

        let crl = admin.crl();
        assert_eq!(BTreeSet::from_iter(crl.serials()), self.revoked);
        assert!(crl.number() >= std::mem::replace(&mut self.crl_number, crl.number()), "the CRL number went back");
    }
}

#[test]
fn random_operations_and_restarts_follow_the_model() {
    let replayed = std::env::var("TEST_SEED").ok().map(|seed| seed.parse().expect("a number"));
    for seed in replayed.map_or(0..scaled(1, 10) as u64, |seed| seed..seed + 1) {
        let (autosign, nodes, revoked, crl_number) = Default::default();
        let (pupca, random, keys) = (Pupca::serve(&[]), fastrand::Rng::with_seed(seed), [Key::p256(), Key::p256()]);
        let mut world = World { pupca, random, keys, autosign, nodes, revoked, crl_number };
        for number in 0..500 {
            let (step, n) = (world.next_step(), world.random.usize(..NAMES.len()));
            println!("seed {seed}, step {number}: {step:?} {}", NAMES[n]);
            world.take(step, n);
            world.compare();
        }
        assert!(!world.revoked.is_empty());
        world.pupca.cli(&["verify"]).success();
    }
}
