//! Getting a backbone from its publisher, or from a file.

use std::fs::File;
use std::io::{BufRead, BufReader, Cursor, Read};
use std::path::Path;

use anyhow::{Result, bail, ensure};
use hdf_core::{Backbone, BackboneKind, InputConvention};
use hdf_weights::{object, scene};
use sha2::{Digest, Sha256};

use crate::download::Download;
use crate::files;
use crate::options::Usage;

pub fn download(kind: BackboneKind) -> Result<Backbone> {
    let setting =
        |name, default: &str| std::env::var(name).ok().filter(|value| !value.is_empty()).unwrap_or(default.to_owned());
    match kind {
        BackboneKind::Object => {
            let url = format!("{}/{}", setting("HF_ENDPOINT", object::ENDPOINT).trim_end_matches('/'), object::PATH);
            let mut bytes = Vec::with_capacity(object::NEEDED_BYTES as usize);
            Download::start(&url, Some(object::NEEDED_BYTES), object::NEEDED_BYTES)?.read_to_end(&mut bytes)?;
            ensure!(
                bytes.len() as u64 == object::NEEDED_BYTES,
                "the download was cut short, at {} of {} bytes",
                bytes.len(),
                object::NEEDED_BYTES
            );
            let checksum = hex::encode(Sha256::digest(&bytes));
            ensure!(checksum == object::SHA256, "the download's checksum is {checksum}, not {}", object::SHA256);
            Ok(Backbone::from_safetensors(Cursor::new(bytes), InputConvention::TORCHVISION)?)
        }
        BackboneKind::Scene => {
            let download =
                Download::start(&setting("EDGE_CLI_SCENE_URL", scene::URL), None, scene::ABOUT_NEEDED_BYTES)?;
            Ok(Backbone::from_caffemodel(BufReader::new(download), InputConvention::PLACES_CAFFE)?)
        }
    }
}

/// Reads safetensors, a caffemodel or a backbone file, told apart by content.
pub fn import(kind: BackboneKind, path: &Path, stated: Option<InputConvention>) -> Result<Backbone> {
    let mut file = BufReader::new(File::open(path)?);
    match (file.fill_buf()?, kind) {
        ([], _) => bail!("the file is empty"),
        // A length that fits 32 bits, then a JSON object.
        ([_, _, _, _, 0, 0, 0, 0, b'{', ..], _) => {
            let published = (kind == BackboneKind::Object).then_some(InputConvention::TORCHVISION);
            let unstated =
                Usage("safetensors does not say how pixels are scaled; add --input torchvision or --input caffe");
            Ok(Backbone::from_safetensors(file, stated.or(published).ok_or(unstated)?)?)
        }
        ([b'H', b'D', b'F', ..], _) => {
            ensure!(stated.is_none(), Usage("a backbone file has its own input convention; leave --input out"));
            Ok(Backbone::from_bytes(&files::read(path)?)?)
        }
        (_, BackboneKind::Scene) => {
            Ok(Backbone::from_caffemodel(file, stated.unwrap_or(InputConvention::PLACES_CAFFE))?)
        }
        (_, BackboneKind::Object) => bail!("this is not a safetensors file"),
    }
}
