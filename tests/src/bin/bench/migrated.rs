//! A CA to which a whole estate has moved, made the way a real one is: by import, proofs and check-ins.

use std::path::{Path, PathBuf};
use std::time::Duration;

use certs_fixtures::{Cadir, Keys, Leaf, Request};
use pupca_tests::{Call, Pupca, arg, write};
use serde_json::json;

use crate::cache;
use crate::estate::{node_name, role};
use crate::timing::shared_out;
use crate::wire::ask;

/// Nodes count as silent three hours after their last check-in, which would change every verdict.
const SHELF_LIFE: Duration = Duration::from_secs(2 * 3600);
const AGENTS_AT_ONCE: usize = 32;

pub const METHOD: &str = "Every node has moved with a proof, and all keys are P-256. Of each hundred, ten have not \
                          checked in, two report a failed probe, and one has since been revoked on the legacy CA.";

pub struct Migrated {
    pub pupca: Pupca,
    pub nodes: usize,
    /// The legacy cadir as a tarball, without its keys.
    pub legacy: PathBuf,
}

impl Migrated {
    pub fn serve(nodes: usize) -> Self {
        let name = format!("migrated-{nodes}");
        let made = cache::root().join(&name).metadata().and_then(|folder| folder.modified());
        if made.is_ok_and(|made| made + SHELF_LIFE < std::time::SystemTime::now()) {
            cache::remove(&cache::root().join(&name));
        }
        let (dir, pupca) = (cache::folder(&name, |dir| generate(dir, nodes)), Pupca::empty());
        cache::copy(&dir.join("data"), &pupca.data_dir());
        // Another build of pupca may have written the index.
        cache::remove(&pupca.data_dir().join("index"));
        let mut pupca = pupca.serving(&["--autosign", "all", "--ops-listen", "127.0.0.1:0"]);
        pupca.restart();
        rustix::fs::sync();
        Self { pupca, nodes, legacy: dir.join("legacy.tar.gz") }
    }
}

fn generate(dir: &Path, nodes: usize) {
    let (mut legacy, mut pupca) = (Cadir::two_tier(), Pupca::serve(&["--autosign", "proven"]));
    let leaf = |number| Leaf::new(node_name(number)).extension("pp_role", role(number));
    let identities: Vec<_> = (0..nodes).map(|number| legacy.issue(leaf(number))).collect();
    let import = |legacy: &Cadir| {
        write(dir.join("legacy.tar.gz"), legacy.tarball(Keys::Omitted));
        pupca.cli(&["legacy", "import", &arg(dir.join("legacy.tar.gz"))]).success();
    };
    import(&legacy);
    let anonymous = pupca.client();
    shared_out(AGENTS_AT_ONCE, nodes, |number| {
        let (name, identity) = (node_name(number), &identities[number]);
        let mut connection = anonymous.presenting(identity).connect().expect("a connection");
        ask(&mut connection, &Call::submit(&name, Request::new(&name).pem()), 200);
        if number % 10 != 9 {
            let probe = if number % 50 == 7 { json!({"ok": false, "error": "timed out"}) } else { json!({"ok": true}) };
            let report = json!({"side": "current", "probe": probe, "legacy_key_sha256": identity.key.public_sha256()});
            ask(&mut connection, &Call::new("POST", &format!("/api/v1/nodes/{name}/check-in")).json(report), 200);
        }
    });
    (42..nodes).step_by(100).for_each(|number| legacy.revoke(&node_name(number)));
    import(&legacy);
    let summary = pupca.admin().get("/api/v1/summary?continuity=proven&state=signed").expect(200).json();
    assert_eq!(summary["nodes"], nodes, "not every node moved: {summary}");
    assert!(pupca.stop().success(), "pupca did not stop cleanly");
    cache::copy(&pupca.data_dir(), &dir.join("data"));
}
