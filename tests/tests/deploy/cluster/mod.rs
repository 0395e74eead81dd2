//! The image and the chart on a real kubelet. Each scenario has a namespace that enforces Pod Security `restricted`.

mod namespace;
mod replicas;
mod sources;
mod validation;
mod volume;

use std::path::PathBuf;
use std::process::Command;

use crate::{here, image};

const SCENARIOS: [(&str, fn()); 7] = [
    ("volume", volume::the_ca_outlives_its_pods_and_is_never_made_again),
    ("replicas", replicas::helmfile_starts_replicas_that_enrol_compilers),
    ("adopted", sources::a_cadir_is_adopted_from_a_secret),
    ("secret", sources::a_signing_ca_comes_from_a_secret),
    ("vault", sources::vault_holds_the_key),
    ("image", validation::the_bare_image_runs_as_any_user),
    ("options", validation::every_option_passes_the_api_server),
];

/// Starts a cluster and runs itself again beside it. `TEST_SCENARIO` picks one scenario, and `TEST_IMAGE` names an
/// archive from `build-image` to use instead of building one.
#[test]
#[ignore = "needs root, buildah, Kubernetes, containerd, helm, helmfile, PostgreSQL, Vault and puppet"]
fn on_a_real_kubelet() {
    if std::env::var_os("TEST_IN_CLUSTER").is_some() {
        let only = std::env::var("TEST_SCENARIO").ok();
        let chosen = SCENARIOS.into_iter().filter(|(name, _)| only.as_deref().is_none_or(|only| only == *name));
        let threads: Vec<_> =
            chosen.map(|(name, run)| (name, std::thread::Builder::new().name(name.into()).spawn(run))).collect();
        assert!(!threads.is_empty(), "no such scenario");
        let failed: Vec<_> =
            threads.into_iter().filter_map(|(name, t)| t.unwrap().join().err().map(|_| name)).collect();
        assert!(failed.is_empty(), "failed: {failed:?}");
        return;
    }
    let image = std::env::var_os("TEST_IMAGE").map_or_else(|| image::ARCHIVE.clone(), PathBuf::from);
    let dir = tempfile::Builder::new().prefix("cluster-").tempdir().unwrap();
    let mut inside = Command::new(here("with-cluster"));
    inside.arg(dir.path()).arg(image).arg(std::env::current_exe().unwrap()).env("TEST_IN_CLUSTER", "1");
    let ran = inside.args(["--exact", "cluster::on_a_real_kubelet", "--ignored"]).output().unwrap();
    let said = String::from_utf8_lossy(&[ran.stdout, ran.stderr].concat()).into_owned();
    assert!(ran.status.success() && said.contains("1 passed"), "{said}");
}
