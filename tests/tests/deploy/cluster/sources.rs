//! Where the chart can take its CA from.

use std::process::Command;

use base64::prelude::*;
use certs_fixtures::{Cadir, Cert, Crl, Issuer, Keys, Leaf, YEAR, now};
use pupca_tests::{Process, eventually, run, run_with_input, unused_port};
use serde_json::json;

use super::namespace::{NODE, Namespace};

pub fn a_cadir_is_adopted_from_a_secret() {
    let site = Namespace::new("adopted");
    site.volume();
    let mut cadir = Cadir::two_tier();
    cadir.issue("old.example.com");
    let gone = cadir.issue("gone.example.com");
    cadir.revoke("gone.example.com");

    // Without its Secret, or without leave to create, the pod makes no CA of its own.
    site.helm("install", json!({"ca": {"adopt": {"secret": "cadir"}}}));
    assert!(site.refusal().contains("cadir.tar.gz"), "{}", site.refusal());
    site.helm("upgrade", json!({"ca": {"create": false}}));
    eventually("the pod says that it may not create", || site.refusal().contains("ca.create"));

    site.secret("cadir", &[("cadir.tar.gz", &cadir.tarball(Keys::Included))]);
    site.helm("upgrade --wait", json!({"ca": {"adopt": {"secret": "cadir"}}}));
    site.kubectl("delete secret cadir").success();
    site.delete_pod();
    site.await_ready("pupca-0");
    site.pupca("list").success().says("old.example.com");
    assert_eq!(site.forward().client().bundle(), cadir.bundle());
    assert!(site.forward().client().crl().revokes(&gone.cert));
}

/// The Secret is shaped as cert-manager writes it, with no CRL.
pub fn a_signing_ca_comes_from_a_secret() {
    let site = Namespace::new("secret");
    let data = site.volume().join("pupca");
    let root = Issuer::root(Leaf::new("Corporate Root"));
    let signing = root.intermediate(Leaf::new("Puppet CA"));
    let [certificate, key, chain] = [signing.cert.pem(), signing.key.pem(), root.cert.pem()].map(String::into_bytes);
    site.secret("signing", &[("tls.crt", &certificate), ("tls.key", &key), ("ca.crt", &chain)]);

    let mut values =
        json!({"ca": {"existingSecret": {"name": "signing"}}, "publish": {"kind": "Secret", "name": "trust"}});
    site.helm("install", values.clone());
    let refusal = site.refusal();
    assert!(refusal.contains("Corporate Root") && refusal.contains("ca.parentCrls"), "{refusal}");

    values["ca"]["parentCrls"] = root.crl(1, &[], now() + 5 * YEAR).pem().into();
    site.helm("upgrade --wait", values);
    site.kubectl("wait secret/trust --for create --timeout 2m").success();
    let published = |key: &str| {
        let encoded = &site.get("secret trust")["data"][key];
        String::from_utf8(BASE64_STANDARD.decode(encoded.as_str().unwrap()).unwrap()).unwrap()
    };
    assert_eq!(Crl::all(&published("ca.crl")).len(), 2);
    assert_eq!(Cert::from_pem(&published("ca.crt")).der, signing.cert.der);
    for (access, allowed) in
        [("patch secret/trust", 0), ("get secret/signing", 1), ("list secrets", 1), ("create secrets", 1)]
    {
        site.kubectl(&format!("auth can-i {access} --as system:serviceaccount:secret:pupca")).exits(allowed);
    }

    // Starting again from the Secret alone would forget every revocation.
    std::fs::remove_dir_all(data).unwrap();
    site.delete_pod();
    assert!(site.refusal().contains("pupca restore"), "{}", site.refusal());

    site.kubectl("delete secret signing").success();
    site.delete_pod();
    eventually("the pod waits for its Secret", || {
        site.kubectl("get events --field-selector reason=FailedMount").stdout.contains(r#"secret "signing" not found"#)
    });
}

pub fn vault_holds_the_key() {
    let site = Namespace::new("vault");
    let data = site.volume().join("pupca");
    let address = format!("{NODE}:{}", unused_port());
    let vault = |args: &str| {
        let mut vault = Command::new("vault");
        vault.args(args.split(' ')).env("VAULT_ADDR", format!("http://{address}")).env("VAULT_TOKEN", "root");
        vault
    };
    let dev = format!("server -dev -dev-no-store-token -dev-root-token-id root -dev-listen-address {address}");
    let _server = Process::start(&mut vault(&dev), &site.path("vault.log"), &site.path("vault.log"));
    eventually("Vault answers", || run(&mut vault("secrets enable transit")).code == 0);

    site.kubectl("create clusterrolebinding vault --clusterrole system:auth-delegator --serviceaccount vault:default")
        .success();
    let reviewer = site.file("reviewer", site.kubectl("create token default").success().stdout.trim());
    let cluster_ca =
        site.file("cluster.crt", site.get("configmap kube-root-ca.crt")["data"]["ca.crt"].as_str().unwrap());
    let policy = r#"path "transit/keys/puppet" { capabilities = ["read"] }
                    path "transit/sign/puppet*" { capabilities = ["update"] }"#;
    run_with_input(&mut vault("policy write pupca -"), policy.as_bytes()).success();
    for step in [
        "write transit/keys/puppet type=ecdsa-p256",
        "auth enable kubernetes",
        &format!(
            "write auth/kubernetes/config kubernetes_host=https://{NODE} kubernetes_ca_cert=@{cluster_ca} token_reviewer_jwt=@{reviewer}"
        ),
        "write auth/kubernetes/role/pupca bound_service_account_names=pupca bound_service_account_namespaces=vault policies=pupca",
    ] {
        run(&mut vault(step)).success();
    }

    let settings = json!({"addr": format!("http://{address}"), "key": "puppet", "role": "pupca"});
    site.helm("install --wait", json!({"vault": settings, "autosign": ["all"], "ca": {"keyType": "p256"}}));
    site.forward().client().enrol("web1");
    let key = run(&mut vault("read -format json transit/keys/puppet")).success().json();
    let public = certs_fixtures::from_pem(key["data"]["keys"]["1"]["public_key"].as_str().unwrap());
    assert_eq!(Cert::from_pem(&site.forward().client().bundle()).public_der(), public[0]);
    assert!(!data.join("keys/ca.key").exists());
}
