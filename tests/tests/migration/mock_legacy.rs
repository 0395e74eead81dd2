//! The two public routes of a legacy CA, over HTTPS on loopback.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;
use std::time::Duration;

use pupca_tests::fixtures::{Cadir, Leaf};
use pupca_tests::{CA, Pupca};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

#[derive(Clone, Copy, PartialEq)]
pub enum Health {
    Up,
    /// Reads each request and never answers.
    Hanging,
    /// Answers 500.
    Broken,
}

pub struct State {
    pub cadir: Cadir,
    pub health: Health,
    /// The path of every request so far.
    pub requests: Vec<String>,
}

pub struct MockLegacy {
    pub port: u16,
    state: Arc<Mutex<State>>,
}

impl MockLegacy {
    pub fn start() -> Self {
        let cadir = Cadir::two_tier();
        let identity = cadir.chain[0].issue(Leaf::new("localhost").serial(9000));
        let config = ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![identity.cert.der.into()], identity.key.der().to_vec().try_into().unwrap());
        let config = Arc::new(config.unwrap());
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let state = Arc::new(Mutex::new(State { cadir, health: Health::Up, requests: Vec::new() }));
        let mock = Self { port: listener.local_addr().unwrap().port(), state: state.clone() };
        thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let (config, state) = (config.clone(), state.clone());
                thread::spawn(move || serve(socket, config, &state));
            }
        });
        mock
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// A pupca that watches this server.
    pub fn watcher(&self, autosign: &str) -> Pupca {
        let bundle = self.state().cadir.bundle();
        watcher(self.port, &bundle, autosign)
    }
}

pub fn watcher(port: u16, bundle: &str, autosign: &str) -> Pupca {
    let pupca = Pupca::empty();
    pupca.cli(&["init", "--key-type", "p256"]).success();
    let (url, bundle) = (format!("https://localhost:{port}"), pupca.file("legacy.pem", bundle));
    pupca.serving(&["--autosign", autosign, "--legacy-url", &url, "--legacy-ca", &bundle])
}

fn serve(socket: TcpStream, config: Arc<ServerConfig>, state: &Mutex<State>) -> io::Result<()> {
    let mut stream = BufReader::new(StreamOwned::new(ServerConnection::new(config).unwrap(), socket));
    let mut head = String::new();
    while stream.read_line(&mut head)? > 2 {}
    let path = head.split([' ', '?']).nth(1).unwrap_or_default();
    let Some((status, body)) = state.lock().unwrap().answer(path) else {
        while state.lock().unwrap().health == Health::Hanging {
            thread::sleep(Duration::from_millis(50));
        }
        return Ok(());
    };
    let stream = stream.get_mut();
    write!(stream, "HTTP/1.1 {status} -\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}", body.len())?;
    stream.conn.send_close_notify();
    stream.flush()
}

impl State {
    fn answer(&mut self, path: &str) -> Option<(u16, String)> {
        self.requests.push(path.to_owned());
        let found = match path.strip_prefix(CA).and_then(|route| route.rsplit_once('/')) {
            Some(("/certificate_revocation_list", "ca")) => Some(self.cadir.crl_chain()),
            Some(("/certificate", "ca")) => Some(self.cadir.bundle()),
            Some(("/certificate", name)) => self.cadir.certificate(name).map(|cert| cert.pem()),
            _ => None,
        };
        match self.health {
            Health::Up => Some(found.map_or((404, "Could not find it".into()), |body| (200, body))),
            Health::Broken => Some((500, "Internal Server Error".into())),
            Health::Hanging => None,
        }
    }
}
