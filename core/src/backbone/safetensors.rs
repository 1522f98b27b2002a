//! Reads the convolutions of a VGG16 from a safetensors file, under torchvision's or Caffe's names.

use std::io::{Read, Seek, SeekFrom};

use half::{bf16, f16};
use safetensors::tensor::{Dtype, Metadata};

use super::layer::FloatLayer;
use super::{Backbone, InputConvention, LAYERS, read_error};
use crate::{Error, Result};

/// Where each convolution stands in torchvision's `features` sequence.
const POSITIONS: [usize; 13] = [0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24, 26, 28];
const LONGEST_HEADER: u64 = 1 << 24;

impl Backbone {
    /// Quantises a safetensors file. It reads only the convolutions, so the file may end before the
    /// dense layers.
    pub fn from_safetensors(source: impl Read + Seek, input: InputConvention) -> Result<Self> {
        let mut file = TensorFile::open(source)?;
        let caffe_names = file.index.info("conv1_1.weight").is_some();
        let layers = LAYERS.iter().zip(POSITIONS).map(|(shape, position)| {
            let name = if caffe_names {
                shape.name.to_owned()
            } else {
                format!("features.{position}")
            };
            Ok(FloatLayer {
                weights: file.tensor(
                    &format!("{name}.weight"),
                    &[shape.outputs, shape.inputs, 3, 3],
                )?,
                bias: file.tensor(&format!("{name}.bias"), &[shape.outputs])?,
            })
        });
        Self::quantise(layers, input)
    }
}

struct TensorFile<R> {
    source: R,
    index: Metadata,
    data_start: u64,
}

impl<R: Read + Seek> TensorFile<R> {
    fn open(mut source: R) -> Result<Self> {
        let mut length = [0; 8];
        source.read_exact(&mut length).map_err(read_error)?;
        let length = u64::from_le_bytes(length);
        if length > LONGEST_HEADER {
            return Err(Error::Weights("this is not a safetensors file".to_owned()));
        }
        let mut header = vec![0; length as usize];
        source.read_exact(&mut header).map_err(read_error)?;
        let index = serde_json::from_slice(&header).map_err(|error| {
            Error::Weights(format!("the safetensors header is unreadable ({error})"))
        })?;
        Ok(Self {
            source,
            index,
            data_start: 8 + length,
        })
    }

    fn tensor(&mut self, name: &str, shape: &[usize]) -> Result<Vec<f32>> {
        let info = self
            .index
            .info(name)
            .ok_or_else(|| Error::Weights(format!("there is no tensor {name}")))?;
        if info.shape != shape {
            return Err(Error::Weights(format!(
                "{name} has shape {:?}, not {shape:?}",
                info.shape
            )));
        }
        let mut bytes = vec![0; shape.iter().product::<usize>() * info.dtype.bitsize() / 8];
        let start = self.data_start.saturating_add(info.data_offsets.0 as u64);
        self.source
            .seek(SeekFrom::Start(start))
            .map_err(read_error)?;
        self.source.read_exact(&mut bytes).map_err(read_error)?;
        match info.dtype {
            Dtype::F32 => Ok(floats(&bytes, f32::from_le_bytes)),
            Dtype::F16 => Ok(floats(&bytes, |value| f16::from_le_bytes(value).to_f32())),
            Dtype::BF16 => Ok(floats(&bytes, |value| bf16::from_le_bytes(value).to_f32())),
            other => Err(Error::Weights(format!(
                "{name} is {other:?}, not F32, F16 or BF16"
            ))),
        }
    }
}

fn floats<const N: usize>(bytes: &[u8], convert: impl Fn([u8; N]) -> f32) -> Vec<f32> {
    bytes.as_chunks().0.iter().copied().map(convert).collect()
}
