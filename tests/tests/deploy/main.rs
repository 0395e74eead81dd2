//! The image, the Helm chart and `pupca sync`.

mod chart;
mod cluster;
mod image;
mod sync;

use std::path::{Path, PathBuf};

/// A file of the project, by its path from the top.
fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(path)
}

/// A file beside this one.
fn here(name: &str) -> PathBuf {
    project("tests/tests/deploy").join(name)
}
