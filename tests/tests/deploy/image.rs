//! The image, built once from the real Dockerfile. `cluster` runs it.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::{Value, json};

pub const NAME: &str = "localhost/pupca:test";

pub static ARCHIVE: LazyLock<PathBuf> = LazyLock::new(|| {
    let dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join("image");
    let _ = std::fs::remove_dir_all(&dir);
    std::fs::create_dir_all(&dir).unwrap();
    let built = Command::new(crate::here("build-image")).arg(&dir).output().unwrap();
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&[built.stdout, built.stderr].concat()));
    dir.join("pupca.tar")
});

fn files(archive: &[u8]) -> BTreeMap<String, Vec<u8>> {
    let mut files = BTreeMap::new();
    for entry in tar::Archive::new(archive).entries().unwrap() {
        let mut entry = entry.unwrap();
        if entry.header().entry_type().is_file() {
            let content = files.entry(entry.path().unwrap().display().to_string()).or_default();
            entry.read_to_end(content).unwrap();
        }
    }
    files
}

#[test]
#[ignore = "needs buildah and root"]
fn the_image_is_one_small_program_with_a_health_check() {
    let archive = std::fs::read(&*ARCHIVE).unwrap();
    println!("the image is {:.1} MB", archive.len() as f64 / 1e6);
    assert!(archive.len() < 25_000_000, "{} bytes", archive.len());

    let parts = files(&archive);
    let manifest: Value = serde_json::from_slice(&parts["manifest.json"]).unwrap();
    let part = |name: &Value| &parts[name.as_str().unwrap()];
    let layers = manifest[0]["Layers"].as_array().unwrap();
    let content: Vec<_> = layers.iter().flat_map(|layer| files(part(layer)).into_keys()).collect();
    assert_eq!(content, ["etc/nsswitch.conf", "etc/ssl/certs/ca-certificates.crt", "pupca"]);

    let config: Value = serde_json::from_slice(part(&manifest[0]["Config"])).unwrap();
    assert_eq!(config["config"]["User"], "65532:65532");
    assert_eq!(config["config"]["Healthcheck"]["Test"], json!(["CMD", "/pupca", "health"]));
}
