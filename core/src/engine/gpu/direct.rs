//! VGG16's convolutions as a Burn module, on Burn's own direct kernel.

use burn::module::{Module, Param};
use burn::nn::PaddingConfig2d;
use burn::nn::conv::Conv2d;
use burn::tensor::activation::relu;
use burn::tensor::module::max_pool2d;
use burn::tensor::ops::MaxPoolOptions;
use burn::tensor::{Device, Tensor, TensorData};

use super::{Gpu, failure, guarded};
use crate::engine::{common_side, even_batches};
use crate::{Backbone, BackboneId, Engine, LAYERS, Readout, Result, Tap, Taps, View};

pub struct DirectEngine {
    id: BackboneId,
    gpu: Gpu,
    trunk: Trunk,
}

impl DirectEngine {
    pub fn new(backbone: &Backbone, gpu: &Gpu) -> Result<Self> {
        let trunk = guarded(|| Ok(Trunk::new(backbone, &gpu.device)))?;
        Ok(Self { id: backbone.id(), gpu: gpu.clone(), trunk })
    }

    fn run_batch(&self, views: &[&View], readout: Readout) -> Result<Vec<Taps>> {
        let side = views[0].side();
        let pixels: Vec<f32> = views.iter().flat_map(|view| self.id.input.normalise(view).flatten()).collect();
        let pixels = Tensor::<4>::from_data(TensorData::new(pixels, [views.len(), side, side, 3]), &self.gpu.device);
        let joined =
            self.trunk.forward(pixels.permute([0, 3, 1, 2]), readout).try_into_vec_as::<f32>().map_err(failure)?;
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

impl Engine for DirectEngine {
    fn backbone(&self) -> BackboneId {
        self.id
    }

    fn run(&mut self, views: &[&View], readout: Readout) -> Result<Vec<Taps>> {
        // The first stage's maps are the largest buffers.
        let view_bytes = common_side(views)?.pow(2) * LAYERS[0].outputs * size_of::<f32>();
        let batches = even_batches(views, self.gpu.largest_buffer / view_bytes);
        Ok(batches.map(|batch| guarded(|| self.run_batch(batch, readout))).collect::<Result<Vec<_>>>()?.concat())
    }
}

#[derive(Module, Debug)]
struct Trunk {
    convolutions: Vec<Conv2d>,
}

impl Trunk {
    /// Burn has no quantised convolution, so the device holds the int8 weights as floats.
    fn new(backbone: &Backbone, device: &Device) -> Self {
        let convolutions = backbone.layers().iter().map(|layer| {
            let weights = TensorData::new(layer.float_weights(), [layer.outputs(), layer.inputs(), 3, 3]);
            let bias = TensorData::new(layer.bias.clone(), [layer.outputs()]);
            Conv2d {
                weight: Param::from_tensor(Tensor::from_data(weights, device)),
                bias: Some(Param::from_tensor(Tensor::from_data(bias, device))),
                stride: [1, 1],
                kernel_size: [3, 3],
                dilation: [1, 1],
                groups: 1,
                padding: PaddingConfig2d::Same,
            }
        });
        Self { convolutions: convolutions.collect() }
    }

    /// From `[view, 3, side, side]` to each view's taps, joined shallowest first, so that one
    /// read brings everything back.
    fn forward(&self, mut maps: Tensor<4>, readout: Readout) -> Tensor<2> {
        let mut taps = Vec::new();
        for (shape, convolution) in LAYERS.iter().zip(&self.convolutions) {
            maps = convolution.forward(maps);
            if shape.pooled {
                // Before the ReLU: the same result from a quarter of the values.
                maps = max_pool2d(maps, MaxPoolOptions::new([2, 2]));
            }
            maps = relu(maps);
            if shape.tap.is_some() {
                let [views, channels, height, width] = maps.dims();
                let pixels = maps.clone().reshape([views, channels, height * width]);
                taps.push(match readout {
                    Readout::Averages => pixels.mean_dim(2).reshape([views, channels]),
                    Readout::Maps => pixels.swap_dims(1, 2).reshape([views, height * width * channels]),
                });
            }
        }
        Tensor::cat(taps, 1)
    }
}
