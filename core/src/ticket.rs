use std::pin::Pin;
use std::task::{Context, Poll};

use crate::Result;

/// A result to come: [`wait`](Self::wait) for it, or in a browser, which cannot block, `.await` it.
#[must_use = "a ticket must be waited for or awaited"]
pub struct Ticket<'a, T>(Pin<Box<dyn Future<Output = Result<T>> + Send + 'a>>);

impl<'a, T> Ticket<'a, T> {
    /// For an [`Engine`](crate::engine::Engine) of your own.
    pub fn new(result: impl Future<Output = Result<T>> + Send + 'a) -> Self {
        Self(Box::pin(result))
    }

    /// Blocks until the result is there.
    pub fn wait(self) -> Result<T> {
        pollster::block_on(self)
    }
}

impl<T> Future for Ticket<'_, T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        self.0.as_mut().poll(context)
    }
}
