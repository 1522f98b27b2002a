//! The `.backbone` file, whole or in pieces.

use serde::{Deserialize, Serialize};

use super::layer::Layer;
use super::{Backbone, BackboneId};
use crate::container::{self, FormatError, Stored};

#[derive(Serialize, Deserialize)]
struct Contents {
    id: BackboneId,
    layers: Vec<Layer>,
}

impl Stored for Contents {
    const NOUN: &'static str = "backbone";
    const MAGIC: [u8; 8] = *b"HDFBONE\0";
    const VERSION: u32 = 1;
}

impl BackboneId {
    /// Enough of a `.backbone` file for [`BackboneId::of_file`].
    pub const HEADER_LEN: usize = 128;

    /// The identity that the start of a `.backbone` file claims. Nothing after it is checked.
    pub fn of_file(start: &[u8]) -> Result<Self, FormatError> {
        container::decode(Contents::NOUN, container::unwrap::<Contents>(start)?.body)
    }
}

impl Backbone {
    /// Opens a `.backbone` file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, FormatError> {
        let Contents { id, layers } = container::open(bytes)?;
        Self::new(id, layers).map_err(Contents::damaged)
    }

    /// As a `.backbone` file.
    pub fn to_bytes(&self) -> Vec<u8> {
        container::seal(&Contents {
            id: self.id,
            layers: self.layers().cloned().collect(),
        })
    }

    /// The file cut into its header and its five blocks. Backbones that share a block have that
    /// piece in common.
    pub fn to_pieces(&self) -> Vec<Vec<u8>> {
        let mut rest = self.to_bytes();
        let mut pieces = Vec::new();
        for block in self.blocks.iter().rev() {
            let len: usize = block
                .iter()
                .map(|layer| container::encode(layer).len())
                .sum();
            pieces.insert(0, rest.split_off(rest.len() - len));
        }
        rest.shrink_to_fit();
        pieces.insert(0, rest);
        pieces
    }

    /// Reads [pieces](Self::to_pieces) that are part of the program, with no copy and no checksum.
    pub fn from_static_pieces(
        header: &[u8],
        blocks: &[&'static [u8]],
    ) -> Result<Self, FormatError> {
        let mut layers = Vec::new();
        for mut rest in blocks.iter().copied() {
            while !rest.is_empty() {
                let layer;
                (layer, rest) = Layer::take_from(rest).map_err(Contents::damaged)?;
                layers.push(layer);
            }
        }
        Self::new(BackboneId::of_file(header)?, layers).map_err(Contents::damaged)
    }
}
