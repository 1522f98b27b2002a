//! The `gpu` engine, on Burn's devices and its CubeCL compiler. Burn is used nowhere else.

#[cfg(not(target_family = "wasm"))]
mod blocking;
mod device;
#[cfg(not(target_family = "wasm"))]
mod direct;
#[cfg(not(target_family = "wasm"))]
mod half_precision;
mod kernels;
#[cfg(not(target_family = "wasm"))]
mod native;
mod trunk;

use std::panic::{AssertUnwindSafe, catch_unwind};

pub use self::device::Gpu;
#[cfg(not(target_family = "wasm"))]
pub use self::kernels::fused::Setting;
use self::kernels::products::Staging;
use self::kernels::winograd::Winograd;
#[cfg(not(target_family = "wasm"))]
pub use self::native::{Adapters, Kernel};
use self::trunk::Trunk;
use super::{Readout, Taps};
use crate::{Backbone, BackboneId, Error, Result, View};

const NO_OVERFLOW: &str = "a float32 trunk has no overflow flag";

/// Runs a backbone on the Winograd kernels, which every adapter can. Outside a browser,
/// `Gpu::engine` offers the others.
pub struct GpuEngine {
    trunk: Trunk<Winograd>,
}

impl GpuEngine {
    pub fn new(backbone: &Backbone, gpu: &Gpu) -> Result<Self> {
        Self::with_staging(backbone, gpu, if gpu.has_shared_memory { Staging::SharedMemory } else { Staging::Unstaged })
    }

    fn with_staging(backbone: &Backbone, gpu: &Gpu, staging: Staging) -> Result<Self> {
        let trunk =
            guarded(|| Trunk::new(gpu, backbone, 1.0, None, |client, layer| Winograd::new(client, layer, staging)))?;
        Ok(Self { trunk })
    }

    pub fn backbone(&self) -> BackboneId {
        self.trunk.id
    }

    /// [`Engine::run`](crate::Engine::run) for a browser, which cannot block on the device.
    pub async fn run_async(&self, views: &[&View], readout: Readout) -> Result<Vec<Taps>> {
        Ok(self.trunk.start(views, readout)?.await?.expect(NO_OVERFLOW))
    }
}

fn failure(error: impl std::fmt::Display) -> Error {
    Error::Gpu(error.to_string())
}

/// Burn reports a lost device or a failed allocation by panicking.
fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| Err(Error::Gpu(crate::error::panic_message(&*panic))))
}
