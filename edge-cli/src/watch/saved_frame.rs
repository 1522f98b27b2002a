//! A frame as a file, named by its time.

use std::path::{Path, PathBuf};

use anyhow::Result;
use hdf_core::picture::Crop;
use sha2::{Digest, Sha256};

use super::frame::Frame;
use crate::io::files;
use crate::io::output::{Output, jpeg};
use crate::io::terminal::{text_of, utc};

const LONGEST_SIDE: u32 = 1280;

/// Makes a folder, and checks that frames can be written there.
pub fn prepare(folder: &Path) -> Result<()> {
    files::create_folder(folder)?;
    Output::new(&folder.join("frame.jpg")).map(drop)
}

/// `picture` is the frame's, or a part of it.
pub fn save(folder: &Path, frame: &Frame, picture: Crop) -> Result<PathBuf> {
    let (width, height) = picture.size();
    let jpeg = jpeg(
        &picture.fitted(width.max(height).min(LONGEST_SIDE) as usize),
        92,
    )?;
    let time = if frame.is_live {
        utc(frame.time).replace(':', "")
    } else {
        format!("{:014.3}", frame.time)
    };
    files::create_folder(folder)?;
    let path = folder.join(format!("{time}-{}", ending(&jpeg)));
    Output::new(&path)?.write(&jpeg).map(|()| path)
}

/// Whether `save` wrote it, and it has not been changed or renamed since.
pub fn is_ours(path: &Path) -> bool {
    let name = text_of(path.file_name().unwrap_or_default());
    // Most other files show by their names that they need not be read.
    let own_ending = name
        .rsplit('-')
        .next()
        .filter(|own| own.len() == ending(&[]).len());
    own_ending.is_some_and(|own| files::read(path).is_ok_and(|bytes| own == ending(&bytes)))
}

/// With the hash, a name can only be taken by the same picture.
fn ending(jpeg: &[u8]) -> String {
    format!("{:.8}.jpg", hex::encode(Sha256::digest(jpeg)))
}
