//! The default deployment: one pod on a volume.

use pupca_tests::lab::Agent;
use pupca_tests::{run, run_with_input};
use serde_json::json;

use super::namespace::Namespace;

pub fn the_ca_outlives_its_pods_and_is_never_made_again() {
    let site = Namespace::new("volume");
    let data = site.volume().join("pupca");
    let values = json!({"autosignList": ["*.example.com"]});
    site.helm("install --wait", values.clone());

    let forward = site.forward();
    let agent = Agent::new("web1.example.com", forward.port);
    agent.bootstrap().success();
    let (bundle, certificate) = (site.forward().client().bundle(), agent.identity("ssl").cert);
    let is_intact = || {
        site.await_ready("pupca-0");
        site.pupca("list").success().says("web1.example.com").says("signed");
        assert_eq!(site.forward().client().bundle(), bundle);
        assert_eq!(site.forward().client().certificate("web1.example.com").unwrap().der, certificate.der);
    };
    is_intact();
    site.delete_pod();
    is_intact();
    let backup = site.command("kubectl", "exec pupca-0 -- pupca backup -").output().unwrap();
    assert!(backup.status.success(), "{}", String::from_utf8_lossy(&backup.stderr));

    // The volume is lost while the release is still at its first revision, and a new install finds it lost too.
    std::fs::remove_dir_all(&data).unwrap();
    site.delete_pod();
    assert!(site.refusal().contains("pupca restore"), "{}", site.refusal());
    run(&mut site.command("helm", "uninstall pupca --wait --cascade foreground")).success();
    site.helm("install", values);
    assert!(site.refusal().contains("pupca restore"), "{}", site.refusal());
    assert!(!data.join("keys/ca.key").exists());

    site.kubectl("scale statefulset/pupca --replicas 0").success();
    site.apply(&site.example("restore.yaml")[0]);
    site.await_ready("pupca-restore");
    run_with_input(&mut site.command("kubectl", "attach --stdin pupca-restore"), &backup.stdout).success();
    site.kubectl("wait pod/pupca-restore --for jsonpath={.status.phase}=Succeeded --timeout 2m").success();
    site.kubectl("scale statefulset/pupca --replicas 1").success();
    is_intact();

    let upgraded = json!({"autosign": ["all"], "ca": {"create": false}});
    site.helm("upgrade --wait", upgraded.clone());
    is_intact();
    site.forward().client().enrol("not-on-the-list");

    run(&mut site.command("helm", "uninstall pupca --wait --cascade foreground")).success();
    site.helm("install --wait", upgraded);
    is_intact();
}
