//! The parts of `watch`. Frames go one way through them:
//!
//! ```text
//! source -> decoder -> feed -> observer -> tracker -> standard output, broker
//! ```

mod backoff;
pub mod broker;
mod cadence;
mod decoder;
pub mod feed;
mod ffmpeg;
mod gstreamer;
mod mailbox;
pub mod observer;
mod printer;
pub mod region;
pub mod session;
pub mod source;
mod statistics;
mod stillness;
pub mod stream;
pub mod tracker;
pub mod unsure;
