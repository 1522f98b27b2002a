//! The `gpu` engine: the trunk as a Burn model. Burn is used nowhere else.

mod device;
mod model;
#[cfg(not(target_family = "wasm"))]
mod native;

use std::panic::{AssertUnwindSafe, catch_unwind};

use burn::tensor::{Tensor, TensorData};

pub use self::device::Gpu;
use self::model::Trunk;
#[cfg(not(target_family = "wasm"))]
pub use self::native::Adapters;
use super::{Readout, Taps, common_side};
use crate::{Backbone, BackboneId, Error, LAYERS, Result, Tap, View};

/// Runs a backbone through Burn.
pub struct GpuEngine {
    id: BackboneId,
    gpu: Gpu,
    trunk: Trunk,
}

impl GpuEngine {
    pub fn new(backbone: &Backbone, gpu: &Gpu) -> Result<Self> {
        let trunk = guarded(|| Ok(Trunk::new(backbone, &gpu.device)))?;
        Ok(Self { id: backbone.id(), gpu: gpu.clone(), trunk })
    }

    pub fn backbone(&self) -> BackboneId {
        self.id
    }

    /// [`Engine::run`](crate::Engine::run) for a browser, which cannot block on the device.
    pub async fn run_async(&self, views: &[&View], readout: Readout) -> Result<Vec<Taps>> {
        let side = common_side(views)?;
        // The first stage's maps are the largest buffers.
        let view_bytes = side * side * LAYERS[0].outputs * size_of::<f32>();
        let mut taps = Vec::with_capacity(views.len());
        for batch in views.chunks((self.gpu.largest_buffer / view_bytes).max(1)) {
            taps.extend(self.run_batch(batch, side, readout).await?);
        }
        Ok(taps)
    }

    async fn run_batch(&self, views: &[&View], side: usize, readout: Readout) -> Result<Vec<Taps>> {
        let pixels: Vec<f32> = views.iter().flat_map(|view| self.id.input.normalise(view).flatten()).collect();
        let pixels = Tensor::<4>::from_data(TensorData::new(pixels, [views.len(), side, side, 3]), &self.gpu.device);
        let joined = self.trunk.forward(pixels.permute([0, 3, 1, 2]), readout);
        let joined = joined.into_data_async().await.map_err(failure)?.try_into_vec::<f32>().map_err(failure)?;
        let split = |mut row: &[f32]| {
            let mut taps = Taps::default();
            for (tap, poolings) in Tap::ALL.into_iter().zip(3..) {
                let positions = if readout == Readout::Maps { (side >> poolings).pow(2) } else { 1 };
                let (values, rest) = row.split_at(positions * tap.channels());
                (taps[tap], row) = (values.to_vec(), rest);
            }
            taps
        };
        Ok(joined.chunks(joined.len() / views.len()).map(split).collect())
    }
}

fn failure(error: impl std::fmt::Display) -> Error {
    Error::Gpu(error.to_string())
}

/// Burn reports a lost device or a failed allocation by panicking.
fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| Err(Error::Gpu(crate::error::panic_message(&*panic))))
}
