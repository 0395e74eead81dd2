//! The calls to the Kubernetes API.

use super::Authority;
use anyhow::Result;
use pupca_policy::{Certname, token::Grant};
use std::sync::Arc;

#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Kubernetes")]
pub struct KubernetesArgs {}

pub enum Kubernetes {}

impl Kubernetes {
    /// `None` if the settings ask for nothing of Kubernetes.
    pub fn new(_args: &KubernetesArgs) -> Result<Option<Arc<Self>>> {
        Ok(None)
    }

    /// What a service-account token grants, or why nothing. The outer error means that it could not be checked.
    pub async fn grant(&self, _bearer: &str, _name: &Certname) -> Result<Result<Grant, String>> {
        match *self {}
    }

    /// Keeps the published bundle and CRL current, for as long as it is awaited.
    pub async fn publish(self: Arc<Self>, _authority: Arc<Authority>) {}
}
