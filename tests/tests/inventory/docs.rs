//! The `console` blocks in the docs, run on the example's estate.

use crate::estate;
use pupca_tests::{Pupca, arg, program, run};
use std::process::Command;

/// A line's words, less the times, sequence numbers, serials and hashes, which differ on each run.
fn stable(line: &str) -> Vec<&str> {
    let varies = |word: &str| {
        let word = word.trim_matches(['"', ',']);
        word.len() >= 4 && word.chars().all(|c| c.is_ascii_hexdigit() || ":-TZ".contains(c))
    };
    line.split_whitespace().map(|word| if varies(word) { "#" } else { word }).collect()
}

/// Runs each `$` line, and checks that the lines below it appear in its output, in order. It gives the commands.
fn run_examples(pupca: &Pupca, page: &str) -> Vec<String> {
    std::os::unix::fs::symlink(program(), pupca.path("pupca")).unwrap();
    let path = format!("{}:{}", arg(pupca.path("")), std::env::var("PATH").unwrap());
    let blocks = page.split("```console").skip(1).map(|block| block.split("\n```").next().unwrap());
    let run_one = |example: &str| {
        let (command, expected) = example.split_once('\n').unwrap_or((example, ""));
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("exec 2>&1; {}", command.replace(":8140", &format!(":{}", pupca.port())))]);
        let ran = run(shell
            .current_dir(pupca.path(""))
            .env("PATH", &path)
            .env("no_proxy", "*")
            .env("PUPCA_DATA_DIR", pupca.data_dir()));
        assert!(ran.code == 0 || ran.code == 1 && command.contains("-check"), "{ran:?}");
        let mut printed = ran.stdout.lines();
        for line in expected.lines().filter(|line| !matches!(line.trim(), "" | "…")) {
            assert!(
                printed.any(|each| stable(each) == stable(line)),
                "{command} did not print\n{line}\nbut\n{}",
                ran.stdout
            );
        }
        command.to_owned()
    };
    blocks.flat_map(|block| block.split("\n$ ").skip(1)).map(run_one).collect()
}

#[test]
fn each_of_the_five_questions_is_one_command_that_prints_what_the_docs_show() {
    let page = include_str!("../../../docs/inventory.md");
    let questions: Vec<_> =
        page.split("\n#").filter(|section| section.lines().next().unwrap().ends_with('?')).collect();
    assert_eq!(questions.iter().map(|section| section.matches("\n$ pupca ").count()).collect::<Vec<_>>(), [1; 5]);
    assert!(run_examples(&estate(), page).len() > 5);
}

#[test]
#[ignore = "needs curl"]
fn the_calls_to_the_api_answer_what_the_docs_show() {
    let commands = run_examples(&estate().serving(&[]), include_str!("../../../docs/api.md"));
    assert!(commands.iter().any(|command| command.starts_with("curl")));
}
