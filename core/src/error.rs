use crate::backbone::BackboneId;

/// With this crate's [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

/// What can go wrong once pictures and files are decoded.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("not usable VGG16 weights: {0}")]
    Weights(String),
    #[error("unusable recipe: {0}")]
    Recipe(String),
    #[error("the backbone {0:.12} is needed, and is not loaded with its input convention")]
    MissingBackbone(BackboneId),
    #[error("the head reads {expected} finite numbers, and these {found} are not that")]
    Features { expected: usize, found: usize },
    #[error("the engine did not give one usable set of taps for each view")]
    Taps,
    #[error("a value went past the range of half precision")]
    Overflow,
    #[error("the GPU engine failed: {0}")]
    Gpu(String),
    #[error("{0}")]
    Training(String),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}
