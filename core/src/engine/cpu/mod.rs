//! The `cpu` engine: SIMD kernels chosen at run time, on all cores.

mod buffer;
mod fill;
mod first_layer;
mod simd;
#[cfg(test)]
mod tests;
mod winograd;

use self::buffer::Buffer;
use self::fill::Fill;
use self::first_layer::FirstLayer;
use self::simd::{InstructionSet, LANES, PANEL, with_simd};
use self::winograd::{Grid, Input, Weights, Workspace};
use super::{Engine, Readout, Taps, average, common_side, even_batches};
use crate::{Backbone, BackboneId, LAYERS, LayerShape, Result, View};

/// Sixteen channels of one pixel. Maps are `[view][row][column][panel]`.
type Panel = [[f32; LANES]; 2];

/// Input pixels in flight, which bounds the memory: eight views at 224.
const BATCH_PIXELS: usize = 8 * 224 * 224;
/// A stage takes as many views at once as keep its maps near this size, and so in the last cache.
const STAGE_BYTES: usize = 4 << 20;

/// Runs a backbone on the CPU, on the threads of the current rayon pool.
pub struct CpuEngine {
    trunk: Trunk,
    /// What one stage hands to the next, for the whole batch.
    between_stages: [Buffer<Panel>; 2],
    within_stage: [Buffer<Panel>; 2],
}

struct Trunk {
    id: BackboneId,
    instructions: InstructionSet,
    first: FirstLayer,
    /// The other twelve layers.
    rest: Vec<(LayerShape, Weights)>,
    workspace: Workspace,
}

impl CpuEngine {
    pub fn new(backbone: &Backbone) -> Self {
        Self::with_instructions(backbone, InstructionSet::best())
    }

    fn with_instructions(backbone: &Backbone, instructions: InstructionSet) -> Self {
        let layers = backbone.layers();
        let prepare = |layer| with_simd!(instructions, |simd| Weights::new(simd, layer));
        let trunk = Trunk {
            id: backbone.id(),
            instructions,
            first: FirstLayer::new(&layers[0], backbone.id().input),
            rest: rayon::scope(|_| LAYERS[1..].iter().copied().zip(layers[1..].iter().map(prepare)).collect()),
            workspace: Workspace::default(),
        };
        Self { trunk, between_stages: Default::default(), within_stage: Default::default() }
    }

    /// The name of the kernels that this machine runs.
    pub fn instruction_set() -> &'static str {
        InstructionSet::best().name()
    }

    /// Like [`Engine::run`], calling `layer_done` after each convolution so that a caller with a
    /// clock can time them. conv1_1 is computed within conv1_2, and gets no call.
    pub fn run_traced(
        &mut self,
        views: &[&View],
        readout: Readout,
        layer_done: &mut (dyn FnMut(&LayerShape) + Send),
    ) -> Result<Vec<Taps>> {
        let side = common_side(views)?;
        let batches = even_batches(views, BATCH_PIXELS / (side * side));
        // Entering the pool once spares every layer a hand-over between threads.
        Ok(rayon::scope(|_| batches.flat_map(|batch| self.run_batch(batch, side, readout, layer_done)).collect()))
    }

    fn run_batch(
        &mut self,
        views: &[&View],
        mut side: usize,
        readout: Readout,
        layer_done: &mut dyn FnMut(&LayerShape),
    ) -> Vec<Taps> {
        let mut taps = vec![Taps::default(); views.len()];
        let mut fills: Vec<_> = views.iter().map(|view| Fill::after_first_layer(view)).collect();
        let [input, output] = &mut self.between_stages;
        let (mut input, mut output) = (input, output);
        for (index, stage) in self.trunk.rest.split_inclusive(|(shape, _)| shape.pooled).enumerate() {
            let last = stage[stage.len() - 1].0;
            let map_len = |side: usize, channels: usize| side * side * channels / PANEL;
            let (input_len, inner_len) = (map_len(side, stage[0].0.inputs), map_len(side, last.outputs));
            let output_len = map_len(side / 2, last.outputs);
            let at_once = (STAGE_BYTES / (inner_len * size_of::<Panel>())).max(1);

            let pooled = output.take(views.len() * output_len);
            for (chunk, (views, pooled)) in
                views.chunks(at_once).zip(pooled.chunks_mut(at_once * output_len)).enumerate()
            {
                let maps = if index == 0 {
                    Input::FirstLayer(&self.trunk.first, views)
                } else {
                    Input::Maps(&input[chunk * at_once * input_len..][..views.len() * input_len])
                };
                let fills = &mut fills[chunk * at_once..][..views.len()];
                self.trunk.run_stage(stage, fills, maps, pooled, &mut self.within_stage, layer_done);
            }
            if let Some(tap) = last.tap {
                for (taps, map) in taps.iter_mut().zip(pooled.chunks(output_len)) {
                    let map: &[f32] = bytemuck::cast_slice(map);
                    taps[tap] = match readout {
                        Readout::Averages => average(map.chunks_exact(last.outputs), last.outputs),
                        Readout::Maps => map.to_vec(),
                    };
                }
            }
            (input, output, side) = (output, input, side / 2);
        }
        taps
    }
}

impl Trunk {
    /// The layers up to and including a pooling.
    fn run_stage<'a>(
        &self,
        stage: &[(LayerShape, Weights)],
        fills: &mut [Fill],
        mut maps: Input<'a>,
        pooled: &mut [Panel],
        spare: &'a mut [Buffer<Panel>; 2],
        layer_done: &mut dyn FnMut(&LayerShape),
    ) {
        let pixels = fills.len() * fills[0].side().pow(2);
        let mut convolve = |(shape, weights): &(LayerShape, Weights), input: Input, output: &mut [Panel]| {
            let grid = Grid { side: fills[0].side(), pooled: shape.pooled };
            with_simd!(self.instructions, |simd| winograd::convolve(
                simd,
                weights,
                grid,
                fills,
                input,
                output,
                &self.workspace
            ));
            fills.iter_mut().for_each(|fill| *fill = fill.after(shape.pooled));
            layer_done(shape);
        };
        let (last, inner) = stage.split_last().expect("a stage ends in a pooled layer");
        // No stage of VGG16 has more than two inner layers.
        for (layer, buffer) in inner.iter().zip(spare.iter_mut()) {
            let output = buffer.take(pixels * layer.0.outputs / PANEL);
            convolve(layer, maps, output);
            maps = Input::Maps(output);
        }
        convolve(last, maps, pooled);
    }
}

impl Engine for CpuEngine {
    fn backbone(&self) -> BackboneId {
        self.trunk.id
    }

    fn run(&mut self, views: &[&View], readout: Readout) -> Result<Vec<Taps>> {
        self.run_traced(views, readout, &mut |_| {})
    }
}
