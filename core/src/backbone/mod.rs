//! A VGG16 trunk with int8 weights.

mod caffe;
mod safetensors;

use std::{fmt, io};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

pub use self::caffe::{CaffeBlob, CaffeLayer, CaffeLayers};
use crate::container::{self, FormatError, Stored};
use crate::{Error, Result, Tap};

/// One 3x3 convolution with its ReLU, and what follows it.
#[derive(Clone, Copy, Debug)]
pub struct LayerShape {
    pub name: &'static str,
    pub inputs: usize,
    pub outputs: usize,
    /// Whether a 2x2 max pooling follows.
    pub pooled: bool,
    pub tap: Option<Tap>,
}

const fn layer(name: &'static str, inputs: usize, outputs: usize, pooled: bool, tap: Option<Tap>) -> LayerShape {
    LayerShape { name, inputs, outputs, pooled, tap }
}

pub const LAYERS: [LayerShape; 13] = [
    layer("conv1_1", 3, 64, false, None),
    layer("conv1_2", 64, 64, true, None),
    layer("conv2_1", 64, 128, false, None),
    layer("conv2_2", 128, 128, true, None),
    layer("conv3_1", 128, 256, false, None),
    layer("conv3_2", 256, 256, false, None),
    layer("conv3_3", 256, 256, true, Some(Tap::Pool3)),
    layer("conv4_1", 256, 512, false, None),
    layer("conv4_2", 512, 512, false, None),
    layer("conv4_3", 512, 512, true, Some(Tap::Pool4)),
    layer("conv5_1", 512, 512, false, None),
    layer("conv5_2", 512, 512, false, None),
    layer("conv5_3", 512, 512, true, Some(Tap::Pool5)),
];

/// What a trunk was trained to recognise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum BackboneKind {
    /// ImageNet.
    Object,
    /// Places365.
    Scene,
}

impl BackboneKind {
    pub const ALL: [Self; 2] = [Self::Object, Self::Scene];
}

impl fmt::Display for BackboneKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Object => "object",
            Self::Scene => "scene",
        })
    }
}

/// What decides a backbone's features. The quantiser is left out, so that a better one keeps every
/// head working.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct BackboneId {
    /// Of the float tensors that it came from. This is what `Display` shows.
    pub sha256: [u8; 32],
    pub input: InputConvention,
}

impl fmt::Display for BackboneId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&hex::encode(self.sha256))
    }
}

/// How 8-bit pixels become a trunk's input: `(value - mean) / deviation`, in the trunk's own
/// channel order.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct InputConvention {
    pub blue_first: bool,
    pub mean: [f32; 3],
    pub deviation: [f32; 3],
}

impl InputConvention {
    pub const TORCHVISION: Self = Self {
        blue_first: false,
        mean: [0.485 * 255.0, 0.456 * 255.0, 0.406 * 255.0],
        deviation: [0.229 * 255.0, 0.224 * 255.0, 0.225 * 255.0],
    };

    pub const PLACES_CAFFE: Self = Self { blue_first: true, mean: [104.051, 112.514, 116.676], deviation: [1.0; 3] };

    /// The colour outside a slice, as RGB.
    pub fn fill(&self) -> [u8; 3] {
        self.reorder(self.mean.map(|mean| mean.round() as u8))
    }

    /// The view as the trunk reads it, row by row.
    #[cfg(any(test, all(feature = "gpu", not(target_family = "wasm"))))]
    pub(crate) fn normalise<'a>(&'a self, view: &'a crate::View) -> impl Iterator<Item = [f32; 3]> + 'a {
        view.pixels().map(|colour| colour.map_or([0.0; 3], |colour| self.normalise_colour(colour)))
    }

    #[inline(always)]
    pub(crate) fn normalise_colour(&self, colour: [u8; 3]) -> [f32; 3] {
        let colour = self.reorder(colour);
        std::array::from_fn(|at| (f32::from(colour[at]) - self.mean[at]) * self.deviation[at].recip())
    }

    fn reorder(&self, [first, green, last]: [u8; 3]) -> [u8; 3] {
        if self.blue_first { [last, green, first] } else { [first, green, last] }
    }
}

/// A convolution as published: weights as `[output][input][3][3]`, and a bias an output.
#[derive(Clone, Debug)]
pub struct FloatLayer {
    pub weights: Vec<f32>,
    pub bias: Vec<f32>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Layer {
    #[serde(with = "serde_bytes")]
    weights: Vec<u8>,
    pub scales: Vec<f32>,
    pub bias: Vec<f32>,
}

impl Layer {
    pub fn quantise(float: &FloatLayer) -> Self {
        let mut weights = Vec::with_capacity(float.weights.len());
        let mut scales = Vec::with_capacity(float.bias.len());
        for filter in float.weights.chunks(float.weights.len() / float.bias.len()) {
            let largest = filter.iter().fold(f32::MIN_POSITIVE * 127.0, |most, w| most.max(w.abs()));
            let scale = largest / 127.0;
            weights.extend(filter.iter().map(|weight| (weight / scale).round() as i8 as u8));
            scales.push(scale);
        }
        Self { weights, scales, bias: float.bias.clone() }
    }

