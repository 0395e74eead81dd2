//! What the CLI prints.

use crate::estate;
use pupca_tests::{Pupca, run};
use serde_json::Value;

#[test]
fn tables_are_aligned_and_plain_unless_colour_is_asked_for() {
    let pupca = estate();
    let table = pupca.cli(&["list", "--side", "current"]).success().stdout;
    let rows: Vec<_> = table.lines().take_while(|line| !line.is_empty()).collect();
    assert_eq!(rows.len(), 1 + 267);
    for title in ["STATE", "EXPIRES", "PP_ROLE", "SIDE", "CONTINUITY", "ROLLBACK", "REASONS"] {
        let at = rows[0].find(title).unwrap();
        assert!(rows.iter().all(|row| row[..at].ends_with("  ") && !row[at..].starts_with(' ')), "{title}:\n{table}");
    }
    assert!(!table.contains('\x1b'));
    let coloured = run(pupca.command(&["list", "web007*"]).env("CLICOLOR_FORCE", "1").env_remove("NO_COLOR"));
    coloured.says("\x1b[31munsafe\x1b[0m");
}

#[test]
fn json_and_csv_carry_the_apis_values() {
    let pupca = estate().serving(&[]);
    assert_eq!(pupca.cli(&["list", "--json"]).success().json(), Value::from(pupca.nodes()));
    assert_eq!(pupca.cli(&["list", "--json", "none*"]).success().stdout, "[]\n");
    let (name, csv) = ("cache003.ams.example.com", pupca.cli(&["list", "--csv"]).success().stdout);
    let node = pupca.node(name);
    assert_eq!(pupca.cli(&["show", name, "--json"]).success().json(), node);

    assert_eq!(csv.lines().count(), 501);
    let row = csv.lines().find(|row| row.starts_with(name)).unwrap();
    let cells: Value = csv.lines().next().unwrap().split(',').zip(row.split(',')).collect();
    assert_eq!(
        [&cells["serial"], &cells["legacy_not_after"]],
        [&node["current"]["serial"], &node["legacy"]["not_after"]]
    );
    assert_eq!([&cells["verdict"], &cells["reasons"]], ["unsafe", "legacy-expired probe-failed"]);
    assert!(csv.contains(r#","It changes the legacy certificate's pp_role from ""app"" to ""vault"".","#));
}

#[test]
fn show_puts_both_identities_side_by_side() {
    let pupca = estate();
    let node = pupca.cli(&["show", "cache003.ams.example.com", "--json"]).json();
    let shown = pupca.cli(&["show", "cache003.ams.example.com"]).success().says("Fix: Enrol it on legacy again").stdout;
    let row =
        |label| shown.lines().find_map(|line| line.strip_prefix(label)).unwrap().split_whitespace().collect::<Vec<_>>();
    assert_eq!(row("status"), ["expired", "signed"]);
    assert_eq!(row("serial"), ["legacy", "current"].map(|side| node[side]["serial"].as_str().unwrap()));
    pupca.cli(&["show", "cache003"]).exits(1).says("pupca list");
}

#[test]
fn a_closed_pipe_ends_a_command_quietly_and_hides_no_failure() {
    let pupca = estate();
    for (args, code) in [
        (&["list"][..], 0),
        (&["list", "--json"], 0),
        (&["list", "--csv"], 0),
        (&["history"], 0),
        (&["summary"], 0),
        (&["show", "alice"], 0),
        (&["completions", "bash"], 0),
        (&["rollback-check"], 1),
        (&["revoke", "grafana", "nobody"], 1),
    ] {
        let (_, closed) = std::io::pipe().unwrap();
        let output = pupca.command(args).stdout(closed).output().unwrap();
        let complaints = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(code), "{args:?}: {complaints}");
        assert!(complaints.lines().all(|line| line.starts_with("nobody: ")), "{args:?}: {complaints}");
    }
}

#[test]
fn completions_know_the_commands_flags_and_choices() {
    let pupca = Pupca::empty();
    for shell in ["bash", "zsh", "fish"] {
        pupca
            .cli(&["completions", shell])
            .success()
            .says("rollback-check")
            .says("expires-within")
            .says("legacy-rekeyed");
    }
}

#[test]
fn the_help_of_every_command_has_an_example() {
    let (pupca, mut waiting, mut leaves) = (Pupca::empty(), vec![Vec::<String>::new()], 0);
    while let Some(path) = waiting.pop() {
        let help = run(pupca.command(&[]).args(&path).arg("--help")).success().stdout;
        let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
        let names = listed.filter(|line| !line.starts_with("   ")).filter_map(|line| line.split_whitespace().next());
        let below: Vec<_> =
            names.filter(|name| *name != "help").map(|name| [&path[..], &[name.into()]].concat()).collect();
        if below.is_empty() {
            let examples = help.split_once("\nExample").unwrap_or_default().1;
            assert!(examples.contains(&format!("pupca {}", path.join(" "))), "{path:?}:\n{help}");
            leaves += 1;
        }
        waiting.extend(below);
    }
    assert!(leaves > 20, "{leaves} commands");
}

#[test]
fn a_mistake_is_answered_with_what_would_work() {
    let pupca = Pupca::serve(&[]);
    pupca.cli(&["list", "--verdict", "save"]).exits(2).says("safe, unverified, unsafe");
    pupca.cli(&["list", "--expires-within", "3 months"]).exits(2).says("30d");
    pupca.cli(&["list", "--extension", "web"]).exits(2).says("pp_role=web");
    pupca.cli(&["lsit"]).exits(2).says("'list'");
    pupca.cli(&["sign", "web1"]).exits(1).says("pupca list --state requested");
    pupca.cli(&["list"]).success().says("pupca serve");
    pupca.cli(&["token", "list"]).success().says("pupca token create");
}
