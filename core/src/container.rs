//! The envelope of backbones, heads and cache entries: magic number, format version, SHA-256,
//! postcard body.

use serde::{Serialize, de::DeserializeOwned};
use sha2::{Digest, Sha256};

/// Why a backbone, head or cache entry cannot be opened.
#[derive(Debug, thiserror::Error)]
pub enum FormatError {
    /// The bytes are not a file of this kind.
    #[error("not a {0} file")]
    WrongKind(&'static str),
    /// A later release wrote it.
    #[error(
        "this {noun} is in format {found}, and this release reads up to format {known}; \
         upgrade to open it"
    )]
    Newer {
        /// The kind of file.
        noun: &'static str,
        /// Its version.
        found: u32,
        /// The latest that this release reads.
        known: u32,
    },
    /// It needs the `weight-free` feature.
    #[error(
        "this head uses a weight-free method, which this build leaves out; use it with edge-cli"
    )]
    WeightFree,
    /// It is cut short, altered or inconsistent.
    #[error("this {noun} file is damaged: {cause}")]
    Damaged {
        /// The kind of file.
        noun: &'static str,
        /// What is wrong.
        cause: String,
    },
}

pub(crate) trait Stored: Serialize + DeserializeOwned {
    const NOUN: &'static str;
    const MAGIC: [u8; 8];
    const VERSION: u32;

    /// A format with several versions migrates the older ones here.
    fn decode(_version: u32, body: &[u8]) -> Result<Self, FormatError> {
        decode(Self::NOUN, body)
    }

    /// A checksum shows that the bytes arrived whole, not that their writer made sense.
    fn check(&self) -> Result<(), String> {
        Ok(())
    }

    fn damaged(cause: impl ToString) -> FormatError {
        FormatError::Damaged {
            noun: Self::NOUN,
            cause: cause.to_string(),
        }
    }
}

pub(crate) fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(value).expect("plain data always serialises")
}

pub(crate) fn decode<T: DeserializeOwned>(
    noun: &'static str,
    body: &[u8],
) -> Result<T, FormatError> {
    postcard::from_bytes(body).map_err(|error| {
        let cause = match error {
            // Postcard drops the words with which a type refuses a value.
            postcard::Error::SerdeDeCustom => "its parts contradict each other".to_owned(),
            other => other.to_string(),
        };
        FormatError::Damaged { noun, cause }
    })
}

pub(crate) fn seal<T: Stored>(value: &T) -> Vec<u8> {
    let body = encode(value);
    [
        &T::MAGIC[..],
        &T::VERSION.to_le_bytes(),
        &Sha256::digest(&body),
        &body,
    ]
    .concat()
}

/// A file of the right kind and a known version, whose checksum has not been compared.
pub(crate) struct Envelope<'a> {
    version: u32,
    checksum: &'a [u8; 32],
    pub body: &'a [u8],
}

pub(crate) fn unwrap<T: Stored>(bytes: &[u8]) -> Result<Envelope<'_>, FormatError> {
    let rest = bytes
        .strip_prefix(&T::MAGIC)
        .ok_or(FormatError::WrongKind(T::NOUN))?;
    let (version, rest) = rest
        .split_first_chunk()
        .ok_or_else(|| T::damaged("it is cut short"))?;
    let version = match u32::from_le_bytes(*version) {
        0 => return Err(T::damaged("its format version is 0")),
        found if found > T::VERSION => {
            return Err(FormatError::Newer {
                noun: T::NOUN,
                found,
                known: T::VERSION,
            });
        }
        known => known,
    };
    let (checksum, body) = rest
        .split_first_chunk()
        .ok_or_else(|| T::damaged("it is cut short"))?;
    Ok(Envelope {
        version,
        checksum,
        body,
    })
}

pub(crate) fn open<T: Stored>(bytes: &[u8]) -> Result<T, FormatError> {
    let Envelope {
        version,
        checksum,
        body,
    } = unwrap::<T>(bytes)?;
    if Sha256::digest(body)[..] != checksum[..] {
        return Err(T::damaged(
            "it is cut short or altered, as its checksum does not match",
        ));
    }
    let value = T::decode(version, body)?;
    value.check().map_err(T::damaged)?;
    Ok(value)
}
