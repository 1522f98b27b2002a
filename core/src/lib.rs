//! Scene tagging with Hybrid Deep Features (HDF): pixels in, tags out.
//!
//! ```text
//! bytes -> Picture -> View -> Engine -> Extractor -> Head -> Tag
//! ```
//!
//! Each stage is public, and [`Tagger`] runs them all:
//!
//! ```no_run
//! use hdf_core::{Backbone, CpuEngine, Head, Picture, Tagger};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let backbone = Backbone::from_bytes(&std::fs::read("object.backbone")?)?;
//! let head = Head::from_bytes(&std::fs::read("places100.head")?)?;
//! let mut tagger = Tagger::new(head, vec![Box::new(CpuEngine::new(&backbone))])?;
//! let tags = tagger.tag(&Picture::decode(&std::fs::read("photo.jpg")?)?)?;
//! println!("{}", tags[0].label);
//! # Ok(())
//! # }
//! ```
//!
//! The crate touches no file, network, terminal or clock.

mod backbone;
mod container;
mod engine;
mod error;
mod evaluation;
mod evidence;
mod features;
mod head;
mod picture;
mod recipe;
mod tagger;
mod training;
mod views;
#[cfg(feature = "weight-free")]
pub mod weight_free;

pub use backbone::{
    Backbone, BackboneId, BackboneKind, CaffeBlob, CaffeLayer, CaffeLayers, FloatLayer, InputConvention, LAYERS,
    LayerShape,
};
pub use container::FormatError;
pub use engine::cpu::CpuEngine;
#[cfg(all(feature = "gpu", not(target_family = "wasm")))]
pub use engine::gpu::{Adapters, Kernel, Setting};
#[cfg(feature = "gpu")]
pub use engine::gpu::{Gpu, GpuEngine};
pub use engine::{Engine, Readout, Taps};
pub use error::{Error, Result};
pub use evaluation::Evaluation;
pub use evidence::Evidence;
pub use features::{Extractor, Readings, Sightings};
pub use head::{Class, Deep, Head, Method, Tag, Training, Trial};
pub use picture::{DecodeError, Format, MAX_FILE_BYTES, MAX_PIXELS, Picture};
pub use recipe::{Aggregation, Encoding, Parts, Preset, Recipe, Stream, Tap};
pub use tagger::Tagger;
pub use training::{Classifier, Examples, FIT_STEPS, Fit, Learner, Linear, Neighbours, SMALLEST_CLASS, fit};
pub use views::{View, ViewGroup, Views};
