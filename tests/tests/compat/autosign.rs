//! Autosign lists and policy programs.

use certs_fixtures::Request;
use pupca_tests::{Pupca, eventually, in_parallel, read, write_script};

fn with_list(text: &str) -> Pupca {
    let pupca = Pupca::serve(&[]);
    pupca.file("autosign.conf", text);
    pupca.serving(&["--autosign", "list:autosign.conf"])
}

fn with_program(body: &str, args: &[&str]) -> Pupca {
    let pupca = Pupca::serve(&[]);
    write_script(pupca.path("policy"), &format!("cd {}\n{body}", pupca.path("").display()));
    let mode = format!("exec:{}", pupca.path("policy").display());
    pupca.serving(&[&["--autosign", &mode], args].concat())
}

fn is_signed(pupca: &Pupca, request: &Request) -> bool {
    pupca.client().submit(request);
    pupca.client().certificate(&request.name).is_some()
}

#[track_caller]
fn assert_signs(pupca: &Pupca, signed: &[&str], held: &[&str]) {
    let names = signed.iter().chain(held).copied();
    assert_eq!(names.filter(|name| is_signed(pupca, &Request::new(*name))).collect::<Vec<_>>(), signed);
}

#[test]
fn a_list_matches_as_puppet_does() {
    let pupca =
        with_list("exact.test\n*.Below.test\n*foo.star.test\nweb*.never.test\n# commented.test\nnoted.test # x\n");
    let signed = ["exact.test", "a.below.test", "a.b.below.test", "below.test", "bar.star.test"];
    let held = ["a.exact.test", "notbelow.test", "below.test.evil", "web1.never.test", "commented.test", "noted.test"];
    assert_signs(&pupca, &signed, &held);
    assert_signs(&with_list("*\n"), &["anything"], &["puppet"]);
}

#[test]
fn a_list_reads_the_same_however_it_was_saved() {
    for text in ["\u{feff}first\r\n*.test\r\n", "first\r# note\r*.test\r", "\n\n  first \t\n\n*.test"] {
        assert_signs(&with_list(text), &["first", "a.test"], &["other"]);
    }
}

#[test]
fn an_edit_to_the_list_counts_from_the_next_request() {
    let pupca = with_list("node0\n");
    // Foreman adds a name and boots the host at once. Each edit here keeps the file's size.
    for number in 1..10 {
        pupca.file("autosign.conf", format!("node{number}\n"));
        assert_signs(&pupca, &[&format!("node{number}")], &[]);
    }
    assert_signs(&pupca, &[], &["node0"]);
    std::fs::rename(pupca.file("new.conf", "*.test\n"), pupca.path("autosign.conf")).unwrap();
    assert_signs(&pupca, &["a.test"], &[]);
    std::fs::remove_file(pupca.path("autosign.conf")).unwrap();
    assert_signs(&pupca, &[], &["b.test"]);
}

#[test]
fn a_mixed_up_or_unusable_file_is_an_error_at_start() {
    let mut pupca = with_program("exit 0", &[]);
    pupca.stop();
    pupca.file("names", "web\n");
    for (mode, advice) in [
        ("list:policy", "exec:"),
        ("list:absent", "absent"),
        ("exec:names", "names"),
        ("exec:absent", "absent"),
        ("exec:data", "data"),
    ] {
        pupca.args = vec!["--autosign".into(), mode.into()];
        pupca.try_start().expect_err(mode).exits(2).says(advice);
    }
}

