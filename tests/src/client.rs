//! A blocking HTTP client that sends exactly what it is told to, on loopback or a Unix socket.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::Arc;

use certs_fixtures::{Cert, Identity};
use rustls::{ClientConfig, ClientConnection, StreamOwned};
use serde_json::Value;

use crate::{PATIENCE, tls};

/// Opens a connection for each call. TLS sessions are resumed between calls of one client and its clones.
#[derive(Clone)]
pub struct Client {
    target: Target,
    settings: tls::Settings,
    config: Arc<ClientConfig>,
}

#[derive(Clone)]
enum Target {
    Tls(u16),
    Plain(u16),
    Socket(PathBuf),
}

impl Client {
    /// Anonymous HTTPS to `localhost`, without verifying the server.
    pub fn https(port: u16) -> Self {
        Self::new(Target::Tls(port), tls::Settings::default())
    }

    pub fn http(port: u16) -> Self {
        Self::new(Target::Plain(port), tls::Settings::default())
    }

    pub fn unix(socket: impl Into<PathBuf>) -> Self {
        Self::new(Target::Socket(socket.into()), tls::Settings::default())
    }

    /// Presents this certificate, whatever is wrong with it.
    pub fn presenting(&self, identity: &Identity) -> Self {
        self.with(|settings| settings.identity = Some(identity.clone()))
    }

    /// Verifies the server's chain and name as of `time`.
    pub fn trusting(&self, bundle: &str, time: i64) -> Self {
        self.with(|settings| settings.trust = Some((bundle.to_owned(), time)))
    }

    pub fn tls12_only(&self) -> Self {
        self.with(|settings| settings.tls12_only = true)
    }

    /// Offers only RSA signatures.
    pub fn rsa_only(&self) -> Self {
        self.with(|settings| settings.rsa_only = true)
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Response {
        self.send(&Call::new("GET", path))
    }

    #[track_caller]
    pub fn delete(&self, path: &str) -> Response {
        self.send(&Call::new("DELETE", path))
    }

    #[track_caller]
    pub fn put_json(&self, path: &str, body: Value) -> Response {
        self.send(&Call::new("PUT", path).json(body))
    }

    #[track_caller]
    pub fn post_json(&self, path: &str, body: Value) -> Response {
        self.send(&Call::new("POST", path).json(body))
    }

    #[track_caller]
    pub fn send(&self, call: &Call) -> Response {
        match self.try_send(call) {
            Ok(response) => response,
            Err(error) => panic!("{} {}: {error}", call.method, call.path),
        }
    }

    pub fn try_send(&self, call: &Call) -> io::Result<Response> {
        self.connect()?.send(call)
    }

    /// A connection to keep alive, with its handshake done.
    pub fn connect(&self) -> io::Result<Connection> {
        let tcp = |port| -> io::Result<TcpStream> {
            let stream = TcpStream::connect(("127.0.0.1", port))?;
            stream.set_nodelay(true)?;
            stream.set_read_timeout(Some(PATIENCE))?;
            Ok(stream)
        };
        let (mut server_cert, mut resumed) = (None, false);
        let stream: Box<dyn Stream> = match &self.target {
            Target::Plain(port) => Box::new(tcp(*port)?),
            Target::Socket(path) => {
                let stream = UnixStream::connect(path)?;
                stream.set_read_timeout(Some(PATIENCE))?;
                Box::new(stream)
            }
            Target::Tls(port) => {
                let name = "localhost".try_into().expect("a DNS name");
                let mut session = ClientConnection::new(self.config.clone(), name).map_err(io::Error::other)?;
                let mut socket = tcp(*port)?;
                while session.is_handshaking() {
                    session.complete_io(&mut socket)?;
                }
                server_cert = session.peer_certificates().map(|chain| Cert::from_der(chain[0].to_vec()));
                resumed = session.handshake_kind() == Some(rustls::HandshakeKind::Resumed);
                Box::new(StreamOwned::new(session, socket))
            }
        };
        Ok(Connection { stream: BufReader::new(stream), server_cert, resumed })
    }

    fn new(target: Target, settings: tls::Settings) -> Self {
        Self { target, config: settings.config(), settings }
    }

    fn with(&self, change: impl FnOnce(&mut tls::Settings)) -> Self {
        let mut settings = self.settings.clone();
        change(&mut settings);
        Self::new(self.target.clone(), settings)
    }
}

/// An HTTP request. The path is sent as written.
#[derive(Clone, Debug)]
pub struct Call {
    pub method: String,
    pub path: String,
    headers: String,
    body: Vec<u8>,
}

impl Call {
    pub fn new(method: &str, path: &str) -> Self {
        Self { method: method.to_owned(), path: path.to_owned(), headers: String::new(), body: Vec::new() }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers += &format!("{name}: {value}\r\n");
        self
    }

