//! Files in other publishers' formats, made from the built-in object backbone.

use std::io::Cursor;
use std::sync::LazyLock;

use hdf_core::Backbone;
use hdf_core::backbone::{InputConvention, LAYERS};
use prost::encoding::{bytes, float, int32, int64};
use safetensors::tensor::{Dtype, TensorView};

const POSITIONS: [usize; 13] = [0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24, 26, 28];

#[derive(Clone)]
pub struct FloatLayer {
    pub weights: Vec<f32>,
    pub bias: Vec<f32>,
}

pub fn backbone_bytes() -> &'static [u8] {
    static BYTES: LazyLock<Vec<u8>> = LazyLock::new(|| hdf_weights::pair()[0].to_bytes());
    &BYTES
}

/// Read as docs/formats.md describes them.
pub fn float_layers() -> Vec<FloatLayer> {
    let blocks = hdf_weights::pair()[0].to_pieces()[1..].concat();
    let stored: [(&[u8], Vec<f32>, Vec<f32>); 13] = postcard::from_bytes(&blocks).unwrap();
    let restore = |(steps, scales, bias): (&[u8], Vec<f32>, Vec<f32>)| {
        let filters = steps.chunks(steps.len() / scales.len()).zip(scales);
        let weights = filters.flat_map(|(steps, scale)| {
            steps.iter().map(move |&step| f32::from(step as i8) * scale)
        });
        FloatLayer {
            weights: weights.collect(),
            bias,
        }
    };
    stored.map(restore).into()
}

pub fn quantised(layers: &[FloatLayer], input: InputConvention) -> Backbone {
    Backbone::from_safetensors(Cursor::new(safetensors_file(layers)), input).unwrap()
}

/// The object backbone with one layer's biases raised, so that it shares the blocks before that
/// one.
pub fn tuned(layer: usize) -> Backbone {
    let mut layers = float_layers();
    for bias in &mut layers[layer].bias {
        *bias += 0.5;
    }
    quantised(&layers, InputConvention::TORCHVISION)
}

/// The object weights rewritten for Caffe's input: a stand-in for the Places365 backbone.
pub fn caffe_style_layers() -> Vec<FloatLayer> {
    let mut layers = float_layers();
    for filter in layers[0].weights.as_chunks_mut::<9>().0.chunks_mut(3) {
        for (kernel, deviation) in filter.iter_mut().zip([0.229, 0.224, 0.225]) {
            *kernel = kernel.map(|weight| weight / (255.0 * deviation));
        }
        filter.reverse();
    }
    layers
}

pub fn safetensors_file(layers: &[FloatLayer]) -> Vec<u8> {
    let mut tensors = Vec::new();
    for ((layer, shape), at) in layers.iter().zip(LAYERS).zip(POSITIONS) {
        let bytes = |values: &[f32]| {
            values
                .iter()
                .flat_map(|value| value.to_le_bytes())
                .collect::<Vec<_>>()
        };
        tensors.push((
            format!("features.{at}.weight"),
            vec![shape.outputs, shape.inputs, 3, 3],
            bytes(&layer.weights),
        ));
        tensors.push((
            format!("features.{at}.bias"),
            vec![shape.outputs],
            bytes(&layer.bias),
        ));
    }
    let views = tensors.iter().map(|(name, shape, bytes)| {
        (
            name,
            TensorView::new(Dtype::F32, shape.clone(), bytes).unwrap(),
        )
    });
    safetensors::serialize(views, None).unwrap()
}

#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    V1,
    Current,
}

/// A network's name, then each convolution and its ReLU.
pub fn caffemodel(layers: &[FloatLayer], layout: Layout) -> Vec<u8> {
    let (layer_field, name_field, blob_field) = if layout == Layout::V1 {
        (2, 4, 6)
    } else {
        (100, 1, 7)
    };
    let blob = |dims: &[usize], values: &[f32]| {
        let mut blob = Vec::new();
        if layout == Layout::V1 {
            let padded = [&[1; 4][dims.len()..], dims].concat();
            for (field, length) in (1..).zip(padded) {
                int32::encode(field, &(length as i32), &mut blob);
            }
        } else {
            let mut shape = Vec::new();
            int64::encode_packed(
                1,
                &dims.iter().map(|&length| length as i64).collect::<Vec<_>>(),
                &mut shape,
            );
            bytes::encode(7, &shape, &mut blob);
        }
        float::encode_packed(5, values, &mut blob);
        blob
    };
    let mut file = Vec::new();
    bytes::encode(1, &b"VGG16".to_vec(), &mut file);
    for (layer, shape) in layers.iter().zip(LAYERS) {
        let outputs = layer.bias.len();
        let blobs = vec![
            blob(&[outputs, shape.inputs, 3, 3], &layer.weights),
            blob(&[outputs], &layer.bias),
        ];
        for (name, blobs) in [
            (shape.name.to_owned(), blobs),
            (shape.name.replace("conv", "relu"), Vec::new()),
        ] {
            let mut message = Vec::new();
            bytes::encode(name_field, &name.into_bytes(), &mut message);
            bytes::encode_repeated(blob_field, &blobs, &mut message);
            bytes::encode(layer_field, &message, &mut file);
        }
    }
    file
}