#[test]
fn a_program_gets_the_name_and_the_upload_and_decides_by_its_exit_code() {
    let pupca = with_program(r#"cat >"$1.stdin"; echo "$#" >"$1.count"; [ "$1" != no ]"#, &[]);
    let request = Request::new("yes").challenge_password("a secret");
    let upload = format!("text before\r\n{}", request.pem().replace('\n', "\r\n"));
    pupca.client().send(&pupca_tests::Call::submit("yes", upload.clone())).expect(200);
    pupca.client().collect(&request);
    assert_eq!((read(pupca.path("yes.stdin")), read(pupca.path("yes.count"))), (upload, "1\n".to_owned()));

    pupca.client().submit(&Request::new("no")).expect(200);
    assert_eq!(pupca.held_for("no"), "not-approved");
    pupca.client().submit(&Request::new("greedy").alt_names(["www"])).expect(400);
    assert_eq!(pupca.held_for("greedy"), "alt-names");
}

#[test]
fn a_program_may_ignore_its_input_flood_its_output_or_crash() {
    let pupca =
        with_program(r#"[ "$1" = crash ] && kill -9 $$; yes | head -c 3000000; yes | head -c 3000000 >&2"#, &[]);
    assert_signs(&pupca, &["noisy"], &["crash"]);
    assert!(pupca.logs().len() < 100_000, "the program's output floods the log");
}

#[test]
fn any_one_mode_may_approve() {
    let mut pupca = with_program(r#"[ "$1" = by-program ]"#, &[]);
    pupca.file("names", "by-list\n");
    pupca.restart_with(&["--autosign", "list:names,exec:policy"]);
    assert_signs(&pupca, &["by-list", "by-program"], &["neither"]);
}

#[test]
fn a_program_past_its_time_limit_is_killed_with_its_children() {
    let pupca = with_program("sleep 600 & echo $! >child; wait", &["--autosign-timeout", "2s"]);
    pupca.client().submit(&Request::new("slow")).expect(200);
    assert_eq!(pupca.held_for("slow"), "program-failed");
    let stat = format!("/proc/{}/stat", read(pupca.path("child")).trim());
    eventually("its child is gone", || !std::fs::read_to_string(&stat).is_ok_and(|stat| !stat.contains(") Z ")));
}

/// Hangs, for names that start with `slow`, until the file `release` exists or its folder is gone.
const HANGING: &str = r#"case "$1" in slow*)
  echo "$1" >>started
  while [ -e policy ] && [ ! -e release ]; do sleep 0.2; done
esac"#;

fn started(pupca: &Pupca) -> usize {
    std::fs::read_to_string(pupca.path("started")).map_or(0, |names| names.lines().count())
}

#[test]
fn while_a_program_hangs_everything_else_goes_on_even_for_the_same_name() {
    let pupca = with_program(HANGING, &["--autosign-timeout", "10m"]);
    let slow = Request::new("slow");
    std::thread::scope(|scope| {
        let hanging = scope.spawn(|| pupca.client().submit(&slow));
        eventually("the program hangs", || started(&pupca) == 1);
        let quick = pupca.enrol("quick");
        pupca.client_as(&quick).renew().expect(200);
        pupca.cli(&["revoke", "quick"]).success();
        assert!(pupca.client().crl().revokes(&quick.cert));
        let rival = pupca.generate("slow", &[]);
        assert!(!hanging.is_finished());

        pupca.file("release", "");
        hanging.join().unwrap().expect(400).says("already has a signed certificate");
        assert_eq!(pupca.client().certificate("slow"), Some(rival.cert));
    });
}

#[test]
fn programs_run_a_bounded_number_at_a_time_and_the_rest_queue() {
    const AGENTS: usize = 80;
    let mut pupca = with_program(HANGING, &[]);
    pupca.file("names", "listed\n");
    pupca.restart_with(&["--autosign", "list:names,exec:policy", "--autosign-timeout", "10m"]);
    std::thread::scope(|scope| {
        let agents = scope.spawn(|| in_parallel(AGENTS, |number| pupca.enrol(&format!("slow{number}"))));
        eventually("programs hang", || started(&pupca) > 1);
        std::thread::sleep(std::time::Duration::from_secs(2));
        pupca.enrol("listed");
        let running = started(&pupca);
        pupca.file("release", "");
        agents.join().unwrap();
        assert!(running < AGENTS, "all {running} programs ran at once");
    });
}
