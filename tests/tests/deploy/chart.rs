//! What can be checked of `deploy/` without a cluster.

use std::process::Command;

use pupca_tests::{Pupca, Run, arg, read, run};

use crate::{here, project};

fn render(args: &[&str]) -> Run {
    run(Command::new("helm").args(["template", "pupca", &arg(project("deploy/chart"))]).args(args))
}

/// Argo CD renders every sync as a first install and runs every hook, so neither may matter.
#[test]
#[ignore = "needs helm"]
fn an_install_and_an_upgrade_render_the_same() {
    let install = render(&[]).success().stdout;
    assert_eq!(install, render(&["--is-upgrade", "--no-hooks"]).success().stdout);
    assert!(!install.contains("PUPCA_INIT") && !install.contains("--init"));
}

#[test]
#[ignore = "needs helm"]
fn values_that_cannot_work_are_refused_with_the_remedy() {
    for (values, remedy) in [
        ("replicas=2", "set database.secret"),
        ("database.secret=db", "set ca.existingSecret.name or vault.addr"),
        ("vault.addr=https://vault,vault.key=k", "one of vault.role and vault.tokenSecret"),
        ("legacy.url=https://old:8140", "--set-file legacy.ca"),
        ("ingress.enabled=true", "set ingress.hosts"),
        ("publish.kind=Secret,publish.name=ca,ca.existingSecret.name=ca", "choose another name"),
        ("publish.name=pupca-anchor", "choose another name"),
        ("autosign={yes}", "autosign"),
        ("replica=2", "replica"),
        ("settings.init=true", "init"),
    ] {
        render(&["--set", values]).exits(1).says(remedy);
    }
}

/// pupca ignores variables that it does not know, so a misspelt one would do nothing.
#[test]
#[ignore = "needs helm"]
fn every_variable_that_is_deployed_is_a_setting() {
    let pupca = Pupca::empty();
    let help = ["serve", "provision", "sync"].map(|command| pupca.cli(&[command, "--help"]).success().stdout).concat();
    let deployed = [
        render(&["--values", &arg(here("every-option.yaml"))]).success().stdout,
        render(&["--set", "ca.create=false,ca.existingSecret.name=ca,ca.existingSecret.passphrase=p"]).success().stdout,
        render(&[
            "--set",
            "ca.name=x,ca.withoutParentCrls=true,vault.addr=https://vault,vault.key=k,vault.tokenSecret=t",
        ])
        .success()
        .stdout,
        read(project("deploy/examples/compilers.yaml")),
        read(project("deploy/compose.yaml")),
    ];
    let words = deployed.iter().flat_map(|text| text.split(|c: char| !c.is_ascii_uppercase() && c != '_'));
    let settings: Vec<_> = words.filter_map(|word| word.strip_prefix("PUPCA_")).filter(|s| !s.is_empty()).collect();
    assert!(settings.len() > 30);
    for setting in settings {
        let flag = format!("--{}", setting.to_lowercase().replace('_', "-"));
        assert!(help.split_whitespace().any(|word| word.split('[').next() == Some(&flag)), "no {flag}");
    }
}

#[test]
#[ignore = "needs promtool"]
fn alerts_fire_when_they_should() {
    run(Command::new("promtool").args(["check", "rules"]).arg(project("deploy/chart/files/alerts.yaml"))).success();
    run(Command::new("promtool").args(["test", "rules"]).arg(here("alerts.test.yaml"))).success();
}

#[test]
fn alerts_use_only_metrics_that_are_served() {
    let pupca = Pupca::serve(&["--autosign", "all", "--ops-listen", "127.0.0.1:0"]);
    pupca.enrol("web1");
    let legacy = pupca_tests::fixtures::Cadir::two_tier();
    legacy.write(pupca.path("legacy"), pupca_tests::fixtures::Keys::Omitted);
    pupca.cli(&["legacy", "import", "legacy"]).success();
    let metrics = pupca.ops().get("/metrics").expect(200).text();

    let rules = read(project("deploy/chart/files/alerts.yaml"));
    let selectors: Vec<_> = rules.split("pupca_").skip(1).map(|rest| rest.split_once('}').unwrap().0).collect();
    assert!(selectors.len() > 8);
    for selector in selectors {
        let (name, labels) = selector.split_once(r#"{job="pupca""#).unwrap();
        // For a pattern such as status=~"5..", the label's name is enough.
        let label = labels.trim_start_matches(", ").split('~').next().unwrap();
        let served =
            |line: &str| line.split(['{', ' ']).next() == Some(&format!("pupca_{name}")) && line.contains(label);
        assert!(metrics.lines().any(served), "no pupca_{name} with {label}:\n{metrics}");
    }
}

#[test]
#[ignore = "needs docker-compose"]
fn the_compose_file_is_valid() {
    let mut compose = Command::new("docker-compose");
    compose.arg("--file").arg(project("deploy/compose.yaml")).args(["config", "--format", "json"]);
    let service = &run(&mut compose).success().json()["services"]["pupca"];
    assert_eq!(service["read_only"], true);
    assert!(service["command"].is_null(), "the default command creates no CA");
}
