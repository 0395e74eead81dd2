//! Keeping a CA for years: where its key is, its own certificate, backups, and checking what is stored.

mod backup;
mod extend;
mod format;
mod keys;
mod outside;
mod secrets;
mod site;
mod vault;
mod verify;

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use pupca_tests::{Pupca, Run, run};

/// Runs `openssl` in the scratch folder, with arguments that hold no spaces.
#[track_caller]
fn openssl(pupca: &Pupca, arguments: &str) -> Run {
    run(Command::new("openssl").args(arguments.split_whitespace()).current_dir(pupca.path("")))
}

fn mode(path: impl AsRef<Path>) -> u32 {
    path.as_ref().metadata().expect("a file").permissions().mode() & 0o777
}

/// Every regular file in a folder and below it.
fn files_in(dir: &Path) -> Vec<PathBuf> {
    let paths = dir.read_dir().expect("a folder").map(|entry| entry.expect("an entry").path());
    paths
        .flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] })
        .filter(|path| path.is_file())
        .collect()
}
