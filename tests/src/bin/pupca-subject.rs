//! The program under test: pupca, with a clock that a test can move.
//!
//! `TEST_CLOCK_FILE` names a file that holds the clock's offset in seconds.

use std::process::ExitCode;

fn main() -> ExitCode {
    pupca::cli::main(pupca::Clock::new(|| certs_fixtures::now() + offset().unwrap_or(0)))
}

fn offset() -> Option<i64> {
    std::fs::read_to_string(std::env::var_os("TEST_CLOCK_FILE")?).ok()?.parse().ok()
}
