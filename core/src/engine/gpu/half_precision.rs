//! The trunk on tensor cores, with its guards against f16's short range.

use cubecl::prelude::Client;

use super::kernels::{Buffer, Convolution, LARGEST_HALF};
use super::trunk::Trunk;
use super::{Gpu, GpuEngine, guarded};
use crate::backbone::Layer;
use crate::{Backbone, BackboneId, Engine, Readout, Result, Taps, View};

struct HalfEngine<L> {
    trunk: Trunk<L>,
    /// One word, which a layer sets if a value went past f16's range.
    overflow: Buffer,
    backbone: Backbone,
    gpu: Gpu,
    /// Takes over for good once that has happened.
    full_precision: Option<GpuEngine>,
}

/// `layer` gets the gain that the maps carry, and the overflow flag.
pub fn engine<L: Convolution + 'static>(
    backbone: &Backbone,
    gpu: &Gpu,
    layer: impl Fn(&Client, &Layer, f32, &Buffer) -> L,
) -> Result<Box<dyn Engine>> {
    // Caffe's inputs, and so its activations, are some 60 times torchvision's. Scaling the input
    // and the biases scales every map alike, since ReLU and pooling commute with it.
    let gain = least_deviation(backbone).min(64.0) / 64.0;
    if !fits(backbone, gain) {
        return Ok(Box::new(GpuEngine::new(backbone, gpu)?));
    }
    guarded(|| {
        let overflow = Buffer::holding(&gpu.client()?, &[0u32]);
        let trunk = Trunk::new(gpu, backbone, gain, |client, weights| layer(client, weights, gain, &overflow))?;
        let (backbone, gpu) = (backbone.clone(), gpu.clone());
        Ok(Box::new(HalfEngine { trunk, overflow, backbone, gpu, full_precision: None }) as _)
    })
}

fn least_deviation(backbone: &Backbone) -> f32 {
    backbone.id().input.deviation.into_iter().fold(f32::MAX, |least, value| least.min(value.abs()))
}

/// Whether f16 holds every weight and bias, and whatever conv1_1 can give. One of those that
/// overflowed would make a NaN, which the layers' flag does not catch.
fn fits(backbone: &Backbone, gain: f32) -> bool {
    let first = &backbone.layers()[0];
    let brightest = backbone.id().input.mean.into_iter().fold(0.0, |most: f32, mean| most.max(mean).max(255.0 - mean));
    let largest_output = |output: usize| {
        let steps: f32 = first.filter(output).as_flattened().iter().map(|&step| f32::from(step).abs()).sum();
        gain * (steps * first.scales[output] * brightest / least_deviation(backbone) + first.bias[output].abs())
    };
    let constants = backbone.layers()[1..].iter().flat_map(|layer| {
        layer.scales.iter().map(|scale| 128.0 * scale).chain(layer.bias.iter().map(|bias| gain * bias))
    });
    (0..first.outputs()).map(largest_output).chain(constants).all(|value| value.abs() <= LARGEST_HALF)
}

impl<L: Convolution> Engine for HalfEngine<L> {
    fn backbone(&self) -> BackboneId {
        self.backbone.id()
    }

    fn run(&mut self, views: &[&View], readout: Readout) -> Result<Vec<Taps>> {
        if let Some(engine) = &mut self.full_precision {
            return engine.run(views, readout);
        }
        match guarded(|| pollster::block_on(self.trunk.run(views, readout, Some(&self.overflow))))? {
            (taps, false) => Ok(taps),
            (_, true) => self.full_precision.insert(GpuEngine::new(&self.backbone, &self.gpu)?).run(views, readout),
        }
    }
}
