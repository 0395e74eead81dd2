//! Mixed load on a server that may fail at any moment, with a record of all that it promised.

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use pupca_tests::fixtures::{Cert, Identity, Request};
use pupca_tests::{CA, Call, Client, Pupca, Response};
use serde_json::json;

const WORKERS: usize = 6;

/// A way to a server that outlasts its restarts.
pub struct Target {
    pub agent: Client,
    pub admin: Client,
}

impl From<&Pupca> for Target {
    fn from(pupca: &Pupca) -> Self {
        Self { agent: pupca.client(), admin: pupca.admin() }
    }
}

#[derive(Debug, Clone)]
enum Promise {
    /// The request was answered with 200, so the name has a certificate, or had until it was cleaned.
    Signed(String),
    /// A client holds it, so the CA must know of it.
    Released(Cert),
    Revoked(Cert),
}

/// Why a call was not acknowledged: the answer 503, or none at all.
pub type Outage = Option<Response>;

#[derive(Default)]
pub struct Promises(Mutex<Vec<Promise>>);

/// The answer to a call, unless the server is down or says that it cannot work.
pub fn attempt(client: &Client, call: &Call) -> Result<Response, Outage> {
    match client.try_send(call) {
        Ok(response) if response.status != 503 => Ok(response),
        outcome => Err(outcome.ok()),
    }
}

/// Runs `job` over and over on several threads for as long as `main` takes. Each run gets a number of its own.
pub fn while_repeating<T>(job: impl Fn(u64) + Sync, main: impl FnOnce() -> T) -> T {
    struct Finish<'a>(&'a AtomicBool);
    impl Drop for Finish<'_> {
        fn drop(&mut self) {
            self.0.store(true, SeqCst);
        }
    }
    let finished = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let _even_on_panic = Finish(&finished);
        for _ in 0..WORKERS {
            scope.spawn(|| {
                while !finished.load(SeqCst) {
                    job(fastrand::u64(..));
                }
            });
        }
        main()
    })
}

/// The fingerprint of every certificate that each name has had.
pub fn issued(pupca: &Pupca) -> HashMap<String, Vec<String>> {
    let (mut issued, mut cursor) = (HashMap::<_, Vec<_>>::new(), String::new());
    loop {
        let page = pupca.admin().get(&format!("/api/v1/history?kind=issued&limit=1000&cursor={cursor}"));
        let page = page.expect(200).json();
        for event in page["items"].as_array().unwrap() {
            let [name, fingerprint] =
                ["certname", "fingerprint"].map(|field| event[field].as_str().unwrap().to_owned());
            issued.entry(name).or_default().push(fingerprint);
        }
        let Some(next) = page["next"].as_str() else { return issued };
        cursor = next.to_owned();
    }
}

impl Promises {
    pub fn count(&self) -> usize {
        self.0.lock().unwrap().len()
    }

    /// How many enrolments and revocations were acknowledged.
    pub fn writes(&self) -> usize {
        self.0.lock().unwrap().iter().filter(|promise| !matches!(promise, Promise::Released(_))).count()
    }

    pub fn extend(&self, others: Self) {
        self.0.lock().unwrap().extend(others.0.into_inner().unwrap());
    }

    fn add(&self, promise: Promise) {
        self.0.lock().unwrap().push(promise);
    }

    /// Enrols a node, then renews it if bit 0 of `number` is set, revokes it for bit 1, and cleans it for bit 2. Each
    /// call goes to any of `targets`, and the first outage ends it.
    pub fn live(&self, targets: &[Target], number: u64) -> Result<(), Outage> {
        let any = || fastrand::choice(targets).unwrap();
        let name = format!("n{number}.auto.test");
        let request = Request::new(&name);
        let submitted = attempt(&any().agent, &Call::submit(&name, request.pem())).map(|answer| answer.expect(200));
        if submitted.is_ok() {
            self.add(Promise::Signed(name.clone()));
        }
        // An agent asks for its certificate whatever became of its request.
        let found = attempt(&any().agent, &Call::new("GET", &format!("{CA}/certificate/{name}")));
        let found = found.map(|answer| (answer.status != 404).then(|| self.release(answer)));
        submitted?;
        // Only a replica that has lost its database can be behind.
        let Some(cert) = found? else { return if targets.len() > 1 { Err(None) } else { panic!("{name} is missing") } };

        assert!(cert.is_for(&request.key));
        let mut held = vec![cert.clone()];
        if number & 1 != 0 {
            let holder = any().agent.presenting(&Identity { cert, key: request.key });
            held.push(self.release(attempt(&holder, &Call::new("POST", &format!("{CA}/certificate_renewal")))?));
        }
        let status = format!("{CA}/certificate_status/{name}");
        let revoke = Call::new("PUT", &status).json(json!({"desired_state": "revoked"}));
        for (bit, call) in [(2, revoke), (4, Call::new("DELETE", &status))] {
            if number & bit != 0 {
                attempt(&any().admin, &call)?.expect(204);
                held.drain(..).for_each(|cert| self.add(Promise::Revoked(cert)));
            }
        }
        Ok(())
    }

    /// Like [`Self::live`], but only rests after an outage.
    pub fn persevere(&self, targets: &[Target], number: u64) {
        if self.live(targets, number).is_err() {
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
    }

    fn release(&self, answer: Response) -> Cert {
        let cert = Cert::from_pem(&answer.expect(200).text());
        self.add(Promise::Released(cert.clone()));
        cert
    }

    /// The promises that this server does not keep.
    pub fn broken(&self, pupca: &Pupca) -> Vec<String> {
        let (issued, revoked) = (issued(pupca), HashSet::<u128>::from_iter(pupca.client().crl().serials()));
        let fault = |promise: &Promise| match promise {
            Promise::Signed(name) => (!issued.contains_key(name)).then(|| format!("the enrolment of {name}")),
            Promise::Released(cert) => {
                let is_known = issued.get(&cert.name()).is_some_and(|all| all.contains(&cert.fingerprint()));
                (!is_known).then(|| format!("the record of {cert:?}"))
            }
            Promise::Revoked(cert) => {
                (!revoked.contains(&cert.serial())).then(|| format!("the revocation of {cert:?}"))
            }
        };
        self.0.lock().unwrap().iter().filter_map(fault).collect()
    }

    /// Asserts that the server keeps every promise, and that `pupca verify` passes.
    #[track_caller]
    pub fn check(&self, pupca: &Pupca) {
        assert_eq!(self.broken(pupca), [""; 0], "these were lost");
        pupca.cli(&["verify"]).success();
    }
}
