//! The product as users run it. One test binary, because each link against Burn is slow.
#![cfg(unix)]

mod cache;
mod datasets;
mod download;
mod features;
mod formats;
#[cfg(feature = "gpu")]
mod gpu;
mod photos;
mod protocol;
mod reference_data;
mod scene;
mod support;
mod tag;
mod train;
