//! The commands, from start to exit, beside a running server.

use super::{Site, Timing};
use crate::report::Target;
use crate::timing::timed;

/// Arguments, the exit code, and a fragment of the right output. `{new}` is a name with a request that waits.
type Command = (&'static str, i32, &'static str);

const REPEATABLE: &[Command] = &[
    ("health", 0, ""),
    ("list", 0, "{node}"),
    ("list --json", 0, "{serial}"),
    ("list --csv", 0, "{node}"),
    ("list --state requested", 0, "{new}"),
    ("list --sort expiry --limit 10", 0, "node0"),
    ("show {node}", 0, "{serial}"),
    ("show --serial {serial}", 0, "{node}"),
    ("summary", 0, "queue"),
    ("history {node}", 0, "{serial}"),
    ("history --limit 20", 0, "{new}"),
    ("rollback-check", 1, "legacy-revoked"),
    ("rollback-check --json", 1, "{serial}"),
    ("rollback-check --extension pp_role=web", 1, "probe-failed"),
    ("migrate-check", 0, "node"),
    ("legacy status", 0, "Puppet CA"),
    ("ca status", 0, "Puppet CA"),
    ("sign {new} --allow-alt-names", 0, "{new}"),
    ("clean {new}", 0, "{new}"),
    ("generate other.{new} --out generated", 0, "other.{new}"),
    ("token create --name {new}", 0, "pupca-"),
    ("token list", 0, "usable"),
    ("revoke --dry-run --extension pp_role=web", 0, "node0000000."),
    ("completions bash", 0, "rollback-check"),
];

/// These cannot be repeated as they are, or read the whole journal.
const SINGLE: &[Command] = &[
    ("history", 0, "{serial}"),
    ("legacy import {legacy}", 0, "0 new or changed"),
    ("revoke {middle}", 0, "{middle}"),
    ("clear-conflict {middle}", 0, "{middle}"),
    ("verify", 0, "No faults"),
    ("backup backup.file", 0, "Backed up"),
    ("restore backup.file --data-dir restored", 0, "Restored"),
    ("export-cadir exported", 0, "Wrote a cadir"),
    ("init --data-dir fresh", 0, "fingerprint"),
];

pub fn time(site: &Site) -> Vec<Timing> {
    let commands = REPEATABLE.iter().map(|each| (each, site.rounds)).chain(SINGLE.iter().map(|each| (each, 1)));
    let run = |(&(line, code, fragment), rounds): (&Command, usize)| {
        let seconds = site.sample(rounds, |new| {
            let words: Vec<_> = line.split(' ').map(|word| site.fill(word).replace("{new}", new)).collect();
            let mut command = site.migrated.pupca.command(&[]);
            let (seconds, output) = timed(|| command.args(words).output().expect("running pupca"));
            let printed = [output.stderr, output.stdout].concat();
            assert_eq!(output.status.code(), Some(code), "pupca {line}:\n{:.2000}", String::from_utf8_lossy(&printed));
            site.check(line, &printed, &fragment.replace("{new}", new));
            seconds
        });
        (line.to_owned(), seconds, if line.starts_with("rollback-check") { Target::within(2.0) } else { Target::None })
    };
    commands.map(run).collect()
}
