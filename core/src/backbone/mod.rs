//! VGG16 trunks with int8 weights.

mod caffe;
mod file;
pub(crate) mod layer;
mod safetensors;

use std::io;
use std::sync::Arc;

use sha2::{Digest, Sha256};

use self::layer::{FloatLayer, Layer, check_finite, check_sizes};
pub use self::layer::{LAYERS, LayerShape};
pub use crate::identity::{BackboneId, BackboneKind, InputConvention};
use crate::{Error, Result};

/// The layers up to and including a pooling.
pub(crate) type Block = Arc<[Layer]>;

/// The shapes of each block's layers.
pub(crate) fn block_shapes() -> impl Iterator<Item = &'static [LayerShape]> {
    LAYERS.split_inclusive(|shape| shape.pooled)
}

/// One VGG16 trunk with int8 weights, a scale per output channel, and its input convention.
/// Clones share the weights.
#[derive(Clone)]
pub struct Backbone {
    id: BackboneId,
    pub(crate) blocks: Vec<Block>,
}

impl Backbone {
    fn new(id: BackboneId, layers: Vec<Layer>) -> std::result::Result<Self, String> {
        if layers.len() != LAYERS.len() {
            return Err(format!(
                "it has {} convolutions, not {}",
                layers.len(),
                LAYERS.len()
            ));
        }
        check_finite("the input mean", &id.input.mean)?;
        check_finite("the input scale", &id.input.deviation.map(f32::recip))?;
        for (layer, shape) in layers.iter().zip(&LAYERS) {
            layer.check(shape)?;
        }
        let mut layers = layers.into_iter();
        Ok(Self {
            id,
            blocks: block_shapes()
                .map(|shapes| layers.by_ref().take(shapes.len()).collect())
                .collect(),
        })
    }

    /// Quantises the 13 convolutions of [`LAYERS`]. They come one by one so that only one is ever
    /// held as floats.
    pub(crate) fn quantise(
        float_layers: impl IntoIterator<Item = Result<FloatLayer>>,
        input: InputConvention,
    ) -> Result<Self> {
        let mut hasher = Sha256::new();
        let mut layers = Vec::new();
        for (shape, float) in LAYERS.iter().zip(float_layers) {
            let float = float?;
            check_sizes(shape, float.weights.len(), &[&float.bias]).map_err(Error::Weights)?;
            for tensor in [&float.weights, &float.bias] {
                check_finite(shape.name, tensor).map_err(Error::Weights)?;
                let bytes: Vec<_> = tensor.iter().map(|value| value.to_le_bytes()).collect();
                hasher.update(bytes.as_flattened());
            }
            layers.push(Layer::quantise(&float));
        }
        Self::new(
            BackboneId {
                sha256: hasher.finalize().into(),
                input,
            },
            layers,
        )
        .map_err(Error::Weights)
    }

    /// What a head knows it by.
    pub fn id(&self) -> BackboneId {
        self.id
    }

    pub(crate) fn layers(&self) -> impl Iterator<Item = &Layer> + Clone {
        self.blocks.iter().flat_map(|block| block.iter())
    }

    /// How many leading blocks give the same maps in both.
    pub(crate) fn shared_blocks(&self, other: &Self) -> usize {
        let pairs = self.blocks.iter().zip(&other.blocks);
        pairs
            .take_while(|(own, theirs)| self.id.input == other.id.input && own == theirs)
            .count()
    }
}

fn read_error(error: io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::UnexpectedEof => Error::Weights("the file is cut short".to_owned()),
        _ => Error::Io(error),
    }
}
