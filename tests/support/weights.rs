//! The real object weights, fetched once into the target folder, and files made from them.

use std::fs;
use std::io::{Cursor, Read};
use std::path::Path;
use std::sync::LazyLock;

use hdf_core::{Backbone, FloatLayer, InputConvention, LAYERS};
use hdf_weights::object;
use prost::encoding::{bytes, float, int32, int64};
use safetensors::tensor::{Dtype, Metadata, TensorView};
use sha2::{Digest, Sha256};
use ureq::tls::{RootCerts, TlsConfig};

const POSITIONS: [usize; 13] = [0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24, 26, 28];

/// The needed start of the published file.
pub fn published() -> &'static [u8] {
    static BYTES: LazyLock<Vec<u8>> = LazyLock::new(|| {
        let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("vgg16-start.safetensors");
        let is_sound = |bytes: &Vec<u8>| hex::encode(Sha256::digest(bytes)) == object::SHA256;
        fs::read(&path).ok().filter(is_sound).unwrap_or_else(|| {
            let bytes = download();
            assert!(is_sound(&bytes));
            fs::write(path, &bytes).unwrap();
            bytes
        })
    });
    &BYTES
}

fn download() -> Vec<u8> {
    let endpoint = std::env::var("HF_ENDPOINT").unwrap_or(object::ENDPOINT.to_owned());
    let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build();
    let agent: ureq::Agent = ureq::Agent::config_builder().tls_config(tls).build().into();
    let request = agent.get(format!("{endpoint}/{}", object::PATH));
    let response = request.header("Range", format!("bytes=0-{}", object::NEEDED_BYTES - 1)).call();
    let mut bytes = Vec::new();
    let body = response.expect("the tests download the object weights once").into_body();
    body.into_reader().take(object::NEEDED_BYTES).read_to_end(&mut bytes).unwrap();
    bytes
}

pub fn backbone_bytes() -> &'static [u8] {
    static BYTES: LazyLock<Vec<u8>> = LazyLock::new(|| {
        Backbone::from_safetensors(Cursor::new(published()), InputConvention::TORCHVISION).unwrap().to_bytes()
    });
    &BYTES
}

pub fn float_layers() -> Vec<FloatLayer> {
    let (length, rest) = published().split_first_chunk().unwrap();
    let (header, data) = rest.split_at(u64::from_le_bytes(*length) as usize);
    let index: Metadata = serde_json::from_slice(header).unwrap();
    let tensor = |name: String| {
        let (start, end) = index.info(&name).unwrap().data_offsets;
        data[start..end].as_chunks().0.iter().map(|&value| f32::from_le_bytes(value)).collect()
    };
    let layer = |at| FloatLayer {
        weights: tensor(format!("features.{at}.weight")),
        bias: tensor(format!("features.{at}.bias")),
    };
    POSITIONS.map(layer).into()
}

/// The object weights rewritten for Caffe's input: a stand-in for the scene backbone.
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
        let bytes = |values: &[f32]| values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>();
        tensors.push((format!("features.{at}.weight"), vec![shape.outputs, shape.inputs, 3, 3], bytes(&layer.weights)));
        tensors.push((format!("features.{at}.bias"), vec![shape.outputs], bytes(&layer.bias)));
    }
    let views =
        tensors.iter().map(|(name, shape, bytes)| (name, TensorView::new(Dtype::F32, shape.clone(), bytes).unwrap()));
    safetensors::serialize(views, None).unwrap()
}

#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    V1,
    Current,
}

/// A network's name, then each convolution and its ReLU.
pub fn caffemodel(layers: &[FloatLayer], layout: Layout) -> Vec<u8> {
    let (layer_field, name_field, blob_field) = if layout == Layout::V1 { (2, 4, 6) } else { (100, 1, 7) };
    let blob = |dims: &[usize], values: &[f32]| {
        let mut blob = Vec::new();
        if layout == Layout::V1 {
            let padded = [&[1; 4][dims.len()..], dims].concat();
            (1..).zip(padded).for_each(|(field, length)| int32::encode(field, &(length as i32), &mut blob));
        } else {
            let mut shape = Vec::new();
            int64::encode_packed(1, &dims.iter().map(|&length| length as i64).collect::<Vec<_>>(), &mut shape);
            bytes::encode(7, &shape, &mut blob);
        }
        float::encode_packed(5, values, &mut blob);
        blob
    };
    let mut file = Vec::new();
    bytes::encode(1, &b"VGG16".to_vec(), &mut file);
    for (layer, shape) in layers.iter().zip(LAYERS) {
        let outputs = layer.bias.len();
        let blobs = vec![blob(&[outputs, shape.inputs, 3, 3], &layer.weights), blob(&[outputs], &layer.bias)];
        for (name, blobs) in [(shape.name.to_owned(), blobs), (shape.name.replace("conv", "relu"), Vec::new())] {
            let mut message = Vec::new();
            bytes::encode(name_field, &name.into_bytes(), &mut message);
            bytes::encode_repeated(blob_field, &blobs, &mut message);
            bytes::encode(layer_field, &message, &mut file);
        }
    }
    file
}
