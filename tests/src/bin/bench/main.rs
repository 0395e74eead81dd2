//! The benchmark: `cargo run --release -p pupca-tests --bin bench [-- [--quick] SECTION…]`.
//!
//! It prints Markdown on stdout and progress on stderr. Every answer is checked, and a wrong one ends the run.

mod cache;
mod cryptography;
mod estate;
mod machine;
mod migrated;
mod plan;
mod report;
mod requests;
mod sections;
mod server;
mod timing;
mod wire;
mod work;

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode, Stdio};

use plan::Plan;
use sections::{SECTIONS, Section};

const PROGRAM: &str = "TEST_PUPCA_BIN";

fn main() -> ExitCode {
    let (quick, words): (Vec<_>, Vec<_>) = std::env::args().skip(1).partition(|word| word == "--quick");
    let Some(sections) = choose(&words) else {
        eprintln!("{}", usage());
        return ExitCode::from(if words == ["--help"] { 0 } else { 2 });
    };
    if std::env::var_os(PROGRAM).is_none() {
        // The harness finds the program through the environment, which a running process cannot safely change.
        let mut again = Command::new(std::env::current_exe().expect("this program's path"));
        let error = again.args(std::env::args().skip(1)).env(PROGRAM, build_release()).exec();
        panic!("cannot start again: {error}");
    }
    machine::prepare();
    println!("{}", machine::describe());
    let plan = if quick.is_empty() { Plan::FULL } else { Plan::QUICK };
    if !quick.is_empty() {
        println!("\nThis is a quick run on small estates. It checks the benchmark, and its figures mean nothing.");
    }
    for section in sections {
        (section.run)(&plan);
    }
    ExitCode::SUCCESS
}

fn choose(words: &[String]) -> Option<Vec<&'static Section>> {
    if words.is_empty() {
        return Some(SECTIONS.iter().filter(|section| section.by_default).collect());
    }
    words.iter().map(|word| SECTIONS.iter().find(|section| section.name == word)).collect()
}

fn usage() -> String {
    let line = |section: &Section| {
        format!("  {} {:<11} {}\n", if section.by_default { '*' } else { ' ' }, section.name, section.about)
    };
    format!(
        "Usage: cargo run --release -p pupca-tests --bin bench -- [--quick] [SECTION…]\n\n\
         Sections (* runs when none is named):\n{}\n\
         --quick uses small estates, to check the benchmark itself.\n\
         {PROGRAM} names the program to measure; otherwise the release build is made and used.\n\
         It needs Linux and wrk. Generated estates are kept in {}, which is safe to delete.",
        SECTIONS.iter().map(line).collect::<String>(),
        cache::root().display()
    )
}

fn build_release() -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--release", "--workspace", "--bin", "pupca", "--message-format", "json-render-diagnostics"]);
    // Build scripts watch the variables that `cargo run` sets, and would run again.
    for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("CARGO_PKG_") || name.contains("_MANIFEST_"))
    {
        cargo.env_remove(name);
    }
    let built = cargo.current_dir(env!("CARGO_MANIFEST_DIR")).stderr(Stdio::inherit()).output().expect("running cargo");
    assert!(built.status.success(), "pupca did not build");
    let mut messages = serde_json::Deserializer::from_slice(&built.stdout).into_iter::<serde_json::Value>().flatten();
    messages.find_map(|message| message["executable"].as_str().map(PathBuf::from)).expect("cargo names the program")
}