    pub fn body(self, content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        Self { body: body.into(), ..self.header("Content-Type", content_type) }
    }

    pub fn json(self, body: Value) -> Self {
        self.body("application/json", body.to_string())
    }

    fn bytes(&self) -> Vec<u8> {
        let Self { method, path, headers, body } = self;
        let mut head = format!("{method} {path} HTTP/1.1\r\n{headers}");
        if !headers.to_lowercase().lines().any(|line| line.starts_with("host:")) {
            head += "Host: localhost\r\n";
        }
        if !body.is_empty() || ["PUT", "POST"].contains(&method.as_str()) {
            head += &format!("Content-Length: {}\r\n", body.len());
        }
        [head.as_bytes(), b"\r\n", body].concat()
    }
}

pub trait Stream: Read + Write + Send {}
impl<T: Read + Write + Send> Stream for T {}

pub struct Connection {
    /// For tests that write or read raw bytes.
    pub stream: BufReader<Box<dyn Stream>>,
    pub server_cert: Option<Cert>,
    pub resumed: bool,
}

impl Connection {
    pub fn send(&mut self, call: &Call) -> io::Result<Response> {
        // A server may refuse a large body and close before all of it is sent; its answer still counts.
        let sent = self.write(&call.bytes());
        self.receive(call.method == "HEAD").or_else(|error| sent.and(Err(error)))
    }

    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.stream.get_mut().write_all(bytes)?;
        self.stream.get_mut().flush()
    }

    pub fn receive(&mut self, head_only: bool) -> io::Result<Response> {
        let status_line = self.line()?;
        let status = status_line.split(' ').nth(1).and_then(|code| code.parse().ok());
        let status = status.ok_or_else(|| io::Error::other(format!("not HTTP: {status_line:?}")))?;
        let mut response = Response { status, headers: Vec::new(), body: Vec::new() };
        while let Some((name, value)) = self.line()?.split_once(':') {
            response.headers.push((name.to_lowercase(), value.trim().to_owned()));
        }
        if head_only || status == 204 || status == 304 {
            return Ok(response);
        }
        if response.header("transfer-encoding") == Some("chunked") {
            loop {
                let size = usize::from_str_radix(&self.line()?, 16).map_err(io::Error::other)?;
                self.append(size, &mut response.body)?;
                self.line()?;
                if size == 0 {
                    break;
                }
            }
        } else if let Some(length) = response.header("content-length") {
            self.append(length.parse().map_err(io::Error::other)?, &mut response.body)?;
        } else {
            self.stream.read_to_end(&mut response.body)?;
        }
        Ok(response)
    }

    fn append(&mut self, size: usize, body: &mut Vec<u8>) -> io::Result<()> {
        let start = body.len();
        body.resize(start + size, 0);
        self.stream.read_exact(&mut body[start..])
    }

    fn line(&mut self) -> io::Result<String> {
        let mut line = String::new();
        self.stream.read_line(&mut line)?;
        line.strip_suffix("\r\n").map(str::to_owned).ok_or_else(|| io::ErrorKind::UnexpectedEof.into())
    }
}

#[derive(Clone)]
pub struct Response {
    pub status: u16,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Response {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(each, _)| each.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_else(|error| panic!("{error} in {self:?}"))
    }

    /// Asserts the status.
    #[track_caller]
    pub fn expect(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{self:?}");
        self
    }

    /// Asserts that the body holds `fragment`.
    #[track_caller]
    pub fn says(self, fragment: &str) -> Self {
        assert!(self.text().contains(fragment), "no {fragment:?} in {self:?}");
        self
    }
}

impl std::fmt::Debug for Response {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {:?}", self.status, self.text())
    }
}
