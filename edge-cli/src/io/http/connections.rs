//! Accepting connections, and closing those that are of no use. `axum::serve` would keep every one
//! for good.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::Router;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use tokio_io_timeout::TimeoutStream;

/// How long a connection may wait for its next request. Clients' pools keep one for up to 90
/// seconds, and a request that is sent just as the server closes would fail, so the client must be
/// the one to close.
const IDLE: Duration = Duration::from_secs(120);
/// How long that is once the process has run out of file descriptors.
const IDLE_WHEN_CROWDED: Duration = Duration::from_secs(5);
/// How long a client may take none of a reply.
const WRITE_PATIENCE: Duration = Duration::from_secs(60);
const ACCEPT_RETRY: Duration = Duration::from_millis(50);
const BUFFER_BYTES: usize = 64 << 10;

pub async fn accept_all(listener: std::net::TcpListener, routes: Router) -> Result<()> {
    listener.set_nonblocking(true)?;
    let listener = TcpListener::from_std(listener)?;
    let crowded = Arc::new(Notify::new());
    loop {
        match listener.accept().await {
            Ok((stream, _)) => {
                tokio::spawn(serve(stream, routes.clone(), Arc::clone(&crowded)));
            }
            // Most likely there is no descriptor left, until some connection is closed.
            Err(_) => {
                crowded.notify_waiters();
                sleep(ACCEPT_RETRY).await;
            }
        }
    }
}

async fn serve(stream: TcpStream, routes: Router, crowded: Arc<Notify>) {
    let mut stream = TimeoutStream::new(stream);
    stream.set_write_timeout(Some(WRITE_PATIENCE));

    // A request holds a clone of this while it is being answered.
    let in_use = Arc::new(());
    let routes = TowerToHyperService::new(routes);
    let service = service_fn(|request| {
        let mark = Arc::clone(&in_use);
        let response = routes.call(request);
        async move {
            let _mark = mark;
            response.await
        }
    });
    let mut server = http1::Builder::new();
    server
        .timer(TokioTimer::new())
        .header_read_timeout(IDLE)
        .max_buf_size(BUFFER_BYTES);
    let mut connection = pin!(server.serve_connection(TokioIo::new(Box::pin(stream)), service));

    // A client that leaves mid-request is no fault of ours, so the connection's outcome is not
    // read.
    tokio::select! {
        _ = &mut connection => return,
        () = crowded.notified() => {}
    }
    while timeout(IDLE_WHEN_CROWDED, &mut connection).await.is_err() {
        if Arc::strong_count(&in_use) == 1 {
            return;
        }
    }
}
