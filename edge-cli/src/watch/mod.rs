//! The parts of `watch`. Frames go one way through them:
//!
//! ```text
//! source -> decoder -> feed -> observer -> tracker -> standard output, broker
//! ```

mod backoff;
pub mod broker;
mod decoder;
pub mod feed;
mod mailbox;
pub mod observer;
pub mod region;
pub mod session;
pub mod source;
mod statistics;
mod stillness;
pub mod tracker;
pub mod unsure;
