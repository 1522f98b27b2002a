//! The trunk on tensor cores, with its guards against f16's short range.

use cubecl::prelude::Client;

use super::blocking::Blocking;
use super::kernels::winograd::Winograd;
use super::kernels::{Buffer, Convolution, LARGEST_HALF};
use super::trunk::Trunk;
use super::{Gpu, GpuEngine, guarded};
use crate::backbone::Layer;
use crate::{Backbone, BackboneId, Engine, Readout, Result, Taps, View};

struct HalfEngine<L> {
    half: Blocking<L>,
    backbone: Backbone,
    gpu: Gpu,
    /// Takes over for good once a value has gone past f16's range.
    full_precision: Option<Blocking<Winograd>>,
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
        return Ok(Box::new(in_float32(backbone, gpu)?));
    }
    guarded(|| {
        let overflow = Buffer::holding(&gpu.client()?, &[0u32]);
        let trunk = Trunk::new(gpu, backbone, gain, Some(overflow.clone()), |client, weights| {
            layer(client, weights, gain, &overflow)
        })?;
        let (backbone, gpu) = (backbone.clone(), gpu.clone());
        Ok(Box::new(HalfEngine { half: Blocking::new(trunk), backbone, gpu, full_precision: None }) as _)
    })
}

fn in_float32(backbone: &Backbone, gpu: &Gpu) -> Result<Blocking<Winograd>> {
    Ok(Blocking::new(GpuEngine::new(backbone, gpu)?.trunk))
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

impl<L: Convolution + 'static> Engine for HalfEngine<L> {
    fn backbone(&self) -> BackboneId {
        self.backbone.id()
    }

    fn queue(&mut self, views: &[&View]) {
        match &mut self.full_precision {
            Some(engine) => engine.start(views),
            None => self.half.start(views),
        }
    }

    fn run(&mut self, views: &[&View], readout: Readout) -> Result<Vec<Taps>> {
        if let Some(engine) = &mut self.full_precision {
            return engine.run(views, readout);
        }
        match self.half.read(views, readout)? {
            Some(taps) => Ok(taps),
            None => self.full_precision.insert(in_float32(&self.backbone, &self.gpu)?).run(views, readout),
        }
    }
}
