//! One setting, given as a flag, a variable or a key of the file.

use certs_fixtures::{DAY, Request};
use pupca_tests::{Pupca, arg, run};

#[test]
fn a_flag_beats_a_variable_which_beats_the_file() {
    let mut pupca = Pupca::serve(&[]);
    let config = pupca.file(
        "pupca.toml",
        "\u{feff}autosign = 'all'\r\nttl = '10d'\r\nreserve = ['db*', 'vault*']\r\nno_renewal = true\r\n",
    );
    let days = |pupca: &Pupca, name: &str| (pupca.enrol(name).cert.not_after() - pupca.now() + DAY / 2) / DAY;
    let is_reserved = |pupca: &Pupca, name: &str| {
        pupca.client().submit(&Request::new(name)).expect(200);
        pupca.client().certificate(name).is_none()
    };

    pupca.restart_with(&["--config", &config]);
    assert_eq!(days(&pupca, "file"), 10);
    assert!(is_reserved(&pupca, "db1") && is_reserved(&pupca, "vault1"));
    pupca.client_as(&pupca.enrol("renewer")).renew().expect(404);

    pupca = pupca.with_env("PUPCA_CONFIG", &config).with_env("PUPCA_TTL", "20d").with_env("PUPCA_RESERVE", "a*,b*");
    pupca.restart_with(&[]);
    assert_eq!(days(&pupca, "variable"), 20);
    assert!(is_reserved(&pupca, "b1") && !is_reserved(&pupca, "db2"));

    pupca.restart_with(&["--ttl", "30d"]);
    assert_eq!(days(&pupca, "flag"), 30);

    pupca = pupca.with_env("PUPCA_TTL", "");
    pupca.restart_with(&[]);
    assert_eq!(days(&pupca, "empty-variable"), 10);
}

#[test]
fn a_client_takes_its_connection_from_the_file_or_from_variables() {
    let pupca = Pupca::serve(&[]);
    pupca.generate("bob", &["--role", "reader", "--key-type", "p256"]);
    let file = |name| arg(pupca.path("generated").join(name));
    let settings =
        [("server", pupca.url()), ("cert", file("bob.pem")), ("key", file("bob.key")), ("ca", file("ca.pem"))];
    let elsewhere = Pupca::empty();
    let config =
        elsewhere.file("client.toml", settings.each_ref().map(|(key, value)| format!("{key} = '{value}'\n")).concat());
    elsewhere.cli(&["list", "--config", &config]).success().says("bob");
    let variables = settings.map(|(key, value)| (format!("PUPCA_{}", key.to_uppercase()), value));
    run(elsewhere.command(&["list"]).envs(variables)).success().says("bob");
}

#[test]
fn a_wrong_setting_is_named_and_nothing_runs() {
    let pupca = Pupca::empty();
    for (content, named) in [
        ("autosing = 'all'", "autosing"),
        ("ttl = 'long'", "is not a duration"),
        ("ttl = ['1d', '2d']", "only one value"),
        ("\nttl = 5y", "line 2"),
        ("[serve]\nttl = '5y'", "serve"),
        ("yes = true", "yes"),
    ] {
        let config = pupca.file("pupca.toml", content);
        pupca.cli(&["init", "--config", &config]).exits(2).says("pupca.toml").says(named);
    }
    pupca.cli(&["init", "--config", "missing.toml"]).exits(2).says("missing.toml");
    run(pupca.command(&["init"]).env("PUPCA_KEY_TYPE", "dsa")).exits(2).says("dsa");
    assert!(!pupca.data_dir().exists());
}

#[test]
fn no_variable_answers_a_question() {
    let pupca = Pupca::autosigning().with_env("PUPCA_YES", "true");
    pupca.enrol("web1");
    pupca.cli(&["clean", "web*"]).exits(1).says("Nothing was changed");
}
