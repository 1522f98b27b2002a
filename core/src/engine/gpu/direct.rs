//! VGG16's convolutions as a Burn module, on Burn's own direct kernel.

use burn::module::{Module, Param};
use burn::nn::PaddingConfig2d;
use burn::nn::conv::Conv2d;
use burn::tensor::activation::relu;
use burn::tensor::module::max_pool2d;
use burn::tensor::ops::MaxPoolOptions;
use burn::tensor::{Device, Tensor, TensorData};

use super::{Gpu, failure, guarded, real};
use crate::backbone::LAYERS;
use crate::engine::{Engine, Readout, Reply, Request, common_side, even_batches};
use crate::network::{Node, Route};
use crate::views::View;
use crate::{Network, Result, Ticket};

pub struct DirectEngine {
    gpu: Gpu,
    network: Network,
    /// One for each of the network's nodes.
    blocks: Vec<Block>,
}

impl DirectEngine {
    pub fn new(network: &Network, gpu: &Gpu) -> Result<Self> {
        let blocks = guarded(|| {
            Ok(network
                .nodes()
                .iter()
                .map(|node| Block::new(node, &gpu.device))
                .collect())
        })?;
        Ok(Self {
            gpu: gpu.clone(),
            network: network.clone(),
            blocks,
        })
    }

    fn run(&self, request: &Request) -> Result<Reply> {
        // The first block's maps are the largest buffers.
        let view_bytes = common_side(&request.views)?.pow(2) * LAYERS[0].outputs * size_of::<f32>();
        let route = self.network.route(&request.backbones)?;
        let batches = even_batches(&request.views, self.gpu.largest_buffer / view_bytes);
        real(
            batches
                .map(|views| self.run_batch(&route, views, request.readout))
                .collect::<Result<Vec<_>>>()?
                .concat(),
        )
    }

    fn run_batch(&self, route: &Route, views: &[View], readout: Readout) -> Result<Reply> {
        let pixels = |node: usize| {
            let input = &self.network.nodes()[node].input;
            let side = views[0].side();
            let pixels: Vec<f32> = views
                .iter()
                .flat_map(|view| input.normalise(view).flatten())
                .collect();
            let pixels = TensorData::new(pixels, [views.len(), side, side, 3]);
            Tensor::<4>::from_data(pixels, &self.gpu.device).permute([0, 3, 1, 2])
        };
        let outputs = route.follow(
            |node, input| {
                Ok(self.blocks[node].forward(input.cloned().unwrap_or_else(|| pixels(node))))
            },
            |maps: &Tensor<4>| {
                let [views, channels, height, width] = maps.dims();
                let pixels = maps.clone().reshape([views, channels, height * width]);
                if readout == Readout::Averages {
                    pixels.mean_dim(2)
                } else {
                    pixels.swap_dims(1, 2)
                }
            },
        )?;
        let read = |output: Tensor<3>| output.try_into_vec_as::<f32>().map_err(failure);
        Ok(route.deal(
            &outputs.into_iter().map(read).collect::<Result<Vec<_>>>()?,
            views.len(),
        ))
    }
}

impl Engine for DirectEngine {
    fn submit(&self, request: Request) -> Ticket<'static, Reply> {
        Ticket::new(std::future::ready(guarded(|| self.run(&request))))
    }
}

#[derive(Module, Debug)]
struct Block {
    convolutions: Vec<Conv2d>,
}

impl Block {
    /// Burn has no quantised convolution, so the device holds the int8 weights as floats.
    fn new(node: &Node, device: &Device) -> Self {
        let convolutions = node.layers.iter().map(|layer| {
            let weights = TensorData::new(
                layer.float_weights(),
                [layer.outputs(), layer.inputs(), 3, 3],
            );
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
        Self {
            convolutions: convolutions.collect(),
        }
    }

    /// On `[view, channel, row, column]`.
    fn forward(&self, maps: Tensor<4>) -> Tensor<4> {
        let (last, inner) = self.convolutions.split_last().expect("a block has layers");
        let maps = inner
            .iter()
            .fold(maps, |maps, convolution| relu(convolution.forward(maps)));
        // Pooling before the ReLU gives the same result from a quarter of the values.
        relu(max_pool2d(last.forward(maps), MaxPoolOptions::new([2, 2])))
    }
}
