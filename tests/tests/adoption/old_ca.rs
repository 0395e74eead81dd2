//! A CA from Puppet's early years: SHA-1, an encrypted key, a version 1 CRL and a version 1 certificate.

use std::process::Command;

use certs_fixtures::{Cert, Identity, Key};
use pupca_tests::{Pupca, read, run};

const MAKE_CADIR: &str = r#"
mkdir -p ca/signed ca/private
printf 'old secret' >ca/private/ca.pass
: >index.txt
printf '[ca]\ndefault_ca=old\n[old]\ndatabase=index.txt\ndefault_md=sha1\ndefault_crl_days=900\n' >ca.cnf
openssl req -x509 -sha1 -newkey rsa:2048 -nodes -keyout plain.key -subj '/CN=Puppet CA: old' -days 900 -out ca/ca_crt.pem
openssl rsa -in plain.key -traditional -des3 -passout file:ca/private/ca.pass -out ca/ca_key.pem
serial=2
for name in kept revoked; do
  openssl req -new -newkey rsa:2048 -nodes -keyout $name.key -subj /CN=$name |
    openssl x509 -req -sha1 -CA ca/ca_crt.pem -CAkey plain.key -set_serial $serial -days 900 -out ca/signed/$name.pem
  serial=3
done
openssl ca -config ca.cnf -cert ca/ca_crt.pem -keyfile plain.key -revoke ca/signed/revoked.pem
openssl ca -config ca.cnf -cert ca/ca_crt.pem -keyfile plain.key -gencrl -out ca/ca_crl.pem
"#;

#[test]
#[ignore = "needs openssl"]
fn an_old_ca_is_adopted_and_its_nodes_renew_into_the_current_profile() {
    let pupca = Pupca::empty();
    run(Command::new("sh").args(["-ec", MAKE_CADIR]).current_dir(pupca.path(""))).success();
    pupca.cli(&["init", "--from-cadir", "ca"]).exits(2).says("ca_key.pem").says("--ca-passphrase-file");
    let pupca = pupca.with_env("PUPCA_CA_PASSPHRASE_FILE", "ca/private/ca.pass");
    pupca.cli(&["init", "--from-cadir", "ca"]).success();
    let pupca = pupca.serving(&[]);

    let [kept, revoked] = ["kept", "revoked"].map(|name| Identity {
        cert: Cert::from_pem(&read(pupca.path(&format!("ca/signed/{name}.pem")))),
        key: Key::from_pem(&read(pupca.path(&format!("{name}.key")))),
    });
    assert_eq!(pupca.client().crl().serials(), [3]);
    assert!(pupca.client_as(&kept).tls12_only().is_accepted() && !pupca.client_as(&revoked).is_accepted());
    let renewed = pupca.file("renewed.pem", pupca.client_as(&kept).renew().expect(200).body);
    let crl = pupca.file("crl.pem", pupca.client().crl_chain());
    let verify = ["verify", "-crl_check_all", "-CAfile", "ca/ca_crt.pem", "-CRLfile", &crl, &renewed];
    run(Command::new("openssl").args(verify).current_dir(pupca.path(""))).success();
}
