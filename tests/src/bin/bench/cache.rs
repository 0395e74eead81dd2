//! Generated inputs, kept under `target/` between runs.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use pupca_tests::run;

use crate::report::progress;

pub fn root() -> PathBuf {
    let program = std::env::current_exe().expect("this program's path");
    program.ancestors().nth(2).expect("a program in target/PROFILE").join("bench")
}

/// The folder `name`, which `fill` makes the first time. An interrupted attempt is never taken for a whole one.
pub fn folder(name: &str, fill: impl FnOnce(&Path)) -> PathBuf {
    let (whole, partial) = (root().join(name), root().join(format!("{name}.partial")));
    let lock = fs::create_dir_all(root()).and_then(|()| fs::File::open(root())).expect("creating the cache");
    lock.lock().expect("waiting for another run");
    if !whole.exists() {
        progress(format_args!("generating {}", whole.display()));
        remove(&partial);
        fs::create_dir_all(&partial).expect("creating the cache");
        fill(&partial);
        fs::rename(&partial, &whole).expect("completing the cache");
        // Otherwise the kernel writes it out while a server's own syncs are being timed.
        rustix::fs::sync();
    }
    whole
}

pub fn remove(folder: &Path) {
    if folder.exists() {
        fs::remove_dir_all(folder).expect("removing a generated folder");
    }
}

pub fn copy(from: &Path, to: &Path) {
    run(Command::new("cp").arg("-aT").args([from, to])).success();
}
