//! Debian's Puppet Server and agent, each confined to a scratch folder and to loopback.

mod agent;
mod puppet_server;

use std::path::Path;

pub use agent::Agent;
use certs_fixtures::Identity;
pub use puppet_server::PuppetServer;

use crate::write;

/// Writes the ssldir of a node that has enrolled as `identity`.
pub fn write_ssldir(ssldir: &Path, identity: &Identity, bundle: &str, crl_chain: &str) {
    let name = identity.cert.name();
    write(ssldir.join(format!("certs/{name}.pem")), identity.cert.pem());
    write(ssldir.join(format!("private_keys/{name}.pem")), identity.key.puppet_pem());
    write(ssldir.join("certs/ca.pem"), bundle);
    write(ssldir.join("crl.pem"), crl_chain);
}

/// Adds a setting to a puppet.conf whose last section is `[main]`, replacing any earlier value.
fn set(puppet_conf: &Path, name: &str, value: &str) {
    let text = std::fs::read_to_string(puppet_conf).unwrap_or_else(|_| "[main]\n".to_owned());
    let others: String = text.split_inclusive('\n').filter(|line| !line.starts_with(&format!("{name} ="))).collect();
    write(puppet_conf, format!("{others}{name} = {value}\n"));
}
