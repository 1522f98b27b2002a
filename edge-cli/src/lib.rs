//! The command line: folders, caches, cameras and reports around `hdf-core`.
//!
//! This is a library only so that the fuzz targets can reach it. Other programs should use `hdf-core`.
//!
//! Each folder uses only those on the lines below its own:
//!
//! ```text
//! commands
//! label serve tagging watch
//! training
//! dataset report
//! runtime
//! store
//! io
//! ```

mod commands;
mod dataset;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod io;
mod label;
mod report;
mod runtime;
mod serve;
mod store;
mod tagging;
mod training;
mod watch;

pub use self::commands::run;
