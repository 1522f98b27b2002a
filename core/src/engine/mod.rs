//! Running a network on a batch of views.

mod cpu;
mod fallback;
#[cfg(feature = "gpu")]
mod gpu;

use serde::{Deserialize, Serialize};

pub use self::cpu::CpuEngine;
pub use self::fallback::with_cpu_fallback;
#[cfg(feature = "gpu")]
pub use self::gpu::Gpu;
#[cfg(all(feature = "gpu", not(target_family = "wasm")))]
pub use self::gpu::{Adapters, Kernel, Setting};
use crate::backbone::BackboneId;
use crate::recipe::Recipe;
pub use crate::taps::{Readout, Taps};
use crate::views::View;
use crate::{Error, Result, Ticket};

/// What an engine is asked for. It and its reply can be serialised, for an engine elsewhere.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    /// Any number, of one side. The engine splits them to fit its device.
    pub views: Vec<View>,
    /// Some of the network's. Blocks that only the others have are not run.
    pub backbones: Vec<BackboneId>,
    /// Averages or whole maps.
    pub readout: Readout,
}

/// The taps that a [`Request`] asked for, as `[view][backbone]`.
pub type Reply = Vec<Vec<Taps>>;

/// A [`Network`](crate::Network), ready to run on some device.
pub trait Engine: Send + Sync {
    /// A GPU starts at once, so submit the next request before waiting for this one.
    /// The CPU works while its ticket is waited for.
    fn submit(&self, request: Request) -> Ticket<'static, Reply>;
}

/// As few batches as have at most `most` views each, and of even size.
fn even_batches<T>(views: &[T], most: usize) -> std::slice::Chunks<'_, T> {
    views.chunks(
        views
            .len()
            .div_ceil(views.len().div_ceil(most.max(1)).max(1))
            .max(1),
    )
}

/// The side that all views of a batch must share.
fn common_side(views: &[View]) -> Result<usize> {
    let side = views.first().map_or(Recipe::DEFAULT_SIDE, View::side);
    if Recipe::SIDES.contains(&side) && views.iter().all(|view| view.side() == side) {
        return Ok(side);
    }
    Err(Error::Recipe(format!(
        "the views of a batch need one side in {:?}",
        Recipe::SIDES
    )))
}
