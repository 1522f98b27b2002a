//! VGG16's convolutions as a Burn module.

use burn::module::{Module, Param};
use burn::nn::PaddingConfig2d;
use burn::nn::conv::Conv2d;
use burn::tensor::activation::relu;
use burn::tensor::module::max_pool2d;
use burn::tensor::ops::MaxPoolOptions;
use burn::tensor::{Device, Tensor, TensorData};

use crate::{Backbone, LAYERS, Readout};

#[derive(Module, Debug)]
pub struct Trunk {
    convolutions: Vec<Conv2d>,
}

impl Trunk {
    /// Burn has no quantised convolution, so the device holds the int8 weights as floats.
    pub fn new(backbone: &Backbone, device: &Device) -> Self {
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
    pub fn forward(&self, mut maps: Tensor<4>, readout: Readout) -> Tensor<2> {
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
