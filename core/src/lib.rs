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
//! A *backbone* is a neural network that describes a picture in numbers, and a *head* is the small
//! classifier that names the scene from them. A [`Tagger`] holds the backbones, and runs any head
//! on a decoded [`Picture`] or on a camera's borrowed [`Frame`]. A [`Sensor`] turns a camera's
//! frames into events, and [`Head::retrain`] learns your own scenes. The modules are for caching,
//! batching and choosing a device:
//!
//! ```text
//! picture or frame -> job -> engine -> findings -> head -> prediction -> sensor -> event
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
mod findings;
pub mod head;
mod identity;
pub mod job;
mod landmarks;
mod network;
pub mod picture;
pub mod recipe;
pub mod sensor;
mod tagger;
mod taps;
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
pub use picture::{Frame, Picture, PixelFormat};
pub use sensor::Sensor;
pub use tagger::Tagger;
pub use ticket::Ticket;
