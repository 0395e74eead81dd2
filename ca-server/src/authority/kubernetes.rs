//! What the server asks of Kubernetes: whose a service-account token is, and a place for the bundle and CRL.

mod api;
mod publish;

pub use api::{Api, Kind, Object};

use super::Authority;
use anyhow::{Context, Result};
use pupca_policy::token::{AccountRule, Grant};
use pupca_policy::{Certname, printable};
use serde::Deserialize;
use serde_json::json;
use std::sync::Arc;
use tokio::sync::Semaphore;

/// Anybody can send a token, so only this many are put to the API server at once.
const REVIEWS_AT_ONCE: usize = 8;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Kubernetes")]
pub struct KubernetesArgs {
    /// Let a service account's pods enrol: NAMESPACE/NAME=PATTERN[=ALT+ALT]
    #[arg(long, value_name = "RULE", value_delimiter = ',')]
    service_account: Vec<AccountRule>,
    /// The audience that their tokens must have
    #[arg(long, value_name = "NAME", default_value = "pupca", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    service_account_audience: String,
    /// Keep the bundle (ca.crt) and CRL (ca.crl) in configmap/NAME or secret/NAME, in this pod's namespace
    #[arg(long, value_name = "OBJECT")]
    publish: Option<Object>,
}

pub struct Kubernetes {
    api: Api,
    args: KubernetesArgs,
    reviews: Semaphore,
}

/// The `status` of a TokenReview.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Review {
    authenticated: bool,
    audiences: Vec<String>,
    user: User,
    error: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct User {
    username: String,
}

impl Review {
    /// The token's service account, as `NAMESPACE/NAME`.
    fn account(self, audience: &str) -> Result<String, String> {
        if !self.authenticated {
            let why = self.error.as_deref().unwrap_or("it gave no reason");
            return Err(format!("Kubernetes does not accept the token: {:.300}", printable(why)));
        }
        // An authenticator that knows nothing of audiences accepts its tokens for any, and lists none.
        if !self.audiences.iter().any(|each| each == audience) {
            return Err(format!("the token is not for the audience {audience:?}"));
        }
        let account = self.user.username.strip_prefix("system:serviceaccount:").and_then(|rest| rest.split_once(':'));
        account
            .map(|(namespace, name)| format!("{namespace}/{name}"))
            .ok_or("the token is not a service account's".into())
    }
}

impl Kubernetes {
    /// `None` if the settings ask for nothing of Kubernetes.
    pub fn new(args: &KubernetesArgs) -> Result<Option<Arc<Self>>> {
        if args.service_account.is_empty() && args.publish.is_none() {
            return Ok(None);
        }
        let api = Api::in_cluster().context("cannot use --service-account or --publish")?;
        Ok(Some(Arc::new(Self { api, args: args.clone(), reviews: Semaphore::new(REVIEWS_AT_ONCE) })))
    }

    /// What a service-account token grants, or why nothing. The outer error means that it could not be checked.
    pub async fn grant(&self, bearer: &str, name: &Certname) -> Result<Result<Grant, String>> {
        let (rules, audience) = (&self.args.service_account, &self.args.service_account_audience);
        if !rules.iter().any(|rule| rule.name.matches(name)) {
            return Ok(Err("no rule gives any service account this name".into()));
        }
        let _turn = self.reviews.acquire().await?;
        let review = json!({"spec": {"token": bearer, "audiences": [audience]}});
        let answer = self.api.post("/apis/authentication.k8s.io/v1/tokenreviews", &review).await;
        let review = Review::deserialize(&answer.context("cannot check the service-account token")?["status"])?;
        Ok(review.account(audience).and_then(|account| AccountRule::grant(rules, &account, name)))
    }

    /// Keeps the published bundle and CRL current, for as long as it is awaited.
    pub async fn publish(self: Arc<Self>, authority: Arc<Authority>) {
        if let Some(object) = &self.args.publish {
            publish::keep_current(&self.api, object, &authority).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_service_accounts_token_for_our_audience_names_an_account() {
        let account = |authenticated: bool, audiences: &[&str], username: &str| {
            let status =
                json!({"authenticated": authenticated, "audiences": audiences, "user": {"username": username}});
            Review::deserialize(status).unwrap().account("pupca").ok()
        };
        let compiler = "system:serviceaccount:puppet:compiler";
        assert_eq!(account(true, &["vault", "pupca"], compiler).as_deref(), Some("puppet/compiler"));
        assert_eq!(account(false, &["pupca"], compiler), None);
        assert_eq!(account(true, &[], compiler), None);
        assert_eq!(account(true, &["vault"], compiler), None);
        assert_eq!(account(true, &["pupca"], "puppet:compiler"), None);
    }
}
