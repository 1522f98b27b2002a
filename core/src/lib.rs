//! Scene tagging with Hybrid Deep Features (HDF): pixels in, tags out.
//!
//! ```no_run
//! use hdf_core::{Backbone, Head, Picture, Tagger};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! // `edge-cli export` writes these three files, and the `hdf-weights` crate has them built in.
//! let object = Backbone::from_bytes(&std::fs::read("object.backbone")?)?;
//! let scene = Backbone::from_bytes(&std::fs::read("scene.backbone")?)?;
//! let head = Head::from_bytes(&std::fs::read("default.head")?)?;
//!
//! let tagger = Tagger::new([object, scene]);
//! let prediction = tagger.tag(&head, &Picture::decode(&std::fs::read("photo.jpg")?)?).wait()?;
//! match prediction.doubt() {
//!     None => println!("{}", prediction.tags()[0].label),
//!     Some(doubt) => println!("{doubt}"),
//! }
//! # Ok(())
//! # }
//! ```
//!
//! Tagging needs only the names at the root. The modules are for training, caching and choosing a device:
//!
//! ```text
//! bytes -> picture -> job -> engine -> features -> head -> prediction
//! ```
//!
//! The crate touches no file, network, terminal or clock.

#![warn(missing_docs)]

pub mod backbone;
mod container;
pub mod engine;
mod error;
mod evidence;
mod features;
pub mod head;
pub mod job;
mod network;
pub mod picture;
pub mod recipe;
mod tagger;
#[cfg(test)]
mod testing;
mod ticket;
pub mod training;
pub mod views;
#[cfg(feature = "weight-free")]
pub mod weight_free;

pub use backbone::Backbone;
pub use container::FormatError;
pub use error::{Error, Result};
pub use head::Head;
pub use head::prediction::{Doubt, Prediction, Tag};
pub use network::Network;
pub use picture::Picture;
pub use tagger::Tagger;
pub use ticket::Ticket;
