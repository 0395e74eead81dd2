//! The program under test: pupca, with a clock that a test can move.

fn main() {}
