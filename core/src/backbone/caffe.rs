//! Reads a `.caffemodel` one layer at a time, in the current layout or the older V1.

use std::io::{self, Read};

use prost::Message;

use super::layer::FloatLayer;
use super::{Backbone, InputConvention, LAYERS, LayerShape, read_error};
use crate::{Error, Result};

/// `NetParameter`'s two fields of layers.
const V1_LAYERS: u64 = 2;
const CURRENT_LAYERS: u64 = 100;
/// Room for VGG16's largest convolution in doubles, with its gradients.
const LARGEST_FIELD: u64 = 64 << 20;

impl Backbone {
    /// Quantises a `.caffemodel`. It stops reading after conv5_3, which leaves nine tenths of a
    /// VGG16 file untouched.
    pub fn from_caffemodel(source: impl Read, input: InputConvention) -> Result<Self> {
        let mut file = CaffeLayers::new(source);
        let layers = LAYERS.iter().map(|shape| {
            let missing = || Error::Weights(format!("the file ends before {}", shape.name));
            convolution(shape, file.next().ok_or_else(missing)??)
        });
        Self::quantise(layers, input)
    }
}

fn convolution(shape: &LayerShape, layer: CaffeLayer) -> Result<FloatLayer> {
    let LayerShape {
        name,
        inputs,
        outputs,
        ..
    } = *shape;
    if layer.name != name {
        return Err(Error::Weights(format!(
            "it has a layer {:?} where {name} should be",
            layer.name
        )));
    }
    let [weights, bias] = <[CaffeBlob; 2]>::try_from(layer.blobs)
        .map_err(|_| Error::Weights(format!("{name} is not weights and a bias")))?;
    // V1 files pad a bias's shape with ones.
    let bias_shape: Vec<_> = bias
        .shape
        .iter()
        .copied()
        .filter(|&length| length != 1)
        .collect();
    if weights.shape != [outputs, inputs, 3, 3] || bias_shape != [outputs] {
        let found = format!("{name} has shapes {:?} and {:?}", weights.shape, bias.shape);
        return Err(Error::Weights(format!(
            "{found}, not [{outputs}, {inputs}, 3, 3] and [{outputs}]"
        )));
    }
    Ok(FloatLayer {
        weights: weights.values,
        bias: bias.values,
    })
}

#[derive(Debug)]
struct CaffeLayer {
    name: String,
    blobs: Vec<CaffeBlob>,
}

/// A tensor whose values are finite and as many as its shape says.
#[derive(Debug)]
struct CaffeBlob {
    shape: Vec<usize>,
    values: Vec<f32>,
}

/// The layers of a `.caffemodel` that have weights, read only as far as they are asked for.
struct CaffeLayers<R>(R);

impl<R: Read> Iterator for CaffeLayers<R> {
    type Item = Result<CaffeLayer>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_layer().transpose()
    }
}

impl<R: Read> CaffeLayers<R> {
    fn new(source: R) -> Self {
        Self(source)
    }

    /// prost decodes only whole messages, so the outermost one is walked here.
    fn next_layer(&mut self) -> Result<Option<CaffeLayer>> {
        loop {
            let key = match self.varint() {
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(None),
                key => key.map_err(read_error)?,
            };
            // `NetParameter` has only varint (0) and length-delimited (2) fields.
            let field = key >> 3;
            let wire_type = key & 7;
            if field == 0 || !matches!(wire_type, 0 | 2) {
                return Err(not_caffe("its first bytes are not a Caffe network"));
            }
            let number = self.varint().map_err(read_error)?;
            if wire_type == 0 {
                continue;
            }
            if number > LARGEST_FIELD {
                return Err(not_caffe(
                    "it has a layer far larger than any of VGG16's convolutions",
                ));
            }
            let mut bytes = vec![0; number as usize];
            self.0.read_exact(&mut bytes).map_err(read_error)?;
            let (name, blobs) = match field {
                V1_LAYERS => V1Layer::decode(&bytes[..]).map(|layer| (layer.name, layer.blobs)),
                CURRENT_LAYERS => Layer::decode(&bytes[..]).map(|layer| (layer.name, layer.blobs)),
                _ => continue,
            }
            .map_err(|error| not_caffe(&error.to_string()))?;
            if !blobs.is_empty() {
                let blobs = blobs
                    .into_iter()
                    .map(|blob| blob.checked(&name))
                    .collect::<Result<_>>()?;
                return Ok(Some(CaffeLayer { name, blobs }));
            }
        }
    }

