//! pupca beside a legacy CA made of fixtures.

use pupca_tests::fixtures::{Cadir, Identity, Keys, Leaf, Request};
use pupca_tests::{Pupca, Response, Run, arg};
use serde_json::{Value, json};

pub const WEB: &str = "web.example.com";

pub struct Estate {
    pub pupca: Pupca,
    pub legacy: Cadir,
}

impl Estate {
    pub fn new(autosign: &str) -> Self {
        Self::serving(&["--autosign", autosign])
    }

    pub fn serving(args: &[&str]) -> Self {
        Self { pupca: Pupca::serve(args), legacy: Cadir::two_tier() }
    }

    /// Issues a legacy certificate, and imports it.
    pub fn known(&mut self, leaf: impl Into<Leaf>) -> Identity {
        let identity = self.legacy.issue(leaf);
        self.import();
        identity
    }

    #[track_caller]
    pub fn import(&self) -> Run {
        self.legacy.write(self.pupca.path("legacy"), Keys::Omitted);
        self.pupca.cli(&["legacy", "import", &arg(self.pupca.path("legacy"))]).success()
    }

    /// Moves a node as the module does, up to its report that the way back works. Returns its new identity.
    #[track_caller]
    pub fn migrate(&self, legacy: &Identity) -> Identity {
        let current = self.pupca.client_as(legacy).enrol(&legacy.cert.name());
        check_in(&self.pupca, &current, probed(true)).expect(200);
        current
    }

    /// Submits a request, with or without a certificate, and says whether its key now has the name.
    #[track_caller]
    pub fn gets_signed(&self, request: &Request, proof: Option<&Identity>) -> bool {
        let client = proof.map_or_else(|| self.pupca.client(), |proof| self.pupca.client_as(proof));
        let response = client.submit(request);
        assert!(response.status < 500, "{response:?}");
        client.certificate(&request.name).is_some_and(|cert| cert.is_for(&request.key))
    }

    #[track_caller]
    pub fn verdict(&self, name: &str) -> String {
        crate::verdict(&self.pupca, name)
    }

    #[track_caller]
    pub fn hold(&self, name: &str) -> String {
        crate::hold(&self.pupca, name)
    }

    #[track_caller]
    pub fn continuity(&self, name: &str) -> Value {
        self.pupca.node(name)["continuity"].take()
    }
}

#[track_caller]
pub fn check_in(pupca: &Pupca, identity: &Identity, report: Value) -> Response {
    pupca.client_as(identity).post_json(&format!("/api/v1/nodes/{}/check-in", identity.cert.name()), report)
}

/// The report of a moved node that has tried the legacy side.
pub fn probed(ok: bool) -> Value {
    let probe = if ok { json!({"ok": true}) } else { json!({"ok": false, "error": "connection refused"}) };
    json!({"side": "current", "probe": probe})
}

pub fn on_legacy() -> Value {
    json!({"side": "legacy", "probe": null})
}
