//! The command line: folders, caches, cameras and reports around `hdf-core`.
//!
//! This is a library only so that the fuzz targets can reach it. Other programs should use
//! `hdf-core`.
//!
//! Each folder uses only those on the lines below its own:
//!
//! ```text
//! commands
//! serve tagging watch
//! console
//! training
//! dataset report
//! runtime
//! store
//! io
//! ```

mod commands;
mod console;
mod dataset;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod io;
mod report;
mod runtime;
mod serve;
mod store;
mod tagging;
mod training;
mod watch;

pub use self::commands::run;
