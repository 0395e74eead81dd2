//! HTTP clients for the calls that pupca makes.

use crate::pki::pem;
use anyhow::Result;
use reqwest::{Certificate, ClientBuilder, redirect::Policy};
use std::time::Duration;

/// A client that trusts only `bundle`, or the system's roots if there is none. It follows no redirect and uses no
/// proxy, so credentials go only where they were pointed.
pub fn client(bundle: Option<&[u8]>) -> Result<ClientBuilder> {
    let builder = ClientBuilder::new()
        .user_agent(concat!("pupca/", env!("CARGO_PKG_VERSION")))
        .redirect(Policy::none())
        .no_proxy()
        .connect_timeout(Duration::from_secs(10));
    let Some(bundle) = bundle else { return Ok(builder) };
    let roots = pem::decode_all(pem::CERTIFICATE, bundle)?;
    Ok(builder.tls_certs_only(roots.iter().map(|der| Certificate::from_der(der)).collect::<Result<Vec<_>, _>>()?))
}

/// A response's body, refused once it passes `limit` bytes.
pub async fn body(response: reqwest::Response, limit: usize) -> Result<bytes::Bytes> {
    use http_body_util::{BodyExt, Limited};
    let body = Limited::new(reqwest::Body::from(response), limit).collect().await;
    Ok(body.map_err(anyhow::Error::from_boxed)?.to_bytes())
}