    fn varint(&mut self) -> io::Result<u64> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let mut byte = [0];
            self.0.read_exact(&mut byte)?;
            value |= u64::from(byte[0] & 0x7F) << shift;
            if byte[0] < 0x80 {
                break;
            }
        }
        Ok(value)
    }
}

fn not_caffe(cause: &str) -> Error {
    Error::Weights(format!("this is not a sound caffemodel: {cause}"))
}

#[derive(Message)]
struct Layer {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(message, repeated, tag = "7")]
    blobs: Vec<Blob>,
}

#[derive(Message)]
struct V1Layer {
    #[prost(string, tag = "4")]
    name: String,
    #[prost(message, repeated, tag = "6")]
    blobs: Vec<Blob>,
}

#[derive(Message)]
struct Blob {
    #[prost(int32, tag = "1")]
    num: i32,
    #[prost(int32, tag = "2")]
    channels: i32,
    #[prost(int32, tag = "3")]
    height: i32,
    #[prost(int32, tag = "4")]
    width: i32,
    #[prost(float, repeated, tag = "5")]
    data: Vec<f32>,
    #[prost(message, optional, tag = "7")]
    shape: Option<Shape>,
    #[prost(double, repeated, tag = "8")]
    double_data: Vec<f64>,
}

#[derive(Message)]
struct Shape {
    #[prost(int64, repeated, tag = "1")]
    dim: Vec<i64>,
}

impl Blob {
    fn checked(self, layer: &str) -> Result<CaffeBlob> {
        let legacy = [self.num, self.channels, self.height, self.width]
            .map(i64::from)
            .to_vec();
        let dims = self.shape.map_or(legacy, |shape| shape.dim);
        let shape: Vec<usize> = dims
            .iter()
            .map(|&length| usize::try_from(length).unwrap_or(usize::MAX))
            .collect();
        let values = if self.double_data.is_empty() {
            self.data
        } else {
            self.double_data.iter().map(|&value| value as f32).collect()
        };
        if shape
            .iter()
            .try_fold(1, |count: usize, &length| count.checked_mul(length))
            != Some(values.len())
        {
            return Err(Error::Weights(format!(
                "{layer} has {} values for the shape {dims:?}",
                values.len()
            )));
        }
        super::check_finite(layer, &values).map_err(Error::Weights)?;
        Ok(CaffeBlob { shape, values })
    }
}

#[cfg(test)]
mod reference_data {
    use std::fs::File;

    use super::*;

    #[test]
    #[ignore = "needs REFERENCE_DATA"]
    fn real_caffemodels_parse_in_both_layouts() {
        let folder = std::env::var("REFERENCE_DATA").unwrap();
        // The sums of absolute values come from an independent reading with NumPy.
        let cases = [
            (
                "cifar10_full_iter_60000",
                4,
                [32, 3, 5, 5],
                162.077,
                "ip1",
                vec![1, 1, 1, 10],
                3.988,
            ),
            (
                "mtcnn_det1",
                8,
                [10, 3, 3, 3],
                145.624,
                "conv4-2",
                vec![4],
                0.138,
            ),
        ];
        for (name, count, first_shape, first_sum, last_name, last_shape, last_sum) in cases {
            let open = || File::open(format!("{folder}/data/caffe/{name}.caffemodel")).unwrap();
            let layers = CaffeLayers::new(open())
                .collect::<Result<Vec<_>>>()
                .unwrap();
            assert_eq!(
                (
                    layers.len(),
                    &layers[0].name[..],
                    &layers[count - 1].name[..]
                ),
                (count, "conv1", last_name)
            );
            let ends = [
                (&layers[0].blobs[0], &first_shape[..], first_sum),
                (&layers[count - 1].blobs[1], &last_shape, last_sum),
            ];
            for (blob, shape, sum) in ends {
                assert_eq!(blob.shape, shape);
                assert!(
                    (blob.values.iter().map(|value| value.abs()).sum::<f32>() - sum).abs() < 0.002
                );
            }
            let refusal = Backbone::from_caffemodel(open(), InputConvention::PLACES_CAFFE)
                .err()
                .unwrap();
            assert!(
                refusal
                    .to_string()
                    .contains("\"conv1\" where conv1_1 should be")
            );
        }
    }
}
