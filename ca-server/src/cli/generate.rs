//! `pupca generate`.

use super::{Context, Exit, client::node_path, output, selection::one_of};
use crate::files::{self, PRIVATE, PUBLIC};
use crate::http::api::model::{GenerateOrder, Generated, Problem};
use crate::pki::{KeyType, LocalKey, keyfile, pem};
use anyhow::{Result, ensure};
use pupca_policy::{AltName, Certname, Role, Span, approval::Usage};
use std::path::PathBuf;

/// Make a key and a certificate for a person or a service
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pupca generate alice --role admin --out ~/.pupca
  pupca generate puppetdb.example.com --alt-names puppetdb,192.0.2.7 --out ./ssl")]
pub struct Args {
    /// Its certname
    #[arg(value_parser = Certname::strict)]
    name: Certname,
    /// Where to write NAME.pem, NAME.key and ca.pem
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Let its holder use the API
    #[arg(long, value_parser = one_of(Role::ALL))]
    role: Option<Role>,
    /// DNS names, and IPv4 or IPv6 addresses
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    alt_names: Vec<AltName>,
    /// Limit it to one side of TLS [default: both]
    #[arg(long, value_parser = one_of(Usage::ALL))]
    usage: Option<Usage>,
    /// How long it lasts [default: the server's]
    #[arg(long, value_name = "DURATION")]
    ttl: Option<Span>,
    /// The kind of key
    #[arg(long, value_name = "TYPE", default_value = "rsa4096", value_parser = one_of(KeyType::ALL))]
    key_type: KeyType,
}

impl Args {
    pub async fn run(self, cx: &Context) -> Result<Exit> {
        let Self { name, out, role, alt_names, usage, ttl, key_type } = self;
        let [key_path, certificate_path] = ["key", "pem"].map(|ending| out.join(format!("{name}.{ending}")));
        ensure!(
            !key_path.exists(),
            "{} exists, and a key is never overwritten; remove it or change --out",
            key_path.display()
        );
        let (client, key) = (cx.client().await?, LocalKey::generate(key_type)?);
        let request = pem::encode(
            pem::REQUEST,
            rcgen::CertificateParams::default().serialize_request(key.pair())?.der().to_vec(),
        );
        // The key is saved first, so that no certificate is issued for one that cannot be kept.
        files::create_private_dir(&out)?;
        files::replace(&key_path, keyfile::encode(&key), PRIVATE)?;
        let answer =
            client.post(&node_path(&name, "/generate"), &GenerateOrder { request, alt_names, role, usage, ttl }).await;
        let generated: Generated = answer.map_err(|error| {
            _ = std::fs::remove_file(&key_path);
            match error.downcast_ref::<Problem>() {
                Some(Problem { status: 409, .. }) => {
                    error.context(format!("free the name first with `pupca clean {name}`"))
                }
                _ => error,
            }
        })?;
        files::replace(&certificate_path, &generated.certificate, PUBLIC)?;
        files::replace(&out.join("ca.pem"), &generated.bundle, PUBLIC)?;
        match cx.globals.json {
            true => output::json(&generated)?,
            false => output::say(format_args!("Wrote {name}.pem, {name}.key and ca.pem in {}", out.display()))?,
        }
        Ok(Exit::Done)
    }
}
