//! Keeping the bundle and CRL in a ConfigMap or Secret, under the keys that ingress controllers read.

use super::api::{Api, Kind, Object, Refused};
use crate::authority::Authority;
use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::StatusCode;
use serde_json::{Value, json};
use std::time::{Duration, Instant};

/// How often to look for a change. It also gathers a burst of revocations into one write.
const LOOK_EVERY: Duration = Duration::from_secs(1);
/// How soon an object that somebody else changed or deleted is mended, or a failed write is tried again.
const MEND_EVERY: Duration = Duration::from_secs(20);
/// The API server's limit on an object's data.
const MAX_DATA_BYTES: usize = 1 << 20;

pub(super) async fn keep_current(api: &Api, object: &Object, authority: &Authority) {
    let mut last = None;
    loop {
        let version = version(authority).ok();
        if last.is_none_or(|(written, at): (_, Instant)| written != version || at.elapsed() > MEND_EVERY) {
            last = Some((version, Instant::now()));
            match write(api, object, authority).await {
                Ok(()) => {}
                Err(error) if Refused::is(&error, StatusCode::CONFLICT) => last = None,
                Err(error) => tracing::warn!("cannot publish the CRL: {error:#}"),
            }
        }
        tokio::time::sleep(LOOK_EVERY).await;
    }
}

fn version(authority: &Authority) -> Result<(u64, Option<u64>)> {
    let index = authority.ledger.index()?;
    let state = index.state();
    Ok((state.crl_number, state.ca.as_ref().map(|installed| installed.seq)))
}

/// A replica catches up after reading the object, and writes only if it is unchanged since. So none undoes another's
/// newer CRL.
async fn write(api: &Api, object: &Object, authority: &Authority) -> Result<()> {
    let old = api.get(object).await?.unwrap_or_default();
    authority.be_current().await?;
    let (bundle, crl) = (authority.ca()?.bundle.pem.clone(), authority.crl().await?.pem);
    let encode = |pem: &[u8]| match object.kind {
        Kind::ConfigMap => json!(String::from_utf8_lossy(pem)),
        Kind::Secret => json!(BASE64_STANDARD.encode(pem)),
    };
    // Pods need the bundle to start, whatever becomes of the CRL.
    let fits = bundle.len() + crl.len() <= MAX_DATA_BYTES;
    let data =
        [("ca.crt", encode(&bundle)), ("ca.crl", if fits { encode(&crl) } else { old["data"]["ca.crl"].clone() })];
    if data.iter().any(|(key, value)| old["data"][key] != *value) {
        let data: Value = data.into_iter().filter(|(_, value)| !value.is_null()).collect();
        let metadata = json!({"resourceVersion": old["metadata"]["resourceVersion"].as_str().unwrap_or_default()});
        api.apply(object, json!({"metadata": metadata, "data": data})).await?;
        tracing::info!(%object, "published");
    }
    ensure!(fits, "it is {} KiB, more than {object} can hold; `pupca sync` has no such limit", crl.len() >> 10);
    Ok(())
}
