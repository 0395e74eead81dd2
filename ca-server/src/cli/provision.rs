//! `pupca provision`.

use super::{Context, Exit};
use anyhow::{Result, bail};

#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub async fn run(self, _cx: &Context) -> Result<Exit> {
        bail!("this build does not have that command")
    }
}