    pub fn inputs(&self) -> usize {
        self.weights.len() / 9 / self.outputs()
    }

    pub fn outputs(&self) -> usize {
        self.bias.len()
    }

    /// One output channel's weights, as `[input][3 * 3]`.
    pub fn filter(&self, output: usize) -> &[[i8; 9]] {
        &bytemuck::cast_slice(&self.weights)[output * self.inputs()..][..self.inputs()]
    }

    /// The int8 steps, laid out as in [`FloatLayer`].
    #[cfg(feature = "gpu")]
    pub fn steps(&self) -> &[u8] {
        &self.weights
    }

    /// Laid out as in [`FloatLayer`].
    pub fn float_weights(&self) -> Vec<f32> {
        let restore = |output: usize| {
            let steps = self.filter(output).as_flattened().iter();
            steps.map(move |&step| f32::from(step) * self.scales[output])
        };
        (0..self.outputs()).flat_map(restore).collect()
    }
}

/// One VGG16 trunk with int8 weights, a scale per output channel, and its input convention.
#[derive(Clone)]
pub struct Backbone(Contents);

#[derive(Clone, Serialize, Deserialize)]
struct Contents {
    id: BackboneId,
    layers: Vec<Layer>,
}

impl Backbone {
    /// Quantises the 13 convolutions of [`LAYERS`]. They come one by one so that only one is ever
    /// held as floats.
    pub fn quantise(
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
        let contents = Contents { id: BackboneId { sha256: hasher.finalize().into(), input }, layers };
        contents.check().map_err(Error::Weights)?;
        Ok(Self(contents))
    }

    pub fn from_bytes(bytes: &[u8]) -> std::result::Result<Self, FormatError> {
        container::open(bytes).map(Self)
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        container::seal(&self.0)
    }

    pub fn id(&self) -> BackboneId {
        self.0.id
    }

    pub(crate) fn layers(&self) -> &[Layer] {
        &self.0.layers
    }
}

impl Stored for Contents {
    const NOUN: &'static str = "backbone";
    const MAGIC: [u8; 8] = *b"HDFBONE\0";
    const VERSION: u32 = 1;

    fn check(&self) -> std::result::Result<(), String> {
        if self.layers.len() != LAYERS.len() {
            return Err(format!("it has {} convolutions, not {}", self.layers.len(), LAYERS.len()));
        }
        check_finite("the input mean", &self.id.input.mean)?;
        check_finite("the input scale", &self.id.input.deviation.map(f32::recip))?;
        LAYERS.iter().zip(&self.layers).try_for_each(|(shape, layer)| {
            check_sizes(shape, layer.weights.len(), &[&layer.scales, &layer.bias])?;
            check_finite(shape.name, &layer.scales)?;
            check_finite(shape.name, &layer.bias)
        })
    }
}

fn read_error(error: io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::UnexpectedEof => Error::Weights("the file is cut short".to_owned()),
        _ => Error::Io(error),
    }
}

fn check_sizes(shape: &LayerShape, weights: usize, per_output: &[&[f32]]) -> std::result::Result<(), String> {
    let LayerShape { name, inputs, outputs, .. } = *shape;
    if weights == outputs * inputs * 9 && per_output.iter().all(|values| values.len() == outputs) {
        return Ok(());
    }
    Err(format!("{name} is not {outputs}x{inputs}x3x3"))
}

fn check_finite(name: &str, values: &[f32]) -> std::result::Result<(), String> {
    if values.iter().all(|value| value.is_finite()) {
        return Ok(());
    }
    Err(format!("{name} holds a value that is not a finite number"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_output_channel_gets_its_own_scale() {
        let weights: Vec<f32> = [100.0, 0.001, 0.0]
            .into_iter()
            .flat_map(|size| (0..9).map(move |at| size * (at as f32 - 5.0) / 5.0))
            .collect();
        let layer = Layer::quantise(&FloatLayer { weights: weights.clone(), bias: vec![0.0; 3] });
        for (at, (restored, weight)) in layer.float_weights().iter().zip(&weights).enumerate() {
            assert!((restored - weight).abs() <= weights[at / 9 * 9].abs() / 250.0);
        }
    }

    #[test]
    fn conventions_order_channels_and_zero_the_fill() {
        let picture = crate::Picture::from_rgb(1, 1, vec![200, 100, 0]).unwrap();
        let top_triangle = &crate::View::cut(&picture, &[crate::ViewGroup::Shapes], 8)[&crate::ViewGroup::Shapes][0];
        let pixels: Vec<_> = InputConvention::PLACES_CAFFE.normalise(top_triangle).collect();
        assert_eq!([pixels[4], pixels[63]], [[-104.051, 100.0 - 112.514, 200.0 - 116.676], [0.0; 3]]);
        assert_eq!(InputConvention::PLACES_CAFFE.fill(), [117, 113, 104]);
        assert_eq!(InputConvention::TORCHVISION.fill(), [124, 116, 104]);
    }
}
