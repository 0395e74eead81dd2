//! The Puppet CA's routes, which work the same against pupca and Puppet Server.

use certs_fixtures::{Cert, Crl, Identity, Request};
use serde_json::json;

use crate::{Call, Client, Response};

/// The prefix of every Puppet CA route.
pub const CA: &str = "/puppet-ca/v1";

impl Call {
    /// The upload of a request, whose body may be anything.
    pub fn submit(name: &str, body: impl Into<Vec<u8>>) -> Self {
        Self::new("PUT", &format!("{CA}/certificate_request/{name}")).body("text/plain", body)
    }
}

impl Client {
    /// Submits a name or a [`Request`], and asserts that it is signed at once.
    #[track_caller]
    pub fn enrol(&self, request: impl Into<Request>) -> Identity {
        let request = request.into();
        self.submit(&request).expect(200);
        self.collect(&request)
    }

    #[track_caller]
    pub fn submit(&self, request: &Request) -> Response {
        self.send(&Call::submit(&request.name, request.pem()))
    }

    /// Downloads the certificate for a request, and asserts that it is for that key.
    #[track_caller]
    pub fn collect(&self, request: &Request) -> Identity {
        let Some(cert) = self.certificate(&request.name) else { panic!("{} is not signed", request.name) };
        assert!(cert.is_for(&request.key), "{cert:?} is for another key");
        Identity { cert, key: request.key.clone() }
    }

    #[track_caller]
    pub fn certificate(&self, name: &str) -> Option<Cert> {
        self.find(&format!("{CA}/certificate/{name}")).as_deref().map(Cert::from_pem)
    }

    /// The PEM of the name's pending request.
    #[track_caller]
    pub fn pending(&self, name: &str) -> Option<String> {
        self.find(&format!("{CA}/certificate_request/{name}"))
    }

    #[track_caller]
    pub fn bundle(&self) -> String {
        self.get(&format!("{CA}/certificate/ca")).expect(200).text()
    }

    #[track_caller]
    pub fn crl_chain(&self) -> String {
        self.get(&format!("{CA}/certificate_revocation_list/ca")).expect(200).text()
    }

    /// The signing CA's CRL.
    #[track_caller]
    pub fn crl(&self) -> Crl {
        Crl::from_pem(&self.crl_chain())
    }

    /// Asks for `signed` or `revoked`.
    #[track_caller]
    pub fn set_state(&self, name: &str, state: &str) -> Response {
        self.put_json(&format!("{CA}/certificate_status/{name}"), json!({"desired_state": state}))
    }

    #[track_caller]
    pub fn status(&self, name: &str) -> Response {
        self.get(&format!("{CA}/certificate_status/{name}"))
    }

    /// `requested`, `signed` or `revoked`.
    #[track_caller]
    pub fn state(&self, name: &str) -> String {
        self.status(name).expect(200).json()["state"].as_str().expect("a state").to_owned()
    }

    /// A GET below the CA's prefix, from an agent whose own copy dates from `time`.
    #[track_caller]
    pub fn get_if_modified(&self, route: &str, time: i64) -> Response {
        let date = httpdate::fmt_http_date(std::time::UNIX_EPOCH + std::time::Duration::from_secs(time as u64));
        self.send(&Call::new("GET", &format!("{CA}/{route}")).header("If-Modified-Since", &date))
    }

    /// Whether the CA accepts the client's certificate, by the one route that needs nothing more.
    #[track_caller]
    pub fn is_accepted(&self) -> bool {
        let response = self.get(&format!("{CA}/expirations"));
        assert!([200, 403].contains(&response.status), "{response:?}");
        response.status == 200
    }

    #[track_caller]
    pub fn renew(&self) -> Response {
        self.send(&Call::new("POST", &format!("{CA}/certificate_renewal")))
    }

    #[track_caller]
    fn find(&self, path: &str) -> Option<String> {
        let response = self.get(path);
        if response.status == 404 { None } else { Some(response.expect(200).text()) }
    }
}
