//! The served OpenAPI document against what the server does.

use crate::estate;
use pupca_tests::run;
use std::io::copy;
use std::net::{Shutdown, TcpListener};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::Command;
use std::thread::spawn;

/// A schema cannot say which strings are certnames, durations or PEM, so a request that fits it may still get a 400.
/// Following the history would wait for up to a minute a call, and no made-up name would find a node.
const CONFIG: &str = r#"
[checks.positive_data_acceptance]
enabled = false

[parameters]
"query.wait" = 0

[[operations]]
include-path-regex = '/nodes/\{name\}(/conflicts)?$'
parameters = { name = "worker012.ams.example.com" }
"#;

/// A port that leads to the admin socket. An admin's certificate would not last: the run revokes what it finds.
fn relay(socket: PathBuf) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    spawn(move || {
        for near in listener.incoming().flatten() {
            let (far, _) = (UnixStream::connect(&socket).unwrap(), near.set_nodelay(true));
            let (near_too, far_too) = (near.try_clone().unwrap(), far.try_clone().unwrap());
            spawn(move || (copy(&mut &near, &mut &far), far.shutdown(Shutdown::Write)));
            spawn(move || (copy(&mut &far_too, &mut &near_too), near_too.shutdown(Shutdown::Write)));
        }
    });
    port
}

#[test]
#[ignore = "needs schemathesis"]
fn schemathesis_finds_no_server_error_and_no_mismatch() {
    let pupca = estate().serving(&[]);
    pupca.cli(&["token", "create", "--name", "web*"]).success();
    let url = format!("http://127.0.0.1:{}/api/v1/openapi.json", relay(pupca.data_dir().join("admin.sock")));
    let effort = std::env::var("TEST_SCHEMATHESIS_ARGS").unwrap_or_else(|_| "--max-examples=25 --seed=1".into());
    let mut schemathesis = Command::new("schemathesis");
    schemathesis.current_dir(pupca.path("")).args([
        "--config-file",
        &pupca.file("schemathesis.toml", CONFIG),
        "run",
        &url,
    ]);
    schemathesis.args(effort.split_whitespace()).args(["--request-timeout=120", "--suppress-health-check=all"]);
    let report = run(schemathesis.env("NO_PROXY", "127.0.0.1")).success().says(" passed");
    println!("{}", report.stdout);
    assert!(!pupca.logs().contains("panicked"), "{}", pupca.logs());
}
