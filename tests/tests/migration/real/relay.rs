//! A loopback port that leads to a server, so that one node can lose the server without a JVM being restarted.

use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{io, thread};

pub struct Relay {
    pub port: u16,
    up: Arc<AtomicBool>,
}

impl Relay {
    pub fn to(server: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Self { port: listener.local_addr().unwrap().port(), up: Arc::new(true.into()) };
        let up = relay.up.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten().filter(|_| up.load(Ordering::SeqCst)) {
                let server = TcpStream::connect(("127.0.0.1", server)).unwrap();
                pipe(client.try_clone().unwrap(), server.try_clone().unwrap());
                pipe(server, client);
            }
        });
        relay
    }

    /// While it is down, it hangs up on every connection.
    pub fn set_up(&self, up: bool) {
        self.up.store(up, Ordering::SeqCst);
    }
}

fn pipe(mut from: TcpStream, mut to: TcpStream) {
    thread::spawn(move || {
        let _ = to.set_nodelay(true).and_then(|()| io::copy(&mut from, &mut to));
        let _ = to.shutdown(Shutdown::Write);
    });
}
