//! Getting a backbone that is not built in: from a file, or from the publisher of Places365.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use anyhow::{Result, bail, ensure};
use hdf_core::Backbone;
use hdf_core::backbone::{BackboneKind, InputConvention};

use super::download::Download;
use crate::io::{Usage, files};

const PLACES365_URL: &str =
    "http://places2.csail.mit.edu/models_places365/vgg16_places365.caffemodel";
/// The size of the convolutions' floats, which come first in the file.
const PLACES365_NEEDED_BYTES: u64 = 58_858_752;

/// Its publisher offers neither HTTPS nor a checksum, so this runs only when the user names it.
pub fn download_places365() -> Result<Backbone> {
    let mirror = std::env::var("EDGE_CLI_SCENE_URL")
        .ok()
        .filter(|url| !url.is_empty());
    let download = Download::start(
        mirror.as_deref().unwrap_or(PLACES365_URL),
        PLACES365_NEEDED_BYTES,
    )?;
    Ok(Backbone::from_caffemodel(
        BufReader::new(download),
        InputConvention::PLACES_CAFFE,
    )?)
}

/// Reads safetensors, a caffemodel or a backbone file, told apart by content.
pub fn import(
    kind: BackboneKind,
    path: &Path,
    stated: Option<InputConvention>,
) -> Result<Backbone> {
    let mut file = BufReader::new(File::open(path)?);
    match (file.fill_buf()?, kind) {
        ([], _) => bail!("the file is empty"),
        // A length that fits 32 bits, then a JSON object.
        ([_, _, _, _, 0, 0, 0, 0, b'{', ..], _) => {
            let published = (kind == BackboneKind::Object).then_some(InputConvention::TORCHVISION);
            let unstated = Usage(
                "safetensors does not say how pixels are scaled; add --input torchvision \
                 or --input caffe",
            );
            Ok(Backbone::from_safetensors(
                file,
                stated.or(published).ok_or(unstated)?,
            )?)
        }
        ([b'H', b'D', b'F', ..], _) => {
            ensure!(
                stated.is_none(),
                Usage("a backbone file has its own input convention; leave --input out")
            );
            Ok(Backbone::from_bytes(&files::read(path)?)?)
        }
        (_, BackboneKind::Scene) => Ok(Backbone::from_caffemodel(
            file,
            stated.unwrap_or(InputConvention::PLACES_CAFFE),
        )?),
        (_, BackboneKind::Object) => bail!("this is not a safetensors file"),
    }
}
