//! Things that should be pictures, and opening them.

use std::borrow::Borrow;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read, Seek};
use std::ops::Deref;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use axum::body::Bytes;
use hdf_core::job::Part;
use hdf_core::picture::{DecodeError, Format, MAX_FILE_BYTES, holds_several};
use hdf_core::{Head, Picture};
use sha2::{Digest, Sha256};

use crate::io::memory_budget::Reservation;
use crate::io::terminal::text_of;

/// The SHA-256 of a picture's file, or of that and a part of it.
pub type ContentHash = [u8; 32];

pub const STANDARD_INPUT: &str = "-";

/// Something that should be a picture.
#[derive(Clone)]
pub struct Input {
    pub path: PathBuf,
    origin: Origin,
}

#[derive(Clone)]
enum Origin {
    Path,
    StandardInput,
    Memory(Bytes),
    Packed(Arc<dyn Fn() -> Result<Vec<u8>> + Send + Sync>),
    /// What went wrong while it was being found, kept so that errors stay in input order.
    Fault(String),
}

impl Input {
    pub fn file(path: PathBuf) -> Self {
        Self {
            path,
            origin: Origin::Path,
        }
    }

    /// As a command line names it.
    pub fn named(path: PathBuf) -> Self {
        Self {
            origin: if path.as_os_str() == STANDARD_INPUT {
                Origin::StandardInput
            } else {
                Origin::Path
            },
            ..Self::file(path)
        }
    }

    pub fn bytes(bytes: Bytes) -> Self {
        Self {
            origin: Origin::Memory(bytes),
            ..Self::file(STANDARD_INPUT.into())
        }
    }

    /// A file inside another, which `read` unpacks each time that it is opened.
    pub fn packed(
        path: PathBuf,
        read: impl Fn() -> Result<Vec<u8>> + Send + Sync + 'static,
    ) -> Self {
        Self {
            origin: Origin::Packed(Arc::new(read)),
            ..Self::file(path)
        }
    }

    pub fn faulty(path: PathBuf, fault: impl ToString) -> Self {
        Self {
            origin: Origin::Fault(fault.to_string()),
            ..Self::file(path)
        }
    }

    /// Whether it is a plain file. Anything else can be read only once.
    pub fn is_file(&self) -> bool {
        matches!(self.origin, Origin::Path) && self.path.is_file()
    }

    pub fn is_folder(&self) -> bool {
        matches!(self.origin, Origin::Path) && self.path.is_dir()
    }

    pub fn name(&self) -> String {
        text_of(&self.path)
    }

    pub fn open(&self) -> Result<Opened> {
        let source: Box<dyn Source> = match &self.origin {
            Origin::Path => match File::open(&self.path)? {
                file if file.metadata()?.is_file() => Box::new(BufReader::new(file)),
                pipe => Box::new(read_stream(pipe)?),
            },
            Origin::StandardInput => Box::new(read_stream(io::stdin())?),
            Origin::Memory(bytes) => Box::new(Cursor::new(bytes.clone())),
            Origin::Packed(read) => Box::new(Cursor::new(read()?)),
            Origin::Fault(fault) => bail!("{fault}"),
        };
        Ok(Opened(source))
    }

    pub fn picture(&self) -> Result<Decoded> {
        self.open()?.decode(u32::MAX)
    }

    /// All of it, and no larger than the head needs.
    pub fn picture_for(&self, head: &Head) -> Result<Decoded> {
        self.open()?.decode(head.detail())
    }
}

/// A picture, with its share of the memory that decoding may take.
pub struct Decoded {
    picture: Picture,
    _memory: Option<Reservation>,
}

impl Decoded {
    /// Gives up the share, as a caller must that will wait for other pictures while it holds this
    /// one.
    pub fn into_picture(self) -> Picture {
        self.picture
    }
}

impl Deref for Decoded {
    type Target = Picture;

    fn deref(&self) -> &Picture {
        &self.picture
    }
}

impl Borrow<Picture> for Decoded {
    fn borrow(&self) -> &Picture {
        self
    }
}

trait Source: BufRead + Seek {}
impl<T: BufRead + Seek> Source for T {}

fn read_stream(mut stream: impl Read) -> Result<Cursor<Vec<u8>>> {
    let mut bytes = signature(&mut stream)?;
    // An endless stream of something else is refused from its first bytes.
    if Format::of(&bytes).is_some() {
        stream.take(MAX_FILE_BYTES).read_to_end(&mut bytes)?;
    }
    ensure!(
        !holds_several(&bytes),
        "it holds more than one picture; give each as a file of its own"
    );
    Ok(Cursor::new(bytes))
}

/// A file's content, hashed once for any number of its parts.
pub struct FileHash(Sha256);

impl FileHash {
    /// This is part of the cache's format, so a change here orphans every entry.
    pub fn of(&self, part: Part) -> ContentHash {
        let mut hasher = self.0.clone();
        for share in part.region.into_iter().flat_map(<[f32; 4]>::from) {
            hasher.update(share.to_le_bytes());
        }
        if let Some(number) = part.copy {
            hasher.update(b"copy");
            hasher.update([number]);
        }
        hasher.finalize().into()
    }
}

pub struct Opened(Box<dyn Source>);

impl Opened {
    pub fn hash(&mut self) -> Result<FileHash> {
        if self.0.seek(io::SeekFrom::End(0))? > MAX_FILE_BYTES {
            bail!(DecodeError::TooManyBytes);
        }
        self.0.rewind()?;
        let mut hasher = Sha256::new();
        while let chunk @ [_, ..] = self.0.fill_buf()? {
            let len = chunk.len();
            hasher.update(chunk);
            self.0.consume(len);
        }
        self.0.rewind()?;
        Ok(FileHash(hasher))
    }

    /// A large JPEG may be reduced, to no less than `detail` pixels a side.
    pub fn decode(&mut self, detail: u32) -> Result<Decoded> {
        let mut memory = None;
        let mut reserve = |bytes| memory = Some(Reservation::wait_for(bytes));
        let picture = Picture::read_reduced(&mut self.0, detail, &mut reserve)?;
        Ok(Decoded {
            picture,
            _memory: memory,
        })
    }
}

pub(super) fn signature(source: impl Read) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    source
        .take(Format::SIGNATURE_LEN as u64)
        .read_to_end(&mut start)
        .map(|_| start)
}
