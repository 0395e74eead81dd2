//! Accepting connections, bounding what they may hold, and letting them finish when the server stops.

use super::{App, ops::Ops};
use crate::authority::Peer;
use axum::http::{HeaderValue, header};
use axum::{body::Body, extract::Request, response::Response};
use http_body_util::BodyExt;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket, TcpStream, UnixListener};
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

/// Open connections on one listener. Further ones wait in the kernel's queue, where they cost no memory of ours.
const MAX_CONNECTIONS: usize = 1024;
/// The kernel lowers this to `net.core.somaxconn`.
const BACKLOG: u32 = 65_535;
/// The most that a request's line and headers may take.
const MAX_HEADERS: usize = 32 << 10;
/// How long a connection may take over its handshake and first request, and then over each later one.
const FIRST_PATIENCE: Duration = Duration::from_secs(10);
const IDLE_PATIENCE: Duration = Duration::from_secs(30);
/// The same while others wait for a place. Agents reuse a connection for up to 4 seconds.
const CROWDED_PATIENCE: Duration = Duration::from_secs(5);
/// The same while the server stops.
const CLOSING_PATIENCE: Duration = Duration::from_millis(300);

/// The connections of all listeners.
#[derive(Clone, Default)]
pub struct Connections {
    closing: CancellationToken,
    tasks: TaskTracker,
}

/// What a connection is doing.
#[derive(Clone, Copy)]
enum Phase {
    Opening,
    /// We owe it an answer.
    Working,
    Waiting(Instant),
}

/// One connection's claim on its listener.
struct Visit {
    opened: Instant,
    phase: Mutex<Phase>,
    places: Arc<Semaphore>,
}

type Activity = Arc<Visit>;

impl Visit {
    fn is_crowded(&self) -> bool {
        self.places.available_permits() == 0
    }

    /// Whether it has had its turn while others wait.
    fn must_make_room(&self) -> bool {
        self.is_crowded() && self.opened.elapsed() >= CROWDED_PATIENCE
    }
}

