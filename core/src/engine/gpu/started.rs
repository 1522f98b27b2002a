//! A read that is on the device's queue from the start, ahead of any later batch.

use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use super::guarded;
use crate::engine::Reply;
use crate::{Result, Ticket};

pub fn started(
    read: impl Future<Output = Result<Reply>> + Send + 'static,
) -> Ticket<'static, Reply> {
    let mut read = Read(Some(Ticket::new(read)));
    match Pin::new(&mut read).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(outcome) => Ticket::new(std::future::ready(outcome)),
        Poll::Pending => Ticket::new(read),
    }
}

/// Empty once it has ended.
struct Read(Option<Ticket<'static, Reply>>);

impl Future for Read {
    type Output = Result<Reply>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<Reply>> {
        let mut ticket = self.0.take().expect("a future is not polled after its end");
        let state = guarded(|| Ok(Pin::new(&mut ticket).poll(context)))?;
        self.0 = state.is_pending().then_some(ticket);
        state
    }
}

/// CubeCL would reuse an abandoned read's buffer while it is still mapped. A browser cannot wait
/// here, and awaits them all.
#[cfg(not(target_family = "wasm"))]
impl Drop for Read {
    fn drop(&mut self) {
        if let Some(ticket) = self.0.take() {
            let _ = guarded(|| ticket.wait());
        }
    }
}
