//! The parts of `watch`. Frames go one way through them:
//!
//! ```text
//! source -> decoder -> feed -> collector
//!                           -> each question: observer -> tracker -> standard output, broker
//! ```

mod answers;
mod backoff;
pub mod broker;
mod cadence;
mod collector;
pub mod config;
mod decoder;
mod feed;
mod ffmpeg;
pub mod gstreamer;
mod hdr;
mod mailbox;
mod observer;
pub mod plan;
mod printer;
mod question;
mod run;
mod segments;
mod session;
mod snapshot;
mod source;
mod statistics;
mod stillness;
pub mod stream;
mod tracker;
mod unsure;

pub use self::run::{Settings, run};
