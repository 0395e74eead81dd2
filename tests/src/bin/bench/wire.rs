//! Connections as an agent makes them: a full TLS 1.3 handshake with X25519 every time, and a clean close.

use std::io::{self, BufReader, Read, Write};
use std::net::TcpStream;
use std::sync::Arc;

use certs_fixtures::{Cert, Identity};
use pupca_tests::{CA, Call, Connection, PATIENCE, Response};
use rustls::client::Resumption;
use rustls::crypto::{CryptoProvider, aws_lc_rs};
use rustls::pki_types::PrivateKeyDer;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

pub const CRL: &str = "certificate_revocation_list/ca";

#[derive(Clone)]
pub struct Dialler(Arc<ClientConfig>);

impl Dialler {
    pub fn new(signing_ca: &Cert, identity: Option<Identity>) -> Self {
        let provider = CryptoProvider { kx_groups: vec![aws_lc_rs::kx_group::X25519], ..aws_lc_rs::default_provider() };
        let mut roots = RootCertStore::empty();
        roots.add(signing_ca.der.clone().into()).expect("a CA certificate");
        let builder = ClientConfig::builder_with_provider(provider.into());
        let builder = builder.with_protocol_versions(&[&rustls::version::TLS13]).expect("TLS 1.3");
        let builder = builder.with_root_certificates(roots);
        let mut config = match identity {
            None => builder.with_no_client_auth(),
            Some(Identity { cert, key }) => {
                let key = PrivateKeyDer::try_from(key.der().to_vec()).expect("a private key");
                builder.with_client_auth_cert(vec![cert.der.into()], key).expect("a client certificate")
            }
        };
        config.resumption = Resumption::disabled();
        Self(config.into())
    }

    pub fn session(&self) -> ClientConnection {
        ClientConnection::new(self.0.clone(), "localhost".try_into().expect("a DNS name")).expect("a session")
    }

    #[track_caller]
    pub fn connect(&self, port: u16) -> Connection {
        self.try_connect(port).expect("a TLS connection")
    }

    pub fn try_connect(&self, port: u16) -> io::Result<Connection> {
        let mut socket = TcpStream::connect(("127.0.0.1", port))?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(PATIENCE))?;
        let mut session = self.session();
        while session.is_handshaking() {
            session.complete_io(&mut socket)?;
        }
        let stream = Box::new(Tls(StreamOwned::new(session, socket)));
        Ok(Connection { stream: BufReader::new(stream), server_cert: None, resumed: false })
    }
}

/// A GET below the CA's prefix.
pub fn get(route: &str) -> Call {
    Call::new("GET", &format!("{CA}/{route}"))
}

/// Sends a call, and asserts the status of its answer.
#[track_caller]
pub fn ask(connection: &mut Connection, call: &Call, status: u16) -> Response {
    connection.send(call).unwrap_or_else(|error| panic!("{} {}: {error}", call.method, call.path)).expect(status)
}

struct Tls(StreamOwned<ClientConnection, TcpStream>);

impl Read for Tls {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

impl Write for Tls {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl Drop for Tls {
    fn drop(&mut self) {
        self.0.conn.send_close_notify();
        // The server may have closed first.
        let _ = self.0.conn.write_tls(&mut self.0.sock);
    }
}
