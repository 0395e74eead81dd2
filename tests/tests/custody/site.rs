//! A CA that has seen every kind of event, and reading back all that it knows.

use certs_fixtures::{Cadir, Identity, Keys, Leaf, Request};
use pupca_tests::{Pupca, arg};
use serde_json::{Value, json};

pub struct Site {
    pub pupca: Pupca,
    /// It moved here from a legacy CA, and has checked in.
    pub migrated: Identity,
    /// It may enrol one more name like `db*`.
    pub token: String,
}

impl Site {
    /// Makes the CA in `pupca`, which has none, and leaves its server running.
    pub fn new(mut pupca: Pupca) -> Self {
        let mut own = Cadir::two_tier();
        own.issue(Leaf::new("adopted").alt_names(["www"]).extension("pp_role", "web"));
        own.issue_inventory_only("unfiled");
        own.issue("adopted-revoked");
        own.revoke("adopted-revoked");
        own.add_request(&Request::new("adopted-waiting"));
        own.write(pupca.path("own"), Keys::Included);
        pupca.cli(&["init", "--from-cadir", "own"]).success();
        pupca.restart_with(&["--autosign", "all", "--reserve", "compiler*"]);

        let (mut retired, mut legacy) = (Cadir::two_tier(), Cadir::two_tier());
        retired.issue("long-gone");
        let import = |cadir: &Cadir| {
            cadir.write(pupca.path("legacy"), Keys::Omitted);
            pupca.cli(&["legacy", "import", &arg(pupca.path("legacy"))]).success();
        };
        import(&retired);
        pupca.cli(&["legacy", "retire", "--force"]).success();
        let old = legacy.issue("migrated");
        legacy.issue("not-moved");
        legacy.issue("legacy-revoked");
        legacy.revoke("legacy-revoked");
        import(&legacy);

        let request = Request::new("migrated");
        let migrated = pupca.client().enrol(request.clone());
        pupca.client_as(&old).submit(&request).expect(200);
        let report = json!({"side": "current", "probe": {"ok": true}, "legacy_key_sha256": old.key.public_sha256()});
        let check_in = || pupca.client_as(&migrated).post_json("/api/v1/nodes/migrated/check-in", report.clone());
        check_in().expect(200);
        // This one is only a last-seen time, and no event.
        pupca.advance_clock(600);
        check_in().expect(200);

        let [token, unwanted] = [(); 2]
            .map(|()| pupca.cli(&["token", "create", "--name", "db*", "--uses", "2", "--json"]).success().json());
        pupca.cli(&["token", "revoke", unwanted["id"].as_str().unwrap()]).success();
        let token = token["token"].as_str().unwrap().to_owned();
        pupca.enrol(Request::new("db1").challenge_password(&token));

        for name in ["revoked", "cleaned", "disputed", "settled"] {
            pupca.enrol(name);
        }
        for name in ["disputed", "settled"] {
            pupca.client().submit(&Request::new(name)).expect(400);
        }
        for name in ["compiler1", "compiler2"] {
            pupca.client().submit(&Request::new(name));
        }
        pupca.admin().delete("/puppet-ca/v1/certificate_request/compiler2").expect(204);
        for command in [["revoke", "revoked"], ["clean", "cleaned"], ["clear-conflict", "settled"], ["ca", "extend"]] {
            pupca.cli(&command).success();
        }
        Self { pupca, migrated, token }
    }
}

/// The first `records` events.
pub fn history(pupca: &Pupca, records: u64) -> Vec<Value> {
    let mut events = Vec::new();
    while (events.len() as u64) < records {
        let page = pupca.admin().get(&format!("/api/v1/history?limit=1000&cursor={}", events.len())).expect(200).json();
        let items = page["items"].as_array().unwrap();
        assert!(!items.is_empty(), "the history ends after {} of {records} events", events.len());
        events.extend_from_slice(items);
    }
    events.truncate(records as usize);
    events
}

pub fn tokens(pupca: &Pupca) -> Value {
    pupca.cli(&["token", "list", "--json"]).success().json()
}

/// The legacy CAs, without what the passing of time changes.
pub fn legacy_sources(pupca: &Pupca) -> Vec<Value> {
    let status = pupca.admin().get("/api/v1/legacy").expect(200).json();
    let facts = |source: &Value| json!(["key_id", "not_after", "revoked", "imported_at"].map(|key| &source[key]));
    status["sources"].as_array().unwrap().iter().map(facts).collect()
}
