//! No key, passphrase, token or password shows in what pupca prints, logs, serves or records.

use base64::prelude::{BASE64_STANDARD, Engine};
use certs_fixtures::{Cadir, KeyType, Keys, Request};
use pupca_tests::postgres::{Postgres, sql};
use pupca_tests::{Pupca, read};

use crate::{files_in, vault::Vault};

const SERVE: [&str; 4] = ["--autosign", "off", "--ops-listen", "127.0.0.1:0"];

/// Uses a running CA well and badly, and gives all that it said. The tokens that it made are added to `secrets`.
fn exercise(pupca: &Pupca, secrets: &mut Vec<String>) -> String {
    let token = pupca.cli(&["token", "create", "--name", "web*"]).success().stdout.trim().to_owned();
    pupca.enrol(Request::new("web1").challenge_password(&token));
    pupca.client().submit(&Request::new("web2").challenge_password(&token)).expect(200);
    secrets.push(token[token.len() - 20..].into());
    pupca.generate("alice", &["--role", "admin", "--key-type", "p256"]);
    secrets.push(telling_line(&read(pupca.path("generated/alice.key"))));

    let commands = [
        &["list", "--json"][..],
        &["show", "web2"],
        &["history", "--json"],
        &["token", "list", "--json"],
        &["ca", "status", "--json"],
        &["ca", "csr"],
        &["ca", "extend"],
        &["verify"],
        &["backup", "backup"],
        &["serve", "--help"],
    ];
    let mut said: String = commands.iter().map(|command| pupca.cli(command).success().text()).collect();
    said += &pupca.ops().get("/metrics").expect(200).text();
    said += &pupca.admin().pending("web2").unwrap();
    for file in files_in(&pupca.data_dir()) {
        let text = read(&file);
        if text.contains("PRIVATE KEY") {
            secrets.push(telling_line(text.split("-----BEGIN CERT").next().unwrap()));
        } else {
            said += &text;
        }
    }
    said
}

/// A line of a key's PEM that holds some of its private part.
fn telling_line(key: &str) -> String {
    let lines: Vec<_> = key.lines().filter(|line| !line.starts_with("-----")).collect();
    lines[if lines.len() > 10 { lines.len() - 2 } else { 1 }].into()
}

#[track_caller]
fn assert_hidden(secrets: &[String], said: &str) {
    // A request in the journal is base64, and one that is served is that cut into lines.
    let unwrapped = said.replace('\n', "");
    let words = unwrapped.split(|c: char| !c.is_ascii_alphanumeric() && !"+/=".contains(c));
    let decoded: Vec<u8> = words.filter_map(|word| BASE64_STANDARD.decode(word).ok()).flatten().collect();
    let decoded = String::from_utf8_lossy(&decoded);
    assert!(decoded.contains("web2"), "the stored request was not decoded");
    for secret in secrets {
        assert!(secret.len() >= 12 && !said.contains(secret) && !decoded.contains(secret), "{secret} was given away");
    }
}

#[test]
fn keys_passphrases_and_tokens_stay_secret() {
    let pupca = Pupca::empty().with_env("PUPCA_CA_PASSPHRASE_FILE", "pass").with_env("PUPCA_LOG_LEVEL", "debug");
    let cadir = Cadir::single_tier(KeyType::Rsa2048);
    let key = cadir.chain[0].key.puppet_pem();
    let mut secrets = vec!["open-sesame-4711".into(), "wrong-sesame-4711".into(), telling_line(&key)];
    pupca.file("pass", &secrets[0]);
    cadir.write(pupca.path("cadir"), Keys::Included);

    let mut said = String::new();
    for damaged in
        [key.replace("-----END", "-----FIN"), key.replacen("MII", "M!I", 1), key.replace("END RSA", "END EC")]
    {
        said += &pupca.cli(&["init", "--ca-key", &pupca.file("damaged.key", damaged)]).exits(2).text();
    }
    said += &pupca.cli(&["init", "--from-cadir", "cadir"]).success().text();
    said += &pupca.cli(&["ca", "csr", "--ca-passphrase-file", &pupca.file("wrong", &secrets[1])]).exits(2).text();
    for flag in ["--ca-cert", "--ca-crl"] {
        said += &pupca.cli(&["ca", "install", flag, "cadir/ca_key.pem"]).exits(2).text();
    }
    let pupca = pupca.serving(&SERVE);
    said += &exercise(&pupca, &mut secrets);
    // A certificate and its key often come in one file.
    let combined = pupca.file("combined.pem", pupca.client().bundle() + &key);
    said += &pupca.cli(&["ca", "install", "--ca-cert", &combined]).success().text();
    assert_hidden(&secrets, &(said + &pupca.journal() + &pupca.banner() + &pupca.logs()));
}

#[test]
#[ignore = "needs vault and PostgreSQL"]
fn vault_tokens_and_database_passwords_stay_secret() {
    let (mut vault, mut postgres) = (Vault::with_key("ecdsa-p256"), Postgres::running());
    let mut secrets = vec![vault.token("1h"), "db-password-4711".into(), "hvs.not-a-real-token".into()];
    let database = postgres.database().replace("postgres@", &format!("postgres:{}@", secrets[1]));
    let pupca =
        vault.client(&secrets[0]).with_env("PUPCA_DATABASE_URL", &database).with_env("PUPCA_LOG_LEVEL", "debug");

    let mut said = String::new();
    for url in
        [format!("{database}?nonsense=1"), format!("{database}-missing"), database.replace("postgres:/", "mysql:/")]
    {
        said += &pupca.cli(&["init", "--database-url", &url]).exits(2).text();
    }
    for token in [secrets[2].clone(), format!("token: {}", secrets[0])] {
        said += &pupca.cli(&["init", "--vault-token-file", &pupca.file("bad", token)]).exits(2).text();
    }
    said += &pupca.cli(&["init"]).success().text();
    let pupca = pupca.serving(&SERVE);
    said += &exercise(&pupca, &mut secrets);
    said += &sql(&database, "TABLE pupca_journal");
    vault.stop();
    said += &pupca.cli(&["sign", "web2"]).text();
    said += &pupca.cli(&["ca", "extend"]).exits(2).text();
    postgres.stop();
    said += &pupca.cli(&["revoke", "web1"]).exits(2).text();
    said += &pupca.cli(&["verify"]).exits(2).text();
    said += &pupca.ops().get("/readyz").text();
    assert_hidden(&secrets, &(said + &pupca.banner() + &pupca.logs()));
}
