//! Flags, variables and the configuration file.

use certs_fixtures::{DAY, Request, now};
use pupca_tests::{Pupca, assert_about};

#[test]
fn a_flag_beats_a_variable_which_beats_the_file() {
    let mut pupca = Pupca::serve(&[]);
    let config = pupca.file("pupca.toml", "autosign = \"all\"\nttl = \"10d\"\n");
    let lifetime = |pupca: &mut Pupca, name, args: &[&str]| {
        pupca.restart_with(&[&["--config", &config], args].concat());
        pupca.enrol(name).cert.not_after()
    };
    assert_about(lifetime(&mut pupca, "file", &[]), now() + 10 * DAY);
    pupca = pupca.with_env("PUPCA_TTL", "20d");
    assert_about(lifetime(&mut pupca, "variable", &[]), now() + 20 * DAY);
    assert_about(lifetime(&mut pupca, "flag", &["--ttl", "30d"]), now() + 30 * DAY);
}

#[test]
fn a_file_saved_on_windows_reads_like_a_clean_one() {
    let mut pupca = Pupca::serve(&[]);
    let text = "\u{feff}# CA settings\r\n\r\nautosign = true  \r\nreserve = [\"db*\", \"vault\"]\r\nmax-pending = 5";
    pupca.restart_with(&["--config", &pupca.file("pupca.toml", text)]);
    pupca.enrol("web");
    pupca.client().submit(&Request::new("vault"));
    assert_eq!(pupca.held_for("vault"), "reserved-name");
}

#[test]
fn a_mistake_in_the_settings_stops_the_server_and_is_named() {
    let mut pupca = Pupca::serve(&[]);
    pupca.stop();
    for (text, named) in [
        ("autosing = \"all\"", "autosing"),
        ("autosign = \"everything\"", "everything"),
        ("ttl = \"5 fortnights\"", "fortnights"),
        ("ttl = \"10d\"\nautosign = all", "line 2"),
        ("allow-alt-names = \"perhaps\"", "perhaps"),
    ] {
        pupca.args = vec!["--config".into(), pupca.file("pupca.toml", text)];
        pupca.try_start().expect_err(text).exits(2).says(named);
    }
    pupca.args = vec!["--config".into(), "absent.toml".into()];
    pupca.try_start().unwrap_err().exits(2).says("absent.toml");
}
