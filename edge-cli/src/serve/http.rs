//! Serving a site from memory, on loopback. No request reaches the disk.

use std::convert::Infallible;
use std::net::{Ipv4Addr, TcpListener};
use std::time::Duration;

use anyhow::{Result, anyhow};
use http_body_util::Full;
use hyper::body::{Bytes, Incoming};
use hyper::header::{CACHE_CONTROL, CONTENT_TYPE, HOST, X_CONTENT_TYPE_OPTIONS};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response};
use hyper_util::rt::{TokioIo, TokioTimer};

use super::site::Files;

/// A client that asks for nothing is dropped after this, and so gives its descriptor back.
const IDLE: Duration = Duration::from_secs(5);

pub struct Server(TcpListener);

impl Server {
    pub fn bind(port: u16) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port));
        listener.map(Self).map_err(|error| anyhow!("cannot listen on port {port}: {error}; choose another with --port"))
    }

    pub fn url(&self) -> Result<String> {
        Ok(format!("http://{}/", self.0.local_addr()?))
    }

    pub fn serve(self, files: Files) -> Result<()> {
        let files: &'static Files = Box::leak(Box::new(files));
        self.0.set_nonblocking(true)?;
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            let listener = tokio::net::TcpListener::from_std(self.0)?;
            loop {
                // Out of descriptors, most likely, until some client leaves or is dropped.
                let Ok((stream, _)) = listener.accept().await else {
                    tokio::time::sleep(Duration::from_millis(50)).await;
                    continue;
                };
                let service =
                    service_fn(move |request| std::future::ready(Ok::<_, Infallible>(answer(&request, files))));
                let mut server = http1::Builder::new();
                server.timer(TokioTimer::new()).header_read_timeout(IDLE);
                // A visitor who leaves mid-download is no fault of ours, so the outcome is not read.
                tokio::spawn(server.serve_connection(TokioIo::new(stream), service));
            }
        })
    }
}

fn answer(request: &Request<Incoming>, files: &'static Files) -> Response<Full<Bytes>> {
    let path = request.uri().path().strip_prefix('/');
    let found = path.and_then(|path| files.get_key_value(if path.is_empty() { "index.html" } else { path }));
    let (status, name, body): (u16, &str, &[u8]) = match found {
        _ if !is_for_loopback(request) => (403, "", b"Use localhost or 127.0.0.1\n"),
        _ if !matches!(*request.method(), Method::GET | Method::HEAD) => (405, "", b"Only GET and HEAD\n"),
        None => (404, "", b"Not found\n"),
        Some((name, bytes)) => (200, name, bytes),
    };
    let response = Response::builder().status(status).header(CONTENT_TYPE, media_type(name));
    let response = response.header(X_CONTENT_TYPE_OPTIONS, "nosniff").header(CACHE_CONTROL, "no-cache");
    response.body(body.into()).expect("the status and the headers are valid")
}

/// Another site could point its own name at 127.0.0.1, and so read a private head.
fn is_for_loopback(request: &Request<Incoming>) -> bool {
    let host = request.headers().get(HOST).and_then(|host| host.to_str().ok());
    let address = host.and_then(|host| url::Url::parse(&format!("http://{host}")).ok());
    address.is_some_and(|address| matches!(address.host_str(), Some("localhost" | "127.0.0.1" | "[::1]")))
}

fn media_type(name: &str) -> &'static str {
    match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css",
        Some("js") => "text/javascript",
        Some("json") => "application/json",
        Some("svg") => "image/svg+xml",
        Some("jpg") => "image/jpeg",
        Some("bin") => "application/octet-stream",
        _ => "text/plain",
    }
}
