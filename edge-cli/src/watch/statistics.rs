//! Frames a second, latency and drops.

use std::fmt;
use std::time::{Duration, Instant};

/// Counts since some moment.
pub struct Statistics {
    since: Instant,
    tagged: u64,
    still: u64,
    dropped: u64,
    /// From a tagged frame leaving the decoder to its scores.
    total_latency: Duration,
    worst_latency: Duration,
}

impl Statistics {
    pub fn new() -> Self {
        let zero = Duration::ZERO;
        Self {
            since: Instant::now(),
            tagged: 0,
            still: 0,
            dropped: 0,
            total_latency: zero,
            worst_latency: zero,
        }
    }

    /// `latency` is `None` for a frame that was skipped as still.
    pub fn record(&mut self, latency: Option<Duration>, dropped: u64) {
        self.dropped += dropped;
        *if latency.is_some() {
            &mut self.tagged
        } else {
            &mut self.still
        } += 1;
        self.total_latency += latency.unwrap_or_default();
        self.worst_latency = self.worst_latency.max(latency.unwrap_or_default());
    }

    /// Once they cover `period`, hands the counts over and starts again.
    pub fn take_after(&mut self, period: Duration) -> Option<Self> {
        (self.since.elapsed() >= period).then(|| std::mem::replace(self, Self::new()))
    }
}

impl fmt::Display for Statistics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            tagged,
            still,
            dropped,
            ..
        } = *self;
        let fps = tagged as f64 / self.since.elapsed().as_secs_f64();
        write!(
            f,
            "{tagged} tagged ({fps:.1} fps), {still} unchanged, {dropped} dropped"
        )?;
        match self.total_latency.as_millis().checked_div(tagged.into()) {
            Some(mean) => write!(
                f,
                ", latency {mean} ms (worst {})",
                self.worst_latency.as_millis()
            ),
            None => Ok(()),
        }
    }
}
