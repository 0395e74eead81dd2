//! Makes a CA six weeks into a migration of 500 nodes, to try the CLI and the dashboard on.
//!
//! ```sh
//! cargo run --example estate [DIR]
//! ```

mod site;
mod story;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use pupca::authority::{create::Creation, custody::Custody};
use pupca::ledger::{DataDir, Store};
use pupca_policy::Time;
use std::path::PathBuf;

#[derive(Parser)]
struct Init {
    #[command(flatten)]
    creation: Creation,
}

#[tokio::main]
async fn main() -> Result<()> {
    let path = std::env::args_os().nth(1).map_or_else(|| "pupca-demo".into(), PathBuf::from);
    ensure!(!path.exists(), "{} exists; remove it, or name another directory", path.display());
    let store = Store { claim: DataDir::new(&path).claim()?.context("the directory is in use")?, database: None };
    let Init { creation } = Init::parse_from(["init", "--key-type", "p256", "--ca-name", "Puppet CA: example.com"]);
    creation.create(&store, &Custody::default(), Time(certs_fixtures::now() - story::AGE), &|_, _| ()).await?;
    drop(store);
    story::play(&path).await?;
    println!("A half-migrated estate is in {0}. Try:\n  export PUPCA_DATA_DIR={0}", path.display());
    println!("  pupca summary\n  pupca list --state requested\n  pupca dashboard");
    Ok(())
}
