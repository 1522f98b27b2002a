//! The trunk on tensor cores, with its guards against f16's short range.

use half::f16;

use super::kernels::tensor_cores::{Gemm, Loading, Tiles, overflow_flag};
use super::trunk::Trunk;
use super::{Gpu, GpuEngine, batches, failure, guarded};
use crate::{Backbone, BackboneId, Engine, LAYERS, Readout, Result, Taps, View};

pub struct HalfEngine {
    trunk: Trunk<Gemm>,
    backbone: Backbone,
    gpu: Gpu,
    /// Takes over for good once a value has overflowed.
    full_precision: Option<GpuEngine>,
}

impl HalfEngine {
    pub fn new(backbone: &Backbone, gpu: &Gpu, tiles: Tiles, loading: Loading) -> Result<Self> {
        // Caffe's inputs, and so its activations, are some 60 times torchvision's. Scaling the input
        // and the biases scales every map alike, since ReLU and pooling commute with it.
        let gain =
            backbone.id().input.deviation.into_iter().fold(64.0, |least: f32, value| least.min(value.abs())) / 64.0;
        let trunk = guarded(|| {
            Ok(Trunk::new(gpu.client()?, backbone, gain, |client, layer| {
                Gemm::new(client, layer, gain, tiles, loading)
            }))
        })?;
        Ok(Self { trunk, backbone: backbone.clone(), gpu: gpu.clone(), full_precision: None })
    }

    /// `None` if a value overflowed.
    async fn try_half(&self, views: &[&View], readout: Readout) -> Result<Option<Vec<Taps>>> {
        let (client, overflow) = (&self.trunk.client, overflow_flag(&self.trunk.client));
        let run = |layer: &Gemm, maps: &_, pooled| layer.run(client, maps, pooled, &overflow);
        let batches =
            batches(views, self.gpu.largest_buffer, |side| side * side * LAYERS[0].outputs * size_of::<f16>())?;
        let started = batches.map(|batch| self.trunk.start::<f16>(batch, readout, run)).collect::<Result<_>>()?;
        let flag = client.read_async(vec![overflow.handle.clone()]);
        let taps = self.trunk.finish(started, readout).await?;
        Ok((flag.await.map_err(failure)?[0][0] == 0).then_some(taps))
    }
}

impl Engine for HalfEngine {
    fn backbone(&self) -> BackboneId {
        self.backbone.id()
    }

    fn run(&mut self, views: &[&View], readout: Readout) -> Result<Vec<Taps>> {
        if let Some(engine) = &mut self.full_precision {
            return engine.run(views, readout);
        }
        match guarded(|| pollster::block_on(self.try_half(views, readout)))? {
            Some(taps) => Ok(taps),
            None => self.full_precision.insert(GpuEngine::new(&self.backbone, &self.gpu)?).run(views, readout),
        }
    }
}