pub fn bind(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    // Accepted connections inherit this.
    socket.set_nodelay(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// Speaks HTTP/1 on a stream until either side is done.
async fn converse<F: Future<Output = Response>>(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    activity: &Activity,
    stopping: &CancellationToken,
    handle: impl Fn(Request<Body>) -> F,
) {
    let service = hyper::service::service_fn(|request: Request<hyper::body::Incoming>| {
        *activity.phase.lock() = Phase::Working;
        let answer = handle(request.map(Body::new));
        async {
            let (mut response, activity) = (answer.await, activity.clone());
            if stopping.is_cancelled() || activity.must_make_room() {
                response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
            }
            let progress = move || *activity.phase.lock() = Phase::Waiting(Instant::now());
            progress();
            let is_streamed = hyper::body::Body::size_hint(response.body()).exact().is_none();
            let watched = |body: Body| Body::new(body.map_frame(move |frame| (progress(), frame).1));
            Ok::<_, Infallible>(if is_streamed { response.map(watched) } else { response })
        }
    });
    let mut http = hyper::server::conn::http1::Builder::new();
    // Shell clients end their side once they have sent the request, and match headers by case.
    http.half_close(true).title_case_headers(true).max_buf_size(MAX_HEADERS).header_read_timeout(None);
    _ = http.serve_connection(TokioIo::new(stream), service).await;
}

/// Closing with input unread would reset the connection, and the client might lose the answer that tells it why.
async fn linger(stream: &mut TcpStream) {
    let mut unread = stream.take(64 << 20);
    if !matches!(timeout(Duration::from_secs(1), unread.read_u8()).await, Ok(Ok(_))) {
        return;
    }
    _ = timeout(Duration::from_secs(2), tokio::io::copy(&mut unread, &mut tokio::io::sink())).await;
}

impl Connections {
    /// Returns when a connection has kept us waiting too long.
    async fn watchdog(&self, activity: &Activity) {
        loop {
            let (since, patience) = match *activity.phase.lock() {
                Phase::Opening => (activity.opened, FIRST_PATIENCE),
                Phase::Waiting(since) => (since, IDLE_PATIENCE),
                Phase::Working => (Instant::now(), IDLE_PATIENCE),
            };
            let closing = self.closing.is_cancelled();
            let patience = match activity.is_crowded() {
                _ if closing => CLOSING_PATIENCE,
                true => CROWDED_PATIENCE,
                false => patience,
            };
            if since.elapsed() >= patience {
                return;
            }
            let look_again = (since + CROWDED_PATIENCE).max(Instant::now() + Duration::from_secs(1));
            tokio::select! {
                () = sleep_until(look_again.min(since + patience)) => {}
                () = self.closing.cancelled(), if !closing => {}
            }
        }
    }

    fn listen<S, A, F>(
        &self,
        accept: impl Fn() -> A + Send + 'static,
        serve: impl Fn(S, Activity) -> F + Send + 'static,
    ) where
        A: Future<Output = std::io::Result<S>> + Send,
        F: Future<Output = ()> + Send + 'static,
        S: Send,
    {
        let (this, places) = (self.clone(), Arc::new(Semaphore::new(MAX_CONNECTIONS)));
        self.tasks.spawn(async move {
            loop {
                let (waiting, accepting) = (places.clone().acquire_owned(), accept());
                // Connections that the kernel has already taken are served before the listener closes.
                let (place, accepted) = tokio::select! {
                    biased;
                    next = async { (waiting.await, accepting.await) } => next,
                    () = this.closing.cancelled() => return,
                };
                let Ok(stream) = accepted.inspect_err(|error| tracing::debug!("cannot accept a connection: {error}"))
                else {
                    sleep(Duration::from_millis(20)).await;
                    continue;
                };
                let activity =
                    Arc::new(Visit { opened: Instant::now(), phase: Phase::Opening.into(), places: places.clone() });
                let (serving, watcher) = (Box::pin(serve(stream, activity.clone())), this.clone());
                this.tasks.spawn(async move {
                    let _place = place;
                    tokio::select! { biased; () = serving => {}, () = watcher.watchdog(&activity) => {} }
                });
                // A flood of new connections takes turns with those that are being served.
                tokio::task::yield_now().await;
            }
        });
    }

    fn listen_tcp<F: Future<Output = ()> + Send + 'static>(
        &self,
        listener: TcpListener,
        serve: impl Fn(TcpStream, Activity) -> F + Send + 'static,
    ) {
        let listener = Arc::new(listener);
        let accept = move || {
            let listener = listener.clone();
            async move { Ok(listener.accept().await?.0) }
        };
        self.listen(accept, serve);
    }

    pub fn serve_tls(&self, listener: TcpListener, config: Arc<rustls::ServerConfig>, app: Arc<App>) {
        let acceptor = TlsAcceptor::from(config);
        self.listen_tcp(listener, move |mut tcp, activity| {
            let (acceptor, app) = (acceptor.clone(), app.clone());
            async move {
                let Ok(stream) = acceptor.accept(&mut tcp).await else { return };
                let presented = stream.get_ref().1.peer_certificates().and_then(<[_]>::first);
                let peer =
                    Arc::new(presented.map_or(Peer::Anonymous, |leaf| Peer::Presented(leaf.to_vec(), OnceLock::new())));
                converse(stream, &activity, &app.stopping, |request| app.handle(peer.clone(), request)).await;
                linger(&mut tcp).await;
            }
        });
    }

    pub fn serve_admin(&self, listener: UnixListener, app: Arc<App>) {
        let listener = Arc::new(listener);
        let accept = move || {
            let listener = listener.clone();
            async move { Ok(listener.accept().await?.0) }
        };
        self.listen(accept, move |stream, activity| {
            let (app, peer) = (app.clone(), Arc::new(Peer::Local));
            async move { converse(stream, &activity, &app.stopping, |request| app.handle(peer.clone(), request)).await }
        });
    }

    /// Serves plain HTTP with any handler.
    pub fn serve_plain<F>(
        &self,
        listener: TcpListener,
        handle: impl Fn(Request<Body>) -> F + Clone + Send + Sync + 'static,
    ) where
        F: Future<Output = Response> + Send,
    {
        let closing = self.closing.clone();
        self.listen_tcp(listener, move |stream, activity| {
            let (handle, closing) = (handle.clone(), closing.clone());
            async move { converse(stream, &activity, &closing, handle).await }
        });
    }

    pub fn serve_ops(&self, listener: TcpListener, app: Arc<App>) {
        let ops = Arc::new(Ops::new(app));
        self.serve_plain(listener, move |request| ops.clone().handle(request));
    }

    /// Stops accepting, and waits for the requests under way. False if some took longer than `patience`.
    pub async fn close(&self, patience: Duration) -> bool {
        self.closing.cancel();
        self.tasks.close();
        timeout(patience, self.tasks.wait()).await.is_ok()
    }
}
