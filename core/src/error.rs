use crate::BackboneKind;

pub type Result<T> = std::result::Result<T, Error>;

/// What can go wrong once pictures and files are decoded.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("not usable VGG16 weights: {0}")]
    Weights(String),
    #[error("unusable recipe: {0}")]
    Recipe(String),
    #[error("the head was trained on the {kind} backbone {expected:.12}, but this one is {found:.12}")]
    WrongBackbone { kind: BackboneKind, expected: String, found: String },
    #[error("the head was trained on the same {0} weights, but imported with another input convention")]
    WrongConvention(BackboneKind),
    #[error("evidence is drawn only for a head with an HDF preset and a linear classifier")]
    NoEvidence,
    #[error("the GPU engine failed: {0}")]
    Gpu(String),
    #[error("{0}")]
    Training(String),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

/// The text of a caught panic.
pub(crate) fn panic_message(panic: &(dyn std::any::Any + Send)) -> String {
    let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
    text.unwrap_or("no cause was given").to_owned()
}
