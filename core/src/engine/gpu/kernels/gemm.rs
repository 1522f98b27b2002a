//! 3x3 convolution on tensor cores: Burn's implicit GEMMs in f16 with f32 sums, and then one kernel
//! for the bias, ReLU, pooling and overflow check.

use cubecl::prelude::*;
use cubek::convolution::{
    AcceleratedTileKind, ConvAlgorithm, ConvolutionArgs, ConvolutionInputs, Strategy, launch_ref,
};
use cubek::matmul::definition::{MatmulElems, MatmulGlobalElems};
use cubek::std::InputBinding;
use half::f16;

use super::{Buffer, Convolution, Four, LARGEST_HALF, Maps, spread, sums_halves_in_f32};
use crate::Result;
use crate::backbone::layer::Layer;
use crate::engine::gpu::failure;

/// The matrix instructions: those that every API has, or CUDA's finer ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tiles {
    Cmma,
    Mma,
}

/// How a GEMM brings its operands into shared memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loading {
    Sync,
    Async,
    Tma,
}

/// Those that the device has the features for.
pub fn variants(client: &Client) -> Vec<(Tiles, Loading)> {
    let features = client.features();
    let tiles = [(Tiles::Cmma, &features.matmul.cmma), (Tiles::Mma, &features.matmul.mma)];
    let loadings =
        [(Loading::Sync, true), (Loading::Async, features.copy_async), (Loading::Tma, !features.tma.is_empty())];
    let loadings = || loadings.into_iter().filter_map(|(loading, is_present)| is_present.then_some(loading));
    let tiles = tiles.into_iter().filter(|(_, configs)| configs.iter().any(sums_halves_in_f32));
    tiles.flat_map(|(tiles, _)| loadings().map(move |loading| (tiles, loading))).collect()
}

pub struct Gemm {
    /// `[output][row][column][input]`.
    weights: Buffer,
    bias: Buffer,
    overflow: Buffer,
    outputs: usize,
    strategy: Strategy,
}

impl Gemm {
    /// Its input is `gain` times the true one, and so is its output.
    pub fn new(client: &Client, layer: &Layer, gain: f32, overflow: &Buffer, tiles: Tiles, loading: Loading) -> Self {
        use half::slice::HalfFloatSliceExt;

        let (inputs, outputs) = (layer.inputs(), layer.outputs());
        let mut weights = vec![f16::ZERO; outputs * 9 * inputs];
        for (output, halves) in weights.chunks_mut(9 * inputs).enumerate() {
            let taps = (0..9).flat_map(|tap| layer.filter(output).iter().map(move |kernel| kernel[tap]));
            halves.convert_from_f32_slice(&taps.map(|step| f32::from(step) * layer.scales[output]).collect::<Vec<_>>());
        }
        let algorithm = match (tiles, loading) {
            (Tiles::Cmma, Loading::Sync) => ConvAlgorithm::SimpleSyncCyclic,
            (Tiles::Mma, Loading::Sync) => ConvAlgorithm::SimpleSyncStrided,
            (Tiles::Cmma, Loading::Async) => ConvAlgorithm::SimpleAsyncCyclic,
            (Tiles::Mma, Loading::Async) => ConvAlgorithm::SimpleAsyncStrided,
            (_, Loading::Tma) => ConvAlgorithm::SimpleAsyncTma,
        };
        let tile_kind = if tiles == Tiles::Cmma { AcceleratedTileKind::Cmma } else { AcceleratedTileKind::Mma };
        Self {
            weights: Buffer::holding(client, weights.reinterpret_cast()),
            bias: Buffer::holding(client, &layer.bias.iter().map(|bias| gain * bias).collect::<Vec<_>>()),
            overflow: overflow.clone(),
            outputs,
            strategy: Strategy::Inferred { algorithm, tile_kind },
        }
    }
}

impl Convolution for Gemm {
    type Value = f16;

    fn run(&self, client: &Client, maps: &Maps, pooled: bool) -> Result<Maps> {
        let (&Maps { views, side, channels, .. }, half) = (maps, f16::elem_type_native());
        let sums = Maps::empty::<f16>(client, views, side, self.outputs);
        let operands = ConvolutionInputs::Forward {
            input: InputBinding::new(tensor(&maps.values, [views, side, side, channels]), half),
            weight: InputBinding::new(tensor(&self.weights, [self.outputs, 3, 3, channels]), half),
            bias: None,
            out: tensor(&sums.values, [views, side, side, self.outputs]),
        };
        let shape = ConvolutionArgs { stride: [1; 2], padding: [1; 2], dilation: [1; 2] };
        let types = MatmulElems::from_globals(&MatmulGlobalElems { lhs: half, rhs: half, out: half });
        launch_ref(&self.strategy, client, operands, shape, types).map_err(|error| failure(format!("{error:?}")))?;

        let window = if pooled { 2 } else { 1 };
        let result = Maps::empty::<f16>(client, views, side / window, self.outputs);
        let (groups, target) = (self.outputs / 4, result.values.of::<f16>());
        let units = views * result.side * result.side * groups;
        let (count, size) = spread(client, units);
        unsafe {
            finish::launch_unchecked(
                client,
                count,
                size,
                sums.values.of::<f16>(),
                self.bias.of::<f32>(),
                target,
                self.overflow.of::<u32>(),
                side,
                groups,
                units,
                window,
            )
        };
        Ok(result)
    }
}

fn tensor(buffer: &Buffer, shape @ [_, rows, columns, channels]: [usize; 4]) -> TensorBinding {
    let strides = [rows * columns * channels, columns * channels, channels, 1];
    // SAFETY: each caller gives the shape that its buffer was made in.
    unsafe { TensorBinding::from_raw_parts(buffer.handle.clone(), strides.into(), shape.into()) }
}

/// A unit has four channels of one pixel that it writes. `side` is that of the sums.
#[cube(launch_unchecked)]
fn finish(
    sums: &[Four<f16>],
    bias: &[Four<f32>],
    maps: &mut [Four<f16>],
    overflow: &mut [u32],
    side: usize,
    groups: usize,
    units: usize,
    #[comptime] window: usize,
) {
    if ABSOLUTE_POS < units {
        let group = ABSOLUTE_POS % groups;
        let pixel = ABSOLUTE_POS / groups;
        let across = side / window;
        let corner =
            (pixel / (across * across) * side + pixel / across % across * window) * side + pixel % across * window;
        let mut value = Four::new(0.0f32);
        let mut largest = Four::new(0.0f32);
        #[unroll]
        for within in 0..window * window {
            let sum = Four::<f32>::cast_from(sums[(corner + within / 2 * side + within % 2) * groups + group]);
            value = value.max(sum + bias[group]);
            largest = largest.max(sum.abs()).max(value);
        }
        #[unroll]
        for lane in 0..4usize {
            if largest.extract(lane) > LARGEST_HALF {
                overflow[0] = 1;
            }
        }
        maps[ABSOLUTE_POS] = Four::cast_from(value);
    }
}
