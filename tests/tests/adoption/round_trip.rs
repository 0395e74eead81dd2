//! From real Puppet Server to pupca and back, under agents that are never reconfigured.

use certs_fixtures::{Cert, Request, sha256_hex};
use pupca_tests::lab::{Agent, PuppetServer};
use pupca_tests::{Pupca, arg, read};

#[test]
#[ignore = "needs puppetserver and puppet"]
fn a_site_moves_in_and_out_with_its_ca_intact() {
    let mut original = PuppetServer::ca();
    original.start();
    let (port, bundle) = (original.port(), original.client().bundle());
    let agent = |name| {
        let agent = Agent::new(name, port);
        agent.set("ca_fingerprint", &sha256_hex(bundle.as_bytes()));
        agent
    };
    let veteran = agent("veteran.example.com");
    veteran.run().success();
    let retired = original.client().enrol("retired.example.com");
    original.ca_cli(&["revoke", "--certname", "retired.example.com"]).success();
    original.stop();

    let mut pupca = Pupca::empty();
    pupca.cli(&["init", "--from-cadir", &arg(original.cadir())]).success();
    pupca.set_port(port);
    pupca.restart_with(&["--autosign", "all"]);
    // With its old bundle and CRL, the agent verifies pupca, refreshes the CRL, and is accepted as a client.
    veteran.puppet(&["ssl", "download_cert"]).success();
    assert!(pupca.client_as(&veteran.identity("ssl")).is_accepted());
    assert!(!pupca.client_as(&retired).is_accepted());
    let (newcomer, outcast) = (agent("newcomer.example.com"), agent("outcast.example.com"));
    newcomer.bootstrap().success();
    outcast.bootstrap().success();
    // The old server's own certificate still administers the CA.
    original.ca_cli(&["revoke", "--certname", "outcast.example.com"]).success();
    veteran.puppet(&["ssl", "bootstrap", "--crl_refresh_interval", "0"]).success();
    assert_eq!(read(veteran.path("ssl/crl.pem")), pupca.client().crl_chain());
    veteran.puppet(&["ssl", "verify"]).success();
    let waiting = Request::new("waiting.example.com").alt_names(["www.example.com"]);
    pupca.client().submit(&waiting).expect(400);
    pupca.cli(&["export-cadir", "exported"]).success();
    pupca.stop();

    let mut restored = original;
    std::fs::remove_dir_all(restored.cadir()).unwrap();
    std::fs::rename(pupca.path("exported"), restored.cadir()).unwrap();
    restored.configure("certificate-authority.allow-subject-alt-names: true");
    restored.start();
    veteran.run().success().says("Applied catalog");
    newcomer.run().success().says("Applied catalog");
    outcast.run().exits(1).says("sslv3 alert certificate unknown");
    let states = ["newcomer", "outcast", "retired"].map(|host| restored.admin().state(&format!("{host}.example.com")));
    assert_eq!(states, ["signed", "revoked", "revoked"]);

    restored.ca_cli(&["sign", "--certname", &waiting.name]).success();
    let latest = [restored.client().collect(&waiting).cert, restored.client().enrol("latest.example.com").cert];
    assert!(latest.iter().map(Cert::serial).all(|serial| serial > retired.cert.serial()), "a serial was used again");
    restored.ca_cli(&["revoke", "--certname", "newcomer.example.com"]).success();
    assert!(restored.client().crl().revokes(&newcomer.identity("ssl").cert));
}
