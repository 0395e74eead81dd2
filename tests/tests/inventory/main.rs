//! The inventory: its API, the CLI and the dashboard.

mod access;
mod actions;
mod cli;
mod dashboard;
mod docs;
mod history;
mod inert_text;
mod nodes;
mod openapi;
mod settings;
#[path = "../../../ca-server/examples/estate/site.rs"]
mod site;
#[path = "../../../ca-server/examples/estate/story.rs"]
mod story;

use pupca_tests::{Process, Pupca, eventually, read};
use serde_json::Value;
use std::path::PathBuf;
use std::sync::LazyLock;

/// The example's estate of 500 nodes, with no server running. It is made once, and each test gets a copy.
fn estate() -> Pupca {
    static ARCHIVE: LazyLock<Vec<u8>> = LazyLock::new(|| {
        let pupca = Pupca::empty();
        pupca.advance_clock(-story::AGE);
        pupca.cli(&["init", "--key-type", "p256"]).success();
        tokio::runtime::Runtime::new().unwrap().block_on(story::play(&pupca.data_dir())).unwrap();
        let mut archive = tar::Builder::new(Vec::new());
        archive.append_dir_all("data", pupca.data_dir()).unwrap();
        archive.into_inner().unwrap()
    });
    let pupca = Pupca::empty();
    tar::Archive::new(ARCHIVE.as_slice()).unpack(pupca.path("")).unwrap();
    pupca
}

/// One text field of every object in an array.
#[track_caller]
fn column(items: &Value, field: &str) -> Vec<String> {
    let items = items.as_array().unwrap_or_else(|| panic!("not an array: {items}"));
    items.iter().map(|item| item[field].as_str().unwrap_or_else(|| panic!("no {field} in {item}")).into()).collect()
}

/// A command that keeps running.
struct Background {
    process: Process,
    output: PathBuf,
}

impl Background {
    fn start(pupca: &Pupca, args: &[&str]) -> Self {
        let output = pupca.path(&format!("{}.log", fastrand::u64(..)));
        Self { process: Process::start(&mut pupca.command(args), &output, &output), output }
    }

    /// Waits for a whole line that holds `fragment`.
    #[track_caller]
    fn line_with(&mut self, fragment: &str) -> String {
        let find = || {
            read(&self.output)
                .split_inclusive('\n')
                .find(|line| line.contains(fragment) && line.ends_with('\n'))
                .map(String::from)
        };
        eventually(fragment, || find().is_some() || self.process.exited().is_some());
        find().unwrap_or_else(|| panic!("it ended without {fragment:?}:\n{}", read(&self.output))).trim_end().into()
    }
}
