//! The thirteen layers on our own kernels. Nothing here waits for the device until the taps are read.

use cubecl::prelude::Client;

use super::kernels::first_layer::FirstLayer;
use super::kernels::{Buffer, Convolution, readout};
use super::{Gpu, failure};
use crate::backbone::Layer;
use crate::engine::{common_side, even_batches};
use crate::{Backbone, LAYERS, Readout, Result, Tap, Taps, View};

/// With layers of type `L` after the first.
pub struct Trunk<L> {
    client: Client,
    largest_buffer: usize,
    first: FirstLayer,
    rest: Vec<L>,
    /// What the maps on the device are multiplied by.
    gain: f32,
}

impl<L: Convolution> Trunk<L> {
    pub fn new(gpu: &Gpu, backbone: &Backbone, gain: f32, layer: impl Fn(&Client, &Layer) -> L) -> Result<Self> {
        let (first, rest) = backbone.layers().split_first().expect("a backbone has thirteen layers");
        let client = gpu.client()?;
        let (first, rest) = (
            FirstLayer::new(&client, first, backbone.id().input, gain),
            rest.iter().map(|weights| layer(&client, weights)).collect(),
        );
        Ok(Self { client, largest_buffer: gpu.largest_buffer, first, rest, gain })
    }

    /// The taps, and whether `flag` was set. One read brings back both, for every batch.
    pub async fn run(&self, views: &[&View], readout: Readout, flag: Option<&Buffer>) -> Result<(Vec<Taps>, bool)> {
        let batches: Vec<_> = even_batches(views, self.largest_buffer / L::view_bytes(common_side(views)?)).collect();
        let mut handles = Vec::new();
        for batch in &batches {
            handles.extend(self.start(batch, readout)?.into_iter().map(|buffer| buffer.handle));
        }
        handles.extend(flag.map(|flag| flag.handle.clone()));

        let mut read = self.client.read_async(handles).await.map_err(failure)?.into_iter();
        let mut all = Vec::new();
        for batch in batches {
            let mut of_batch = vec![Taps::default(); batch.len()];
            for (tap, bytes) in Tap::ALL.into_iter().zip(&mut read) {
                for (taps, bytes) in of_batch.iter_mut().zip(bytes.chunks(bytes.len() / batch.len())) {
                    taps[tap] = bytemuck::pod_collect_to_vec(bytes);
                }
            }
            all.extend(of_batch);
        }
        Ok((all, read.next().is_some_and(|flag| flag[0] != 0)))
    }

    /// Queues one batch, and gives the buffers that its taps will be in.
    fn start(&self, views: &[&View], readout: Readout) -> Result<Vec<Buffer>> {
        let (mut maps, mut taps) = (self.first.run::<L::Value>(&self.client, views, self.rest[0].block()), Vec::new());
        for (at, (layer, shape)) in self.rest.iter().zip(&LAYERS[1..]).enumerate() {
            maps = layer.run(&self.client, &maps, shape.pooled)?;
            if shape.tap.is_some() {
                taps.push(readout::gather::<L::Value>(&self.client, &maps, readout, self.gain.recip()));
            }
            // The device starts on the shallow layers while the rest are queued.
            if at == 1 {
                self.client.flush().map_err(failure)?;
            }
        }
        Ok(taps)
    }
}
