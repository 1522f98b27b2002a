//! A web server on loopback.

use std::net::{Ipv4Addr, TcpListener};
use std::time::Duration;

use anyhow::{Result, anyhow};
use http_body_util::{BodyExt, Full, Limited};
pub use hyper::body::Bytes;
use hyper::body::Incoming;
use hyper::header::{CACHE_CONTROL, CONTENT_TYPE, HOST, ORIGIN, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response};
use hyper_util::rt::{TokioIo, TokioTimer};

/// A client that asks for nothing is dropped after this, and so gives its descriptor back.
const IDLE: Duration = Duration::from_secs(5);

const LARGEST_BODY: usize = 4 << 20;

/// A status, a file name whose ending gives the type, and a body.
pub struct Reply(pub u16, pub &'static str, pub Bytes);

impl Reply {
    pub fn refusal(status: u16, text: impl Into<String>) -> Self {
        Self(status, "", (text.into() + "\n").into())
    }
}

type Answer = dyn Fn(&Request<Bytes>) -> Reply + Send + Sync;

pub struct Server(TcpListener);

impl Server {
    pub fn bind(port: u16) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port));
        listener.map(Self).map_err(|error| anyhow!("cannot listen on port {port}: {error}; choose another with --port"))
    }

    pub fn url(&self) -> Result<String> {
        Ok(format!("http://{}/", self.0.local_addr()?))
    }

    /// `answer` may block, and gets no request that another site's page could have made to change something.
    pub fn serve(self, answer: impl Fn(&Request<Bytes>) -> Reply + Send + Sync + 'static) -> Result<()> {
        let answer: &'static Answer = Box::leak(Box::new(answer));
        self.0.set_nonblocking(true)?;
        tokio::runtime::Builder::new_current_thread().max_blocking_threads(8).enable_all().build()?.block_on(async {
            let listener = tokio::net::TcpListener::from_std(self.0)?;
            loop {
                // Out of descriptors, most likely, until some client leaves or is dropped.
                let Ok((stream, _)) = listener.accept().await else {
                    tokio::time::sleep(Duration::from_millis(50)).await;
                    continue;
                };
                let service = service_fn(move |request| respond(request, answer));
                let mut server = http1::Builder::new();
                server.timer(TokioTimer::new()).header_read_timeout(IDLE);
                // A visitor who leaves mid-download is no fault of ours, so the outcome is not read.
                tokio::spawn(server.serve_connection(TokioIo::new(stream), service));
            }
        })
    }
}

async fn respond(request: Request<Incoming>, answer: &'static Answer) -> Result<Response<Full<Bytes>>> {
    let Reply(status, name, body) = if let Some(cause) = objection(&request) {
        Reply::refusal(403, cause)
    } else {
        let (head, body) = request.into_parts();
        match tokio::time::timeout(IDLE, Limited::new(body, LARGEST_BODY).collect()).await? {
            Ok(body) => {
                tokio::task::spawn_blocking(move || answer(&Request::from_parts(head, body.to_bytes()))).await?
            }
            Err(_) => Reply::refusal(413, "The request is too large"),
        }
    };
    let response = Response::builder().status(status).header(CONTENT_TYPE, media_type(name));
    let response = response.header(X_CONTENT_TYPE_OPTIONS, "nosniff").header(REFERRER_POLICY, "same-origin");
    Ok(response.header(CACHE_CONTROL, "no-cache").body(body.into())?)
}

fn objection(request: &Request<Incoming>) -> Option<&'static str> {
    let header = |name| request.headers().get(name).and_then(|value| value.to_str().ok());
    let own = format!("http://{}", header(HOST).unwrap_or_default());
    // Another site could point its own name at 127.0.0.1, and so read a private head.
    if !url::Url::parse(&own).is_ok_and(|own| matches!(own.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"))) {
        return Some("Use localhost or 127.0.0.1");
    }
    (request.method() == Method::POST && header(ORIGIN) != Some(&own))
        .then_some("Only this server's own page may do that")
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
