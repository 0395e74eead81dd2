//! Control of shim.c, which fails or skips pupca's writes and syncs from outside.

use std::path::PathBuf;
use std::process::Command;

use pupca_tests::{Pupca, arg, run_with_input, write};
use rustix::io::Errno;

/// As the number of the last call to fail.
pub const FOR_GOOD: u64 = u32::MAX as u64;

pub struct Shim {
    plan: PathBuf,
    tally: PathBuf,
}

impl Shim {
    /// Preloads it into every later server and command. It does nothing until told to.
    pub fn install(pupca: &mut Pupca) -> Self {
        let [library, plan, tally] = ["shim.so", "plan", "tally"].map(|name| pupca.path(name));
        let mut compile = Command::new("gcc");
        compile.args(["-shared", "-fPIC", "-Wall", "-Werror", "-x", "c", "-", "-o"]).arg(&library);
        run_with_input(&mut compile, include_bytes!("shim.c")).success();
        let dir = pupca.path("").canonicalize().unwrap().join("data");
        let env = [("LD_PRELOAD", &library), ("FAULT_DIR", &dir), ("FAULT_PLAN", &plan), ("FAULT_TALLY", &tally)];
        pupca.env.extend(env.map(|(name, path)| (name.to_owned(), arg(path))));
        Self { plan, tally }
    }

    /// Fails the calls from `first` to `last`, counted from now.
    pub fn fail(&self, first: u64, last: u64) {
        self.follow(format!("{first} {last} {}", Errno::IO.raw_os_error()));
    }

    pub fn skip_syncs(&self) {
        self.follow(format!("1 {FOR_GOOD} 0"));
    }

    /// Stops interfering, and gives the number of calls that it saw.
    pub fn mend(&self) -> u64 {
        std::fs::remove_file(&self.plan).unwrap();
        self.tally.metadata().unwrap().len()
    }

    fn follow(&self, plan: String) {
        let draft = self.plan.with_extension("new");
        write(&self.tally, "");
        write(&draft, plan);
        std::fs::rename(draft, &self.plan).unwrap();
    }
}
