//! The thirteen layers on our own kernels. Nothing here waits for the device until the taps are read.

use cubecl::prelude::Client;

use super::kernels::first_layer::FirstLayer;
use super::kernels::{Buffer, Convolution, readout};
use super::{Gpu, failure};
use crate::backbone::Layer;
use crate::engine::{common_side, even_batches};
use crate::{Backbone, BackboneId, LAYERS, Readout, Result, Tap, Taps, View};

/// With layers of type `L` after the first.
pub struct Trunk<L> {
    pub id: BackboneId,
    client: Client,
    largest_buffer: usize,
    first: FirstLayer,
    rest: Vec<L>,
    /// What the maps on the device are multiplied by.
    gain: f32,
    /// One word, which a layer sets if a value went past its type's range.
    overflow: Option<Buffer>,
}

impl<L: Convolution> Trunk<L> {
    pub fn new(
        gpu: &Gpu,
        backbone: &Backbone,
        gain: f32,
        overflow: Option<Buffer>,
        layer: impl Fn(&Client, &Layer) -> L,
    ) -> Result<Self> {
        let (first, rest) = backbone.layers().split_first().expect("a backbone has thirteen layers");
        let client = gpu.client()?;
        let (first, rest) = (
            FirstLayer::new(&client, first, backbone.id().input, gain),
            rest.iter().map(|weights| layer(&client, weights)).collect(),
        );
        Ok(Self { id: backbone.id(), client, largest_buffer: gpu.largest_buffer, first, rest, gain, overflow })
    }

    /// Launches the kernels. The first poll asks for one read, which brings back every batch.
    /// It gives no taps once a value has overflowed.
    pub fn start(
        &self,
        views: &[&View],
        readout: Readout,
    ) -> Result<impl Future<Output = Result<Option<Vec<Taps>>>> + use<L>> {
        let (client, mut handles, mut batches) = (self.client.clone(), Vec::new(), Vec::new());
        for batch in even_batches(views, self.largest_buffer / L::view_bytes(common_side(views)?)) {
            handles.extend(self.launch(batch, readout)?.into_iter().map(|buffer| buffer.handle));
            batches.push(batch.len());
        }
        handles.extend(self.overflow.iter().map(|flag| flag.handle.clone()));

        Ok(async move {
            let mut read = client.read_async(handles).await.map_err(failure)?.into_iter();
            let mut taps = Vec::new();
            for views in batches {
                let mut of_batch = vec![Taps::default(); views];
                for (tap, bytes) in Tap::ALL.into_iter().zip(&mut read) {
                    for (taps, bytes) in of_batch.iter_mut().zip(bytes.chunks(bytes.len() / views)) {
                        taps[tap] = bytemuck::pod_collect_to_vec(bytes);
                    }
                }
                taps.extend(of_batch);
            }
            Ok(read.next().is_none_or(|flag| flag[0] == 0).then_some(taps))
        })
    }

    /// Queues one batch, and gives the buffers that its taps will be in.
    fn launch(&self, views: &[&View], readout: Readout) -> Result<Vec<Buffer>> {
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
