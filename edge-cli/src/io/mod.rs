//! Inputs, guarded outputs, the terminal and secrets.

pub mod draft;
pub mod files;
pub mod inputs;
pub mod matrix;
pub mod output;
mod room;
pub mod secrets;
pub mod terminal;

/// Wrong usage that the parser cannot see. It ends the program with status 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Usage(pub &'static str);
