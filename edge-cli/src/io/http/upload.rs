//! Bounds on a request's body: its size, its pace, and the memory that all bodies take together.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use futures_util::stream;
use http_body_util::BodyExt;
use tokio::sync::{Mutex, Semaphore, SemaphorePermit};
use tokio::time::{Instant, timeout, timeout_at};

use super::Refusal;

/// A body may stop for this long.
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
const FEWEST_BYTES_A_SECOND: f64 = 50e3;
/// How long a client may go on sending what was refused.
const LONGEST_DISCARD: Duration = Duration::from_secs(60);

/// One permit for each byte of all the bodies that are held.
static MEMORY: Semaphore = Semaphore::const_new(128 << 20);

/// Lets a route read as much of the body as it wants, within the bounds, and discards the rest.
pub async fn bound(State(largest): State<usize>, request: Request, next: Next) -> Response {
    // On a task of its own, the work keeps its memory and its place in any queue even if the client
    // hangs up.
    let outcome = tokio::spawn(answer(request, largest, next)).await;
    outcome.unwrap_or_else(|error| {
        Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, error).into_response()
    })
}

async fn answer(request: Request, largest: usize, next: Next) -> Response {
    let (head, body) = request.into_parts();
    let waits_for_leave = head.headers.contains_key(header::EXPECT);
    let upload = Arc::new(Mutex::new(Upload::new(body, largest)));
    let pieces = stream::try_unfold(Arc::clone(&upload), async |upload| {
        let piece = upload.lock().await.next_piece().await?;
        Ok::<_, Refusal>(piece.map(|piece| (piece, upload)))
    });
    let response = next
        .run(Request::from_parts(head, Body::from_stream(pieces)))
        .await;

    let mut upload = upload.lock().await;
    // The route saw only that the body failed, so the true cause takes the place of its answer.
    let response = upload
        .fault
        .take()
        .map_or(response, IntoResponse::into_response);
    // A client that was cut off while it was still sending would see a broken pipe, and not the
    // refusal.
    let discarded = tokio::spawn(timeout(
        LONGEST_DISCARD,
        discard(std::mem::take(&mut upload.body)),
    ));
    upload.memory = None;
    // One that is told to try again will reuse the connection, and an early answer can muddle it.
    if response.status() == StatusCode::SERVICE_UNAVAILABLE && !waits_for_leave {
        let _ = discarded.await;
    }
    response
}

async fn discard(mut body: Body) {
    while let Ok(Some(Ok(_))) = timeout(LONGEST_PAUSE, body.frame()).await {}
}

struct Upload {
    body: Body,
    largest: usize,
    start: Instant,
    received: usize,
    memory: Option<SemaphorePermit<'static>>,
    fault: Option<Refusal>,
}

impl Upload {
    fn new(body: Body, largest: usize) -> Self {
        Self {
            body,
            largest,
            start: Instant::now(),
            received: 0,
            memory: None,
            fault: None,
        }
    }

    async fn next_piece(&mut self) -> Result<Option<Bytes>, Refusal> {
        let piece = self.read().await;
        self.fault = piece.as_ref().err().cloned();
        piece
    }

    async fn read(&mut self) -> Result<Option<Bytes>, Refusal> {
        let promised = self.body.size_hint().lower();
        if promised.saturating_add(self.received as u64) > self.largest as u64 {
            let cause = format!(
                "The request is over the limit of {} MiB",
                self.largest >> 20
            );
            return Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, cause));
        }
        let Ok(frame) = timeout_at(self.deadline(), self.body.frame()).await else {
            return Err(Refusal::new(
                StatusCode::REQUEST_TIMEOUT,
                "The request came too slowly",
            ));
        };
        let Some(frame) = frame else {
            return Ok(None);
        };
        let piece = frame
            .map_err(Refusal::bad_request)?
            .into_data()
            .unwrap_or_default();
        self.reserve(piece.len() + size_of::<Bytes>())?;
        self.received += piece.len();
        // The piece itself would keep the connection's whole buffer alive.
        Ok(Some(Bytes::copy_from_slice(&piece)))
    }

    /// The next piece is late after a pause, or once the body has fallen that far behind the
    /// slowest pace.
    fn deadline(&self) -> Instant {
        let earned = Duration::from_secs_f64(self.received as f64 / FEWEST_BYTES_A_SECOND);
        (self.start + earned).min(Instant::now()) + LONGEST_PAUSE
    }

    /// Memory is reserved as the bytes arrive, so that a slow client holds up no other.
    fn reserve(&mut self, bytes: usize) -> Result<(), Refusal> {
        let more = MEMORY
            .try_acquire_many(bytes as u32)
            .map_err(|_| Refusal::busy())?;
        match &mut self.memory {
            Some(held) => held.merge(more),
            None => self.memory = Some(more),
        }
        Ok(())
    }
}
