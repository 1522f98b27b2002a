//! A web server whose memory and patience have bounds.

use std::net::{SocketAddr, TcpListener};
use std::time::Duration;

use anyhow::{Result, anyhow};
use http_body_util::{BodyExt, Full};
pub use hyper::body::Bytes;
use hyper::body::{Body, Incoming};
use hyper::header::{self, HeaderMap};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, timeout, timeout_at};
use tokio_io_timeout::TimeoutStream;

/// A client that sends nothing is dropped after this, and so gives its descriptor back.
const IDLE: Duration = Duration::from_secs(5);
/// In bytes a second.
const SLOWEST_UPLOAD: f64 = 50e3;
/// For a client to take any of a reply, or to finish sending what was refused.
const PATIENCE: Duration = Duration::from_secs(60);
const CONNECTION_BUFFER: usize = 64 << 10;

/// The bytes of all the bodies that are held.
static BODIES: Semaphore = Semaphore::const_new(128 << 20);

/// A status, a file name whose ending gives the type, and a body.
pub struct Reply(pub u16, pub &'static str, pub Bytes);

impl Reply {
    pub fn text(status: u16, text: impl Into<String>) -> Self {
        Self(status, "", (text.into() + "\n").into())
    }
}

/// A status, and its cause.
pub struct Refusal(pub u16, pub String);

impl Refusal {
    pub fn new(status: u16, cause: impl ToString) -> Self {
        Self(status, cause.to_string())
    }

    pub fn busy() -> Self {
        Self::new(503, "The server is busy; try again shortly")
    }
}

pub trait Service: Send + Sync + 'static {
    const LARGEST_BODY: usize;

    /// It may block, and gets no request that another site's page has made.
    fn answer(&self, request: &Request<Bytes>) -> Result<Reply, Refusal>;

    /// Before the body is read.
    fn screen(&self, _request: &Request<Incoming>) -> Result<(), Refusal> {
        Ok(())
    }

    fn word(&self, Refusal(status, cause): Refusal) -> Reply {
        Reply::text(status, cause)
    }

    /// Else it must be called by a name for loopback.
    fn takes_any_host(&self) -> bool {
        false
    }
}

pub struct Server(TcpListener);

impl Server {
    pub fn bind(address: SocketAddr) -> Result<Self> {
        let listener = TcpListener::bind(address);
        listener.map(Self).map_err(|error| anyhow!("cannot listen on {address}: {error}; choose another with --port"))
    }

    pub fn url(&self) -> Result<String> {
        Ok(format!("http://{}/", self.0.local_addr()?))
    }

    pub fn serve(self, service: impl Service) -> Result<()> {
        let service = &*Box::leak(Box::new(service));
        self.0.set_nonblocking(true)?;
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            let listener = tokio::net::TcpListener::from_std(self.0)?;
            loop {
                // Out of descriptors, most likely, until some client leaves or is dropped.
                let Ok((stream, _)) = listener.accept().await else {
                    tokio::time::sleep(Duration::from_millis(50)).await;
                    continue;
                };
                let mut stream = TimeoutStream::new(stream);
                stream.set_write_timeout(Some(PATIENCE));
                let mut server = http1::Builder::new();
                server.timer(TokioTimer::new()).header_read_timeout(IDLE).max_buf_size(CONNECTION_BUFFER);
                let answer = service_fn(move |request| respond(request, service));
                // A visitor who leaves mid-download is no fault of ours, so the outcome is not read.
                tokio::spawn(server.serve_connection(TokioIo::new(Box::pin(stream)), answer));
            }
        })
    }
}

async fn respond<S: Service>(request: Request<Incoming>, service: &'static S) -> Result<Response<Full<Bytes>>> {
    let screened = check_site(request.headers(), service.takes_any_host()).and_then(|()| service.screen(&request));
    let (head, mut body) = request.into_parts();
    let outcome = match async {
        screened?;
        collect(&mut body, S::LARGEST_BODY).await
    }
    .await
    {
        Ok((bytes, room)) => {
            let answer = move || (service.answer(&Request::from_parts(head, bytes)), room).0;
            tokio::task::spawn_blocking(answer).await?
        }
        Err(refusal) => {
            // Cut off while it is still sending, a client would see a broken pipe and not the refusal.
            let discard = async move { while let Ok(Some(Ok(_))) = timeout(IDLE, body.frame()).await {} };
            let discarded = tokio::spawn(timeout(PATIENCE, discard));
            // And one that goes on to use the connection may be muddled by an early answer.
            if refusal.0 == 503 && !head.headers.contains_key(header::EXPECT) {
                discarded.await?.ok();
            }
            Err(refusal)
        }
    };
    let Reply(status, name, body) = outcome.unwrap_or_else(|refusal| service.word(refusal));
    let response = match Response::builder().status(status) {
        response if status == 401 => response.header(header::WWW_AUTHENTICATE, "Bearer"),
        response if status == 503 => response.header(header::RETRY_AFTER, 1),
        response => response,
    };
    let response = response.header(header::CONTENT_TYPE, media_type(name)).header(header::CACHE_CONTROL, "no-cache");
    let response = response.header(header::X_CONTENT_TYPE_OPTIONS, "nosniff");
    Ok(response.header(header::REFERRER_POLICY, "same-origin").body(body.into())?)
}

/// Room is taken as the bytes arrive, so that a slow client holds up no other.
async fn collect(body: &mut Incoming, most: usize) -> Result<(Bytes, SemaphorePermit<'static>), Refusal> {
    let take_room = |bytes: usize| BODIES.try_acquire_many(bytes as u32).map_err(|_| Refusal::busy());
    let (mut pieces, mut received, mut room, start) = (Vec::<Bytes>::new(), 0, take_room(0)?, Instant::now());
    loop {
        if body.size_hint().lower().saturating_add(received) > most as u64 {
            return Err(Refusal::new(413, format!("The request is over the limit of {} MiB", most >> 20)));
        }
        let earned = Duration::from_secs_f64(received as f64 / SLOWEST_UPLOAD);
        let frame = timeout_at((start + earned).min(Instant::now()) + IDLE, body.frame()).await;
        let Some(frame) = frame.map_err(|_| Refusal::new(408, "The request came too slowly"))? else {
            return Ok((pieces.concat().into(), room));
        };
        let piece = frame.map_err(|error| Refusal::new(400, error))?.into_data().unwrap_or_default();
        room.merge(take_room(piece.len() + size_of::<Bytes>())?);
        received += piece.len() as u64;
        // A copy, since the piece would keep the connection's whole buffer alive.
        pieces.push(Bytes::copy_from_slice(&piece));
    }
}

fn check_site(headers: &HeaderMap, takes_any_host: bool) -> Result<(), Refusal> {
    let own = format!("http://{}", headers.get(header::HOST).and_then(|host| host.to_str().ok()).unwrap_or_default());
    let is_loopback = url::Url::parse(&own).is_ok_and(|own| match own.host() {
        Some(url::Host::Ipv4(address)) => address.is_loopback(),
        _ => matches!(own.host_str(), Some("localhost" | "[::1]")),
    });
    // Another site could point its own name at 127.0.0.1, and so read a private head.
    if !takes_any_host && !is_loopback {
        return Err(Refusal::new(403, "Use localhost or 127.0.0.1"));
    }
    // A browser names the page behind every POST. Other programs name none.
    match headers.get(header::ORIGIN) {
        Some(origin) if *origin != own => Err(Refusal::new(403, "Only this server's own page may do that")),
        _ => Ok(()),
    }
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
