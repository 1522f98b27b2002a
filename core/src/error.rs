use crate::identity::BackboneId;

/// With this crate's [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

/// What can go wrong once pictures and files are decoded.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Weights to import are of another network, or are not finite.
    #[error("not usable VGG16 weights: {0}")]
    Weights(String),
    /// A recipe or a batch contradicts itself.
    #[error("unusable recipe: {0}")]
    Recipe(String),
    /// A head was given to a tagger that lacks its backbone.
    #[error("the backbone {0:.12} is needed, and is not loaded with its input convention")]
    MissingBackbone(BackboneId),
    /// A vector is not one that the head's method could make.
    #[error("the head reads {expected} finite numbers, and these {found} are not that")]
    Features {
        /// Its right length.
        expected: usize,
        /// Its length.
        found: usize,
    },
    /// A head with [named regions](crate::Head::regions) was asked about a whole picture.
    #[error("this head answers for each of its named regions, and not for a whole picture")]
    ManyRegions,
    /// An engine's reply has the wrong shape.
    #[error("the engine did not give one usable set of taps for each view")]
    Taps,
    /// A GPU kernel's f16 overflowed.
    #[error("a value went past the range of half precision")]
    Overflow,
    /// A GPU could not be opened, or was lost.
    #[error("the GPU engine failed: {0}")]
    Gpu(String),
    /// The examples cannot be learned from.
    #[error("{0}")]
    Training(String),
    /// A reader failed.
    #[error(transparent)]
    Io(#[from] std::io::Error),
}
