//! The thirteen layers on our own kernels. Nothing here waits for the device until the taps are read.

use cubecl::prelude::{Client, Float};

use super::failure;
use super::kernels::first_layer::FirstLayer;
use super::kernels::{Buffer, Maps, readout};
use crate::engine::average;
use crate::{Backbone, LAYERS, Readout, Result, Tap, Taps, View};

/// With layers of type `L` after the first.
pub struct Trunk<L> {
    pub client: Client,
    first: FirstLayer,
    rest: Vec<L>,
    /// What the maps on the device are multiplied by.
    gain: f32,
}

/// The taps of a batch, on the device.
pub struct Pending {
    views: usize,
    taps: Vec<(Tap, Buffer)>,
}

impl<L> Trunk<L> {
    pub fn new(
        client: Client,
        backbone: &Backbone,
        gain: f32,
        layer: impl Fn(&Client, &crate::backbone::Layer) -> L,
    ) -> Self {
        let (first, rest) = backbone.layers().split_first().expect("a backbone has thirteen layers");
        let rest = rest.iter().map(|weights| layer(&client, weights)).collect();
        Self { first: FirstLayer::new(&client, first, backbone.id().input, gain), rest, gain, client }
    }

    /// Queues one batch, whose maps hold `F`.
    pub fn start<F: Float>(
        &self,
        views: &[&View],
        readout: Readout,
        run: impl Fn(&L, &Maps, bool) -> Result<Maps>,
    ) -> Result<Pending> {
        let (mut maps, mut taps) = (self.first.run::<F>(&self.client, views), Vec::new());
        for (layer, shape) in self.rest.iter().zip(&LAYERS[1..]) {
            maps = run(layer, &maps, shape.pooled)?;
            taps.extend(
                shape.tap.map(|tap| (tap, readout::gather::<F>(&self.client, &maps, readout, self.gain.recip()))),
            );
        }
        // The device starts on this batch while the next is uploaded.
        self.client.flush().map_err(failure)?;
        Ok(Pending { views: views.len(), taps })
    }

    /// Every batch's taps in one read.
    pub async fn finish(&self, batches: Vec<Pending>, readout: Readout) -> Result<Vec<Taps>> {
        let handles = batches.iter().flat_map(|batch| &batch.taps).map(|(_, buffer)| buffer.handle.clone());
        let mut read = self.client.read_async(handles.collect()).await.map_err(failure)?.into_iter();
        let mut all = Vec::new();
        for batch in batches {
            let mut of_batch = vec![Taps::default(); batch.views];
            for ((tap, _), bytes) in batch.taps.into_iter().zip(&mut read) {
                let values: Vec<f32> = bytemuck::pod_collect_to_vec(&bytes);
                for (taps, values) in of_batch.iter_mut().zip(values.chunks(values.len() / batch.views)) {
                    taps[tap] = match readout {
                        Readout::Averages => average(values.chunks_exact(tap.channels()), tap.channels()),
                        Readout::Maps => values.to_vec(),
                    };
                }
            }
            all.extend(of_batch);
        }
        Ok(all)
    }
}
